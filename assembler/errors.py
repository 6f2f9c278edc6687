"""Everything that the library raises, and the diagnostics that a spec error carries."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from operator import itemgetter
from typing import Any, Literal

_PARTS_LISTED = 5


@dataclass(frozen=True, slots=True)
class Location:
    """A place in a file, counted from one. A spec given as a mapping has only a key path, in `path`."""

    path: str
    line: int = 0
    column: int = 0
    width: int = 1
    source: str = ""  # the text of that line

    def __str__(self) -> str:
        if not self.line:
            return self.path
        return f"{self.path}:{self.line}:{self.column}"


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
        error_class = type(self)
        state = {**vars(self), "args": self.args}
        return error_class.__new__, (error_class, *self.args), state


class SpecError(AssemblerError):
    """The spec is not sound."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = tuple(diagnostics)
        message = "\n".join(str(diagnostic) for diagnostic in self.diagnostics)
        # In a NeverFitsError, `super()` would be ContextOverflowError, which takes other arguments.
        AssemblerError.__init__(self, message)


class InputError(AssemblerError):
    """An input is missing, malformed or not what the spec declares."""


class ContextOverflowError(AssemblerError):
    """Protected content does not fit.

    `scope` says which bound was passed: "request", "tools", "input", "media", or the name of a tier. `what` says the
    same in words, for people. `largest` holds (id, size) pairs, largest first. Those sizes, `needed` and `available`
    are in `unit`, which is "tokens" unless the scope is "media".
    """

    def __init__(
        self,
        what: str,
        needed: int,
        available: int,
        parts: Iterable[tuple[str, int]],
        remedy: str,
        *,
        scope: str = "request",
        unit: str = "tokens",
    ) -> None:
        self.what = what
        self.scope = scope
        self.unit = unit
        self.needed = needed
        self.available = available

        largest_first = sorted(parts, key=itemgetter(1), reverse=True)
        self.largest = tuple(largest_first[:_PARTS_LISTED])

        listed = ", ".join(f"{name} ({tokens:,})" for name, tokens in self.largest)
        shortfall = f"{what} needs {needed:,} {unit}, but {available:,} are available."
        super().__init__(f"{shortfall} Largest parts: {listed}. {remedy}")


class NeverFitsError(SpecError, ContextOverflowError):
    """An overflow that the compiler can see, because no input would avoid it."""

    def __init__(self, diagnostics: Iterable[Diagnostic], overflow: ContextOverflowError) -> None:
        SpecError.__init__(self, diagnostics)
        # The message is the spec error's, and the fields are those of both.
        vars(self).update(vars(overflow))
