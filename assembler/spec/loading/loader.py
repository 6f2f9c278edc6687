"""From a path, a mapping or a compiled spec to a Spec, with every problem that reading alone can find."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from assembler.errors import Location, SpecError
from assembler.spec.loading.amounts import SizeReader
from assembler.spec.loading.declared_inputs import read_inputs
from assembler.spec.loading.entries import EntryReader, InputUses
from assembler.spec.loading.extends import ExtendsResolver, drop_nulls
from assembler.spec.loading.nodes import Node, SourceFile, from_python
from assembler.spec.loading.sections import read_history_rules, read_tiers, read_tool_rules
from assembler.spec.loading.settings import read_settings
from assembler.spec.loading.shape import enforce_schema
from assembler.spec.loading.snapshot import FileSnapshot, absolute, portable, shown, working_folder
from assembler.spec.problems import Problems, refusal
from assembler.values.spec import ReadOnly, Spec, SpecOrigin, SpecSource


@dataclass(slots=True)
class Draft:
    """A spec as far as it could be read. Whatever was wrong is in `problems`, and is left out of `spec` and `root`."""

    spec: Spec | None = None
    root: Node = field(default_factory=lambda: Node({}, SourceFile("<spec>")))
    problems: Problems = field(default_factory=Problems)
    files: FileSnapshot = field(default_factory=FileSnapshot)
    keys: frozenset[str] = frozenset()  # The top-level keys, before any was left out.
    # By an entry's id, the text of each file that its path can name. Only `validate` looks for them.
    choices: dict[str, dict[str, str]] = field(default_factory=dict)


def load_spec(source: SpecSource, /, **overrides: Any) -> Draft:
    """Read a spec as far as that is possible. Its problems are collected, and never raised."""
    draft = Draft()
    if isinstance(source, Spec) and source.origin:
        draft.files = source.origin.files.copy()  # The files stay as they were when it was compiled.
    resolver = ExtendsResolver(draft.files, draft.problems)
    try:
        origin = _read_origin(source, resolver, draft.files)
        if overrides:
            tree = from_python(overrides, SourceFile("<overrides>", folder=working_folder()))
            origin = replace(origin, root=resolver.override(origin.root, tree))
    except SpecError as error:
        draft.problems.extend(error.diagnostics)
        return draft
    draft.keys = frozenset(origin.root.value)
    draft.root = origin.root.copy()
    draft.spec = _build_spec(draft.root, origin, draft.problems)
    return draft


def _read_origin(source: SpecSource, resolver: ExtendsResolver, files: FileSnapshot) -> SpecOrigin:
    if isinstance(source, Spec) and source.origin:
        return replace(source.origin, files=files)
    if isinstance(source, Mapping):
        folder = working_folder()
        root = resolver.resolve(from_python(source, SourceFile("<spec>", folder=folder)))
        return SpecOrigin(root=root, files=files, folder=folder, name="spec")
    if isinstance(source, str | os.PathLike) and "\n" not in os.fsdecode(source):
        path = absolute(working_folder(), portable(os.fsdecode(source)))
        root = resolver.read(path, named_at=Location(shown(path)))
        folder, file_name = os.path.split(path)
        stem, _ = os.path.splitext(file_name)
        return SpecOrigin(root=root, files=files, folder=folder, name=stem.removesuffix(".context"))
    message = f"A spec is a path, a mapping or a compiled Spec, not {source!r:.60}."
    raise refusal("bad-value", Location("<spec>"), message=message, fix="Pass the path of a YAML file.")


def _build_spec(root: Node, origin: SpecOrigin, problems: Problems) -> Spec:
    """Read each part of the spec from `root`, a copy of the origin's tree from which faults are removed."""
    drop_nulls(root)
    own_tokenizer = None
    if callable(root.get("tokenizer")):
        own_tokenizer = root.value.pop("tokenizer").value  # The schema cannot describe a function.
    enforce_schema(root, problems)

    spec = read_settings(root, problems, default_name=origin.name, own_tokenizer=own_tokenizer)
    sizes = SizeReader(spec.window, problems)
    uses = InputUses()
    entries = EntryReader(root, folder=origin.folder, files=origin.files, uses=uses, problems=problems)
    tiers = read_tiers(root, entries=entries, sizes=sizes, problems=problems)
    history = read_history_rules(root, uses=uses, sizes=sizes, problems=problems)
    tools = read_tool_rules(root, tiers=tiers, files=origin.files, uses=uses, sizes=sizes, problems=problems)
    inputs = read_inputs(root, uses=uses, sizes=sizes, problems=problems)
    return replace(spec, inputs=ReadOnly(inputs), tiers=ReadOnly(tiers), history=history, tools=tools, origin=origin)
