"""The pattern that finds a phrase however it is spelt. The page's matching.js does the same, by the same rules."""

from __future__ import annotations

import re
import unicodedata
from string import digits

# JSON inside JSON doubles every backslash.
_BACKSLASHES = r"\\{1,16}"
_SPACE = rf"(?:\s|{_BACKSLASHES}(?:[nrtf]|u00a0|u202[89f]))"
_JSON_PUNCTUATION = frozenset("{}[]:,")
_ALIKE = ("'\u2018\u2019", '"\u201c\u201d', "-\u2010\u2011\u2013")
_PIECE = re.compile(r"\s+|\\+|ss|.", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|([nrt])|([\"'/\\]))")

# $50 is not in $500, $50.99 or $50,000, though it is in $50.00. The digits of an escape are no part of a number.
_NUMBER_START = r"(?:(?<![0-9])(?<![0-9]\.)|(?<=\\u[0-9a-f]{4}))"
_NUMBER_END = r"(?![0-9]|\.[0-9]*[1-9])"
_NO_THOUSANDS_BEFORE = r"(?!(?<=[0-9],)[0-9]{3}(?![0-9]))"
_NO_THOUSANDS_AFTER = r"(?!(?<![0-9]{4}),[0-9]{3}(?![0-9]))"


def pattern_for(phrase: str, *, whole_numbers: bool = True) -> re.Pattern[str]:
    """Matches whatever the case, the white space, the kind of quotes and JSON's escapes, on either side."""
    phrase = phrase.strip()
    pattern = "|".join([*map(_phrase, readings_of(phrase)), re.escape(phrase)])
    pattern = f"(?:{pattern})"
    if whole_numbers and phrase[0] in digits:
        pattern = _NUMBER_START + _NO_THOUSANDS_BEFORE + pattern
    if whole_numbers and phrase[-1] in digits:
        pattern = pattern + _NUMBER_END + _NO_THOUSANDS_AFTER
    return re.compile(pattern, re.IGNORECASE)


def readings_of(phrase: str) -> list[str]:
    """A phrase as it stands, and as it reads if it was copied out of JSON."""
    readings = dict.fromkeys([phrase.strip(), unescaped(phrase).strip()])
    return [reading for reading in readings if reading]


def unescaped(phrase: str) -> str:
    """A phrase that was copied out of JSON, as it reads."""

    def character(escape: re.Match[str]) -> str:
        code, space, literal = escape.groups()
        if code:
            return chr(int(code, 16))
        return " " if space else literal

    text = _ESCAPE.sub(character, phrase)
    # This joins the halves of a character that took two escapes.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def lowered(text: str) -> str:
    """A text in lower case and in one Unicode form."""
    return unicodedata.normalize("NFC", text).replace("İ", "i").lower().replace("ß", "ss")


def _phrase(phrase: str) -> str:
    # A quote matches with the backslashes before it.
    folded = re.sub(r"\\+(?=[\"'/])", "", lowered(phrase))
    pattern = ""
    previous = ""
    spaced = False
    for piece in _PIECE.findall(folded):
        if piece.isspace():
            spaced = True
            continue
        if previous and _JSON_PUNCTUATION & {previous, piece}:
            pattern += f"{_SPACE}*"
        elif spaced:
            pattern += f"{_SPACE}+"
        pattern += _piece(piece)
        previous = piece
        spaced = False
    return pattern


def _piece(piece: str) -> str:
    if piece == "ss":
        return f"(?:ss|ß|{_escaped('ß')})"
    if piece == "i":
        return f"(?:[iİ]|{_escaped('İ')})"
    if piece.isascii() and piece.isalnum():
        return piece
    if piece.startswith("\\"):
        return _BACKSLASHES
    return f"(?:{'|'.join(_spellings(piece))})"


def _spellings(character: str) -> list[str]:
    """No two of them match the same text, or a search that fails would try every combination."""
    alike = next((group for group in _ALIKE if character in group), character)
    forms = {unicodedata.normalize(form, each) for each in alike for form in ("NFC", "NFD")}
    spellings = set()
    for form in forms:
        literal = re.escape(form)
        if form in "\"'/":
            literal = f"(?:{_BACKSLASHES})?{literal}"
        spellings.add(literal)
        # An escape has no case of its own to ignore.
        if form != form.upper() and not form[0].isascii():
            spellings.add(_escaped(form.upper()))
        spellings.add(_escaped(form))
    return sorted(spellings)


def _escaped(text: str) -> str:
    """The text as JSON escapes it. The letter under an accent stays as it is."""
    units = text.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    escapes = [f"{_BACKSLASHES}u{unit}" for unit in units]
    if text[0].isascii() and len(text) > 1:
        escapes[0] = re.escape(text[0])
    return "".join(escapes)
