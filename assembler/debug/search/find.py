"""Was this text in the context, and if not, why not?"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from assembler.debug.readable import request_texts
from assembler.debug.record import Record, fate, sent_text
from assembler.debug.search.matching import pattern_for
from assembler.errors import InputError

CONTENT_REMEDY = "Set `log: {path: ..., content: true}` in the spec."

_AROUND = 60  # characters on each side of a match


@dataclass(frozen=True, slots=True)
class Match:
    """An item that held the text."""

    tier: str
    id: str
    sent: bool  # whether the text itself was, which it may be in an item that was cut
    action: str  # what became of the item: kept, excluded, or an action of the shed log
    reason: str
    excerpt: tuple[str, str, str]  # what precedes the text, the text as the item spells it, and what follows


@dataclass(frozen=True, slots=True)
class Found:
    """Where a text was. It is true when the text was sent."""

    text: str
    sent: bool
    matches: tuple[Match, ...]
    unsearched_files: int = 0  # the images, PDFs and recordings that were sent, any of which may hold the text
    in_longer_number: bool = False  # it is part of a longer number, as $50 is of $500, and was not sent as a whole one

    def __bool__(self) -> bool:
        return self.sent

    @property
    def verdict(self) -> str:
        """The answer in one sentence."""
        if self.sent and self.in_longer_number:
            return "It was sent, as part of a longer number."
        if self.sent:
            return "It was sent."
        if self.unsearched_files:
            files = "1 image or file" if self.unsearched_files == 1 else f"{self.unsearched_files:,} images or files"
            return f"It was not sent as text. The request also held {files}, which cannot be searched."
        if self.in_longer_number:
            return "It was not sent as a whole number. It is part of a longer one."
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
    if not isinstance(text, str) or not text.strip():
        raise InputError("There is no text to look for. Give a word or a phrase.")
    if "request" not in record:
        raise InputError(f"This record holds no content, so there is no knowing whether it was sent. {CONTENT_REMEDY}")
    whole = pattern_for(text)
    loose = pattern_for(text, whole_numbers=False)
    matches = _matches(record, whole)
    in_longer_number = False
    if loose != whole and not any(match.sent for match in matches):
        partial = _matches(record, loose)
        in_longer_number = bool(partial) and (not matches or any(match.sent for match in partial))
        # The whole number is what was meant if any item has it. If none does, a part was meant, such as of an id.
        matches = matches or partial
    return Found(
        text=text,
        sent=any(match.sent for match in matches),
        in_longer_number=in_longer_number,
        matches=tuple(matches),
        unsearched_files=sum(item.get("files", 0) for item in record["items"]),
    )


def _matches(record: Record, pattern: re.Pattern[str]) -> list[Match]:
    matches = list(_matches_in_items(record, pattern))
    if not any(match.sent for match in matches):
        # It may span two items, or be in a part of the request that is no item, such as a response schema.
        request_match = _match_in_request(record["request"], pattern)
        if request_match:
            matches.append(request_match)
    return matches


def _matches_in_items(record: Record, pattern: re.Pattern[str]) -> Iterator[Match]:
    for item in record["items"]:
        hit = pattern.search(sent_text(item))
        was_sent = hit is not None
        if not was_sent:
            hit = pattern.search(item.get("text", ""))
        if hit:
            action, reason = fate(item, record)
            yield Match(
                tier=item["tier"], id=item["id"], sent=was_sent, action=action, reason=reason, excerpt=_excerpt(hit)
            )


def _match_in_request(request: Record, pattern: re.Pattern[str]) -> Match | None:
    for text in request_texts(request):
        hit = pattern.search(text)
        if hit:
            return Match(tier="request", id="request", sent=True, action="kept", reason="", excerpt=_excerpt(hit))
    return None


def _excerpt(hit: re.Match[str]) -> tuple[str, str, str]:
    text = hit.string
    start, end = hit.span()
    before = text[max(0, start - _AROUND) : start]
    if start > _AROUND:
        before = f"…{before}"
    after = text[end : end + _AROUND]
    if end + _AROUND < len(text):
        after = f"{after}…"
    return before, hit[0], after
