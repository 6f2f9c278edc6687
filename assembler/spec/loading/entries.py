"""Turns each tier's `content` into entries: files are read, globs expanded and templates checked."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from assembler.errors import Location, SpecError
from assembler.sources.templates import TemplateError, outline
from assembler.spec.loading.amounts import PLAUSIBLE_BUDGET, SizeReader
from assembler.spec.loading.nodes import Node, SourceFile
from assembler.spec.loading.skill_files import has_own_folder, is_skill, read_skill
from assembler.spec.loading.slips import check_ending, check_path
from assembler.spec.loading.snapshot import FileSnapshot, absolute
from assembler.spec.problems import Problems
from assembler.values import limits
from assembler.values.items import PROTECTED
from assembler.values.spec import Entry, EntrySource, Example

_SOURCE_KEYS = ("text", "template", "file", "input", "memory", "examples")
_EXPRESSION = re.compile(r"\{\{.*?\}\}")
_WILDCARD = re.compile(r"[*?]|\[.+\]")


@dataclass(slots=True)
class InputUses:
    """The inputs that a spec uses, gathered while its parts are read."""

    first_use: dict[str, Location] = field(default_factory=dict)
    named: set[str] = field(default_factory=set)  # Those that a key such as `input` names, outside any template.

    def add_named(self, node: Node | None) -> str | None:
        """Record the input that a key names, if the key is there, and return its name."""
        if node is None:
            return None
        name: str = node.value
        self.named.add(name)
        self.first_use.setdefault(name, node.location)
        return name


class EntryReader:
    """Reads the entries of one spec, a tier at a time. The ids of files are relative to `folder`."""

    def __init__(self, root: Node, *, folder: str, files: FileSnapshot, uses: InputUses, problems: Problems) -> None:
        self._folder = folder
        self._files = files
        self._uses = uses
        self._problems = problems
        self._ids = _EntryIds(root, problems)
        self._broken_templates: set[str] = set()

    def read_tier(self, tier: str, nodes: list[Node], sizes: SizeReader) -> tuple[Entry, ...]:
        """The entries of a tier's `content`, without those whose template was reported as broken."""
        # A glob leaves out the files that its tier already names, so one of them can be pinned or given a `when`.
        included_paths = _named_paths(nodes)
        entries = []
        for index, node in enumerate(nodes):
            source = _read_source_key(node, self._problems)
            _check_keys_suit_tier(node, tier, self._problems)
            if source is None:
                continue
            written = self._read_entry(node, source, position=f"{tier}[{index}]")
            written = self._with_cutoffs(written, node, tier=tier, sizes=sizes)
            expanded: Iterable[Entry] = [written]
            if written.source == "file":
                expanded = self._read_files(written, node, tier=tier, included_paths=included_paths)
            for entry in expanded:
                if self._broken_templates.isdisjoint((entry.value, entry.each)):
                    entries.append(self._ids.claim(entry, node.find("id")))
        return tuple(entries)

    def read_rules(self, node: Node, *, heading: str) -> Entry:
        """The entry for an input that holds constraints or invariants."""
        entry = self._read_entry(node, "input", position="")
        return self._ids.claim(replace(entry, heading=heading), None)

    def read_query(self, node: Node | None) -> str | None:
        """The template for a tier's query, if it has one."""
        if node is None:
            return None
        self._read_template(node)
        template: str = node.value
        return template

    def _with_cutoffs(self, entry: Entry, node: Node, *, tier: str, sizes: SizeReader) -> Entry:
        """Protected content takes no cutoff, so the fit proof never rests on one."""
        keys = [key for key in ("budget", "top_k", "min_score") if key in node.value]
        if not keys:
            return entry
        if entry.source != "input" or entry.pin or tier in PROTECTED:
            message = f"`{keys[0]}` chooses among the documents of an input that may be shed, and this entry has none."
            fix = "Use it beside `input`, without `pin`, in skills, retrieved or background."
            self._problems.add("bad-entry", node.value[keys[0]].heading, message=message, fix=fix)
        ceiling = sizes.read(node.find("budget"), plausible=PLAUSIBLE_BUDGET)
        return replace(entry, ceiling=ceiling, top_k=node.get("top_k"), min_score=node.get("min_score"))

    def _read_entry(self, node: Node, source: EntrySource, *, position: str) -> Entry:
        """The entry as it is written, so that the value of a `file` is still its path."""
        value: Node = node.value[source]
        each = node.find("each")
        condition = node.find("when")
        if condition:
            self._read_template(condition, expression=True)

        default_id = position
        folder = ""
        uses: frozenset[str] = frozenset()
        text = value.value
        pairs: tuple[Example, ...] = ()
        if source == "examples" and isinstance(text, list):
            text = ""
            pairs = _read_pairs(value)
        elif source in ("input", "examples"):
            default_id = value.value
            self._uses.add_named(value)
            uses = frozenset({value.value})
            if each:
                uses |= self._read_template(each, local_name="item")
        elif source == "memory" or (source == "file" and _EXPRESSION.search(value.value)):
            default_id = value.value
            folder = value.source.folder
            _check_filled_path(value, source, self._problems)
            if source == "file":
                source = "path"
            uses = self._read_template(value)
        elif source == "template":
            uses = self._read_template(value)
        elif source == "text":
            check_ending(value, self._problems)

        return Entry(
            source=source,
            value=text,
            pairs=pairs,
            id=node.get("id") or default_id,
            location=value.location,
            pin=node.get("pin", default=False),
            cite=node.get("cite", default=False),
            when=node.get("when"),
            each=node.get("each"),
            last=node.get("position") == "last",
            uses=uses,
            folder=folder,
            written=each or value,
        )

    def _read_files(self, entry: Entry, node: Node, *, tier: str, included_paths: set[str]) -> Iterator[Entry]:
        """An entry for each file that a path or a glob names."""
        folder = node.value["file"].source.folder
        paths = [absolute(folder, entry.value)]
        # A file may have a wildcard in its very name.
        globbed = _WILDCARD.search(entry.value) is not None and self._files.match(folder, entry.value) != paths
        if globbed:
            paths = [path for path in self._match(entry, folder) if path not in included_paths]
            included_paths.update(paths)
        if len(paths) + len(self._ids) > limits.FILES:
            message = f"The spec includes more than {limits.FILES:,} files."
            fix = "Retrieve the ones that matter, as an input."
            self._problems.add("too-large", entry.location, message=message, fix=fix)
            return
        for path in paths:
            try:
                source = self._files.read(path, entry.location)
            except SpecError as error:
                self._problems.extend(error.diagnostics)
                continue
            file_id = self._file_id(path, node, globbed=globbed)
            filled = replace(entry, id=file_id, value=source.text, globbed=globbed, written=source.whole())
            if is_skill(source, tier):
                yield from self._read_skill(filled, source, node, tier=tier)
            elif source.name.lower().endswith(".j2"):
                yield replace(filled, source="template", uses=self._read_template(source.whole()))
            else:
                yield filled

    def _match(self, entry: Entry, folder: str) -> list[str]:
        paths = self._files.match(folder, entry.value)
        if not paths:
            fix = "Correct the glob, which is relative to the spec's file. `**/` matches folders at any depth."
            self._problems.add("empty-glob", entry.location, message=f"`{entry.value}` matches no file.", fix=fix)
        return paths

    def _file_id(self, path: str, node: Node, *, globbed: bool) -> str:
        written_id: str | None = node.get("id")
        if written_id and not globbed:
            return written_id
        path = self._shown_path(path, node)
        if written_id:
            return f"{written_id}:{path}"
        return path

    def _shown_path(self, path: str, node: Node) -> str:
        if not os.path.isabs(node.get("file")):
            path = os.path.relpath(path, self._folder)
        return path.replace(os.sep, "/")

    def _read_skill(self, entry: Entry, source: SourceFile, node: Node, *, tier: str) -> Iterator[Entry]:
        """The entry for a skill, unless it is manual-only and the spec does not invoke it by name."""
        skill = read_skill(source, self._problems)
        is_invoked = not entry.globbed and (entry.pin or entry.when is not None or tier in PROTECTED)
        if skill.manual_only and not is_invoked:
            return
        if has_own_folder(source, self._folder):
            entry = replace(entry, folder=source.folder, shown_folder=self._shown_path(source.folder, node))
        yield replace(entry, source="skill", value=skill.body, name=skill.name, description=skill.description)

    def _read_template(self, node: Node, *, expression: bool = False, local_name: str = "") -> frozenset[str]:
        """Check a template or an expression, and return the inputs that it needs. `local_name` is not an input."""
        check_ending(node, self._problems)
        try:
            names = outline(node.value, expression=expression).names - {local_name}
        except TemplateError as error:
            self._problems.add("bad-template", _locate_error(node, error), message=error.message, fix=error.fix)
            self._broken_templates.add(node.value)
            return frozenset()
        for name in sorted(names - self._uses.first_use.keys()):
            self._uses.first_use[name] = node.locate(variable_pattern(name, expression=expression))
        return names


def variable_pattern(name: str, expression: bool = False) -> str:
    """Matches a template's use of a variable, and passes over the same word in its literal text."""
    word = rf"(?<![\w.]){re.escape(name)}\b"
    if expression:
        return word
    tag_closes_before_another_opens = r"(?=((?!\{[{%]).){0,200}[}%]\})"
    return word + tag_closes_before_another_opens


def _read_pairs(node: Node) -> tuple[Example, ...]:
    """The examples that a spec writes out. The schema has reported any that lacks a side."""
    return tuple(Example(user=pair.get("user") or "", assistant=pair.get("assistant") or "") for pair in node.value)


def _check_examples(node: Node, tier: str, problems: Problems) -> None:
    if tier not in ("skills", "background"):
        message = f"`examples` does not work in the {tier} tier."
        fix = "Move the entry to skills or background. `pin: true` protects it there."
        problems.add("bad-entry", node.value["examples"].heading, message=message, fix=fix)
    for key in ("cite", "position"):
        if node.get(key):
            message = f"Examples are sent whole and before the history, so `{key}` does not work on them."
            problems.add("bad-entry", node.value[key].heading, message=message, fix="Remove it.")


def _named_paths(nodes: list[Node]) -> set[str]:
    paths = set()
    for node in nodes:
        path = node.find("file")
        if path:
            paths.add(absolute(path.source.folder, path.value))
    return paths


def _read_source_key(node: Node, problems: Problems) -> EntrySource | None:
    """The key that says where an entry's text comes from. An entry must have exactly one."""
    keys: list[EntrySource] = [key for key in node.value if key in _SOURCE_KEYS]
    if not keys:
        if not node.pruned:
            fix = f"Add {' or '.join(_SOURCE_KEYS)}."
            problems.add("bad-entry", node.location, message="The entry has no source.", fix=fix)
        return None
    if len(keys) > 1:
        message = f"An entry has one source, and this has `{keys[0]}` and `{keys[1]}`."
        problems.add("bad-entry", node.value[keys[1]].heading, message=message, fix="Start a new entry with `- `.")
    if "each" in node.value and "input" not in keys:
        message = "`each` renders the elements of an input, and this entry has none."
        problems.add("bad-entry", node.value["each"].heading, message=message, fix="Use it beside `input`.")
    return keys[0]


def _check_keys_suit_tier(node: Node, tier: str, problems: Problems) -> None:
    if "examples" in node.value:
        _check_examples(node, tier, problems)
    if tier == "retrieved" and node.get("position"):
        message = "Documents are sent together, so one entry cannot have a `position`."
        problems.add("bad-entry", node.value["position"].heading, message=message, fix="Put it on the tier.")
    if tier not in ("system", "task"):
        return
    for key in ("cite", "memory"):
        if node.get(key):
            message = f"`{key}` does not work in the {tier} tier, whose content is always sent whole."
            fix = "Move the entry to skills, retrieved or background."
            problems.add("bad-entry", node.value[key].heading, message=message, fix=fix)


def _check_filled_path(node: Node, key: str, problems: Problems) -> None:
    """Report a path that could give two users the same file."""
    check_path(node, problems)
    # Each expression becomes one character that no path holds, since an expression may have a slash in it.
    placeholder = "\0"
    path = _EXPRESSION.sub(placeholder, node.value)
    has_shared_segment = any(segment.count(placeholder) > 1 for segment in path.split("/"))
    _, _, after_expression = path.partition(placeholder)
    later_segments = after_expression.split("/")[1:]
    if has_shared_segment or "{%" in path or "{#" in path:
        message = f"Each part of a {key} path may hold one `{{{{ expression }}}}`, and no other Jinja."
        fix = "Give each value a folder of its own, as in `notes/{{ team }}/{{ user }}.md`, so no two can collide."
        problems.add("bad-entry", node.location, message=message, fix=fix)
    elif ".." in later_segments:
        message = "A `..` after an expression would give every value the same file."
        problems.add("bad-entry", node.location, message=message, fix="Remove the `..`.")
    elif key == "file" and path.lower().endswith(".j2"):
        message = "A file that an input chooses is never run as a template."
        problems.add("bad-entry", node.location, message=message, fix="Name a plain file, or give each `.j2` a `when`.")


def _locate_error(template: Node, error: TemplateError) -> Location:
    """Where a template's error is in its file. Only a whole file and a `|` block keep their line breaks."""
    pattern = r"\S.*"
    if error.word:
        pattern = rf"\b{re.escape(error.word)}\b"
    last_line = template.value.rstrip().count("\n") + 1
    line = min(error.line, last_line)
    if template.value is template.source.text:
        return template.locate(pattern, skip=line - 1)
    start = template.location
    if start.source.startswith("|", start.column - 1):
        return template.locate(pattern, skip=line)  # The text starts on the line below the `|`.
    return template.locate(pattern)


class _EntryIds:
    """The ids in use. A default id gives way to any that the spec writes, even further down."""

    def __init__(self, root: Node, problems: Problems) -> None:
        self._problems = problems
        self._taken: dict[str, Location] = {}
        self._written: set[str] = set()
        for tier in root.children("tiers"):
            self._written.update(entry.get("id") for entry in tier.children("content"))

    def __len__(self) -> int:
        return len(self._taken)

    def claim(self, entry: Entry, written_id: Node | None) -> Entry:
        """The entry with its final id. A repeated default id is numbered, and a repeated written one is reported."""
        if written_id is None:
            return self._claim_default(entry)
        if entry.id in self._taken:
            self._problems.add(
                "duplicate-id",
                written_id.location,
                message=f"Two entries have the id `{entry.id}`.",
                fix="Rename one of them.",
                related=self._taken[entry.id],
            )
        else:
            self._taken[entry.id] = written_id.location
        return entry

    def _claim_default(self, entry: Entry) -> Entry:
        free_id = entry.id
        number = 1
        while free_id in self._taken or free_id in self._written:
            number += 1
            free_id = f"{entry.id}#{number}"
        self._taken[free_id] = entry.location
        if free_id == entry.id:
            return entry
        return replace(entry, id=free_id)
