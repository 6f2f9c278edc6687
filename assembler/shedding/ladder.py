"""The ladder: ceilings first, and over the trigger background, history, documents and skills, in that order."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from assembler.shedding.history import Folded, Folder
from assembler.shedding.tiers import Shown, Shrinker, size
from assembler.spec import Spec

_TIERS = ("background", "retrieved", "skills")


class Plan(NamedTuple):
    tiers: dict[str, list[Shown]]
    history: Folded
    goal: int  # the finished request must be no larger than this
    first_fold: bool = False  # on the turn before, history still fitted unfolded


class Ladder:
    """Plans from sums of parts. `fixed` is all that it may not touch, and `steady` is that with the task at its most."""

    def __init__(
        self,
        spec: Spec,
        fixed: int,
        steady: int,
        tiers: dict[str, list[Shown]],
        shrinker: Shrinker,
        past: Folder | None,
    ) -> None:
        self.spec, self.fixed, self.shrinker, self.past = spec, fixed, shrinker, past
        self.budgets = {name: tier.budget for name, tier in spec.tiers.items()}
        self.ceiled = {name: self._under_ceiling(name, tiers[name]) for name in _TIERS}
        self.allowance = self._allowance(steady)

    def plans(self) -> Iterator[Plan]:
        """Ever leaner plans. The first one nearly always holds: the rest are for when a recount proves the sums wrong."""
        slack, spec = 0, self.spec
        while True:
            for plan, total in self._descend(spec.trigger - slack, spec.limit - slack, nearly=not slack):
                yield plan
                if total > spec.limit - slack and plan.goal == spec.limit:
                    return  # only protected content is left
            slack = 2 * slack + 16

    def _descend(self, trigger: int, limit: int, nearly: bool) -> Iterator[tuple[Plan, int]]:
        spec, past, allowance, shrink = self.spec, self.past, self.allowance, self.shrinker.shrink
        tiers = dict(self.ceiled)
        sizes = {name: size(tiers[name]) for name in _TIERS}

        def rest() -> int:
            return self.fixed + sum(sizes.values())

        def give(name: str, excess: int, reason: str, floor: int = 0) -> None:
            if excess > 0 and sizes[name]:
                tiers[name] = shrink(tiers[name], sizes[name] - excess, reason, floor)
                sizes[name] = size(tiers[name])

        # History is judged by its peak, and once folded by its allowance, so that no decision flips between steps.
        history, peak = self._history_under_ceiling()
        held = peak if history is None else max(allowance, history.tokens) if history.stepped else history.tokens
        first_fold = past is not None and rest() + peak - _newest(past) <= trigger and history is None
        doubt = 32 + 2 * sum(map(len, tiers.values())) if nearly else 0  # sums run a little over the true count
        if rest() + held <= trigger + doubt:
            whole = history or (past.at(None) if past else Folded())
            if nearly or rest() + whole.tokens <= trigger:
                yield Plan(dict(tiers), whole, spec.trigger), 0

        over = f"the request was over its trigger of {spec.trigger:,} tokens"
        excess = rest() + held - trigger
        give(
            "background", sizes["background"] if past and excess > 0 else excess, over, self.budgets["background"].floor
        )

        if past and history is None and rest() + held > trigger:
            history = past.at(allowance)
            if history.tokens >= peak:
                history = past.at(None)
        history = history or (past.at(None) if past else Folded())
        if past and history.tokens > allowance:  # the newest exchange is large
            history = past.halved(history, allowance, trigger - rest(), self.budgets["history"].floor)

        # What precedes history in the request leaves it room to grow, or every turn would cut a little more.
        held = max(allowance, history.tokens) if past else 0
        least_documents = min(sizes["retrieved"], self.budgets["retrieved"].floor)
        crowded = history.stepped and rest() - sizes["retrieved"] + least_documents + held > trigger
        if crowded or rest() + history.tokens > trigger:
            loops = history.stepped or any(sent.message.results for sent in history.sent)
            give("retrieved", rest() + (held if loops else history.tokens) - trigger, over, least_documents)
            if crowded or rest() + history.tokens > trigger:
                give("skills", rest() + held - trigger, over, self.budgets["skills"].floor)

        if rest() + history.tokens > limit:
            over = f"the request was over its hard limit of {spec.limit:,} tokens"
            give("background", rest() + history.tokens - limit, over)
            history = past.halved(history, allowance + 1, limit - rest()) if past else history
            give("retrieved", rest() + history.tokens - limit, over)
            give("skills", rest() + history.tokens - limit, over)
            if past and rest() + history.tokens > limit:
                history = past.squeezed(history, rest() + history.tokens - limit)
        total = rest() + history.tokens
        yield Plan(tiers, history, spec.trigger if total <= trigger else spec.limit, first_fold), total

    def _under_ceiling(self, name: str, tier: list[Shown]) -> list[Shown]:
        ceiling = self.budgets[name].ceiling
        if ceiling is None or not tier:
            return tier
        return self.shrinker.shrink(tier, ceiling, f"the tier was over its ceiling of {ceiling:,} tokens")

    def _history_under_ceiling(self) -> tuple[Folded | None, int]:
        """History if its own rules already fold it, and the peak size that it has when nothing does."""
        past, ceiling = self.past, self.budgets["history"].ceiling
        if past is None:
            return None, 0
        peak = past.outline(None).peak
        if (ceiling is None or peak <= ceiling) and past.editor.rules.strategy != "periodic":
            return None, peak
        history = past.at(self.allowance)
        if ceiling is not None and history.tokens > ceiling:
            history = past.squeezed(history, history.tokens - ceiling, least=ceiling // 4)
            history = past.halved(history, self.allowance, ceiling)
            if history.tokens > ceiling:
                history = past.squeezed(history, history.tokens - ceiling)
        return history, peak

    def _allowance(self, steady: int) -> int:
        """History's room. It follows no size that changes from turn to turn, or the steps would move."""
        spec, budgets = self.spec, self.budgets
        documents, quarter = budgets["retrieved"].ceiling, max(1, spec.window // 4)
        if documents is None or not spec.tiers["retrieved"].entries:
            documents = -(-size(self.ceiled["retrieved"]) // quarter) * quarter
        background = min(size(self.ceiled["background"]), budgets["background"].floor)
        room = spec.trigger - steady - size(self.ceiled["skills"]) - documents - background
        room -= room % max(1, spec.window // 200)
        ceiling = budgets["history"].ceiling
        return max(budgets["history"].floor, room if ceiling is None else min(room, ceiling), 0)


def _newest(past: Folder) -> int:
    """The tokens that history has gained since the model was last called."""
    tokens = 0
    for unit in reversed(past.units):
        tokens += past.editor.keep(unit).tokens
        if unit.role == "assistant":
            break
    return tokens
