"""Finds the JSON in a text, and its parts as they were spelled. A path is a JSON Pointer, such as /data/orders."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

WRAPPING = 600  # characters that may stand before the records, and after them

_STRING = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"'
_UNSPACED = re.compile(rf'(?:{_STRING}|[^\s"]++)++', re.DOTALL)
_OPENING = re.compile(r"(?:^[\ufeff \t]*|[>:] ?)([\[{])", re.MULTILINE)
_NEXT_VALUE = re.compile(r"\s*(?=[\[{])")
# Python refuses to read a very long integer. Values are only compared, never written, so floats will do.
_DECODER = json.JSONDecoder(parse_int=float, strict=False)

_PYTHON_OPENING = re.compile(r"\s*(?:\[\s*)*[\[{]\s*'")
# Only the escapes that `repr` writes are read, as Python warns about unknown ones.
_PYTHON_ESCAPE = r"""\\[\\'"nrtxuU]"""
_PYTHON_VALUE = re.compile(
    rf"""'(?:[^'\\\n]|{_PYTHON_ESCAPE})*+'|"(?:[^"\\\n]|{_PYTHON_ESCAPE})*+"|\b(?:True|False|None)\b|['"]"""
)
_PYTHON_NOTE = "[These Python values are shown as JSON.]\n"


class JsonText(NamedTuple):
    """JSON, and the few lines around it."""

    before: str
    body: str  # with no white space between its tokens
    after: str
    is_stream: bool  # The values followed one another, as in JSON Lines, and `body` is a list of them.


def decode(text: str, start: int = 0) -> tuple[Any, int]:
    """The value that starts at an offset, and the offset of its end."""
    return _DECODER.raw_decode(text, start)


def read(text: str) -> JsonText | None:
    """The JSON that makes up nearly all of a text, if any does."""
    return _read_json(text) or _read_python(text)


def _read_python(text: str) -> JsonText | None:
    """Lists and dicts as `str` writes them, which is how many tools give their result."""
    if not _PYTHON_OPENING.match(text):
        return None
    try:
        document = _read_json(_PYTHON_VALUE.sub(_as_json, text))
    except (SyntaxError, ValueError):
        return None
    # Text around the values would have been respelled too.
    if not document or document.before.strip() or document.after.strip():
        return None
    return document._replace(before=_PYTHON_NOTE)


def _as_json(value: re.Match[str]) -> str:
    """A quote that opens no whole string is a syntax error, which ends the reading."""
    return json.dumps(ast.literal_eval(value[0]), ensure_ascii=False)


def _read_json(text: str) -> JsonText | None:
    position = 0
    while True:
        opening = _OPENING.search(text, position, WRAPPING)
        if not opening:
            return None
        start = opening.start(1)
        values, end = _values(text, start)
        if end - start > len(text) // 2 and len(text) - end <= WRAPPING:
            break
        position = max(end, opening.end())

    body = ",".join(["".join(_UNSPACED.findall(value)) for value in values])
    is_stream = len(values) > 1
    if is_stream:
        body = f"[{body}]"
    return JsonText(before=text[:start], body=body, after=text[end:], is_stream=is_stream)


def step(name: str) -> str:
    """What a key or an index adds to a path."""
    return "/" + name.replace("~", "~0").replace("/", "~1")


def step_by_place(place: int) -> str:
    """The step to a member by its place, counted from 1 as items are."""
    return f"/#{place}"


def items(text: str, first: int, last: int, path: str = "") -> str | None:
    """Members `first` to `last`, counted from 1, of the list or mapping at a path. None if any is not there."""
    found = _find_container(text, path)
    if not found or not 1 <= first <= last <= len(text):
        return None
    document, start = found
    body = document.body
    members = [body[member.start : member.end] for member in islice(_members(body, start), first - 1, last)]
    if len(members) <= last - first:
        return None
    if document.is_stream and start == 0:
        return "\n".join(members)
    return enclose(body[start], members)


def item_count(text: str, path: str) -> int:
    """How many members the list or mapping at a path has, or 0 if there is none."""
    found = _find_container(text, path)
    if not found:
        return 0
    document, start = found
    return sum(1 for _ in _members(document.body, start))


def string_at(text: str, path: str) -> str | None:
    """The string at a path, which the markers inside it count from. None if there is no such string."""
    found = _find(text, path)
    if not found:
        return None
    document, start = found
    if document.body[start] != '"':
        return None
    return str(decode(document.body, start)[0])


def enclose(bracket: str, members: list[str]) -> str:
    """A list or a mapping of these members."""
    closing = "]" if bracket == "[" else "}"
    return bracket + ",".join(members) + closing


def _values(text: str, start: int) -> tuple[list[str], int]:
    """The lists and mappings that follow one another from an offset, and where the last one ends."""
    values: list[str] = []
    end = start
    while True:
        space = _NEXT_VALUE.match(text, end)
        if not space:
            return values, end
        try:
            end = decode(text, space.end())[1]
        except (ValueError, RecursionError):
            return values, end
        values.append(text[space.end() : end])


class _Member(NamedTuple):
    name: str
    start: int  # of its key, if it has one
    value_start: int
    end: int


def _members(body: str, start: int) -> Iterator[_Member]:
    bracket = body[start]
    if bracket not in "[{" or body[start + 1] in "]}":
        return
    end = start
    number = 0
    while body[end] not in "]}":
        member_start = end + 1
        value_start = member_start
        name = str(number)
        if bracket == "{":
            name, colon = decode(body, member_start)
            value_start = colon + 1
        end = decode(body, value_start)[1]
        yield _Member(name=name, start=member_start, value_start=value_start, end=end)
        number += 1


def _member(body: str, start: int, wanted: str) -> _Member | None:
    is_by_place = re.fullmatch(r"/#\d+", wanted)
    for place, member in enumerate(_members(body, start), start=1):
        if wanted == (step_by_place(place) if is_by_place else step(member.name)):
            return member
    return None


def _find(text: str, path: str) -> tuple[JsonText, int] | None:
    """The offset of the value at a path, and the JSON that it is in. A path leads on into a string that holds JSON."""
    document = read(text)
    if not document:
        return None
    body = document.body
    start = 0
    while path:
        if body[start] == '"':
            return _find(decode(body, start)[0], path)
        wanted = "/" + path[1:].partition("/")[0]
        member = _member(body, start, wanted)
        if not member:
            return None
        start = member.value_start
        path = path[len(wanted) :]
    return document, start


def _find_container(text: str, path: str) -> tuple[JsonText, int] | None:
    found = _find(text, path)
    if not found:
        return None
    document, start = found
    if document.body[start] == '"':
        return _find(decode(document.body, start)[0], "")
    return found
