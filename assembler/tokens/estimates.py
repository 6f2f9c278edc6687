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
from collections import Counter
from functools import lru_cache
from pathlib import Path
from unicodedata import ucd_3_2_0  # the one Unicode table that every Python version shares

from assembler.tokens.vocabularies import Count, embedded

# The share of the limit that covers each estimate's undercounts.
MARGINS = {"claude-3-estimate": 0.1, "claude-4.7-estimate": 0.1, "gemini-estimate": 0.1, "estimate": 0.15}
# The same, when a spec counts one of these models with some other model's tokenizer. It covers English and code.
FOREIGN_MARGINS = {"claude-3-estimate": 0.3, "claude-4.7-estimate": 0.45, "gemini-estimate": 0.3}

_NOT_LATIN = re.compile("([^\0-\u02ff\u1e00-\u1eff][^\0-\x1f!-\u02ff\u1e00-\u1eff]*)")  # with the spaces that follow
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


def by_script(text: str, base: Count) -> dict[str, tuple[int, float]]:
    """For each script, its size in UTF-8 and its share of the base encoding's tokens."""
    sizes: dict[str, int] = {}
    for character, times in Counter(text).items():
        script, size = _script(character)
        sizes[script] = sizes.get(script, 0) + size * times
    gaps = sizes.pop("gap", 0)
    density = base(text) / sum(sizes.values())
    return {script: (size, size * density) for script, size in sizes.items()} | {"gap": (gaps - text.count("  "), 0)}


@lru_cache(maxsize=1 << 14)
def _script(character: str) -> tuple[str, int]:
    size = len(character.encode(errors="surrogatepass"))
    if character == " ":
        return "gap", size
    if "\U0001f000" <= character <= "\U0001faff":
        return "emoji", size
    if size == 4:
        return "other", size
    category = ucd_3_2_0.category(character)[0]
    if category in "PSZ":
        return "punctuation" if category == "P" else "symbol", size
    return ucd_3_2_0.name(character, "other").partition(" ")[0].lower(), size
