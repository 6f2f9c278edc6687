"""Reads one request after another. Each repeats most of the last, so only what is new in it is worked on."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import compress, count
from operator import ne
from typing import Any, Generic, TypeVar

from assembler.values.messages import Wire

T = TypeVar("T")


def common_length(first: Sequence[object], second: Sequence[object]) -> int:
    """How many elements two sequences begin with in common."""
    differences = compress(count(), map(ne, first, second))
    return next(differences, min(len(first), len(second)))


class IncrementalReader(Generic[T]):
    """Turns each request into a row: what comes of its options, and then what comes of each entry of its history."""

    def __init__(self, *, read_options: Callable[[Wire], list[T]], read_entry: Callable[[int, Any], list[T]]) -> None:
        """`read_entry` takes an entry's position and the entry."""
        self._read_options = read_options
        self._read_entry = read_entry
        self._options: Wire | None = None
        self._history: list[Any] = []
        self._row: list[T] = []
        self._starts = [0]  # where each entry starts in the row, and where the next one would

    def read(self, options: Wire, history: list[Any]) -> list[T]:
        """A new row. `options` is all of the request but its history."""
        if options != self._options:
            self._options = options
            self._history = []
            self._row = self._read_options(options)
            self._starts = [len(self._row)]

        unchanged = common_length(self._history, history)
        del self._starts[unchanged + 1 :]
        row = self._row[: self._starts[-1]]
        for position, entry in enumerate(history[unchanged:], start=unchanged):
            row += self._read_entry(position, entry)
            self._starts.append(len(row))
        self._history = history
        self._row = row
        return row
