"""Orders documents. Scores compare only within an entry, so entries are fused by rank."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from assembler.errors import InputError
from assembler.sources.documents import Document
from assembler.values.items import Item
from assembler.values.shed import Cause
from assembler.values.spec import Entry

_RANK_OFFSET = 60  # the usual constant of reciprocal rank fusion


def check_scores(entry: Entry, documents: Sequence[Document]) -> None:
    """Refuse documents that cannot be compared with one another, or with their entry's `min_score`."""
    if len({document.measure for document in documents if document.measure}) > 1:
        raise InputError(f"{entry.id} mixes `score` and `distance`, which do not compare. Use one of them.")
    if entry.min_score is None:
        return
    for document in documents:
        if document.measure != "score" and not document.pin:
            raise InputError(
                f"{entry.id} has a `min_score`, and its document {document.id} has no `score`. "
                "Give every document one, or use `top_k`."
            )


def by_score(items: list[Item]) -> list[Item]:
    """The items of one entry. Scored ones take one another's places, best first, and the others stay where they are."""
    scores = {index: item.score for index, item in enumerate(items) if item.score is not None}
    best_first = sorted(scores, key=scores.__getitem__, reverse=True)
    return _rearranged(items, places=list(scores), order=best_first)


def cutoff(entry: Entry, item: Item, *, rank: int) -> Cause | None:
    """Why an entry leaves out the item at this rank, counted from 1, or None if it takes it."""
    if item.pinned:
        return None
    if entry.min_score is not None and item.score is not None and item.score < entry.min_score:
        return Cause("min-score", f"its score was under the `min_score` of {entry.id}, {entry.min_score:g}")
    if entry.top_k is not None and rank > entry.top_k:
        return Cause("top-k", f"it was not among the top {entry.top_k:,} of {entry.id}")
    return None


def fused(items: list[Item], entries: Sequence[Entry]) -> list[Item]:
    """Hits take one another's places by reciprocal rank fusion, so one that several entries found rises."""
    if len(entries) < 2:
        return items
    hits: dict[int, list[int]] = defaultdict(list)
    for index, item in enumerate(items):
        is_retrieved = item.tier == "retrieved" and entries[item.order].source == "input"
        if is_retrieved or item.score is not None:
            hits[item.order].append(index)
    if len(hits) < 2:
        return items

    places = []
    worth: dict[tuple[str, str], float] = defaultdict(float)
    for indexes in hits.values():
        places += indexes
        distinct = dict.fromkeys(_content(items[index]) for index in indexes)
        for rank, content in enumerate(distinct, start=1):
            worth[content] += 1 / (_RANK_OFFSET + rank)
    best_first = sorted(places, key=lambda index: worth[_content(items[index])], reverse=True)
    return _rearranged(items, places=places, order=best_first)


def _content(item: Item) -> tuple[str, str]:
    return item.text, item.title


def _rearranged(items: list[Item], *, places: list[int], order: list[int]) -> list[Item]:
    rearranged = items.copy()
    for place, index in zip(places, order, strict=True):
        rearranged[place] = items[index]
    return rearranged
