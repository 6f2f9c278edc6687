"""What a cut is asked for, and the markers that it writes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from assembler.values.items import FETCH_TOOL
from assembler.values.text import Count


class CutRequest(NamedTuple):
    """How small a text must become, and what its reader is looking for."""

    max_tokens: int  # markers included
    count: Count
    source: str  # how the first marker names the whole text
    question: str = ""  # the user's message before the call, or what a document was retrieved for
    arguments: str = ""  # of the call that returned the text, as JSON or free text
    rank: Callable[[str, Sequence[str]], Sequence[float]] | None = None  # the caller's, in place of the lexical one
    path: str = ""  # of the JSON string that holds the text, if one does

    @property
    def within(self) -> str:
        """What a range of this text must add to be fetched."""
        return f" in {self.path}" if self.path else ""


def pointer(item_id: str, fetch: bool) -> str:
    """How a marker names what it stands for."""
    return f"{FETCH_TOOL} id: {item_id}" if fetch else f"id: {item_id}"


class Markers:
    """Writes the markers of one cut. Each names a range as the fetch tool takes it, and the first names the source."""

    def __init__(self, source: str) -> None:
        self._source = source

    def gap(self, unit: Literal["lines", "characters", "items"], first: int, last: int, *, of: int | str) -> str:
        """The marker for a range of the original, counted from 1 with both ends included."""
        if first == last:
            return self.note(f"{unit[:-1]} {first} of {of} left out")
        return self.note(f"{unit} {first}-{last} of {of} left out")

    def note(self, words: str) -> str:
        """A marker in the caller's own words."""
        source = self._source
        self._source = ""
        return f"[{words}; {source}]" if source else f"[{words}]"
