"""Splits a text into lines, and recognises the line numbers that `cat -n` and read tools put before them."""

from __future__ import annotations

import io
import re

# A file that was translated for Windows twice has two returns before each line feed.
_LINE = re.compile(r"[^\r\n]+(?:\r{0,2}\n|\r)?|\r{0,2}\n|\r")

# A number, perhaps padded or after an L, and what parts it from the line. An empty line may have lost its separator.
NUMBER = re.compile(r" {0,8}L?(\d{1,9})(?:\t|\u2192|: |:(?!\d\d:)| ?[|\u2502] ?| *\r?$)")

_SAMPLE = 20_000  # characters at each end
_MOST_WRAPPING_LINES = 8
_FEWEST_LINES = 5


def split_lines(text: str) -> list[str]:
    """The lines with their ends, which join to the text."""
    if "\r" not in text:
        return io.StringIO(text).readlines()  # This is far quicker.
    return _LINE.findall(text)


def has_mostly_returns(text: str) -> bool:
    """Whether most lines end in a carriage return alone, so that a count of line feeds says little."""
    return text.count("\r") - text.count("\r\n") - text.count("\r\r\n") > text.count("\n")


def line_offset(text: str) -> int:
    """What to add to a line's position, counted from 1, to get the number that markers and the fetch tool use."""
    return shown_offset(text) or 0


def shown_offset(text: str) -> int | None:
    """How far the numbers shown are ahead of the lines' positions, or None unless they run through the text."""
    head = text[:_SAMPLE].split("\n", 40)[:-1]
    offsets = _offsets(head, first_position=1)
    if len(offsets) < max(_FEWEST_LINES, len(head) - _MOST_WRAPPING_LINES) or len(set(offsets)) > 1:
        return None
    if _is_table(head):
        return None
    tail = text[-_SAMPLE:].rsplit("\n", _MOST_WRAPPING_LINES + 1)[1:]
    tail_offsets = _offsets(tail, first_position=text.count("\n") + 2 - len(tail))
    if offsets[0] not in tail_offsets:
        return None
    return offsets[0]


def without_number(line: str) -> str:
    """A line of a numbered file as it is in the file."""
    number = NUMBER.match(line)
    return line[number.end() :] if number else line


def _offsets(lines: list[str], *, first_position: int) -> list[int]:
    numbers = enumerate(map(NUMBER.match, lines), first_position)
    return [int(number[1]) - position for position, number in numbers if number]


def _is_table(lines: list[str]) -> bool:
    """A column of ids counts up too, but under a header or beside a steady number of other columns."""
    for separator in "\t|":
        widths = {line.count(separator) for line in lines}
        if len(widths) == 1 and min(widths) > 0 and (min(widths) > 1 or not NUMBER.match(lines[0])):
            return True
    return False
