"""What goes in one step, which brings a history that has passed its allowance down to well under it.

1. Protected units and the recent exchanges are set aside.
2. Older replies lose their reasoning, and then their results, the stalest first. A call's arguments are never edited,
   because a model copies the shape of its own earlier calls.
3. If that is not enough, the oldest units leave, and a note stands in for them. One that loaded a deferred tool
   stays while calls to that tool do.
"""

from __future__ import annotations

from itertools import islice
from typing import NamedTuple

from assembler.plan.history.division import Division
from assembler.plan.history.editing import Editor
from assembler.plan.history.kept import START, Kept, before, following, is_pinned
from assembler.plan.history.staleness import OLD, stalest_first
from assembler.values.messages import Unit
from assembler.values.shed import Cause

# A share of the allowance is a share of what pins leave of it.
STEP_TO = 0.45  # of the allowance, with what is reserved; a deep step is what makes steps rare
RESULTS_STEP_TO = 0.45  # of the budget for tool results, for the same reason
RECENT_SHARE = 0.12  # of the allowance; keeping more of the recent exchanges would make every turn a step
OUTLINE_SHARE = 0.02  # of the allowance; room for the turns just before those, with their results cleared
EXEMPT_SHARE = 0.5  # of the room for messages; more would make every turn a step

_OLD_REASONING = Cause("old-reasoning", "its reasoning was old")


class _Recent(NamedTuple):
    """The recent exchanges."""

    start: int
    tokens: int


def results_are_over(kept: Kept, budget: int | None) -> bool:
    """Whether tool results call for a step.

    Exempt results and the markers of cleared ones may fill the budget by themselves. The others keep their usual room
    even then, or every turn would be a step.
    """
    if budget is None or kept.result_tokens <= budget:
        return False
    return kept.clearable_tokens > budget * (1 - RESULTS_STEP_TO)


def clear_results(kept: Kept, editor: Editor, division: Division) -> list[Unit]:
    """The step for when tool results have passed their own budget. Units leave only if the note then has no room."""
    recent = _recent(kept, editor, division)
    _clear_stalest(kept, editor, before(kept.with_results, recent.start), target=None)
    if division.allowance is None or kept.tokens + division.reserved <= division.allowance:
        return []
    return _step_down(kept, editor, division, recent=recent, periodic=False)


def step_down(kept: Kept, editor: Editor, division: Division, *, periodic: bool) -> list[Unit]:
    """The step for when history has passed its allowance. A `periodic` one keeps only the recent exchanges.

    Like every kind of step, it changes `kept`, and returns the units that it took out.
    """
    return _step_down(kept, editor, division, recent=_recent(kept, editor, division), periodic=periodic)


def _step_down(kept: Kept, editor: Editor, division: Division, *, recent: _Recent, periodic: bool) -> list[Unit]:
    room = division.unpinned_tokens
    max_tokens = division.pinned_tokens + room - division.reserved
    target = 0
    if not periodic:
        usual = division.pinned_tokens + int(room * STEP_TO) - division.reserved
        least = recent.tokens + int(room * OUTLINE_SHARE)
        target = max(usual, least)
    target = min(target, max_tokens)

    rules = editor.rules
    if rules.strategy != "window" or rules.results_budget is not None:
        _clear_reasoning(kept, editor, recent=recent)
        _clear_old_results(kept, editor, recent=recent, target=target)

    exempt = _latest_exempt(kept, max_tokens=int((room - division.reserved) * EXEMPT_SHARE))
    protected = {kept.latest_reply, kept.latest_user} | exempt
    while True:
        # Keeping a unit makes others leave, and its own calls may need another, so this is repeated.
        leaving = _oldest(kept, protected, recent=recent.start, target=target, max_tokens=max_tokens)
        loaders = _needed_loaders(kept, leaving)
        protected |= loaders
        if not loaders or _least_tokens(kept, protected) > max_tokens:
            return [kept.remove(place).unit for place in sorted(leaving)]


def _recent(kept: Kept, editor: Editor, division: Division) -> _Recent:
    """The newest exchange, and up to `keep_recent` while they take little room."""
    if kept.latest_reply == START:
        newest = kept.places[-1]
        return _Recent(newest, kept[newest].tokens)

    rules = editor.rules
    recent = _Recent(kept.latest_reply, kept.exchange_tokens[kept.latest_reply])
    result_tokens = kept.exchange_result_tokens[kept.latest_reply]
    for start in islice(reversed(kept.exchanges), 1, min(rules.keep_recent, len(kept.exchanges) - 1)):
        tokens = recent.tokens + kept.exchange_tokens[start]
        result_tokens += kept.exchange_result_tokens[start]
        if division.allowance is not None and tokens > division.unpinned_tokens * RECENT_SHARE:
            break
        if rules.results_budget is not None and result_tokens > rules.results_budget * RESULTS_STEP_TO:
            break
        recent = _Recent(start, tokens)
    return recent


def _least_tokens(kept: Kept, protected: set[int]) -> int:
    """What would be left if all that may leave did."""
    return kept.tokens - sum([kept[place].tokens for place in kept.unpinned if place not in protected])


def _latest_exempt(kept: Kept, *, max_tokens: int) -> set[int]:
    """The units that hold the latest result of each exempt tool, newest first and as far as they fit."""
    found = set()
    for place in sorted(kept.latest_exempt, reverse=True):
        if kept[place].tokens <= max_tokens:
            found.add(place)
            max_tokens -= kept[place].tokens
    return found


def _needed_loaders(kept: Kept, leaving: set[int]) -> set[int]:
    """Those of the leaving units that last loaded a deferred tool before a call to it that stays."""
    loaders = [place for place in leaving if _loads_tools(kept[place].unit)]
    if not loaders:
        return set()
    loader_of: dict[str, int] = {}
    needed = set()
    for place, unit in kept.since(min(loaders)).items():
        for message in unit.messages:
            for name in message.loads:
                loader_of[name] = place
            if place not in leaving:
                needed |= {loader_of[call.name] for call in message.calls if call.name in loader_of}
    return needed & leaving


def _loads_tools(unit: Unit) -> bool:
    return any(message.loads for message in unit.messages)


def _clear_reasoning(kept: Kept, editor: Editor, *, recent: _Recent) -> None:
    for place in before(kept.with_reasoning, recent.start):
        planned = kept[place]
        kept.replace(place, editor.plan(planned.unit, planned.cleared._replace(reasoning=_OLD_REASONING)))


def _clear_old_results(kept: Kept, editor: Editor, *, recent: _Recent, target: int) -> None:
    old = before(kept.with_results, recent.start)
    if kept.tokens - sum([kept[place].result_tokens for place in old]) < target:
        _clear_stalest(kept, editor, old, target=target)
        return

    # All of them must go, so there is no need to rank them. Once the newer units fill the target, an older one is
    # sure to leave unless something protects it, and clearing it first would be wasted work.
    may_stay = kept.latest_exempt | {kept.latest_user}
    newer_tokens = recent.tokens
    for place in reversed(old):
        if newer_tokens <= target or place in may_stay or _loads_tools(kept[place].unit):
            _clear(kept, editor, place, OLD)
            newer_tokens += kept[place].tokens


def _clear_stalest(kept: Kept, editor: Editor, old: list[int], *, target: int | None) -> None:
    """Clear old results until the units meet the target, and the results are well under their own budget."""
    if not old:
        return
    budget = editor.rules.results_budget
    for place, cause in stalest_first(kept.since(old[0]), old):
        meets_target = target is None or kept.tokens <= target
        meets_budget = budget is None or kept.result_tokens <= budget * RESULTS_STEP_TO
        if meets_target and meets_budget:
            break
        _clear(kept, editor, place, cause)


def _clear(kept: Kept, editor: Editor, place: int, cause: Cause) -> None:
    planned = kept[place]
    kept.replace(place, editor.plan(planned.unit, planned.cleared._replace(results=cause)))


def _oldest(kept: Kept, protected: set[int], *, recent: int, target: int, max_tokens: int) -> set[int]:
    """The oldest units, until the rest meet the target. Recent ones leave only to stay within `max_tokens`."""
    tokens = kept.tokens
    leaving = set()
    opener = None  # the user message that opened the turn being cut into
    place = following(kept.unpinned, START)
    while place is not None:
        unit = kept[place].unit
        goal = target if place < recent else max_tokens

        # An opener stays for as long as any of its turn does, or the rest would lose its point. So it leaves only when
        # the next turn begins. A reply that also holds the user's next words begins one only if more must go.
        begins_turn = unit.role == "user" or (unit.has_user and tokens > goal)
        if opener is not None and begins_turn:
            leaving.add(opener)
            tokens -= kept[opener].tokens
            opener = None

        if tokens <= goal:
            break
        may_leave = not (is_pinned(unit) or place in protected)
        if may_leave and unit.role == "user":
            opener = place
        elif may_leave:
            leaving.add(place)
            tokens -= kept[place].tokens

        # A pinned unit matters only where it may end an opener's turn.
        place = following(kept.unpinned if opener is None else kept.places, place)

    if opener is not None and tokens > max_tokens:
        leaving.add(opener)
    return leaving
