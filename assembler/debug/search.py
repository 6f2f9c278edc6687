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
        if self.sent:
            return "It was sent."
        return "It was not sent." if self.matches else "It was not sent, and no item held it."

    def __str__(self) -> str:
        places = (f"{m.id} ({m.tier}) was {m.action}{m.reason and ': '}{m.reason}." for m in self.matches)
        return "\n".join([self.verdict, *places])


def find(record: Record, text: str) -> Found:
    """Look for a text in a record that holds content, whatever its case, line breaks and JSON escapes."""
    if not isinstance(text, str) or not text.strip():
        raise InputError("There is no text to look for. Give a word or a phrase.")
    if "request" not in record:
        raise InputError("This log holds no content to search. Set `log: {path: ..., content: true}` in the spec.")
    pattern, matches = _pattern(text), []
    for item in record["items"]:
        sent = pattern.search(sent_text(item))
        if found := sent or pattern.search(item.get("text", "")):
            matches.append(Match(item["tier"], item["id"], bool(sent), *fate(item, record), _excerpt(found)))
    if not any(match.sent for match in matches):
        # It may span two items, or be in a part of the request that is no item, such as a response schema.
        found = next(filter(None, map(pattern.search, _texts(record["request"]))), None)
        matches += [Match("request", "request", True, "kept", "", _excerpt(found))] if found else []
    return Found(text, any(match.sent for match in matches), tuple(matches))


def _pattern(text: str) -> re.Pattern[str]:
    def spellings(word: str) -> str:
        forms = {word, unicodedata.normalize("NFC", word), unicodedata.normalize("NFD", word)}
        forms |= {json.dumps(form, ensure_ascii=escaped)[1:-1] for form in forms for escaped in (False, True)}
        return f"(?:{'|'.join(map(re.escape, sorted(forms)))})"

    return re.compile(r"(?:\s|\\[nrt])+".join(map(spellings, text.split())), re.IGNORECASE)


def _excerpt(found: re.Match[str]) -> tuple[str, str, str]:
    text, (start, end) = found.string, found.span()
    before, after = text[max(0, start - _AROUND) : start], text[end : end + _AROUND]
    return "…" * (start > _AROUND) + before, found[0], after + "…" * (end + _AROUND < len(text))


def _texts(value: Any) -> Iterator[str]:
    """The strings that the model reads. A short word turns up by chance in ids, signatures and encoded media."""
    if isinstance(value, str):
        yield from [value] if " " in value.strip() else []
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _texts(child)
