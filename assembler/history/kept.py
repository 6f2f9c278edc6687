"""The units that a fold has kept so far, with the totals and the indexes that its steps need.

When protected content holds a history over a limit, every new unit calls for a step. So a step must cost only as much
as it changes, and it finds all that it needs here without going through the units.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right, insort
from collections.abc import Iterable, Iterator, Sequence

from assembler.history.editing import PlannedUnit
from assembler.history.media_limits import MediaLimit
from assembler.values.messages import Unit

START = -1
"""The place before the first unit."""


class KeptUnits:
    """Planned units, each under its place in the history. Every list of places is in ascending order."""

    def __init__(self, limits: Sequence[MediaLimit] = (), exempt: Iterable[str] = ()) -> None:
        self._units: dict[int, PlannedUnit] = {}
        self.tokens = 0
        self.pinned_tokens = 0
        self.result_tokens = 0
        self.clearable_tokens = 0  # the part of those in units whose results a step may yet clear
        self.latest_user = START
        self.changes = 0  # how many times a unit has been replaced or removed

        self.places: list[int] = []
        self.unpinned: list[int] = []  # nor system messages
        self.with_results: list[int] = []  # that a step may clear, as in the next
        self.with_media: list[int] = []
        self.with_exempt_results: dict[str, list[int]] = {tool: [] for tool in exempt}

        # An exchange is a reply and all that follows it up to the next. What precedes the first reply is one too.
        self.exchanges = [START]
        self.exchange_tokens = {START: 0}
        self.exchange_result_tokens = {START: 0}

        self.media_amounts = dict.fromkeys(limits, 0)
        self.binding_attachments = dict.fromkeys(limits, 0)  # how many there are that make each limit apply

    def __getitem__(self, place: int) -> PlannedUnit:
        return self._units[place]

    def __iter__(self) -> Iterator[PlannedUnit]:
        return iter(self._units.values())

    def __len__(self) -> int:
        return len(self._units)

    @property
    def latest_reply(self) -> int:
        """The place of the latest reply, or START if there is none."""
        return self.exchanges[-1]

    @property
    def latest_exempt(self) -> set[int]:
        """The places of the units that hold the latest result of each exempt tool."""
        return {places[-1] for places in self.with_exempt_results.values() if places}

    def since(self, place: int) -> dict[int, Unit]:
        """The units from a place on."""
        return {later: self._units[later].unit for later in self.places[bisect_left(self.places, place) :]}

    def copy(self) -> KeptUnits:
        """A copy that can be changed by itself."""
        other = KeptUnits.__new__(KeptUnits)
        for name, value in vars(self).items():
            setattr(other, name, value if type(value) is int else value.copy())
        other.with_exempt_results = {tool: list(places) for tool, places in self.with_exempt_results.items()}
        return other

    def append(self, place: int, planned: PlannedUnit) -> None:
        """Add a unit after all the others."""
        unit = planned.unit
        if unit.has_user:
            self.latest_user = place
        if unit.role == "assistant":
            self.exchanges.append(place)
            self.exchange_tokens[place] = 0
            self.exchange_result_tokens[place] = 0
        self._enter(place, planned)

    def replace(self, place: int, planned: PlannedUnit) -> None:
        """Put a new plan for a unit in place of the old one."""
        self._leave(place)
        self._enter(place, planned)

    def remove(self, place: int) -> PlannedUnit:
        """Take out a unit, which does not hold the user's latest words."""
        self._leave(place)
        if place in self.exchange_tokens:
            index = bisect_left(self.exchanges, place)
            del self.exchanges[index]
            previous = self.exchanges[index - 1]
            self.exchange_tokens[previous] += self.exchange_tokens.pop(place)
            self.exchange_result_tokens[previous] += self.exchange_result_tokens.pop(place)
        return self._units.pop(place)

    def _enter(self, place: int, planned: PlannedUnit) -> None:
        self._units[place] = planned
        is_clearable = self._is_clearable(planned)
        self._count(place, planned, sign=1, is_clearable=is_clearable)
        for places in self._indexes(planned, is_clearable=is_clearable):
            insort(places, place)

    def _leave(self, place: int) -> None:
        planned = self._units[place]
        self.changes += 1
        is_clearable = self._is_clearable(planned)
        self._count(place, planned, sign=-1, is_clearable=is_clearable)
        for places in self._indexes(planned, is_clearable=is_clearable):
            del places[bisect_left(places, place)]

    def _count(self, place: int, planned: PlannedUnit, *, sign: int, is_clearable: bool) -> None:
        tokens = sign * planned.tokens
        result_tokens = sign * planned.result_tokens
        self.tokens += tokens
        self.result_tokens += result_tokens
        if is_pinned(planned.unit):
            self.pinned_tokens += tokens
        if is_clearable:
            self.clearable_tokens += result_tokens

        exchange = self.exchanges[bisect_right(self.exchanges, place) - 1]
        self.exchange_tokens[exchange] += tokens
        self.exchange_result_tokens[exchange] += result_tokens

        if planned.attachments:
            attachments = [attachment for _, attachment in planned.attachments]
            for limit in self.media_amounts:
                self.media_amounts[limit] += sign * sum(map(limit.amount, attachments))
                self.binding_attachments[limit] += sign * sum(map(limit.binds, attachments))

    def _is_clearable(self, planned: PlannedUnit) -> bool:
        unit = planned.unit
        if unit.pinned or unit.role != "assistant" or planned.cleared.results or not planned.result_tokens:
            return False
        if not self.with_exempt_results:
            return True
        return any(tool not in self.with_exempt_results for tool in _tools_answered(unit))

    def _indexes(self, planned: PlannedUnit, *, is_clearable: bool) -> list[list[int]]:
        """The lists of places in which a unit belongs."""
        unit = planned.unit
        indexes = [self.places]
        if self.with_exempt_results:
            tools = _tools_answered(unit)
            indexes += [self.with_exempt_results[tool] for tool in tools if tool in self.with_exempt_results]
        if unit.pinned:
            return indexes

        if unit.role != "system":
            indexes.append(self.unpinned)
        if planned.attachments:
            indexes.append(self.with_media)
        if is_clearable:
            indexes.append(self.with_results)
        return indexes


def _tools_answered(unit: Unit) -> set[str]:
    return {result.call.name for message in unit.messages for result in message.results}


def is_pinned(unit: Unit) -> bool:
    """System messages stay as if they were pinned."""
    return unit.pinned or unit.role == "system"


def before(places: list[int], place: int) -> list[int]:
    """Those of some places that come before one."""
    return places[: bisect_left(places, place)]


def following(places: list[int], place: int) -> int | None:
    """The first of some places that comes after one."""
    index = bisect_right(places, place)
    return places[index] if index < len(places) else None
