"""Answers the fetch tool: one page of a shed text, or the passages of it that match a query."""

from __future__ import annotations

from collections.abc import Iterator

from assembler.select.excerpt import Focus, boundary, excerpt, pointer
from assembler.select.ranges import RangeError, part_of
from assembler.select.words import lowered, terms
from assembler.values.text import Count

_FOOTER_TOKENS = 40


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
        phrase, lower = lowered(str(query)).strip(), lowered(text)
        if wanted := [term for term in dict.fromkeys((phrase, *terms(phrase))) if term and term in lower]:
            return excerpt(text, max_tokens, count, Focus(wanted, fills=False), pointer(name, False))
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


def _pages(text: str, most: int, count: Count) -> Iterator[str]:
    """Slices that join to the text."""
    start, usual = 0, max(1, len(text) * most // max(1, count(text)))
    while start < len(text):
        length = usual
        while True:
            end = max(start + 1, boundary(text, start + length, length // 4))
            if (tokens := count(text[start:end])) <= most or end == start + 1:
                break
            length = (end - start) * most * 19 // (tokens * 20)
        yield text[start:end]
        start = end
