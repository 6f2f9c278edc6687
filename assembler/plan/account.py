"""Accounts for a finished plan: what each tier came to, what was shed, and whether that deserves a warning."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from assembler.plan.ladder import Plan
from assembler.plan.shrinking import tier_tokens
from assembler.plan.tools.toolsets import ToolPlanner
from assembler.values.items import TIERS, Item
from assembler.values.layout import PlannedItem, PlannedMessage
from assembler.values.messages import Message, Unit
from assembler.values.shed import Shed
from assembler.values.spec import Spec
from assembler.values.tools import Toolset

if TYPE_CHECKING:
    from assembler.sources import Content
    from assembler.sources.memory import MemoryFile


class TierUse(NamedTuple):
    """The size of a tier as it was sent and as it was offered."""

    tokens: int
    tokens_before: int
    budget: int | None  # the ceiling, if there is one


class SentDocument(NamedTuple):
    """A retrieved document as the model reads it."""

    id: str
    title: str
    source: str
    score: float | None  # higher is better, so a distance is negated
    text: str


class Offer(NamedTuple):
    """Everything that one call offered, which is what its context can report on and fetch from."""

    protected: Sequence[Item]
    items: Sequence[PlannedItem]
    units: Sequence[Unit]
    tools: Toolset
    tool_planner: ToolPlanner
    excluded: Sequence[str]  # the ids of the entries whose `when` was false
    memories: Sequence[MemoryFile]
    sent: Sequence[PlannedMessage]  # what the request holds of the history

    def messages(self) -> list[Message]:
        """The whole history."""
        return [message for unit in self.units for message in unit.messages]


def offer(content: Content, plan: Plan, tool_planner: ToolPlanner) -> Offer:
    """What a call offered."""
    bound = content.bound
    return Offer(
        protected=bound.items["system"] + bound.items["task"],
        items=[planned for tier in (*plan.tiers.values(), bound.left_out) for planned in tier],
        units=content.history.settled + content.history.units,
        tools=plan.tools,
        tool_planner=tool_planner,
        excluded=bound.excluded,
        memories=bound.memories,
        sent=plan.history.messages,
    )


def sent_documents(items: Sequence[PlannedItem]) -> tuple[SentDocument, ...]:
    """The retrieved documents whose text was sent, whole or cut, in the order of the request."""
    documents = []
    for planned in items:
        item = planned.item
        is_only_named = planned.shed is not None and planned.shed.action == "cited"
        if item.tier == "retrieved" and item.kind == "document" and planned.text and not is_only_named:
            text = planned.text.removeprefix(item.opening).removesuffix(item.closing)
            document = SentDocument(id=item.shown_id, title=item.title, source=item.source, score=item.score, text=text)
            documents.append(document)
    return tuple(documents)


def tier_uses(
    spec: Spec, content: Content, plan: Plan, *, protected_tokens: Mapping[str, int], generated_tokens: int
) -> dict[str, TierUse]:
    """The use of each tier, and of the tools. `generated_tokens` is the size of history's note and recall."""
    sizes = {name: (tokens, tokens) for name, tokens in protected_tokens.items()}
    for name, tier in plan.tiers.items():
        sizes[name] = tier_tokens(tier), sum([planned.tokens_before for planned in tier])
    sizes["history"] = generated_tokens + plan.history.kept_tokens, content.history.tokens
    uses = {name: TierUse(*sizes[name], budget=spec.tiers[name].budget.ceiling) for name in TIERS}

    uses["tools"] = TierUse(plan.tools.tokens, plan.tools.tokens + plan.tools.saved_tokens, budget=spec.tools.ceiling)
    return uses


def shed_records(content: Content, plan: Plan) -> list[Shed]:
    """All that reading and planning shed."""
    return [
        *plan.tools.shed,
        *plan.tools.deferred,
        *content.bound.shed,
        *[planned.shed for tier in plan.tiers.values() for planned in tier if planned.shed],
        *content.history.repairs,
        *plan.history.fold.shed,
        *plan.history.edits,
    ]


def is_news(content: Content, plan: Plan) -> bool:
    """Whether this call shed something new. Routine shedding and history's earlier steps do not count."""
    records = [planned.shed for tier in plan.tiers.values() for planned in tier if planned.shed]
    if plan.tools.shed or not all(map(_is_routine, [*content.bound.shed, *records])):
        return True

    units = content.history.units
    fold = plan.history.fold
    last_reply = next((index for index in reversed(range(len(units))) if units[index].role == "assistant"), 0)
    if fold.last_change > last_reply or (fold.step and plan.first_fold):
        return True
    new_ids = tuple([message.id for unit in units[last_reply:] for message in unit.messages])
    latest_records = [*content.history.repairs[-1:], *plan.history.edits[-1:]]
    return any(record.id.startswith(new_ids) for record in latest_records)


def _is_routine(record: Shed) -> bool:
    """Passing every hit and letting the budget choose is normal use, and so is what the spec asks for."""
    if record.code in ("cited", "top-k", "min-score"):
        return True
    return record.tier == "retrieved" and record.action != "repaired"
