"""Estimates for models whose tokenizer is not public, or not known.

No fixed ratio to an OpenAI count is safe, because tokenizers differ in kind: one splits every digit, another marks
capitals, a third has no words of some script. So an estimate is a weighted sum. A public encoding says how rare the
words are; the shapes in Latin text (capitals, digits, breaks, punctuation) and the amount of each other script say
what this tokenizer makes of them. No weight is negative. scripts/fit_text.py fits them, and writes estimates.json.
"""

from __future__ import annotations

import json
import re
import string
import unicodedata
from collections import Counter
from functools import lru_cache
from pathlib import Path

from assembler.tokens.vocabularies import Count, embedded

# The share of the limit that covers each estimate's undercounts.
MARGINS = {"claude-3-estimate": 0.12, "claude-4.7-estimate": 0.15, "gemini-estimate": 0.12, "estimate": 0.2}
# The same, when a spec counts one of these models with some other model's tokenizer. It covers English and code.
FOREIGN_MARGINS = {"claude-3-estimate": 0.3, "claude-4.7-estimate": 0.45, "gemini-estimate": 0.3}

_NOT_LATIN = re.compile("([^\0-\u036f\u1e00-\u1eff][^\0-\x1f!-\u036f\u1e00-\u1eff]*)")  # with the spaces that follow
_KINDS = {"a": string.ascii_lowercase, "A": string.ascii_uppercase, "0": string.digits, " ": " ", "n": "\n", "_": "_"}
_KINDS |= {"t": "\t\r", '"': "\"'", ".": string.punctuation, "c": "".join(map(chr, range(128)))}
_SHAPES = bytes(ord(next((kind for kind, among in _KINDS.items() if chr(byte) in among), "e")) for byte in range(256))


def estimator(name: str) -> Count:
    weights = json.loads(Path(__file__).with_suffix(".json").read_bytes())[name]
    base, per_token, scripts = embedded(weights["base"]), weights["token"], weights["scripts"]
    shapes = [(shape.encode(), weight) for shape, weight in weights["shapes"].items()]

    def estimate(text: str) -> int:
        latin, other = split(text)
        tokens: float = per_token * base(latin)
        occurrences = outline(latin).count
        for shape, weight in shapes:
            tokens += weight * occurrences(shape)
        if other:
            for script, (size, share) in by_script(other, base).items():
                for_size, for_share = scripts.get(script) or scripts["other"]
                tokens += for_size * size + for_share * share
        return round(tokens) or min(len(text), 1)

    return estimate


def split(text: str) -> tuple[str, str]:
    """The text in Latin letters and ASCII, and all the rest."""
    if text.isascii():
        return text, ""
    runs = _NOT_LATIN.split(text)
    return "".join(runs[::2]), "".join(runs[1::2])


def outline(latin: str) -> bytes:
    """Each byte replaced by its kind, so that `Café 42!` is `Aaaee 00.`."""
    return latin.encode().translate(_SHAPES)


def by_script(text: str, base: Count) -> dict[str, tuple[float, float]]:
    """For each script, its share of the text's size and of its tokens. A word's end adds one to the size in UTF-8."""
    sizes: dict[str, int] = {}
    for character, times in Counter(text).items():
        if character != " ":
            script, size = _script(character)
            sizes[script] = sizes.get(script, 0) + size * times
    total, ends, tokens = sum(sizes.values()), text.count(" ") - text.count("  "), base(text)
    return {script: (size + ends * size / total, tokens * size / total) for script, size in sizes.items()}


@lru_cache(maxsize=1 << 14)
def _script(character: str) -> tuple[str, int]:
    size = len(character.encode(errors="surrogatepass"))
    if "\U0001f000" <= character <= "\U0001faff":
        return "emoji", size
    if size == 4 or "\u1f00" <= character <= "\u1fff":  # rare planes, and Greek with ancient accents
        return "other", size
    category = unicodedata.category(character)[0]
    if category in "PSZ" or "\u2000" <= character <= "\u206f":
        return "symbol" if category == "S" else "punctuation", size
    if "\u0460" <= character <= "\u052f" or "\u0671" <= character <= "\u06ff":
        return "extended", size  # letters that mark the less common languages in Cyrillic and Arabic script
    return unicodedata.name(character, "other").replace("-", " ").partition(" ")[0].lower(), size
