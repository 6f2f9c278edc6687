"""Splits a text whose lines may end in a carriage return alone, and names runs of its lines."""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from itertools import accumulate

# A file that was translated for Windows twice has two returns before each line feed.
_LINE = re.compile(r"[^\r\n]+(?:\r{0,2}\n|\r)?|\r{0,2}\n|\r")


def split_lines(text: str) -> list[str]:
    """The lines with their ends, which join to the text."""
    if "\r" not in text:
        return io.StringIO(text).readlines()  # This is far quicker.
    return _LINE.findall(text)


def has_mostly_returns(text: str) -> bool:
    """Whether most lines end in a carriage return alone, so that a count of line feeds says little."""
    return text.count("\r") - text.count("\r\n") - text.count("\r\r\n") > text.count("\n")


class Extents:
    """Names runs of lines as the fetch tool takes them. It counts only line feeds, so other runs go by characters."""

    def __init__(self, lines: Sequence[str], *, offset: int, total: int | str | None = None) -> None:
        """`offset` is how far the numbers shown are ahead, and `total` stands in for the count of lines."""
        self._starts = [0, *accumulate(map(len, lines))]
        self._is_fed = [True, *[line.endswith("\n") for line in lines[:-1]], True]
        self._numbers = list(accumulate(self._is_fed, initial=offset))
        self._total = total or sum(self._is_fed) - 1

    def name(self, start: int, stop: int) -> str:
        """The range of `lines[start:stop]`, such as "lines 3-9 of 20"."""
        total = self._total
        if self._is_fed[start] and self._is_fed[stop]:
            unit = "line"
            first = self._numbers[start] + 1
            last = self._numbers[stop]
        else:
            unit = "character"
            first = self._starts[start] + 1
            last = self._starts[stop]
            total = self._starts[-1]
        if first == last:
            return f"{unit} {first} of {total}"
        return f"{unit}s {first}-{last} of {total}"
