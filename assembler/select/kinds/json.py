"""JSON and JSON Lines, which stay valid when cut. A string that says `items A-B` stands for the members that went."""

from __future__ import annotations

import heapq
import json
import re
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from assembler.select import cutting
from assembler.select.cutting import CutRequest
from assembler.select.json_source import JsonText, decode, enclose, read, step, step_by_place
from assembler.select.markers import Markers
from assembler.select.records import TOTALS_SHARE, Columns, asked_about, choose
from assembler.select.selection import Candidate, Selection

ORDER = 10

_WHOLE_SHARE = 0.45  # of the room, that a value may take and still be kept whole
_ENVELOPE_SHARE = 0.35  # for the fields around the records, such as a total or a status
_STRINGS_SHARE = 0.6  # for long strings, where there are any
_LEAST_STRING = 120  # tokens, below which the cut of a string says too little
_INHERITED = 0.7  # the share of a large record's worth that its members have
_NAMING_FIELDS = 4  # the first short fields of a large record, which identify it
_SHORT_FIELD = 80  # characters
_SAMPLE = 4000  # characters

_MOST_FIELDS = 40  # A mapping with more keys than this is a collection, whatever it holds.
_FEWEST_RECORDS = 6
_PLAIN_KEY = re.compile(r'[^ ;#"\\\[\]]{1,80}')


def cut(text: str, request: CutRequest) -> str | None:
    """The cut, or None if the text is not JSON or too little of it fits."""
    document = read(text)
    if not document:
        return None
    sample = document.body[:_SAMPLE]
    room = request.max_tokens * len(sample) / max(1, request.count(sample))  # in characters
    try:
        cutter = _Cutter(document, _Tree(document.body, longest=int(room * _WHOLE_SHARE)), request)
        if len(document.body) < 3 * room:
            whole = cutter.whole()
            if request.count(whole) <= request.max_tokens:
                return whole
        return cutter.cut()
    except RecursionError:
        return None


class _Cutter:
    def __init__(self, document: JsonText, tree: _Tree, request: CutRequest) -> None:
        self._document = document
        self._tree = tree
        self._parts = tree.parts
        self._request = request
        self._open = {index: part.members for index, part in enumerate(tree.parts) if part.members is not None}
        self._largest = max(self._open, key=lambda index: len(self._open[index]))
        self._totals = ""  # of the largest collection
        self._strings: dict[int, str] = {}  # what is kept of each long string
        self._written: list[int] = []

    def whole(self) -> str:
        """Everything but the white space."""
        body = self._document.body
        if self._document.is_stream:
            body = "\n".join(map(self._whole_part, self._open[0]))
        return self._document.before + body + self._document.after

    def cut(self) -> str | None:
        """The best parts that fit."""
        request = self._request
        asked = self._spread(asked_about([part.key + part.source for part in self._parts], request))
        unusual = self._spread(self._compare())
        depths = self._depths()
        envelope = {index: 1 / len(self._parts[index].source) for index, depth in enumerate(depths) if depth == 0}
        earliest = heapq.nsmallest(request.max_tokens, range(len(depths)), key=depths.__getitem__)
        first = {index: 1 / (1 + depths[index]) for index in earliest if index not in self._open}

        room = request.max_tokens - request.count(self._write([0]))
        if any(self._parts[index].is_long_string for index in [*asked, *first]):
            room = int(room * (1 - _STRINGS_SHARE))
        size = len(self._open[self._largest])
        gap = self._gap(Markers(""), self._largest, first=size // 2, last=size)
        selection = Selection(self._candidates(), request.count, joint_tokens=0, gap_tokens=request.count(gap))
        # The root's own marker is already paid for.
        room += request.count(gap)
        selection.take([0], request.max_tokens)
        selection.fill(int(room * _ENVELOPE_SHARE), among=envelope, worth=envelope.__getitem__)
        choose(selection, room, asked=asked, unusual=unusual, first=first, last=len(self._parts) - 1)
        text = selection.write(self._write, request.max_tokens)
        if not text or len(self._written) == 1:
            return None

        long_strings = [index for index in self._written if self._parts[index].is_long_string]
        long_strings.sort(key=lambda index: (depths[index] > 0, -asked.get(index, 0), -unusual.get(index, 0)))
        return self._add_strings(text, long_strings)

    def _whole_part(self, index: int) -> str:
        part = self._parts[index]
        if part.members is None:
            return part.key + part.source
        return part.key + enclose(part.source, [self._whole_part(member) for member in part.members])

    def _compare(self) -> dict[int, float]:
        """The worth of the unusual records of every collection. It also notes the totals of the largest."""
        worth = {}
        for index, members in self._open.items():
            if self._parts[index].is_collection:
                columns = Columns([self._parts[member].value for member in members])
                worth.update({members[number]: value for number, value in columns.unusual().items()})
                if index == self._largest and not any(member in self._open for member in members):
                    self._totals = columns.totals(int(self._request.max_tokens * TOTALS_SHARE), self._request.count)
        return worth

    def _spread(self, worth: dict[int, float]) -> dict[int, float]:
        """Pass worth from a field up to its large record, and from there down to the record's other members."""
        spread = dict(worth)
        for index, value in worth.items():
            parent = self._parts[index].parent
            if parent > 0 and index not in self._open and self._is_record(parent):
                spread[parent] = max(spread.get(parent, 0), value)
        for index, members in self._open.items():
            if index not in spread:
                continue
            inherited = spread[index] * _INHERITED
            # A collection's name says little about any one of its records.
            for member in members[:1] if self._parts[index].source == "[" else members[: self._request.max_tokens]:
                spread[member] = max(spread.get(member, 0), inherited)
        return spread

    def _is_record(self, index: int) -> bool:
        part = self._parts[index]
        return part.source == "{" and self._parts[part.parent].is_collection

    def _depths(self) -> list[int]:
        """Each part's place in the collections around it, summed. The envelope has 0, and a first record has 1."""
        depths = [0] * len(self._parts)
        for index, members in self._open.items():
            is_collection = self._parts[index].is_collection
            for place, member in enumerate(members, start=1):
                depths[member] = depths[index] + place * is_collection
        return depths

    def _candidates(self) -> list[Candidate]:
        needs: dict[int, tuple[int, ...]] = {-1: ()}
        for index, members in self._open.items():
            needs[index] = (*needs[self._parts[index].parent], index)
            if index > 0 and self._is_record(index):
                short = [member for member in members if self._is_short_field(member)]
                needs[index] += tuple(short[:_NAMING_FIELDS])

        candidates = []
        for index, part in enumerate(self._parts):
            source = self._stand_in(Markers(""), index) if part.is_long_string else part.source
            candidates.append(Candidate(part.key + source, worth=0, needs=needs.get(index, needs[part.parent])))
        return candidates

    def _is_short_field(self, index: int) -> bool:
        source = self._parts[index].source
        return source[0] not in "[{" and len(source) <= _SHORT_FIELD

    def _add_strings(self, text: str, indices: list[int]) -> str:
        """Give the room that is left to the first of these long strings, and cut each as what it is."""
        request = self._request
        room = request.max_tokens - request.count(text)
        indices = indices[: max(1, room // (2 * _LEAST_STRING))]
        # A shorter string goes first, so that what it does not use passes to the others.
        indices.sort(key=lambda index: len(self._parts[index].source))
        for place, index in enumerate(indices):
            share = (request.max_tokens - request.count(text)) // (len(indices) - place)
            short = self._cut_string(index, share)
            if len(short) < _SHORT_FIELD:
                continue
            self._strings[index] = short
            longer = self._write(self._written)
            if request.count(longer) <= request.max_tokens:
                text = longer
            else:
                del self._strings[index]
        return text

    def _cut_string(self, index: int, max_tokens: int) -> str:
        request = self._request
        inner = request._replace(
            max_tokens=max_tokens, count=lambda piece: request.count(_quote(piece)[1:-1]), path=self._path(index)
        )
        return cutting.cut_nested(self._parts[index].value, inner)

    def _path(self, index: int) -> str:
        return self._request.path + self._tree.path(index)

    def _write(self, chosen: list[int]) -> str:
        self._written = chosen
        kept = defaultdict(list)
        for index in chosen:
            kept[self._parts[index].parent].append(index)
        members = self._write_members(Markers(self._request.source), 0, kept)
        body = "\n".join(members) if self._document.is_stream else enclose(self._parts[0].source, members)
        return self._document.before + body + self._document.after

    def _write_members(self, markers: Markers, parent: int, kept: dict[int, list[int]]) -> list[str]:
        members = self._open[parent]
        written = []
        done = 0
        for index in kept[parent]:
            place = bisect_left(members, index)
            if place > done:
                written.append(self._gap(markers, parent, first=done + 1, last=place))
            written.append(self._write_part(markers, index, kept))
            done = place + 1
        if done < len(members):
            written.append(self._gap(markers, parent, first=done + 1, last=len(members)))
        if parent == self._largest and self._totals and len(kept[parent]) < len(members):
            written.append(self._as_member(parent, "…", markers.note(self._totals)))
        return written

    def _write_part(self, markers: Markers, index: int, kept: dict[int, list[int]]) -> str:
        part = self._parts[index]
        if part.members is not None:
            return part.key + enclose(part.source, self._write_members(markers, index, kept))
        if index in self._strings:
            return part.key + _quote(self._strings[index])
        if part.is_long_string:
            return part.key + self._stand_in(markers, index)
        return part.key + part.source

    def _gap(self, markers: Markers, parent: int, *, first: int, last: int) -> str:
        whole = str(len(self._open[parent]))
        if parent > 0:
            whole += f" in {self._path(parent)}"
        return self._as_member(parent, f"…{first}", markers.gap("item", first, last, of=whole))

    def _stand_in(self, markers: Markers, index: int) -> str:
        length = len(self._parts[index].value)
        return _quote(markers.gap("character", 1, length, of=f"{length} in {self._path(index)}"))

    def _as_member(self, parent: int, key: str, marker: str) -> str:
        if self._parts[parent].source == "{":
            return f"{_quote(key)}:{_quote(marker)}"
        return _quote(marker)


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


@dataclass(slots=True)
class _Value:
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


class _Tree:
    """The parts of some compact JSON, in their order. The root is first, and is always open."""

    def __init__(self, body: str, longest: int) -> None:
        """A value of more than `longest` characters is not kept whole."""
        self._body = body
        self._longest = longest
        self.parts = [_Value(parent=-1, name="", place=1, key="")]
        self._open(0, start=0)

    def path(self, index: int) -> str:
        """The JSON Pointer of a part. A key that is unsafe in a marker is replaced by its position."""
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
            part = _Value(parent=index, name=str(len(members)), place=len(members) + 1, key="")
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
