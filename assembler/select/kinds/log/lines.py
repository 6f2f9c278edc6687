"""The lines of a log as a terminal would show them. A line is cleaned only when it is looked at."""

from __future__ import annotations

import re
from itertools import pairwise

from assembler.select.kinds.log.fields import Fields
from assembler.select.line_ends import Extents, split_lines
from assembler.select.numbering import NUMBER, line_offset
from assembler.select.ranking import terms
from assembler.select.request import CutRequest

# Some runners write the escape character as "^[".
COLOUR = re.compile(r"(?:\x1b|\^\[(?=\[[0-9;]*m))(?:\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]{0,300}(?:\x07|\x1b\\)|\(B)")

_STAMP = re.compile(r"\ufeff?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.\d{6,9}Z(?: |\r?$)")
_ABOUT_TIME = re.compile(r"\b(?:when|time\w*|long|slow\w*|duration|hang\w*|\d\d?:\d\d)\b", re.IGNORECASE)
_PROGRESS = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d+)?) ?%")
_LONGEST = 500  # characters of one line
_SHORTEST = 150  # characters to which a small cap may shorten a line
_MOST_TERMS = 40


class Lines:
    """A log's lines, counted from 0."""

    def __init__(self, text: str, request: CutRequest) -> None:
        ended = _split(text)
        self._raw = [line.removesuffix("\n") for line in ended]
        offset = line_offset(text)  # Where the lines show their numbers, markers use those.
        total = None
        if offset:
            numbers = [number[1] for number in map(NUMBER.match, self._raw) if number]
            total = f"the {numbers[0]}-{numbers[-1]} read"
        self.extents = Extents(ended, offset=offset, total=total)
        lowered = "\n".join(self._raw).lower()
        self._lowered_text = lowered
        self.lowered = lowered.split("\n")
        encoded = lowered.encode(errors="replace")
        # Lines that differ only in their numbers have one shape.
        self.shapes = encoded.translate(None, b"0123456789").split(b"\n")
        self.fields = Fields(encoded)
        # An English stem may end in an "i" where its word has a "y".
        sought = terms(f"{request.question} {request.arguments}")[:_MOST_TERMS]
        self.sought = [term.removesuffix("i") for term in sought if len(term) > 2 or not term.isalpha()]
        self._drops_stamps = self._is_stamped_by_runner() and not _ABOUT_TIME.search(request.question)
        self.remark = "each line's timestamp left out" if self._drops_stamps else ""
        # A character may cost a whole token, and a line that cannot fit would be lost altogether.
        self._longest = min(_LONGEST, max(_SHORTEST, request.max_tokens // 2))
        self._cleaned: dict[int, str] = {}

    def __len__(self) -> int:
        return len(self._raw)

    def are_alike(self, one: int, other: int) -> bool:
        """Whether two lines differ only in numbers that vary freely, as a time does and a status does not."""
        return self.shapes[one] == self.shapes[other] and self.fields.values[one] == self.fields.values[other]

    def holding(self, word: str) -> list[int]:
        """The lines that hold a word, given in lower case, as any part of them."""
        if word not in self._lowered_text:
            return []
        return [number for number, line in enumerate(self.lowered) if word in line]

    def clean(self, number: int) -> str:
        """A line without its colours, a runner's timestamp, or the states that were drawn over."""
        line = self._cleaned.get(number)
        if line is None:
            line = self._raw[number]
            stamp = self._drops_stamps and _STAMP.match(line)
            if stamp:
                line = line[stamp.end() :]
            if "\x1b" in line or "^[" in line:
                line = COLOUR.sub("", line)
            line = line.rstrip().rpartition("\r")[2]
            self._cleaned[number] = line
        return line

    def shown(self, number: int) -> str:
        """A clean line, of which a long one keeps its start, its end and the rarest word that was asked about."""
        line = self.clean(number)
        if len(line) <= self._longest:
            return line
        fifth = self._longest // 5
        start = line[: 3 * fifth]
        middle = line[3 * fifth : -fifth]
        end = line[-fifth:]
        lowered = middle.lower()
        found = [term for term in self.sought if term in lowered]
        if not found:
            return f"{start}{_omission(middle)}{end}"
        place = lowered.find(min(found, key=lowered.count))
        first = max(0, place - fifth * 3 // 5)
        last = place + fifth
        return f"{start}{_omission(middle[:first])}{middle[first:last]}{_omission(middle[last:])}{end}"

    def _is_stamped_by_runner(self) -> bool:
        """A program stamps its events, whose times matter. A runner stamps all output, even blank lines."""
        sample = self._raw[:: len(self._raw) // 400 + 1]
        stamps = [stamp for stamp in map(_STAMP.match, sample) if stamp]
        if len(stamps) < len(sample) * 0.6:
            return False
        return any(stamp.string[stamp.end() :][:2].strip() in ("", "##") for stamp in stamps)


def _split(text: str) -> list[str]:
    """The lines with their ends. The states of a progress bar, which are drawn over one another, make one line."""
    pieces = split_lines(text)
    if "\r" not in text or "\n" not in text:
        return pieces
    lines = [[pieces[0]]]
    for before, piece in pairwise(pieces):
        if before.endswith("\r") and _is_drawn_over(before, piece):
            lines[-1].append(piece)
        else:
            lines.append([piece])
    return ["".join(states) for states in lines]


def _is_drawn_over(state: str, following: str) -> bool:
    """Whether a line is blank, or the next has the same label and a percentage that is no lower."""
    old = _PROGRESS.search(state)
    new = _PROGRESS.search(following)
    if not old or not new:
        return state.isspace()
    # Only the first state has a runner's timestamp before its label.
    has_same_label = state[: old.start()].strip().endswith(following[: new.start()].strip())
    return has_same_label and float(old[1]) <= float(new[1])


def _omission(text: str) -> str:
    return f"[{len(text)} characters left out]" if len(text) > 30 else text
