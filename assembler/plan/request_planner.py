"""Measures one call's content, and sets up the ladder that plans from it."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from assembler.caches import per_spec
from assembler.history.editing import Editor
from assembler.history.media_limits import limits_of
from assembler.history.media_step import MediaBudget
from assembler.history.planner import HistoryPlanner
from assembler.plan import loaded_skills, overflow
from assembler.plan.allowance import steady_state_tokens, steady_task_tokens
from assembler.plan.compaction import compacted_turns
from assembler.plan.ladder import Ladder, Plan, Protected
from assembler.plan.ordering import FixedParts, arrange, fixed_parts, framed_state, joined, task_is_last
from assembler.plan.query import by_relevance, default_query
from assembler.plan.shrinking import TierShrinker, planned_whole
from assembler.plan.tools.toolsets import ToolPlanner
from assembler.plugins import Ranker, Reducer
from assembler.providers import provider_for
from assembler.providers.writer import RequestWriter
from assembler.values.items import PROTECTED, SHEDDABLE
from assembler.values.layout import EXAMPLES_END, GeneratedTurn, Layout, PlannedItem, Turn
from assembler.values.shed import Shed
from assembler.values.spec import Spec
from assembler.values.tools import Toolset

if TYPE_CHECKING:
    from assembler.sources import Content

_LEAST_TURN = GeneratedTurn("task", ".")


class Planner:
    """Plans one call."""

    def __init__(
        self, writer: RequestWriter, content: Content, *, ranker: Ranker | None, reducer: Reducer | None
    ) -> None:
        self._spec = writer.spec
        self._writer = writer
        self._count = writer.meter.count
        self._content = content
        self._ranker = ranker
        self.tools = ToolPlanner(self._spec, content.tools, self._ranker)
        self._turn_tokens = _turn_tokens(self._spec)

        self.compaction_cuts: tuple[Shed, ...] = ()
        """The records of results that were capped in the unit that holds the server's compaction."""
        editor = self._editor(reducer)
        self._fixed = self._read_fixed_parts(editor)
        self.protected_tokens = {name: self._count(joined(content.bound.items[name])) for name in PROTECTED}
        self.history = self._history_planner(editor) if editor and content.history.units else None
        self._query = self._read_query()
        self._shrinker = TierShrinker(self._count, fetch=self._spec.tools.fetch, query=self._query, ranker=self._ranker)
        self._tiers = {name: self._whole_tier(name) for name in SHEDDABLE}

    def plans(self) -> Iterator[Plan]:
        """Ever leaner plans, until nothing more may go. Raises if a protected tier is over its own ceiling."""
        spec = self._spec
        for name, tokens in self.protected_tokens.items():
            ceiling = spec.tiers[name].budget.ceiling
            if ceiling is not None and tokens > ceiling:
                raise overflow.of_tier(spec, self._content.bound, self._count, tier=name, tokens=tokens)
        loaded = loaded_skills.loaded(self._tiers, (*self._content.history.settled, *self._content.history.units))
        return self._plans(loaded, promoted=[])

    def _plans(self, loaded: Sequence[str], *, promoted: Sequence[str]) -> Iterator[Plan]:
        """If a plan sheds the message that loaded a skill, planning starts again with that skill whole in its tier."""
        shrinker = self._shrinker
        room = self._spec.trigger - self.protected_tokens["system"]
        tiers = loaded_skills.promote(self._tiers, promoted, self._count)
        ladder = Ladder(
            spec=self._spec,
            protected=self._protected(),
            tiers=loaded_skills.without_oversized(self._spec, tiers, shrinker, room=room),
            shrinker=shrinker,
            history=self.history,
            unbilled_tokens=self._content.history.unbilled,
        )
        for plan in ladder.plans():
            if not loaded:
                yield plan
                continue
            in_history = loaded_skills.in_history(plan.history.messages)
            lost = [skill for skill in loaded if skill in promoted or skill not in in_history]
            if len(lost) > len(promoted):
                yield from self._plans(loaded, promoted=lost)
                return
            yield plan._replace(tiers=loaded_skills.without_repeats(plan.tiers, in_history, shrinker))

    def layout(self, plan: Plan, note: str) -> Layout:
        """A plan in its final order, with the note that stands for its shed history."""
        recalled = None
        if self.history:
            task = self._fixed.task if self._fixed.task_is_last else ""
            recalled = self.history.recalled(plan.history, note=note, task=task, ranker=self._ranker)
        return arrange(self._spec, self._fixed, plan.tiers, history=plan.history.messages, note=note, recalled=recalled)

    def save_checkpoints(self) -> None:
        """Let the next turn carry on from where this one's folds stopped."""
        if self.history:
            checkpoints = self.history.checkpoints
            size = sum([checkpoint.size for checkpoint in checkpoints.values()])
            self._content.history.save_checkpoints(checkpoints, size)

    def _protected(self) -> Iterator[Protected]:
        """The tokens of protected content, once for each toolset that fits the tools' ceiling."""
        spec = self._spec
        ceiling = spec.tools.ceiling
        task_tokens = self._count(self._fixed.task)
        steady_task = steady_task_tokens(spec, task_tokens, self._count) if self._fixed.task_is_last else task_tokens
        state_tokens = self._count(self._fixed.state)
        steady_state = steady_state_tokens(spec, state_tokens + self._skills_state_tokens(), self._count)
        history = self._content.history
        defers = self.tools.defers
        first_request = self._first_request() if defers else ""
        for tools in self.tools.toolsets(
            (*history.settled, *history.units) if defers else (), first_request=first_request
        ):
            if ceiling is None or tools.tokens <= ceiling:
                others = self._framing_tokens(tools) + self._count(self._fixed.system)
                # Loading a tool must not move history's steps, so tools that are searched count at their budget.
                unloaded = max(0, self.tools.budget - tools.tokens) if defers else 0
                yield Protected(
                    tools,
                    tokens=others + task_tokens + state_tokens,
                    steady_tokens=others + steady_task + steady_state + unloaded,
                )
        if ceiling is not None and tools.tokens > ceiling:
            raise overflow.of_tools(spec, tools)

    def _skills_state_tokens(self) -> int:
        tokens = sum([planned.tokens for planned in self._tiers["skills"] if planned.item.last])
        ceiling = self._spec.tiers["skills"].budget.ceiling
        return tokens if ceiling is None else min(tokens, ceiling)

    def _first_request(self) -> str:
        """What the conversation opened with, which stays the same from turn to turn."""
        history = self._content.history
        opening = next((unit for unit in (*history.settled, *history.units) if unit.role != "system"), None)
        texts = [] if self._fixed.task_is_last and opening else [self._fixed.task]
        if opening and opening.role == "user":
            texts.append(opening.messages[0].text)
        return "\n".join(texts)

    def _framing_tokens(self, tools: Toolset) -> int:
        """The tools, and all that the provider and our own turns add to the tiers' texts."""
        if self._fixed.compacted:
            _, tokens = self._writer.request(Layout(".", tuple(self._fixed.compacted)), tools)
        else:
            tokens = _empty_request_tokens(self._spec, tools)
        turns = 1  # for the task
        references = [planned.item for name in ("skills", "background") for planned in self._tiers[name]]
        if any(not (item.authored or item.last) for item in references):
            turns += 1
        if any(item.kind == "example" for item in references):
            turns += 1
            tokens += self._count(EXAMPLES_END.text)
        if any(entry.last for tier in self._spec.tiers.values() for entry in tier.entries):
            turns += 1
            tokens += self._count(framed_state(""))
        if self._spec.tiers["retrieved"].entries:
            turns += 1
        return tokens + turns * self._turn_tokens

    def _editor(self, reducer: Reducer | None) -> Editor | None:
        spec = self._spec
        if spec.history is None:
            return None
        return Editor(spec.history, spec.tools.fetch, count=self._count, measure=self._writer.measure, reducer=reducer)

    def _read_fixed_parts(self, editor: Editor | None) -> FixedParts:
        items = self._content.bound.items
        history = self._content.history
        compacted: list[Turn] = []
        if editor and history.settled:
            # The server reads the last of these units, so its results are capped like any others.
            compaction = editor.edit(editor.plan(history.settled[-1]))
            self.compaction_cuts = compaction.shed
            compacted = compacted_turns(history.settled[:-1], compaction.messages, later=history.units)
        fixed = fixed_parts(items)
        is_last = bool(fixed.task) and task_is_last(self._spec, history.settled + history.units)
        return fixed._replace(task_is_last=is_last, compacted=compacted)

    def _history_planner(self, editor: Editor) -> HistoryPlanner:
        spec = self._spec
        history = self._content.history
        return HistoryPlanner(
            history.units,
            editor,
            turn_tokens=self._turn_tokens,
            standing=self._standing_instructions(),
            strips_reasoning=provider_for(spec.api).requests.strips_reasoning(spec),
            media=_media_budget(spec),
            read_only=self._content.tools.read_only,
            checkpoints=history.checkpoints,
        )

    def _standing_instructions(self) -> frozenset[str]:
        """The system messages in the history that the system tier already says."""
        in_history = self._content.history.instructions
        if not in_history:
            return in_history
        tier = self._spec.tiers["system"]
        items = [item.text for item in self._content.bound.items["system"]]
        texts = [self._fixed.system, *items, *tier.constraints, *tier.invariants]
        return in_history & {text.strip() for text in texts}

    def _read_query(self) -> str:
        """What the documents were retrieved for."""
        items = self._content.bound.items
        if not (items["retrieved"] or items["background"]):
            return ""
        if self._content.bound.query is not None:
            return self._content.bound.query
        return default_query(self._content.history.units, self._fixed.task)

    def _whole_tier(self, name: str) -> list[PlannedItem]:
        if not self._content.bound.items[name]:
            return []
        query = ""
        if name == "retrieved":
            query = self._query
        elif name == "skills" and not self._fixed.task_is_last:
            # Skills are in the cached prefix, so only a request that stays the same may choose among them.
            query = self._first_request()
        items = by_relevance(self._content.bound.items[name], query, self._ranker)
        return self._shrinker.within_entry_budgets(planned_whole(items, self._count), self._spec.tiers[name].entries)


@per_spec
def _media_budget(spec: Spec) -> MediaBudget:
    return MediaBudget(limits_of(spec.model), max_tokens=spec.limit)


@per_spec
def _turn_tokens(spec: Spec) -> int:
    """What a turn that we write costs with next to no text in it."""
    writer = RequestWriter(spec)
    return writer.meter.message(writer.codec.say(_LEAST_TURN.text))


def _empty_request_tokens(spec: Spec, tools: Toolset) -> int:
    """What a request costs with these tools, next to no system text, and no turns."""

    def count() -> int:
        _, tokens = RequestWriter(spec).request(Layout(".", (_LEAST_TURN,)), tools)
        return tokens - _turn_tokens(spec)

    # A spec may outlive many toolsets, so it must not keep them alive.
    return spec.derived.get(weakref.ref(tools), count)
