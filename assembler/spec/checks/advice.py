"""Warnings about what works, but wastes the prompt cache or tokens, or is not what its author meant."""

from __future__ import annotations

import re
from collections.abc import Iterator

from assembler.errors import Location
from assembler.sources.templates import TemplateError, outline
from assembler.spec.loading.entries import variable_pattern
from assembler.spec.loading.nodes import Node
from assembler.spec.problems import Problems
from assembler.values.spec import Entry, Spec

_PER_CALL = re.compile(
    r"(^|_)(now|time|timestamp|datetime|clock|nonce|uuid|random)(_(utc|iso|local|str|ms))?$"
    r"|(^|_)(request|req|trace|span|call|correlation|message|turn)_?(id|number)$"
)
_VARIABLE = re.compile(r"\{\{[-+]?\s*([^\W\d]\w*)[^{}\n]{0,80}\}\}")
_BRACES_FIXES = {
    "text": "Write `template:` in place of `text:`.",
    "file": "Give the file the suffix `.j2`, which makes it a template.",
    "skill": "A skill is never a template. Move that line to a `template` entry.",
}
_INSTRUCTION = 30  # characters; shorter lines, such as headings, repeat for good reasons


def advise(spec: Spec, root: Node, problems: Problems) -> None:
    if spec.cache:
        _volatile_prefix(spec, root, problems)
    _history(spec, root, problems)
    _repeats(spec, root, problems)
    _braces(spec, root, problems)


def prefix_entries(spec: Spec) -> list[Entry]:
    """The entries that come before the point where the cache is marked."""
    before_history = spec.history is not None and spec.tiers["task"].position != "last"
    names = ["system", "skills", "background", *["task"] * before_history]
    return [entry for name in names for entry in spec.tiers[name].entries]


def _volatile_prefix(spec: Spec, root: Node, problems: Problems) -> None:
    for entry in prefix_entries(spec):
        for name in sorted(entry.uses if entry.source != "memory" else ()):
            schema = spec.inputs[name].schema or {}
            paths = [name, *(f"{name}.{field}" for field in _fields(entry, name))]
            volatile = [path for path in paths if _PER_CALL.search(_snake(path))]
            if volatile or schema.get("format") in ("date-time", "time"):
                label = (volatile or paths)[0]
                message = f"`{label}` looks different on every call, so nothing after it can come from the cache."
                fix = "Put it in a task with `position: last`, or in the latest message, or use only the date."
                problems.add("volatile-prefix", entry.locate(variable_pattern(name)), message, fix)


def _fields(entry: Entry, name: str) -> list[str]:
    if entry.source != "template":
        return []
    from jinja2 import nodes

    try:
        fields = outline(entry.value).tree.find_all(nodes.Getattr)
    except TemplateError:
        return []
    return [field.attr for field in fields if isinstance(field.node, nodes.Name) and field.node.name == name]


def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name).lower()


def _history(spec: Spec, root: Node, problems: Problems) -> None:
    if spec.history is None:
        return
    retrieved = spec.tiers["retrieved"]
    varies = any(entry.uses or entry.when for entry in retrieved.entries)
    if spec.cache and varies and retrieved.budget.ceiling is None and not root.closest("tiers", "retrieved").pruned:
        message = (
            "The retrieved tier has no ceiling, so history's room changes with it, and each change misses the cache."
        )
        fix = "Give it a budget, such as `budget: 25%`."
        problems.add("unbounded-retrieved", root.closest("tiers", "retrieved").heading, message, fix)
    if (
        (spec.tools.input or spec.tools.definitions)
        and not root.find("tools", "fetch")
        and not root.closest("tools").pruned
    ):
        message = f"Tool results are capped at {spec.history.cap:,} tokens, and the model cannot read back the rest."
        fix = "Add `fetch: true` and answer that tool with `context.fetch`, or confirm with `fetch: false`."
        problems.add("no-fetch-tool", root.closest("tools").heading, message, fix)


def _repeats(spec: Spec, root: Node, problems: Problems) -> None:
    seen: dict[str, tuple[Entry | Node, str]] = {}
    reported = set()
    for owner, text in _instructions(spec, root):
        key = " ".join(text.casefold().split()).lstrip("-*• ").rstrip(".!;")
        first = seen.setdefault(key, (owner, text))
        if key and first[0] is not owner and id(owner) not in reported:
            reported.add(id(owner))
            message = "This is already said elsewhere in the spec, and is paid for twice on every call."
            problems.add("repeated-instruction", _place(owner, text), message, "Keep one of the two.", _place(*first))


def _instructions(spec: Spec, root: Node) -> Iterator[tuple[Entry | Node, str]]:
    """Each rule, each entry's text, and each line of tiers 1 and 2, with what it belongs to."""
    for name, tier in spec.tiers.items():
        for entry in tier.entries:
            if not entry.when and entry.source not in ("input", "memory"):
                lines = entry.value.split("\n") if name in ("system", "task") else ()
                sentences = (line for line in lines if len(line) >= _INSTRUCTION and re.search(r"\w \w|[^ -~]", line))
                yield from ((entry, text) for text in (entry.value, *sentences) if re.search(r"\w\w", text))
        yield from ((rule, rule.value) for rule in _rules(root, name))


def _place(owner: Entry | Node, text: str) -> Location:
    return owner.location if text is owner.value else owner.locate(re.escape(text.strip()))


def _rules(root: Node, tier: str) -> list[Node]:
    return [*root.children("tiers", tier, "constraints"), *root.children("tiers", tier, "invariants")]


def _braces(spec: Spec, root: Node, problems: Problems) -> None:
    def report(name: str, at: Location, fix: str) -> None:
        problems.add("braces-in-text", at, f"This is literal text, so `{name}` is not filled in.", fix)

    for name, tier in spec.tiers.items():
        for rule in _rules(root, name):
            if match := _VARIABLE.search(rule.value):
                report(match[1], rule.locate(re.escape(match[0])), "Move it to a `template` entry under `content`.")
        for entry in tier.entries:
            if entry.source not in _BRACES_FIXES:
                continue
            names = _VARIABLE.findall(entry.value)
            if entry.source != "text":
                # A file may well show another language's braces, so only the name of an input counts there.
                names = [variable for variable in names if variable in spec.inputs]
            if names:
                report(names[0], entry.locate(variable_pattern(names[0])), _BRACES_FIXES[entry.source])
