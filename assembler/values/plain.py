"""Turns what callers pass into plain data that is ours to change."""

from __future__ import annotations

import copy
import dataclasses
import datetime
import decimal
import enum
import json
import math
import os
import uuid
from collections.abc import Callable, Mapping
from typing import Any, Literal

from assembler.errors import InputError

MAX_DEPTH = 100
WRITTEN_AS_TEXT = (datetime.date, datetime.time, datetime.timedelta, decimal.Decimal, uuid.UUID, os.PathLike)

_MAX_BITS = 14_000  # Python refuses to write an integer of more than 4,300 digits.


def type_and_size(value: Any) -> str:
    """What an error may say of an input. Errors end up in logs and trackers, so they never quote one."""
    description = f"of type {type(value).__name__}"
    if isinstance(value, str | bytes | list | tuple | Mapping):
        return f"{description} and length {len(value):,}"
    return description


def mend(text: str) -> str:
    """The text with lone surrogates replaced, or the very same object if it has none."""
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def plain(value: Any, where: str, mended: list[str] | None = None, depth: int = 0) -> Any:
    """A copy made of dicts, lists and scalars. `where` names the value in errors.

    Given a list as `mended`, texts are mended too, and those that needed it are added to the list.
    """
    # Every message passes through here, so the common types come first and are told apart by identity.
    kind = type(value)
    if kind is str:
        if mended is None or value.isascii():
            return value
        return _mend_and_note(value, mended)

    if depth > MAX_DEPTH:
        raise InputError(f"{where} is nested more than {MAX_DEPTH} deep, or holds itself. Flatten it.")
    depth += 1

    if kind is dict:
        result = {}
        for key, child in value.items():
            if type(key) is not str or not key.isascii():
                key = _plain_key(key, where)
            if type(child) is str and child.isascii():
                result[key] = child
            else:
                result[key] = plain(child, where, mended, depth)
        return result
    if kind is list:
        return [plain(child, where, mended, depth) for child in value]
    if value is None or _is_plain_scalar(value, where):
        return value
    return plain(_simpler(value, where), where, mended, depth)


def duplicate(value: Any) -> Any:
    """A deep copy of plain data, several times faster than `copy.deepcopy`."""
    if type(value) is dict:
        result = value.copy()
        for key, child in value.items():
            if type(child) is not str:
                result[key] = duplicate(child)
        return result
    if type(value) is list:
        return [duplicate(child) for child in value]
    return value


def with_texts(value: Any, change: Callable[[str], str]) -> Any:
    """Plain data or a framework's object with each text changed, on copies. What does not change is returned itself."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, list | tuple):
        children = [with_texts(child, change) for child in value]
        if all(new is old for new, old in zip(children, value, strict=True)):
            return value
        return children

    fields = fields_of(value) or {}
    changes = {}
    for key, child in fields.items():
        new_child = with_texts(child, change)
        if new_child is not child:
            changes[key] = new_child
    if not changes:
        return value
    if isinstance(value, Mapping):
        return fields | changes
    changed = copy.copy(value)
    for name, child in changes.items():
        object.__setattr__(changed, name, child)  # It may be frozen.
    return changed


def fields_of(value: Any) -> dict[Any, Any] | None:
    """What a mapping, a pydantic model or a dataclass holds, by name, or None for any other value. Do not change it."""
    if type(value) is dict:
        return value
    if isinstance(value, Mapping):
        return dict(value)
    if is_model(value) and hasattr(value, "__pydantic_extra__"):
        fields: dict[str, Any] = vars(value)
        return fields
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    return None


def parsed(text: str) -> Any:
    """The object or list that a text holds as JSON, or else the text itself."""
    if not text.lstrip().startswith(("{", "[")):
        return text
    try:
        value = json.loads(text)
        brackets = text.count("[") + text.count("{")
        if brackets > MAX_DEPTH:
            # It may be too deep for our code to walk, and then `plain` refuses it.
            return plain(value, "JSON")
    except (ValueError, RecursionError, InputError):
        return text
    return value


def is_model(value: Any) -> bool:
    """Whether it is an instance of a pydantic model, as the objects of the providers' SDKs are."""
    return hasattr(value, "model_dump") and not isinstance(value, type)


def dump_model(model: Any, *, mode: Literal["json", "python"]) -> Any:
    """The fields of a pydantic model that are set, under the names that they have on the wire."""
    # The SDKs mark the fields that their own parsers add and their servers refuse.
    private = getattr(model, "__api_exclude__", None)
    return model.model_dump(mode=mode, by_alias=True, exclude_none=True, exclude=private, warnings=False)


def _mend_and_note(text: str, mended: list[str]) -> str:
    result = mend(text)
    if result is not text:
        mended.append(result)
    return result


def _plain_key(key: Any, where: str) -> str:
    if isinstance(key, int | enum.Enum):
        key = plain(key, where)
    return mend(str(key))


def _is_plain_scalar(value: Any, where: str) -> bool:
    kind = type(value)
    if kind is float:
        return math.isfinite(value)
    if kind is int and value.bit_length() > _MAX_BITS:
        raise InputError(
            f"{where} holds an integer of {value.bit_length():,} bits, too long to write. Pass it as text."
        )
    return kind in (bool, int, bytes)


def _simpler(value: Any, where: str) -> Any:
    """The value one step closer to plain data. What it holds is left for `plain` to convert."""
    if is_model(value):
        return _model_as_json(value, where)
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, list | tuple):
        return list(value)
    fields = fields_of(value)
    if fields is not None:
        return fields
    return _simpler_scalar(value, where)


def _simpler_scalar(value: Any, where: str) -> Any:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, (str, *WRITTEN_AS_TEXT)):
        # `str` may return a subclass, and joining makes an exact string of it.
        return "".join(str(value))
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if hasattr(value, "tolist"):
        # Arrays and their scalars convert themselves.
        return value.tolist()

    what = f"a {type(value).__name__}"
    if isinstance(value, float):
        what = repr(value)
    raise InputError(f"{where} holds {what}, which JSON cannot carry. Use text, numbers, lists and mappings.")


def _model_as_json(model: Any, where: str) -> Any:
    try:
        return dump_model(model, mode="json")
    except Exception as error:
        # A model's own serialisers may raise anything.
        failure = type(error).__name__
    # This is raised out here so that it is not chained to the first error, which may quote the value.
    raise InputError(
        f"{where} holds a {type(model).__name__} that cannot be written as JSON ({failure}). Pass it as plain data."
    )
