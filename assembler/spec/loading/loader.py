"""From a path, a mapping or a compiled spec to a Spec, with every problem that reading alone can find."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from assembler.errors import Location, SpecError
from assembler.spec.loading.entries import Entries
from assembler.spec.loading.files import Files, absolute, portable, shown, working_folder
from assembler.spec.loading.inputs import read_inputs
from assembler.spec.loading.layers import Layers, drop_nulls, spec_name
from assembler.spec.loading.nodes import Node, Source, from_python
from assembler.spec.loading.settings import read_settings
from assembler.spec.loading.shape import conform
from assembler.spec.loading.sizes import SizeReader
from assembler.spec.loading.tiers import read_history, read_tiers, read_tools
from assembler.spec.problems import Problems, refusal
from assembler.values.spec import Origin, ReadOnly, Spec, SpecSource


@dataclass(slots=True)
class Draft:
    """A spec as far as it could be read. Whatever was wrong is in `problems`, and is left out of `spec` and `root`."""

    spec: Spec | None = None
    root: Node = field(default_factory=lambda: Node({}, Source("<spec>")))
    problems: Problems = field(default_factory=Problems)
    files: Files = field(default_factory=Files)
    keys: frozenset[str] = frozenset()  # at the top level, before any was left out


def load_spec(source: SpecSource, /, **overrides: Any) -> Draft:
    draft = Draft()
    try:
        origin = _read(source, overrides, draft)
    except SpecError as error:
        draft.problems += error.diagnostics
    else:
        draft.keys = frozenset(origin.root.value)
        draft.spec = _build(origin, draft)
    return draft


def _read(source: SpecSource, overrides: Mapping[str, Any], draft: Draft) -> Origin:
    here = working_folder()
    if isinstance(source, Spec) and source.origin:
        draft.files = source.origin.files.copy()  # as they were when it was compiled
    layers = Layers(draft.files, draft.problems)
    if isinstance(source, Spec) and source.origin:
        root, folder, name = source.origin.root, source.origin.folder, source.origin.name
    elif isinstance(source, Mapping):
        root, folder, name = layers.resolve(from_python(source, Source("<spec>", here))), here, "spec"
    elif isinstance(source, str | os.PathLike) and "\n" not in os.fsdecode(source):
        path = absolute(here, portable(os.fsdecode(source)))
        root, folder, name = layers.read(path, Location(shown(path))), os.path.dirname(path), spec_name(path)
    else:
        message = f"A spec is a path, a mapping or a compiled Spec, not {source!r:.60}."
        raise refusal("bad-value", Location("<spec>"), message, "Pass the path of a YAML file.")
    if overrides:
        root = layers.override(root, from_python(overrides, Source("<overrides>", here)))
    return Origin(root, draft.files, folder, name)


def _build(origin: Origin, draft: Draft) -> Spec:
    root = draft.root = origin.root.copy()
    problems = draft.problems
    drop_nulls(root)
    function = root.value.pop("tokenizer").value if callable(root.get("tokenizer")) else None
    conform(root, problems)

    spec = read_settings(root, problems, default_name=origin.name, own_tokenizer=function)
    sizes = SizeReader(spec.window, problems)
    entries = Entries(origin.folder, draft.files, problems)
    entries.reserve_ids(root)
    tiers = read_tiers(root, entries, sizes)
    history = read_history(root, entries, sizes)
    tools = read_tools(root, tiers, entries, sizes)
    inputs = read_inputs(root, entries.used, entries.named, sizes, problems)
    return replace(spec, inputs=ReadOnly(inputs), tiers=ReadOnly(tiers), history=history, tools=tools, origin=origin)
