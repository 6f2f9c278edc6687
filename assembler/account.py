"""Accounts for a finished request: what each tier came to, what was shed, and whether any of that is news."""

from __future__ import annotations

from collections.abc import Sequence

from assembler.context import Context, TierUse
from assembler.material import Material
from assembler.plan.ladder import Plan
from assembler.values.items import TIERS
from assembler.values.layout import Layout
from assembler.values.messages import Wire
from assembler.values.shed import Shed
from assembler.values.tools import Toolset


def account(
    material: Material,
    tools: Toolset,
    plan: Plan,
    layout: Layout,
    note: str,
    request: Wire,
    tokens: int,
    mishaps: Sequence[Shed],
) -> Context:
    spec, bound, past, history = material.spec, material.bound, material.history, plan.history
    shown = [each for tier in plan.tiers.values() for each in tier]
    content = [record for each in shown if (record := each.shed)]
    shed = (*tools.shed, *bound.shed, *content, *past.repairs, *history.fold.gone, *history.edits, *mishaps)

    sizes = {name: (size, size) for name, size in material.protected.items()}
    for name, tier in plan.tiers.items():
        sizes[name] = (sum([s.tokens for s in tier]), sum([s.tokens_before for s in tier])) if tier else (0, 0)
    written = material.writer.meter.message(material.writer.codec.say(note)) if note else 0
    sizes["history"] = written + history.kept, past.tokens
    tiers = {name: TierUse(*sizes[name], spec.tiers[name].budget.ceiling) for name in TIERS}
    saved = sum([record.tokens_before - record.tokens_after for record in tools.shed])
    tiers["tools"] = TierUse(tools.tokens, tools.tokens + saved, spec.tools.ceiling)

    step = history.fold.step.number if history.fold.step else 0
    protected, units = bound.items["system"] + bound.items["task"], past.settled + past.units
    return Context(
        request, tokens, tiers, shed, step, spec, layout, protected, shown, units, tools, bound.excluded, bound.memories
    )


def is_news(material: Material, tools: Toolset, plan: Plan) -> bool:
    """Whether anything was shed but what the spec itself cites, and what history had shed by the last model call."""
    units, fold = material.history.units, plan.history.fold
    replied = next((at for at in reversed(range(len(units))) if units[at].role == "assistant"), 0)
    if tools.shed or material.bound.shed or fold.changed > replied or (fold.step and plan.first_fold):
        return True
    if any(shown.shed and not (shown.item.cited and shown.text) for tier in plan.tiers.values() for shown in tier):
        return True
    newest = tuple([message.id for unit in units[replied:] for message in unit.messages])
    return any(record.id.startswith(newest) for record in (*material.history.repairs[-1:], *plan.history.edits[-1:]))
