"""The pattern that finds a phrase however it is spelt. The page's matching.js does the same, by the same rules."""

from __future__ import annotations

import re
import unicodedata

# JSON inside JSON doubles every backslash.
_BACKSLASHES = r"\\{1,16}"
_SPACE = rf"(?:\s|{_BACKSLASHES}(?:[nrtf]|u00a0|u202[89f]))"
_JSON_PUNCTUATION = frozenset("{}[]:,")
_ALIKE = ("'\u2018\u2019", '"\u201c\u201d', "-\u2010\u2011\u2013")
_PIECE = re.compile(r"\s+|\\+|ss|.", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|([nrt])|([\"'/\\]))")


def pattern_for(phrase: str) -> re.Pattern[str]:
    """Matches whatever the case, the white space, the kind of quotes and JSON's escapes, on either side."""
    readings = dict.fromkeys([phrase.strip(), _unescaped(phrase).strip()])
    return re.compile("|".join(_phrase(reading) for reading in readings if reading), re.IGNORECASE)


def _unescaped(phrase: str) -> str:
    """A phrase that was copied out of JSON, as it reads."""

    def character(escape: re.Match[str]) -> str:
        code, space, literal = escape.groups()
        if code:
            return chr(int(code, 16))
        return " " if space else literal

    text = _ESCAPE.sub(character, phrase)
    # This joins the halves of a character that took two escapes.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _phrase(phrase: str) -> str:
    folded = unicodedata.normalize("NFC", phrase).replace("İ", "i").lower().replace("ß", "ss")
    # A quote matches with the backslashes before it.
    folded = re.sub(r"\\+(?=[\"'/])", "", folded)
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
