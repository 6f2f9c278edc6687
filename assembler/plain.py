"""Turns what callers pass into plain data that is ours to change."""

from __future__ import annotations

import copy
import dataclasses
import datetime
import decimal
import enum
import math
import os
import uuid
from collections.abc import Mapping
from typing import Any

from assembler.errors import InputError

MAX_DEPTH = 100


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
            key if type(key) is str and key.isascii() else mend(str(key)): plain(child, where, mended, depth)
            for key, child in value.items()
        }
    if kind is list:
        return [plain(child, where, mended, depth) for child in value]
    if value is None or kind in (bool, int, bytes) or (kind is float and math.isfinite(value)):
        return value
    return plain(_simpler(value, where), where, mended, depth)


def _simpler(value: Any, where: str) -> Any:
    if hasattr(value, "model_dump") and not isinstance(value, type):
        # The SDKs mark the fields that their own parsers add and their servers refuse.
        private = getattr(value, "__api_exclude__", None)
        try:
            return value.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=private, warnings=False)
        except ValueError as error:
            raise InputError(f"{where} cannot be written as JSON ({error}). Pass it as plain data.") from error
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
    if isinstance(value, str | decimal.Decimal | uuid.UUID | os.PathLike):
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


def snapshot(value: Any) -> Any:
    """Something that equals `value` only for as long as nobody changes it. Texts are shared, so comparing is fast."""
    kind = type(value)
    if kind is dict:
        return {key: child if type(child) is str else snapshot(child) for key, child in value.items()}
    if kind is list:
        return [snapshot(child) for child in value]
    if kind in (bool, int, float):
        return _Exactly(value)
    return value if value is None or kind in (str, bytes) else copy.deepcopy(value)


@dataclasses.dataclass(frozen=True, slots=True, eq=False)
class _Exactly:
    """Python holds 1, 1.0 and True equal, but they are different JSON."""

    number: float

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self.number) and other == self.number
