"""Splits an input that is too large for one call among several."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from assembler.assembly import Assembler
from assembler.context import Context
from assembler.debug.record import ItemReport
from assembler.errors import ContextOverflowError, InputError
from assembler.select.sentences import character_boundary
from assembler.sources.documents import is_scored
from assembler.values.spec import Input, SpecSource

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
_FIRST_STRIDE = 0.03  # of a guess at a share's length
_LOOKAHEAD = 16  # characters past a cut that a boundary's pattern may need to see


def decompose(spec: SpecSource | Assembler, inputs: Mapping[str, Any] | None, over: str) -> list[dict[str, Any]]:
    """Copies of the inputs that share out the one named `over`, which is a text, a document or a list.

    Each stays under the trigger, with its share and the skills tier whole. In order, the shares make up the input. A
    list's element that is too large by itself has its text split too, and its other fields repeated.

    Raises ContextOverflowError if not even the smallest share fits.
    """
    assembler = Assembler.of(spec)
    compiled = assembler.compiled()
    if inputs is None:
        inputs = {}
    _check_arguments(assembler, inputs, over)

    # Every share is judged by one version of the spec, even if its file changes meanwhile.
    splitter = _Splitter(assembler._variant(spec=compiled), inputs, over)
    value = inputs.get(over, compiled.inputs[over].default)
    if splitter.fits(value):
        return [dict(inputs)]
    return [{**inputs, over: share} for share in splitter.split(value)]


def _check_arguments(assembler: Assembler, inputs: Mapping[str, Any], over: str) -> None:
    """Raise any fault in the inputs now, so that a later one can only come from the bounds that `over` declares."""
    spec = assembler.compiled()
    entries = [entry for tier in spec.tiers.values() for entry in tier.entries]
    names = sorted({name for entry in entries for name in entry.uses})
    if over not in names:
        remedy = "It has none to split."
        if names:
            remedy = f"Choose one of: {', '.join(names)}."
        raise InputError(f"No content of the spec {spec.name!r} is made of an input named {over!r}. {remedy}")
    declared = spec.inputs[over]
    unbounded = Input(required=declared.required, default=declared.default)
    unbounded_spec = replace(spec, inputs={**spec.inputs, over: unbounded})
    with suppress(ContextOverflowError):
        assembler._variant(spec=unbounded_spec).preview(inputs)


class _Splitter:
    """Tries shares by assembling them, so that wrappers, templates and budgets all count as they really will."""

    def __init__(self, assembler: Assembler, inputs: Mapping[str, Any], over: str) -> None:
        self.assembler = assembler
        self.trigger = assembler.compiled().trigger
        self.inputs = inputs
        self.over = over
        self.last_failure: ContextOverflowError | InputError = InputError()

    def fits(self, share: Any) -> bool:
        """Whether a call with this share stays under the trigger and loses nothing that must stay whole."""
        try:
            context = self.assembler.preview({**self.inputs, self.over: share})
            self._check(context)
        except ContextOverflowError as error:
            self.last_failure = self._overflow(
                error.what, scope=error.scope, needed=error.needed, available=error.available, sizes=error.largest
            )
            return False
        except InputError as error:
            self.last_failure = error
            return False
        return True

    def split(self, value: Any) -> Iterator[Any]:
        """The shares of a value that does not fit whole."""
        if isinstance(value, list | tuple) and value and not is_scored(value):
            return self._split_list(value)
        return self._split_document(value, wrap=lambda piece: piece)

    def _check(self, context: Context) -> None:
        lost = []
        if context.shed:
            lost = [item for item in context.items if self._is_lost(item)]
        if lost:
            tier = lost[0].tier
            use = context.tiers[tier]
            sizes = [(item.id, item.tokens_before) for item in lost]
            raise self._overflow(
                f"The whole {tier} tier", scope=tier, needed=use.tokens_before, available=use.tokens, sizes=sizes
            )
        if context.over_threshold:
            sizes = [(name, use.tokens) for name, use in context.tiers.items() if use.tokens]
            raise self._overflow(
                "To stay under the trigger, a call",
                scope="request",
                needed=context.tokens,
                available=self.trigger,
                sizes=sizes,
            )

    def _is_lost(self, item: ItemReport) -> bool:
        return item.lacked_room and (item.tier == "skills" or self.over in item.uses)

    def _overflow(
        self, what: str, *, scope: str, needed: int, available: int, sizes: Sequence[tuple[str, int]]
    ) -> ContextOverflowError:
        remedy = f"{self.over!r} cannot be split any further. Raise `window` or the budget, or send less with it."
        return ContextOverflowError(what, scope=scope, needed=needed, available=available, parts=sizes, remedy=remedy)

    def _split_list(self, elements: Sequence[Any]) -> Iterator[list[Any]]:
        start = 0
        length = 8  # Each share's length is the first guess at the next one's.
        while start < len(elements):
            length = _longest_run(elements, start=start, guess=length, fits=lambda run: self.fits(list(run)))
            if length:
                yield list(elements[start : start + length])
            else:
                yield from self._split_document(elements[start], wrap=lambda piece: [piece])
                length = 1
            start += length

    def _split_document(self, document: Any, *, wrap: Callable[[Any], Any]) -> Iterator[Any]:
        """Split a document's text. `wrap` makes a share of a copy of the document that holds one piece of it."""
        if is_scored(document):
            return self._split_document(document[0], wrap=lambda piece: wrap((piece, document[1])))
        if hasattr(document, "page_content"):  # This is LangChain's Document.
            return self._split_document(
                document.page_content, wrap=lambda piece: wrap(document.model_copy(update={"page_content": piece}))
            )
        if isinstance(document, Mapping):
            key = self._text_key(document)
            return self._split_text(document[key], wrap=lambda piece: wrap({**document, key: piece}))
        if isinstance(document, str) and document:
            return self._split_text(document, wrap=wrap)
        raise self.last_failure

    def _text_key(self, document: Mapping[Any, Any]) -> Any:
        """The field to split is `text`, or failing that the longest string."""
        keys = [key for key, value in document.items() if isinstance(value, str) and value]
        if not keys:
            raise self.last_failure
        if "text" in keys:
            return "text"
        return max(keys, key=lambda key: len(document[key]))

    def _split_text(self, text: str, *, wrap: Callable[[str], Any]) -> Iterator[Any]:
        def fits(piece: str) -> bool:
            return self.fits(wrap(piece))

        start = 0
        length = self.trigger
        while start < len(text):
            length = _longest_run(text, start=start, guess=length, fits=fits)
            if start + length < len(text):
                length = _natural_length(text, start=start, max_length=length, fits=fits)
            if not length:
                raise self.last_failure
            yield wrap(text[start : start + length])
            start += length


def _longest_run(whole: Sequence[Any], *, start: int, guess: int, fits: Callable[[Any], bool]) -> int:
    """The length of the longest run from `start` that fits, to within 1%.

    Tries move away from the guess in strides that double, until they pass the answer, and the gap is then halved. So
    a good guess needs few tries, and none is much larger than the guess or the answer.
    """
    remaining = len(whole) - start
    longest_fit = 0
    shortest_failure = remaining + 1
    length = min(guess, remaining)
    stride = max(1, int(length * _FIRST_STRIDE))
    while longest_fit < remaining:
        if fits(whole[start : start + length]):
            longest_fit = length
        else:
            shortest_failure = length
        if shortest_failure > remaining:
            length = min(length + stride, remaining)
        elif shortest_failure - longest_fit > max(1, longest_fit // 100):
            length = max((longest_fit + shortest_failure) // 2, shortest_failure - stride)
        else:
            break
        stride *= 2
    return longest_fit


def _natural_length(text: str, *, start: int, max_length: int, fits: Callable[[str], bool]) -> int:
    """The length of a piece from `start` that ends at a boundary and fits, or 0 if there is none."""
    while max_length:
        length = _last_boundary(text[start : start + max_length + _LOOKAHEAD], max_length)
        # Less text is now and then more tokens, so the shorter piece is tried too.
        if length and fits(text[start : start + length]):
            return length
        max_length = length * 9 // 10
    return 0


def _last_boundary(text: str, max_length: int) -> int:
    min_length = int(max_length * _LEAST_FILL)
    for pattern in _BOUNDARIES:
        ends = [match.end() for match in pattern.finditer(text, min_length) if match.end() <= max_length]
        if ends:
            return ends[-1]
    return character_boundary(text, start=0, latest=min(max_length, len(text)))
