"""Values as text."""

from __future__ import annotations

import enum
import json
from collections.abc import Callable, Iterable
from typing import Any

from assembler.values.plain import WRITTEN_AS_TEXT, plain

SEPARATOR = "\n\n"

Count = Callable[[str], int]


def as_text(value: Any) -> str:
    """An input as the model reads it: text, dates and the like without quotes, and anything else as JSON."""
    if isinstance(value, enum.Enum):
        return as_text(value.value)
    if isinstance(value, str):
        return value
    if isinstance(value, WRITTEN_AS_TEXT):
        return str(value)
    return as_json(value)


def as_json(value: Any) -> str:
    """Any input as JSON, with nothing escaped that need not be."""
    return json.dumps(plain(value, "The value"), ensure_ascii=False, default=repr)


def nearest(word: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The name that a misspelt word most likely stands for, if any is close."""
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in sorted(names)}
    matches = get_close_matches(word.lower(), spellings, n=1, cutoff=cutoff)
    return spellings[matches[0]] if matches else None
