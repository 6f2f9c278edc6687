"""History as a fold: walk the units from the start, and take a step whenever they pass the allowance.

A step sees only the units up to its own, so a longer history replays the same steps. That keeps the prompt cache
between steps with no state, and lets a later turn carry on from where an earlier fold stopped.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeVar

from assembler.history.allotment import Allotment, allot, with_overrun
from assembler.history.editing import Editor
from assembler.history.instructions import Instructions, Withdrawal
from assembler.history.kept import KeptUnits
from assembler.history.media_limits import MediaLimit
from assembler.history.media_step import MediaBudget, shed_media
from assembler.history.step_down import clear_results, results_are_over, step_down, step_down_to
from assembler.values.messages import Unit
from assembler.values.shed import Action, Cause, Shed

T = TypeVar("T")

_STEPS_REMEMBERED = 8
_NO_ALLOTMENT = Allotment(None)
_BOUND_REASONING = Cause("bound-reasoning", "thinking is off, and the model refuses thinking that follows an edit")

StepCause = Literal["allowance", "turns", "results", "expiry", "compact"] | MediaLimit
"""What makes history take a step."""


class Policy(NamedTuple):
    """All that decides a fold, beside the units and the editor."""

    allowance: int | None  # None for a fold that only measures. If it takes a step, it is made again with one.
    standing: frozenset[str]  # instructions that the system tier already gives
    strips_reasoning: bool  # the provider refuses the reasoning of finished rounds
    media: MediaBudget


class Step(NamedTuple):
    """The history as the latest step left it."""

    number: int
    forced_by: StepCause
    dropped: tuple[Unit, ...]  # by this step and all before it
    seen: int  # how many units the history had
    earlier_sizes: tuple[int, ...]  # how many of `dropped` had gone after each of the last few steps
    allotment: Allotment
    values: dict[str, tuple[object, Any]]  # what has been derived from it, each with what else that depends on

    def derived(self, name: str, key: object, make: Callable[[], T]) -> T:
        """A value that depends only on this step and on `key`. The latest of each name is kept."""
        known = self.values.get(name)
        if known is None or known[0] != key:
            known = self.values[name] = key, make()
        value: T = known[1]
        return value


class Mix(NamedTuple):
    """What a history has been made of so far."""

    tokens: int = 0
    tool_tokens: int = 0
    user_messages: int = 0  # other than the one that opens it
    is_group: bool = False  # its speakers have names

    def plus(self, unit: Unit) -> Mix:
        """The mix after one more unit."""
        uses_tools = unit.is_output or (unit.role == "assistant" and unit.messages[-1].role != "assistant")
        return Mix(
            tokens=self.tokens + unit.tokens,
            tool_tokens=self.tool_tokens + (unit.tokens if uses_tools else 0),
            user_messages=self.user_messages + (unit.user_speaks and self.tokens > 0),
            is_group=self.is_group or bool(unit.has_user and unit.messages[0].speaker),
        )


@dataclass(slots=True)
class Fold:
    """The state of the walk after some units. Only a walk changes one, and it works on a copy of its own."""

    kept: KeptUnits = field(default_factory=KeptUnits)
    step: Step | None = None
    shed: tuple[Shed, ...] = ()  # the records of the messages that left
    peak: int = 0  # the largest that it has been
    last_change: int = 0  # how many units it had seen when it last shed something

    # The rest is what it takes to carry on.
    seen: int = 0
    last_unit: Unit | None = None
    turns: int = 0
    turn_of_last_step: int = 0
    instructions: Instructions = field(default_factory=Instructions)
    mix: Mix = field(default_factory=Mix)
    media_is_over: bool = False  # what is protected for now holds it over a limit

    @property
    def allotment(self) -> Allotment:
        """How the latest step divided the allowance."""
        return self.step.allotment if self.step else _NO_ALLOTMENT

    def room(self, allowance: int) -> int:
        """The tokens that it may still grow by before it passes an allowance."""
        return with_overrun(allowance, self.kept.pinned_tokens) - self.kept.tokens - self.allotment.reserved

    def starts(self, units: Sequence[Unit]) -> bool:
        """Whether this is the fold of a prefix of the units."""
        # Units are immutable and belong to one history, so the same last unit means the same units before it.
        return 0 < self.seen <= len(units) and units[self.seen - 1] is self.last_unit


UNSTARTED = Fold()


def fold(
    units: Sequence[Unit], editor: Editor, policy: Policy, *, start: Fold = UNSTARTED, max_peak: float = math.inf
) -> Fold:
    """Fold the units, or only as many as it takes for the peak to pass `max_peak`.

    `start` is the fold of a prefix of them under the same policy, which saves walking that again.
    """
    if start.seen == len(units) or start.peak > max_peak:
        return start
    walk = _Walk(start, editor, policy)
    for unit in units[start.seen :]:
        walk.add(unit)
        if walk.fold.peak > max_peak:
            break
    return walk.result()


class _Walk:
    """Adds units to a copy of a fold."""

    def __init__(self, start: Fold, editor: Editor, policy: Policy) -> None:
        self.editor = editor
        self.policy = policy
        self.kept = start.kept.copy() if start.seen else KeptUnits(policy.media.limits, editor.rules.exempt)
        self.fold = replace(start, kept=self.kept, instructions=start.instructions.copy())
        # These join the fold's own at the end, since copying those at each step would take quadratic time.
        self._dropped: list[Unit] = []
        self._shed: list[Shed] = []

    def add(self, unit: Unit) -> None:
        """Append a unit, and shed whatever its coming calls for."""
        fold = self.fold
        place = fold.seen
        self.kept.append(place, self.editor.plan(unit))
        fold.seen += 1
        fold.mix = fold.mix.plus(unit)
        fold.last_unit = unit
        if unit.role == "assistant":
            fold.turns += 1

        if unit.user_speaks:
            self._make_room_for_recall()
        self._tidy_instructions(unit, place)
        if self.policy.strips_reasoning:
            self._strip_finished_reasoning(newest=unit)
        if unit.compact:
            self._compact(place)
        self._step_if_due()
        if unit.has_attachments or fold.media_is_over:
            self._shed_media()
        fold.peak = max(fold.peak, self.kept.tokens + fold.allotment.reserved)

    def result(self) -> Fold:
        fold = self.fold
        fold.shed += tuple(self._shed)
        if fold.step and self._dropped:
            fold.step = fold.step._replace(dropped=fold.step.dropped + tuple(self._dropped))
        return fold

    @property
    def _is_over_allowance(self) -> bool:
        return self.policy.allowance is not None and self.fold.room(self.policy.allowance) < 0

    def _make_room_for_recall(self) -> None:
        """A long run on one task reserves nothing for recall, until the user's first follow-up needs it."""
        step = self.fold.step
        if step and (step.dropped or self._dropped) and self.fold.mix.user_messages == 1:
            allotment = step.allotment._replace(recall_tokens=self._allotment().recall_tokens)
            self.fold.step = step._replace(allotment=allotment)

    def _compact(self, place: int) -> None:
        """The step that the caller asked for."""
        changes = self._begin_step()
        allotment = self._allotment(on_request=True)
        self._end_step(step_down_to(self.kept, allotment, place), allotment, "compact", changes=changes)

    def _step_if_due(self) -> None:
        rules = self.editor.rules
        has_allowance = self.policy.allowance is not None
        periodic = rules.every is not None and self.fold.turns - self.fold.turn_of_last_step >= rules.every
        if has_allowance and (periodic or self._is_over_allowance):
            changes = self._begin_step()
            allotment = self._allotment()
            dropped = step_down(self.kept, self.editor, allotment, periodic=periodic)
            self._end_step(dropped, allotment, "turns" if periodic else "allowance", changes=changes)
        elif results_are_over(self.kept, rules.results_budget):
            is_changed = clear_results(self.kept, self.editor, self._allotment())
            if is_changed:
                self._record_step([], self.fold.allotment, "results")

    def _shed_media(self) -> None:
        """Take a step for each of the provider's limits that the media has passed."""
        budget = self.policy.media
        self.fold.media_is_over = False
        for limit in budget.limits:
            if budget.is_passed(limit, self.kept):
                changes = self.kept.changes
                dropped = shed_media(self.kept, self.editor, budget, limit)
                self._end_step(dropped, self._allotment(), limit, changes=changes)
                self.fold.media_is_over |= budget.is_passed(limit, self.kept)
        if self._is_over_allowance:
            self._step_if_due()

    def _allotment(self, *, on_request: bool = False) -> Allotment:
        if self.policy.allowance is None:
            return _NO_ALLOTMENT
        mix = self.fold.mix
        return allot(
            self.policy.allowance,
            self.editor.rules,
            tool_share=mix.tool_tokens / max(1, mix.tokens),
            has_dialogue=mix.user_messages > 0,
            history_tokens=mix.tokens,
            is_group=mix.is_group,
            pinned_tokens=self.kept.pinned_tokens,
            on_request=on_request,
        )

    def _begin_step(self) -> int:
        """Take out what was waiting for a step. Returns how many changes the kept units had seen before."""
        changes = self.kept.changes
        self.fold.turn_of_last_step = self.fold.turns
        self._withdraw(self.fold.instructions.take_replaced())
        return changes

    def _end_step(self, dropped: Sequence[Unit], allotment: Allotment, cause: StepCause, *, changes: int) -> None:
        """If nothing could go, this was no step. If no unit left, the note needs no new room."""
        if self.kept.changes > changes:
            self._record_step(dropped, allotment if dropped else self.fold.allotment, cause)

    def _record_step(self, dropped: Sequence[Unit], allotment: Allotment, forced_by: StepCause) -> None:
        fold = self.fold
        earlier = fold.step or Step(0, forced_by, (), seen=0, earlier_sizes=(), allotment=allotment, values={})
        sizes = (*earlier.earlier_sizes, len(earlier.dropped) + len(self._dropped))
        fold.step = Step(
            number=earlier.number + 1,
            forced_by=forced_by,
            dropped=earlier.dropped,
            seen=fold.seen,
            earlier_sizes=sizes[-_STEPS_REMEMBERED:],
            allotment=allotment,
            values={},
        )
        fold.last_change = fold.seen
        self._dropped += dropped
        cause = self._cause(fold.step)
        for unit in dropped:
            self._record(unit, "summarised" if allotment.note_tokens else "dropped", cause)

    def _cause(self, step: Step) -> Cause:
        if isinstance(step.forced_by, MediaLimit):
            return step.forced_by.cause
        reason = f"history passed its {self.policy.allowance or 0:,} tokens"
        if step.forced_by == "compact":
            reason = "a message asked for it"
        elif step.forced_by == "turns":
            reason = f"{self.editor.rules.every} turns had passed"
        return Cause("history-step", f"step {step.number}: {reason}")

    def _tidy_instructions(self, unit: Unit, place: int) -> None:
        instructions = self.fold.instructions
        turn = self.fold.turns
        lifetime = self.editor.rules.expire_system_after
        if unit.role == "system":
            expires = lifetime is not None
            self._withdraw(
                instructions.add(unit, place=place, turn=turn, standing=self.policy.standing, expires=expires)
            )
        expired = [] if lifetime is None else instructions.expire(turn=turn, lifetime=lifetime)
        if expired:
            self._withdraw([*instructions.take_replaced(), *expired])
            self._record_step([], self.fold.allotment, "expiry")

    def _withdraw(self, withdrawals: Sequence[Withdrawal]) -> None:
        for place, cause, refers_to in withdrawals:
            planned = self.kept.remove(place)
            self._record(planned.unit, "dropped", cause, refers_to=refers_to)
            self.fold.last_change = self.fold.seen

    def _strip_finished_reasoning(self, *, newest: Unit) -> None:
        """Only the newest two units can have been finished by the one just added."""
        for place in self.kept.places[-2:]:
            planned = self.kept[place]
            is_open_round = planned.unit is newest and newest.messages[-1].role != "assistant"
            if planned.reasoning_tokens and not is_open_round:
                cleared = planned.cleared._replace(reasoning=_BOUND_REASONING)
                self.kept.replace(place, self.editor.plan(planned.unit, cleared))
                self.fold.last_change = self.fold.seen

    def _record(self, unit: Unit, action: Action, cause: Cause, *, refers_to: str = "") -> None:
        for message in unit.messages:
            record = cause.record("history", message.id, action, before=message.tokens, after=0, refers_to=refers_to)
            self._shed.append(record)
