"""What a recorded reply may have taken from the conversation: lines, values, paths and names."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from assembler.values.messages import Message

_LEAST_LINE = 30  # A shorter line, such as `return None`, is as likely to be written afresh as copied.
_LEAST_NAME = 5
_GUTTER = re.compile(r"^\s*\d+[\t:|]|^[+-](?=\s)")  # a line number, or a diff's sign
_IMPORT = re.compile(r"(from \S+ )?import ")  # Such a line follows from its names.
_FENCED = re.compile(r"^```.*?\n(.*?)^```", re.MULTILINE | re.DOTALL)
_TOKEN = re.compile(r"[\w@./-]{5,200}", re.ASCII)
_FILE = re.compile(r"[\w./-]*/[\w.-]*\w\.[a-z]\w{,4}|[\w./-]*/\w[\w.-]+/\w[\w.-]+", re.ASCII)
_WHOLE = re.compile(r"[\w.-]+@\w[\w.-]+|\d[\d./-]{4,}", re.ASCII)  # an address, an amount or a date
_NAME = re.compile(r"[^\W_]_+[^\W_]|[a-z][A-Z]")
_ID = re.compile(r"\d.*\d.*\d")  # Fewer digits are found in common words, such as utf-8 and int64.
_VALUE = re.compile(r"[A-Z\d]")


class Use(NamedTuple):
    """Something that a reply wrote, and that it would have had to read first."""

    kind: Literal["line", "quote", "value", "path", "name"]  # A quote is a line that an edit must match.
    text: str
    within: tuple[Use, ...] = ()  # These count in its place, if the conversation does not have it whole.


def uses_in(message: Message) -> Iterator[Use]:
    """The uses in a message's calls and in its code blocks, which are how some agents call, and the ids it cites."""
    for call in message.calls:
        for key, argument in _arguments(call.arguments):
            yield from _in_argument(argument, is_quote=key.startswith("old"))
    for code in _FENCED.findall(message.text):
        yield from _in_argument(code, is_quote=False)
    for use in _names(_FENCED.sub("", message.text)):
        if _ID.search(use.text):
            yield use


def _arguments(arguments: str) -> list[tuple[str, str]]:
    """Each value of a call's arguments, after its key."""
    try:
        return list(_leaves("", json.loads(arguments, parse_float=str)))
    except (ValueError, RecursionError):
        return [("", arguments)]  # The tool takes free text.


def _leaves(key: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, child in value.items():
            yield from _leaves(name, child)
    elif isinstance(value, list):
        for child in value:
            yield from _leaves(key, child)
    elif type(value) in (str, int):
        yield key, str(value)


def _in_argument(argument: str, *, is_quote: bool) -> Iterator[Use]:
    lines = [_GUTTER.sub("", line).strip() for line in argument.splitlines()]
    for line in lines:
        names = tuple(_names(line))
        if len(line) >= _LEAST_LINE and " " in line and not _IMPORT.match(line):
            yield Use("quote" if is_quote else "line", line, within=names)
        elif len(lines) == 1 and len(line) >= _LEAST_NAME and _VALUE.match(line):
            yield Use("value", line, within=names)
        else:
            yield from names


def _names(text: str) -> Iterator[Use]:
    for match in _TOKEN.findall(text):
        token = match.lstrip(".-@").rstrip("./-@")
        if _WHOLE.fullmatch(token):
            yield Use("value", token)
        elif "/" in token and _FILE.fullmatch(token):
            yield Use("path", token.lstrip("/"))
        else:
            for name in re.split(r"[./@]", token):
                if len(name) >= _LEAST_NAME and (_NAME.search(name) or _ID.search(name)):
                    yield Use("name", name)
