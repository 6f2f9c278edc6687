"""Answers the fetch tool: one page of a shed text or of a range of it, or the passages that match a query."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from assembler.select import json_source
from assembler.select.cutting import CutRequest
from assembler.select.kinds import prose
from assembler.select.lines import line_offset
from assembler.select.markers import pointer, range_name
from assembler.select.markup import TEXT_SUFFIX, readable_text
from assembler.select.sentences import pieces
from assembler.values.text import Count

_FOOTER_TOKENS = 40
_SHRINKING = 0.95  # a page that was too large aims a little under the limit

_NUMBER = r"\d{1,3}(?:,\d{3}){1,3}(?!\d)|\d{1,12}(?!\d)"
_ENDS = rf"(?P<first>{_NUMBER})(?:\s*(?:-|\u2013|\.\.|:|to)\s*(?P<last>{_NUMBER}|end|$))?"
_NAMED = re.compile(rf"\b(?P<unit>line|character|item)s?\s*{_ENDS}")
_BARE = re.compile(_ENDS)
_PATH = re.compile(r" in (/.*?)(?: (?:were )?left out|; \w+ id: |; id: |$)")
_LONGEST_RANGE = 2000  # characters, which is room for a whole marker with a deep path
_REMEDY = 'Give one as a note does, such as "lines 10-200" or "characters 5-900".'


def page_of(text: str, name: str, *, page: object, query: object, range: object, max_tokens: int, count: Count) -> str:
    """At most `max_tokens`. The model chose `page`, `query` and `range`, so they may be anything."""
    if range not in (None, ""):
        try:
            part = part_of(text, name, range)
        except RangeError as error:
            return f"[{error}]"
        return _page(part.text, f"{part.label} of {name}", page=page, max_tokens=max_tokens, count=count)
    if count(text) <= max_tokens and page in (1, "1", None):
        return text or f"[{name} is empty.]"
    if query:
        passages = prose.search(text, CutRequest(max_tokens, count, pointer(name, False), question=str(query)))
        if passages:
            return passages
        return f"[Nothing in {name} matched {str(query)[:200]!r}. It can be read by page.]"
    return _page(text, name, page=page, max_tokens=max_tokens, count=count)


def _page(text: str, name: str, *, page: object, max_tokens: int, count: Count) -> str:
    """One page, and a footer that says what it was and how to read on."""
    pages = list(_pages(text, max_tokens - _FOOTER_TOKENS - count(name), count))
    asked = str(1 if page is None else page).removesuffix(".0")
    if not (asked.isdecimal() and len(asked) < 10 and 1 <= int(asked) <= len(pages)):
        return f"[There is no page {asked[:20]} of {name}. It has pages 1 to {len(pages)}.]"
    number = int(asked)
    footer = f"That was page {number} of {len(pages)} of {name}."
    if len(pages) == 1:
        footer = f"That was {name}."
    elif number < len(pages):
        footer += f" To read on, repeat the call with page {number + 1}."
    return f"{pages[number - 1]}\n[{footer}]"


def _pages(text: str, max_tokens: int, count: Count) -> Iterator[str]:
    """Slices that join to the text."""
    if count(text) <= max_tokens:
        yield text
        return
    usual_length = len(text) * max_tokens // count(text)
    start = 0
    while start < len(text):
        page = _first_piece(text, start, usual_length)
        while count(page) > max_tokens and len(page) > 1:
            page = _first_piece(text, start, int(len(page) * max_tokens / count(page) * _SHRINKING))
        yield page
        start += len(page)


def _first_piece(text: str, start: int, longest: int) -> str:
    longest = max(1, longest)
    return pieces(text[start : start + longest + 1], longest, prefer_lines=True)[0]


class RangeError(ValueError):
    """The range names no part of the text. The message is written for the model that asked."""


class Excerpt(NamedTuple):
    """What a range holds."""

    text: str
    label: str  # the range as a marker would name it


def part_of(text: str, name: str, wanted: object) -> Excerpt:
    """The part of the item `name` that a range names. A range that runs past the end stops there."""
    words = str(wanted)[:_LONGEST_RANGE].strip()
    match = _NAMED.search(words.lower()) or _BARE.fullmatch(words.lower())
    if match is None:
        raise RangeError(f"There is no range {words!r} in {name}. {_REMEDY}")
    unit = match.groupdict().get("unit", "line")
    located = _PATH.search(words)
    path = located[1] if located else ""
    where = f" in {path}" if path else ""
    text, path = _follow_html(text, name, path)
    if path and unit != "item":
        text = _string_at(text, name, path)

    lines = io.StringIO(text).readlines()  # Only a line feed ends a line, as in editors and in markers.
    # Where the lines show their numbers, a range means those.
    offset = line_offset(text) if unit == "line" else 0
    total = len(lines) + offset if unit == "line" else len(text)
    if unit == "item":
        total = json_source.item_count(text, path)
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

    label = range_name(unit, first, last) + where
    if unit == "item":
        return Excerpt(json_source.items(text, first, last, path) or "", label)
    if unit == "line":
        return Excerpt("".join(lines[first - offset - 1 : last - offset]), label)
    return Excerpt(text[first - 1 : last], label)


def _follow_html(text: str, name: str, path: str) -> tuple[str, str]:
    """Follow a path through each `#text` step. Returns the last page's readable text, and the rest of the path."""
    # Straight after a slash, the suffix is a key, which is common in JSON that was made from XML.
    *pages, rest = re.split(rf"(?<!/){TEXT_SUFFIX}(?=/|$)", path)
    for page in pages:
        text = readable_text(_string_at(text, name, page))
    return text, rest


def _string_at(text: str, name: str, path: str) -> str:
    string = json_source.string_at(text, path)
    if string is None:
        raise RangeError(f"There is no text in {path} of {name}. {_REMEDY}")
    return string
