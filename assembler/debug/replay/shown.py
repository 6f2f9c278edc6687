"""The text that the latest request of a replay shows."""

from __future__ import annotations

from functools import cache

from assembler.debug.readable import TextReader
from assembler.debug.search.phrases import Passage, Phrase
from assembler.values.messages import Wire


class Shown:
    """All the text of a request, as a search reads it: its tools, its system text, its settings and its messages."""

    def __init__(self) -> None:
        self._reader = TextReader()
        self._passage_of = cache(Passage)  # Most texts are in many requests.
        self._texts: list[str] = []

    def follow(self, request: Wire) -> None:
        """Move on to this request."""
        self._texts = self._reader.read(request)

    def __contains__(self, phrase: Phrase) -> bool:
        # What a reply uses is most often near the end.
        return phrase.is_in(map(self._passage_of, reversed(self._texts)))
