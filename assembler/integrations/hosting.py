"""Fits any spec to a framework, which brings its own history, tools and system prompt."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from assembler.caches import per_spec
from assembler.errors import InputError, Location, SpecError
from assembler.plan.tools.toolsets import ToolPlanner
from assembler.providers import provider_for
from assembler.sources.catalogue import read_tools
from assembler.spec import compile_spec
from assembler.spec.loading.settings import default_reserve
from assembler.values.items import FETCH_TOOL, REMEMBER_TOOL, SEARCH_TOOL
from assembler.values.spec import Entry, Input, ReadOnly, Spec, Tier, ToolRules

SYSTEM_PROMPT = "system_prompt"
"""The input that gets the framework's system prompt."""

# A framework runs only the tools that it knew at the start. Each request replaces this text with the planned one.
_SEARCH = {
    "name": SEARCH_TOOL,
    "description": "Find and load more tools from the catalogue.",
    "parameters": {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]},
}


class OutputSettings(NamedTuple):
    """What the agent or its model says about the reply. Zero means that it does not say."""

    limit: int = 0
    may_be_default: bool = False  # the framework fills in this very limit where the user sets none
    thinking_budget: int = 0
    reasons: bool = False  # it turns reasoning on


class Host(NamedTuple):
    """What the framework does on a call, where that changes the spec."""

    responses: bool = False  # it speaks to OpenAI through the Responses API
    shortens: bool = False  # it can send shortened tool descriptions
    forces_call: bool = False
    always: frozenset[str] = frozenset()  # the tools that it cannot do without, such as those for its output
    output: OutputSettings = OutputSettings()


@per_spec
def hosted(spec: Spec, host: Host, offered: frozenset[str]) -> Spec:
    """The spec with inputs for all that the framework brings. `offered` names those of our tools that it can run."""
    spec = _with_room_for(host.output, spec)
    if spec.history is None:
        spec = compile_spec(spec, tiers={"history": {"input": _free_name("messages", spec)}})
    tools_input = spec.tools.input or _free_name("tools", spec)
    tools = replace(
        spec.tools,
        input=tools_input,
        definitions=(),  # The framework can run only its own.
        fetch=FETCH_TOOL in offered,
        remember=REMEMBER_TOOL in offered,
        shorten=spec.tools.shorten and host.shortens,
        search=SEARCH_TOOL in offered,
        always=spec.tools.always | host.always,
        native_search=False,
    )
    requests = provider_for(spec.api).requests
    request = dict(spec.request)
    if host.forces_call:
        request.update(requests.forced_call)
    return replace(
        spec,
        api=requests.hosted_api(spec, responses=host.responses),
        inputs=ReadOnly({SYSTEM_PROMPT: Input(), tools_input: Input(), **spec.inputs}),
        tiers=_with_system_prompt(spec.tiers),
        tools=tools,
        request=request,
    )


@per_spec
def own_tools(spec: Spec) -> Mapping[str, dict[str, Any]]:
    """The name, description and parameters of each tool that the spec asks us to answer."""
    bare = replace(spec, tools=ToolRules(fetch=spec.tools.fetch, remember=spec.tools.remember))
    whole = next(ToolPlanner(bare, read_tools(bare)).toolsets())
    tools = {tool.name: json.loads(tool.text) for tool in whole.parts}
    if spec.tools.search:
        tools[SEARCH_TOOL] = _SEARCH
    return tools


def _with_room_for(output: OutputSettings, spec: Spec) -> Spec:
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


def _with_system_prompt(tiers: Mapping[str, Tier]) -> Mapping[str, Tier]:
    """The framework's system prompt joins the end of tier 1, unless the spec places it."""
    system = tiers["system"]
    if any(SYSTEM_PROMPT in entry.uses for entry in (*system.entries, *tiers["task"].entries)):
        return tiers
    entry = Entry("input", SYSTEM_PROMPT, SYSTEM_PROMPT, Location("<framework>"), uses=frozenset({SYSTEM_PROMPT}))
    return ReadOnly({**tiers, "system": replace(system, entries=(*system.entries, entry))})


def _free_name(name: str, spec: Spec) -> str:
    while name in spec.inputs:
        name = f"agent_{name}"
    return name
