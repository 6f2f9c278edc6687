"""Fits any spec to a framework, which brings its own history, tools and system prompt."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from assembler.caches import per_spec
from assembler.errors import Location
from assembler.integrations.output import Output, with_room_for
from assembler.plan.tools.toolsets import ToolPlanner
from assembler.providers import provider_for
from assembler.sources.catalogue import read_tools
from assembler.spec import compile_spec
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


class Host(NamedTuple):
    """What the framework does on a call, where that changes the spec."""

    responses: bool = False  # it speaks to OpenAI through the Responses API
    shortens: bool = False  # it can send shortened tool descriptions
    forces_call: bool = False
    always: frozenset[str] = frozenset()  # the tools that it cannot do without, such as those for its output
    output: Output = Output()


@per_spec
def hosted(spec: Spec, host: Host, offered: frozenset[str]) -> Spec:
    """The spec with inputs for all that the framework brings. `offered` names those of our tools that it can run."""
    spec = with_room_for(host.output, spec)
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
