"""The lines that the agent is likely to need again as they stand: its set-up, and the paths and ids that it works with.

What it has written often or lately, it is likely to write again. A line is worth what it adds to the lines already
chosen, so each name is paid for once.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from assembler.select.history.actions import command_of
from assembler.select.history.entries import Entry
from assembler.select.history.writing import HEADING, Place
from assembler.select.names import names_in

# What one sighting of a name or a line is worth, by where it was. It halves with age, which is counted in calls.
_IN_ARGUMENT = 1.0
_IN_RECORD = 0.5
_IN_OUTPUT = 0.08
_LINE_WORTH = 0.4  # beside a name's
_REPEATS = 1.3  # the power by which a line that was written twice beats two that were written once
_HALF_LIFE = 25
_RECORD_HALF_LIFE = 8  # a record is fetched for the calls that follow it soon
_OLDEST = 150  # calls
_OLDEST_OUTPUT = 12
_LINE_LENGTHS = range(28, 201)  # in characters; a shorter line says little alone
_MOST_LINES = 200
_FIXED_LENGTH = 15


class WorkingSet:
    """The candidate lines, and the worth of what each would add."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._name_worths: dict[str, float] = defaultdict(float)
        self._line_worths: dict[str, float] = defaultdict(float)
        self._names: dict[str, list[str]] = {}
        self.places: dict[Place, str] = {}
        """The latest place of each distinct line."""

        shown = []
        commands = set()
        calls = [index for index, entry in enumerate(entries) if entry.call]
        for age, index in enumerate(reversed(calls[-_OLDEST:])):
            entry = entries[index]
            command = command_of(entry)
            is_replaced = command in commands
            commands.add(command)
            freshness = 0.5 ** (age / _HALF_LIFE)
            for place, text, worth in _sightings(entry, index, age):
                is_new = self._note(text, worth * freshness)
                is_result = place.section == len(entry.sections) - 1
                if entry.in_request or (entry.call_stays and not is_result):
                    shown.append(text)
                elif is_new and not is_replaced:
                    self.places[place] = text
        for text in shown:
            self.cover(text)
        records = sum([entries[index].sections[-1].is_json for index in calls])
        self.record_share = records / max(1, len(calls))
        """The share of the calls that returned JSON."""

    def worth(self, text: str) -> float:
        """What a line would add, for each of its characters."""
        names = sum([self._name_worths[name] for name in self._names[text]])
        return (names + _LINE_WORTH * math.pow(self._line_worths[text], _REPEATS)) / (len(text) + _FIXED_LENGTH)

    def cover(self, text: str) -> None:
        """Note that the model will see this text."""
        self._line_worths[text] = 0
        if text not in self._names:
            self._names[text] = names_in(text)
        for name in self._names[text]:
            self._name_worths[name] = 0

    def _note(self, text: str, worth: float) -> bool:
        is_new = text not in self._names
        if is_new:
            self._names[text] = names_in(text)
        for name in self._names[text]:
            self._name_worths[name] += worth
        if len(text) in _LINE_LENGTHS:
            self._line_worths[text] += worth
        return is_new


def _sightings(entry: Entry, index: int, age: int) -> Iterator[tuple[Place, str, float]]:
    yield Place(index, HEADING), entry.title, _IN_ARGUMENT
    for number, section in enumerate(entry.sections):
        if section.kind == "argument":
            worth = _IN_ARGUMENT
        elif section.is_json:
            worth = _IN_RECORD * 0.5 ** (age / _RECORD_HALF_LIFE)
        elif age < _OLDEST_OUTPUT:
            worth = _IN_OUTPUT
        else:
            continue
        for line, text in enumerate(section.lines[:_MOST_LINES]):
            # A script's first lines set up what the next script needs too.
            yield Place(index, number, line), text, worth * (1 - 0.6 * line / len(section.lines))
