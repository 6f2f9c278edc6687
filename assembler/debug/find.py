"""Was this text in the context, and if not, why not?"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain

from assembler.debug.cache.prefix import common_length
from assembler.debug.matching import Normalised
from assembler.debug.record import Record, fate, sent_text
from assembler.errors import InputError
from assembler.providers.readable import request_texts, wire_texts
from assembler.providers.registry import history_keys
from assembler.values.messages import Wire

CONTENT_REMEDY = "Set `log: {path: ..., content: true}` in the spec."

_AROUND = 60  # characters on each side of a match

Excerpt = tuple[str, str, str]  # what precedes the text, the text as the item spells it, and what follows


@dataclass(frozen=True, slots=True)
class Match:
    """An item that held the text."""

    tier: str
    id: str
    sent: bool  # whether the text itself was, which it may be in an item that was cut
    action: str  # what became of the item: kept, excluded, or an action of the shed log
    reason: str
    excerpt: Excerpt


@dataclass(frozen=True, slots=True)
class Found:
    """Where a text was. It is true when the text was sent."""

    text: str
    sent: bool
    matches: tuple[Match, ...]
    unsearched_files: int = 0  # the images, PDFs and recordings that were sent, any of which may hold the text
    in_longer_number: bool = False  # it was sent only as part of a longer number, as $50 is of $500

    def __bool__(self) -> bool:
        return self.sent

    @property
    def verdict(self) -> str:
        """The answer in one sentence."""
        if self.in_longer_number:
            return "It was sent only as part of a longer number."
        if self.sent:
            return "It was sent."
        if self.unsearched_files:
            files = "1 image or file" if self.unsearched_files == 1 else f"{self.unsearched_files:,} images or files"
            return f"It was not sent as text. The request also held {files}, which cannot be searched."
        if self.matches:
            return "It was not sent."
        return "It was not sent, and no item held it."

    def __str__(self) -> str:
        lines = [self.verdict]
        for match in self.matches:
            line = f"{match.id} ({match.tier}) was {match.action}"
            if match.reason:
                line += f": {match.reason}"
            lines.append(f"{line}.")
        return "\n".join(lines)


def find(record: Record, text: str) -> Found:
    """Look for a text in a record that holds content, however either of them spells it."""
    if not isinstance(text, str) or Normalised(text).is_blank:
        raise InputError("There is no text to look for. Give a word or a phrase.")
    if "request" not in record:
        raise InputError(f"This record holds no content, so there is no knowing whether it was sent. {CONTENT_REMEDY}")
    phrase = Normalised(text)
    matches = _matches(record, phrase, whole_numbers=True)
    in_longer_number = False
    if any(map(str.isdigit, text)) and not any(match.sent for match in matches):
        partial = _matches(record, phrase, whole_numbers=False)
        in_longer_number = any(match.sent for match in partial)
        # The whole number is what was meant if any item has it. If none does, a part was meant, such as of an id.
        matches = matches or partial
    return Found(
        text=text,
        sent=any(match.sent for match in matches),
        in_longer_number=in_longer_number,
        matches=tuple(matches),
        unsearched_files=sum(item.get("files", 0) for item in record["items"]),
    )


def _matches(record: Record, phrase: Normalised, *, whole_numbers: bool) -> list[Match]:
    def excerpt_of(text: str) -> Excerpt | None:
        span = Normalised(text).span(phrase, whole_numbers=whole_numbers)
        return _excerpt(text, *span) if span else None

    matches = []
    for item in record["items"]:
        in_sent = excerpt_of(sent_text(item))
        # An item that was sent whole has no `sent` of its own.
        excerpt = in_sent or (excerpt_of(item.get("text", "")) if "sent" in item else None)
        if excerpt:
            action, reason = fate(item, record)
            sent = in_sent is not None
            matches.append(Match(item["tier"], item["id"], sent=sent, action=action, reason=reason, excerpt=excerpt))
    if not any(match.sent for match in matches):
        # It may span two items, or be in a part of the request that is no item, such as a response schema.
        excerpt = next(filter(None, map(excerpt_of, request_texts(record["request"]))), None)
        if excerpt:
            matches.append(Match("request", "request", sent=True, action="kept", reason="", excerpt=excerpt))
    return matches


def _excerpt(text: str, start: int, end: int) -> Excerpt:
    before = text[max(0, start - _AROUND) : start]
    if start > _AROUND:
        before = f"…{before}"
    after = text[end : end + _AROUND]
    if end + _AROUND < len(text):
        after = f"{after}…"
    return before, text[start:end], after


class TextReader:
    """Gives the texts of one request after another, and reads only the messages that are new in each."""

    def __init__(self) -> None:
        self._history: list[Wire] = []
        self._texts: list[list[str]] = []  # of each entry

    def read(self, request: Wire) -> list[str]:
        """Each text in a request, with those of its history last."""
        options = dict(request)
        history = []
        for key in history_keys():
            if isinstance(options.get(key), list):
                history += options.pop(key)
        unchanged = common_length(self._history, history)
        self._texts[unchanged:] = map(wire_texts, history[unchanged:])
        self._history = history
        return list(chain(request_texts(options), *self._texts))
