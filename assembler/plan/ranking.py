"""Orders the files of a glob by their relevance to a query."""

from __future__ import annotations

from collections.abc import Sequence

from assembler.plan.plugins import Ranker
from assembler.select.ranking import lexical_rank
from assembler.values.items import Item

_HEADING_WEIGHT = 2  # a name and a description say what a file is for, and its body only what it mentions
_LEXICAL = Ranker(lexical_rank)


def by_relevance(items: Sequence[Item], query: str, ranker: Ranker | None) -> Sequence[Item]:
    """Globbed items take one another's places, best first. The others stay where they are."""
    files = [item for item in items if item.globbed]
    if len(files) < 2 or not query:
        return items
    scores = ranker(query, [file.whole for file in files]) if ranker else _lexical_scores(files, query)
    order = sorted(range(len(files)), key=lambda index: -scores[index])
    best_first = iter([files[index] for index in order])
    return [next(best_first) if item.globbed else item for item in items]


def _lexical_scores(files: Sequence[Item], query: str) -> list[float]:
    headings = _LEXICAL(query, [file.opening for file in files])
    bodies = _LEXICAL(query, [file.text for file in files])
    return [_HEADING_WEIGHT * heading + body for heading, body in zip(headings, bodies, strict=True)]
