"""Lexical relevance: what a query's words are, and which texts match them best."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]+|[^\W{_UNSPACED}]{{3,}}")
_UNSPACED_START = re.compile(f"[{_UNSPACED}]")
_COMMON = frozenset(
    """about all also and any are but can could did does for from get had has have her him his how into its may more
    not one our out please she should that the their them then there these they this was were what when where which
    who why will with would you your""".split()  # noqa: SIM905
)
_MOST_TERMS = 64
_TOKEN = re.compile(r"[#/]?\w[\w./@-]{3,}\w(?::\d\d:\d\d)?")  # a time of day stays with its date
_SPACED = bytes(byte if byte > 127 or re.match(r"[\w./@#:-]", chr(byte)) else 32 for byte in range(256))
_is_name = re.compile(r"\w[_/.@]\w|[a-z][A-Z]|[A-Za-z]-?\d|\d[A-Za-z]|\d{5}").search


def lowered(text: str) -> str:
    """The text in lower case, with every character at the offset that it had."""
    return text.replace("İ", "I").lower()


def terms(query: str) -> list[str]:
    """The distinct words of a query, to be looked for as substrings. Scripts with no spaces give character pairs."""
    found: dict[str, None] = {}
    for word in _WORD.findall(lowered(query[:4000])):
        if _UNSPACED_START.match(word):
            found.update(dict.fromkeys(word[at : at + 2] for at in range(max(1, len(word) - 1))))
        elif word not in _COMMON:
            found[word[:-1] if len(word) > 4 and word.endswith("s") else word] = None
    return sorted(found, key=len, reverse=True)[:_MOST_TERMS]


def relevance(texts: Sequence[str], wanted: Sequence[str]) -> list[float]:
    """BM25 scores of the texts."""
    texts = [lowered(text) for text in texts]
    usual = sum(map(len, texts)) / max(1, len(texts)) or 1
    scores = [0.0] * len(texts)
    for term in wanted:
        hits = [(index, text.count(term)) for index, text in enumerate(texts) if term in text]
        rarity = math.log(1 + (len(texts) - len(hits) + 0.5) / (len(hits) + 0.5))
        for index, times in hits:
            scores[index] += rarity * times / (times + 0.3 + 0.9 * len(texts[index]) / usual)
    return scores


def names_in(text: str) -> list[str]:
    """The paths, ids and symbols in a text."""
    # In code, an escape is no part of the next word. Most words are plain, and bytes shed those faster than a pattern.
    words = dict.fromkeys(text.replace("\\n", " ").encode(errors="replace").translate(_SPACED).split())
    odd = b" ".join([word for word in words if len(word) > 4 and not (word.isalpha() and word[1:].islower())])
    return [word for word in dict.fromkeys(_TOKEN.findall(odd.decode())) if len(word) <= 120 and _is_name(word)]
