"""Memory files: the agent's lasting notes, as a Markdown list of `- key: value` that people may edit too."""

from __future__ import annotations

import os
import re
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from assembler.errors import AssemblerError, InputError
from assembler.sources import templates
from assembler.values.plain import mend, plain, type_and_size
from assembler.values.spec import Entry

_EXPRESSION = re.compile(r"\{\{-?(.*?)-?\}\}", re.DOTALL)
# One name, on any system: no separator or drive, no hidden file, and no ending that Windows would trim away.
_SAFE_NAME = re.compile(r"(?![. ])[^/\\:\x00-\x1f\ud800-\udfff]{1,200}(?<![. ])")

_OWNER_ONLY = 0o600
_OWNER_ONLY_FOLDER = 0o700


def locate(entry: Entry, values: Mapping[str, Any]) -> str:
    """The path of an entry's memory file. An input can fill in a name, but cannot lead to another folder."""

    def fill_in(match: re.Match[str]) -> str:
        expression = match[1]
        where = f"`{expression.strip()}`"
        value = templates.evaluate(expression, values)
        if type(value) is int:
            # This refuses an integer that is too long to write.
            value = plain(value, where)
        if not _is_safe_name(value):
            raise InputError(
                f"The memory path {entry.value!r} cannot take this value, {type_and_size(value)}, for {where}. "
                "Pass one plain name, such as an id: 1 to 200 characters, with no slash or colon, "
                "and with no dot at either end."
            )
        return str(value)

    relative_path = _EXPRESSION.sub(fill_in, entry.value)
    return os.path.join(entry.folder, relative_path)


def read(path: str, name: str = "of the spec") -> str:
    """The notes in a file, or no text if there is no file yet.

    Errors call the file `name` and are not chained, because its path holds an input and its bytes hold notes.
    """
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except OSError as error:
        reason = _reason(error)
    except UnicodeDecodeError as error:
        reason = f"byte {error.start:,} is not UTF-8"
    raise InputError(f"The memory file {name} cannot be read: {reason}. It must be readable UTF-8 text.")


def remember(path: str, key: str, value: str) -> None:
    """Replace the note with this key, or add one. Readers see the old file or the new, and no writer loses a note."""
    from filelock import FileLock

    key = _clean_key(key)
    if not key:
        raise InputError("A note needs a key. Pass a short name for it.")

    file = Path(path).resolve()
    try:
        _make_folders(file)
        with FileLock(file.with_name(f".{file.name}.lock"), mode=_OWNER_ONLY):
            notes = _with_note(read(path), key=key, value=value)
            _write_atomically(file, notes)
    except OSError as error:
        reason = _reason(error)
    else:
        return
    raise AssemblerError(f"The memory file of the spec cannot be written: {reason}. Check its permissions.")


def _is_safe_name(value: Any) -> bool:
    if isinstance(value, bool) or not isinstance(value, str | int | uuid.UUID):
        return False
    return _SAFE_NAME.fullmatch(str(value)) is not None


def _clean_key(key: str) -> str:
    """The key on one line and with no ": " of its own, so that no key reads as another."""
    one_line = " ".join(mend(key).split())
    return one_line.replace(": ", ":\N{NO-BREAK SPACE}")


def _with_note(notes: str, *, key: str, value: str) -> str:
    """The notes with one replaced or added. A note's later lines are indented under its first."""
    indented = "\n  ".join(mend(value).splitlines())
    note = f"- {key}: {indented}\n"
    if notes and not notes.endswith("\n"):
        notes += "\n"

    first_line = rf"^- {re.escape(key)}:(?: .*)?\n"
    later_lines = r"(?:\n*  .*\n)*"
    # A note that is replaced moves to the end, because the last notes stay when memory outgrows its room.
    return re.sub(first_line + later_lines, "", notes, count=1, flags=re.MULTILINE) + note


def _make_folders(file: Path) -> None:
    # With `parents=True`, only the last folder would get the mode.
    for folder in reversed(file.parents):
        if not folder.is_dir():
            folder.mkdir(mode=_OWNER_ONLY_FOLDER, exist_ok=True)


def _write_atomically(file: Path, text: str) -> None:
    draft = file.with_name(f".{file.name}.new")
    # A draft that a killed writer left behind would keep its old mode.
    draft.unlink(missing_ok=True)
    with open(draft, "x", encoding="utf-8", opener=_open_for_owner) as output:
        output.write(text)
        output.flush()
        os.fsync(output.fileno())
    draft.replace(file)


def _open_for_owner(path: str, flags: int) -> int:
    return os.open(path, flags, _OWNER_ONLY)


def _reason(error: OSError) -> str:
    """What the system says of the error, without the path."""
    if error.errno:
        return os.strerror(error.errno)
    return type(error).__name__
