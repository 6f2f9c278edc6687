"""Everything that differs between two calls: settings, sizes, what was shed, tools and text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import unified_diff
from typing import TYPE_CHECKING, Any

from assembler.debug.record import fate, fingerprint, prompt_of
from assembler.providers import provider_for

if TYPE_CHECKING:
    from assembler.context import Context

_BASE64 = re.compile(r"[A-Za-z0-9+/]{1000,}=*")


@dataclass(frozen=True, slots=True)
class Difference:
    """One named value in each call. It is None in a call that lacks it."""

    name: str
    before: Any
    after: Any


@dataclass(frozen=True, slots=True)
class Changes:
    """What differs between two calls. The tools and the text are the lines of unified diffs."""

    same_request: bool
    settings: list[Difference]
    sizes: list[Difference]
    shed: list[Difference]
    tools: list[str]
    text: list[str]


def changes(before: Context, after: Context) -> Changes:
    """All that differs, where `diff` stops at the first break in the prefix."""
    return Changes(
        same_request=prompt_of(before.request) == prompt_of(after.request),
        settings=_changed(_settings(before), _settings(after)),
        sizes=_changed(_sizes(before), _sizes(after)),
        shed=_changed_fates(before, after),
        tools=_changed_lines(_tool_lines(before), _tool_lines(after)),
        text=_changed_lines(_text_lines(before), _text_lines(after)),
    )


def _changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Difference]:
    pairs = [Difference(name, before.get(name), after.get(name)) for name in {**before, **after}]
    return [pair for pair in pairs if pair.before != pair.after]


def _changed_lines(before: list[str], after: list[str]) -> list[str]:
    lines = list(unified_diff(before, after, n=2, lineterm=""))
    return lines[2:]  # The first two would name files.


def _settings(context: Context) -> dict[str, Any]:
    """The spec's limits, and each argument of the request that is neither text nor a tool."""
    spec = context.spec
    provider = provider_for(spec.api)
    request = prompt_of(context.request)
    request.pop(provider.requests.history_key, None)
    for key in (provider.requests.tools_key, *provider.cache.system_keys):
        provider.cache.options(request).pop(key, None)
    return {
        "api": spec.api,
        "window": spec.window,
        "limit": spec.limit,
        "trigger": spec.trigger,
        "cache lifetime": spec.cache_ttl,
        "cache markers": [block.path for block in context.prompt.blocks if block.marked],
        **dict(_leaves(request)),
    }


def _leaves(mapping: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in mapping.items():
        if isinstance(value, dict) and value:
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _sizes(context: Context) -> dict[str, int]:
    sizes = {name: tier.tokens for name, tier in context.tiers.items()}
    return {**sizes, "total": context.tokens}


def _changed_fates(before: Context, after: Context) -> list[Difference]:
    """The items whose fate differs, among those that either call did not send whole."""
    old, old_shed = _fates(before)
    new, new_shed = _fates(after)
    shed = old_shed | new_shed
    return [change for change in _changed(old, new) if change.name in shed]


def _fates(context: Context) -> tuple[dict[str, str], set[str]]:
    """What became of each item, and the names of those that were not simply kept."""
    record = context.to_dict()
    fates = {}
    shed = set()
    for item in record["items"]:
        name = f"{item['tier']}: {item['id']}"
        action = fate(item, record).action
        fates[name] = action
        if item["tokens"]:
            fates[name] += f" ({item['tokens']:,} tokens)"
        if action != "kept":
            shed.add(name)
    return fates, shed


def _tool_lines(context: Context) -> list[str]:
    """Each line names its tool, so that a change can be read without the lines round it."""
    lines = []
    for block in context.prompt.blocks:
        if block.section == "tools":
            for path, text in block.fields:
                lines.append(f"{block.tool_name}: {path} = {json.dumps(text, ensure_ascii=False)}")
    return lines


def _text_lines(context: Context) -> list[str]:
    lines = []
    for block in context.prompt.blocks:
        if block.section not in ("system", "messages"):
            continue
        if block.section == "system":
            lines.append("[system]")
        elif block.role:
            lines.append(f"[{block.role}]")
        text = _BASE64.sub(lambda match: f"⟨data {fingerprint(match[0])}⟩", block.text)
        lines += text.split("\n")
    return lines
