"""Prose, and any text that no other kind claims."""

from __future__ import annotations

from assembler.select.excerpt import Focus, excerpt
from assembler.select.request import CutRequest
from assembler.select.words import terms

ORDER = 100


def cut(text: str, request: CutRequest) -> str | None:
    """The passages that match the request best."""
    focus = Focus(terms(f"{request.question} {request.arguments}"))
    if request.arguments:
        focus = Focus(terms(request.arguments), head=0.45, tail=0.25)
    return excerpt(text, request.max_tokens, request.count, focus, request.source)
