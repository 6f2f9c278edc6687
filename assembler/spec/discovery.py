"""Finds the specs in a project, and checks each."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence

from assembler.spec.compiler import Report, check_spec
from assembler.spec.loading.files import absolute, portable, shown, working_folder
from assembler.spec.loading.loader import Draft

_SUFFIXES = (".context.yaml", ".context.yml")
_FOREIGN = {"node_modules", "site-packages", "__pycache__", ".git", ".hg", ".tox", ".nox", ".cache"}


def check_all(paths: Sequence[str]) -> dict[str, Report]:
    """A report on each file in `paths`, and on the specs in each folder. With no paths, on those in the working one."""
    here = working_folder()
    named = {absolute(here, portable(path)) for path in paths if not os.path.isdir(path)}
    folders = [path for path in paths if os.path.isdir(path)] if paths else [os.curdir]
    found = {absolute(here, portable(path)) for folder in folders for path in _search(folder, given=bool(paths))}
    reports = {path: check_spec(path) for path in sorted(named | found)}
    included = {file for path, report in reports.items() for file in report.draft.files.texts if file != path}

    def is_spec(path: str, draft: Draft) -> bool:
        keys = draft.keys
        if path in included and not keys >= {"version", "model", "tiers"}:
            # A part is checked with each spec that includes it. Specs in a cycle all include one another.
            return any(problem.code == "extends-cycle" for problem in draft.problems)
        # Other YAML in specs/, such as sample inputs, is passed over.
        return path in named or path.endswith(_SUFFIXES) or not keys or bool(keys & {"version", "model", "tiers"})

    return {shown(path): report for path, report in reports.items() if is_spec(path, report.draft)}


def _search(top: str, given: bool) -> Iterator[str]:
    for folder, inner, files in os.walk(top):
        if folder != top and ("pyvenv.cfg" in files or "conda-meta" in inner):
            inner.clear()
            continue
        inner[:] = [name for name in inner if name not in _FOREIGN]
        any_yaml = folder == os.path.join(top, "specs") or (given and folder == top and _named_specs(top))
        suffixes = (".yaml", ".yml") if any_yaml else _SUFFIXES
        yield from (os.path.join(folder, name) for name in files if name.endswith(suffixes))


def _named_specs(folder: str) -> bool:
    return os.path.basename(os.path.abspath(folder)) == "specs"
