"""The errors for protected content that does not fit, each with its largest parts and a remedy."""

from __future__ import annotations

from assembler.errors import ContextOverflowError
from assembler.plan.ladder import Plan
from assembler.sources import BoundInputs
from assembler.sources.inputs import split_hint
from assembler.values.items import PROTECTED
from assembler.values.spec import Spec
from assembler.values.text import Count
from assembler.values.tools import Toolset


def of_tier(spec: Spec, bound: BoundInputs, count: Count, name: str, tokens: int, ceiling: int) -> ContextOverflowError:
    parts = [(item.id, count(item.whole)) for item in bound.items[name]]
    remedy = _remedy(spec, bound, parts, f"Raise `tiers.{name}.budget`")
    return ContextOverflowError(f"The {name} tier", tokens, ceiling, parts, remedy, scope=name)


def of_tools(spec: Spec, tools: Toolset, ceiling: int) -> ContextOverflowError:
    shorten = "" if spec.tools.shorten else ", or set `tools.shorten: true`"
    parts = [(name, tokens) for name, _, tokens in tools.parts]
    remedy = f"Pass fewer tools, or raise `tools.budget`{shorten}."
    return ContextOverflowError("The tool list", tools.tokens, ceiling, parts, remedy, scope="tools")


def of_request(
    spec: Spec, bound: BoundInputs, count: Count, tools: Toolset, plan: Plan, tokens: int
) -> ContextOverflowError:
    parts = [(item.id, count(item.whole)) for name in PROTECTED for item in bound.items[name]]
    parts += [(shown.item.id, shown.tokens) for tier in plan.tiers.values() for shown in tier if shown.tokens]
    parts += [(sent.message.id, sent.tokens) for sent in plan.history.sent]
    parts += [("tools", tools.tokens)] if tools.tokens else []
    remedy = _remedy(spec, bound, parts, "Raise `window`, lower `reserve_output`")
    return ContextOverflowError("Protected content", tokens, spec.limit, parts, remedy, scope="request")


def _remedy(spec: Spec, bound: BoundInputs, parts: list[tuple[str, int]], more_room: str) -> str:
    largest, tokens = max(parts, key=lambda part: part[1], default=("it", 0))
    entries = [entry for tier in spec.tiers.values() for entry in tier.entries]
    uses = next((entry.uses for entry in entries if largest == entry.id or largest.startswith(f"{entry.id}[")), ())
    length, name = max(((len(str(bound.values[name])), name) for name in uses), default=(0, ""))
    if length <= tokens // 4:  # the spec's own text is the bulk of it
        return f"None of it may be cut. {more_room}, or make {largest} smaller."
    return f"None of it may be cut. {more_room}, or make the input {name!r} smaller: {split_hint(name)}"
