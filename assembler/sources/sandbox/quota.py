"""The work that one render may do and the size that it may build, both counted in characters."""

from __future__ import annotations

import re
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from jinja2.exceptions import SecurityError

from assembler.values import limits

STEP = 256  # the characters that cost as much as one turn of a loop

_TAKE_A_WIDTH = {"center", "ljust", "rjust", "zfill", "batch", "slice", "round", "join", "indent", "wordwrap"}
_COST_PER_UNIT_OF_WIDTH = {"batch": STEP, "slice": STEP, "round": 100_000}
_UNBOUNDED_FORMAT_WIDTH = re.compile(r"%(\(.*?\))?[^a-zA-Z%]*(\*|[0-9]{5})|\{[^{}]*:[^{}]*(\{|[0-9]{5})")
_MAX_FORMAT_WIDTH = 10_000


@dataclass(slots=True)
class _Quota:
    remaining: int


_quota: ContextVar[_Quota] = ContextVar("quota")


def renew() -> None:
    """Give this thread or task a full quota."""
    _quota.set(_Quota(limits.TEMPLATE_STEPS * STEP))


def charge(characters: int) -> None:
    """Spend from the quota, and stop the render when it runs out."""
    quota = _quota.get()
    quota.remaining -= characters
    if quota.remaining < 0:
        raise SecurityError(f"it takes more than {limits.TEMPLATE_STEPS:,} steps")


def check_size(characters: int) -> None:
    """Refuse a value that is larger than a template's output may be."""
    if characters > limits.TEMPLATE_OUTPUT:
        raise SecurityError(f"it would make more than {limits.TEMPLATE_OUTPUT:,} characters")


def measure(value: Any, element_size: int = 8) -> int:
    """Charge for everything in a value, and return its characters plus `element_size` for each of its parts."""
    total = 0
    pending = [value]
    while pending:
        part = pending.pop()
        characters = 0
        if isinstance(part, str):
            characters = len(part)
        elif isinstance(part, dict):
            pending += part.keys()
            pending += part.values()
        elif isinstance(part, list | tuple):
            pending += part
        charge(characters + STEP // 4)
        total += characters + element_size
    return total


def checked(value: Any) -> Any:
    """Charge for a value that the template has built, and return it unless it is too large."""
    check_size(measure(value, element_size=0))
    return value


def check_growth(operation: str, subject: Any, arguments: list[Any]) -> None:
    """Refuse, before it runs, an operation whose result could be many times larger than its arguments."""
    if operation in _TAKE_A_WIDTH:
        size = _insertions(operation, subject) * _widest(operation, arguments)
        check_size(size * _COST_PER_UNIT_OF_WIDTH.get(operation, 1))
    elif operation == "replace" and len(arguments) > 1:
        # As keywords, the two may come in either order.
        first, second = map(str, arguments[:2])
        check_size(subject.count(first) * (len(second) - len(first)))
        check_size(subject.count(second) * (len(first) - len(second)))
    elif operation == "sum" and any(isinstance(argument, list | tuple) for argument in arguments):
        # A sum of lists copies all that it has so far at every step.
        charge(len(subject) * measure(subject) // 64)
    elif operation == "format":
        if _UNBOUNDED_FORMAT_WIDTH.search(subject):
            raise SecurityError(f"a format's width must be written out, and under {_MAX_FORMAT_WIDTH:,}")
        fields = subject.count("%") + subject.count("{")
        longest = max(map(measure, arguments), default=0)
        check_size(fields * (_MAX_FORMAT_WIDTH + longest))


def _widest(operation: str, arguments: list[Any]) -> int:
    """The longest padding or separator that the arguments ask for."""
    widths = [len(argument) for argument in arguments if isinstance(argument, str)]
    if operation != "wordwrap":  # its number is the length of a line, which adds nothing
        widths += [abs(argument) for argument in arguments if type(argument) is int]
    return max(widths, default=0)


def _insertions(operation: str, subject: Any) -> int:
    """The most places at which an operation puts its padding or separator."""
    if operation in ("join", "wordwrap"):
        return len(subject)
    if operation == "indent":
        return len(subject.splitlines())
    return 1
