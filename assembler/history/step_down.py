"""What leaves in one step, which brings a history that has passed its allowance down to well under it.

The oldest units leave, and a note stands in for them. Those that stay are untouched, with their results and their
reasoning. A call's arguments are never edited, because a model copies the shape of its own earlier calls.
"""

from __future__ import annotations

import math
from itertools import islice
from typing import NamedTuple

from assembler.history.allotment import Allotment
from assembler.history.editing import Editor
from assembler.history.kept import START, KeptUnits, before, following, is_pinned
from assembler.values.messages import Unit
from assembler.values.shed import Cause

# These shares are of the allowance less the pinned tokens. A deep step is what makes steps rare.
TURNS_FACTOR = 50  # The turns that stay grow with the square root of the allowance: 11,000 tokens of 50,000.
TURNS_SHARE = 0.25  # of the allowance, at the most
STEP_TO = 0.55  # of the allowance, at the most, for those turns and the note together
WINDOW_SHARE = 0.45  # of the allowance, for the turns where there is no note
RESULTS_STEP_TO = 0.45  # of the budget for tool results, for the same reason
RECENT_SHARE = 0.15  # of the allowance; keeping more of the recent exchanges would make every turn a step
EXEMPT_SHARE = 0.5  # of the room for messages; more would make every turn a step

_OLD_RESULT = Cause("old-result", "the result was old")


class _Recent(NamedTuple):
    """The recent exchanges."""

    start: int
    tokens: int


def results_are_over(kept: KeptUnits, budget: int | None) -> bool:
    """Whether tool results call for a step.

    Exempt results and the markers of cleared ones may fill the budget by themselves. The others keep their usual room
    even then, or every turn would be a step.
    """
    if budget is None or kept.result_tokens <= budget:
        return False
    return kept.clearable_tokens > budget * (1 - RESULTS_STEP_TO)


def clear_results(kept: KeptUnits, editor: Editor, allotment: Allotment) -> bool:
    """The step for when tool results have passed their own budget. The oldest are cleared in place.

    Returns whether that changes the request, since a result that is shorter than a marker stays.
    """
    assert editor.rules.results_budget is not None
    tokens = kept.tokens
    has_media = False
    for place in before(kept.with_results, _recent(kept, editor, allotment).start):
        if kept.result_tokens <= editor.rules.results_budget * RESULTS_STEP_TO:
            break
        planned = kept[place]
        has_media |= bool(planned.attachments)
        kept.replace(place, editor.plan(planned.unit, planned.cleared._replace(results=_OLD_RESULT)))
    return has_media or kept.tokens < tokens


def step_down(kept: KeptUnits, editor: Editor, allotment: Allotment, *, periodic: bool) -> list[Unit]:
    """The step for when history has passed its allowance. A `periodic` one keeps only the recent exchanges.

    It changes `kept`, and returns the units that it took out.
    """
    recent = _recent(kept, editor, allotment)
    room = allotment.unpinned_tokens
    max_tokens = allotment.pinned_tokens + room - allotment.reserved
    # With no note, the turns that stay are all that the model has.
    turns = room * WINDOW_SHARE
    if allotment.note_tokens:
        turns = min(math.sqrt(max(0, room)) * TURNS_FACTOR, room * TURNS_SHARE, room * STEP_TO - allotment.reserved)
    target = 0 if periodic else min(max_tokens, allotment.pinned_tokens + int(turns))

    exempt = _latest_exempt(kept, max_tokens=int((room - allotment.reserved) * EXEMPT_SHARE))
    protected = {kept.latest_reply, kept.latest_user} | exempt
    while True:
        # Keeping a unit makes others leave, and its own calls may need another, so this is repeated.
        leaving = _oldest(kept, protected, recent=recent.start, target=target, max_tokens=max_tokens)
        loaders = _needed_loaders(kept, leaving)
        protected |= loaders
        if not loaders or _least_tokens(kept, protected) > max_tokens:
            return [kept.remove(place).unit for place in sorted(leaving)]


def step_down_to(kept: KeptUnits, allotment: Allotment, place: int) -> list[Unit]:
    """The step that a message asks for. Beside that message's unit, only the user's latest words and pins stay."""
    room = max(0, allotment.unpinned_tokens - allotment.reserved)
    protected = {place, kept.latest_user} | _latest_exempt(kept, max_tokens=int(room * EXEMPT_SHARE))
    leaving = set(kept.unpinned) - protected
    while loaders := _needed_loaders(kept, leaving):
        leaving -= loaders
    return [kept.remove(each).unit for each in sorted(leaving)]


def _recent(kept: KeptUnits, editor: Editor, allotment: Allotment) -> _Recent:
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
        if allotment.allowance is not None and tokens > allotment.unpinned_tokens * RECENT_SHARE:
            break
        if rules.results_budget is not None and result_tokens > rules.results_budget * RESULTS_STEP_TO:
            break
        recent = _Recent(start, tokens)
    return recent


def _least_tokens(kept: KeptUnits, protected: set[int]) -> int:
    """What would be left if all that may leave did."""
    return kept.tokens - sum([kept[place].tokens for place in kept.unpinned if place not in protected])


def _latest_exempt(kept: KeptUnits, *, max_tokens: int) -> set[int]:
    """The units that hold the latest result of each exempt tool, newest first and as far as they fit."""
    found = set()
    for place in sorted(kept.latest_exempt, reverse=True):
        if kept[place].tokens <= max_tokens:
            found.add(place)
            max_tokens -= kept[place].tokens
    return found


def _needed_loaders(kept: KeptUnits, leaving: set[int]) -> set[int]:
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


def _oldest(kept: KeptUnits, protected: set[int], *, recent: int, target: int, max_tokens: int) -> set[int]:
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
