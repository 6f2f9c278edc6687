"""Memory files: the agent's lasting notes, as a Markdown list of `- key: value` that people may edit too."""

from __future__ import annotations

import os
import re
import shutil
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from assembler.errors import AssemblerError, InputError
from assembler.plain import mend
from assembler.spec import Entry, templates

_EXPRESSION = re.compile(r"\{\{-?(.*?)-?\}\}", re.DOTALL)
# One name, on any system: no separator or drive, no hidden file, and no ending that Windows would trim away.
_SAFE_NAME = re.compile(r"(?![. ])[^/\\:\x00-\x1f\ud800-\udfff]{1,200}(?<![. ])")


def locate(entry: Entry, values: Mapping[str, Any]) -> str:
    def name(found: re.Match[str]) -> str:
        value = templates.evaluate(found[1], values)
        if (
            isinstance(value, bool)
            or not isinstance(value, str | int | uuid.UUID)
            or not _SAFE_NAME.fullmatch(str(value))
        ):
            raise InputError(
                f"The memory path {entry.value!r} cannot take {value!r:.60} for `{found[1].strip()}`. Pass one plain "
                "name, such as an id: not empty, with no slash or colon, and with no dot at either end."
            )
        return str(value)

    return os.path.join(entry.folder, _EXPRESSION.sub(name, entry.value))


def read(path: str) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except (OSError, UnicodeError) as error:
        raise InputError(f"The memory file {path} cannot be read: {error}. It must be readable UTF-8 text.") from error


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
        file.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(file.with_name(f".{file.name}.lock")):
            text = read(path)
            text += "\n" if text and not text.endswith("\n") else ""
            old = re.search(rf"^- {re.escape(key)}:(?: .*)?\n(?:\n*  .*\n)*", text, re.MULTILINE)
            with draft.open("w", encoding="utf-8") as output:
                if file.exists():
                    shutil.copymode(file, draft)
                output.write(text[: old.start()] + note + text[old.end() :] if old else text + note)
                output.flush()
                os.fsync(output.fileno())
            draft.replace(file)
    except OSError as error:
        raise AssemblerError(f"The memory file {path} cannot be written: {error}. Check its permissions.") from error
