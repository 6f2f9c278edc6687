"""The sentence that tells people which limit forced history's latest step."""

from __future__ import annotations

from typing import Literal

from assembler.history.media_limits import MediaLimit
from assembler.history.stepping import Step
from assembler.values.spec import Spec

Bound = Literal["ceiling", "trigger", "limit"]
"""What can make the ladder halve history's allowance for one call."""


def step_reason(step: Step | None, spec: Spec, *, allowance: int, halved_for: Bound | None) -> str:
    """The limit, with its figure and the key that sets it, or no text if history has taken no step."""
    if step is None or spec.history is None:
        return ""
    if isinstance(step.forced_by, MediaLimit):
        return _media_reason(step.forced_by)
    if step.forced_by == "results":
        budget = spec.history.results_budget
        return f"Tool results passed their budget of {budget:,} tokens (`tiers.history.tool_results.budget`)."
    if step.forced_by == "compact":
        return "A message asked for a step (`compact`)."
    if step.forced_by == "expiry":
        lifetime = spec.history.expire_system_after
        return f"A system message expired after {lifetime:,} turns (`tiers.history.expire_system_after`)."
    if step.forced_by == "turns":
        return f"History reached its limit of {spec.history.every:,} on turns between steps (`tiers.history.every`)."
    reason = _allowance_reason(allowance, spec, halved_for=halved_for)
    pinned_tokens = step.allotment.pinned_tokens
    if pinned_tokens > allowance:
        room = step.allotment.unpinned_tokens
        reason += f" Pinned and system messages alone take {pinned_tokens:,}, so the rest get {room:,} beside them."
    return reason


def _media_reason(limit: MediaLimit) -> str:
    bound = f"the provider's limit of {limit.most:,} {limit.unit} {limit.where} (`model`)"
    if limit.counts_text:
        return f"Images and files passed their share of {bound}."
    return f"History passed {bound}."


def _allowance_reason(allowance: int, spec: Spec, *, halved_for: Bound | None) -> str:
    if halved_for:
        return f"History's allowance was lowered to {allowance:,} tokens, to meet {_named(halved_for, spec)}."
    budget = spec.tiers["history"].budget
    if allowance == budget.ceiling:
        return f"History passed {_named('ceiling', spec)}."
    trigger = _named("trigger", spec)
    if budget.floor and allowance == budget.floor:
        floor = f"its floor of {allowance:,} tokens (`tiers.history.budget.min`)"
        return f"History passed {floor}, and {trigger} leaves it no more."
    return f"History passed the {allowance:,} tokens that are left for it under {trigger}."


def _named(bound: Bound, spec: Spec) -> str:
    if bound == "ceiling":
        return f"its budget of {spec.tiers['history'].budget.ceiling:,} tokens (`tiers.history.budget`)"
    # A threshold above the hard limit has no effect, so raising it would not help.
    if bound == "trigger" and spec.trigger < spec.limit:
        return f"the trigger of {spec.trigger:,} tokens (`threshold`)"
    return f"the hard limit of {spec.limit:,} tokens (`window`, less `reserve_output` and `margin`)"
