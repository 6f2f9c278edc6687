"""The calls on a page. Turns share nearly all of their items and texts, so each is stored once, under a number."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from assembler.debug.find import TextReader
from assembler.debug.record import Record, counting_method, fate, framing, sent_text


class Tables:
    """Gathers what data.js reads."""

    def __init__(self) -> None:
        self._texts: dict[str, int] = {}
        self._items: dict[tuple[Any, ...], int] = {}
        self._passages: dict[int, int] = {}  # the texts of requests, numbered apart so that they form long ranges
        self._reader = TextReader()

    def add_call(self, record: Record) -> Record:
        """Store the items of a call, and give what the page shows of it."""
        rest = framing(record)
        tiers = [
            [name, use["tokens"], use["tokens_before"], use["budget"], rest[name]]
            for name, use in record["tiers"].items()
            if use["tokens"] or use["tokens_before"]
        ]
        call = {
            "tokens": record["tokens"],
            "own_step": record["step"],
            "counting": counting_method(record),
            "tiers": tiers,
            "items": _ranges([self._add_item(item, record) for item in record["items"]]),
        }
        if "request" in record:
            passages = {self._add_passage(text) for text in self._reader.read(record["request"])}
            call["passages"] = _ranges(sorted(passages))
        return call

    def to_dict(self) -> Record:
        """The tables as plain JSON data."""
        return {"items": list(self._items), "passages": list(self._passages), "texts": list(self._texts)}

    def _add_item(self, item: Record, record: Record) -> int:
        action, reason = fate(item, record)
        # data.js reads these fields by position.
        row = (
            item["tier"],
            item["id"],
            item.get("role", ""),
            item["tokens_before"],
            item["tokens"],
            action,
            self._add_text(reason),
            self._add_text(item.get("text", "")),
            self._add_text(sent_text(item)),
            item.get("score"),
            item.get("files", 0),
        )
        return self._items.setdefault(row, len(self._items))

    def _add_passage(self, text: str) -> int:
        return self._passages.setdefault(self._add_text(text), len(self._passages))

    def _add_text(self, text: str) -> int:
        return self._texts.setdefault(text, len(self._texts))


def _ranges(numbers: Iterable[int]) -> list[list[int]]:
    """Each stretch of consecutive numbers, as its first number and its length."""
    ranges: list[list[int]] = []
    expected = None
    for number in numbers:
        if number == expected:
            ranges[-1][1] += 1
        else:
            ranges.append([number, 1])
        expected = number + 1
    return ranges
