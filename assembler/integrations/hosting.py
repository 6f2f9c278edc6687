"""Fits any spec to a framework, which brings its own history, tools and system prompt."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from assembler.errors import Location
from assembler.plan.tools import toolset
from assembler.spec import compile_spec
from assembler.values.items import FETCH_TOOL, REMEMBER_TOOL
from assembler.values.spec import Entry, Input, ReadOnly, Spec, ToolRules

SYSTEM_PROMPT = "system_prompt"  # the input that gets the framework's own

_FORCED: dict[str, Mapping[str, Any]] = {"anthropic": {"tool_choice": {"type": "any"}}}  # it has a longer preamble


class Host(NamedTuple):
    """What the framework does on a call, where that changes the spec."""

    responses: bool = False  # it speaks to OpenAI through the Responses API
    shortens: bool = False  # it can send shortened tool descriptions
    forces_call: bool = False


@lru_cache(maxsize=64)
def hosted(spec: Spec, host: Host, offered: frozenset[str]) -> Spec:
    """The spec with inputs for all that the framework brings. `offered` names those of our tools that it can run."""
    if spec.history is None:
        spec = compile_spec(spec, tiers={"history": {"input": _free("messages", spec)}})
    tools = replace(
        spec.tools,
        input=spec.tools.input or _free("tools", spec),
        definitions=(),  # the framework can run only its own
        fetch=FETCH_TOOL in offered,
        remember=REMEMBER_TOOL in offered,
        shorten=spec.tools.shorten and host.shortens,
    )
    tiers = dict(spec.tiers)
    if not any(SYSTEM_PROMPT in entry.uses for name in ("system", "task") for entry in tiers[name].entries):
        entry = Entry("input", SYSTEM_PROMPT, SYSTEM_PROMPT, Location("<framework>"), uses=frozenset({SYSTEM_PROMPT}))
        tiers["system"] = replace(tiers["system"], entries=(*tiers["system"].entries, entry))
    inputs = {SYSTEM_PROMPT: Input(), str(tools.input): Input(), **spec.inputs}

    # Only the Responses API has a place for the encrypted reasoning of OpenAI's models, which is billed.
    responses = spec.api == "openai-chat" and (host.responses or spec.model.framing.startswith("harmony"))
    return replace(
        spec,
        api="openai-responses" if responses else spec.api,
        inputs=ReadOnly(inputs),
        tiers=ReadOnly(tiers),
        tools=tools,
        request={**spec.request, **(_FORCED.get(spec.api, {}) if host.forces_call else {})},
    )


@lru_cache(maxsize=64)
def own_tools(spec: Spec) -> dict[str, dict[str, Any]]:
    """The name, description and parameters of each tool that the spec asks us to answer."""
    bare = replace(spec, tools=ToolRules(fetch=spec.tools.fetch, remember=spec.tools.remember))
    return {name: json.loads(text) for name, text, _ in toolset(bare).parts}


def _free(name: str, spec: Spec) -> str:
    return _free(f"agent_{name}", spec) if name in spec.inputs else name
