"""The text that a request shows, in a form that case, line breaks and JSON escapes do not disguise."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Iterable, Sequence

from assembler.debug.cache.prefix import common_length
from assembler.providers.cache import Block

_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/nrt])+')
_ESCAPE_DEPTH = 3  # JSON in a string, in JSON in a string, and once more
_ENCODED = re.compile(r"(?:data:[^,]{,100},)?[A-Za-z0-9+/_-]{200,}={,2}")
# These values are the API's own, and a short text could turn up in one by chance.
_PLUMBING = re.compile(r"(tool_calls(\[\d+\])?\.)?(type|id)|signature|call_id|tool_call_id|tool_use_id")


def folded(text: str) -> str:
    """A text in one case and one Unicode form, with each run of white space as one space."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def readings(text: str) -> str:
    """A text folded, on one line as it stands and on another for each layer of JSON escapes that it may have."""
    lines = [folded(text)]
    for _ in range(_ESCAPE_DEPTH):
        if "\\" not in text:
            break
        text, escapes = _ESCAPES.subn(lambda match: json.loads(f'"{match[0]}"'), text)
        if not escapes:
            break
        lines.append(folded(text))
    return "\n".join(lines)


def readings_of(blocks: Iterable[Block]) -> str:
    """The readings of all that a model reads in these blocks."""
    texts = []
    for block in blocks:
        for path, text in block.fields:
            if not _PLUMBING.fullmatch(path) and not _ENCODED.fullmatch(text):
                texts.append(readings(text))
    return "\n".join(texts)


def holds(text: str, phrase: str) -> bool:
    """Whether readings hold a folded phrase. A number must be whole: $50 is not in $500."""
    start = text.find(phrase)
    while start >= 0:
        end = start + len(phrase)
        extends_left = phrase[0].isdigit() and text[max(0, start - 1) : start].isdigit()
        extends_right = phrase[-1].isdigit() and text[end : end + 1].isdigit()
        if not extends_left and not extends_right:
            return True
        start = text.find(phrase, start + 1)
    return False


class Shown:
    """All the text of the latest request: its tools, its system text, its settings and its messages."""

    def __init__(self) -> None:
        self._row: Sequence[Block] = ()
        self._texts: list[str] = []
        self._known: dict[object, str] = {}  # A step moves blocks, and they need not be read again.

    def follow(self, row: Sequence[Block]) -> None:
        """Move on to the request that has these blocks."""
        unchanged = common_length(self._row, row)
        del self._texts[unchanged:]
        for block in row[unchanged:]:
            if block.fields not in self._known:
                self._known[block.fields] = readings_of([block])
            self._texts.append(self._known[block.fields])
        self._row = row

    def __contains__(self, phrase: str) -> bool:
        # What a reply uses is most often near the end.
        return any(holds(text, phrase) for text in reversed(self._texts) if phrase in text)
