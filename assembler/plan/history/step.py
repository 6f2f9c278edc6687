"""What goes in one step, which brings a history that has passed its allowance down to well under it.

1. Protected units and the recent exchanges are set aside.
2. Older replies lose their reasoning and huge arguments, and then their results, the stalest first.
3. If that is not enough, the oldest units leave, and a note stands in for them.
"""

from __future__ import annotations

from typing import NamedTuple

from assembler.plan.history.editing import Editor, PlannedUnit, total_result_tokens, total_tokens
from assembler.plan.history.staleness import OLD, stalest_first
from assembler.values.messages import Unit
from assembler.values.shed import Cause

STEP_TO = 0.45  # of the allowance, with the note; a deep step is what makes steps rare
RECENT_SHARE = 0.12  # of the allowance; keeping more of the recent exchanges would make every turn a step
OUTLINE_SHARE = 0.02  # of the allowance; room for the turns just before those, with their results cleared

_OLD_REASONING = Cause("old-reasoning", "its reasoning was old")


class Room(NamedTuple):
    """The room that history has."""

    allowance: int | None  # None when only caps and the budget for results apply
    note_tokens: int  # the part of the allowance for the note that stands for what was shed


class Outcome(NamedTuple):
    """The units that a step leaves in the request, and those that it takes out."""

    kept: list[PlannedUnit]
    dropped: list[Unit]


def clear_results(units: list[PlannedUnit], editor: Editor, room: Room) -> Outcome:
    """The step for when tool results have passed their own budget. Units leave only if the note then has no room."""
    recent = _first_recent(units, editor, room)
    units = _without_results(units, editor, recent=recent, target=None)
    if room.allowance is None or total_tokens(units) + room.note_tokens <= room.allowance:
        return Outcome(units, dropped=[])
    return _step_down(units, editor, room, recent=recent, periodic=False)


def step_down(units: list[PlannedUnit], editor: Editor, room: Room, *, periodic: bool) -> Outcome:
    """The step for when history has passed its allowance. A `periodic` one keeps only the recent exchanges."""
    return _step_down(units, editor, room, recent=_first_recent(units, editor, room), periodic=periodic)


def _step_down(units: list[PlannedUnit], editor: Editor, room: Room, *, recent: int, periodic: bool) -> Outcome:
    allowance = room.allowance or 0
    ceiling = allowance - room.note_tokens
    target = 0
    if not periodic:
        usual = int(allowance * STEP_TO) - room.note_tokens
        least = total_tokens(units[recent:]) + int(allowance * OUTLINE_SHARE)
        target = max(usual, least)
    target = min(target, ceiling)

    rules = editor.rules
    if rules.strategy != "window" or rules.results_budget is not None:
        units = _without_reasoning_and_arguments(units, editor, recent=recent)
        units = _without_results(units, editor, recent=recent, target=target)

    leaving = _oldest(units, recent=recent, target=target, ceiling=ceiling)
    return Outcome(
        kept=[planned for index, planned in enumerate(units) if index not in leaving],
        dropped=[units[index].unit for index in sorted(leaving)],
    )


def _first_recent(units: list[PlannedUnit], editor: Editor, room: Room) -> int:
    """Where the recent exchanges begin: the newest one, and up to `keep_recent` while they take little room."""
    rules = editor.rules
    replies = [index for index, planned in enumerate(units) if planned.unit.role == "assistant"]
    if not replies:
        return len(units) - 1
    first = replies.pop()
    for start in replies[::-1][: rules.keep_recent - 1]:
        exchanges = units[start:]
        if room.allowance is not None and total_tokens(exchanges) > room.allowance * RECENT_SHARE:
            break
        if rules.results_budget is not None and total_result_tokens(exchanges) > rules.results_budget * STEP_TO:
            break
        first = start
    return first


def _protected(units: list[PlannedUnit]) -> set[int]:
    """The units that never leave: pinned ones, system messages, the latest reply and the user's latest words."""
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


def _old_replies(units: list[PlannedUnit], recent: int) -> list[int]:
    return [index for index in range(recent) if units[index].unit.role == "assistant" and not units[index].unit.pinned]


def _without_reasoning_and_arguments(units: list[PlannedUnit], editor: Editor, *, recent: int) -> list[PlannedUnit]:
    units = list(units)
    for index in _old_replies(units, recent):
        cleared = units[index].cleared
        if not cleared.arguments:
            cleared = cleared._replace(arguments=True, reasoning=cleared.reasoning or _OLD_REASONING)
            units[index] = editor.plan(units[index].unit, cleared)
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
        meets_budget = budget is None or result_tokens <= budget * STEP_TO
        if meets_target and meets_budget:
            break
        before = units[index]
        units[index] = editor.plan(before.unit, before.cleared._replace(results=cause))
        tokens -= before.tokens - units[index].tokens
        result_tokens -= before.result_tokens - units[index].result_tokens
    return units


def _oldest(units: list[PlannedUnit], *, recent: int, target: int, ceiling: int) -> set[int]:
    """The oldest units, until the rest meet the target. Recent ones leave only to stay under the ceiling."""
    protected = _protected(units)
    tokens = total_tokens(units)
    leaving = set()
    # The user message that opened a turn stays for as long as any of that turn does, or the rest would lose its point.
    opener = None
    for index, planned in enumerate(units):
        goal = target if index < recent else ceiling
        # A unit that holds both a reply and the user's next words starts a new turn only if the step needs it to.
        starts_turn = planned.unit.role == "user" or (planned.unit.has_user and tokens > goal)
        if opener is not None and starts_turn:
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
    if opener is not None and tokens > ceiling:
        leaving.add(opener)
    return leaving
