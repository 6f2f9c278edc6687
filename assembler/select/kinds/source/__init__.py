"""Source files: one unbroken stretch, with an outline of the rest and how to read on."""

from __future__ import annotations

import re
from bisect import bisect_left

from assembler.select.failures import EXIT_STATUS
from assembler.select.kinds.log.recognition import is_log_excerpt
from assembler.select.kinds.source.focus import asked_about, parents_of
from assembler.select.kinds.source.syntax import definitions, is_code
from assembler.select.line_ends import has_mostly_returns
from assembler.select.numbering import NUMBER, shown_offset, without_number
from assembler.select.ranking import lexical_rank
from assembler.select.request import CutRequest, Markers
from assembler.select.selection import Candidate, Selection

ORDER = 50

_OUTLINE_SHARE = 0.3
_MOST_OUTLINED = 3000  # definitions that compete for the outline
_LONGEST_SIGNATURE = 100  # characters
_MOST_CHARACTERS_TO_A_TOKEN = 16
_MOST_WRAPPING_LINES = 8
_WRAPPING_TAG = re.compile(r"</?[a-z_-]+>\s*$")


def cut(text: str, request: CutRequest) -> str | None:
    """The stretch around what was asked about, or else from the start."""
    if has_mostly_returns(text):
        return None  # An outline's line numbers could not be fetched.
    offset = shown_offset(text)
    # Except in a log, another kind's markers would contradict numbers that are not its positions.
    if not offset and not is_code(text, numbered=offset is not None):
        return None
    if is_log_excerpt(text) and not is_code(text, numbered=True):
        return None
    return _Listing(text, offset, request).cut()


class _Listing:
    """A file's lines, and the lines that a tool wrapped them in."""

    def __init__(self, text: str, offset: int | None, request: CutRequest) -> None:
        self._request = request
        self._numbered = offset is not None
        lines = text.removesuffix("\n").split("\n")
        start = self._wrapping(lines[:_MOST_WRAPPING_LINES])
        end = len(lines) - self._wrapping(lines[start:][::-1][:_MOST_WRAPPING_LINES])
        self._before = lines[:start]
        self._after = lines[end:]
        self._lines = lines[start:end]
        self._first_number = start + 1 + (offset or 0)
        self._total: int | str = len(lines)
        self._code = self._lines
        if self._numbered:
            self._code = [without_number(line) for line in self._lines]
            self._total = self._first_number + len(self._lines) - 1
            if self._first_number > 1:
                # The file may go on after the last line shown.
                self._total = f"the {self._first_number}-{self._total} read"
        self._defined = definitions(self._code)

    def cut(self) -> str | None:
        request = self._request
        first_number = self._first_number if self._numbered else None
        focus = asked_about(self._code, self._defined, request, first_number=first_number)
        # The outline takes what it needs of its share, and the stretch takes the rest.
        outline_tokens = int(request.max_tokens * _OUTLINE_SHARE)
        stretch = self._stretch(focus, [], request.max_tokens - outline_tokens)
        outline = self._outline(stretch, outline_tokens) if stretch else []
        stretch = self._stretch(focus, outline, request.max_tokens) or stretch
        if not stretch:
            return None
        text = self._write(stretch, outline)
        return text if request.count(text) <= request.max_tokens else self._write(stretch, [])

    def _wrapping(self, lines: list[str]) -> int:
        """How many of the lines at one end are the tool's own."""
        for number, line in enumerate(lines):
            if self._numbered and NUMBER.match(line):
                return number
            is_status = EXIT_STATUS.match(line) and not line.startswith((" ", "\t"))
            if not (self._numbered or is_status or _WRAPPING_TAG.match(line)):
                return number
        return len(lines)

    def _stretch(self, focus: range, outline: list[int], max_tokens: int) -> range:
        """The longest stretch that fits: from the start if that reaches the focus, or else from the focus."""

        def is_too_long(start: int, stop: int) -> bool:
            if sum(map(len, self._lines[start:stop])) > _MOST_CHARACTERS_TO_A_TOKEN * max_tokens:
                return True
            return self._request.count(self._write(range(start, stop), outline)) > max_tokens

        start = focus.start if focus and is_too_long(0, focus.stop) else 0
        stops = range(start + 1, min(len(self._lines), start + max_tokens) + 1)
        stop = start + bisect_left(stops, True, key=lambda stop: is_too_long(start, stop))
        if stop == len(self._lines):
            starts = range(start - 1, max(0, start - max_tokens) - 1, -1)
            return range(start - bisect_left(starts, True, key=lambda start: is_too_long(start, stop)), stop)
        # A blank line is a better place to stop, if one is near.
        for end in range(stop, stop - (stop - start) // 16, -1):
            if not self._code[end].strip() and not is_too_long(start, end):
                return range(start, end)
        return range(start, stop)

    def _outline(self, stretch: range, max_tokens: int) -> list[int]:
        """The definitions to list, by index. The outermost, the relevant and those that hold the stretch come first."""
        request = self._request
        parents = parents_of(self._defined)
        outside = [index for index, definition in enumerate(self._defined) if definition.line not in stretch]
        outside.sort(key=lambda index: (self._defined[index].indent, abs(self._defined[index].line - stretch.start)))
        outside = outside[:_MOST_OUTLINED]
        defined = [self._defined[index] for index in outside]
        places = {definition.line: place for place, definition in enumerate(defined)}
        scores = lexical_rank(request.question, [definition.name for definition in defined])
        holders = {parents[line] for line in stretch if line in parents}

        candidates = []
        for place, definition in enumerate(defined):
            needs = []
            line = definition.line
            while line in parents:
                line = parents[line]
                if line in places:
                    needs.append(places[line])
            worth = 1 - place / len(defined) + scores[place] + 100 * (definition.line in holders)
            candidates.append(Candidate(self._entry(outside[place]), worth, needs=tuple(needs)))
        picks = Selection(candidates, request.count).fill(max_tokens).picks
        return sorted(outside[place] for pick in picks for place in pick)

    def _entry(self, index: int) -> str:
        line, _, indent, signature = self._defined[index]
        signature = signature.rstrip(" {:")
        if len(signature) > _LONGEST_SIGNATURE or signature.endswith(("(", ",")):
            signature = signature[:_LONGEST_SIGNATURE] + "…"
        return f"{line + self._first_number}: {' ' * indent}{signature}"

    def _write(self, stretch: range, outline: list[int]) -> str:
        markers = Markers(self._request.source)
        first = self._first_number
        parts = list(self._before)
        if stretch.start:
            parts.append(markers.gap("lines", first, first + stretch.start - 1, of=self._total))
        parts += self._lines[stretch.start : stretch.stop]
        if stretch.stop < len(self._lines):
            parts.append(markers.gap("lines", first + stretch.stop, first + len(self._lines) - 1, of=self._total))

        words = f"To read on, ask for a range of lines{self._request.within}"
        if not self._numbered:
            words += ", counted from the top of this text"
        entries = [self._entry(index) for index in outline if self._defined[index].line not in stretch]
        if entries:
            shown = bisect_left(self._defined, (stretch.stop,)) - bisect_left(self._defined, (stretch.start,))
            share = "Some definitions" if len(entries) < len(self._defined) - shown else "Definitions"
            words += f". {share} in the lines left out:"
        return "\n".join([*parts, markers.note(words), *entries, *self._after])
