"""The codes of all diagnostics, and the list that collects them while a spec is compiled."""

from __future__ import annotations

from collections.abc import Iterable

from assembler.errors import Diagnostic, Location, SpecError
from assembler.values.text import nearest

ERRORS = frozenset(
    {
        *("unreadable-file", "yaml-syntax", "duplicate-key", "too-large", "cut-text", "text-is-mapping"),
        *("unknown-key", "missing-key", "bad-value", "extends-cycle", "unknown-model", "unknown-tokenizer"),
        *("reserved-request-key", "bad-entry", "duplicate-id", "missing-file", "empty-glob", "bad-template"),
        *("bad-skill", "bad-tool", "bad-input", "misspelt-input", "never-fits", "no-room", "bad-reserve"),
        *("floor-over-ceiling", "floors-too-high", "window-too-large", "unclear-inherit", "missing-unit", "bad-name"),
    }
)
WARNINGS = frozenset(
    {
        *("comment-in-text", "ambiguous-default", "unfamiliar-model", "incomplete-skill", "undeclared-input"),
        *("unused-input", "unknown-schema-keyword", "repeated-instruction", "braces-in-text", "may-overflow"),
        *("never-included", "volatile-prefix", "short-prefix", "unbounded-retrieved", "no-fetch-tool"),
        "comma-in-text",
    }
)


class Problems(list[Diagnostic]):
    """Every stage adds to this and carries on, so that one run reports everything."""

    def add(self, code: str, at: Location, message: str, fix: str, related: Location | None = None) -> None:
        self.append(Diagnostic(code, "warning" if code in WARNINGS else "error", message, fix, at, related))

    @property
    def failed(self) -> bool:
        return any(problem.severity == "error" for problem in self)


def refusal(code: str, at: Location, message: str, fix: str) -> SpecError:
    """The error to raise for a problem that leaves nothing more to read in a file."""
    return SpecError([Diagnostic(code, "error", message, fix, at)])


def suggest(word: str, names: Iterable[str]) -> str:
    """A fix for a name that is not among `names`."""
    names = list(names)
    match = nearest(word, names)
    return f"Did you mean `{match}`?" if match else f"Use one of: {', '.join(names)}."
