"""A spec written out whole, for review: what it extends is merged in, and its defaults are stated."""

from __future__ import annotations

import os
from pathlib import PurePath
from typing import Any

from assembler.spec.compiler import Report
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.settings import DEFAULT_THRESHOLD, input_room
from assembler.spec.loading.sizes import PLAUSIBLE_BUDGET
from assembler.values.items import SHEDDABLE
from assembler.values.spec import HistoryRules, Spec, Tier

Data = dict[str, Any]


def resolved(report: Report) -> Data:
    """Data that compiles to the same spec when it is saved beside it. Raises if the spec has an error.

    What the spec says stays as it was written, so a share is still a share.
    """
    spec = report.spec()
    root = report.draft.root.copy()
    if spec.origin:
        _move_paths(root, spec.origin.folder)
    written = _filled(root.data(), _settings(spec))

    # These keys are moved to the end, in the order in which specs are usually written.
    declared = written.pop("inputs", {})
    written["inputs"] = {name: declared.get(name) or {} for name in spec.inputs}
    tools = {key: getattr(spec.tools, key) for key in ("fetch", "remember", "search", "shorten")}
    written["tools"] = _filled(written.pop("tools", {}), tools)
    tiers = written.pop("tiers")
    written["tiers"] = {name: _tier(name, spec, report.draft.root, tiers[name]) for name in spec.tiers if name in tiers}

    if isinstance(written.get("log"), str):
        written["log"] = {"path": written["log"]}
    if "log" in written:
        written["log"].setdefault("content", spec.log_content)
    return written


def _filled(written: Data, defaults: Data) -> Data:
    """The written keys, with the defaults for those that are missing, at any depth."""
    merged = defaults | written
    for key, default in defaults.items():
        if isinstance(default, dict) and isinstance(merged[key], dict):
            merged[key] = _filled(merged[key], default)
    return merged


def _settings(spec: Spec) -> Data:
    room = input_room(spec.model, window=spec.window, reserve=spec.reserve_output)
    return {
        "version": 1,
        "name": spec.name,
        "model": spec.model.name,
        "api": spec.api,
        "tokenizer": spec.tokenizer,
        "window": spec.window,
        "reserve_output": _size(spec.reserve_output),
        "margin": _size(room - spec.limit),
        "threshold": f"{DEFAULT_THRESHOLD * 100}%",
        "cache": spec.cache,
    }


def _tier(name: str, spec: Spec, root: Node, written: Data) -> Data:
    tier = spec.tiers[name]
    written.pop("inherit", None)
    for node, entry in zip(root.children("tiers", name, "content"), written.get("content", []), strict=True):
        _fill_entry(entry, node, tier)
        if name in SHEDDABLE:
            entry.setdefault("pin", False)
            entry.setdefault("cite", False)
    if tier.budget.floor:
        budget = written.get("budget", {})
        if not isinstance(budget, dict):
            budget = {"max": budget}
        written["budget"] = _filled(budget, {"min": _size(tier.budget.floor)})
    if name == "history" and spec.history:
        return _filled(written, _history(spec.history))
    return written


def _fill_entry(written: Data, node: Node, tier: Tier) -> None:
    """State the entry's id, unless it is a glob, whose files each have their own."""
    places = [child.location for child in node.children()]
    entries = [entry for entry in tier.entries if entry.location in places]
    if len(entries) == 1 and not entries[0].globbed:
        written.setdefault("id", entries[0].id)


def _history(rules: HistoryRules) -> Data:
    return {
        "input": rules.input,
        "strategy": rules.strategy,
        "keep_recent": rules.keep_recent,
        "recall": rules.recall != 0,
        "unanswered": rules.unanswered,
        "tool_results": {"cap": _size(rules.cap)},
    }


def _size(tokens: int) -> int | str:
    """A small size needs its unit, or it would be taken for a slip."""
    if 0 < tokens < PLAUSIBLE_BUDGET:
        return f"{tokens} tokens"
    return tokens


def _move_paths(root: Node, folder: str) -> None:
    """Make each path relative to `folder`, since it was relative to the file that it was written in."""
    paths = [root.find("tools", "file"), root.find("log", "path") or root.find("log")]
    for tier in root.children("tiers"):
        for entry in tier.children("content"):
            paths += [entry.find("file"), entry.find("memory")]
    for node in paths:
        if node:
            node.value = _moved(node.value, start=node.source.folder, end=folder)

    tokenizer = root.find("tokenizer")
    if tokenizer and tokenizer.value.startswith(("hf:./", "hf:../")):
        path = _moved(tokenizer.value.removeprefix("hf:"), start=tokenizer.source.folder, end=folder)
        tokenizer.value = f"hf:./{path}"


def _moved(path: str, *, start: str, end: str) -> str:
    if start == end:
        return path
    return PurePath(os.path.relpath(start, end), path).as_posix()
