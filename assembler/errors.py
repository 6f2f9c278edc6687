"""Everything that the library raises, and the diagnostics that a spec error carries."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True, slots=True)
class Location:
    """A place in a file, counted from one. A spec given as a mapping has only a key path, in `path`."""

    path: str
    line: int = 0
    column: int = 0
    width: int = 1
    source: str = ""  # the text of that line

    def __str__(self) -> str:
        return f"{self.path}:{self.line}:{self.column}" if self.line else self.path


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One problem in a spec, and how to fix it."""

    code: str
    severity: Literal["error", "warning"]
    message: str
    fix: str
    location: Location
    related: Location | None = None  # the other half of a clash

    def __str__(self) -> str:
        return f"{self.location}: {self.code} {self.message} {self.fix}"


class AssemblerError(Exception):
    """The base of every error from this library."""

    def __reduce__(self) -> tuple[Any, ...]:
        # The default calls __init__ with the message alone, which loses the fields of subclasses.
        return type(self).__new__, (type(self), *self.args), {**vars(self), "args": self.args}


class SpecError(AssemblerError):
    """The spec is not sound."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        Exception.__init__(self, "\n".join(map(str, self.diagnostics)))


class InputError(AssemblerError):
    """An input is missing, malformed or not what the spec declares."""


class ContextOverflowError(AssemblerError):
    """Protected content does not fit. `largest` holds (id, tokens) pairs, largest first."""

    def __init__(self, what: str, needed: int, available: int, parts: Iterable[tuple[str, int]], remedy: str) -> None:
        self.what, self.needed, self.available = what, needed, available
        self.largest = tuple(sorted(parts, key=lambda part: -part[1])[:5])
        largest = ", ".join(f"{name} ({tokens:,})" for name, tokens in self.largest)
        Exception.__init__(
            self, f"{what} needs {needed:,} tokens, but {available:,} are available. Largest parts: {largest}. {remedy}"
        )


class NeverFitsError(SpecError, ContextOverflowError):
    """An overflow that the compiler can see, because no input would avoid it."""

    def __init__(self, diagnostics: Iterable[Diagnostic], overflow: ContextOverflowError) -> None:
        SpecError.__init__(self, diagnostics)
        vars(self).update(vars(overflow))
