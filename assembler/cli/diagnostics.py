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
# A long line is shown in part, from a little before the marked column.
_MAX_LINE_LENGTH = 140
_LENGTH_BEFORE_MARK = 60


def show_diagnostics(diagnostics: Iterable[Diagnostic]) -> None:
    """Print diagnostics in full to standard error."""
    for diagnostic in diagnostics:
        write(full(diagnostic), sys.stderr)


def write(pieces: Styled, stream: TextIO) -> None:
    """Print a line, in colour if the stream is a terminal."""
    if stream.isatty() or os.environ.get("FORCE_COLOR"):
        from rich.text import Text

        console(stderr=stream is sys.stderr).print(Text.assemble(*pieces), soft_wrap=True)
    else:  # Importing rich would take longer than checking the spec did.
        print("".join(text for text, _ in pieces), file=stream)


def full(diagnostic: Diagnostic) -> Styled:
    """The message, the marked line of source, and the fix."""
    colour = _COLOURS[diagnostic.severity]
    related = diagnostic.related
    last_line = diagnostic.location.line
    if related:
        last_line = max(last_line, related.line)
    margin = len(str(last_line))
    pieces = [
        (f"{diagnostic.severity}[{diagnostic.code}]", colour),
        (f": {one_line(diagnostic.message)}\n", "bold"),
    ]
    pieces += _excerpt(diagnostic.location, margin=margin, arrow="-->", mark="^", colour=colour)
    if related:
        pieces += _excerpt(related, margin=margin, arrow=":::", mark="-", colour=_GUTTER)
    pieces += [("help", "bold cyan"), (f": {one_line(diagnostic.fix)}\n", "")]
    return pieces


def concise(diagnostic: Diagnostic) -> Styled:
    """The place, the message and the fix on one line."""
    return [
        (f"{one_line(str(diagnostic.location))}: ", "bold"),
        (f"{diagnostic.severity}[{diagnostic.code}]", _COLOURS[diagnostic.severity]),
        (one_line(f" {diagnostic.message} {diagnostic.fix}"), ""),
    ]


def github(diagnostic: Diagnostic) -> Styled:
    """A workflow command, which GitHub shows beside the line."""
    location = diagnostic.location
    properties: dict[str, str | int] = {"title": diagnostic.code, "file": location.path}
    if location.line:
        properties["line"] = location.line
        properties["col"] = location.column
        properties["endLine"] = location.line
        properties["endColumn"] = location.column + location.width
    listed = ",".join(f"{key}={_escape_property(str(value))}" for key, value in properties.items())
    message = f"{_escape(diagnostic.message)}%0A{_escape(diagnostic.fix)}"
    return [(f"::{diagnostic.severity} {listed}::{message}", "")]


def as_data(diagnostic: Diagnostic) -> dict[str, Any]:
    """The diagnostic as plain JSON data."""
    related = None
    if diagnostic.related:
        related = _location_data(diagnostic.related)
    return {
        "code": diagnostic.code,
        "severity": diagnostic.severity,
        "message": diagnostic.message,
        "fix": diagnostic.fix,
        **_location_data(diagnostic.location),
        "related": related,
    }


def one_line(text: str) -> str:
    """The text with its line breaks and control characters made visible."""
    return plain(text).replace("\n", "\\n")


def _location_data(location: Location) -> dict[str, Any]:
    return {
        "file": location.path,
        "line": location.line,
        "column": location.column,
        "width": location.width,
        "source": location.source,
    }


def _excerpt(location: Location, *, margin: int, arrow: str, mark: str, colour: str) -> Styled:
    blank = " " * margin
    pieces = [(f"{blank}{arrow} ", _GUTTER), (f"{one_line(str(location))}\n", "")]
    if not location.line:
        return pieces

    column = location.column - 1
    start = 0
    if len(location.source) > _MAX_LINE_LENGTH:
        start = max(0, column - _LENGTH_BEFORE_MARK)
    end = start + _MAX_LINE_LENGTH
    line = location.source[start:end]
    before = line[: column - start]
    marked = line[column - start :][: location.width]
    if start > 0:
        line = f"…{line}"
        before = f"…{before}"
    if end < len(location.source):
        line = f"{line}…"

    indent = " " * _cells(before)
    underline = mark * max(1, _cells(marked))
    return [
        *pieces,
        (f"{blank} |\n{location.line:{margin}} | ", _GUTTER),
        (f"{_shown(line)}\n", ""),
        (f"{blank} | ", _GUTTER),
        (f"{indent}{underline}\n", colour),
    ]


def _shown(text: str) -> str:
    return plain(text).replace("\t", "    ")


def _cells(text: str) -> int:
    """The columns that a text takes in a terminal."""
    return sum(_character_cells(character) for character in _shown(text))


def _character_cells(character: str) -> int:
    if unicodedata.category(character) in ("Mn", "Me", "Cf"):
        return 0
    if unicodedata.east_asian_width(character) in ("W", "F"):
        return 2
    return 1


def _escape(text: str) -> str:
    return one_line(text).replace("%", "%25")


def _escape_property(text: str) -> str:
    return _escape(text).replace(":", "%3A").replace(",", "%2C")
