"""Finds the names in a text: the paths, ids and symbols that a model could not guess again."""

from __future__ import annotations

import re

_SHORTEST = 5  # characters
_LONGEST = 120
_WORD = re.compile(r"[#/]?\w[\w./@-]{3,}\w(?::\d\d:\d\d)?")  # a time of day stays with its date
_SIGN_OF_A_NAME = re.compile(
    r"\w[_/.@]\w"  # parts that are joined
    r"|[a-z][A-Z]"  # camel case
    r"|[A-Za-z]-?\d|\d[A-Za-z]"  # letters with digits
    r"|\d{5}"  # a long number
)
# Every ASCII byte that is no part of a name becomes a space.
_SPACED = bytes(byte if byte > 127 or re.match(r"[\w./@#:-]", chr(byte)) else 32 for byte in range(256))


def names_in(text: str) -> list[str]:
    """The distinct paths, ids and symbols in a text, in its order."""
    # In code, an escaped line break is no part of the next word.
    spaced = text.replace("\\n", " ").encode(errors="replace").translate(_SPACED)
    # Most words are plain, and the methods of bytes shed those faster than a pattern does.
    unusual = [
        word
        for word in dict.fromkeys(spaced.split())
        if len(word) >= _SHORTEST and not (word.isalpha() and word[1:].islower())
    ]
    if not unusual:
        return []
    words = dict.fromkeys(_WORD.findall(b" ".join(unusual).decode()))
    return [word for word in words if len(word) <= _LONGEST and _SIGN_OF_A_NAME.search(word)]
