"""The history tier at a given allowance: folded, with its edits made and counted."""

from __future__ import annotations

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from assembler.history.allotment import MARKER_TOKENS, Allotment
from assembler.history.editing import Clearing, EditedUnit, Editor, PlannedUnit, highest_cap
from assembler.history.media_step import MediaBudget
from assembler.history.note import Note, Notes, Question, marker
from assembler.history.stepping import UNSTARTED, Fold, Policy, fold
from assembler.history.summaries import Store, Summariser
from assembler.plugins import Ranker, Scope
from assembler.providers.writer import RequestWriter
from assembler.values.layout import PlannedMessage
from assembler.values.messages import Unit
from assembler.values.shed import Shed

_CAP_ATTEMPTS = 3  # before the newest results are cleared outright

_ENDLESS = 10**12  # tokens

_MOST_CHECKPOINTS = 8
_BYTES_A_UNIT = 250
_BYTES_A_RECORD = 4000  # for each shed message, with its moves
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
        return self.allowance is not None and self.fold.step is not None and bool(self.fold.step.dropped)


class Checkpoint(NamedTuple):
    """The work of one turn that the next can carry on from."""

    fold: Fold = UNSTARTED
    edited: tuple[EditedUnit, ...] = ()
    edited_tokens: int = 0
    edited_for: Scope | None = None  # the calls that may share what the caller's reducer answered

    @property
    def size(self) -> int:
        """The bytes that it holds, beside the history itself."""
        units = len(self.fold.kept) + len(self.edited)
        note_tokens = self.fold.step.allotment.reserved if self.fold.step else 0
        tokens = self.edited_tokens + note_tokens
        return _BYTES_A_UNIT * units + _BYTES_A_RECORD * len(self.fold.shed) + _BYTES_A_TOKEN * tokens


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
        read_only: Mapping[str, bool],
        checkpoints: Mapping[Hashable, Checkpoint],
    ) -> None:
        self.editor = editor
        self._units = units
        self._turn_tokens = turn_tokens  # what a turn that we write costs beside its text
        self._standing = standing
        self._strips_reasoning = strips_reasoning
        self._media = media
        self._read_only = read_only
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
        scope = self.editor.reducer.identity if self.editor.reducer else None
        if lowered_cap is None:
            reusable = checkpoint.edited if checkpoint.edited_for == scope else ()
            known = {id(edited.planned): edited for edited in reusable}
            units = [known.get(id(planned)) or self._edit(planned) for planned in folded.kept]
        else:
            units = [self.editor.edit(planned, lowered_cap=lowered_cap) for planned in folded.kept]

        messages = [message for unit in units for message in unit.messages]
        kept_tokens = sum([message.tokens for message in messages])
        if lowered_cap is None:
            self._checkpoints[key] = Checkpoint(folded, tuple(units), kept_tokens, scope)

        allotment = folded.step.allotment if folded.step else Allotment(allowance)
        tokens = kept_tokens + allotment.note_tokens + allotment.recall_tokens
        bare_marker = ""
        if folded.step and folded.step.dropped and not allotment.note_tokens:
            bare_marker = marker(folded.step, self.editor)
            tokens += self.editor.count(bare_marker) + self._turn_tokens
        return HistoryPlan(
            messages=messages,
            edits=[record for unit in units for record in unit.shed],
            kept_tokens=kept_tokens,
            tokens=tokens,
            fold=folded,
            allowance=allowance,
            note_room=max(0, allotment.note_tokens - self._turn_tokens),
            recall_room=max(0, allotment.recall_tokens - self._turn_tokens),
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

    def note(self, plan: HistoryPlan, store: Store | None, writer: RequestWriter) -> Note:
        """The message that stands for what a plan sheds. With a `store`, it holds the summary of the caller's model."""
        step = plan.fold.step
        if not (step and step.dropped and plan.note_room):
            return Note(plan.marker)
        notes = Notes(step, self._units, self.editor, self._read_only)
        if store is None:
            return Note(notes.note(plan.note_room))
        summariser = Summariser(
            store, step=step, units=self._units, room=plan.note_room, editor=self.editor, writer=writer
        )
        summary = summariser.summary()
        return Note(notes.note(plan.note_room, summary=summary), shed=summariser.records, is_news=summariser.has_news)

    def recalled(self, plan: HistoryPlan, *, note: str, task: str, ranker: Ranker | None) -> str | None:
        """What the user's latest words recall, or a `task` that comes last. It is None if recall is off."""
        step = plan.fold.step
        question = self._question(task) if step and plan.recall_room else None
        if step is None or question is None:
            return None
        # What came after the question is left out, so that recall stays the same through the calls that answer it.
        earlier = [planned.message for planned in plan.messages if (planned.message.position or 0) < question.position]
        notes = Notes(step, self._units, self.editor, self._read_only)
        return notes.recalled(question, plan.recall_room, note=note, earlier=earlier, ranker=ranker)

    def _question(self, task: str) -> Question | None:
        units = self._units
        if task and not units[-1].user_speaks:
            return Question(task, position=_ENDLESS, follows=_final_reply(units[-1]))
        for place in reversed(range(len(units))):
            if units[place].user_speaks:
                message = next(message for message in units[place].messages if message.role == "user")
                return Question(message.text, message.position or 0, _final_reply(units[place - 1]) if place else "")
        return None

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
        checkpoint = checkpoint._replace(fold=folded)
        self._checkpoints[key] = checkpoint
        return key, checkpoint

    def _policy(self, allowance: int | None) -> Policy:
        return Policy(allowance, self._standing, self._strips_reasoning, self._media)


def _final_reply(unit: Unit) -> str:
    last = unit.messages[-1]
    return last.text if last.role == "assistant" else ""
