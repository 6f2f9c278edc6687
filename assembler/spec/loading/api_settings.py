"""The settings whose meaning depends on the API: the further arguments of a request, and the cache's lifetime."""

from __future__ import annotations

from typing import Any

from assembler.providers import PROVIDERS, provider_for
from assembler.providers.wire import mapping
from assembler.spec.loading.nodes import Node
from assembler.spec.problems import Problems
from assembler.tokens import Model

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
    requests = provider_for(api).requests
    nesting_key = requests.options_key
    if nesting_key and isinstance(root.get("request", nesting_key), dict):
        nested = arguments.pop(nesting_key)
        arguments.update(nested.value)

    for key, node in [*arguments.items(), *root.items("request", requests.extra_body_key)]:
        part = _assembled_from(key)
        if part:
            message = f"`request` cannot set `{key}`, which is assembled from the rest of the spec."
            problems.add("reserved-request-key", node.heading, message=message, fix=_FIXES[part])
    return {key: node.data() for key, node in arguments.items() if not _assembled_from(key)}


def _assembled_from(argument: str) -> str | None:
    """The part of the spec that an argument comes from. Any API's spelling counts, as it is surely a slip."""
    for provider in PROVIDERS.values():
        part = provider.requests.assembled_arguments.get(argument)
        if part:
            return part
    return None


def thinking_budget(request: dict[str, Any]) -> int:
    """The tokens that a request lets the model spend on thinking, or zero when it does not say."""
    # A gateway may take one provider's setting on another's API.
    return max(provider.requests.reasoning_budget(request) for provider in PROVIDERS.values())


def reasons(model: Model, request: dict[str, Any]) -> bool:
    """Whether the model reasons, going by the request's setting in any API's spelling, or else by its own default."""
    options = mapping(request.get("extra_body")) | request
    thinking_config = mapping(options.get("thinking_config") or options.get("thinkingConfig"))
    settings = (
        options.get("reasoning_effort"),
        mapping(options.get("reasoning")).get("effort"),
        mapping(options.get("thinking")).get("type"),
        *map(thinking_config.get, ("thinking_budget", "thinkingBudget", "thinking_level", "thinkingLevel")),
    )
    for setting in settings:
        if setting is not None:
            return setting not in ("none", "disabled", 0)
    return model.always_thinks


def read_cache_lifetime(root: Node, api: str, model: Model, problems: Problems) -> str | None:
    """The lifetime given as `cache.ttl`, or as `cache` itself."""
    node = root.find("cache", "ttl") or root.find("cache")
    if node is None or not isinstance(node.value, str) or node.value in ("on", "off"):
        return None
    lifetimes = provider_for(api).requests.lifetimes_for(model)
    if node.value not in lifetimes:
        message = f"The {api} API has no cache lifetime of {node.value}."
        fix = "Leave it out."
        if lifetimes:
            fix = f"Use {' or '.join(lifetimes)}."
        problems.add("bad-value", node.location, message=message, fix=fix)
    return node.value
