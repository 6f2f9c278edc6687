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
    def name(found: re.Match[str]) -> str:
        value = templates.evaluate(found[1], values)
        if type(value) is int:
            value = plain(value, f"`{found[1].strip()}`")
        if (
            isinstance(value, bool)
            or not isinstance(value, str | int | uuid.UUID)
            or not _SAFE_NAME.fullmatch(str(value))
        ):
            raise InputError(
                f"The memory path {entry.value!r} cannot take this value, {type_and_size(value)}, for "
                f"`{found[1].strip()}`. Pass one plain name, such as an id: 1 to 200 characters, with no slash or "
                "colon, and with no dot at either end."
            )
        return str(value)

    return os.path.join(entry.folder, _EXPRESSION.sub(name, entry.value))


def read(path: str, name: str = "of the spec") -> str:
    """Errors call the file `name` and are not chained, because its path holds an input and its bytes hold notes."""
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

    # One line, with no ": " of its own, so that no key reads as another.
    key = " ".join(mend(key).split()).replace(": ", ":\N{NO-BREAK SPACE}")
    if not key:
        raise InputError("A note needs a key. Pass a short name for it.")
    note = f"- {key}: " + "\n  ".join(mend(value).splitlines()) + "\n"
    file = Path(path).resolve()
    draft = file.with_name(f".{file.name}.new")
    try:
        for folder in reversed(file.parents):  # `parents=True` would give the mode to the last one only
            if not folder.is_dir():
                folder.mkdir(mode=_OWNER_ONLY_FOLDER, exist_ok=True)
        with FileLock(file.with_name(f".{file.name}.lock"), mode=_OWNER_ONLY):
            text = read(path)
            text += "\n" if text and not text.endswith("\n") else ""
            old = re.search(rf"^- {re.escape(key)}:(?: .*)?\n(?:\n*  .*\n)*", text, re.MULTILINE)
            draft.unlink(missing_ok=True)  # one that a killed writer left would keep its old mode
            with open(draft, "x", encoding="utf-8", opener=_open_for_owner) as output:
                output.write(text[: old.start()] + note + text[old.end() :] if old else text + note)
                output.flush()
                os.fsync(output.fileno())
            draft.replace(file)
    except OSError as error:
        reason = _reason(error)
    else:
        return
    raise AssemblerError(f"The memory file of the spec cannot be written: {reason}. Check its permissions.")


def _open_for_owner(path: str, flags: int) -> int:
    return os.open(path, flags, _OWNER_ONLY)


def _reason(error: OSError) -> str:
    """What the system says of the error, without the path."""
    return os.strerror(error.errno) if error.errno else type(error).__name__
