"""The settings whose meaning depends on the API: the further arguments of a request, and the cache's lifetime."""

from __future__ import annotations

from typing import Any

from assembler.providers import provider_for
from assembler.providers.registry import assembled_from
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
        part = assembled_from(key)
        if part:
            message = f"`request` cannot set `{key}`, which is assembled from the rest of the spec."
            problems.add("reserved-request-key", node.heading, message=message, fix=_FIXES[part])
        elif key in requests.unseen_state and node.value is not None:
            message = f"With `{key}`, the server holds a part of the prompt, where it cannot be counted or shed."
            fix = "Remove it, and pass all of the content as inputs. The provider caches a prefix that repeats."
            problems.add("bad-value", node.heading, message=message, fix=fix)
    return {key: node.data() for key, node in arguments.items() if not assembled_from(key)}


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
