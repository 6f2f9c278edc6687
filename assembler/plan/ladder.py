"""The ladder: ceilings first, and over the trigger background, history, documents and skills, in that order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from assembler.plan.history import Folded, Folder
from assembler.plan.tiers import Shrinker, size
from assembler.values.layout import PlannedItem
from assembler.values.spec import Spec

_NO_HISTORY = Folded()
_DOUBT = 32  # tokens by which a sum of parts may pass the true count, besides two for each part


class Plan(NamedTuple):
    tiers: dict[str, list[PlannedItem]]
    history: Folded
    goal: int  # the finished request must be no larger than this
    first_fold: bool = False  # at the last model call, history still fitted unfolded


class Ladder(NamedTuple):
    """Plans from sums of parts."""

    spec: Spec
    fixed: int  # the tokens that it may not touch
    steady: int  # the same, with a trailing task at its largest
    tiers: dict[str, list[PlannedItem]]
    shrinker: Shrinker
    past: Folder | None
    lapsed: int  # tokens in history's sums that the recount may find to be free

    def plans(self) -> Iterator[Plan]:
        """Ever leaner plans. The first nearly always holds; the rest are for when a recount proves the sums wrong."""
        spec, descent = self.spec, _Descent(self)
        if descent.excess(spec.trigger) <= _DOUBT + self.lapsed + 2 * sum(map(len, self.tiers.values())):
            yield descent.plan(spec.trigger)
        slack = 0
        while True:
            descent.to_trigger(spec.trigger - slack)
            descent.to_limit(spec.limit - slack)
            yield descent.plan(spec.trigger if descent.excess(spec.trigger - slack) <= 0 else spec.limit)
            if descent.excess(spec.limit - slack) > 0:
                return  # only protected content is left
            slack, descent = 2 * slack + 16, _Descent(self)


class _Descent:
    """One way down the ladder, from where the ceilings leave the tiers."""

    def __init__(self, ladder: Ladder) -> None:
        self.spec, self.past, self.shrinker = ladder.spec, ladder.past, ladder.shrinker
        self.tiers, self.sizes = dict(ladder.tiers), {name: size(tier) for name, tier in ladder.tiers.items()}
        self.others = ladder.fixed + sum(self.sizes.values())  # all but history
        for name, tokens in self.sizes.items():
            if tokens and (ceiling := self.spec.tiers[name].budget.ceiling) is not None:
                self._give(name, tokens - ceiling, f"the tier was over its ceiling of {ceiling:,} tokens")
        room = self._room(ladder.steady) if self.past else 0
        self.allowance = self._allowance(room) if self.past else 0
        # Unfolded history is judged by the largest that it has been, so that it never unfolds again.
        self.peak = self.past.outline(None).peak if self.past else 0
        self.history = self._under_ceiling(self.past) if self.past else _NO_HISTORY
        self.first_fold = False
        if self.history and self.history.stepped and self.sizes["background"] > room - self.allowance:
            # It would fit after each step and not before the next, so it goes for good.
            reason = f"history needed its room under the trigger of {self.spec.trigger:,} tokens"
            self._give("background", self.sizes["background"], reason, self.spec.tiers["background"].budget.floor)

    def excess(self, goal: int) -> int:
        return self.others + (self.history.tokens if self.history else self.peak) - goal

    def plan(self, goal: int) -> Plan:
        return Plan(dict(self.tiers), self._history(), goal, self.first_fold)

    def to_trigger(self, trigger: int) -> None:
        """Each tier gives way as far as its floor, until the request is under the trigger."""
        past, tiers = self.past, self.spec.tiers
        reason = f"the request was over its trigger of {self.spec.trigger:,} tokens"
        if (excess := self.excess(trigger)) > 0:  # beside history it all goes at once, so that the prefix changes once
            all_of_it = self.sizes["background"]
            self._give("background", all_of_it if past else excess, reason, tiers["background"].budget.floor)

        if past and not self.history and (excess := self.excess(trigger)) > 0:
            self.first_fold = excess <= past.newest()
            if (folded := past.at(self.allowance)).tokens < self.peak:
                self.history = folded
        self.history = history = self._history()
        if past and history.tokens > self.allowance:  # the newest exchange is large
            self.history = past.halved(history, self.allowance, trigger - self.others, tiers["history"].budget.floor)

        # What precedes history in the request leaves it room to grow, or every turn would cut a little more.
        spare = max(0, self.sizes["retrieved"] - tiers["retrieved"].budget.floor)
        crowded = history.stepped and self._excess_at_allowance(trigger) > spare
        if crowded or self.excess(trigger) > 0:
            loops = history.stepped or any(sent.message.results for sent in history.sent)
            excess = self._excess_at_allowance(trigger) if loops else self.excess(trigger)
            self._give("retrieved", excess, reason, tiers["retrieved"].budget.floor)
        if crowded or self.excess(trigger) > 0:
            self._give("skills", self._excess_at_allowance(trigger), reason, tiers["skills"].budget.floor)

    def to_limit(self, limit: int) -> None:
        """The same rungs with no floors, and last of all the newest tool results."""
        if self.excess(limit) <= 0:
            return
        reason = f"the request was over its hard limit of {self.spec.limit:,} tokens"
        self._give("background", self.excess(limit), reason)
        if self.past:
            self.history = self.past.halved(self._history(), self.allowance + 1, limit - self.others)
        self._give("retrieved", self.excess(limit), reason)
        self._give("skills", self.excess(limit), reason)
        if self.past and self.excess(limit) > 0:
            self.history = self.past.squeezed(self._history(), self.excess(limit))

    def _give(self, name: str, excess: int, reason: str, floor: int = 0) -> None:
        if excess > 0 and (before := self.sizes[name]):
            self.tiers[name] = self.shrinker.shrink(self.tiers[name], before - excess, reason, floor)
            self.sizes[name] = size(self.tiers[name])
            self.others -= before - self.sizes[name]

    def _history(self) -> Folded:
        return self.history or (self.past.at(None) if self.past else _NO_HISTORY)

    def _excess_at_allowance(self, goal: int) -> int:
        return self.others + max(self.allowance, self._history().tokens) - goal

    def _under_ceiling(self, past: Folder) -> Folded | None:
        """History, if its own ceiling or strategy folds it whatever the other tiers hold."""
        ceiling = self.spec.tiers["history"].budget.ceiling
        if (ceiling is None or self.peak <= ceiling) and past.editor.rules.strategy != "periodic":
            return None
        history = past.at(self.allowance)
        if ceiling is not None and history.tokens > ceiling:
            history = past.squeezed(history, history.tokens - ceiling, least=ceiling // 4)
            if (halved := past.halved(history, self.allowance, ceiling)).kept <= ceiling:
                history = halved  # otherwise protected messages alone pass it, and losing the summary would not help
            history = past.squeezed(history, history.tokens - ceiling)
        return history

    def _room(self, steady: int) -> int:
        """For history and background. It follows no size that changes from turn to turn, or the steps would move."""
        spec, sizes = self.spec, self.sizes
        documents, quarter = spec.tiers["retrieved"].budget.ceiling, max(1, spec.window // 4)
        if documents is None or not spec.tiers["retrieved"].entries:
            documents = -(-sizes["retrieved"] // quarter) * quarter
        return spec.trigger - steady - sizes["skills"] - documents

    def _allowance(self, room: int) -> int:
        spec, budget = self.spec, self.spec.tiers["history"].budget
        room -= min(self.sizes["background"], spec.tiers["background"].budget.floor)
        room -= room % max(1, spec.window // 200)
        return max(budget.floor, room if budget.ceiling is None else min(room, budget.ceiling))
