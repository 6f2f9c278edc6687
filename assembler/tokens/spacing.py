"""What Claude's tokenizers charge for the spacing and ruled lines of scraped pages, tables and progress bars.

The public encodings have single tokens for long stretches of mixed white space or of ruled lines, and Claude's have
not. Such text is too rare in a sample for a fit to price it, so these costs are read from ctok directly.
"""

from __future__ import annotations

import math
import re

# Claude starts a new token wherever one kind of white space meets another. The fitted weights cover indentation.
_PADDED_END = re.compile(r"\n(?:(?<=[ \t]\n)|(?<=[ \t]\r\n))")
_PADDED_BLANK_LINE = re.compile(r"\n[ \t\xa0]+(?=\r?\n)")

# A run of one character from the Box Drawing or Block Elements blocks.
_DRAWING = re.compile(r"([\u2500-\u259f])\1*")
# Taking a drawing out from between white space joins two tokens into one.
_AMID_SPACE = re.compile(r"(?<=\s)[\u2500-\u259f]+(?=\s)")
_MERGED = "─═█"  # Only these have tokens for several in a row.
_MERGED_PER_TOKEN = 4
_WHOLE = "│━└├║░"  # These cost a token each at most.
_TOKENS_IN_PIECES = 2  # Any other is spelt out in bytes.


def take_spacing(text: str) -> tuple[str, int]:
    """The text without its drawing characters, and the tokens that its spacing adds to an estimate of that."""
    tokens = len(_PADDED_END.findall(text)) + len(_PADDED_BLANK_LINE.findall(text))
    if "\t" in text:
        tokens += text.count(" \t") + text.count("\t ")
    if text.isascii():
        return text, tokens
    tokens += sum(_drawn(run[0]) for run in _DRAWING.finditer(text))
    tokens += len(_AMID_SPACE.findall(text))
    return _DRAWING.sub("", text), tokens


def _drawn(run: str) -> int:
    if run[0] in _MERGED:
        return math.ceil(len(run) / _MERGED_PER_TOKEN)
    if run[0] in _WHOLE:
        return len(run)
    return _TOKENS_IN_PIECES * len(run)
