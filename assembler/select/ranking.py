"""Lexical relevance: BM25 over stemmed words and the parts of identifiers, in any script."""

from __future__ import annotations

import heapq
import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import regex
    from Stemmer import Stemmer

STOP_WORDS = frozenset(
    """a about after again all also am an and any are as at be because been before being but by can could d did do does
    doing don for from get got had has have he her here him his how i if in into is it its just let ll m may me might
    more much must my no not now of off oh ok okay on one only or our out over please re s shall she should so some such
    t than thank thanks that the their them then there these they this those to too up us ve very was we well were what
    when where which while who whom why will with would yeah yes you your""".split()  # noqa: SIM905
)

_SATURATION = 1.2  # BM25's k1
_LENGTH_WEIGHT = 0.75  # BM25's b
_LONGEST_QUERY = 4000  # characters
MOST_PROBES = 40  # for a shortlist, where each is one pass over all the texts
_MOST_FILTERED_TERMS = 32  # With more, filtering the words saves no time.
# Every ASCII byte that is no part of a word becomes a space, which lets `split` do most of the work at C's speed.
_SPACED = bytes(byte if byte > 127 or chr(byte).isalnum() or chr(byte) == "_" else 32 for byte in range(256))
_ASCII_PIECE = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_HIRAGANA = re.compile("[\u3041-\u309f]+")
_REWRITTEN_LETTERS = 2  # at the end of an English stem, as when "dying" becomes "die"
UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
# The stemmer for each script, by the first word of its letters' Unicode names.
_STEMMERS = {
    "LATIN": "english",
    "CYRILLIC": "russian",
    "ARABIC": "arabic",
    "DEVANAGARI": "hindi",
    "GREEK": "greek",
    "TAMIL": "tamil",
}


class Index:
    """Some texts, ready to be scored against any query."""

    def __init__(self, texts: Iterable[str], *, only_for: Sequence[str] | None = None) -> None:
        """An index that is `only_for` some terms passes over the words that cannot have them, and is faster."""
        may_match = None
        if only_for is not None and len(only_for) <= _MOST_FILTERED_TERMS:
            may_match = _word_test(only_for)
        occurrences: dict[bytes, list[int]] = defaultdict(list)
        self._lengths = []
        for number, text in enumerate(texts):
            words = _split(text)
            self._lengths.append(len(words) if text.isascii() else max(len(words), len(text) // 6))
            for word in filter(may_match, words):
                occurrences[word].append(number)

        # Each distinct word is analysed once, however often it occurs.
        analyse = _Analyser().terms
        self._postings: dict[str, list[int]] = defaultdict(list)
        for word, numbers in occurrences.items():
            for term in analyse(word.decode()):
                self._postings[term] += numbers
        mean_length = sum(self._lengths) / max(1, len(self._lengths)) or 1.0
        # A term counts for less in a longer text.
        self._dampings = [
            _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * length / mean_length) for length in self._lengths
        ]

    def rarity(self, term: str) -> float:
        """BM25's inverse document frequency. A term that no text holds is the rarest of all."""
        holders = len(set(self._postings.get(term, ())))
        return rarity(holders, among=len(self._lengths))

    def matches(self, term: str) -> dict[int, float]:
        """The score that one term gives each text that holds it, by the text's number."""
        counts = Counter(self._postings.get(term, ()))
        weight = rarity(len(counts), among=len(self._lengths))
        gain = _SATURATION + 1
        dampings = self._dampings
        return {number: weight * times * gain / (times + dampings[number]) for number, times in counts.items()}

    def scores(self, query: str) -> list[float]:
        """Each text's score, which is zero if it shares no term with the query."""
        scores = [0.0] * len(self._lengths)
        for term in terms(query):
            for number, score in self.matches(term).items():
                scores[number] += score
        return scores


def rarity(holders: int, *, among: int) -> float:
    """BM25's inverse document frequency, of a term that `holders` texts hold."""
    return math.log(1 + (among - holders + 0.5) / (holders + 0.5))


def shortlist(
    probes: Iterable[str], lowered: Sequence[str], limit: int, *, whole_numbers: bool = False
) -> dict[int, float]:
    """The texts that hold the rarest probes, best first. It finds what to rank when ranking everything is too slow.

    Each probe shares one point among the texts that hold it. With `whole_numbers`, "42" is not found in "1420".
    """
    points: dict[int, float] = defaultdict(float)
    for probe in probes:
        holders = [number for number, text in enumerate(lowered) if probe in text]
        if whole_numbers and probe.isdigit():
            whole = re.compile(rf"(?<!\d){probe}(?!\d)")
            holders = [number for number in holders if whole.search(lowered[number])]
        # A probe that most texts hold points at none of them.
        if len(holders) <= len(lowered) // 2:
            for number in holders:
                points[number] += 1 / len(holders)
    return dict(heapq.nlargest(limit, points.items(), key=lambda item: item[1]))


def probe_for(term: str) -> str:
    """The substring that finds a term in lower-case text. Stemming may change a last letter, as in "citi"."""
    return term[:-1] if len(term) > 3 and term.isalpha() else term


def lexical_rank(query: str, texts: Sequence[str]) -> list[float]:
    """The default `rank`."""
    return Index(texts, only_for=terms(query)).scores(query)


def terms(query: str) -> list[str]:
    """The distinct terms of a query, in its order."""
    analyse = _Analyser().terms
    words = dict.fromkeys(_split(query[:_LONGEST_QUERY]))
    return list(dict.fromkeys(term for word in words for term in analyse(word.decode())))


def is_character_pair(term: str) -> bool:
    """Whether a term is from a script with no spaces, where it may be the end of one word and the start of the next."""
    match = None if term.isascii() else _pieces_pattern().match(term)
    return bool(match and match["unspaced"])


def _word_test(wanted: Sequence[str]) -> Callable[[bytes], bool]:
    """A quick test, which every word that has one of these terms passes."""
    probes = [rb"[\x80-\xff]"]  # Outside ASCII, only analysis can tell.
    for term in wanted:
        if term.isdigit():
            probes.append(term.encode())
        else:
            probes.append(re.escape(term[: max(1, len(term) - _REWRITTEN_LETTERS)].encode()))
    search = re.compile(b"|".join(probes)).search

    @cache
    def may_match(word: bytes) -> bool:
        return search(word.lower().replace(b"_", b"")) is not None

    return may_match


def _split(text: str) -> list[bytes]:
    return text.encode(errors="replace").translate(_SPACED).split()


class _Analyser:
    """Turns words into terms. A stemmer may not be shared between threads, so each use makes its own."""

    def __init__(self) -> None:
        self._english = _new_stemmer("english").stemWord
        self._stemmers: dict[str, Stemmer] = {}

    def terms(self, word: str) -> list[str]:
        if not word.isascii():
            word = unicodedata.normalize("NFKC", word)
        if word.isascii():
            return self._ascii_terms(word)

        found = []
        for match in _pieces_pattern().finditer(word):
            piece = match[0]
            if match["unspaced"]:
                # These scripts do not mark where a word ends, so each pair of characters is a term.
                # Between other characters, hiragana is grammar, and plays the part of spaces and stop words.
                for run in [run for run in _HIRAGANA.split(piece) if run] or [piece]:
                    found += [run[start : start + 2] for start in range(max(1, len(run) - 1))]
            elif piece.casefold() not in STOP_WORDS:
                found.append(self._stem(piece.casefold()))
        return found

    def _ascii_terms(self, word: str) -> list[str]:
        found = []
        for piece in map(str.lower, _ASCII_PIECE.findall(word)):
            if piece not in STOP_WORDS:
                found.append(self._english(piece))
        if len(found) > 1:
            # An identifier matches better whole than by its parts alone.
            found.append(self._english(word.lower().replace("_", "")))
        return found

    def _stem(self, word: str) -> str:
        script = unicodedata.name(word[0], "").partition(" ")[0]
        if script not in _STEMMERS:
            return word
        if script not in self._stemmers:
            self._stemmers[script] = _new_stemmer(_STEMMERS[script])
        stem: str = self._stemmers[script].stemWord(word)
        return stem


def _new_stemmer(language: str) -> Stemmer:
    from Stemmer import Stemmer

    return Stemmer(language, maxCacheSize=0)


@cache
def _pieces_pattern() -> regex.Pattern[str]:
    import regex

    lower = rf"[[\p{{Ll}}\p{{Lo}}\p{{Lm}}\p{{M}}]--[{UNSPACED}]]"
    return regex.compile(
        rf"(?P<unspaced>[{UNSPACED}][{UNSPACED}\p{{M}}\u30fc]*)|\p{{Lu}}+(?!\p{{Ll}})|\p{{Lu}}?{lower}+|\p{{N}}+",
        regex.VERSION1,
    )
