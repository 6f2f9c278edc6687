"""Warnings about what works, but wastes the prompt cache or tokens, or is not what its author meant."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple

from assembler.errors import Location
from assembler.sources.templates import TemplateError, outline
from assembler.spec.loading.entries import variable_pattern
from assembler.spec.loading.nodes import Node
from assembler.spec.problems import Problems
from assembler.tokens.models import retirement, table_date
from assembler.values.spec import Entry, Spec

_PER_CALL_NAME = re.compile(
    r"(^|_)(now|time|timestamp|datetime|clock|nonce|uuid|random)(_(utc|iso|local|str|ms))?$"
    r"|(^|_)(request|req|trace|span|call|correlation|message|turn)_?(id|number)$"
)
_VARIABLE = re.compile(r"\{\{[-+]?\s*([^\W\d]\w*)[^{}\n]{0,80}\}\}")
_BRACES_FIXES = {
    "text": "Write `template:` in place of `text:`.",
    "file": "Give the file the suffix `.j2`, which makes it a template.",
    "skill": "A skill is never a template. Move that line to a `template` entry.",
}
_NOTICE_DAYS = 90
_MIN_INSTRUCTION_CHARACTERS = 30  # shorter lines, such as headings, repeat for good reasons


class _PromptLine(NamedTuple):
    """A rule, an entry's text, or one line of that text."""

    text: str
    owner: Entry | Node

    def normalised(self) -> str:
        """The text without its case, spacing, bullet or closing mark."""
        words = self.text.casefold().split()
        return " ".join(words).lstrip("-*• ").rstrip(".!;")

    def location(self) -> Location:
        if self.text == self.owner.value:
            return self.owner.location
        return self.owner.locate(re.escape(self.text.strip()))


def advise(spec: Spec, root: Node, problems: Problems) -> None:
    """Add every warning that needs no token count."""
    if spec.cache:
        _check_volatile_prefix(spec, problems)
    _check_retrieved_ceiling(spec, root, problems)
    _check_retirement(spec, root, problems)
    _check_fetch_tool(spec, root, problems)
    _check_repeats(spec, root, problems)
    for name, tier in spec.tiers.items():
        for rule in _rules(root, name):
            _check_rule_braces(rule, problems)
        for entry in tier.entries:
            _check_entry_braces(entry, spec, problems)


def prefix_entries(spec: Spec) -> list[Entry]:
    """The entries that come before the point where the cache is marked."""
    names = ["system", "skills", "background"]
    if spec.history is not None and spec.tiers["task"].position != "last":
        names.append("task")
    return [entry for name in names for entry in spec.tiers[name].entries if not entry.last]


def _check_volatile_prefix(spec: Spec, problems: Problems) -> None:
    for entry in prefix_entries(spec):
        if entry.source == "memory":
            continue
        for name in sorted(entry.uses):
            path = _volatile_path(spec, entry, name)
            if path is not None:
                message = f"`{path}` looks different on every call, so nothing after it can come from the cache."
                fix = "Give it an entry of its own with `position: last`, which is sent after the history."
                problems.add("volatile-prefix", entry.locate(variable_pattern(name)), message, fix)


def _volatile_path(spec: Spec, entry: Entry, name: str) -> str | None:
    """The input, or the field of it that an entry uses, if it seems to change with every call."""
    paths = [name]
    paths += [f"{name}.{field}" for field in _fields_used(entry, name)]
    for path in paths:
        if _PER_CALL_NAME.search(_snake_case(path)):
            return path
    schema = spec.inputs[name].schema
    if schema and schema.get("format") in ("date-time", "time"):
        return name
    return None


def _fields_used(entry: Entry, name: str) -> list[str]:
    if entry.source != "template":
        return []
    from jinja2 import nodes

    try:
        lookups = outline(entry.value).tree.find_all(nodes.Getattr)
    except TemplateError:
        return []
    return [lookup.attr for lookup in lookups if isinstance(lookup.node, nodes.Name) and lookup.node.name == name]


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name).lower()


def _check_retrieved_ceiling(spec: Spec, root: Node, problems: Problems) -> None:
    if spec.history is None or not spec.cache:
        return
    retrieved = spec.tiers["retrieved"]
    node = root.closest("tiers", "retrieved")
    if retrieved.budget.ceiling is not None or node.pruned:
        return
    if any(entry.uses or entry.when for entry in retrieved.entries):
        message = (
            "The retrieved tier has no ceiling, so history's room changes with it, and each change misses the cache."
        )
        problems.add("unbounded-retrieved", node.heading, message, "Give it a budget, such as `budget: 25%`.")


def _check_fetch_tool(spec: Spec, root: Node, problems: Problems) -> None:
    has_tools = bool(spec.tools.input or spec.tools.definitions)
    if spec.history is None or not has_tools:
        return
    node = root.closest("tools")
    if root.find("tools", "fetch") or node.pruned:
        return
    message = f"Tool results are capped at {spec.history.cap:,} tokens, and the model cannot read back the rest."
    fix = "Add `fetch: true` and answer that tool with `context.fetch`, or confirm with `fetch: false`."
    problems.add("no-fetch-tool", node.heading, message, fix)


def _check_repeats(spec: Spec, root: Node, problems: Problems) -> None:
    seen: dict[str, _PromptLine] = {}
    reported_owners = set()
    for instruction in _instructions(spec, root):
        key = instruction.normalised()
        first = seen.setdefault(key, instruction)
        if not key or first.owner is instruction.owner or id(instruction.owner) in reported_owners:
            continue
        reported_owners.add(id(instruction.owner))
        message = "This is already said elsewhere in the spec, and is paid for twice on every call."
        fix = "Keep one of the two."
        problems.add("repeated-instruction", instruction.location(), message, fix, related=first.location())


def _instructions(spec: Spec, root: Node) -> Iterator[_PromptLine]:
    """Each rule, each unconditional entry's text, and each sentence-like line of tiers 1 and 2."""
    for name, tier in spec.tiers.items():
        for entry in tier.entries:
            if entry.when or entry.source in ("input", "memory", "path", "examples"):
                continue
            texts = [entry.value]
            if name in ("system", "task"):
                texts += filter(_is_sentence, entry.value.split("\n"))
            for text in texts:
                if re.search(r"\w\w", text):
                    yield _PromptLine(text, entry)
        for rule in _rules(root, name):
            yield _PromptLine(rule.value, rule)


def _is_sentence(line: str) -> bool:
    """Whether a line is long, and has several words or is in a script that may not space its words."""
    return len(line) >= _MIN_INSTRUCTION_CHARACTERS and bool(re.search(r"\w \w|[^ -~]", line))


def _rules(root: Node, tier: str) -> list[Node]:
    rules = [*root.children("tiers", tier, "constraints"), *root.children("tiers", tier, "invariants")]
    return [rule for rule in rules if isinstance(rule.value, str)]


def _check_rule_braces(rule: Node, problems: Problems) -> None:
    match = _VARIABLE.search(rule.value)
    if match:
        location = rule.locate(re.escape(match[0]))
        _report_braces(
            problems, name=match[1], location=location, fix="Write `- input: NAME`, or use a `template` entry."
        )


def _check_entry_braces(entry: Entry, spec: Spec, problems: Problems) -> None:
    if entry.source not in _BRACES_FIXES:
        return
    names = _VARIABLE.findall(entry.value)
    if entry.source != "text":
        # A file may well show another language's braces, so only the name of an input counts there.
        names = [name for name in names if name in spec.inputs]
    if names:
        location = entry.locate(variable_pattern(names[0]))
        _report_braces(problems, name=names[0], location=location, fix=_BRACES_FIXES[entry.source])


def _report_braces(problems: Problems, *, name: str, location: Location, fix: str) -> None:
    problems.add("braces-in-text", location, f"This is literal text, so `{name}` is not filled in.", fix)


def _check_retirement(spec: Spec, root: Node, problems: Problems) -> None:
    day = retirement(spec.model.name)
    if day is None or (day - table_date()).days > _NOTICE_DAYS:
        return
    verb = "was retired" if day <= table_date() else "retires"
    message = f"`{spec.model.name}` {verb} on {day}."
    fix = "Name a current model. If your platform still serves this one, add the code to `ignore`."
    problems.add("retiring-model", root.closest("model").location, message=message, fix=fix)
