"""Reads a file whose path holds an input. Its text is never a template."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from assembler.errors import InputError
from assembler.sources.memory import filled_path, locate
from assembler.values.spec import Entry


def read_chosen_file(entry: Entry, values: Mapping[str, Any]) -> str:
    """The file's text. Errors are not chained, because the path holds an input."""
    path = locate(entry, filled_path(entry, values))
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        names = ", ".join(f"`{name}`" for name in sorted(entry.uses))
        problem = f"does not exist for this value of {names}. Create it, or leave the entry out with `when`"
    except OSError as error:
        problem = f"cannot be read: {error.strerror}. It must be a readable file"
    except UnicodeDecodeError as error:
        problem = f"is not UTF-8 at byte {error.start:,}. Save it as UTF-8"
    raise InputError(f"The file {entry.value!r} {problem}.")
