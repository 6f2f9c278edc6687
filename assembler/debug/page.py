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

from assembler.debug.record import Record, fate, sent_text
from assembler.values.plain import mend

_HEADING = ("model", "api", "window", "limit", "trigger")


def explain_page(record: Record) -> str:
    tables = _Tables()
    run = {"name": record["spec"], **{key: record[key] for key in _HEADING}, "turns": [tables.view(record)]}
    return tables.page([run])


def replay_page(replays: Iterable[tuple[Record, Iterable[Record | None]]]) -> str:
    """The page for replays, each given as its `to_dict()` and its `records()`."""
    tables, runs = _Tables(), []
    for replay, records in replays:
        turns = [
            {key: turn[key] for key in ("messages", "sent", "everything", "step", "stepped", "overflow")}
            | (tables.view(record) if record else {})
            for turn, record in zip(replay["turns"], records, strict=True)
        ]
        runs.append(replay | {"turns": turns})
    return tables.page(runs)


def embedded(page: str) -> str:
    """The page in a frame, so that it and a notebook cannot touch each other."""
    frame = 'title="Context" sandbox="allow-scripts" style="width:100%;height:640px;border:0"'
    return f'<iframe {frame} srcdoc="{html.escape(page)}"></iframe>'


class _Tables:
    """Turns share nearly all of their items and texts, so each is stored once and named by its number."""

    def __init__(self) -> None:
        self.texts: dict[str, int] = {}
        self.items: dict[tuple[Any, ...], int] = {}

    def view(self, record: Record) -> Record:
        runs: list[list[int]] = []  # of consecutive numbers, each as its first and its length
        for item in record["items"]:
            what, reason = fate(item, record)
            texts = (reason, item.get("text", ""), sent_text(item))
            numbers = (self.texts.setdefault(text, len(self.texts)) for text in texts)
            row = item["tier"], item["id"], item.get("role", ""), item["tokens_before"], item["tokens"], what, *numbers
            number = self.items.setdefault(row, len(self.items))
            if runs and sum(runs[-1]) == number:
                runs[-1][1] += 1
            else:
                runs.append([number, 1])
        tiers = [[name, use["tokens"], use["tokens_before"], use["budget"]] for name, use in record["tiers"].items()]
        counting = f"{'counted' if record['exact'] else 'estimated'} with {record['tokenizer']}"
        used = [tier for tier in tiers if tier[1] or tier[2]]
        return {"tokens": record["tokens"], "counting": counting, "tiers": used, "items": runs}

    def page(self, runs: list[Record]) -> str:
        data = {"runs": runs, "items": list(self.items), "texts": list(self.texts)}
        page, style, script = (
            Path(__file__).with_suffix(suffix).read_text(encoding="utf-8") for suffix in (".html", ".css", ".js")
        )
        return Template(page).substitute(
            style=style,
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            data=mend(json.dumps(data, ensure_ascii=False, separators=(",", ":"))).replace("<", "\\u003c"),
        )
