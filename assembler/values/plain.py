"""Turns what callers pass into plain data that is ours to change."""

from __future__ import annotations

import dataclasses
import datetime
import decimal
import enum
import json
import math
import os
import uuid
from collections.abc import Mapping
from typing import Any

from assembler.errors import InputError

MAX_DEPTH = 100
WRITTEN_AS_TEXT = (datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, uuid.UUID, os.PathLike)

_MAX_BITS = 14_000  # Python refuses to write an integer of more than 4,300 digits.


def type_and_size(value: Any) -> str:
    """What an error may say of an input. Errors end up in logs and trackers, so they never quote one."""
    kind = f"of type {type(value).__name__}"
    if isinstance(value, str | bytes | list | tuple | Mapping):
        return f"{kind} and length {len(value):,}"
    return kind


def mend(text: str) -> str:
    """The text with lone surrogates replaced, or the very same object if it has none."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def plain(value: Any, where: str, mended: list[str] | None = None, depth: int = 0) -> Any:
    """A copy made of dicts, lists and scalars. Given `mended`, texts are mended too, and those that were go in it."""
    kind = type(value)
    if kind is str:
        if mended is None or value.isascii() or (text := mend(value)) is value:
            return value
        mended.append(text)
        return text
    if depth > MAX_DEPTH:
        raise InputError(f"{where} is nested more than {MAX_DEPTH} deep, or holds itself. Flatten it.")
    depth += 1
    if kind is dict:
        return {
            key if type(key) is str and key.isascii() else _key(key, where): plain(child, where, mended, depth)
            for key, child in value.items()
        }
    if kind is list:
        return [plain(child, where, mended, depth) for child in value]
    if kind is int and value.bit_length() > _MAX_BITS:
        raise InputError(
            f"{where} holds an integer of {value.bit_length():,} bits, too long to write. Pass it as text."
        )
    if value is None or kind in (bool, int, bytes) or (kind is float and math.isfinite(value)):
        return value
    return plain(_simpler(value, where), where, mended, depth)


def _key(key: Any, where: str) -> str:
    if isinstance(key, int | enum.Enum):
        key = plain(key, where)
    return mend(str(key))


def _simpler(value: Any, where: str) -> Any:
    if hasattr(value, "model_dump") and not isinstance(value, type):
        # The SDKs mark the fields that their own parsers add and their servers refuse.
        private = getattr(value, "__api_exclude__", None)
        try:
            return value.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=private, warnings=False)
        except Exception as error:  # a model's own serialisers may raise anything
            failure = type(error).__name__
        # Raised out here so that it is not chained to the first error, which may quote the value.
        raise InputError(
            f"{where} holds a {type(value).__name__} that cannot be written as JSON ({failure}). Pass it as plain data."
        )
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, list | tuple):
        return list(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, (str, *WRITTEN_AS_TEXT)):
        return "".join(str(value))
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if hasattr(value, "tolist"):  # array scalars
        return value.tolist()
    what = repr(value) if isinstance(value, float) else f"a {type(value).__name__}"
    raise InputError(f"{where} holds {what}, which JSON cannot carry. Use text, numbers, lists and mappings.")


def duplicate(value: Any) -> Any:
    """A deep copy of plain data, several times faster than `copy.deepcopy`."""
    if type(value) is dict:
        value = value.copy()
        for key, child in value.items():
            if type(child) is not str:
                value[key] = duplicate(child)
        return value
    return [duplicate(child) for child in value] if type(value) is list else value


def parsed(text: str) -> Any:
    """The object or list that a text holds as JSON, or else the text itself."""
    try:
        value = json.loads(text) if text.lstrip()[:1] in ("{", "[") else text
        may_be_deep = value is not text and text.count("[") + text.count("{") > MAX_DEPTH
        return plain(value, "JSON") if may_be_deep else value  # which refuses what is too deep to walk
    except (ValueError, RecursionError, InputError):
        return text
