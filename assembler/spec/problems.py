"""The codes of all diagnostics, and the list that collects them while a spec is compiled."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal

from assembler.errors import Diagnostic, Location, SpecError
from assembler.values.text import nearest

ERRORS = frozenset(
    {
        "bad-entry",
        "bad-input",
        "bad-name",
        "bad-reserve",
        "bad-skill",
        "bad-template",
        "bad-tool",
        "bad-value",
        "cut-text",
        "duplicate-id",
        "duplicate-key",
        "empty-glob",
        "extends-cycle",
        "floor-over-ceiling",
        "floors-too-high",
        "missing-file",
        "missing-key",
        "missing-unit",
        "misspelt-input",
        "never-fits",
        "no-room",
        "reserved-request-key",
        "text-is-mapping",
        "too-large",
        "unclear-inherit",
        "unknown-key",
        "unknown-model",
        "unknown-tokenizer",
        "unreadable-file",
        "window-too-large",
        "yaml-syntax",
    }
)
WARNINGS = frozenset(
    {
        "ambiguous-default",
        "braces-in-text",
        "comma-in-text",
        "comment-in-text",
        "incomplete-skill",
        "may-overflow",
        "never-included",
        "no-fetch-tool",
        "repeated-instruction",
        "short-prefix",
        "small-reserve",
        "unbounded-retrieved",
        "undeclared-input",
        "unfamiliar-model",
        "retiring-model",
        "unknown-schema-keyword",
        "unused-input",
        "volatile-prefix",
    }
)


class Problems(list[Diagnostic]):
    """Every stage adds to this and carries on, so that one run reports everything."""

    def add(self, code: str, at: Location, message: str, fix: str, related: Location | None = None) -> None:
        """Record a problem. Its code decides whether it is a warning or an error."""
        severity: Literal["error", "warning"] = "error"
        if code in WARNINGS:
            severity = "warning"
        self.append(Diagnostic(code=code, severity=severity, message=message, fix=fix, location=at, related=related))

    @property
    def failed(self) -> bool:
        """Whether any problem is an error."""
        return any(problem.severity == "error" for problem in self)


def refusal(code: str, at: Location, message: str, fix: str) -> SpecError:
    """The error to raise for a problem that leaves nothing more to read in a file."""
    return SpecError([Diagnostic(code=code, severity="error", message=message, fix=fix, location=at)])


def suggest(word: str, names: Iterable[str]) -> str:
    """A fix for a name that is not among `names`."""
    names = list(names)
    match = nearest(word, names)
    if match:
        return f"Did you mean `{match}`?"
    return f"Use one of: {', '.join(names)}."
