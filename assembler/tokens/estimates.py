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
from typing import NamedTuple

from assembler.tokens.spacing import take_spacing
from assembler.tokens.vocabularies import Count, embedded

# The share of the limit that covers each estimate's undercounts.
MARGINS = {"claude-3-estimate": 0.12, "claude-4.7-estimate": 0.15, "gemini-estimate": 0.12, "estimate": 0.2}
# The same, when a spec counts one of these models with some other model's tokenizer. It covers English and code.
FOREIGN_MARGINS = {"claude-3-estimate": 0.3, "claude-4.7-estimate": 0.45, "gemini-estimate": 0.3}
# An unknown model may have few words of other scripts, as the base encoding has. So such text counts as at least this
# share of its tokens there, and the margin covers the rest.
_LEAST_SHARES = {"estimate": 0.85}

# A run of text in other scripts, with the spaces that follow it.
_NOT_LATIN = re.compile("([^\0-\u036f\u1e00-\u1eff][^\0-\x1f!-\u036f\u1e00-\u1eff]*)")

# The mark that stands for each kind of character in an outline. The first kind that holds a character counts.
_KINDS = {
    "a": string.ascii_lowercase,
    "A": string.ascii_uppercase,
    "0": string.digits,
    " ": " ",
    "n": "\n",
    "_": "_",
    "t": "\t\r",
    '"': "\"'",
    ".": string.punctuation,
    "c": bytes(range(128)).decode(),  # Only control characters are left by now.
}
_BEYOND_ASCII = "e"


def _mark(byte: int) -> int:
    for mark, characters in _KINDS.items():
        if chr(byte) in characters:
            return ord(mark)
    return ord(_BEYOND_ASCII)


_MARKS = bytes(_mark(byte) for byte in range(256))


class Amount(NamedTuple):
    """How much of a text is in one script."""

    size: float  # in bytes of UTF-8, and one more for the end of each word
    tokens: float  # in the public encoding


def estimator(name: str) -> Count:
    """The estimate with this name in estimates.json."""
    table = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    weights = table[name]
    base = embedded(weights["base"])
    token_weight = weights["token"]
    script_weights = weights["scripts"]
    least_share = _LEAST_SHARES.get(name, 0)
    shape_weights = [(shape.encode(), weight) for shape, weight in weights["shapes"].items()]

    def estimate(text: str) -> int:
        if not text:
            return 0
        text, layout_tokens = without_layout(name, text)
        latin, other = split(text)
        tokens: float = layout_tokens + token_weight * base(latin)

        occurrences = outline(latin).count
        for shape, weight in shape_weights:
            tokens += weight * occurrences(shape)

        if other:
            for script, amount in by_script(other, base).items():
                per_byte, per_token = script_weights.get(script, script_weights["other"])
                tokens += max(per_byte * amount.size + per_token * amount.tokens, least_share * amount.tokens)
        return max(round(tokens), 1)

    return estimate


def without_layout(name: str, text: str) -> tuple[str, int]:
    """The text that an estimate's weights apply to, and the tokens that are counted by rule instead."""
    if name.startswith("claude"):
        return take_spacing(text)
    return text, 0


def split(text: str) -> tuple[str, str]:
    """The text in Latin letters and ASCII, and all the rest."""
    if text.isascii():
        return text, ""
    # The runs alternate, starting with a Latin one that may be empty.
    runs = _NOT_LATIN.split(text)
    latin = "".join(runs[::2])
    other = "".join(runs[1::2])
    return latin, other


def outline(latin: str) -> bytes:
    """Each byte replaced by its kind, so that `Café 42!` is `Aaaee 00.`."""
    return latin.encode().translate(_MARKS)


def by_script(text: str, base: Count) -> dict[str, Amount]:
    """The amount of each script in a text. Word ends and tokens are shared out in proportion to bytes."""
    sizes: dict[str, int] = {}
    for character, times in Counter(text).items():
        if character != " ":
            script, size = _script_and_size(character)
            sizes[script] = sizes.get(script, 0) + size * times

    total_size = sum(sizes.values())
    word_ends = text.count(" ") - text.count("  ")
    tokens = base(text)
    return {
        script: Amount(size=size + word_ends * size / total_size, tokens=tokens * size / total_size)
        for script, size in sizes.items()
    }


@lru_cache(maxsize=1 << 14)
def _script_and_size(character: str) -> tuple[str, int]:
    size = len(character.encode(errors="surrogatepass"))
    return _script(character), size


def _script(character: str) -> str:
    if "\U0001f000" <= character <= "\U0001faff":
        return "emoji"
    if character > "\uffff" or "\u1f00" <= character <= "\u1fff":
        # These are the rare planes, and Greek with ancient accents.
        return "other"

    category = unicodedata.category(character)[0]
    if category == "S":
        return "symbol"
    if category in "PZ" or "\u2000" <= character <= "\u206f":
        return "punctuation"
    if "\u0460" <= character <= "\u052f" or "\u0671" <= character <= "\u06ff":
        # These letters mark the less common languages in Cyrillic and Arabic script.
        return "extended"

    # A character's name starts with its script, as in "GREEK SMALL LETTER ALPHA".
    words = unicodedata.name(character, "other").replace("-", " ").split()
    return words[0].lower()
