"""The text of an entry as the compiler sees it: literal text, and placeholders for what only a call supplies."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from assembler.errors import Location
from assembler.tokens import Tokenizer
from assembler.values.text import Count


class Placeholder(NamedTuple):
    """Text that is not known until run time, with the most tokens that it can take."""

    input: str  # the input to blame, or "" for the spec's own text
    max_tokens: int | None  # None when it has no bound
    reason: str = ""  # why it has no bound, and how to give it one
    files: Mapping[str, int] = {}  # the tokens of each file that the input may choose here
    location: Location | None = None  # of the path that chooses among them


Segment = str | Placeholder


class BoundCounter(NamedTuple):
    """A token counter, with the margins that turn its counts into upper bounds."""

    count: Count
    join_margin: int  # for each end of a segment, since text may split into other tokens where it is joined
    max_tokens_per_character: int

    @classmethod
    def of(cls, tokenizer: Tokenizer, count: Count) -> BoundCounter:
        """Give `count` the margins that are safe for a tokenizer."""
        # No token of these two is less than a byte. Of estimates and other tokenizers, less is known.
        if tokenizer in ("o200k_base", "cl100k_base"):
            return cls(count, join_margin=4, max_tokens_per_character=4)
        return cls(count, join_margin=16, max_tokens_per_character=12)

    def upper_bound(self, segments: Iterable[Segment]) -> int:
        """The most tokens that the segments add to any text, leaving aside those that have no bound."""
        total = 0
        for segment in segments:
            total += 2 * self.join_margin
            if isinstance(segment, str):
                total += self.count(segment)
            elif segment.max_tokens is not None:
                total += segment.max_tokens
        return total


def placeholders_in(segments: Iterable[Segment]) -> list[Placeholder]:
    """The segments that are not literal text."""
    return [segment for segment in segments if isinstance(segment, Placeholder)]


def unbounded_in(segments: Iterable[Segment]) -> list[Placeholder]:
    """The placeholders that could be of any length."""
    return [placeholder for placeholder in placeholders_in(segments) if placeholder.max_tokens is None]
