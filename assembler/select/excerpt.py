"""Cuts a text to a size. What stays are true slices of it, and markers say what went."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from assembler.select.words import lowered, relevance
from assembler.values.items import FETCH_TOOL
from assembler.values.plain import mend
from assembler.values.text import Count

_PASSAGE = 160  # characters on each side of a match, at most
_MOST_HITS = 60  # a term that is more common than this points at nothing
_GAP = 45  # characters that a marker takes
_FILLER = re.compile(r"[\s,:]*")
_decode = json.JSONDecoder(parse_int=str, strict=False).raw_decode

Span = tuple[int, int]


class Focus(NamedTuple):
    """What matters in a text: the passages that match `terms`, and these shares of the room for its two ends."""

    terms: Sequence[str]
    head: float = 0.0
    tail: float = 0.0
    fills: bool = True  # room that the matches leave goes to the head


def pointer(name: str, fetch: bool) -> str:
    """How a marker names what it stands for."""
    return f"{FETCH_TOOL} id: {name}" if fetch else f"id: {name}"


def excerpt(text: str, most: int, count: Count, focus: Focus, source: str) -> str:
    """At most `most` tokens, markers included. `source` is the pointer that the first marker gives."""
    tokens = count(text)
    if tokens <= most:
        return text
    room = len(text) * most // tokens - len(source)
    for attempt in range(8):
        if room < 2 * _GAP:
            break
        cut = mend(_Cutter(focus, source).cut(text, room))
        if (size := count(cut)) <= most:
            return cut
        room = int(room * most / size * (0.98 - 0.05 * attempt))
    markers = (f"[All {tokens:,} tokens were left out; {source}]", "[left out]", "…")
    return next((marker for marker in markers if count(marker) <= most), "")


def boundary(text: str, at: int, reach: int) -> int:
    """The best place to cut at or shortly before `at`: after a line, a sentence or a word, never inside a character."""
    if at <= 0 or at >= len(text):
        return max(0, min(at, len(text)))
    for mark in ("\n", ". ", "。", " "):
        if (found := text.rfind(mark, max(0, at - reach), at)) >= 0:
            return found + len(mark)
    for start in range(at, max(0, at - 32), -1):
        if not (_joins_previous(text, start) or text[start - 1] == "\u200d"):
            return start
    return at


def _joins_previous(text: str, at: int) -> bool:
    char = text[at]
    if "\U0001f1e6" <= char <= "\U0001f1ff":  # flags are pairs of these
        before = text[max(0, at - 4096) : at]
        return (len(before) - len(before.rstrip("".join(map(chr, range(0x1F1E6, 0x1F200)))))) % 2 == 1
    return char == "\u200d" or "\U0001f3fb" <= char <= "\U0001f3ff" or unicodedata.category(char).startswith("M")


class _Cutter:
    """One attempt at a cut, measured in characters."""

    def __init__(self, focus: Focus, source: str) -> None:
        self.focus, self.source = focus, source

    def cut(self, text: str, room: int) -> str:
        try:
            whole = text.strip()
            return self._json(whole, room) if whole[:1] in ("[", "{") else self._lines(text, room)
        except (ValueError, RecursionError):  # it only looked like JSON
            return _Cutter(self.focus, self.source)._lines(text, room)

    def _marker(self, what: str) -> str:
        source, self.source = self.source, ""
        return f"[{what} left out; {source}]" if source else f"[{what} left out]"

    def _lines(self, text: str, room: int) -> str:
        tail = boundary(text, len(text) - int(room * self.focus.tail * 0.8), int(room * self.focus.tail * 0.2))
        spans, room = [(tail, len(text))], room - (len(text) - tail) - _GAP
        head = int(room * self.focus.head)
        reach = max(1, min(_PASSAGE, room // 6, (room - head - _GAP) // 4))  # so that the best passage always fits
        for start, end in self._passages(text, head, tail, reach):
            if end - start + _GAP <= room - head:
                spans.append((start, end))
                room -= end - start + _GAP
        if self.focus.fills or len(spans) == 1:
            spans.append((0, boundary(text, room, min(_PASSAGE, room // 4))))

        parts, done, line, lines = [], 0, 1, text.count("\n", 0, len(text) - 1) + 1
        for start, end in sorted(spans):
            if start > done:
                last = line + text.count("\n", done, start - 1)
                if last > line:
                    what = f"lines {line}-{last} of {lines} were"
                else:
                    what = f"{start - done:,} characters of line {line} were"
                parts.append(("\n" if done and text[done - 1] != "\n" else "") + self._marker(what) + "\n")
            if end > done:
                parts.append(text[max(start, done) : end])
                line, done = line + text.count("\n", done, end), end
        return "".join(parts)

    def _passages(self, text: str, first: int, last: int, reach: int) -> list[Span]:
        """The passages around the matches between two offsets, best first, none overlapping."""
        lower, hits = lowered(text) if self.focus.terms else "", set()
        for term in self.focus.terms:
            found = list(islice(_offsets(lower, term, first, last), _MOST_HITS))
            hits.update(found if len(found) < _MOST_HITS else found[:3])
        spans: list[Span] = []
        for hit in sorted(hits):
            if not spans or hit >= spans[-1][1]:
                start = max(boundary(text, hit - reach // 2, reach), spans[-1][1] if spans else 0)
                spans.append((start, boundary(text, hit + 2 * reach, reach)))
        scores = relevance([lower[start:end] for start, end in spans], self.focus.terms)
        return [span for _, span in sorted(zip(scores, spans, strict=True), key=lambda pair: -pair[0])]

    def _json(self, text: str, room: int) -> str:
        """Still JSON, with whole members where they fit, and a marker in place of each run that does not."""
        if len(text) <= room:
            return text
        if text[0] == '"':
            return json.dumps(self._lines(_decode(text)[0], room * 9 // 10), ensure_ascii=False)
        if text[0] not in "[{":
            return json.dumps(self._marker("a long number was"))
        members, is_object = list(_members(text)), text[0] == "{"
        sizes = [len(key) + len(value) + 2 for key, value in members]
        scores = relevance([key + value for key, value in members], self.focus.terms)
        order = sorted(range(len(members)), key=lambda at: (0 < at < len(members) - 1, -scores[at]))
        # An object's members differ in kind, so its few large ones are cut down. A list's members stay whole.
        large = [at for at in order if sizes[at] > room // 4] if is_object or min(sizes, default=0) > room // 2 else []
        large = large[: max(1, room // 400)]

        kept: dict[int, str] = {}
        left = room - _GAP
        for at in order:
            cost = sizes[at] + (0 if at - 1 in kept or at + 1 in kept or is_object else _GAP)
            if at not in large and cost <= left - (room // 3 if large else 0):
                kept[at], left = members[at][1], left - cost
        for number, at in enumerate(sorted(large, key=sizes.__getitem__)):
            if (share := left // (len(large) - number) - len(members[at][0])) >= 2 * _GAP:
                kept[at] = self._json(members[at][1], share)
                left -= len(members[at][0]) + len(kept[at]) + 2

        return self._joined(text, members, kept)

    def _joined(self, text: str, members: list[tuple[str, str]], kept: dict[int, str]) -> str:
        is_object = text[0] == "{"
        parts, done = [], 0
        for at in [*sorted(kept), len(members)]:
            if at > done and not is_object:
                parts.append(json.dumps(self._marker(f"items {done + 1}-{at} of {len(members)} were")))
            parts += [members[at][0] + kept[at]] if at in kept else []
            done = at + 1
        if is_object and len(kept) < len(members):
            parts.append('"…": ' + json.dumps(self._marker(f"{len(members) - len(kept)} of {len(members)} keys were")))
        return text[0] + ", ".join(parts) + text[-1]


def _offsets(text: str, term: str, start: int, end: int) -> Iterator[int]:
    while (start := text.find(term, start, end)) >= 0:
        yield start
        start += len(term)


def _members(text: str) -> Iterator[tuple[str, str]]:
    """The source text of each key (with its colon, if this is an object) and of each value."""

    def skip(at: int) -> int:
        return _FILLER.match(text, at).end()  # type: ignore[union-attr]

    at = skip(1)
    while at < len(text) - 1:
        key = ""
        if text[0] == "{":
            end = _decode(text, at)[1]
            key, at = f"{text[at:end]}: ", skip(end)
        end = _decode(text, at)[1]
        yield key, text[at:end]
        at = skip(end)
    if text[at:] != {"[": "]", "{": "}"}[text[0]]:
        raise ValueError("not JSON")
