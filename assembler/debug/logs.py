"""Reads a log back, passing over lines that are torn or are not records."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import Any

from assembler.debug.record import VERSION, Record
from assembler.errors import InputError

# What readers rely on. A key that ends in ? is optional, and * stands for any key.
_HEADING = {"spec": str, "model": str, "api": str, "tokenizer": str, "window": int, "limit": int, "trigger": int}
_SIZES = {"tokens": int, "tokens_before": int}
_ANY_CALL = {**_HEADING, "time?": str, "inputs?": {"*": {"tier": str, "tokens": int}}}
_OVERFLOW = _ANY_CALL | {
    "overflow": {"what": str, "needed": int, "available": int, "largest": [{"id": str, "tokens": int}]}
}
_REQUEST = _ANY_CALL | {
    "tokens": int,
    "exact": bool,
    "over_threshold": bool,
    "step": int,
    "request?": dict,
    "tiers": {"*": {**_SIZES, "budget": int | None}},
    "shed": [{"tier": str, "id": str, "action": str, "reason": str, "tokens_before": int, "tokens_after": int}],
    "items": [{"tier": str, "id": str, **_SIZES, "role?": str, "text?": str, "sent?": str, "shed?": [int]}],
}


class Log:
    """A log file. Iterating gives each line's number and record, and notes in `skipped` the lines that hold none."""

    def __init__(self, path: str | os.PathLike[str], line: int | None = None) -> None:
        self.path, self.line = os.fspath(path), line
        self.skipped: list[int] = []

    def __iter__(self) -> Iterator[tuple[int, Record]]:
        self.skipped, found = [], False
        try:
            with open(self.path, "rb") as file:  # as bytes, because a line may be torn inside a character
                for number, line in enumerate(file, 1):
                    if self.line not in (None, number) or line.isspace():
                        continue
                    if record := self._read(line, number):
                        found = True
                        yield number, record
                    else:
                        self.skipped.append(number)
        except OSError as error:
            raise InputError(f"{self.path} cannot be read: {error.strerror}. Check the path.") from None
        if not found:
            where = self.path if self.line is None else f"Line {self.line} of {self.path}"
            raise InputError(f"{where} holds no record. Name the file that a spec's `log` writes: UTF-8 JSON lines.")

    def _read(self, line: bytes, number: int) -> Record | None:
        try:
            record = json.loads(line.decode("utf-8-sig"))
        except (ValueError, RecursionError):
            return None
        if not _conforms(record, {"version": int, "spec": str}):
            return None
        if record["version"] > VERSION:
            message = f"Line {number} of {self.path} is in version {record['version']} of the log's format."
            raise InputError(f"{message} Upgrade context-assembler to read it.")
        if "overflow" in record:
            return record if _conforms(record, _OVERFLOW) else None
        sound = _conforms(record, _REQUEST) and all(
            at < len(record["shed"]) for item in record["items"] for at in item.get("shed", ())
        )
        return record if sound else None


def _conforms(value: Any, shape: Any) -> bool:
    """A JSON Schema would say the same, but takes far too long over a day's log."""
    if type(shape) is list:
        return type(value) is list and all(_conforms(child, shape[0]) for child in value)
    if type(shape) is not dict:
        return isinstance(value, shape) and (type(value) is not int or 0 <= value < 2**63)
    if type(value) is not dict:
        return False
    if "*" in shape:
        return all(_conforms(child, shape["*"]) for child in value.values())
    return all(
        _conforms(value[name], inner) if (name := key.rstrip("?")) in value else name != key
        for key, inner in shape.items()
    )
