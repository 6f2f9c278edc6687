"""Cuts a text, a result that holds documents, or a memory file to a size, in the way that suits what it is."""

from __future__ import annotations

import pkgutil
import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import NamedTuple, Protocol, cast

from assembler.select import kinds
from assembler.select.selection import Candidate, Selection
from assembler.values.messages import Enclosure
from assembler.values.plain import mend
from assembler.values.text import Count

MOST_CHARACTERS_TO_A_TOKEN = 16  # A text that is longer than this allows is too large without being counted.

_RANGE_WITHOUT_PATH = re.compile(r"(\[(?:line|character|item)s? \d+(?:-\d+)? of (?:\d+|the \d+-\d+ read)) (?=left out)")
_MASK = "\ufdd0"  # Unicode keeps this code point for a program's internal use.

_BLOCK_TOKENS = 40  # what a block costs beside its name and its text
_LEAST_TOKENS = 120  # A smaller cut would be little more than its marker.

# A note starts at the margin, and its further lines are indented.
_NOTE_START = re.compile(r"(?<=\n)(?=\S)")


class CutRequest(NamedTuple):
    """How small a text must become, and what its reader is looking for."""

    max_tokens: int  # markers included
    count: Count
    source: str  # how the first marker names the whole text
    question: str = ""  # the user's message before the call, or what a document was retrieved for
    arguments: str = ""  # of the call that returned the text, as JSON or free text
    rank: Callable[[str, Sequence[str]], Sequence[float]] | None = None  # the caller's, in place of the lexical one
    path: str = ""  # of the JSON string that holds the text, if one does

    @property
    def query(self) -> str:
        """The question and the arguments, as one text to rank by."""
        return f"{self.question} {self.arguments}".strip()

    @property
    def within(self) -> str:
        """The words that follow a range to say which JSON string it is in."""
        return f" in {self.path}" if self.path else ""


class TextKind(Protocol):
    """A module in `kinds`."""

    ORDER: int

    def cut(self, text: str, request: CutRequest) -> str | None:
        """The text within the size, or None if it is not of this kind."""


def cut(text: str, request: CutRequest) -> str:
    """At most `request.max_tokens` of a text, with markers that say what went. A text that fits is not touched."""
    count = request.count
    tokens = count(text)
    if tokens <= request.max_tokens:
        return text
    for kind in _kinds():
        short = kind.cut(text, request)
        # A kind whose smallest whole part is too large leaves the text to the next.
        if short and count(mend(short)) <= request.max_tokens:
            return mend(short)
    markers = (f"[All {tokens:,} tokens were left out; {request.source}]", "[left out]", "…")
    return next((marker for marker in markers if count(marker) <= request.max_tokens), "")


def cut_nested(text: str, request: CutRequest) -> str:
    """Cut a text that may be a string inside JSON. Its markers count within that string, so each names the path."""
    if not request.path:
        return cut(text, request)
    # The text may quote a marker, which must not gain a path. Masking one character hides it and keeps every offset.
    masked = _RANGE_WITHOUT_PATH.sub(rf"\1{_MASK}", text)
    is_masked_outside = _MASK in text

    def locate(piece: str) -> str:
        piece = _RANGE_WITHOUT_PATH.sub(lambda marker: f"{marker[1]}{request.within} ", piece)
        return piece if is_masked_outside else piece.replace(_MASK, " ")

    return locate(cut(masked, request._replace(count=lambda piece: request.count(locate(piece)))))


@cache
def _kinds() -> list[TextKind]:
    names = [f"{kinds.__name__}.{module.name}" for module in pkgutil.iter_modules(kinds.__path__)]
    modules = [cast(TextKind, import_module(name)) for name in names]
    return sorted(modules, key=lambda kind: kind.ORDER)


def cut_enclosures(
    enclosures: Sequence[Enclosure], request: CutRequest, *, share: Callable[[Sequence[int], int], int]
) -> tuple[Enclosure, ...]:
    """As many of the first enclosures as have room, with their texts cut. It is empty if no document has room.

    `share(sizes, total)` gives the most tokens that any one of them may keep.
    """
    count = request.count
    room = request.max_tokens - count(_notice(len(enclosures), request.source))
    sizes: list[int] = []
    needed = 0
    for enclosure in enclosures:
        size = count(enclosure.text)
        frame = _BLOCK_TOKENS + count(enclosure.name) if enclosure.kind else 0
        needed += min(size, _LEAST_TOKENS)
        if needed + frame > room:
            break
        room -= frame
        sizes.append(size)
    if not any(enclosure.kind for enclosure in enclosures[: len(sizes)]):
        return ()

    max_tokens = share(sizes, room)
    kept = []
    for index, enclosure in enumerate(enclosures[: len(sizes)]):
        # A marker counts the lines of its own document, so it names an id that fetches that alone.
        each = request._replace(max_tokens=max_tokens, source=enclosure_id(request.source, index))
        kept.append(enclosure._replace(text=cut(enclosure.text, each)))
    if len(kept) < len(enclosures):
        # The notice gets no block of its own, since search results may not be mixed with other blocks.
        notice = _notice(len(enclosures) - len(kept), request.source)
        kept[-1] = kept[-1]._replace(text=kept[-1].text + notice)
    return tuple(kept)


def enclosure_id(result_id: str, index: int) -> str:
    """The id of one document in a result."""
    return f"{result_id}#{index}"


def _notice(documents: int, source: str) -> str:
    return f"\n[Documents left out after this one: {documents:,}; {source}]"


def newest_notes(text: str, max_tokens: int, count: Count, *, source: str) -> str:
    """The last notes that fit, in their order, or no text if none does. `source` is the pointer to them all."""
    notes = _NOTE_START.split(text)

    def render(chosen: list[int]) -> str:
        kept = "".join([notes[index] for index in chosen])
        return (
            f"[{len(notes) - len(chosen)} of the {len(notes)} notes were left out for want of room; {source}]\n{kept}"
        )

    selection = Selection([Candidate(note, worth=1) for note in notes], count, joint_tokens=0)
    room = max_tokens - count(render([]))
    # Every note is tried, since a run of long ones must not keep out a short one before them.
    for index in reversed(range(len(notes))):
        selection.take([index], room)
    return selection.write(render, max_tokens)
