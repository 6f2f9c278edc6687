"""Writes the markers that say what a cut left out, in the form that the fetch tool reads."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

from assembler.select.lines import line_offset
from assembler.values.items import FETCH_TOOL
from assembler.values.text import Count

_SHORTER_THAN_A_MARKER = 12  # characters


def pointer(item_id: str, fetch: bool) -> str:
    """How a marker names what it stands for."""
    return f"{FETCH_TOOL} id: {item_id}" if fetch else f"id: {item_id}"


def range_name(unit: str, first: int, last: int) -> str:
    """A range as markers write it and the fetch tool reads it, such as "line 3" or "lines 3-9"."""
    return f"{unit} {first}" if first == last else f"{unit}s {first}-{last}"


class Markers:
    """Writes the markers of one cut. Each names a range as the fetch tool takes it, and the first names the source."""

    def __init__(self, source: str) -> None:
        self._source = source

    def gap(self, unit: Literal["line", "character", "item"], first: int, last: int, *, of: int | str) -> str:
        """The marker for a range of the original, counted from 1 with both ends included."""
        return self.note(f"{range_name(unit, first, last)} of {of} left out")

    def note(self, words: str) -> str:
        """A marker in the caller's own words."""
        source = self._source
        self._source = ""
        return f"[{words}; {source}]" if source else f"[{words}]"


class LineRanges:
    """Names runs of lines for markers.

    The fetch tool ends a line only at a line feed. A run that starts or ends at a bare carriage return is therefore
    named by its characters.
    """

    def __init__(self, lines: Sequence[str], *, offset: int, total: int | str | None = None) -> None:
        """`offset` is the text's `line_offset`, and `total` replaces the count of lines in each name."""
        self._starts = [0, *accumulate(map(len, lines))]
        self._is_boundary = [True, *[line.endswith("\n") for line in lines[:-1]], True]
        self._numbers = list(accumulate(self._is_boundary, initial=offset))
        self._total = total or sum(self._is_boundary) - 1

    def name(self, start: int, stop: int) -> str:
        """The range of `lines[start:stop]`, such as "lines 3-9 of 20"."""
        if self._is_boundary[start] and self._is_boundary[stop]:
            return f"{range_name('line', self._numbers[start] + 1, self._numbers[stop])} of {self._total}"
        return f"{range_name('character', self._starts[start] + 1, self._starts[stop])} of {self._starts[-1]}"


def excerpt(text: str, spans: Sequence[tuple[int, int]], *, source: str) -> str:
    """The spans, which are in order, with a marker for each gap. A gap of whole lines is named by its lines."""
    markers = Markers(source)
    offset = line_offset(text)
    last_line = offset + text.count("\n", 0, len(text) - 1) + 1
    parts = []
    done = 0
    line = offset + 1
    for start, end in [*spans, (len(text), len(text))]:
        if start - done <= _SHORTER_THAN_A_MARKER:
            parts.append(text[done:start])
        else:
            if not _is_between_lines(text, done):
                parts.append("\n")
            if _is_between_lines(text, done) and _is_between_lines(text, start):
                parts.append(markers.gap("line", line, line + text.count("\n", done, start - 1), of=last_line))
            else:
                parts.append(markers.gap("character", done + 1, start, of=len(text)))
            if start < len(text):
                parts.append("\n")
        parts.append(text[start:end])
        line += text.count("\n", done, end)
        done = end
    return "".join(parts)


def gap_tokens(text: str, count: Count) -> int:
    """The most that a marker for a gap in this text costs, beside its source."""
    return count(Markers("").gap("character", len(text) - 1, len(text), of=len(text))) + 1


def _is_between_lines(text: str, offset: int) -> bool:
    return offset in (0, len(text)) or text[offset - 1] == "\n"
