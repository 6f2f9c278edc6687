"""Reads a file whose path holds an input. Its text is never a template."""

from __future__ import annotations

import glob
from collections.abc import Mapping
from typing import Any

from assembler.errors import InputError
from assembler.sources.memory import EXPRESSION, filled_path, is_safe_name, locate
from assembler.values.spec import Entry, Input

_ANY_NAME = "[!.]*"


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


def path_globs(entry: Entry, inputs: Mapping[str, Input]) -> list[str]:
    """Globs that together match every file that the entry's path can name."""
    start, *rest = EXPRESSION.split(entry.value)
    globs = [glob.escape(start)]
    for expression, literal in zip(rest[::2], rest[1::2], strict=True):
        names = _name_globs(inputs.get(expression.strip()))
        globs = [before + name + glob.escape(literal) for before in globs for name in names]
    return globs


def _name_globs(declared: Input | None) -> list[str]:
    """Only an expression that is just an input, and has an `enum`, is known to take fewer than all names."""
    schema = declared.schema if declared else None
    # Older drafts of JSON Schema ignore whatever stands beside a `$ref`.
    if not schema or "enum" not in schema or "$ref" in schema:
        return [_ANY_NAME]
    return [glob.escape(str(choice)) for choice in schema["enum"] if is_safe_name(choice)]
