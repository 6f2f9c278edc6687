"""The caller's `rank` and `reduce`, held to their contracts, and the scope of any plug-in's answers."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from assembler.caches import Cache, estimate_bytes
from assembler.errors import InputError
from assembler.offloop import ask
from assembler.values.messages import Result
from assembler.values.plain import mend, parsed
from assembler.values.shed import Cause, Shed


class Scope(NamedTuple):
    """The calls that may share a plug-in's answers: those of one Assembler that have the same labels.

    A function may read its tenant from anywhere, so nothing about the function can show that sharing is safe. Any cache
    of an answer, or of something made from one, has the scope or the answer itself in its key.
    """

    owner: object  # stands for the Assembler, without keeping it alive
    labels: str = ""


class ToolResult(NamedTuple):
    """What `reduce` is given: a result that is over its cap."""

    text: str
    tool: str
    arguments: Any  # a mapping, or text for a tool that takes free text


Rank = Callable[[str, list[str]], Sequence[float] | Awaitable[Sequence[float]]]
Reduce = Callable[[ToolResult, int], str | Awaitable[str | None] | None]

_scores: Cache[tuple[float, ...]] = Cache()
_reductions: Cache[tuple[str | None]] = Cache()


class RankError(Exception):
    """`rank` raised. This unwinds all that was being made from its scores, so that none of that is remembered."""

    def __init__(self, error: Exception, tier: str) -> None:
        super().__init__(f"`rank` raised {type(error).__name__}, so words were matched instead")
        self._tier = tier

    def record(self) -> Shed:
        """The failure, for the shed log."""
        return Cause("ranker-failed", str(self)).record(self._tier, "rank", "repaired", before=0, after=0)


@dataclass(frozen=True)
class Ranker:
    """A `rank` function, whose answers are checked and remembered."""

    function: Callable[[str, list[str]], object]  # returns what it would raise, as `ask` does
    identity: Scope
    tier: str = "retrieved"  # where a failure is logged

    def for_tier(self, tier: str) -> Ranker:
        """The same ranker, at work on another tier."""
        return replace(self, tier=tier)

    def __call__(self, query: str, texts: Sequence[str]) -> Sequence[float]:
        """A score for each text, of which a higher one is more relevant to the query."""
        key = self.identity, query, tuple(texts)
        scores = _scores.get(key)
        if scores is None:
            answer = self.function(query, list(texts))
            if isinstance(answer, Exception):
                raise RankError(answer, self.tier)
            scores = _checked(answer, expected=len(texts))
            _scores.put(key, scores, estimate_bytes(query, *texts, objects=len(texts)))
        return scores


class Reducer:
    """A `reduce` function. It may be slow or paid for, so its answers are remembered."""

    def __init__(self, function: Reduce, scope: Scope) -> None:
        self._function = function
        self.identity = scope

    def reduce(self, result: Result, *, max_tokens: int) -> tuple[str | None, Cause | None]:
        """The function's text, or None if it is left to the built-in cut; and the cause, if the function failed."""
        if max_tokens <= 0:
            return None, None
        call = result.call
        key = self.identity, result.text, call.name, call.arguments, max_tokens
        known = _reductions.get(key)
        if known:
            return known[0], None
        question = ToolResult(result.text, call.name, parsed(call.arguments))
        text = ask("reduce", self._function, question, max_tokens)
        if isinstance(text, Exception):
            reason = f"the result was over its cap, and `reduce` raised {type(text).__name__}, so it got the usual cut"
            return None, Cause("reducer-failed", reason)
        if text is not None and not isinstance(text, str):
            raise InputError(f"`reduce` returned a {type(text).__name__}. Return text, or None for the built-in cut.")
        text = mend(text) if text else None
        _reductions.put(key, (text,), estimate_bytes(result.text, call.arguments, text))
        return text, None


def _checked(answer: Any, *, expected: int) -> tuple[float, ...]:
    remedy = "Return one number for each text, in their order."
    try:
        scores = tuple(float(score) for score in answer)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"`rank` returned a {type(answer).__name__} that is not a list of numbers. {remedy}") from None
    if len(scores) != expected:
        raise InputError(f"`rank` returned {len(scores)} scores for {expected} texts. {remedy}")
    if any(map(math.isnan, scores)):
        raise InputError(f"`rank` returned NaN. {remedy}")
    return scores
