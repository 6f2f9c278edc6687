"""Looks for thousands of phrases in the same texts, with the answers of `pattern_for`.

To compile a pattern takes far longer than to scan a request. So that is done only for a text that has all of a
phrase's words, and does not plainly hold it.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from string import digits

from assembler.caches import cached_property
from assembler.debug.search.matching import lowered, pattern_for, readings_of, unescaped

_WORD = re.compile(r"[a-z0-9_]+")
_BACKSLASHES = re.compile(r"\\+")  # JSON inside JSON doubles them.
_IN_NUMBER = frozenset(f"{digits}.,")


class Passage:
    """A text that is searched many times."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._folded = text.replace("İ", "i").replace("\u0131", "i").casefold()
        # The escapes of İ and ß match plain letters, so they may hide any word.
        self._hides_words = "\\u0130" in self._folded or "\\u00df" in self._folded

    def may_have(self, word: str) -> bool:
        """It is false only if no phrase with this word matches."""
        return word in self._folded or self._hides_words

    def words(self) -> set[str]:
        """Its words, whether a backslash in it starts an escape or not."""
        words = set(_words(self.text))
        if "\\" in self.text:
            words.update(_words(unescaped(_BACKSLASHES.sub(r"\\", self.text))))
        return words


class Phrase:
    """A text to look for."""

    def __init__(self, text: str) -> None:
        self.text = text.strip()
        self._words_by_reading = [_words(reading) for reading in readings_of(text)]
        self._longest_words = {max(words, key=len, default="") for words in self._words_by_reading}

    @property
    def words(self) -> list[str]:
        """Its words, as a passage gives them."""
        return self._words_by_reading[0]

    def is_in(self, passages: Iterable[Passage]) -> bool:
        """Whether any of the passages holds it."""
        doubtful = []
        for passage in passages:
            for word in self._longest_words:
                if passage.may_have(word):
                    if self._is_plainly_in(passage.text):
                        return True
                    doubtful.append(passage)
        return any(self._has_words(passage) and self._pattern.search(passage.text) for passage in doubtful)

    def _is_plainly_in(self, text: str) -> bool:
        before, found, after = text.partition(self.text)
        may_start_sooner = self.text[0] in digits and before[-1:] in _IN_NUMBER
        may_go_on = self.text[-1] in digits and after[:1] in _IN_NUMBER
        return bool(found) and not may_start_sooner and not may_go_on

    def _has_words(self, passage: Passage) -> bool:
        return any(all(map(passage.may_have, words)) for words in self._words_by_reading)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        return pattern_for(self.text)


def _words(text: str) -> list[str]:
    return _WORD.findall(lowered(text))
