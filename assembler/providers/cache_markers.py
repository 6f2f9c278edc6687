"""Places cache markers, in our own requests and in those of frameworks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from assembler.providers.wire import as_blocks, block_text
from assembler.values.messages import Wire


def choose_cache_marks(marks: Iterable[int], *, max_cache_markers: int) -> list[int]:
    """Those of the places, given most useful first, that get a marker. One marker is left for the system text."""
    available = max(0, max_cache_markers - 1)
    return list(dict.fromkeys(marks))[:available]


def _has_words(block: Wire) -> bool:
    text = block_text(block)
    return bool(text and text.strip())


def with_cache_marker(
    content: str | Sequence[Any],
    cache_marker: Wire,
    *,
    takes_cache_marker: Callable[[Wire], bool] = _has_words,
    text_type: str = "text",
) -> list[Wire] | None:
    """A copy of the content with the marker on the last block that takes one, or None if no block does."""
    if not content:
        return None
    blocks = as_blocks(content, text_type)
    for index in reversed(range(len(blocks))):
        if takes_cache_marker(blocks[index]):
            blocks[index] = blocks[index] | cache_marker
            return blocks
    return None


def add_cache_marker(
    wire: Wire,
    cache_marker: Wire,
    *,
    takes_cache_marker: Callable[[Wire], bool],
    key: str = "content",
    text_type: str = "text",
) -> bool:
    """Mark the content of a wire message in place. False if the marker is empty, or if no block takes it."""
    content = wire.get(key)
    if not cache_marker or not isinstance(content, str | list):
        return False
    marked = with_cache_marker(content, cache_marker, takes_cache_marker=takes_cache_marker, text_type=text_type)
    if marked is None:
        return False
    wire[key] = marked
    return True
