"""One self-contained HTML page for a call or a replay. The data goes in as JSON, and page.js draws it."""

from __future__ import annotations

import base64
import hashlib
import html
import json
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import Any

from assembler.debug.record import Record, counting_method, fate, sent_text
from assembler.values.plain import mend

_HEADING = ("model", "api", "window", "limit", "trigger")
_TURN_KEYS = ("messages", "sent", "everything", "step", "stepped", "overflow")


def explain_page(record: Record) -> str:
    """The page for one call, which is drawn as a run of one turn."""
    tables = _Tables()
    heading = {key: record[key] for key in _HEADING}
    run = {"name": record["spec"], **heading, "turns": [tables.add_call(record)]}
    return _page([run], tables)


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


class _Tables:
    """Turns share nearly all of their items and texts, so each is stored once and named by its number."""

    def __init__(self) -> None:
        self.texts: dict[str, int] = {}
        self.items: dict[tuple[Any, ...], int] = {}

    def add_call(self, record: Record) -> Record:
        """Store the items of a call, and give what the page shows of it."""
        item_numbers = [self._add_item(item, record) for item in record["items"]]
        tiers = [
            [name, use["tokens"], use["tokens_before"], use["budget"]]
            for name, use in record["tiers"].items()
            if use["tokens"] or use["tokens_before"]
        ]
        return {
            "tokens": record["tokens"],
            "counting": counting_method(record),
            "tiers": tiers,
            "items": _ranges(item_numbers),
        }

    def _add_item(self, item: Record, record: Record) -> int:
        action, reason = fate(item, record)
        # page.js reads these fields by position.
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
        )
        return self.items.setdefault(row, len(self.items))

    def _add_text(self, text: str) -> int:
        return self.texts.setdefault(text, len(self.texts))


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


def _page(runs: list[Record], tables: _Tables) -> str:
    data = {"runs": runs, "items": list(tables.items), "texts": list(tables.texts)}
    data_json = mend(json.dumps(data, ensure_ascii=False, separators=(",", ":")))
    script = _asset("page.js")
    script_digest = hashlib.sha256(script.encode()).digest()
    return Template(_asset("page.html")).substitute(
        style=_asset("page.css"),
        script=script,
        script_hash=base64.b64encode(script_digest).decode(),
        data=data_json.replace("<", "\\u003c"),  # No user's text may close the element that holds it.
    )


def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")
