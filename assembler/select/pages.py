"""Answers the fetch tool: one page of a shed text or of a range of it, or the passages that match a query."""

from __future__ import annotations

from collections.abc import Iterator

from assembler.select.kinds import prose
from assembler.select.ranges import RangeError, part_of
from assembler.select.request import CutRequest, pointer
from assembler.select.sentences import pieces
from assembler.values.text import Count

_FOOTER_TOKENS = 40
_SHRINKING = 0.95  # a page that was too large aims a little under the limit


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
