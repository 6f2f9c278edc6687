"""The room that a framework's own settings need for the reply."""

from __future__ import annotations

from typing import NamedTuple

from assembler.errors import InputError, SpecError
from assembler.spec import compile_spec
from assembler.spec.loading.settings import default_reserve
from assembler.values.spec import Spec


class Output(NamedTuple):
    """What the agent or its model says about the reply. Zero means that it does not say."""

    limit: int = 0
    may_be_default: bool = False  # the framework fills in this very limit where the user sets none
    thinking_budget: int = 0
    reasons: bool = False  # it turns reasoning on


def with_room_for(output: Output, spec: Spec) -> Spec:
    """The spec with a reserve that holds the reply that the agent asks for."""
    sets_reserve = spec.origin is None or spec.origin.root.get("reserve_output") is not None
    own = output.limit
    if output.may_be_default and (sets_reserve or own > spec.window // 2):
        own = 0

    reserve = max(spec.reserve_output, own)
    if not own and not sets_reserve:
        needed = default_reserve(
            spec.model, window=spec.window, budget=output.thinking_budget, is_reasoning=output.reasons
        )
        reserve = max(reserve, needed)
    sent = own or reserve
    if output.thinking_budget >= sent:
        setting = "max_tokens" if own else "reserve_output"
        raise InputError(
            f"The model's thinking budget of {output.thinking_budget:,} tokens needs a larger output limit than "
            f"{sent:,}. Raise `{setting}`, or lower the budget."
        )
    if reserve == spec.reserve_output:
        return spec
    try:
        return compile_spec(spec, reserve_output=f"{reserve} tokens")
    except SpecError as error:
        raise InputError(
            f"The agent's settings need {reserve:,} tokens for the reply, which the spec cannot reserve. "
            f"Lower the agent's `max_tokens` or thinking budget, or raise `window`.\n{error}"
        ) from error
