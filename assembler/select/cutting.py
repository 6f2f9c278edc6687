"""Cuts a text to a size, in the way that suits what it is."""

from __future__ import annotations

import pkgutil
from functools import cache
from importlib import import_module
from typing import Protocol, cast

from assembler.select import kinds
from assembler.select.request import CutRequest
from assembler.values.plain import mend


class Kind(Protocol):
    """A module in `kinds`."""

    ORDER: int

    def cut(self, text: str, request: CutRequest) -> str | None:
        """The text within the size, or None if it is not of this kind."""


def cut(text: str, request: CutRequest) -> str:
    """At most `request.max_tokens` of a text, with markers that say what went. A text that fits is not touched."""
    count = request.count
    tokens = count(text)
    if tokens <= request.max_tokens:
        return text
    for kind in _kinds():
        short = kind.cut(text, request)
        # A kind whose smallest whole part is too large leaves the text to the next.
        if short and count(mend(short)) <= request.max_tokens:
            return mend(short)
    markers = (f"[All {tokens:,} tokens were left out; {request.source}]", "[left out]", "…")
    return next((marker for marker in markers if count(marker) <= request.max_tokens), "")


@cache
def _kinds() -> list[Kind]:
    names = [f"{kinds.__name__}.{module.name}" for module in pkgutil.iter_modules(kinds.__path__)]
    modules = [cast(Kind, import_module(name)) for name in names]
    return sorted(modules, key=lambda kind: kind.ORDER)
