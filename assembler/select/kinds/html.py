"""HTML, which is cut as the text that a reader of the page sees."""

from __future__ import annotations

import re

from assembler.select import cutting
from assembler.select.cutting import CutRequest
from assembler.select.markers import Markers
from assembler.select.markup import TEXT_SUFFIX, readable_text

ORDER = 30

_SAMPLE = 20_000  # characters
_LONGEST_PREAMBLE = 3  # lines before the markup, beside the headers of a response
_TAGS = "html|head|body|meta|link|script|style|div|span|p|a|ul|ol|li|table|tr|td|h[1-6]|section|article|main|nav"
_TAG = re.compile(rf"(?i)</?(?:{_TAGS})(?:\s[^<>]*)?>")
_OPENING = re.compile(rf"(?im)^(?:<output>)?[ \t\ufeff]*(?:<\?xml[^<>]*>)?<(!doctype html|!--|{_TAGS})(?=[\s>])")
_HEADER = re.compile(r"HTTP/|[\w-]+: |[<>*] |\s*$|\s*(?:% Total|Dload|\d+ +\d)")
_FEWEST_TAGS = 10
_MOST_CHARACTERS_TO_A_TAG = 600
_LONGEST_EPILOGUE = 500  # characters
# Markdown may open with tags, and a template or a component is read for its code.
_NOT_A_PAGE = re.compile(r"(?m)^(?:```|#{1,3} \w)|\{%|<\?php|<%|className=|<template>")


def cut(text: str, request: CutRequest) -> str | None:
    """The page's text. Its markers name that text, as their ranges are not ranges of the markup."""
    if (request.path or request.source).endswith(TEXT_SUFFIX) or not _is_html(text):
        return None
    readable = readable_text(text)
    if not readable:
        return None
    note = Markers(request.source).note(
        "This is the page's text. Its tags, scripts, styles and hidden parts were left out"
    )
    room = request.max_tokens - request.count(note) - 2
    if room < request.count(note):
        return None
    if request.path:
        inner = request._replace(max_tokens=room, path=request.path + TEXT_SUFFIX)
    else:
        inner = request._replace(max_tokens=room, source=request.source + TEXT_SUFFIX)
    return f"{note}\n{cutting.cut_nested(readable, inner)}"


def _is_html(text: str) -> bool:
    sample = text[:_SAMPLE]
    opening = _OPENING.search(sample)
    if not opening:
        return False
    # A feed has links too, and any XML may open with a comment.
    if "<?xml" in sample[: opening.end()] and "<html" not in sample.lower():
        return False
    preamble = [line for line in sample[: opening.start()].splitlines() if not _HEADER.match(line)]
    if len(preamble) > _LONGEST_PREAMBLE:
        return False
    # A log may open with a page that it quotes.
    if ">" not in text[-_LONGEST_EPILOGUE:] and "</html>" in text:
        return False
    if opening[1].lower() in ("!doctype html", "html"):
        return "{% block" not in sample and "<?php" not in sample
    tags = len(_TAG.findall(sample))
    return tags >= max(_FEWEST_TAGS, len(sample) // _MOST_CHARACTERS_TO_A_TAG) and not _NOT_A_PAGE.search(sample)
