"""Reads a log back, passing over lines that are torn or are not records."""

from __future__ import annotations

import json
import os
import sqlite3
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import Any

from assembler.debug.logs.packing import PACKED_VERSION, LogBlock, unpack
from assembler.debug.record import Record
from assembler.errors import InputError

# What readers rely on. A key that ends in ? is optional, and * stands for any key.
_HEADING = {"spec": str, "model": str, "api": str, "tokenizer": str, "window": int, "limit": int, "trigger": int}
_SIZES = {"tokens": int, "tokens_before": int}
_ITEM_DETAILS = {"role?": str, "text?": str, "sent?": str, "shed?": [int], "score?": float, "files?": int}
_ANY_CALL = {
    **_HEADING,
    "time?": str,
    "library_version?": str,
    "labels?": dict,
    "inputs?": {"*": {"tier": str, "tokens": int}},
}
_OVERFLOW = _ANY_CALL | {
    "overflow": {
        "what": str,
        "scope?": str,
        "needed": int,
        "available": int,
        "largest": [{"id": str, "tokens": int}],
    }
}
_REQUEST = _ANY_CALL | {
    "tokens": int,
    "exact": bool,
    "over_threshold": bool,
    "step": int,
    "request?": dict,
    "tiers": {"*": {**_SIZES, "budget": int | None}},
    "shed": [{"tier": str, "id": str, "action": str, "reason": str, "tokens_before": int, "tokens_after": int}],
    "step_reason?": str,
    "room?": int,
    "cache?": {"kept": {"*": int}, "searched": {"*": int}, "ttl": str | None, "write_price": float | int},
    "items": [{"tier": str, "id": str, **_SIZES, **_ITEM_DETAILS}],
}

# The first release told overflows apart by these words alone. They are stored data now, so they never change.
_SCOPES = {
    "Protected content": "request",
    "The tool list": "tools",
    "The system tier": "system",
    "The task tier": "task",
    "The skills tier": "skills",
    "The retrieved tier": "retrieved",
    "The history tier": "history",
    "The background tier": "background",
}


class _MissingBlock(Exception):
    """A line names a block that no line so far has held."""


class Blocks:
    """The blocks that a log has held so far. They spill to a temporary file, as a log may be larger than memory."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE blocks (name TEXT PRIMARY KEY, entries TEXT)")

    def add(self, blocks: Mapping[str, LogBlock]) -> None:
        """Hold these blocks, by name."""
        rows = [(name, json.dumps(block)) for name, block in blocks.items()]
        self._database.executemany("INSERT OR REPLACE INTO blocks VALUES (?, ?)", rows)

    def get(self, name: str) -> LogBlock:
        """The block of this name, which must be held."""
        row = self._database.execute("SELECT entries FROM blocks WHERE name = ?", [name]).fetchone()
        if row is None:
            raise _MissingBlock
        block: LogBlock = json.loads(row[0])
        return block

    def take(self, name: str) -> LogBlock | None:
        """Remove a block and hand it over, if it is held."""
        try:
            block = self.get(name)
        except _MissingBlock:
            return None
        self._database.execute("DELETE FROM blocks WHERE name = ?", [name])
        return block

    def close(self) -> None:
        """Delete the temporary file."""
        self._database.close()


class Log:
    """A log file. Iterating gives each line's number and record, and notes in `skipped` the lines that hold none."""

    def __init__(self, path: str | os.PathLike[str], line: int | None = None) -> None:
        self.path = os.fspath(path)
        self.line = line  # If a line is named, it is the only one that is given.
        self.skipped: list[int] = []

    def __iter__(self) -> Iterator[tuple[int, Record]]:
        self.skipped = []
        has_records = False
        remedy = "Name the file that a spec's `log` writes: UTF-8 JSON lines."
        with closing(Blocks()) as blocks:
            for number, text in self._lines():
                line = parse(text)
                if conforms(line, {"blocks": {"*": list}}):
                    blocks.add(line["blocks"])
                if self.line not in (None, number):
                    continue
                try:
                    record = self._record(line, number, blocks)
                except _MissingBlock:
                    record = None
                    remedy = "Earlier lines that it builds on are missing. Name the whole log, from its first line."
                if record is None:
                    self.skipped.append(number)
                else:
                    has_records = True
                    yield number, record
        if not has_records:
            where = self.path
            if self.line is not None:
                where = f"Line {self.line} of {self.path}"
            raise InputError(f"{where} holds no record. {remedy}")

    def labelled(self, labels: Mapping[str, str | int]) -> Iterator[tuple[int, Record]]:
        """The calls that have all these labels."""
        has_matches = False
        for number, record in self:
            if has_labels(record, labels):
                has_matches = True
                yield number, record
        if not has_matches:
            listed = " and ".join(f"{name}={value}" for name, value in labels.items())
            raise InputError(f"No call in {self.path} is labelled {listed}. Check the `labels` that the calls pass.")

    def last(self) -> tuple[int, Record]:
        """The last record, after the number of its line."""
        return deque(self, maxlen=1).pop()

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        """The lines are bytes, because one may be torn inside a character."""
        try:
            with open(self.path, "rb") as file:
                for number, line in enumerate(file, start=1):
                    if not line.isspace():
                        yield number, line
                    if number == self.line:
                        return
        except OSError as error:
            raise InputError(f"{self.path} cannot be read: {error.strerror}. Check the path.") from None

    def _record(self, line: Any, number: int, blocks: Blocks) -> Record | None:
        record: Record = line
        if not conforms(record, {"version": int, "spec": str}):
            return None
        check_version(record, where=f"Line {number} of {self.path}")
        if record["version"] == PACKED_VERSION:
            try:
                record = unpack(line, blocks.get)
            except (AttributeError, LookupError, TypeError, ValueError, RecursionError):
                return None  # The line is JSON, but not of the shape that is written.
        if not _is_well_formed(record):
            return None
        _migrate(record)
        return record


def has_labels(record: Record, labels: Mapping[str, str | int]) -> bool:
    """Whether a call has all these labels. Values compare as text, which is all that a command line has."""
    given = record.get("labels", {})
    return all(name in given and str(given[name]) == str(value) for name, value in labels.items())


def check_version(line: Record, *, where: str) -> None:
    """Refuse a line that a later release wrote in a format of its own."""
    if line["version"] > PACKED_VERSION:
        message = f"{where} is in version {line['version']} of the log's format."
        raise InputError(f"{message} Upgrade context-assembler to read it.")


def _migrate(record: Record) -> None:
    """Fill in the keys that the first release did not write. A code that was never recorded stays empty."""
    if "overflow" in record:
        overflow = record["overflow"]
        # The only other wording was "The input 'name'".
        overflow.setdefault("scope", _SCOPES.get(overflow["what"], "input"))
        return
    for shed in record["shed"]:
        shed.setdefault("code", "")
        shed.setdefault("refers_to", "")


def parse(line: bytes) -> Any:
    """The value of a line, or None if it is not JSON."""
    try:
        return json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None


def _is_well_formed(record: Record) -> bool:
    if "overflow" in record:
        return conforms(record, _OVERFLOW)
    if not conforms(record, _REQUEST):
        return False
    shed_indexes = [index for item in record["items"] for index in item.get("shed", ())]
    return all(index < len(record["shed"]) for index in shed_indexes)


def conforms(value: Any, shape: Any) -> bool:
    """Whether a value has a shape. A JSON Schema would say the same, but takes far too long over a day's log."""
    if type(shape) is list:
        return type(value) is list and all(conforms(child, shape[0]) for child in value)
    if type(shape) is dict:
        return type(value) is dict and _fields_conform(value, shape)
    if type(value) is int and not 0 <= value < 2**63:
        return False
    return isinstance(value, shape)


def _fields_conform(fields: dict[str, Any], shape: dict[str, Any]) -> bool:
    if "*" in shape:
        return all(conforms(child, shape["*"]) for child in fields.values())
    for key, field_shape in shape.items():
        name = key.removesuffix("?")
        if name in fields:
            if not conforms(fields[name], field_shape):
                return False
        elif not key.endswith("?"):
            return False
    return True
