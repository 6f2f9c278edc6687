"""Counts the text of a PDF's pages within a bound on the work, as a small file can hold instructions without end."""

from __future__ import annotations

import io
import logging
from typing import Any

from assembler.tokens import Counter

# Work is measured in bytes to parse, and not in time, so that a file always has the same size.
_LEAST_WORK = 1_000_000
_WORK_A_BYTE = 20  # of the file, which is more than ordinary pages are compressed by
_MOST_WORK = 10_000_000
_SETUP_WORK = 300  # for each page, form and font
_UNPACKING = 50  # bytes that are decompressed for the work of parsing one

_QUIET = logging.NullHandler()  # keeps pypdf's remarks on a user's file off the terminal


class _TooMuchWorkError(Exception):
    """Stops pypdf in the middle of a page."""


def page_tokens(file: bytes, count: Counter) -> list[int | None] | None:
    """The tokens of each page, with None for a page that was not read, and for a file that cannot be."""
    from pypdf import PdfReader

    logging.getLogger("pypdf").addHandler(_QUIET)
    try:
        pages = list(PdfReader(io.BytesIO(file)).pages)
    except Exception:  # It is damaged or locked, which is for the provider to say.
        return None
    reader = _TextReader(work=min(_MOST_WORK, _LEAST_WORK + _WORK_A_BYTE * len(file)))
    texts = map(reader.read, pages)
    return [None if text is None else count(text) for text in texts]


class _TextReader:
    """Pays for each page before pypdf parses it, and for a form each time that it is drawn."""

    def __init__(self, *, work: int) -> None:
        self._work = work
        self._resources: list[Any] = []  # of the page, and of each form that is being drawn inside it
        self._is_stopped = False

    def read(self, page: Any) -> str | None:
        """A page's text, or None if it is damaged or would take too much work."""
        self._is_stopped = False
        self._resources = []
        try:
            self._spend(_SETUP_WORK)
            self._enter(page, page.get_contents())
            text: str = page.extract_text(visitor_operand_before=self._before, visitor_operand_after=self._after)
        except Exception:  # One page that cannot be read says nothing about the others.
            return None
        return text

    def _before(self, operator: bytes, operands: list[Any], *_: object) -> None:
        if operator == b"Do" and operands:
            drawn = _member(_member(self._resources[-1], "/XObject"), operands[0])
            self._spend(_SETUP_WORK)
            self._enter(drawn, None if _member(drawn, "/Subtype") == "/Image" else drawn)

    def _after(self, operator: bytes, operands: list[Any], *_: object) -> None:
        # pypdf goes on after an error inside a form, so the error is raised again outside it.
        if self._is_stopped:
            raise _TooMuchWorkError
        if operator == b"Do" and operands:
            self._resources.pop()

    def _enter(self, owner: Any, contents: Any) -> None:
        resources = _member(owner, "/Resources")
        self._resources.append(resources)
        self._spend(_length(contents))
        fonts = _member(resources, "/Font")
        for name in fonts or ():
            self._spend(_SETUP_WORK + _length(_member(_member(fonts, name), "/ToUnicode")))

    def _spend(self, work: int) -> None:
        if work > self._work:
            # What is too large is only unpacked, so one detailed drawing leaves work for the pages after it.
            self._work -= work // _UNPACKING
            self._is_stopped = True
            raise _TooMuchWorkError
        self._work -= work


def _member(mapping: Any, key: str) -> Any:
    """A dictionary's value, or None. Only indexing follows a reference to another object."""
    return mapping[key] if isinstance(mapping, dict) and key in mapping else None


def _length(stream: Any) -> int:
    return len(stream.get_data()) if hasattr(stream, "get_data") else 0
