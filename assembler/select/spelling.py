"""Relevance by runs of letters, which finds a word's other forms and compounds without knowing its language."""

from __future__ import annotations

import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING

from assembler.select.ranking import STOP_WORDS, UNSPACED, rarity

if TYPE_CHECKING:
    import regex

_LONGEST_QUERY = 1500  # characters
_RUN = 5  # letters, of which the first may be the space before the word
_DENSE_RUN = 4  # in the scripts from Hebrew on, which write few vowels or none
_FIRST_DENSE = "\u0590"
_FIRST_IDEOGRAPH = "\u2e80"
_LEAST_SHARE = 0.2  # of a word's runs; fewer are only a common ending
_LETTERS_IN_A_WORD = 4  # in a script with no spaces
_ASCII_SPACED = bytes(byte if byte > 127 or chr(byte).isalnum() else 32 for byte in range(256))


def spelling_scores(query: str, texts: Sequence[str]) -> list[float]:
    """Each text's score, on BM25's scale: a word counts by its rarity, and by how much of it the text holds."""
    folded = [f" {_folded(text)} " for text in texts]
    scores = [0.0] * len(texts)
    whole = "\n".join(folded)
    for runs in _words(query):
        present = [run for run in runs if run in whole]
        if len(present) < _LEAST_SHARE * len(runs):
            continue
        found: Counter[int] = Counter()
        weights = [0.0] * len(texts)
        for run in present:
            holders = [number for number, text in enumerate(folded) if run in text]
            found.update(holders)
            weight = rarity(len(holders), among=len(texts))
            for number in holders:
                weights[number] += weight
        for number, times in found.items():
            if times >= _LEAST_SHARE * len(runs):
                # A stem is half of a long word's runs, and most of its meaning.
                scores[number] += weights[number] / math.sqrt(times * len(runs))

    # A query may be a quotation: part of an id, or words that are each too common to count.
    phrase = _folded(query).strip()
    quoting = [number for number, text in enumerate(folded) if phrase and phrase in text]
    for number in quoting:
        scores[number] += rarity(len(quoting), among=len(texts))
    return scores


def _words(query: str) -> list[tuple[str, ...]]:
    """The runs of each distinct word."""
    words: list[tuple[str, ...]] = []
    for match in _word_pattern().finditer(_folded(query[:_LONGEST_QUERY])):
        word = match[0]
        if match["unspaced"]:
            # Nothing says where these words end, so a few runs in a row stand for one. An ideograph is a run by itself.
            runs = _runs(word, 1 if word[0] >= _FIRST_IDEOGRAPH else _DENSE_RUN)
            words += [runs[start : start + _LETTERS_IN_A_WORD] for start in range(0, len(runs), _LETTERS_IN_A_WORD)]
        elif word not in STOP_WORDS and not word.isdigit():
            words.append(_runs(f" {word} ", _DENSE_RUN if word[0] >= _FIRST_DENSE else _RUN))
    return list(dict.fromkeys(words))


def _runs(word: str, length: int) -> tuple[str, ...]:
    return tuple(word[start : start + length] for start in range(max(1, len(word) - length + 1)))


def _folded(text: str) -> str:
    """Lower case, with no accents or optional vowel marks, and with spaces for ASCII's punctuation."""
    if not text.isascii():
        bare = _accent_pattern().sub("", unicodedata.normalize("NFKD", text))
        # Turkish has an i with no dot, which changes places with the other in endings and in capitals.
        text = unicodedata.normalize("NFC", bare).replace("\u0131", "i")
    return text.casefold().encode(errors="replace").translate(_ASCII_SPACED).decode()


@cache
def _accent_pattern() -> regex.Pattern[str]:
    import regex

    return regex.compile(r"[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670\u093c]+")


@cache
def _word_pattern() -> regex.Pattern[str]:
    import regex

    return regex.compile(rf"(?P<unspaced>[{UNSPACED}]+)|[\w--[{UNSPACED}]]+", regex.VERSION1)
