"""History as a fold: walk the units from the start, and take a step whenever they pass the allowance.

A step sees only the units up to its own, so a longer history replays the same steps. That keeps the prompt cache
between steps with no state, and lets a later turn carry on from where an earlier fold stopped.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeVar

from assembler.history.division import Division, divide, with_overrun
from assembler.history.editing import Editor
from assembler.history.instructions import Instructions, Withdrawal
from assembler.history.kept import Kept
from assembler.history.limits import Limit
from assembler.history.media import MediaBudget, shed_media
from assembler.history.step import clear_results, results_are_over, step_down, step_down_to
from assembler.values.messages import Unit
from assembler.values.shed import Action, Cause, Shed

T = TypeVar("T")

_STEPS_REMEMBERED = 8
_BOUND_REASONING = Cause("bound-reasoning", "thinking is off, and the model refuses thinking that follows an edit")

Force = Literal["allowance", "turns", "results", "expiry", "compact"] | Limit
"""What makes history take a step."""


class Policy(NamedTuple):
    """All that decides a fold, beside the units and the editor."""

    allowance: int | None  # None when only caps and the budget for results apply
    standing: frozenset[str]  # instructions that the system tier already gives
    strips_reasoning: bool  # the provider refuses the reasoning of finished rounds
    media: MediaBudget


class Step(NamedTuple):
    """The history as the latest step left it."""

    number: int
    forced_by: Force
    dropped: tuple[Unit, ...]  # by this step and all before it
    dropped_messages: int
    seen: int  # how many units the history had
    earlier_sizes: tuple[int, ...]  # how many of `dropped` had gone after each of the last few steps
    division: Division
    values: dict[str, tuple[object, Any]]  # what has been derived from it, each with what else that depends on

    def derived(self, name: str, key: object, make: Callable[[], T]) -> T:
        """A value that depends only on this step and on `key`. The latest of each name is kept."""
        known = self.values.get(name)
        if known is None or known[0] != key:
            known = self.values[name] = key, make()
        value: T = known[1]
        return value


_BEFORE_ANY_STEP = Step(
    number=0,
    forced_by="allowance",
    dropped=(),
    dropped_messages=0,
    seen=0,
    earlier_sizes=(),
    division=Division(None),
    values={},
)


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


class Fold(NamedTuple):
    """The state of the walk after some units. Nothing in it is changed once it is made."""

    kept: Kept = Kept()
    step: Step | None = None
    shed: tuple[Shed, ...] = ()  # the records of the messages that left
    peak: int = 0  # the largest that it has been
    last_change: int = 0  # how many units it had seen when it last shed something

    # The rest is what it takes to carry on.
    seen: int = 0
    last_unit: Unit | None = None
    turns: int = 0
    turn_of_last_step: int = 0
    instructions: Instructions = Instructions()
    mix: Mix = Mix()
    media_is_over: bool = False  # what is protected for now holds it over a limit

    def room(self, allowance: int) -> int:
        """The tokens that it may still grow by before it passes an allowance."""
        reserved = self.step.division.reserved if self.step else 0
        return with_overrun(allowance, self.kept.pinned_tokens) - self.kept.tokens - reserved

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
        if walk.peak > max_peak:
            break
    return walk.result()


class _Steps:
    """The steps of a walk. Only the latest is ever asked for, so a Step is made when the walk ends."""

    def __init__(self, earlier: Step) -> None:
        self.number = earlier.number
        self.division = earlier.division
        self.dropped = list(earlier.dropped)
        self.dropped_messages = earlier.dropped_messages
        self._earlier = earlier
        self._sizes = list(earlier.earlier_sizes)
        self._forced_by: Force | None = None  # None until this walk takes a step
        self._seen = 0

    def add(self, dropped: Sequence[Unit], division: Division, force: Force, *, seen: int) -> None:
        self.number += 1
        self.division = division
        self._sizes.append(len(self.dropped))
        self.dropped += dropped
        self.dropped_messages += sum([len(unit.messages) for unit in dropped])
        self._forced_by = force
        self._seen = seen

    def latest(self) -> Step | None:
        if not self.number:
            return None
        if self._forced_by is None:
            return self._earlier._replace(division=self.division)
        return Step(
            number=self.number,
            forced_by=self._forced_by,
            dropped=tuple(self.dropped),
            dropped_messages=self.dropped_messages,
            seen=self._seen,
            earlier_sizes=tuple(self._sizes[-_STEPS_REMEMBERED:]),
            division=self.division,
            values={},
        )


class _Walk:
    """A fold while it is being made. It works on its own copies, so the fold that it starts from never changes."""

    def __init__(self, start: Fold, editor: Editor, policy: Policy) -> None:
        self.editor = editor
        self.policy = policy
        self.kept = start.kept.copy() if start.seen else Kept(policy.media.limits, editor.rules.exempt)
        self.steps = _Steps(start.step or _BEFORE_ANY_STEP)
        self.instructions = start.instructions.copy()
        self.earlier_shed = start.shed
        self.shed: list[Shed] = []
        self.peak = start.peak
        self.last_change = start.last_change
        self.seen = start.seen
        self.last_unit = start.last_unit
        self.mix = start.mix
        self.media_is_over = start.media_is_over
        self.turns = start.turns
        self.turn_of_last_step = start.turn_of_last_step

    @property
    def tokens(self) -> int:
        return self.kept.tokens + self.steps.division.reserved

    @property
    def is_over_allowance(self) -> bool:
        allowance = self.policy.allowance
        return allowance is not None and self.tokens > with_overrun(allowance, self.kept.pinned_tokens)

    def add(self, unit: Unit) -> None:
        """Append a unit, and shed whatever its coming calls for."""
        place = self.seen
        self.kept.append(place, self.editor.plan(unit))
        self.seen += 1
        self.mix = self.mix.plus(unit)
        self.last_unit = unit
        if unit.role == "assistant":
            self.turns += 1

        if unit.user_speaks:
            self._make_room_for_recall()
        self._tidy_instructions(unit, place)
        if self.policy.strips_reasoning:
            self._strip_finished_reasoning(newest=unit)
        if unit.compact:
            self._compact(place)
        self._step_if_due()
        if unit.has_attachments or self.media_is_over:
            self._shed_media()
        self.peak = max(self.peak, self.tokens)

    def result(self) -> Fold:
        return Fold(
            kept=self.kept,
            step=self.steps.latest(),
            shed=self.earlier_shed + tuple(self.shed),
            peak=self.peak,
            last_change=self.last_change,
            seen=self.seen,
            last_unit=self.last_unit,
            turns=self.turns,
            turn_of_last_step=self.turn_of_last_step,
            instructions=self.instructions,
            mix=self.mix,
            media_is_over=self.media_is_over,
        )

    def _make_room_for_recall(self) -> None:
        """A long run on one task reserves nothing for recall, until the user's first follow-up needs it."""
        steps = self.steps
        if steps.dropped and self.mix.user_messages == 1:
            steps.division = steps.division._replace(recall_tokens=self._division().recall_tokens)

    def _compact(self, place: int) -> None:
        """The step that the caller asked for."""
        self._withdraw(self.instructions.take_replaced())
        self.turn_of_last_step = self.turns
        division = self._division(on_request=True)
        dropped = step_down_to(self.kept, division, place)
        if dropped:
            self._record_step(dropped, division, "compact")

    def _step_if_due(self) -> None:
        rules = self.editor.rules
        if self.policy.allowance is not None:
            periodic = rules.every is not None and self.turns - self.turn_of_last_step >= rules.every
            if periodic or self.is_over_allowance:
                changes = self.kept.changes
                self.turn_of_last_step = self.turns
                self._withdraw(self.instructions.take_replaced())
                division = self._division()
                dropped = step_down(self.kept, self.editor, division, periodic=periodic)
                # If nothing could go, this was no step.
                if self.kept.changes > changes:
                    self._record_step(
                        dropped, division if dropped else self.steps.division, "turns" if periodic else "allowance"
                    )
                return
        # Results that are shorter than a marker stay as they are, and then this is no step.
        if results_are_over(self.kept, rules.results_budget) and clear_results(
            self.kept, self.editor, self._division()
        ):
            self._record_step([], self.steps.division, "results")

    def _shed_media(self) -> None:
        """Take a step for each of the provider's limits that the media has passed."""
        budget = self.policy.media
        self.media_is_over = False
        for limit in budget.limits:
            if budget.is_passed(limit, self.kept):
                changes = self.kept.changes
                dropped = shed_media(self.kept, self.editor, budget, limit)
                if self.kept.changes > changes:
                    self._record_step(dropped, self._division() if dropped else self.steps.division, limit)
                self.media_is_over |= budget.is_passed(limit, self.kept)
        if self.is_over_allowance:
            self._step_if_due()

    def _division(self, *, on_request: bool = False) -> Division:
        if self.policy.allowance is None:
            return (
                self.steps.division
            )  # This fold only measures, since one with a step is made again with an allowance.
        return divide(
            self.policy.allowance,
            self.editor.rules,
            tool_share=self.mix.tool_tokens / max(1, self.mix.tokens),
            has_dialogue=self.mix.user_messages > 0,
            history_tokens=self.mix.tokens,
            is_group=self.mix.is_group,
            pinned_tokens=self.kept.pinned_tokens,
            on_request=on_request,
        )

    def _record_step(self, dropped: Sequence[Unit], division: Division, force: Force) -> None:
        self.steps.add(dropped, division, force, seen=self.seen)
        self.last_change = self.seen
        cause = self._cause(force)
        for unit in dropped:
            self._record(unit, "summarised" if division.note_tokens else "dropped", cause)

    def _cause(self, force: Force) -> Cause:
        if isinstance(force, Limit):
            return force.cause
        number = self.steps.number
        if force == "compact":
            return Cause("history-step", f"step {number}: a message asked for it")
        if force == "turns":
            return Cause("history-step", f"step {number}: {self.editor.rules.every} turns had passed")
        return Cause("history-step", f"step {number}: history passed its {self.policy.allowance or 0:,} tokens")

    def _tidy_instructions(self, unit: Unit, place: int) -> None:
        lifetime = self.editor.rules.expire_system_after
        if unit.role == "system":
            repeats = self.instructions.add(
                unit, place=place, turn=self.turns, standing=self.policy.standing, expires=lifetime is not None
            )
            self._withdraw(repeats)
        if lifetime is not None:
            expired = self.instructions.expire(turn=self.turns, lifetime=lifetime)
            if expired:
                self._withdraw([*self.instructions.take_replaced(), *expired])
                self._record_step([], self.steps.division, "expiry")

    def _withdraw(self, withdrawals: Sequence[Withdrawal]) -> None:
        for place, cause, refers_to in withdrawals:
            planned = self.kept.remove(place)
            self._record(planned.unit, "dropped", cause, refers_to=refers_to)
            self.last_change = self.seen

    def _strip_finished_reasoning(self, *, newest: Unit) -> None:
        """Only the newest two units can have been finished by the one just added."""
        for place in self.kept.places[-2:]:
            planned = self.kept[place]
            is_open_round = planned.unit is newest and newest.messages[-1].role != "assistant"
            if planned.reasoning_tokens and not is_open_round:
                cleared = planned.cleared._replace(reasoning=_BOUND_REASONING)
                self.kept.replace(place, self.editor.plan(planned.unit, cleared))
                self.last_change = self.seen

    def _record(self, unit: Unit, action: Action, cause: Cause, *, refers_to: str = "") -> None:
        for message in unit.messages:
            record = cause.record("history", message.id, action, before=message.tokens, after=0, refers_to=refers_to)
            self.shed.append(record)
