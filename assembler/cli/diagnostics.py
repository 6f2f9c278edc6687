"""The ways to print a diagnostic: in full as rustc does, on one line, as data, and as a GitHub annotation."""

from __future__ import annotations

import os
import sys
import unicodedata
from collections.abc import Iterable
from typing import Any, TextIO

from assembler.cli.terminal import console, plain
from assembler.errors import Diagnostic, Location

Styled = list[tuple[str, str]]  # pieces of text, each with its style

_COLOURS = {"error": "bold red", "warning": "bold yellow"}
_GUTTER = "bold blue"
_BEFORE, _WIDTH = 60, 140  # how much of a long line is shown


def show_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    """Print diagnostics in full to standard error."""
    for diagnostic in diagnostics:
        write(full(diagnostic), sys.stderr)


def write(pieces: Styled, stream: TextIO) -> None:
    if stream.isatty() or os.environ.get("FORCE_COLOR"):
        from rich.text import Text

        console(stream is sys.stderr).print(Text.assemble(*pieces), soft_wrap=True)
    else:  # importing rich would take longer than checking the spec did
        print("".join(text for text, _ in pieces), file=stream)


def full(diagnostic: Diagnostic) -> Styled:
    colour, related = _COLOURS[diagnostic.severity], diagnostic.related
    margin = len(str(max(diagnostic.location.line, related.line if related else 0)))
    return [
        (f"{diagnostic.severity}[{diagnostic.code}]", colour),
        (f": {one_line(diagnostic.message)}\n", "bold"),
        *_excerpt(diagnostic.location, margin, "-->", "^", colour),
        *(_excerpt(related, margin, ":::", "-", _GUTTER) if related else ()),
        ("help", "bold cyan"),
        (f": {one_line(diagnostic.fix)}\n", ""),
    ]


def concise(diagnostic: Diagnostic) -> Styled:
    return [
        (f"{one_line(str(diagnostic.location))}: ", "bold"),
        (f"{diagnostic.severity}[{diagnostic.code}]", _COLOURS[diagnostic.severity]),
        (one_line(f" {diagnostic.message} {diagnostic.fix}"), ""),
    ]


def github(diagnostic: Diagnostic) -> Styled:
    at = diagnostic.location
    properties = {"title": diagnostic.code, "file": at.path}
    if at.line:
        span = {"line": at.line, "col": at.column, "endLine": at.line, "endColumn": at.column + at.width}
        properties |= {key: str(value) for key, value in span.items()}
    listed = ",".join(f"{key}={_escape(value, '%:,')}" for key, value in properties.items())
    return [(f"::{diagnostic.severity} {listed}::{_escape(diagnostic.message)}%0A{_escape(diagnostic.fix)}", "")]


def as_data(diagnostic: Diagnostic) -> dict[str, Any]:
    def place(at: Location) -> dict[str, Any]:
        return {"file": at.path, "line": at.line, "column": at.column, "width": at.width, "source": at.source}

    return {
        "code": diagnostic.code,
        "severity": diagnostic.severity,
        "message": diagnostic.message,
        "fix": diagnostic.fix,
        **place(diagnostic.location),
        "related": diagnostic.related and place(diagnostic.related),
    }


def one_line(text: str) -> str:
    return plain(text).replace("\n", "\\n")


def _excerpt(at: Location, margin: int, arrow: str, mark: str, colour: str) -> Styled:
    pieces = [(f"{'':{margin}}{arrow} ", _GUTTER), (f"{one_line(str(at))}\n", "")]
    if not at.line:
        return pieces
    column = at.column - 1
    start = max(0, column - _BEFORE) if len(at.source) > _WIDTH else 0
    line = at.source[start : start + _WIDTH]
    before, marked = line[: column - start], line[column - start :][: at.width]
    lead, tail = "…" * bool(start), "…" * (len(at.source) > start + _WIDTH)
    return [
        *pieces,
        (f"{'':{margin}} |\n{at.line:{margin}} | ", _GUTTER),
        (f"{lead}{_shown(line)}{tail}\n", ""),
        (f"{'':{margin}} | ", _GUTTER),
        (f"{'':{_cells(lead + before)}}{mark * max(1, _cells(marked))}\n", colour),
    ]


def _shown(text: str) -> str:
    return plain(text).replace("\t", "    ")


def _cells(text: str) -> int:
    """The columns that a text takes in a terminal."""
    visible = [character for character in _shown(text) if unicodedata.category(character) not in ("Mn", "Me", "Cf")]
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in visible)


def _escape(text: str, special: str = "%") -> str:
    return "".join(f"%{ord(character):02X}" if character in special else character for character in one_line(text))
