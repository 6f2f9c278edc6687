"""One call's content, gathered and measured: what the ladder plans from, and what a plan is written out with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from assembler import overflow
from assembler.plan.editing import Editor
from assembler.plan.history import Folder
from assembler.plan.ladder import Ladder, Plan
from assembler.plan.layout import after_compaction, arrange, joined, task_is_last
from assembler.plan.ranking import ranked
from assembler.plan.shortening import SHORTENINGS
from assembler.plan.tiers import Shrinker, changed
from assembler.plan.tools import toolset
from assembler.providers import provider_for
from assembler.providers.writer import RequestWriter
from assembler.sources import bind
from assembler.sources.history.reading import History, read_history
from assembler.values.items import PROTECTED, SHEDDABLE, Item
from assembler.values.layout import GeneratedTurn, Layout, PlannedItem, PlannedMessage
from assembler.values.spec import Spec
from assembler.values.text import SEPARATOR
from assembler.values.tools import Toolset


class Material:
    def __init__(self, spec: Spec, inputs: Mapping[str, Any] | None) -> None:
        self.spec, self.bound = spec, bind(spec, inputs)
        self.writer = writer = RequestWriter(spec)
        self.count = writer.meter.count
        rules, items = spec.history, self.bound.items
        given = self.bound.values[rules.input] if rules else None
        self.history = history = (
            History() if not rules or given is None else read_history(spec, rules, writer.meter, given)
        )

        self.system, self.task = joined(items["system"]), joined(items["task"])
        self.protected = {"system": self.count(self.system), "task": self.count(self.task)}
        self.task_last = bool(self.task) and task_is_last(spec, history.settled + history.units)
        self.settled: list[GeneratedTurn | PlannedMessage] = []
        if history.settled:  # the server reads the last of these units, so its results are capped like any others
            newest, cuts = self.editor.apply(self.editor.keep(history.settled[-1]), writer.measure)
            self.settled = after_compaction(history.settled[:-1], newest, history.units)
            self.history = history._replace(repairs=(*history.repairs, *cuts))

        self.query = self._query() if items["retrieved"] or items["background"] else ""
        # Skills are in the cached prefix, so only a task that is there too may choose among them.
        queries = {"skills": "" if self.task_last else self.task, "retrieved": self.query}
        self.tiers = {name: self._shown(ranked(items[name], queries.get(name, ""))) for name in SHEDDABLE}

    def plans(self) -> Iterator[tuple[Toolset, Plan]]:
        """Ever leaner plans, until nothing more may go. Raises if a protected tier is over its own ceiling."""
        spec, rules = self.spec, self.spec.tools
        for name in PROTECTED:
            ceiling = spec.tiers[name].budget.ceiling
            if ceiling is not None and self.protected[name] > ceiling:
                raise overflow.of_tier(spec, self.bound, self.count, name, self.protected[name], ceiling)

        given = self.bound.values[rules.input] if rules.input else None
        for level in range(len(SHORTENINGS) if rules.shorten else 1):
            tools = toolset(spec, given, level)
            if fits := rules.ceiling is None or tools.tokens <= rules.ceiling:
                yield from ((tools, plan) for plan in self._ladder(tools).plans())
        if not fits:
            raise overflow.of_tools(spec, tools, rules.ceiling or 0)

    def layout(self, plan: Plan, note: str) -> Layout:
        spec = self.spec
        return arrange(spec, self.system, self.task, self.task_last, plan.tiers, note, plan.history.sent, self.settled)

    @property
    def editor(self) -> Editor:
        assert self.spec.history
        return Editor(self.spec.history, self.spec.tools.fetch, self.count)

    def _ladder(self, tools: Toolset) -> Ladder:
        spec, history, tiers = self.spec, self.history, self.tiers
        frame, turn = _framing(spec, tools)
        if self.settled:
            frame = self.writer.request(Layout(".", tuple(self.settled)), tools)[1]
        references = any(not shown.item.authored for name in ("skills", "background") for shown in tiers[name])
        turns = 1 + references + bool(spec.tiers["retrieved"].entries)
        fixed = frame + turn * turns + self.protected["system"] + self.protected["task"]
        steady = fixed - self.protected["task"] + self._steady_task() if self.task_last else fixed

        past = None
        if history.units:
            standing = history.instructions and history.instructions & self._instructions()
            strips = provider_for(spec.api).requests.strips_reasoning(spec)
            past = Folder(history.units, self.editor, self.writer.measure, turn, standing, strips, history.folds)
        return Ladder(
            spec, fixed, steady, tiers, Shrinker(self.count, spec.tools.fetch, self.query), past, history.lapsed
        )

    def _instructions(self) -> set[str]:
        tier = self.spec.tiers["system"]
        texts = (self.system, *(item.text for item in self.bound.items["system"]), *tier.constraints, *tier.invariants)
        return {text.strip() for text in texts}

    def _steady_task(self) -> int:
        """What a trailing task counts as. It is new on every turn, and history's steps must not follow it."""
        spec, tier = self.spec, self.spec.tiers["task"]
        bounds = [spec.inputs[name].max_tokens or 0 for entry in tier.entries for name in entry.uses]
        own = (*(entry.value for entry in tier.entries), *tier.constraints, *tier.invariants)
        declared = sum(bounds) + sum(self.count(text) + 4 for text in own) if all(bounds) else tier.budget.ceiling or 0
        eighth = max(1, spec.window // 8)
        return declared if self.protected["task"] <= declared else -(-self.protected["task"] // eighth) * eighth

    def _query(self) -> str:
        """What the documents serve: the latest user message, or the task."""
        asked = (
            m.text for unit in reversed(self.history.units) if unit.has_user for m in unit.messages if m.role == "user"
        )
        return self.task if self.task_last else next(asked, "") or self.task

    def _shown(self, items: list[Item]) -> list[PlannedItem]:
        if not items:
            return []
        shown, between = [], self.count(SEPARATOR)
        for item, tokens in zip(items, self.count.many([item.whole for item in items]), strict=True):
            if item.cited:
                cited = self.count(item.brief) + between
                shown.append(
                    changed(PlannedItem(item, "", 0, tokens + between), item.brief, cited, "cited", "the spec cites it")
                )
            else:
                shown.append(PlannedItem(item, item.whole, tokens + between, tokens + between))
        return shown


@lru_cache(maxsize=64)
def _framing(spec: Spec, tools: Toolset) -> tuple[int, int]:
    """The size of a request with these tools and next to no text, and what each turn that we write adds to its own."""
    writer, turn = RequestWriter(spec), GeneratedTurn("task", ".")
    each = writer.meter.message(writer.codec.say(turn.text))
    return writer.request(Layout(".", (turn,)), tools)[1] - each, each
