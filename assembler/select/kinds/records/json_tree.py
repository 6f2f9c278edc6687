"""Splits JSON into parts: values that are small enough to keep whole, and the larger ones that hold them."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from assembler.select.kinds.records.json_source import decode, step, step_by_place

_MOST_FIELDS = 40  # A mapping with more keys than this is a collection, whatever it holds.
_FEWEST_RECORDS = 6
_PLAIN_KEY = re.compile(r'[^ ;#"\\\[\]]{1,80}')


@dataclass(slots=True)
class Part:
    """A value with its key. It is open if it is too large to keep whole, and its members are then parts too."""

    parent: int  # by index; the root has -1
    name: str  # its key, or its index in a list
    place: int  # among its parent's members, counted from 1
    key: str  # as it was spelled, with its colon
    source: str = ""  # the value as it was spelled, or the first bracket of an open one
    value: Any = None  # An open mapping has only its whole members here.
    members: list[int] | None = None  # of an open part
    is_collection: bool = False  # Its members are records, rather than the fields of one record.
    is_long_string: bool = False
    is_repeat: bool = False  # An earlier member has the same key.


class Tree:
    """The parts of some compact JSON, in their order. The root is first, and is always open."""

    def __init__(self, body: str, longest: int) -> None:
        """A value of more than `longest` characters is not kept whole."""
        self._body = body
        self._longest = longest
        self.parts = [Part(parent=-1, name="", place=1, key="")]
        self._open(0, start=0)

    def path(self, index: int) -> str:
        """The JSON Pointer of a part, except that a key which a marker could not carry gives way to its place."""
        steps = []
        while index > 0:
            part = self.parts[index]
            is_plain = _PLAIN_KEY.fullmatch(part.name) and part.name.isprintable() and not part.is_repeat
            steps.append(step(part.name) if is_plain else step_by_place(part.place))
            index = part.parent
        return "".join(reversed(steps))

    def _open(self, index: int, start: int) -> int:
        """Add the members of the list or mapping at an offset, and give the offset of its end."""
        body = self._body
        bracket = body[start]
        members: list[int] = []
        names = set()
        position = start + 1
        while body[position] not in "]}":
            if members:
                position += 1
            part = Part(parent=index, name=str(len(members)), place=len(members) + 1, key="")
            if bracket == "{":
                part.name, colon = decode(body, position)
                part.key = body[position : colon + 1]
                part.is_repeat = part.name in names
                names.add(part.name)
                position = colon + 1
            members.append(len(self.parts))
            self.parts.append(part)
            position = self._read(members[-1], position)

        part = self.parts[index]
        part.source = bracket
        part.members = members
        part.is_collection = bracket == "[" or self._is_keyed_by_id(members)
        if bracket == "{":
            inside = [self.parts[member] for member in members]
            part.value = {member.name: member.value for member in inside if member.members is None}
        return position + 1

    def _read(self, index: int, start: int) -> int:
        body = self._body
        part = self.parts[index]
        if body[start] in "[{":
            # Reading no further than a whole value may reach keeps the time linear, however deep the nesting is.
            try:
                part.value, length = decode(body[start : start + self._longest])
            except ValueError:
                return self._open(index, start)
            end = start + length
        else:
            part.value, end = decode(body, start)
            part.is_long_string = body[start] == '"' and end - start > self._longest
        part.source = body[start:end]
        return end

    def _is_keyed_by_id(self, members: list[int]) -> bool:
        if len(members) > _MOST_FIELDS:
            return True
        return len(members) >= _FEWEST_RECORDS and all(self.parts[member].source[0] == "{" for member in members)
