"""What a provider says that it billed, and the means to read it from a dict or an SDK's object."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from assembler.errors import InputError


@dataclass(frozen=True, slots=True)
class Usage:
    """The size of a prompt, and how much of it was read from the cache and written to it."""

    prompt: int
    cached: int = 0
    written: int = 0


def lookup(source: object, *names: str) -> Any:
    """The first of these keys or attributes that is set, or None."""
    for name in names:
        value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
        if value is not None:
            return value
    return None


def figure(source: object, *names: str) -> int:
    """The number of tokens under the first of these names that is set, or 0."""
    value = lookup(source, *names)
    if value is None:
        return 0
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise InputError(
            f"A usage figure ({type(value).__name__}) must be a whole number of tokens. Pass the usage unchanged."
        )
    return value
