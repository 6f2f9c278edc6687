"""Cuts a text to a size, in the way that suits what it is."""

from __future__ import annotations

import pkgutil
import re
from functools import cache
from importlib import import_module
from typing import Protocol, cast

from assembler.select import kinds
from assembler.select.request import CutRequest
from assembler.values.plain import mend

_RANGE_WITHOUT_PATH = re.compile(r"(\[(?:line|character|item)s? \d+(?:-\d+)? of (?:\d+|the \d+-\d+ read)) (?=left out)")
_MASK = "\ufdd0"  # Unicode keeps this code point for a program's internal use.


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


def cut_nested(text: str, request: CutRequest) -> str:
    """The cut of a text that may lie inside JSON. Its markers count within it, so each is given the request's path."""
    if not request.path:
        return cut(text, request)
    # Words that only read like a marker must stay as they are. A mask of the same length hides them and moves no range.
    masked = _RANGE_WITHOUT_PATH.sub(rf"\1{_MASK}", text)
    is_masked_outside = _MASK in text

    def locate(piece: str) -> str:
        piece = _RANGE_WITHOUT_PATH.sub(lambda marker: f"{marker[1]}{request.within} ", piece)
        return piece if is_masked_outside else piece.replace(_MASK, " ")

    return locate(cut(masked, request._replace(count=lambda piece: request.count(locate(piece)))))


@cache
def _kinds() -> list[Kind]:
    names = [f"{kinds.__name__}.{module.name}" for module in pkgutil.iter_modules(kinds.__path__)]
    modules = [cast(Kind, import_module(name)) for name in names]
    return sorted(modules, key=lambda kind: kind.ORDER)
