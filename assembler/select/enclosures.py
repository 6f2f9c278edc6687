"""Cuts a result that holds documents. Each is cut by itself, so that no words end up under another's title."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from assembler.select.cutting import cut
from assembler.select.request import CutRequest
from assembler.values.messages import Enclosure

_BLOCK_TOKENS = 40  # what a block costs beside its name and its text
_LEAST_TOKENS = 120  # of a cut that still says something beside its marker


def cut_enclosures(
    enclosures: Sequence[Enclosure], request: CutRequest, *, share: Callable[[Sequence[int], int], int]
) -> tuple[Enclosure, ...]:
    """As many of the first enclosures as have room, with their texts cut. It is empty if no document has room.

    `share(sizes, total)` gives the most tokens that any one of them may keep.
    """
    count = request.count
    room = request.max_tokens - count(_notice(len(enclosures), request.source))
    sizes: list[int] = []
    needed = 0
    for enclosure in enclosures:
        size = count(enclosure.text)
        frame = _BLOCK_TOKENS + count(enclosure.name) if enclosure.kind else 0
        needed += min(size, _LEAST_TOKENS)
        if needed + frame > room:
            break
        room -= frame
        sizes.append(size)
    if not any(enclosure.kind for enclosure in enclosures[: len(sizes)]):
        return ()

    max_tokens = share(sizes, room)
    kept = []
    for index, enclosure in enumerate(enclosures[: len(sizes)]):
        # A marker counts the lines of its own document, so it names an id that fetches that alone.
        each = request._replace(max_tokens=max_tokens, source=enclosure_id(request.source, index))
        kept.append(enclosure._replace(text=cut(enclosure.text, each)))
    if len(kept) < len(enclosures):
        # The notice gets no block of its own, since search results may not be mixed with other blocks.
        notice = _notice(len(enclosures) - len(kept), request.source)
        kept[-1] = kept[-1]._replace(text=kept[-1].text + notice)
    return tuple(kept)


def enclosure_id(result_id: str, index: int) -> str:
    """The id of one document in a result."""
    return f"{result_id}#{index}"


def _notice(documents: int, source: str) -> str:
    return f"\n[Documents left out after this one: {documents:,}; {source}]"
