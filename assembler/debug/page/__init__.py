"""One self-contained HTML page for a call or a replay. The data goes in as JSON, and its scripts draw it."""

from __future__ import annotations

import base64
import hashlib
import html
import json
from collections.abc import Iterable
from pathlib import Path
from string import Template

from assembler.debug.page.tables import Tables
from assembler.debug.record import Record
from assembler.values.plain import mend

_HEADING = ("model", "api", "window", "limit", "trigger")
_TURN_KEYS = ("messages", "sent", "everything", "step", "stepped", "overflow", "miss", "step_reason", "lost")

# They become one script, in this order, so they share their top-level names.
_SCRIPTS = ("data", "elements", "matching", "runs", "chart", "turn", "items", "search", "controls")


def explain_page(record: Record) -> str:
    """The page for one call, which is drawn as a run of one turn."""
    tables = Tables()
    heading = {key: record[key] for key in _HEADING}
    turn = {**tables.add_call(record), "step": record["step"], "step_reason": record.get("step_reason", "")}
    return _page([{"name": record["spec"], **heading, "turns": [turn]}], tables)


def replay_page(replays: Iterable[tuple[Record, Iterable[Record | None]]]) -> str:
    """The page for replays, each given as its `to_dict()` and its `records()`."""
    tables = Tables()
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


def _page(runs: list[Record], tables: Tables) -> str:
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
