"""Turns a template's values into text that is the same in every process, and never shows a Python repr."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any

from jinja2 import Undefined
from jinja2.exceptions import SecurityError
from jinja2.utils import Cycler, Namespace

from assembler.sources.sandbox.quota import charge
from assembler.values.text import as_json, as_text


def ordered(value: Any) -> Any:
    """A set's order differs between processes, so a template sees it as a sorted list."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=as_text)
    return value


def to_text(value: Any, write: Callable[[Any], str] = as_text) -> str:
    """A value as a template prints it."""
    if isinstance(value, Undefined):
        return str(value)  # This raises, except for an inline `if` with no `else`.
    if isinstance(value, range):
        value = list(value)
    _check_printable(value)
    text = write(value)
    charge(len(text))
    return text


def to_json(value: Any, indent: int | None = None) -> str:
    """The `tojson` filter, without Jinja's escaping for web pages."""
    if indent is None:
        return to_text(value, write=as_json)
    if not isinstance(indent, int) or indent > 16:
        raise SecurityError("JSON is indented by a number of spaces, at most 16")
    data = json.loads(to_text(value, write=as_json))
    return json.dumps(data, ensure_ascii=False, indent=indent)


def format_arguments(arguments: Any) -> Any:
    """Apply `_format_argument` to each value in a tuple or a dict, or to a lone value."""
    if isinstance(arguments, tuple):
        return tuple(map(_format_argument, arguments))
    if isinstance(arguments, dict):
        return {key: _format_argument(value) for key, value in arguments.items()}
    return _format_argument(arguments)


def _format_argument(value: Any) -> Any:
    """The value, or its text if Python would show it by its repr."""
    if isinstance(value, Enum):
        return _format_argument(value.value)
    if isinstance(value, str | int | float | Decimal | date | time | None):
        return value
    return to_text(value)


def _check_printable(value: Any) -> None:
    """Refuse a value that holds something undefined, or one of Jinja's own objects."""
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if callable(value) or isinstance(value, Namespace | Cycler | Iterator):
        raise SecurityError(f"a {type(value).__name__} cannot be printed")
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for part in value:
            charge(8)
            _check_printable(part)
