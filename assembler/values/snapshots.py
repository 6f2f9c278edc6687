"""Snapshots, which tell a cache whether a value is still exactly the one that it remembers.

Python's own equality is too loose for that. It ignores the order of keys, and holds 1 and True, 0.0 and -0.0, or one
moment in two time zones to be equal, though each pair is written differently in a request.
"""

from __future__ import annotations

import dataclasses
import enum
from typing import Any

from assembler.values.plain import WRITTEN_AS_TEXT, fields_of

_CALL_KEYS = ("tool_calls", "function")
_BLOCK_KEYS = ("content", "parts")
_SPEAKERS = ("user", "assistant", "model")  # A tool's content may be any data, which is written as JSON.


def snapshot(value: Any, *, is_message: bool = False) -> Any:
    """Something that equals only what has the types, order and content that `value` has now.

    Put it on the left of `==`. Texts are shared with the value, so comparing is fast. No model sees the order of
    the keys that frame a message, its blocks and its calls, so with `is_message` that order is ignored.
    """
    try:
        return _frame_snapshot(value) if is_message else _snapshot(value)
    except (TypeError, RecursionError):
        # We cannot see all that this value holds, so it equals nothing and is read afresh on every turn.
        return object()


def _frame_snapshot(value: Any) -> Any:
    """A frame stays a plain dict, which Python compares without calling back into our code."""
    if type(value) is list:
        return [_frame_snapshot(child) for child in value]
    if type(value) is not dict:
        return _snapshot(value)
    frame = value.copy()
    for key, child in value.items():
        if type(child) is str:
            continue
        is_frame = key in _CALL_KEYS or (key in _BLOCK_KEYS and type(child) is list and value.get("role") in _SPEAKERS)
        frame[key] = _frame_snapshot(child) if is_frame else _snapshot(child)
    return frame


def _snapshot(value: Any) -> Any:
    kind = type(value)
    if kind is str or value is None:
        return value
    if kind is dict:
        return _dict_snapshot(value)
    if kind is list:
        return [_snapshot(child) for child in value]
    if isinstance(value, (int, float, str, bytes, enum.Enum, *WRITTEN_AS_TEXT)):
        return _Scalar(value)
    return _Object(kind, _snapshot(_state(value)))


def _dict_snapshot(value: dict[Any, Any]) -> _Dict:
    # Nearly all keys and most values are texts, which stand for themselves.
    keys = list(value)
    children = value.copy()
    for index, (key, child) in enumerate(value.items()):
        if type(key) is not str:
            keys[index] = _snapshot(key)
        if type(child) is not str:
            children[key] = _snapshot(child)
    return _Dict(keys, children)


def _state(value: Any) -> Any:
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    fields = fields_of(value)
    if fields is not None:
        # Pydantic keeps undeclared and private fields apart, and a serialiser may write either.
        return [fields, getattr(value, "__pydantic_extra__", None), getattr(value, "__pydantic_private__", None)]
    if hasattr(value, "tolist"):  # arrays and their scalars
        return value.tolist()
    raise TypeError(f"The state of a {type(value).__name__} is unknown.")


@dataclasses.dataclass(slots=True, eq=False)
class _Dict:
    keys: list[Any]  # for their order and their types
    children: dict[Any, Any]

    def __eq__(self, other: object) -> bool:
        return type(other) is dict and self.children == other and self.keys == [*other]


@dataclasses.dataclass(slots=True, eq=False)
class _Scalar:
    value: Any

    def __eq__(self, other: object) -> bool:
        if other is self.value:
            return True
        if type(other) is not type(self.value) or other != self.value:
            return False
        return isinstance(other, int | bytes) or repr(other) == repr(self.value)


@dataclasses.dataclass(slots=True, eq=False)
class _Object:
    kind: type
    state: Any

    def __eq__(self, other: object) -> bool:
        return type(other) is self.kind and self.state == _state(other)
