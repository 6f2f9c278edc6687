"""The ladder: the order in which the parts of a request give way.

1. Each tier's ceiling applies, however much room there is.
2. Over the trigger, background, history, documents and skills give way in that order, each as far as its floor.
3. Over the hard limit, they give way again with no floors, and then the newest tool results do.
4. Last of all, if the spec allows it, the tools' descriptions are shortened.

The ladder works on the sums of parts. The finished request is then counted, and if the sums were too low, the ladder
gives a leaner plan.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from assembler.history.planner import HistoryPlan, HistoryPlanner
from assembler.history.reason import Bound, step_reason
from assembler.plan.allowance import history_allowance, history_room
from assembler.plan.shrinking import TierShrinker, tier_tokens
from assembler.values.layout import PlannedItem
from assembler.values.shed import Cause
from assembler.values.spec import Spec
from assembler.values.tools import Toolset

# A sum of parts may be above the true count by this many tokens, and by two more for each part.
_SUM_ERROR = 32
_FIRST_SLACK = 16
_NO_HISTORY = HistoryPlan()


class Plan(NamedTuple):
    """What stays in the request."""

    tools: Toolset
    tiers: Mapping[str, Sequence[PlannedItem]]  # skills, documents and background
    history: HistoryPlan
    goal: int  # the finished request must be no larger than this
    first_fold: bool = False  # at the last model call, history still fitted unfolded
    step_reason: str = ""
    room: int = 0  # the tokens that history may still grow by before its next step


class Protected(NamedTuple):
    """The tools, and the tokens of protected content: those tools, the system and task tiers, and the framing."""

    tools: Toolset
    tokens: int
    steady_tokens: int  # the same, with a task that changes on every turn counted at its largest


class Ladder(NamedTuple):
    """One call's content, ready to give way."""

    spec: Spec
    protected: Iterable[Protected]  # with ever shorter tools
    tiers: Mapping[str, Sequence[PlannedItem]]
    shrinker: TierShrinker
    history: HistoryPlanner | None
    unbilled_tokens: int  # old reasoning, which is in history's sums but which the recount may find to be free

    def plans(self) -> Iterator[Plan]:
        """Ever leaner plans. The first nearly always holds, and the last has only protected content left."""
        for protected in self.protected:
            yield from self._plans_with(protected)

    def _plans_with(self, protected: Protected) -> Iterator[Plan]:
        spec = self.spec
        shedding = _Shedding(self, protected)
        sum_error = _SUM_ERROR + self.unbilled_tokens + 2 * sum(map(len, self.tiers.values()))
        if shedding.excess(spec.trigger) <= sum_error:
            # Nothing may be shed from a request that is under the trigger, and only the recount can tell.
            yield shedding.plan(goal=spec.trigger)

        # Each time that the recount rejects a plan, the next attempt aims lower.
        slack = 0
        while True:
            shedding.to_trigger(spec.trigger - slack)
            shedding.to_limit(spec.limit - slack)
            reached_trigger = shedding.excess(spec.trigger - slack) <= 0
            yield shedding.plan(goal=spec.trigger if reached_trigger else spec.limit)
            if shedding.excess(spec.limit - slack) > 0:
                return
            slack = 2 * slack + _FIRST_SLACK
            shedding = _Shedding(self, protected)


class _Shedding:
    """One pass down the ladder. It starts with the ceilings applied."""

    def __init__(self, ladder: Ladder, protected: Protected) -> None:
        self._spec = ladder.spec
        self._shrinker = ladder.shrinker
        self._planner = ladder.history
        self._unbilled_tokens = ladder.unbilled_tokens
        self._tools = protected.tools
        self._tiers = dict(ladder.tiers)
        self._sizes = {name: tier_tokens(tier) for name, tier in ladder.tiers.items()}
        self._other_tokens = protected.tokens + sum(self._sizes.values())  # of all but history

        # This is None until something makes history give way. It then has no allowance, and only its caps apply.
        self._history: HistoryPlan | None = _NO_HISTORY
        self._peak = 0
        self._allowance = 0
        self._first_fold = False
        self._halved_for: dict[int | None, Bound] = {}  # by the allowance that halving gave
        self._apply_tier_ceilings()
        if self._planner:
            self._apply_history_ceiling(self._planner, protected.steady_tokens)

    def excess(self, goal: int) -> int:
        """By how much the request is over a goal."""
        # Until it gives way, history counts at the largest that it has been, so that shed turns never come back.
        history_tokens = self._peak if self._history is None else self._history.tokens
        return self._other_tokens + history_tokens - goal

    def plan(self, *, goal: int) -> Plan:
        """The request as it now stands."""
        history = self._history_plan()
        halved_for = self._halved_for.get(history.allowance)
        reason = step_reason(history.fold.step, self._spec, allowance=history.allowance or 0, halved_for=halved_for)
        return Plan(
            self._tools,
            dict(self._tiers),
            history,
            goal,
            first_fold=self._first_fold,
            step_reason=reason,
            room=max(0, self._room(history)),
        )

    def _room(self, history: HistoryPlan) -> int:
        under_allowance = history.fold.room(self._allowance)
        if history.allowance is not None:
            return under_allowance
        # Until its first step, history may also use the room of documents that did not come, and of the background.
        under_trigger = self._spec.trigger - self._other_tokens + self._spare("background") - history.tokens
        ceiling = self._spec.tiers["history"].budget.ceiling
        room = max(under_allowance, under_trigger)
        return room if ceiling is None else min(room, ceiling - history.tokens)

    def to_trigger(self, trigger: int) -> None:
        """Each tier gives way as far as its floor, until the request is under the trigger."""
        cause = Cause("over-trigger", f"the request was over its trigger of {self._spec.trigger:,} tokens")
        if self.excess(trigger) > 0:
            # Beside a history it all goes at once, so that the prefix changes once rather than on every turn.
            tokens = self._sizes["background"] if self._planner else self.excess(trigger)
            self._shed("background", tokens, cause, to_floor=True)
        if self._planner:
            self._fold_history(self._planner, trigger)

        self._shed_documents_and_skills(trigger, cause)

    def to_limit(self, limit: int) -> None:
        """The tiers give way in the same order with no floors, and last of all the newest tool results do."""
        if self.excess(limit) <= 0:
            return
        cause = Cause("over-limit", f"the request was over its hard limit of {self._spec.limit:,} tokens")
        self._shed("background", self.excess(limit), cause)
        if self._planner:
            room = limit - self._other_tokens
            # The extra token lets an allowance of zero be tried too.
            self._history = self._planner.halve(self._history_plan(), allowance=self._allowance + 1, room=room)
            self._note_halving(self._history, "limit")
        self._shed("retrieved", self.excess(limit), cause)
        self._shed("skills", self.excess(limit), cause)
        if self._planner and self.excess(limit) > 0:
            self._history = self._planner.lower_cap(self._history_plan(), excess=self.excess(limit))

    def _shed_documents_and_skills(self, trigger: int, cause: Cause) -> None:
        """These precede history in the request, so each change to them misses the cache for all of it.

        If they gave way only by the excess, a growing history would cut a little more from them on every turn. So they
        give way once, by enough for history to reach its allowance.
        """
        history = self._history_plan()
        # Just after a step the request is small, but it will not be by the next one.
        will_crowd_skills = history.stepped and self._excess_with_full_history(trigger) > self._spare("retrieved")

        if will_crowd_skills or self.excess(trigger) > 0:
            will_grow = history.stepped or any(planned.message.results for planned in history.messages)
            tokens = self._excess_with_full_history(trigger) if will_grow else self.excess(trigger)
            self._shed("retrieved", tokens, cause, to_floor=True)
        if will_crowd_skills or self.excess(trigger) > 0:
            self._shed("skills", self._excess_with_full_history(trigger), cause, to_floor=True)

    def _apply_tier_ceilings(self) -> None:
        for name, tokens in self._sizes.items():
            ceiling = self._spec.tiers[name].budget.ceiling
            if ceiling is not None and tokens > ceiling:
                cause = Cause("over-ceiling", f"the tier was over its ceiling of {ceiling:,} tokens")
                self._shed(name, tokens - ceiling, cause)

    def _apply_history_ceiling(self, planner: HistoryPlanner, steady_tokens: int) -> None:
        """Fix history's allowance, and fold it now if its own ceiling or strategy says so."""
        spec = self._spec
        # State changes from turn to turn, and `steady_tokens` already holds its room.
        sizes = {
            name: tier_tokens([planned for planned in tier if not planned.item.last])
            for name, tier in self._tiers.items()
        }
        room = history_room(spec, protected=steady_tokens, sizes=sizes)
        self._allowance = history_allowance(spec, room=room, background=sizes["background"])
        self._peak = planner.peak(room=spec.window + self._unbilled_tokens)
        self._history = None

        ceiling = spec.tiers["history"].budget.ceiling
        over_ceiling = ceiling is not None and self._peak > ceiling
        if not over_ceiling and planner.editor.rules.strategy != "periodic":
            return
        self._history = planner.plan(self._allowance)
        if ceiling is not None and self._history.pinned_tokens <= ceiling < self._history.tokens:
            self._history = self._shrunk_to_ceiling(ceiling, planner, self._history)
        if self._history.stepped and self._sizes["background"] > room - self._allowance:
            # Background would fit after each step and not before the next, so it goes for good.
            cause = Cause("over-trigger", f"history needed its room under the trigger of {spec.trigger:,} tokens")
            self._shed("background", self._sizes["background"], cause, to_floor=True)

    def _shrunk_to_ceiling(self, ceiling: int, planner: HistoryPlanner, history: HistoryPlan) -> HistoryPlan:
        """For when the newest exchange is so large that folded history is still over its ceiling."""
        history = planner.lower_cap(history, excess=history.tokens - ceiling, floor=ceiling // 4)
        halved = planner.halve(history, allowance=self._allowance, room=ceiling)
        # If protected messages alone pass the ceiling, giving up the note would not help.
        if halved.kept_tokens <= ceiling:
            history = halved
            self._note_halving(history, "ceiling")
        return planner.lower_cap(history, excess=history.tokens - ceiling)

    def _fold_history(self, planner: HistoryPlanner, trigger: int) -> None:
        excess = self.excess(trigger)
        if self._history is None and excess > 0:
            self._first_fold = excess <= planner.newest_tokens
            folded = planner.plan(self._allowance)
            if folded.tokens < self._peak:
                self._history = folded
        self._history = self._history_plan()
        room = trigger - self._other_tokens
        can_meet_trigger = self._history.pinned_tokens <= room + self._spare("retrieved") + self._spare("skills")
        if self._history.tokens > self._allowance and can_meet_trigger:
            # The newest exchange is too large for the allowance, so this one turn folds to a smaller one.
            floor = self._floor("history")
            self._history = planner.halve(self._history, allowance=self._allowance, room=room, floor=floor)
            self._note_halving(self._history, "trigger")

    def _note_halving(self, history: HistoryPlan, bound: Bound) -> None:
        if history.allowance != self._allowance:
            self._halved_for.setdefault(history.allowance, bound)

    def _shed(self, name: str, tokens: int, cause: Cause, *, to_floor: bool = False) -> None:
        """Take `tokens` from a tier, or as many as its pins and, if it applies, its floor allow."""
        before = self._sizes[name]
        if tokens <= 0 or before == 0:
            return
        floor = self._floor(name) if to_floor else 0
        self._tiers[name] = self._shrinker.shrink(self._tiers[name], cause, room=before - tokens, floor=floor)
        self._sizes[name] = tier_tokens(self._tiers[name])
        self._other_tokens -= before - self._sizes[name]

    def _floor(self, name: str) -> int:
        return self._spec.tiers[name].budget.floor

    def _spare(self, name: str) -> int:
        """What a tier holds above its floor."""
        return max(0, self._sizes[name] - self._floor(name))

    def _history_plan(self) -> HistoryPlan:
        if self._history is not None:
            return self._history
        assert self._planner
        whole = self._planner.plan(allowance=None)
        # Steps are counted in one fold from the first on. Two folds could give one number to different steps.
        return self._planner.plan(self._allowance) if whole.fold.step else whole

    def _excess_with_full_history(self, goal: int) -> int:
        return self._other_tokens + max(self._allowance, self._history_plan().tokens) - goal
