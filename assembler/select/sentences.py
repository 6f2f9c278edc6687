"""Splits prose into sentences, in any script. The pieces always join to the text that they came from."""

from __future__ import annotations

import re

LONGEST = 400  # characters; a longer run with no full stop is parted at a clause or a word

_LINE_BREAKS = "\n\r\x0b\x0c\x1c-\x1e\x85\u2028\u2029"
_STOPS_WITH_SPACE = ".!?\u061f\u06d4\u0589\u037e\u1362\u1367\u0964\u0965\u104b\u17d4\u0f0d"
_STOPS_WITHOUT_SPACE = "\u3002\uff01\uff1f"
_CLOSERS = "\"')\\]*_\u201d\u2019\u00bb\u300d\u300f\uff09"
_END = re.compile(
    rf"[{_LINE_BREAKS}]+"
    rf"|[{_STOPS_WITH_SPACE}][{_CLOSERS}]{{0,3}}[ \t]+(?=[^\sa-z])"
    rf"|[{_STOPS_WITHOUT_SPACE}]+[{_CLOSERS}]{{0,3}}(?![{_LINE_BREAKS}])"
)
# A full stop after a list's number, an initial or a common abbreviation ends nothing.
_NOT_AN_END = re.compile(r"(?:^\W*\d{1,3}|(?:^|[\s.(])(?:[A-Z]|e\.g|i\.e|vs|cf|Mrs?|Ms|Dr|St|No|Nr|Fig|z\.B))\Z")
_CLAUSE_ENDS = (". ", "; ", "\uff1b", ": ", ", ", "\uff0c", "\u3001", "\u060c ", " ")
_QUESTION_MARKS = ("?", "\uff1f", "\u061f", "\u037e")


def sentences(text: str) -> list[str]:
    """The sentences and lines of a text, each with the white space that follows it."""
    found: list[str] = []
    start = 0
    for end in _END.finditer(text):
        stop = end.start()
        if text[stop] == "." and _NOT_AN_END.search(text[max(start, stop - 8) : stop]):
            continue
        found += pieces(text[start : end.end()])
        start = end.end()
    return found + pieces(text[start:])


def pieces(text: str, longest: int = LONGEST) -> list[str]:
    """A text in pieces of at most `longest` characters, parted where that does least harm."""
    found = []
    start = 0
    while len(text) - start > longest:
        end = _last_break(text, start + longest // 2, start + longest)
        found.append(text[start:end])
        start = end
    if start < len(text):
        found.append(text[start:])
    return found


def is_question(sentence: str) -> bool:
    """Whether a sentence ends on a question mark, of any script."""
    return sentence.rstrip(" \t\r\n\"')*_").endswith(_QUESTION_MARKS)


def _last_break(text: str, earliest: int, latest: int) -> int:
    for mark in _CLAUSE_ENDS:
        found = text.rfind(mark, earliest, latest)
        if found >= 0:
            return found + len(mark)
    if text[earliest : latest + 1].isascii():
        return latest

    import regex

    # A character as the reader sees it may be several code points, such as a flag or a letter with its marks.
    ends = [grapheme.end() for grapheme in regex.finditer(r"\X", text, pos=2 * earliest - latest, endpos=latest + 1)]
    return max((end for end in ends if earliest <= end <= latest), default=latest)
