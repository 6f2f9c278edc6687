"""Writes chosen spans of a text as they stand, with a marker for each gap."""

from __future__ import annotations

from collections.abc import Sequence

from assembler.select.numbering import line_offset
from assembler.select.request import Markers
from assembler.values.text import Count

_SHORTER_THAN_A_MARKER = 12  # characters


def excerpt(text: str, spans: Sequence[tuple[int, int]], *, source: str) -> str:
    """The spans, which are in order. A gap is named by its lines only if all of each went."""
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
                parts.append(markers.gap("lines", line, line + text.count("\n", done, start - 1), of=last_line))
            else:
                parts.append(markers.gap("characters", done + 1, start, of=len(text)))
            if start < len(text):
                parts.append("\n")
        parts.append(text[start:end])
        line += text.count("\n", done, end)
        done = end
    return "".join(parts)


def gap_tokens(text: str, count: Count) -> int:
    """The most that a marker for a gap in this text costs, beside its source."""
    return count(Markers("").gap("characters", len(text) - 1, len(text), of=len(text))) + 1


def _is_between_lines(text: str, offset: int) -> bool:
    return offset in (0, len(text)) or text[offset - 1] == "\n"
