"""History as a fold: walk the units from the start, and take a step whenever they pass the allowance.

A step sees only the units up to its own, so a longer history replays the same steps. That keeps the prompt cache
between steps with no state, and lets a later turn carry on from where an earlier fold stopped.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from assembler.plan.history import instructions, step
from assembler.plan.history.division import Division, divide
from assembler.plan.history.editing import Editor, PlannedUnit, total_result_tokens, total_tokens
from assembler.plan.history.instructions import Instruction, Withdrawal
from assembler.plan.history.limits import Limit
from assembler.plan.history.media import MediaBudget, shed_media
from assembler.plan.history.step import Outcome
from assembler.select.history.entries import is_command_output
from assembler.values.messages import Unit
from assembler.values.shed import Action, Cause, Shed

_STEPS_REMEMBERED = 8
_BOUND_REASONING = Cause("bound-reasoning", "thinking is off, and the model refuses thinking that follows an edit")

Force = Literal["allowance", "turns", "results"] | Limit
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
    kept: tuple[PlannedUnit, ...]
    earlier_sizes: tuple[int, ...]  # how many of `dropped` had gone after each of the last few steps
    division: Division
    key: object  # stands for this very step, in the caches of what is derived from it


class Mix(NamedTuple):
    """What a history has been made of so far."""

    tokens: int = 0
    tool_tokens: int = 0
    user_messages: int = 0  # other than the one that opens it

    def plus(self, unit: Unit, previous: Unit | None) -> Mix:
        """The mix after one more unit."""
        first = unit.messages[0]
        is_output = first.role == "user" and is_command_output(first, previous and previous.messages[-1])
        uses_tools = is_output or (unit.role == "assistant" and unit.messages[-1].role != "assistant")
        return Mix(
            tokens=self.tokens + unit.tokens,
            tool_tokens=self.tool_tokens + (unit.tokens if uses_tools else 0),
            user_messages=self.user_messages + (unit.has_user and not is_output and previous is not None),
        )


class Fold(NamedTuple):
    """The state of the walk after some units."""

    kept: tuple[PlannedUnit, ...] = ()
    step: Step | None = None
    shed: tuple[Shed, ...] = ()  # the records of the messages that left
    peak: int = 0  # the largest that it has been
    last_change: int = 0  # how many units it had seen when it last shed something

    # The rest is what it takes to carry on.
    seen: int = 0
    last_unit: Unit | None = None
    turns: int = 0
    turn_of_last_step: int = 0
    instructions: tuple[Instruction, ...] = ()
    mix: Mix = Mix()
    media_is_over: bool = False  # what is protected for now holds it over a limit

    def starts(self, units: Sequence[Unit]) -> bool:
        """Whether this is the fold of a prefix of the units."""
        # Units are immutable and belong to one history, so the same last unit means the same units before it.
        return 0 < self.seen <= len(units) and units[self.seen - 1] is self.last_unit


UNSTARTED = Fold()


def fold(units: Sequence[Unit], editor: Editor, policy: Policy, *, start: Fold = UNSTARTED) -> Fold:
    """Fold the units. `start` is the fold of a prefix of them under the same policy, which saves walking that again."""
    if start.seen == len(units):
        return start
    walk = _Walk(start, editor, policy)
    for unit in units[start.seen :]:
        walk.add(unit)
    return walk.result()


class _Walk:
    """A fold while it is being made. It works on its own copies, so the fold that it starts from never changes."""

    def __init__(self, start: Fold, editor: Editor, policy: Policy) -> None:
        self.editor = editor
        self.policy = policy
        self.earlier_shed = start.shed
        self.shed: list[Shed] = []
        self.step = start.step
        self.peak = start.peak
        self.last_change = start.last_change
        self.seen = start.seen
        self.last_unit = start.last_unit
        self.mix = start.mix
        self.media_is_over = start.media_is_over
        self.turns = start.turns
        self.turn_of_last_step = start.turn_of_last_step
        self.instructions = list(start.instructions)
        self._keep(list(start.kept))

    def add(self, unit: Unit) -> None:
        """Append a unit, and shed whatever its coming calls for."""
        planned = self.editor.plan(unit)
        self.kept.append(planned)
        self.tokens += planned.tokens
        self.result_tokens += planned.result_tokens
        self.seen += 1
        self.mix = self.mix.plus(unit, self.last_unit)
        self.last_unit = unit
        if unit.role == "assistant":
            self.turns += 1

        if unit.has_user:
            self._make_room_for_recall()
        self._tidy_instructions(unit)
        if self.policy.strips_reasoning:
            self._strip_finished_reasoning(newest=unit)
        self._step_if_due()
        if unit.has_attachments or self.media_is_over:
            self._shed_media()
        self.peak = max(self.peak, self.tokens)

    def result(self) -> Fold:
        return Fold(
            kept=tuple(self.kept),
            step=self.step,
            shed=self.earlier_shed + tuple(self.shed),
            peak=self.peak,
            last_change=self.last_change,
            seen=self.seen,
            last_unit=self.last_unit,
            turns=self.turns,
            turn_of_last_step=self.turn_of_last_step,
            instructions=tuple(self.instructions),
            mix=self.mix,
            media_is_over=self.media_is_over,
        )

    def _make_room_for_recall(self) -> None:
        """A long run on one task reserves nothing for recall, until the user's first follow-up needs it."""
        if self.step is None or self.step.division.recall_tokens:
            return
        division = self.step.division._replace(recall_tokens=self._division().recall_tokens)
        self.step = self.step._replace(division=division)
        self._keep(self.kept)

    def _step_if_due(self) -> None:
        rules = self.editor.rules
        allowance = self.policy.allowance
        if allowance is not None:
            periodic = rules.every is not None and self.turns - self.turn_of_last_step >= rules.every
            if periodic or self.tokens > allowance:
                self.turn_of_last_step = self.turns
                division = self._division()
                outcome = step.step_down(self.kept, self.editor, division, periodic=periodic)
                self._commit(outcome, division, "turns" if periodic else "allowance")
                return
        if rules.results_budget is not None and self.result_tokens > rules.results_budget:
            division = self._division()
            self._commit(step.clear_results(self.kept, self.editor, division), division, "results")

    def _shed_media(self) -> None:
        """Take a step for each of the provider's limits that the media has passed."""
        budget = self.policy.media
        self.media_is_over = False
        for limit in budget.limits:
            if budget.is_passed(limit, self.kept):
                outcome = shed_media(self.kept, self.editor, budget, limit)
                if outcome.kept != self.kept:
                    self._take_step(outcome, self._division_after(outcome), limit)
                self.media_is_over |= budget.is_passed(limit, self.kept)
        if self.policy.allowance is not None and self.tokens > self.policy.allowance:
            self._step_if_due()

    def _division_after(self, outcome: Outcome) -> Division:
        """A step for media needs room for a note only if units leave."""
        if not outcome.dropped:
            return self.step.division if self.step else Division(None)
        if self.policy.allowance is not None:
            return self._division()
        # With no allowance to take a share of, the note is sized by what it stands for.
        earlier = self.step.dropped if self.step else ()
        tokens = sum([unit.tokens for unit in (*earlier, *outcome.dropped)])
        note_tokens = divide(tokens, self.editor.rules, tool_share=1, has_dialogue=False).note_tokens
        return Division(None, note_tokens=note_tokens)

    def _division(self) -> Division:
        if self.policy.allowance is None and self.step:
            return self.step.division
        tool_share = self.mix.tool_tokens / max(1, self.mix.tokens)
        return divide(
            self.policy.allowance, self.editor.rules, tool_share=tool_share, has_dialogue=self.mix.user_messages > 0
        )

    def _commit(self, outcome: Outcome, division: Division, force: Force) -> None:
        # If nothing could go, this was no step.
        if outcome.kept != self.kept:
            self._take_step(outcome, division, force)

    def _cause(self, number: int, division: Division, force: Force) -> Cause:
        if isinstance(force, Limit):
            return force.cause
        if force == "turns":
            return Cause("history-step", f"step {number}: {self.editor.rules.every} turns had passed")
        return Cause("history-step", f"step {number}: history passed its {division.allowance or 0:,} tokens")

    def _take_step(self, outcome: Outcome, division: Division, force: Force) -> None:
        number = self.step.number + 1 if self.step else 1
        cause = self._cause(number, division, force)
        for unit in outcome.dropped:
            self._record(unit, "summarised" if division.note_tokens else "dropped", cause)

        earlier = self.step.dropped if self.step else ()
        earlier_sizes = self.step.earlier_sizes if self.step else ()
        self.step = Step(
            number=number,
            forced_by=force,
            dropped=(*earlier, *outcome.dropped),
            kept=tuple(outcome.kept),
            earlier_sizes=(*earlier_sizes, len(earlier))[-_STEPS_REMEMBERED:],
            division=division,
            key=object(),
        )
        self._change(outcome.kept)

    def _tidy_instructions(self, unit: Unit) -> None:
        lifetime = self.editor.rules.expire_system_after
        if unit.role == "system":
            standing = self.policy.standing
            repeats = instructions.repeated(unit, self.instructions, standing=standing, expires=bool(lifetime))
            self.instructions.append(Instruction(unit, self.turns))
            self._withdraw(repeats)
        if lifetime is not None:
            self._withdraw(instructions.expired(self.instructions, turn=self.turns, lifetime=lifetime))

    def _withdraw(self, withdrawals: Sequence[Withdrawal]) -> None:
        for unit, cause, refers_to in withdrawals:
            self.instructions = [instruction for instruction in self.instructions if instruction.unit is not unit]
            self._record(unit, "dropped", cause, refers_to=refers_to)
            self._change([planned for planned in self.kept if planned.unit is not unit])

    def _strip_finished_reasoning(self, *, newest: Unit) -> None:
        """Only the newest two units can have been finished by the one just added."""
        for index in range(max(0, len(self.kept) - 2), len(self.kept)):
            unit, cleared, *_ = self.kept[index]
            is_open_round = unit is newest and unit.messages[-1].role != "assistant"
            has_reasoning = any(message.reasoning_tokens for message in unit.messages)
            if has_reasoning and not is_open_round and not cleared.reasoning:
                self.kept[index] = self.editor.plan(unit, cleared._replace(reasoning=_BOUND_REASONING))
                self._change(self.kept)

    def _record(self, unit: Unit, action: Action, cause: Cause, *, refers_to: str = "") -> None:
        for message in unit.messages:
            record = cause.record("history", message.id, action, before=message.tokens, after=0, refers_to=refers_to)
            self.shed.append(record)

    def _change(self, kept: list[PlannedUnit]) -> None:
        self.last_change = self.seen
        self._keep(kept)

    def _keep(self, kept: list[PlannedUnit]) -> None:
        self.kept = kept
        self.result_tokens = total_result_tokens(kept)
        self.tokens = total_tokens(kept)
        if self.step:
            self.tokens += self.step.division.reserved
