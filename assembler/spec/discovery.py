"""Finds the specs in a project, and checks each."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from assembler.errors import Diagnostic, SpecError
from assembler.sources.chosen_files import path_globs
from assembler.spec.checks.fit import Fit
from assembler.spec.compiler import check_draft
from assembler.spec.loading.loader import Draft, load_spec
from assembler.spec.loading.snapshot import absolute, portable, shown, working_folder
from assembler.spec.verdicts import VerdictCache
from assembler.values.items import PROTECTED

_SPEC_SUFFIXES = (".context.yaml", ".context.yml")
_YAML_SUFFIXES = (".yaml", ".yml")
_REQUIRED_KEYS = frozenset({"version", "model", "tiers"})
_SKIPPED_FOLDERS = {"node_modules", "site-packages", "__pycache__", ".git", ".hg", ".tox", ".nox", ".cache"}


class Findings(NamedTuple):
    """What `validate` says of one spec."""

    diagnostics: tuple[Diagnostic, ...]
    fit: Fit | None


def check_all(paths: Sequence[str], cache: VerdictCache) -> dict[str, Findings]:
    """Check each file in `paths`, and the specs in each folder. With no paths, check those in the working one."""
    named = set()
    found: set[str] = set()
    for path in paths:
        if os.path.isdir(path):
            is_specs_folder = os.path.basename(os.path.abspath(path)) == "specs"
            found.update(_search(path, is_specs_folder=is_specs_folder))
        else:
            named.add(_absolute(path))
    if not paths:
        found.update(_search(os.curdir, is_specs_folder=False))

    results = {}
    drafts = {}
    included: set[str] = set()
    for path in sorted(named | found):
        entry = cache.get(path)
        if entry is None:
            drafts[path] = load_spec(path)
            _read_choices(drafts[path])
            included.update(drafts[path].files.texts.keys() - {path})
        else:
            results[path] = Findings(diagnostics=(), fit=entry.fit)
            included.update(set(entry.files) - {path})

    for path, draft in drafts.items():
        if _is_spec(path, draft, named=path in named, included=path in included):
            report = check_draft(draft)
            cache.put(path, report)
            results[path] = Findings(diagnostics=report.diagnostics, fit=report.fit)
    return {shown(path): results[path] for path in sorted(results)}


def _read_choices(draft: Draft) -> None:
    """Read each file that an input can choose as protected content. The cache of verdicts then watches them too.

    Compiling does not do this, so that a service need not read every tenant's files in order to start.
    """
    spec = draft.spec
    if spec is None:
        return
    for name, tier in spec.tiers.items():
        for entry in tier.entries:
            is_sent_whole = name in PROTECTED or (entry.pin and not entry.cite)
            if entry.source != "path" or not is_sent_whole:
                continue
            globs = path_globs(entry, spec.inputs)
            paths = [path for pattern in globs for path in draft.files.match(entry.folder, pattern)]
            texts = draft.choices[entry.id] = {}
            for path in paths:
                try:
                    texts[shown(path)] = draft.files.read(path, entry.location).text
                except SpecError as error:
                    draft.problems.extend(error.diagnostics)


def _is_spec(path: str, draft: Draft, *, named: bool, included: bool) -> bool:
    """Whether a file is a spec in its own right."""
    if included and not _REQUIRED_KEYS.issubset(draft.keys):
        # A part is checked with each spec that includes it. Specs in a cycle all include one another.
        return any(problem.code == "extends-cycle" for problem in draft.problems)
    if named or path.endswith(_SPEC_SUFFIXES):
        return True
    # Other YAML in specs/, such as sample inputs, is passed over. A file with no keys may be a broken spec.
    return not draft.keys or not _REQUIRED_KEYS.isdisjoint(draft.keys)


def _search(top: str, *, is_specs_folder: bool) -> Iterator[str]:
    """The absolute paths of the files under `top` that may be specs."""
    folders_of_specs = {os.path.join(top, "specs")}
    if is_specs_folder:
        folders_of_specs.add(top)
    for folder, subfolders, files in os.walk(top):
        is_environment = "pyvenv.cfg" in files or "conda-meta" in subfolders
        if is_environment and folder != top:
            subfolders.clear()
            continue
        subfolders[:] = [name for name in subfolders if name not in _SKIPPED_FOLDERS]
        suffixes = _SPEC_SUFFIXES
        if folder in folders_of_specs:
            suffixes = _YAML_SUFFIXES
        for name in files:
            if name.endswith(suffixes):
                yield _absolute(os.path.join(folder, name))


def _absolute(path: str) -> str:
    return absolute(working_folder(), portable(path))
