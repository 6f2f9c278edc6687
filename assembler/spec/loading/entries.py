"""Turns each tier's `content` into entries: files are read, globs expanded, templates checked and ids given."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from assembler.errors import Location, SpecError
from assembler.sources.templates import TemplateError, outline
from assembler.spec.loading.files import Files, absolute
from assembler.spec.loading.nodes import Node, Source
from assembler.spec.loading.skills import looks_like_skill, read_skill
from assembler.spec.loading.slips import check_ending, check_path
from assembler.spec.problems import Problems
from assembler.values import limits
from assembler.values.spec import Entry

SOURCES = ("text", "template", "file", "input", "memory")
_EXPRESSION = re.compile(r"\{\{.*?\}\}")


class Entries:
    def __init__(self, folder: str, files: Files, problems: Problems) -> None:
        self.folder, self.files, self.problems = folder, files, problems
        self.named: dict[str, Node] = {}  # the inputs that a key names outright
        self.used: dict[str, Location] = {}  # those, and the ones in templates, each where it first appears
        self._ids: dict[str, Location] = {}
        self._given: set[str] = set()
        self._broken: set[str] = set()  # templates that were reported, whose entries are left out

    def reserve_ids(self, root: Node) -> None:
        """Keeps the default ids clear of those that the spec gives."""
        self._given = {node.get("id") for tier in root.children("tiers") for node in tier.children("content")}

    def name_input(self, node: Node | None) -> str | None:
        if node is None:
            return None
        self.named.setdefault(node.value, node)
        self.used.setdefault(node.value, node.location)
        return str(node.value)

    def of_tier(self, tier: str, nodes: list[Node]) -> tuple[Entry, ...]:
        # A glob leaves out the files that its tier already names, so one of them can be pinned or given a `when`.
        paths = [node for entry in nodes if (node := entry.find("file"))]
        taken = {absolute(node.source.folder, node.value) for node in paths}
        entries = []
        for index, node in enumerate(nodes):
            if source := self._source(tier, node):
                for entry in self._expand(tier, f"{tier}[{index}]", source, node, taken):
                    if not {entry.value, entry.each} & self._broken:
                        entries.append(self._identify(entry, node.find("id")))
        return tuple(entries)

    def _source(self, tier: str, node: Node) -> str | None:
        sources = [key for key in node.value if key in SOURCES]
        if len(sources) > 1:
            message = f"An entry has one source, and this has `{sources[0]}` and `{sources[1]}`."
            self.problems.add("bad-entry", node.value[sources[1]].heading, message, "Start a new entry with `- `.")
        elif not sources and not node.pruned:
            self.problems.add("bad-entry", node.location, "The entry has no source.", f"Add {' or '.join(SOURCES)}.")
        if "each" in node.value and sources and "input" not in sources:
            message = "`each` renders the elements of an input, and this entry has none."
            self.problems.add("bad-entry", node.value["each"].heading, message, "Use it beside `input`.")
        for key in ("cite", "memory"):
            if tier in ("system", "task") and node.get(key):
                message = f"`{key}` does not work in the {tier} tier, whose content is always sent whole."
                fix = "Move the entry to skills, retrieved or background."
                self.problems.add("bad-entry", node.value[key].heading, message, fix)
        return sources[0] if sources else None

    def _expand(self, tier: str, position: str, source: str, node: Node, taken: set[str]) -> Iterator[Entry]:
        value: Node = node.value[source]
        when, each = node.find("when"), node.find("each")
        if when:
            self._uses(when, expression=True)
        entry = Entry(
            source,  # type: ignore[arg-type]
            value.value,
            node.get("id") or (value.value if source in ("input", "memory") else position),
            value.location,
            pin=node.get("pin", default=False),
            cite=node.get("cite", default=False),
            when=node.get("when"),
            each=node.get("each"),
            written=each or value,
        )
        if source == "file":
            yield from self._files(tier, entry, node, taken)
        elif source == "input":
            self.name_input(value)
            yield replace(entry, uses=(self._uses(each, given="item") if each else frozenset()) | {value.value})
        elif source == "memory":
            self._check_memory_path(value)
            yield replace(entry, uses=self._uses(value), folder=value.source.folder)
        elif source == "template":
            yield replace(entry, uses=self._uses(value))
        else:
            check_ending(value, self.problems)
            yield entry

    def _files(self, tier: str, entry: Entry, node: Node, taken: set[str]) -> Iterator[Entry]:
        folder = node.value["file"].source.folder
        paths = [absolute(folder, entry.value)]
        if globbed := bool(re.search(r"[*?]|\[.+\]", entry.value)) and self.files.match(folder, entry.value) != paths:
            matches = self.files.match(folder, entry.value)
            if not matches:
                fix = "Correct the glob, which is relative to the spec's file. `**/` matches folders at any depth."
                self.problems.add("empty-glob", entry.location, f"`{entry.value}` matches no file.", fix)
            paths = [path for path in matches if path not in taken]
            taken.update(paths)
        if len(paths) + len(self._ids) > limits.FILES:
            message = f"The spec includes more than {limits.FILES:,} files."
            self.problems.add("too-large", entry.location, message, "Retrieve the ones that matter, as an input.")
            return
        for path in paths:
            try:
                source = self.files.read(path, entry.location)
            except SpecError as error:
                self.problems += error.diagnostics
                continue
            name = (path if os.path.isabs(entry.value) else os.path.relpath(path, self.folder)).replace(os.sep, "/")
            given = node.get("id")
            name = f"{given}:{name}" if given and globbed else given or name
            yield self._file(tier, replace(entry, id=name, value=source.text, globbed=globbed), path, source)

    def _file(self, tier: str, entry: Entry, path: str, source: Source) -> Entry:
        name = os.path.basename(path).lower()
        whole = source.whole()
        entry = replace(entry, written=whole)
        if name.endswith(".j2"):
            return replace(entry, source="template", uses=self._uses(whole))
        if name == "skill.md" or (
            tier == "skills" and name.endswith((".md", ".markdown")) and looks_like_skill(source)
        ):
            problems = Problems()
            title, description, body = read_skill(source, problems)
            self.problems += problems
            return replace(entry, source="skill", value=body, name=title, description=description)
        return entry

    def _uses(self, node: Node, *, expression: bool = False, given: str = "") -> frozenset[str]:
        """The inputs that a template or an expression needs."""
        check_ending(node, self.problems)
        try:
            names = outline(node.value, expression=expression).names - {given}
        except TemplateError as error:
            at = node.locate(
                rf"\b{re.escape(error.word)}\b" if error.word else r"\S.*", _lines_before(node, error.line)
            )
            self.problems.add("bad-template", at, error.message, error.fix)
            self._broken.add(node.value)
            return frozenset()
        for name in sorted(names - self.used.keys()):
            self.used[name] = node.locate(variable_pattern(name, expression))
        return names

    def _check_memory_path(self, node: Node) -> None:
        check_path(node, self.problems)
        segments = _EXPRESSION.sub("\0", node.value).split("/")
        if any(segment.count("\0") > 1 or "{%" in segment or "{#" in segment for segment in segments):
            message = "Each part of a memory path may hold one `{{ expression }}`, and no other Jinja."
            fix = "Give each value a folder of its own, as in `notes/{{ team }}/{{ user }}.md`, so no two can collide."
            self.problems.add("bad-entry", node.location, message, fix)
        elif ".." in segments[next((i for i, segment in enumerate(segments) if "\0" in segment), len(segments)) :]:
            message = "A `..` after an expression would give every value the same file."
            self.problems.add("bad-entry", node.location, message, "Remove the `..`.")

    def _identify(self, entry: Entry, given: Node | None) -> Entry:
        name, repeat = entry.id, 1
        if given and name in self._ids:
            message = f"Two entries have the id `{name}`."
            self.problems.add("duplicate-id", given.location, message, "Rename one of them.", self._ids[name])
        while not given and (name in self._ids or name in self._given):
            repeat += 1
            name = f"{entry.id}#{repeat}"
        self._ids.setdefault(name, given.location if given else entry.location)
        return replace(entry, id=name) if repeat > 1 else entry


def variable_pattern(name: str, expression: bool = False) -> str:
    """Matches a template's use of a variable, and passes over the same word in its literal text."""
    inside = "" if expression else r"(?=((?!\{[{%]).){0,200}[}%]\})"
    return rf"(?<![\w.]){re.escape(name)}\b{inside}"


def _lines_before(node: Node, line: int) -> int:
    """How far down in its file a template's line is. Only a whole file and a `|` block keep their line breaks."""
    if node.value is node.source.text:
        return min(line, len(node.value.rstrip().split("\n"))) - 1
    at = node.location
    return min(line, len(node.value.rstrip().split("\n"))) if at.source[at.column - 1 : at.column] == "|" else 0
