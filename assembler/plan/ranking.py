"""Ranks the files of a glob by the words that they share with a query."""

from __future__ import annotations

from assembler.caches import Cache
from assembler.select.words import relevance, terms
from assembler.values.items import Item

_ranks: Cache[list[float]] = Cache()


def ranked(items: list[Item], query: str) -> list[Item]:
    """Globbed items take one another's places, best first. The others stay where they are."""
    files = [item for item in items if item.globbed]
    if len(files) < 2 or not query:
        return items
    key = (query, *(hash(item.whole) for item in files))
    if (scores := _ranks.get(key)) is None:
        wanted = terms(query)
        # A name and a description say what a file is for, and its body only what it mentions.
        heads, bodies = relevance([f.opening for f in files], wanted), relevance([f.text for f in files], wanted)
        scores = [2 * head + body for head, body in zip(heads, bodies, strict=True)]
        _ranks.put(key, scores, len(query) + 80 * len(files))
    best = iter(sorted(range(len(files)), key=lambda at: -scores[at]))
    return [files[next(best)] if item.globbed else item for item in items]
