"""Counters: a tokenizer's name, or the caller's function, behind one memoised interface."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache, partial

from assembler.caches import NumberCache
from assembler.errors import AssemblerError
from assembler.tokens import estimates, vocabularies
from assembler.tokens.models import Model
from assembler.tokens.vocabularies import Batch, Count

Tokenizer = str | Callable[[str], int]

_EMBEDDED = ("o200k_base", "cl100k_base")
_WORTH_A_BATCH = 32
_FRAMING_MARGIN = 0.03  # the text is counted exactly, but what the provider wraps it in is modelled

# A count is kept under one integer: the text's 64-bit hash plus its length, in a range that belongs to its counter.
# So the cache holds no text, and one of 50 MB costs it as little as any.
_counts = NumberCache(share=1 / 8)
_key_ranges = itertools.count(step=2**66)


class Counter:
    """Counts the tokens of a text, once."""

    def __init__(self, name: str, count: Count, batch: Batch | None = None) -> None:
        self.name = name
        self._count = count
        self._batch = batch
        self._key_range = next(_key_ranges)

    def __call__(self, text: str) -> int:
        """The number of tokens in a text."""
        key = self._key(text)
        tokens = _counts.get(key)
        if tokens is None:
            tokens = self._count(text)
            _counts.put(key, tokens)
        return tokens

    def many(self, texts: Iterable[str]) -> list[int]:
        """The count of each text, with all the new ones tokenised in one batch."""
        texts = list(texts)
        counts = {}
        new_texts = []
        for text in dict.fromkeys(texts):
            tokens = _counts.get(self._key(text))
            if tokens is None:
                new_texts.append(text)
            else:
                counts[text] = tokens

        for text, tokens in zip(new_texts, self._count_all(new_texts), strict=True):
            counts[text] = tokens
            _counts.put(self._key(text), tokens)
        return [counts[text] for text in texts]

    def _key(self, text: str) -> int:
        return self._key_range + hash(text) + len(text)

    def _count_all(self, texts: list[str]) -> list[int]:
        if self._batch is not None and len(texts) > _WORTH_A_BATCH:
            return self._batch(texts)
        return [self._count(text) for text in texts]

    def __repr__(self) -> str:
        return f"<Counter {self.name}>"


def tokenizer_names() -> tuple[str, ...]:
    """The fixed names. `tiktoken:<encoding>` and `hf:<repo or path>` are the open-ended ones."""
    return (*_EMBEDDED, *estimates.MARGINS, "ctok")


def counter_for(tokenizer: Tokenizer, model: Model | None = None) -> Counter:
    """The one counter for a name or a function. `ctok` takes its tokenizer generation from `model`."""
    if tokenizer == "ctok":
        if model is not None and model.tokenizer == "claude-3-estimate":
            return _named("ctok:3.0")
        return _named("ctok:4.8")
    if isinstance(tokenizer, str):
        return _named(tokenizer)
    if not callable(tokenizer):
        raise AssemblerError(f"A tokenizer is a name or a function from text to a count, not {tokenizer!r}.")
    if isinstance(tokenizer, Hashable):
        return _wrapped(tokenizer)
    return _wrapped(_ByIdentity(tokenizer))


def is_exact(model: Model, tokenizer: Tokenizer) -> bool:
    """Whether the tokenizer is the model's own. A caller's function and a Hugging Face tokenizer are taken to be."""
    if not isinstance(tokenizer, str) or tokenizer.startswith("hf:"):
        return True
    if tokenizer in estimates.MARGINS:
        return False
    return tokenizer.removeprefix("tiktoken:") == model.tokenizer


def default_margin(model: Model, tokenizer: Tokenizer) -> float:
    """The share of the limit to keep free, because this tokenizer may count less than the provider will."""
    if is_exact(model, tokenizer):
        return 0.0
    if tokenizer == "ctok" and model.family == "claude":
        return _FRAMING_MARGIN
    if tokenizer == model.tokenizer:
        return estimates.MARGINS[model.tokenizer]
    return estimates.FOREIGN_MARGINS.get(model.tokenizer, estimates.MARGINS["estimate"])


def needs_network(tokenizer: Tokenizer) -> bool:
    """Whether loading the tokenizer may download a vocabulary."""
    if not isinstance(tokenizer, str):
        return False
    kind, _, source = tokenizer.partition(":")
    if kind == "hf":
        return not vocabularies.is_local(source)
    return kind == "tiktoken"


@lru_cache(maxsize=16)
def _named(name: str) -> Counter:
    kind, _, source = name.partition(":")
    if name in _EMBEDDED:
        return Counter(name, vocabularies.embedded(name), batch=vocabularies.embedded_batch(name))
    if name in estimates.MARGINS:
        return Counter(name, estimates.estimator(name))
    if name in ("ctok:3.0", "ctok:4.8"):
        return Counter(kind, vocabularies.ctok(source))
    if kind == "tiktoken" and source:
        return Counter(name, vocabularies.tiktoken(source))
    if kind == "hf" and source:
        return Counter(name, vocabularies.hugging_face(source))
    names = ", ".join(tokenizer_names())
    raise AssemblerError(f"Unknown tokenizer {name!r}. Use one of {names}, tiktoken:<encoding> or hf:<repo or path>.")


@lru_cache(maxsize=16)
def _wrapped(function: Callable[[str], int]) -> Counter:
    name = getattr(function, "__name__", type(function).__name__)
    return Counter(name, partial(_checked_count, name, function))


def _checked_count(name: str, function: Callable[[str], int], text: str) -> int:
    """What the caller's function counts, provided that it is a count."""
    try:
        tokens = operator.index(function(text))
    except Exception as error:
        failure = type(error).__name__
    else:
        if tokens >= 0:
            return tokens
        failure = f"it returned {tokens}"
    # This is raised out here so that it is not chained to the tokenizer's error, which may quote the text.
    raise AssemblerError(
        f"The tokenizer {name} failed on a text of {len(text):,} characters: {failure}. It must take any text and "
        "return its number of tokens as an integer, such as `lambda text: len(encode(text))`."
    )


class _ByIdentity:
    """Makes a cache key of a callable that has no hash, such as a dataclass instance."""

    def __init__(self, function: Callable[[str], int]) -> None:
        self.function = function
        self.__name__ = type(function).__name__

    def __call__(self, text: str) -> int:
        return self.function(text)

    def __hash__(self) -> int:
        return id(self.function)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ByIdentity) and other.function is self.function
