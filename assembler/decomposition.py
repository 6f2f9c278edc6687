"""Splits an input that is too large for one call among several."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from assembler.assembly import trial
from assembler.context import Context
from assembler.debug.record import ItemReport
from assembler.errors import ContextOverflowError, InputError
from assembler.select.excerpt import boundary
from assembler.sources.documents import is_scored
from assembler.spec import current_spec
from assembler.values.spec import Input, Spec, SpecSource

# Where a text may be split, best first: before a file of a diff or a heading, before a hunk or a definition, and
# after a paragraph, a line, a sentence or a word.
_BOUNDARIES = (
    re.compile(r"\n(?=diff --git |#{1,2} )"),
    re.compile(r"\n(?=@@ -\d|#{3,6} )|\n\r?\n(?=(?:async )?def |class |func |function |fn |@)"),
    re.compile(r"\n(?:[ \t\r]*\n)+"),
    re.compile(r"\n"),
    re.compile(r"[.!?]\s+|[。！？।؟]"),
    re.compile(r"\s+"),
)
_LEAST_FILL = 0.6  # a boundary is worth it while the piece keeps this share of what would fit


def decompose(spec: SpecSource, inputs: Mapping[str, Any] | None, over: str) -> list[dict[str, Any]]:
    """Copies of the inputs that share out the one named `over`, which is a text, a document or a list.

    Each stays under the trigger, with its share and the skills tier whole. In order, the shares make up the input. A
    list's element that is too large by itself has its text split too, and its other fields repeated.

    Raises ContextOverflowError if not even the smallest share fits.
    """
    spec = current_spec(spec)
    if inputs is None:
        inputs = {}
    names = sorted({name for tier in spec.tiers.values() for entry in tier.entries for name in entry.uses})
    if over not in names:
        choice = f"Choose one of: {', '.join(names)}." if names else "It has none to split."
        raise InputError(f"No content of the spec {spec.name!r} is made of an input named {over!r}. {choice}")
    try:  # A fault in the inputs shows here. Later ones can only come from the bounds that `over` declares.
        unbounded = Input(required=spec.inputs[over].required, default=spec.inputs[over].default)
        trial(replace(spec, inputs={**spec.inputs, over: unbounded}), inputs)
    except ContextOverflowError:
        pass
    judge, value = _Judge(spec, inputs, over), inputs.get(over, spec.inputs[over].default)
    if judge.fits(value):
        return [dict(inputs)]
    is_list = isinstance(value, list | tuple) and value and not is_scored(value)
    shares = _lists(value, judge) if is_list else _pieces(value, judge, lambda x: x)
    return [{**inputs, over: share} for share in shares]


class _Judge:
    """Tries shares by assembling them, so that wrappers, templates and budgets all count as they really will."""

    def __init__(self, spec: Spec, inputs: Mapping[str, Any], over: str) -> None:
        self.spec, self.inputs, self.over = spec, inputs, over
        self.reason: ContextOverflowError | InputError = InputError()  # why the last share did not fit

    def fits(self, share: Any) -> bool:
        try:
            self._check(trial(self.spec, {**self.inputs, self.over: share}))
        except ContextOverflowError as error:
            remedy = f"{self.over!r} cannot be split any further. Raise `window` or the budget, or send less with it."
            self.reason = ContextOverflowError(
                error.what, error.needed, error.available, error.largest, remedy, scope=error.scope
            )
        except InputError as error:
            self.reason = error
        else:
            return True
        return False

    def _check(self, context: Context) -> None:
        lost = [part for part in context.items if self._is_lost(part)] if context.shed else []
        if lost:
            use, sizes = context.tiers[lost[0].tier], [(part.id, part.tokens_before) for part in lost]
            raise ContextOverflowError(
                f"The whole {lost[0].tier} tier", use.tokens_before, use.tokens, sizes, "", scope=lost[0].tier
            )
        if context.over_threshold:
            sizes = [(name, use.tokens) for name, use in context.tiers.items() if use.tokens]
            raise ContextOverflowError(
                "To stay under the trigger, a call", context.tokens, self.spec.trigger, sizes, "", scope="request"
            )

    def _is_lost(self, part: ItemReport) -> bool:
        return part.lacked_room and (part.tier == "skills" or self.over in part.uses)


def _lists(elements: Sequence[Any], judge: _Judge) -> Iterator[list[Any]]:
    start, size = 0, 8
    while start < len(elements):
        size = _longest(elements, start, size or 1, lambda run: judge.fits(list(run)))
        if size:
            yield list(elements[start : start + size])
        else:
            yield from _pieces(elements[start], judge, lambda piece: [piece])
        start += size or 1


def _pieces(document: Any, judge: _Judge, wrap: Callable[[Any], Any]) -> Iterator[Any]:
    """The shares of a text, or of a mapping's `text`, or failing that of its longest string."""
    if is_scored(document):
        yield from _pieces(document[0], judge, lambda piece: wrap((piece, document[1])))
        return
    if hasattr(document, "page_content"):  # LangChain's Document
        yield from _pieces(
            document.page_content, judge, lambda text: wrap(document.model_copy(update={"page_content": text}))
        )
        return
    fields = document if isinstance(document, Mapping) else {"text": document}
    texts = {key: value for key, value in fields.items() if isinstance(value, str) and value}
    if not texts:
        raise judge.reason
    key = "text" if "text" in texts else max(texts, key=lambda key: len(texts[key]))

    def share(piece: Any) -> Any:
        return wrap({**document, key: piece} if isinstance(document, Mapping) else piece)

    text, start, size = texts[key], 0, judge.spec.trigger
    while start < len(text):
        size = _longest(text, start, size, lambda piece: judge.fits(share(piece)))
        while size and start + size < len(text):
            cut = _natural_end(text[start : start + size + 16], size)
            if cut and judge.fits(share(text[start : start + cut])):  # less text is now and then more tokens
                size = cut
                break
            size = cut * 9 // 10
        if not size:
            raise judge.reason
        yield share(text[start : start + size])
        start += size


def _longest(whole: Sequence[Any], start: int, guess: int, fits: Callable[[Any], bool]) -> int:
    """The length of the longest run from `start` that fits, to within 1%. No try is much larger than the answer."""
    good, bad, size = 0, len(whole) - start + 1, min(guess, len(whole) - start)
    while bad - good > max(1, good // 100) or good < bad - 1 == len(whole) - start:
        good, bad = (size, bad) if fits(whole[start : start + size]) else (good, size)
        size = min(2 * size, bad - 1) if bad > len(whole) - start else (good + bad) // 2
    return good


def _natural_end(text: str, most: int) -> int:
    for pattern in _BOUNDARIES:
        ends = [found.end() for found in pattern.finditer(text, int(most * _LEAST_FILL)) if found.end() <= most]
        if ends:
            return ends[-1]
    return boundary(text, most, 0)
