"""Rolls a model's summary forward, from the longest one that is stored to all that history has shed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from assembler.history.editing import Editor
from assembler.history.stepping import Step
from assembler.history.summaries.stores import (
    NOTHING,
    Coverage,
    Store,
    coverage_of,
    extended,
    fingerprint,
    under_any_budget,
)
from assembler.offloop import ask
from assembler.providers.writer import RequestWriter
from assembler.select.cutting import CutRequest, cut
from assembler.select.markers import pointer
from assembler.values.messages import Unit, Wire
from assembler.values.plain import mend
from assembler.values.shed import Action, Cause, Code, Shed

_FAILED = "The summariser failed at this step."

_LONGEST_STORED = 0.85  # of the note's room


class _Piece(NamedTuple):
    messages: list[Wire]
    last: int  # the place of its last unit among those shed


class Summariser:
    """Gets the summary for one step."""

    def __init__(
        self, store: Store, *, step: Step, units: Sequence[Unit], room: int, editor: Editor, writer: RequestWriter
    ) -> None:
        self._store = store
        self._step = step
        self._units = units
        self._digest = step.derived("digest", None, lambda: _digest_of(_in_order(step.dropped)))
        # A new summary leaves half of the note to the work log. One that was written for a larger note may take more.
        self._max_tokens = room // 2
        self._most_stored = int(room * _LONGEST_STORED)
        self._editor = editor
        self._writer = writer
        self._records: list[Shed] = []
        self._asked = False

    @property
    def records(self) -> list[Shed]:
        """What went wrong on the way, for the shed log."""
        faults = [
            _record("repaired", "store-failed", f"the store of summaries {fault}") for fault in self._store.faults
        ]
        return faults + self._records

    @property
    def has_news(self) -> bool:
        """Whether any of that happened in this call. A failure is recorded on every turn until the next step."""
        return bool(self._store.faults) or (self._asked and bool(self._records))

    def summary(self) -> str:
        """The summary of all that the step has shed, or of as much as the summariser got through."""
        stored = self._store.get(self._digest)
        if stored is not None:
            return self._fitted(stored, self._most_stored)

        units = _in_order(self._step.dropped)
        fingerprints = [fingerprint(unit) for unit in units]
        covered, text = self._longest_stored(units, fingerprints)
        for piece in self._pieces(units, covered.rest(len(units)), previous=text):
            still_missing = {place for place in covered.rest(len(units)) if place > piece.last}
            target = coverage_of(set(range(len(units))) - still_missing, fingerprints)
            with self._store.writing(target.digest):
                written = self._write(text, piece.messages, target)
            if written is None:
                # The work log covers what the summary misses, so it needs its half.
                return self._fitted(text, self._max_tokens)
            covered = target
            text = written
        return self._fitted(text, self._most_stored)

    def _write(self, previous: str, messages: list[Wire], target: Coverage) -> str | None:
        """The summary of `target`, stored as it is paid for so that a cancelled call keeps it. None on a failure."""
        stored = self._store.get(target.digest)
        if stored is not None:
            return stored

        # A failure holds for this conversation until its next step. A retry before that would break the cache.
        dropped = {id(unit) for unit in self._step.dropped}
        kept = [unit for unit in self._units[: self._step.seen] if id(unit) not in dropped]
        failure = extended(self._digest + b"failed", [fingerprint(unit) for unit in kept])
        cause = "had failed at this step"
        if self._store.get(failure) is None:
            self._asked = True
            answer = ask("summarize", self._store.summarize, previous, messages, self._max_tokens)
            if isinstance(answer, str) and answer.strip():
                return self._store.add(target.digest, self._fitted(mend(answer), self._max_tokens))
            self._store.add(failure, _FAILED)
            cause = f"raised {type(answer).__name__}" if isinstance(answer, Exception) else "returned no text"
        reason = f"the summariser {cause}, so the work log stood in for what it missed"
        self._records.append(_record("repaired", "summariser-failed", reason))
        return None

    def _longest_stored(self, units: Sequence[Unit], fingerprints: Sequence[bytes]) -> tuple[Coverage, str]:
        places = {unit.position: place for place, unit in enumerate(units)}
        candidates = under_any_budget(units, fingerprints)
        for size in self._step.earlier_sizes:
            candidates.append(coverage_of({places[unit.position] for unit in self._step.dropped[:size]}, fingerprints))
        for coverage in sorted(
            set(candidates) - {NOTHING}, key=lambda coverage: (coverage.size, coverage), reverse=True
        ):
            text = self._store.get(coverage.digest)
            if text is not None:
                return coverage, text
        return NOTHING, ""

    def _fitted(self, text: str, max_tokens: int) -> str:
        count = self._editor.count
        short = cut(text, CutRequest(max_tokens, count, "from this summary"))
        if short != text:
            reason = f"the summary was over its allowance of {max_tokens:,} tokens"
            self._records.append(_record("cut", "over-cap", reason, before=count(text), after=count(short)))
        return short

    def _pieces(self, units: Sequence[Unit], places: Sequence[int], *, previous: str) -> Iterator[_Piece]:
        """The units at these places as the model saw them, in runs that each fit one question."""
        spec = self._writer.spec
        # A question is no larger than a request, and leaves room for its answer. So one step's span is one piece.
        largest = max(min(spec.trigger, spec.window - self._max_tokens), 2 * self._max_tokens)
        usual = largest - self._max_tokens
        room = largest - self._editor.count(previous)
        piece = _Piece([], last=0)
        for place in places:
            messages, tokens = self._as_seen(units[place], max_tokens=usual)
            if piece.messages and tokens > room:
                yield piece
                piece = _Piece([], last=0)
                room = usual
            piece = _Piece(piece.messages + messages, last=place)
            room -= tokens
        if piece.messages:
            yield piece

    def _as_seen(self, unit: Unit, *, max_tokens: int) -> tuple[list[Wire], int]:
        editor = self._editor
        sent = editor.edit(editor.plan(unit)).messages
        tokens = sum(planned.tokens for planned in sent)
        if tokens <= max_tokens:
            return [self._writer.wire(planned.message, planned.edit) for planned in sent], tokens

        # No question can hold the unit, so it goes as the text of one message.
        text = "\n".join(f"{planned.message.role}: {planned.edited()}" for planned in sent)
        source = pointer(unit.messages[0].id, False)
        text = cut(text, CutRequest(max_tokens * 9 // 10, editor.count, source))
        return [self._writer.codec.say(text)], max_tokens


def _in_order(units: Sequence[Unit]) -> list[Unit]:
    """A step may shed a unit that an earlier one held back, so the order of shedding is not the history's."""
    return sorted(units, key=lambda unit: unit.position)


def _digest_of(units: Sequence[Unit]) -> bytes:
    return extended(b"", [fingerprint(unit) for unit in units])


def _record(action: Action, code: Code, reason: str, *, before: int = 0, after: int = 0) -> Shed:
    return Cause(code, reason).record("history", "summary", action, before=before, after=after)
