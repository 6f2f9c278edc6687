"""Reads the range that a marker names, and finds it in the original text."""

from __future__ import annotations

import re
from typing import NamedTuple

from assembler.select.kinds import records
from assembler.select.markup import TEXT_SUFFIX, readable_text
from assembler.select.numbering import line_offset

_NUMBER = r"\d{1,3}(?:,\d{3}){1,3}(?!\d)|\d{1,12}(?!\d)"
_ENDS = rf"(?P<first>{_NUMBER})(?:\s*(?:-|\u2013|\.\.|:|to)\s*(?P<last>{_NUMBER}|end|$))?"
_NAMED = re.compile(rf"\b(?P<unit>line|character|item)s?\s*{_ENDS}")
_BARE = re.compile(_ENDS)
_PATH = re.compile(r" in (/.*?)(?: (?:were )?left out|; \w+ id: |; id: |$)")
_LONGEST_RANGE = 2000  # characters, which is room for a whole marker with a deep path
_REMEDY = 'Give one as a note does, such as "lines 10-200" or "characters 5-900".'


class RangeError(ValueError):
    """The range names no part of the text. The message is written for the model that asked."""


class Part(NamedTuple):
    """What a range holds."""

    text: str
    label: str  # the range as a marker would name it


def part_of(text: str, name: str, wanted: object) -> Part:
    """The part of the item `name` that a range names. A range that runs past the end stops there."""
    words = str(wanted)[:_LONGEST_RANGE].strip()
    match = _NAMED.search(words.lower()) or _BARE.fullmatch(words.lower())
    if match is None:
        raise RangeError(f"There is no range {words!r} in {name}. {_REMEDY}")
    unit = match.groupdict().get("unit", "line")
    located = _PATH.search(words)
    path = located[1] if located else ""
    where = f" in {path}" if path else ""
    text, path = _past_pages(text, name, path)
    if path and unit != "item":
        text = _string_at(text, name, path)

    lines = _lines(text)
    # Where the lines show their numbers, a range means those.
    offset = line_offset(text) if unit == "line" else 0
    total = len(lines) + offset if unit == "line" else len(text)
    if unit == "item":
        total = records.item_count(text, path)
        if not total:
            raise RangeError(f"There is no list of items in {path or name}. {_REMEDY}")
    first = int(match["first"].replace(",", ""))
    if match["last"] is None:
        last = first
    elif match["last"] in ("end", ""):
        last = total
    else:
        last = min(total, int(match["last"].replace(",", "")))
    if not 1 + offset <= first <= last <= total:
        raise RangeError(f"There is no range {match[0]!r} in {name}. It has {unit}s {1 + offset} to {total}{where}.")

    label = f"{unit} {first}" if first == last else f"{unit}s {first}-{last}"
    label += where
    if unit == "item":
        return Part(records.items(text, first, last, path) or "", label)
    if unit == "line":
        return Part("".join(lines[first - offset - 1 : last - offset]), label)
    return Part(text[first - 1 : last], label)


def _past_pages(text: str, name: str, path: str) -> tuple[str, str]:
    """The readable text of the last page that a path leads through, and the rest of the path."""
    # Straight after a slash, the suffix is a key, which is common in JSON that was made from XML.
    *pages, rest = re.split(rf"(?<!/){TEXT_SUFFIX}(?=/|$)", path)
    for page in pages:
        text = readable_text(_string_at(text, name, page))
    return text, rest


def _string_at(text: str, name: str, path: str) -> str:
    string = records.string_at(text, path)
    if string is None:
        raise RangeError(f"There is no text in {path} of {name}. {_REMEDY}")
    return string


def _lines(text: str) -> list[str]:
    """Only a line feed ends a line, as in editors and in markers."""
    return re.findall(r"[^\n]*\n|[^\n]+", text)
