"""Answers the fetch tool: one page of a shed text, or the passages of it that match a query."""

from __future__ import annotations

from collections.abc import Iterator

from assembler.select.excerpt import Focus, boundary, excerpt, pointer
from assembler.select.words import lowered, terms
from assembler.values.text import Count

_FOOTER_TOKENS = 40


def page_of(text: str, name: str, *, page: object, query: object, most: int, count: Count) -> str:
    """At most `most` tokens. The model chose `page` and `query`, so they may be anything."""
    if count(text) <= most and page in (1, "1", None):
        return text
    if query:
        phrase, lower = lowered(str(query)).strip(), lowered(text)
        if wanted := [term for term in dict.fromkeys((phrase, *terms(phrase))) if term and term in lower]:
            return excerpt(text, most, count, Focus(wanted, fills=False), pointer(name, False))
        return f"[Nothing in {name} matched {str(query)[:200]!r}. It can be read by page.]"
    pages = [text] if count(text) <= most else list(_pages(text, most - _FOOTER_TOKENS - count(name), count))
    number = str(1 if page is None else page).removesuffix(".0")
    if not (number.isdecimal() and len(number) < 10 and 1 <= int(number) <= len(pages)):
        return f"[There is no page {number[:20]} of {name}. It has pages 1 to {len(pages)}.]"
    return f"{pages[int(number) - 1]}\n[That was page {number} of {len(pages)} of {name}.]"


def _pages(text: str, most: int, count: Count) -> Iterator[str]:
    """Slices that join to the text."""
    start, usual = 0, max(1, len(text) * most // count(text))
    while start < len(text):
        length = usual
        while True:
            end = max(start + 1, boundary(text, start + length, length // 4))
            if (tokens := count(text[start:end])) <= most or end == start + 1:
                break
            length = (end - start) * most * 19 // (tokens * 20)
        yield text[start:end]
        start = end
