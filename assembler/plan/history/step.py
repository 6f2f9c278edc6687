"""What goes in one step, which brings a history that has passed its allowance down to well under it.

1. Protected units and the recent exchanges are set aside.
2. Older replies lose their reasoning, and then their results, the stalest first. A call's arguments are never edited,
   because a model copies the shape of its own earlier calls.
3. If that is not enough, the oldest units leave, and a note stands in for them. One that loaded a deferred tool
   stays while calls to that tool do.
"""

from __future__ import annotations

from typing import NamedTuple

from assembler.plan.history.division import Division
from assembler.plan.history.editing import Editor, PlannedUnit, total_result_tokens, total_tokens
from assembler.plan.history.staleness import OLD, stalest_first
from assembler.values.messages import Unit
from assembler.values.shed import Cause

STEP_TO = 0.45  # of the allowance, with what is reserved; a deep step is what makes steps rare
RESULTS_STEP_TO = 0.45  # of the budget for tool results, for the same reason
RECENT_SHARE = 0.12  # of the allowance; keeping more of the recent exchanges would make every turn a step
OUTLINE_SHARE = 0.02  # of the allowance; room for the turns just before those, with their results cleared
EXEMPT_SHARE = 0.5  # of the room for messages; more would make every turn a step

_OLD_REASONING = Cause("old-reasoning", "its reasoning was old")


class Outcome(NamedTuple):
    """The units that a step leaves in the request, and those that it takes out."""

    kept: list[PlannedUnit]
    dropped: list[Unit]


def clear_results(units: list[PlannedUnit], editor: Editor, division: Division) -> Outcome:
    """The step for when tool results have passed their own budget. Units leave only if the note then has no room."""
    recent = _first_recent(units, editor, division)
    units = _without_results(units, editor, recent=recent, target=None)
    if division.allowance is None or total_tokens(units) + division.reserved <= division.allowance:
        return Outcome(units, dropped=[])
    return _step_down(units, editor, division, recent=recent, periodic=False)


def step_down(units: list[PlannedUnit], editor: Editor, division: Division, *, periodic: bool) -> Outcome:
    """The step for when history has passed its allowance. A `periodic` one keeps only the recent exchanges."""
    return _step_down(units, editor, division, recent=_first_recent(units, editor, division), periodic=periodic)


def _step_down(units: list[PlannedUnit], editor: Editor, division: Division, *, recent: int, periodic: bool) -> Outcome:
    allowance = division.allowance or 0
    max_tokens = allowance - division.reserved
    target = 0
    if not periodic:
        usual = int(allowance * STEP_TO) - division.reserved
        least = total_tokens(units[recent:]) + int(allowance * OUTLINE_SHARE)
        target = max(usual, least)
    target = min(target, max_tokens)

    rules = editor.rules
    if rules.strategy != "window" or rules.results_budget is not None:
        units = _without_reasoning(units, editor, recent=recent)
        units = _without_results(units, editor, recent=recent, target=target)

    protected = protected_units(units) | _latest_exempt(units, rules.exempt, max_tokens=int(max_tokens * EXEMPT_SHARE))
    leaving = _oldest(units, protected, recent=recent, target=target, max_tokens=max_tokens)
    while True:
        # Keeping a unit makes others leave, and its own calls may need another, so this is repeated.
        loaders = _needed_loaders(units, leaving)
        if not loaders or total_tokens([units[index] for index in protected | loaders]) > max_tokens:
            break
        protected |= loaders
        leaving = _oldest(units, protected, recent=recent, target=target, max_tokens=max_tokens)
    return Outcome(
        kept=[planned for index, planned in enumerate(units) if index not in leaving],
        dropped=[units[index].unit for index in sorted(leaving)],
    )


def _first_recent(units: list[PlannedUnit], editor: Editor, division: Division) -> int:
    """Where the recent exchanges begin: the newest one, and up to `keep_recent` while they take little room."""
    rules = editor.rules
    replies = [index for index, planned in enumerate(units) if planned.unit.role == "assistant"]
    if not replies:
        return len(units) - 1
    first = replies.pop()
    for start in replies[::-1][: rules.keep_recent - 1]:
        exchanges = units[start:]
        if division.allowance is not None and total_tokens(exchanges) > division.allowance * RECENT_SHARE:
            break
        if rules.results_budget is not None and total_result_tokens(exchanges) > rules.results_budget * RESULTS_STEP_TO:
            break
        first = start
    return first


def protected_units(units: list[PlannedUnit]) -> set[int]:
    """The units that no step takes out: pinned ones, system messages, the latest reply and the user's latest words."""
    protected = set()
    latest = {}
    for index, planned in enumerate(units):
        unit = planned.unit
        if unit.pinned or unit.role == "system":
            protected.add(index)
        if unit.role == "assistant":
            latest["reply"] = index
        if unit.has_user:
            latest["user"] = index
    return protected | set(latest.values())


def _latest_exempt(units: list[PlannedUnit], exempt: frozenset[str], *, max_tokens: int) -> set[int]:
    """The units that hold the latest result of each exempt tool, newest first and as far as they fit."""
    found = set()
    wanted = set(exempt)
    for index in reversed(range(len(units) if exempt else 0)):
        tools = {result.call.name for message in units[index].unit.messages for result in message.results}
        if tools & wanted and units[index].tokens <= max_tokens:
            found.add(index)
            max_tokens -= units[index].tokens
        wanted -= tools
    return found


def _needed_loaders(units: list[PlannedUnit], leaving: set[int]) -> set[int]:
    """Those of the leaving units that last loaded a deferred tool before a call to it that stays."""
    loader_of: dict[str, int] = {}
    needed = set()
    for index, planned in enumerate(units):
        for message in planned.unit.messages:
            for name in message.loads:
                loader_of[name] = index
            if loader_of and index not in leaving:
                needed |= {loader_of[call.name] for call in message.calls if call.name in loader_of}
    return needed & leaving


def _old_replies(units: list[PlannedUnit], recent: int) -> list[int]:
    return [index for index in range(recent) if units[index].unit.role == "assistant" and not units[index].unit.pinned]


def _without_reasoning(units: list[PlannedUnit], editor: Editor, *, recent: int) -> list[PlannedUnit]:
    units = list(units)
    for index in _old_replies(units, recent):
        cleared = units[index].cleared
        if not cleared.reasoning and any(message.reasoning_tokens for message in units[index].unit.messages):
            units[index] = editor.plan(units[index].unit, cleared._replace(reasoning=_OLD_REASONING))
    return units


def _without_results(units: list[PlannedUnit], editor: Editor, *, recent: int, target: int | None) -> list[PlannedUnit]:
    """Clear old results until the units meet the target, and the results are well under their own budget."""
    units = list(units)
    budget = editor.rules.results_budget
    tokens = total_tokens(units)
    result_tokens = total_result_tokens(units)

    old = _old_replies(units, recent)
    clearable = [index for index in old if units[index].result_tokens and not units[index].cleared.results]
    if target is not None and tokens - total_result_tokens([units[index] for index in clearable]) >= target:
        # All of them must go, so there is no need to rank them.
        order = [(index, OLD) for index in clearable]
    else:
        order = stalest_first([planned.unit for planned in units], clearable)

    for index, cause in order:
        meets_target = target is None or tokens <= target
        meets_budget = budget is None or result_tokens <= budget * RESULTS_STEP_TO
        if meets_target and meets_budget:
            break
        before = units[index]
        units[index] = editor.plan(before.unit, before.cleared._replace(results=cause))
        tokens -= before.tokens - units[index].tokens
        result_tokens -= before.result_tokens - units[index].result_tokens
    return units


def _oldest(units: list[PlannedUnit], protected: set[int], *, recent: int, target: int, max_tokens: int) -> set[int]:
    """The oldest units, until the rest meet the target. Recent ones leave only to stay within `max_tokens`."""
    tokens = total_tokens(units)
    leaving = set()
    opener = None  # the user message that opened the turn being cut into
    for index, planned in enumerate(units):
        goal = target if index < recent else max_tokens

        # An opener stays for as long as any of its turn does, or the rest would lose its point. So it leaves only when
        # the next turn begins. A reply that also holds the user's next words begins one only if more must go.
        begins_turn = planned.unit.role == "user" or (planned.unit.has_user and tokens > goal)
        if opener is not None and begins_turn:
            leaving.add(opener)
            tokens -= units[opener].tokens
            opener = None

        if tokens <= goal:
            break
        if index in protected:
            continue
        if planned.unit.role == "user":
            opener = index
        else:
            leaving.add(index)
            tokens -= planned.tokens

    if opener is not None and tokens > max_tokens:
        leaving.add(opener)
    return leaving
