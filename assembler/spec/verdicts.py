"""Keeps the verdicts on sound specs between runs of `validate`, so that an unchanged spec is not checked again.

A diagnostic quotes the user's files, so a spec that has one is never kept. An entry holds a verdict, the names of the
files and globs behind it, and one digest. It counts only if reading those again gives the same digest. The digest
covers the verdict too, so a damaged entry is a miss like any other.
"""

from __future__ import annotations

import glob
import hashlib
import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from assembler.caches import cached_property
from assembler.errors import Location, SpecError
from assembler.spec.checks.fit import Fit
from assembler.spec.compiler import Report
from assembler.spec.loading.shape import schema_text
from assembler.spec.loading.snapshot import FileSnapshot, real_path
from assembler.tokens import tokenizer_names

MAX_BYTES = 2_000_000
_PACKAGE = Path(__file__).parents[1]


class CachedVerdict(NamedTuple):
    """The verdict on a spec that had no diagnostic, and what it rests on."""

    fit: Fit
    files: list[str]
    globs: list[tuple[str, str]]  # each a folder and a pattern
    digest: str


def cache_file() -> Path | None:
    """Where this user's verdicts are kept, or None if the user has no home."""
    own_folder = os.environ.get("ASSEMBLER_CACHE_DIR")
    if own_folder:
        return Path(own_folder, "verdicts.json")
    caches = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(caches):
        home = os.path.expanduser("~")
        if not os.path.isdir(home):
            return None
        caches = os.path.join(home, ".cache")
    return Path(caches, "context-assembler", "verdicts.json")


class VerdictCache:
    """The verdicts in one file, by the spec's absolute path. With no file, nothing is found and nothing is kept."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._stored = _read(file)
        self._new: dict[str, CachedVerdict] = {}

    def get(self, path: str) -> CachedVerdict | None:
        """The verdict on a spec, if nothing that it rests on has changed."""
        try:
            fit, files, globs, digest = self._stored[path]
            snapshot = FileSnapshot()
            for folder, pattern in globs:
                snapshot.match(folder, pattern)
            for file in files:
                snapshot.read(file, Location(file))
            current = self._entry(path, Fit(*fit), snapshot)
        except (SpecError, LookupError, TypeError, ValueError, AttributeError):
            # There is no entry, or it is damaged, or one of its files can no longer be read.
            return None
        if current.digest != digest:
            return None
        return current

    def put(self, path: str, report: Report) -> None:
        """Note the verdict on a spec that was just checked, if it may be kept."""
        spec = report.draft.spec
        if self._file is None or spec is None or report.fit is None or report.diagnostics:
            return
        # Any other tokenizer needs files or an extra, and the digest cannot tell whether those will load.
        if spec.tokenizer in tokenizer_names() and spec.tokenizer != "ctok":
            self._new[path] = self._entry(path, report.fit, report.draft.files)

    def save(self) -> None:
        """Write the new verdicts, and as many older ones as fit. A cache that cannot be written is no error."""
        if self._file is None or not self._new:
            return
        # The file is read again, because another run may have written it since.
        older = {path: entry for path, entry in _read(self._file).items() if path not in self._new}
        kept = {}
        size = 0
        for path, entry in (self._new | older).items():
            size += len(json.dumps({path: entry}))
            if size > MAX_BYTES:
                break
            kept[path] = entry
        with suppress(OSError):
            _replace(self._file, json.dumps(kept))

    def _entry(self, path: str, fit: Fit, snapshot: FileSnapshot) -> CachedVerdict:
        """The digest is of the texts that were checked, so an edit during a run cannot take their verdict."""
        # Where a skill's folder really is decides whether the model is told of it.
        real_folders = [real_path(os.path.dirname(file)) for file in snapshot.texts]
        facts = [self._library, path, fit, snapshot.texts, snapshot.size, real_folders, list(snapshot.matches.items())]
        digest = hashlib.sha256(json.dumps(facts).encode()).hexdigest()
        return CachedVerdict(fit=fit, files=list(snapshot.texts), globs=list(snapshot.matches), digest=digest)

    @cached_property
    def _library(self) -> str:
        """A digest of this library's code and tables, and of the versions of Python and of all that is installed.

        No check reads the clock: retirements are judged by the date in the model table.
        """
        # The name of each package's metadata holds its version.
        installed = [name for folder in sys.path for name in sorted(glob.glob("*.*-info", root_dir=folder))]
        digest = hashlib.sha256(json.dumps([sys.version, installed, schema_text()]).encode())
        for folder, subfolders, files in os.walk(_PACKAGE):
            subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
            for name in sorted(files):
                digest.update(Path(folder, name).read_bytes())
        return digest.hexdigest()


def _read(file: Path | None) -> dict[str, Any]:
    """The entries in a file, which are none if it is missing or damaged."""
    if file is None:
        return {}
    try:
        return dict(json.loads(file.read_bytes()))
    except (OSError, TypeError, ValueError, RecursionError):
        return {}


def _replace(file: Path, text: str) -> None:
    """Write a file in one step, so that another run reads either the old one or the new."""
    import tempfile

    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        draft = Path(folder, file.name)
        draft.touch(mode=0o600)
        draft.write_text(text, encoding="utf-8")
        draft.replace(file)
