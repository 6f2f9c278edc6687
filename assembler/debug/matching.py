"""How text is searched: both sides are normalised, and then one must be a substring of the other.

The page's matching.js follows the same rules.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_left

_MAX_DEPTH = 3  # of JSON inside JSON
# The work log's mark at the start of a quoted line is read as one more escape.
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrtf]|([\"'/\\]))|\n >")

# The work log writes a JSON object as `(key=value)`, and marks line ends, results and gaps.
_ALIKE = {
    **dict.fromkeys("\"'`\u2018\u2019\u201c\u201d⏎→…", " "),
    **dict.fromkeys("\u2010\u2011\u2013", "-"),
    # Soft hyphens, joiners and direction marks cannot be seen, so nobody types them.
    **dict.fromkeys("\u00ad\u200b\u200c\u200d\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069", ""),
    "=": ":",
    "{": "(",
    "}": ")",
    "ß": "ss",
    "\u03c2": "\u03c3",  # Greek has a second sigma for the end of a word.
}
# A space counts only between words, and after a full stop.
_NEEDLESS_SPACE = re.compile(r" (?:(?!\w)|(?<![\w.] ))")

# The commas of `1, 500` and `[1,500]` match any other, but they part two numbers, so this stands for them.
_LIST_COMMA = "\n"
_NUMBER_LIST = re.compile(r"\[[0-9.,-]+")

# $50 is not in $500, $50.99 or $50,000, though it is in $50.00.
_NUMBER_STARTS_SOONER = re.compile(r"(?:(?<=[0-9])|(?<=[0-9]\.))[0-9]|(?<=[0-9],)[0-9]{3}(?![0-9])")
_NUMBER_GOES_ON = re.compile(r"(?<=[0-9])(?:[0-9]|\.[0-9]*[1-9]|(?<![0-9]{4}),[0-9]{3}(?![0-9]))")


class Normalised:
    """A text or a phrase, ready to be searched or searched for."""

    def __init__(self, text: str) -> None:
        self.text = text
        # A backslash may start a JSON escape or be part of a path, so there is a reading for each depth of escapes.
        self._with_lists = [_normalise_with_lists(text)]
        while len(self._with_lists) <= _MAX_DEPTH and _ESCAPE.search(text):
            text = _unescape(text)
            self._with_lists.append(_normalise_with_lists(text))
        self.readings = [reading.replace(_LIST_COMMA, ",") for reading in self._with_lists]

    @property
    def is_blank(self) -> bool:
        """Whether it has nothing that a search compares."""
        return not any(self.readings)

    def holds(self, phrase: Normalised, *, whole_numbers: bool = True) -> bool:
        """Whether the phrase is in this text."""
        return self._first_match(phrase, whole_numbers) is not None

    def span(self, phrase: Normalised, *, whole_numbers: bool = True) -> tuple[int, int] | None:
        """Where the phrase first starts and ends in the text as it was given."""
        match = self._first_match(phrase, whole_numbers)
        if match is None:
            return None
        depth, *offsets = match
        start, end = (self._original_offset(offset, depth) for offset in offsets)
        while start < end and not _normalise(self.text[start]):
            start += 1
        return start, end

    def _first_match(self, phrase: Normalised, whole_numbers: bool) -> tuple[int, int, int] | None:
        """The depth of the reading that holds the phrase, and the start and the end in that reading."""
        for depth, reading in enumerate(self.readings):
            for wanted in phrase.readings:
                start = reading.find(wanted) if wanted else -1
                while start >= 0:
                    end = start + len(wanted)
                    if not (whole_numbers and _splits_number(self._with_lists[depth], start, end)):
                        return depth, start, end
                    start = reading.find(wanted, start + 1)
        return None

    def _original_offset(self, offset: int, depth: int) -> int:
        """How much of the text it takes to give a reading up to this offset."""
        wanted = self.readings[depth][:offset].rstrip()

        def is_enough(length: int) -> bool:
            start = self.text[:length]
            for _ in range(depth):
                start = _unescape(start)
            return _normalise(start).startswith(wanted)

        # Doubling first keeps an early match in a long text cheap.
        bound = offset + 1
        while bound < len(self.text) and not is_enough(bound):
            bound *= 2
        return bisect_left(range(min(bound, len(self.text))), True, key=is_enough)


def _splits_number(text: str, start: int, end: int) -> bool:
    return bool(_NUMBER_STARTS_SOONER.match(text, start) or _NUMBER_GOES_ON.match(text, end))


def _normalise(text: str) -> str:
    return _normalise_with_lists(text).replace(_LIST_COMMA, ",")


def _normalise_with_lists(text: str) -> str:
    text = unicodedata.normalize("NFC", text).replace("İ", "i").lower()
    for character, replacement in _ALIKE.items():
        text = text.replace(character, replacement)
    text = " ".join(text.split()).replace(", ", _LIST_COMMA)
    text = _NEEDLESS_SPACE.sub("", text)
    return _NUMBER_LIST.sub(lambda numbers: numbers[0].replace(",", _LIST_COMMA), text)


def _unescape(text: str) -> str:
    def character(escape: re.Match[str]) -> str:
        code, literal = escape.groups()
        return chr(int(code, 16)) if code else literal or " "

    # The round trip joins the halves of a character that took two escapes.
    return _ESCAPE.sub(character, text).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
