"""The settings whose meaning depends on the API: the further arguments of a request, and the cache's lifetime."""

from __future__ import annotations

from typing import Any

from assembler.spec.loading.nodes import Node
from assembler.spec.problems import Problems

# These tables are all that loading knows about particular APIs.
_CACHE_LIFETIMES = {
    "anthropic": ("5m", "1h"),
    "openai-chat": ("30m",),
    "openai-responses": ("30m", "12h"),
    "gemini": (),
}
# The key under which an API nests its arguments. A spec may write them with or without it.
_ARGUMENTS_KEY = {"gemini": "config"}
# The arguments that are assembled, in every API's spelling, by the part of the spec that they come from.
_ASSEMBLED_ARGUMENTS = {
    "model": ("model",),
    "history": ("messages", "input", "contents"),
    "system": ("system", "instructions", "system_instruction", "systemInstruction"),
    "tools": ("tools", "functions"),
    "reserve_output": ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens"),
}
_THINKING_SECTIONS = ("thinking", "thinking_config", "thinkingConfig")
_THINKING_BUDGETS = ("budget_tokens", "thinking_budget", "thinkingBudget")

_FIXES = {
    "model": "Set the top-level `model`.",
    "history": "Pass the conversation through `tiers.history.input`.",
    "system": "Use `tiers.system`.",
    "tools": "Use the top-level `tools`.",
    "reserve_output": "Set `reserve_output`.",
}


def read_request(root: Node, api: str, problems: Problems) -> dict[str, Any]:
    """The further arguments of a request, without those that are assembled from the rest of the spec."""
    arguments = dict(root.items("request"))
    nesting_key = _ARGUMENTS_KEY.get(api)
    if nesting_key and isinstance(root.get("request", nesting_key), dict):
        nested = arguments.pop(nesting_key)
        arguments.update(nested.value)

    for key, node in [*arguments.items(), *root.items("request", "extra_body")]:
        part = _assembled_from(key)
        if part:
            message = f"`request` cannot set `{key}`, which is assembled from the rest of the spec."
            problems.add("reserved-request-key", node.heading, message=message, fix=_FIXES[part])
    return {key: node.data() for key, node in arguments.items() if not _assembled_from(key)}


def _assembled_from(argument: str) -> str | None:
    for part, spellings in _ASSEMBLED_ARGUMENTS.items():
        if argument in spellings:
            return part
    return None


def thinking_budget(request: dict[str, Any]) -> int:
    """The tokens that a request lets the model spend on thinking, or zero when it does not say."""
    largest = 0
    for name in _THINKING_SECTIONS:
        section = request.get(name)
        if not isinstance(section, dict):
            continue
        for key in _THINKING_BUDGETS:
            if isinstance(section.get(key), int):
                largest = max(largest, section[key])
    return largest


def read_cache_lifetime(root: Node, api: str, problems: Problems) -> str | None:
    """The lifetime given as `cache.ttl`, or as `cache` itself."""
    node = root.find("cache", "ttl") or root.find("cache")
    if node is None or not isinstance(node.value, str) or node.value in ("on", "off"):
        return None
    lifetimes = _CACHE_LIFETIMES[api]
    if node.value not in lifetimes:
        message = f"The {api} API has no cache lifetime of {node.value}."
        fix = "Leave it out."
        if lifetimes:
            fix = f"Use {' or '.join(lifetimes)}."
        problems.add("bad-value", node.location, message=message, fix=fix)
    return node.value
