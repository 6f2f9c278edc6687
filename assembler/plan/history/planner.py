"""The history tier at a given allowance: folded, with its edits made and counted."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from assembler.plan.history.division import MARKER_TOKENS, Division
from assembler.plan.history.editing import Clearing, EditedUnit, Editor, PlannedUnit, highest_cap
from assembler.plan.history.fold import UNSTARTED, Fold, Policy, fold
from assembler.plan.history.media import MediaBudget
from assembler.plan.history.note import marker
from assembler.values.layout import PlannedMessage
from assembler.values.messages import Unit
from assembler.values.shed import Shed

_CAP_ATTEMPTS = 3  # before the newest results are cleared outright

_ENDLESS = 10**12  # tokens

_MOST_CHECKPOINTS = 8
_BYTES_A_UNIT = 250
_BYTES_A_RECORD = 150
_BYTES_A_TOKEN = 8  # of edited text, at the most


class HistoryPlan(NamedTuple):
    """The history as it goes into the request."""

    messages: Sequence[PlannedMessage] = ()
    edits: Sequence[Shed] = ()
    kept_tokens: int = 0
    tokens: int = 0  # with the note and recall at their full room, so that nothing depends on how long they turn out
    fold: Fold = UNSTARTED
    allowance: int | None = None
    note_room: int = 0  # zero when there is room for a bare marker at most
    recall_room: int = 0
    marker: str = ""

    @property
    def pinned_tokens(self) -> int:
        """What no allowance can take away."""
        return self.fold.kept.pinned_tokens

    @property
    def stepped(self) -> bool:
        """Whether history has outgrown an allowance."""
        step = self.fold.step
        return self.allowance is not None and step is not None and bool(step.dropped or step.forced_by == "allowance")


class Checkpoint(NamedTuple):
    """The work of one turn that the next can carry on from."""

    fold: Fold = UNSTARTED
    edited: tuple[EditedUnit, ...] = ()
    edited_tokens: int = 0

    @property
    def size(self) -> int:
        """The bytes that it holds, beside the history itself."""
        units = len(self.fold.kept) + len(self.edited)
        return _BYTES_A_UNIT * units + _BYTES_A_RECORD * len(self.fold.shed) + _BYTES_A_TOKEN * self.edited_tokens


class HistoryPlanner:
    """Plans one call's history at whatever allowances the ladder tries."""

    def __init__(
        self,
        units: Sequence[Unit],
        editor: Editor,
        *,
        turn_tokens: int,
        standing: frozenset[str],
        strips_reasoning: bool,
        media: MediaBudget,
        checkpoints: Mapping[Hashable, Checkpoint],
    ) -> None:
        self.editor = editor
        self._units = units
        self._turn_tokens = turn_tokens  # what a turn that we write costs beside its text
        self._standing = standing
        self._strips_reasoning = strips_reasoning
        self._media = media
        self._checkpoints = dict(checkpoints)
        self._edited: dict[tuple[int, Clearing], EditedUnit] = {}
        self.newest_tokens = self._newest_tokens()
        """The tokens that history has gained since the model was last called."""

    @property
    def checkpoints(self) -> dict[Hashable, Checkpoint]:
        """The latest checkpoints, to be given to the planner of the next turn."""
        return dict(list(self._checkpoints.items())[-_MOST_CHECKPOINTS:])

    def peak(self, *, room: int) -> int:
        """The largest that the history has been with no allowance.

        Once even its older turns have outgrown all the `room` that it could have, its size decides nothing more. It
        then counts as endless, which spares a long history a second walk.
        """
        max_peak = room + self.newest_tokens
        _, checkpoint = self._advance(self._policy(None), max_peak=max_peak)
        if checkpoint.fold.peak > max_peak:
            return _ENDLESS
        return checkpoint.fold.peak

    def _newest_tokens(self) -> int:
        tokens = 0
        for unit in reversed(self._units):
            tokens += self.editor.plan(unit).tokens
            if unit.role == "assistant":
                break
        return tokens

    def plan(self, allowance: int | None, *, lowered_cap: int | None = None) -> HistoryPlan:
        """The history within an allowance, as far as protected units let it be. With none, only caps apply."""
        policy = self._policy(allowance)
        key, checkpoint = self._advance(policy)
        folded = checkpoint.fold
        if lowered_cap is None:
            known = {id(edited.planned): edited for edited in checkpoint.edited}
            units = [known.get(id(planned)) or self._edit(planned) for planned in folded.kept]
        else:
            units = [self.editor.edit(planned, lowered_cap=lowered_cap) for planned in folded.kept]

        messages = [message for unit in units for message in unit.messages]
        kept_tokens = sum([message.tokens for message in messages])
        if lowered_cap is None:
            self._checkpoints[key] = Checkpoint(folded, tuple(units), kept_tokens)

        division = folded.step.division if folded.step else Division(allowance)
        tokens = kept_tokens + division.note_tokens + division.recall_tokens
        bare_marker = ""
        if folded.step and folded.step.dropped and not division.note_tokens:
            bare_marker = marker(folded.step, self.editor)
            tokens += self.editor.count(bare_marker) + self._turn_tokens
        return HistoryPlan(
            messages=messages,
            edits=[record for unit in units for record in unit.shed],
            kept_tokens=kept_tokens,
            tokens=tokens,
            fold=folded,
            allowance=allowance,
            note_room=max(0, division.note_tokens - self._turn_tokens),
            recall_room=max(0, division.recall_tokens - self._turn_tokens),
            marker=bare_marker,
        )

    def halve(self, plan: HistoryPlan, *, allowance: int, room: int, floor: int = 0) -> HistoryPlan:
        """Halve the allowance, no lower than `floor`, until the history is within `room`.

        An allowance that followed `room` exactly would differ on every turn, and so would every step. Halves come out
        the same from one turn to the next.
        """
        while plan.tokens > room and allowance > floor:
            half = allowance // 2 if allowance > 2 * MARKER_TOKENS else 0
            allowance = max(floor, half)
            smaller = self.plan(allowance)
            if smaller.tokens < plan.tokens:
                plan = smaller
        return plan

    def lower_cap(self, plan: HistoryPlan, *, excess: int, floor: int = 0) -> HistoryPlan:
        """Lower the cap on the kept results, no further than `floor`, until `excess` tokens are gone."""
        results = [result for message in plan.messages for result in message.edited().results]
        sizes = [self.editor.count(result.text) for result in results if result.editable]
        if not sizes or excess <= 0:
            return plan
        goal = plan.tokens - excess
        for _ in range(_CAP_ATTEMPTS):
            cap = max(floor, highest_cap(sizes, sum(sizes) - excess))
            plan = self._with_cap(plan, cap)
            if plan.tokens <= goal or cap <= floor:
                return plan
            # Markers and framing took more than the sums said, so the next attempt aims lower by as much.
            excess += plan.tokens - goal
        return self._with_cap(plan, floor)

    def _edit(self, planned: PlannedUnit) -> EditedUnit:
        """Folds at different allowances keep the same newest units, whose results are costly to cut."""
        key = id(planned.unit), planned.cleared
        if key not in self._edited:
            self._edited[key] = self.editor.edit(planned)
        return self._edited[key]._replace(planned=planned)

    def _with_cap(self, plan: HistoryPlan, cap: int) -> HistoryPlan:
        return self.plan(plan.allowance, lowered_cap=cap if cap >= MARKER_TOKENS else 0)

    def _advance(self, policy: Policy, *, max_peak: float = math.inf) -> tuple[Hashable, Checkpoint]:
        """The checkpoint for a policy, brought up to the end of the history, and its key."""
        key = self.editor.key, policy
        checkpoint = self._checkpoints.pop(key, None)
        if checkpoint is None or not checkpoint.fold.starts(self._units):
            checkpoint = Checkpoint()
        folded = fold(self._units, self.editor, policy, start=checkpoint.fold, max_peak=max_peak)
        checkpoint = Checkpoint(folded, checkpoint.edited, checkpoint.edited_tokens)
        self._checkpoints[key] = checkpoint
        return key, checkpoint

    def _policy(self, allowance: int | None) -> Policy:
        return Policy(allowance, self._standing, self._strips_reasoning, self._media)
