"""One self-contained HTML page for a call or a replay. The data goes in as JSON, and its scripts draw it."""

from __future__ import annotations

import base64
import hashlib
import html
import json
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import Any

from assembler.debug.find import TextReader
from assembler.debug.record import Record, counting_method, fate, framing, sent_text
from assembler.values.plain import mend

_HEADING = ("model", "api", "window", "limit", "trigger")
_TURN_KEYS = ("messages", "sent", "everything", "step", "stepped", "overflow", "miss", "step_reason", "lost")

# They become one script, in this order, so they share their top-level names.
_SCRIPTS = ("data", "elements", "matching", "runs", "chart", "turn", "items", "search", "controls")


def explain_page(record: Record) -> str:
    """The page for one call, which is drawn as a run of one turn."""
    tables = _Tables()
    heading = {key: record[key] for key in _HEADING}
    turn = {**tables.add_call(record), "step": record["step"], "step_reason": record.get("step_reason", "")}
    return _page([{"name": record["spec"], **heading, "turns": [turn]}], tables)


def replay_page(replays: Iterable[tuple[Record, Iterable[Record | None]]]) -> str:
    """The page for replays, each given as its `to_dict()` and its `records()`."""
    tables = _Tables()
    runs = []
    for replay, records in replays:
        turns = []
        for turn, record in zip(replay["turns"], records, strict=True):
            view = {key: turn[key] for key in _TURN_KEYS}
            if record:
                view.update(tables.add_call(record))
            turns.append(view)
        runs.append({**replay, "turns": turns})
    return _page(runs, tables)


def embedded(page: str) -> str:
    """The page in a frame, so that it and a notebook cannot touch each other."""
    frame = 'title="Context" sandbox="allow-scripts" style="width:100%;height:640px;border:0"'
    return f'<iframe {frame} srcdoc="{html.escape(page)}"></iframe>'


def _page(runs: list[Record], tables: _Tables) -> str:
    data_json = mend(json.dumps({"runs": runs, **tables.to_dict()}, ensure_ascii=False, separators=(",", ":")))
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    script_digest = hashlib.sha256(script.encode()).digest()
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(script_digest).decode(),
        data=data_json.replace("<", "\\u003c"),  # No user's text may close the element that holds it.
    )


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


class _Tables:
    """What data.js reads. Turns share nearly all of their items and texts, so each is stored once, under a number."""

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
