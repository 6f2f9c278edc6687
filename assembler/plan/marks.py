"""Where a request's cache markers are worth placing. Each provider places as many of them as it allows."""

from __future__ import annotations

from collections.abc import Sequence

from assembler.values.layout import GeneratedTurn, PlannedMessage, Turn
from assembler.values.spec import Spec


def cache_marks(
    spec: Spec, turns: Sequence[Turn], *, history_start: int, first_changing: int | None
) -> tuple[int, ...]:
    """The turns at whose end a later request may find the cache, most useful first.

    `first_changing` is the first turn that the next request may not repeat, such as the documents.
    """
    if spec.history is None:
        # There is no next turn, so only what other calls share is worth writing to the cache.
        return tuple(index for index, turn in enumerate(turns) if _is_reference(turn))

    # A server looks back only so far from a marker, so the place that the previous request marked is marked again.
    end = len(turns) - 1
    if first_changing is None:
        previous_end = latest(turns, "assistant") - 1
        marks = [end, history_start - 1, previous_end]
    else:
        marks = [first_changing - 1]
        # The next request of a tool loop repeats the documents too.
        documents_stay = isinstance(turns[end], PlannedMessage) or first_changing < history_start
        if documents_stay and _may_call_tools(spec, turns[end]):
            marks.append(end)
        previous_end = latest(turns[:first_changing], "user") - 1
        marks += [previous_end, min(history_start, first_changing) - 1]
    return tuple(mark for mark in marks if mark >= 0)


def latest(turns: Sequence[Turn], role: str) -> int:
    """The index of the latest history message with this role, or -1."""
    for index in reversed(range(len(turns))):
        turn = turns[index]
        if isinstance(turn, PlannedMessage) and turn.message.role == role:
            return index
    return -1


def has_results(turn: Turn) -> bool:
    """Whether a turn answers tool calls."""
    return isinstance(turn, PlannedMessage) and bool(turn.message.results)


def _is_reference(turn: Turn) -> bool:
    return isinstance(turn, GeneratedTurn) and turn.part == "reference"


def _may_call_tools(spec: Spec, last: Turn) -> bool:
    rules = spec.tools
    return bool(rules.input or rules.definitions or rules.fetch or rules.remember) or has_results(last)
