"""Which records stay: those that were asked about, the unusual ones, and then the first."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from assembler.select.ranking import Index, terms
from assembler.select.request import CutRequest
from assembler.select.selection import Selection

TOTALS_SHARE = 0.08  # of the room

_MOST_RANKED = 4000  # Of more records than this, only a sample and those that may match are ranked.
_MOST_HITS = 300  # for one term
_MOST_TERMS = 40
_WEAKEST_MATCH = 0.4  # as a share of the best
_ARGUMENTS_WEIGHT = 0.5  # The tool has already answered its arguments, so they say less than the question.


def asked_about(texts: Sequence[str], request: CutRequest) -> dict[int, float]:
    """The scores of the records that match the request well, by their numbers."""
    weights = dict.fromkeys(terms(request.arguments), _ARGUMENTS_WEIGHT) | dict.fromkeys(terms(request.question), 1.0)
    if not weights:
        return {}
    pool = _pool(texts, list(weights))
    pooled = [texts[number] for number in pool]
    if request.rank:
        scores = list(request.rank(f"{request.question} {request.arguments}".strip(), pooled))
    else:
        index = Index(pooled, only_for=list(weights))
        scores = [0.0] * len(pool)
        for term, weight in weights.items():
            matches = index.matches(term)
            # A word that most records have, such as a field's name, points at none of them.
            if len(matches) <= max(1, len(pool) * 0.6):
                for place, score in matches.items():
                    scores[place] += weight * score
    weakest = max(scores, default=0) * _WEAKEST_MATCH
    return {number: score for number, score in zip(pool, scores, strict=True) if score > 0 and score >= weakest}


def choose(
    selection: Selection,
    max_tokens: int,
    *,
    asked: Mapping[int, float],
    unusual: Mapping[int, float],
    first: Mapping[int, float],
    last: int,
) -> None:
    """Fill the room. Each reason to keep a record has a share first, so that none crowds out the others."""

    def fill(worth: Mapping[int, float], share: float) -> None:
        limit = selection.tokens + int((max_tokens - selection.tokens) * share)
        # Of two equal records, the earlier one is kept.
        selection.fill(limit, among=worth, worth=lambda index: worth[index] * (1 - index * 1e-12))

    if asked:
        selection.take([max(asked, key=asked.__getitem__)], max_tokens)
    fill(asked, 0.6)
    if unusual:
        selection.take([max(unusual, key=unusual.__getitem__)], max_tokens)
    if first:
        selection.take([max(first, key=first.__getitem__)], max_tokens)
    fill(unusual, 0.7)
    fill(asked, 1)
    selection.take([last], max_tokens)
    fill(first, 1)


def _pool(texts: Sequence[str], wanted: list[str]) -> list[int]:
    if len(texts) <= _MOST_RANKED:
        return list(range(len(texts)))
    pool = set(range(0, len(texts), len(texts) // _MOST_RANKED + 1))
    lowered = [text.casefold() for text in texts]
    # Terms with digits are likely to be ids, so they are never the ones that go unsearched.
    for term in sorted(wanted, key=str.isalpha)[:_MOST_TERMS]:
        stem = term.removesuffix("i")  # as in "compani"
        hits = [number for number, text in enumerate(lowered) if stem in text]
        if len(hits) > _MOST_HITS and stem.isdigit():
            # A short number is also a part of many longer ones.
            hits = [number for number in hits if _has_number(lowered[number], stem)]
        pool.update(hits[:_MOST_HITS])
    return sorted(pool)


def _has_number(text: str, digits: str) -> bool:
    return re.search(rf"(?<!\d){digits}(?!\d)", text) is not None
