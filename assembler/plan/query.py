"""Finds what a request asks, and orders the files of a glob by their relevance to it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from assembler.plugins import Ranker, Scope
from assembler.select.ranking import lexical_rank
from assembler.values.items import Item
from assembler.values.messages import Unit

_HEADING_WEIGHT = 2  # a name and a description say what a file is for, and its body only what it mentions
_LEXICAL = Ranker(lexical_rank, Scope(owner=object()))
_EARLIER_CHARACTERS = 300  # of each message in the turn before, so that a long one does not drown the question


def default_query(units: Sequence[Unit], task: str) -> str:
    """The user's latest words, and then the turn before, which says what a follow-up is about."""
    requests = _requests(units)
    latest = next(requests, None)
    if latest is None:
        return task
    if task and _ends_in_reply(units):
        # The user's last message has its answer, so the task holds the new question.
        words = task
        turn_before = units[latest:]
    else:
        words = _words(units[latest], "user")
        turn_before = units[next(requests, 0) : latest]
    texts = [words or task]
    if turn_before:
        texts.append(_words(turn_before[0], "user")[:_EARLIER_CHARACTERS])
        texts.append(_words(turn_before[-1], "assistant")[:_EARLIER_CHARACTERS])
    return "\n".join(filter(None, texts))


def _requests(units: Sequence[Unit]) -> Iterator[int]:
    """The places of the units in which the user speaks, latest first."""
    return (index for index in reversed(range(len(units))) if units[index].user_speaks)


def _ends_in_reply(units: Sequence[Unit]) -> bool:
    return units[-1].messages[-1].role == "assistant"


def _words(unit: Unit, role: str) -> str:
    return "\n".join(message.text for message in unit.messages if message.role == role)


def by_relevance(items: Sequence[Item], query: str, ranker: Ranker | None) -> Sequence[Item]:
    """Sort the globbed items by relevance, and leave the others where they are."""
    files = [item for item in items if item.globbed]
    if len(files) < 2 or not query:
        return items
    if ranker:
        scores = ranker.for_tier(files[0].tier)(query, [file.whole for file in files])
    else:
        scores = _lexical_scores(files, query)
    order = sorted(range(len(files)), key=lambda index: -scores[index])
    best_first = iter([files[index] for index in order])
    return [next(best_first) if item.globbed else item for item in items]


def _lexical_scores(files: Sequence[Item], query: str) -> list[float]:
    headings = _LEXICAL(query, [file.opening for file in files])
    bodies = _LEXICAL(query, [file.text for file in files])
    return [_HEADING_WEIGHT * heading + body for heading, body in zip(headings, bodies, strict=True)]
