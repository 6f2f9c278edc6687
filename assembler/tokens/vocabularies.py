"""The real tokenizers. Each is loaded on request, and becomes a function from a text to its count."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from typing import Any

from assembler.errors import AssemblerError

Count = Callable[[str], int]
Batch = Callable[[Sequence[str]], list[int]]

# Long texts are counted in pieces, because tiktoken overflows its stack on a million spaces.
_PIECE_CHARACTERS = 100_000
# This matches up to the last space between words, which no token crosses.
_SEAM = re.compile(r"(?s).*\w(?= \w)")


def embedded(encoding: str) -> Count:
    """An OpenAI encoding that toktok carries, so it needs no download.

    tiktoken fetches its vocabularies at first use, which fails offline and in sandboxed hooks.
    """
    truncate = import_module("toktok").truncate

    def count(text: str) -> int:
        # `truncate` also returns the whole count, and spares the 30 microseconds that `batch_count` takes to start.
        try:
            tokens: int = truncate(text, 0, encoding)[1]
        except UnicodeEncodeError:
            return count(well_formed(text))
        return tokens

    return count


def embedded_batch(encoding: str) -> Batch:
    """The same counts for many texts, on every core."""
    batch_count = import_module("toktok").batch_count

    def batch(texts: Sequence[str]) -> list[int]:
        try:
            counts: list[int] = batch_count(texts, encoding)
        except UnicodeEncodeError:
            return batch([well_formed(text) for text in texts])
        return counts

    return batch


def tiktoken(encoding: str) -> Count:
    """Any encoding of tiktoken's, which downloads it at first use."""
    import tiktoken

    try:
        encode = tiktoken.get_encoding(encoding).encode_ordinary
    except Exception as error:
        names = ", ".join(tiktoken.list_encoding_names())
        raise AssemblerError(
            f"tiktoken could not load {encoding!r} ({_gist(error)}). It has {names}, and downloads each at first use: "
            "point TIKTOKEN_CACHE_DIR at a copy, or use o200k_base or cl100k_base, which need no download."
        ) from error
    return _piecewise(lambda piece: len(encode(piece)))


def ctok(version: str) -> Count:
    """A generation of Claude's tokenizer, as ctok reconstructs it."""
    token_count = _import_extra("ctok", extra="ctok", tokenizer="ctok, on Python 3.12 or later").token_count
    # ctok counts a whole one-message request, so what it adds to a text of one token is taken off.
    frame = token_count("a", version) - 1
    return _piecewise(lambda piece: max(token_count(piece, version) - frame, 1))


def hugging_face(source: str) -> Count:
    """The tokenizer of a Hugging Face repository or a local folder."""
    tokenizer = pretrained(source)
    return _piecewise(lambda piece: len(tokenizer.encode(piece, add_special_tokens=False, verbose=False)))


@lru_cache(maxsize=4)
def pretrained(source: str) -> Any:
    """A Hugging Face tokenizer, which also holds the model's chat template."""
    loader = _import_extra("transformers", extra="hf", tokenizer=f"hf:{source}").AutoTokenizer
    try:
        return loader.from_pretrained(source, trust_remote_code=False)
    except Exception as error:
        raise AssemblerError(
            f"The tokenizer hf:{source} could not be loaded ({_gist(error)}). Check the name and your access to it, "
            "or save it with `save_pretrained` and give the folder's path."
        ) from error


def is_local(source: str) -> bool:
    """Whether a Hugging Face tokenizer is a folder, which needs no download."""
    return Path(source).is_dir()


def well_formed(text: str) -> str:
    """The text with U+FFFD for each lone surrogate, which is how tiktoken reads it."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _piecewise(count_piece: Count) -> Count:
    def count(text: str) -> int:
        return sum(count_piece(piece) for piece in _pieces(well_formed(text)))

    return count


def _pieces(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        end = start + _PIECE_CHARACTERS
        if end < len(text):
            seam = _SEAM.match(text, start, end)
            if seam:
                end = seam.end()
        yield text[start:end]
        start = end


def _import_extra(module: str, *, extra: str, tokenizer: str) -> Any:
    try:
        return import_module(module)
    except ImportError as error:
        raise AssemblerError(
            f"The tokenizer {tokenizer} needs an extra: pip install 'context-assembler[{extra}]'."
        ) from error


def _gist(error: Exception) -> str:
    first_line, _, _ = str(error).partition("\n")
    return f"{type(error).__name__}: {first_line:.200}"
