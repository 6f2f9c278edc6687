"""A spec written out whole, for review: what it extends is merged in, and its defaults are stated."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from assembler.spec.compiler import Report
from assembler.spec.loading.amounts import PLAUSIBLE_BUDGET
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.settings import DEFAULT_THRESHOLD, input_room
from assembler.values.items import PROTECTED, SHEDDABLE
from assembler.values.spec import HistoryRules, Spec, Tier, ToolRules

Data = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Unset:
    """Stands for a default that no value can state."""

    meaning: str


_NO_LIMIT = Unset("no limit")


def resolved(report: Report) -> Data:
    """The spec with every default. Raises if the spec has an error.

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
    written["tools"] = _filled(written.pop("tools", {}), _tools(spec.tools))
    tiers = written.pop("tiers")
    written["tiers"] = {name: _tier(name, spec, report.draft.root, tiers[name]) for name in spec.tiers if name in tiers}

    if isinstance(written.get("log"), str):
        written["log"] = {"path": written["log"]}
    if "log" in written:
        written["log"].setdefault("content", spec.log_content)
    return written


def without_unset(data: Any) -> Any:
    """Resolved data as plain data, which compiles to the same spec when it is saved beside it."""
    if isinstance(data, dict):
        return {key: without_unset(value) for key, value in data.items() if not isinstance(value, Unset)}
    if isinstance(data, list):
        return [without_unset(value) for value in data]
    return data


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
        "request": {},
        "ignore": [],
    }


def _tools(rules: ToolRules) -> Data:
    defaults: Data = {
        "budget": _NO_LIMIT,
        "fetch": rules.fetch,
        "remember": rules.remember,
        "shorten": rules.shorten,
        "search": rules.search,
    }
    if rules.search:
        defaults["always"] = []  # Without a search, the key is an error.
    return defaults


def _tier(name: str, spec: Spec, root: Node, written: Data) -> Data:
    tier = spec.tiers[name]
    written.pop("inherit", None)
    for node, entry in zip(root.children("tiers", name, "content"), written.get("content", []), strict=True):
        _state_id(entry, node, tier)
        for key, default in _entry_defaults(entry, tier=name).items():
            entry.setdefault(key, default)
    if tier.budget.floor:
        budget = written.get("budget", {})
        if not isinstance(budget, dict):
            budget = {"max": budget}
        written["budget"] = _filled(budget, {"min": _size(tier.budget.floor), "max": _NO_LIMIT})
    return _filled(written, _tier_defaults(name, spec))


def _tier_defaults(name: str, spec: Spec) -> Data:
    defaults: Data = {"budget": _NO_LIMIT}
    if name in ("task", "retrieved"):
        defaults["position"] = Unset("follows the conversation")
    if name == "retrieved":
        defaults["query"] = Unset("the user's latest words, with the turn before")
    if name in PROTECTED:
        defaults["constraints"] = []
        defaults["invariants"] = []
    if name == "history" and spec.history:
        return defaults | _history(spec.history)
    defaults["content"] = []
    return defaults


def _entry_defaults(written: Data, *, tier: str) -> Data:
    """The defaults of the keys that this entry may take."""
    defaults: Data = {}
    is_examples = "examples" in written
    if tier in SHEDDABLE:
        defaults["pin"] = False
        defaults["cite"] = False
    if tier != "retrieved" and not is_examples:
        defaults["position"] = Unset("with the rest of its tier")
    if tier in SHEDDABLE and "input" in written and not written.get("pin"):
        defaults["budget"] = _NO_LIMIT
        defaults["top_k"] = _NO_LIMIT
        defaults["min_score"] = _NO_LIMIT
    return defaults


def _state_id(written: Data, node: Node, tier: Tier) -> None:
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
        "summary": Unset("follows the room that history has"),
        "recall": rules.recall != 0,
        "pin": [],
        "expire_system_after": Unset("never"),
        "unanswered": rules.unanswered,
        "tool_results": {"cap": _size(rules.cap), "caps": {}, "budget": _NO_LIMIT, "exempt": []},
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
