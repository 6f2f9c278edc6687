"""Compares a log's lines field by field, to find those with few values, such as a status or an exit code."""

from __future__ import annotations

import re
import string
from collections import defaultdict
from collections.abc import Sequence

_FEWEST_LINES = 8  # Among fewer, nothing is usual.
_MOST_VALUES = 16
# The hours and minutes of a short log have few values too, but they only tell the time.
_TIME = re.compile(rb"\d\d(?::\d\d:\d\d|\d\d[-/]\d\d[-/]\d\d[t ]\d\d:\d\d:\d\d)")
_WORD_BYTES = (string.ascii_lowercase + string.digits + "-_").encode() + bytes(range(128, 256))
_ONLY_WORDS = bytes(byte if byte in _WORD_BYTES + b"\n" else ord(" ") for byte in range(256))


class Fields:
    """Lines that have the same punctuation have one layout, and the words between it are their fields."""

    def __init__(self, lowered: bytes) -> None:
        # Padding varies with the width of a value, so it is no part of a layout.
        self.layouts = lowered.translate(None, _WORD_BYTES + b" ").split(b"\n")
        rows = [line.split() for line in _TIME.sub(b"", lowered).translate(_ONLY_WORDS).split(b"\n")]
        tables = defaultdict(list)
        for number, row in enumerate(rows):
            tables[self.layouts[number], len(row)].append(number)

        # For each line, the values that another must share to be called like it.
        self.values: list[Sequence[bytes]] = list(rows)
        # For each field that has few values, the lines that hold each value, the commonest first.
        self.holders: list[list[list[int]]] = []
        for numbers in tables.values():
            if len(numbers) >= _FEWEST_LINES:
                self._compare(numbers, [rows[number] for number in numbers])

    def _compare(self, numbers: list[int], rows: list[list[bytes]]) -> None:
        most = min(_MOST_VALUES, len(rows) // 3)
        columns = [column for column in zip(*rows, strict=True) if 1 < len(set(column)) <= most]
        for number, *values in zip(numbers, *columns, strict=True):
            self.values[number] = values
        for column in columns:
            by_value = defaultdict(list)
            for number, value in zip(numbers, column, strict=True):
                by_value[value].append(number)
            self.holders.append(sorted(by_value.values(), key=len, reverse=True))
