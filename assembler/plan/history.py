"""The history tier at a given allowance: folded, with its edits made and counted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from assembler.plan.editing import Editor, Measure, level
from assembler.plan.fold import Fold, Policy, fold
from assembler.plan.note import marker
from assembler.values.layout import PlannedMessage
from assembler.values.messages import Unit
from assembler.values.shed import Shed

SUMMARY_SHARE = 0.38  # of the allowance
_LARGEST_SUMMARY = 8000  # by default; past this, notes stop being notes
_SMALLEST_SUMMARY = 100
_MARKER_ROOM = 40


class Folded(NamedTuple):
    sent: Sequence[PlannedMessage] = ()
    edits: Sequence[Shed] = ()
    kept: int = 0  # the tokens of what is sent
    tokens: int = 0  # with the note at its full room, so that nothing depends on how long a summary turns out
    fold: Fold = Fold()
    allowance: int | None = None
    note_room: int = 0  # 0: a bare marker at most
    marker: str = ""

    @property
    def stepped(self) -> bool:
        return self.allowance is not None and self.fold.step is not None


class Folder(NamedTuple):
    units: Sequence[Unit]
    editor: Editor
    measure: Measure
    overhead: int  # of a message that we write
    standing: frozenset[str]
    strips_reasoning: bool
    memo: dict[Any, Fold] | None

    def outline(self, allowance: int | None) -> Fold:
        """The fold alone, with no edit made yet."""
        summary = self._summary(allowance)
        if allowance is not None and not summary:
            allowance = max(0, allowance - _MARKER_ROOM)
        policy = Policy(self.editor, allowance, summary, self.standing, self.strips_reasoning)
        return fold(self.units, policy, self.memo)

    def at(self, allowance: int | None, squeeze: int | None = None) -> Folded:
        """With no allowance, only caps and budgets apply."""
        done, editor = self.outline(allowance), self.editor
        sent: list[PlannedMessage] = []
        edits: list[Shed] = []
        for kept in done.kept:
            applied = kept.applied if squeeze is None else editor.apply(kept, self.measure, squeeze)
            if applied is None:
                applied = kept.applied = editor.apply(kept, self.measure)
            sent += applied[0]
            edits += applied[1]
        tokens = sum([each.tokens for each in sent])
        if done.step and (summary := self._summary(allowance)):
            return Folded(sent, edits, tokens, tokens + summary, done, allowance, summary - self.overhead)
        if done.step and done.step.spans:
            text = marker(done.step, editor)
            return Folded(sent, edits, tokens, tokens + editor.count(text) + self.overhead, done, allowance, 0, text)
        return Folded(sent, edits, tokens, tokens, done, allowance)

    def halved(self, folded: Folded, allowance: int, room: int, least: int = 0) -> Folded:
        """Halve the allowance, no lower than `least`, until the history is within `room`. Halves are steady."""
        while folded.tokens > room and allowance > least:
            allowance = max(least, allowance // 2 if allowance > 2 * _MARKER_ROOM else 0)
            folded = min(folded, self.at(allowance), key=lambda each: each.tokens)
        return folded

    def squeezed(self, folded: Folded, excess: int, least: int = 0) -> Folded:
        """Lower the cap on the kept results, no further than `least`, until `excess` tokens are gone."""
        sizes = [self.editor.count(r.text) for sent in folded.sent for r in sent.edited().results if r.editable]
        goal = folded.tokens - excess
        for attempt in range(4 if sizes and excess > 0 else 0):
            excess += max(0, folded.tokens - goal) if attempt else 0
            cap = max(least, level(sizes, sum(sizes) - excess) if attempt < 3 else 0)
            folded = self.at(folded.allowance, cap if cap >= _MARKER_ROOM else 0)
            if folded.tokens <= goal or cap <= least:
                break
        return folded

    def newest(self) -> int:
        """The tokens that history has gained since the model was last called."""
        tokens = 0
        for unit in reversed(self.units):
            tokens += self.editor.keep(unit).tokens
            if unit.role == "assistant":
                break
        return tokens

    def _summary(self, allowance: int | None) -> int:
        rules = self.editor.rules
        if allowance is None or rules.strategy == "window":
            return 0
        wanted = min(_LARGEST_SUMMARY, int(allowance * SUMMARY_SHARE)) if rules.summary is None else rules.summary
        room = min(wanted, allowance // 2)
        return room if room >= _SMALLEST_SUMMARY else 0
