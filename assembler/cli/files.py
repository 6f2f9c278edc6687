"""The files that the commands read and write."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import Misuse
from assembler.cli.terminal import plain
from assembler.errors import InputError

if TYPE_CHECKING:
    from assembler.debug.logs.reading import Log
    from assembler.replay.recordings import Recording

TRANSCRIPT_HELP = "a transcript of Claude Code, Codex or pi, or messages as JSON or YAML; - for standard input"

_LOG_START = re.compile(rb'^\W{0,3}\{"version": ?\d+, ?"time"')  # with room for a byte order mark


def read(path: str, schema: Mapping[str, Any] | None = None) -> Any:
    """The data in a JSON, YAML or JSON Lines file."""
    from assembler.spec.loading.data_files import read_data

    text = read_text(path)
    if not path.lower().endswith(".jsonl"):
        return read_data(text, display_name(path), schema)
    lines = enumerate(text.split("\n"), start=1)
    return [read_data(line, f"Line {number} of {path}") for number, line in lines if line.strip()]


def read_text(path: str) -> str:
    """The text of a file, or of standard input if the path is a dash."""
    from assembler.spec.loading.data_files import clean

    data = _read_bytes(path)
    try:
        return clean(data.decode())
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{display_name(path)} is not UTF-8 text (line {line}). Save it as UTF-8.") from None


def read_recording(path: str) -> Recording:
    """The conversation in a file, or on standard input if the path is a dash."""
    from assembler.replay.recordings import parse_recording

    return parse_recording(_read_bytes(path), name=display_name(path))


def _read_bytes(path: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise Misuse(f"{path} cannot be read: {error.strerror}. Check the path.") from None


def display_name(path: str) -> str:
    """What a message calls a path, at the start of a sentence."""
    if path == "-":
        return "Standard input"
    return path


def log_of(source: str) -> Log | None:
    """The log that an argument names as LOG or LOG:LINE, or None if it names a spec or a data file."""
    from assembler.debug.logs.reading import Log

    path, colon, line = source.rpartition(":")
    if colon and re.fullmatch(r"[0-9]{1,12}", line) and not Path(source).exists():
        return Log(path, line=int(line))
    if not Path(source).is_file():
        return None
    with open(source, "rb") as file:
        start = file.read(200)
    if source.lower().endswith((".jsonl", ".log")) or _LOG_START.search(start):
        return Log(source)
    return None


def write_page(path: str, page: str) -> None:
    """Save an HTML page, and say so on standard error, which leaves standard output to the command."""
    file = Path(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(page, encoding="utf-8")
    print(f"Wrote {plain(path)}.", file=sys.stderr)
