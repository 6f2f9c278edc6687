"""Was this text in the context, and if not, why not?"""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from assembler.debug.record import Record, fate, sent_text
from assembler.errors import InputError

_AROUND = 60  # characters on each side of a match
_GAP = r"(?:\s|\\[nrt])+"  # white space, as it is or as JSON escapes it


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

    def __bool__(self) -> bool:
        return self.sent

    @property
    def verdict(self) -> str:
        """The answer in one sentence."""
        if self.sent:
            return "It was sent."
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
    """Look for a text in a record that holds content, whatever its case, line breaks and JSON escapes."""
    if not isinstance(text, str) or not text.strip():
        raise InputError("There is no text to look for. Give a word or a phrase.")
    if "request" not in record:
        raise InputError("This log holds no content to search. Set `log: {path: ..., content: true}` in the spec.")
    pattern = _pattern(text)
    matches = list(_matches_in_items(record, pattern))
    if not any(match.sent for match in matches):
        # It may span two items, or be in a part of the request that is no item, such as a response schema.
        request_match = _match_in_request(record["request"], pattern)
        if request_match:
            matches.append(request_match)
    return Found(text=text, sent=any(match.sent for match in matches), matches=tuple(matches))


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
    for text in _texts(request):
        hit = pattern.search(text)
        if hit:
            return Match(tier="request", id="request", sent=True, action="kept", reason="", excerpt=_excerpt(hit))
    return None


def _pattern(text: str) -> re.Pattern[str]:
    words = [_word_pattern(word) for word in text.split()]
    return re.compile(_GAP.join(words), re.IGNORECASE)


def _word_pattern(word: str) -> str:
    """Matches a word with its accents composed or not, and as JSON would escape it."""
    spellings = set()
    for form in (word, unicodedata.normalize("NFC", word), unicodedata.normalize("NFD", word)):
        spellings.add(form)
        spellings.add(json.dumps(form, ensure_ascii=False)[1:-1])
        spellings.add(json.dumps(form, ensure_ascii=True)[1:-1])
    choices = "|".join(re.escape(spelling) for spelling in sorted(spellings))
    return f"(?:{choices})"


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


def _texts(value: Any) -> Iterator[str]:
    """The strings that the model reads. A short word turns up by chance in ids, signatures and encoded media."""
    if isinstance(value, str) and " " in value.strip():
        yield value
    elif isinstance(value, dict):
        yield from _texts(list(value.values()))
    elif isinstance(value, list):
        for child in value:
            yield from _texts(child)
