"""Everything that compiling a spec reads from disk, kept so that a later change can be noticed cheaply."""

from __future__ import annotations

import glob
import os
import stat
import time
from dataclasses import dataclass, field

from assembler.errors import Location, SpecError
from assembler.spec.loading.nodes import Source
from assembler.spec.loading.parsing import clean
from assembler.spec.problems import refusal
from assembler.values import limits
from assembler.values.text import nearest

# A second edit within one tick of a file system's clock leaves the same times. The coarsest clocks tick every 2 s.
_TICK_NS = 2_100_000_000


@dataclass(slots=True)
class Files:
    texts: dict[str, str] = field(default_factory=dict)
    matches: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    size: int = 0
    # The stamp of each file and folder that was looked at, and whether all were old enough to be trusted.
    stamps: dict[str, tuple[int, ...]] = field(default_factory=dict)
    settled: bool = True

    def read(self, path: str, at: Location, limit: int = limits.FILE_BYTES) -> Source:
        """The file at an absolute path, which `at` names. Raises SpecError."""
        name = shown(path)
        if path not in self.texts:
            self._watch(path)
            try:
                status = os.stat(_native(path))
                if not stat.S_ISREG(status.st_mode):
                    fix = "Name a file, or a glob such as `folder/*.md`."
                    raise refusal("unreadable-file", at, f"{name} is not a regular file.", fix)
                if status.st_size > limit or self.size + status.st_size > limits.FILE_BYTES:
                    message = f"{name} has {status.st_size:,} bytes, which passes the limit of {limit:,}."
                    raise refusal("too-large", at, message, "Pass large content as an input.")
                with open(_native(path), encoding="utf-8") as file:
                    text = clean(file.read())
            except (FileNotFoundError, NotADirectoryError):
                raise refusal("missing-file", at, f"{name} does not exist.", _look_around(path)) from None
            except UnicodeDecodeError as error:
                line = error.object.count(b"\n", 0, error.start) + 1
                message = f"{name} is not UTF-8 text (line {line})."
                raise refusal("unreadable-file", at, message, "Save it as UTF-8.") from None
            except (OSError, ValueError) as error:
                message = f"{name} cannot be read: {getattr(error, 'strerror', error)}."
                raise refusal("unreadable-file", at, message, "Check its name and its permissions.") from None
            if "\0" in text:
                line = text.count("\n", 0, text.index("\0")) + 1
                message = f"{name} holds NUL bytes (line {line}), so it is probably UTF-16, or not text at all."
                raise refusal("unreadable-file", at, message, "Save it as UTF-8 text.")
            self.texts[path] = text
            self.size += status.st_size
        return Source(name, os.path.dirname(path), self.texts[path])

    def match(self, folder: str, pattern: str) -> list[str]:
        """The absolute paths of the files that a glob matches, in order. A file of that very name matches alone."""
        if (folder, pattern) not in self.matches:
            parts = pattern.split("/")
            for end in range(len(parts)):  # a file can only appear or go by changing one of these folders
                for path in ["", *_glob(folder, "/".join([*parts[:end], ""]))] if end else [""]:
                    self._watch(absolute(folder, path))
            if parts[-1] == "**":
                for path in _glob(folder, f"{pattern}/"):
                    self._watch(absolute(folder, path))
            names = _glob(folder, glob.escape(pattern)) or _glob(folder, pattern)
            paths = {absolute(folder, name) for name in names}
            self.matches[folder, pattern] = sorted(path for path in paths if os.path.isfile(_native(path)))
        return self.matches[folder, pattern]

    def unchanged(self) -> bool:
        """Whether reading everything again would give the same."""
        if self.settled and all(_stamp(path) == stamp for path, stamp in self.stamps.items()):
            return True
        fresh = Files()
        try:
            same = all(fresh.match(*key) == paths for key, paths in self.matches.items()) and all(
                fresh.read(path, Location(path)).text == text for path, text in self.texts.items()
            )
        except SpecError:
            return False
        if same:
            self.stamps, self.settled = fresh.stamps, fresh.settled
        return same

    def copy(self) -> Files:
        return Files(dict(self.texts), dict(self.matches), self.size, dict(self.stamps), self.settled)

    def _watch(self, path: str) -> None:
        now = time.time_ns()
        stamp = self.stamps.setdefault(path, _stamp(path))
        self.settled &= all(abs(now - moment) > _TICK_NS for moment in stamp[:2])


def absolute(folder: str, path: str) -> str:
    return os.path.normpath(os.path.join(folder, path))


def shown(path: str) -> str:
    """A path as diagnostics give it: relative to the working folder when it is inside."""
    return path.removeprefix(os.path.join(working_folder(), ""))


def working_folder() -> str:
    try:
        return portable(os.getcwd())
    except FileNotFoundError:  # it was deleted, which does not stop absolute paths from working
        return os.sep


# Specs spell file names in UTF-8 whatever the locale. These two convert from and to the system's spelling.
def portable(path: str) -> str:
    return path.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")


def _native(path: str) -> str:
    return path if path.isascii() else os.fsdecode(path.encode("utf-8", "surrogateescape"))


def _glob(folder: str, pattern: str) -> list[str]:
    try:
        return [portable(name) for name in glob.iglob(_native(pattern), root_dir=_native(folder), recursive=True)]
    except ValueError:  # no file's name holds a null or a lone surrogate
        return []


def _stamp(path: str) -> tuple[int, ...]:
    try:
        status = os.stat(_native(path))
    except (OSError, ValueError):
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _look_around(path: str) -> str:
    folder, name = os.path.split(path)
    if "\\" in name:
        return "Separate folders with `/`, which works on every system."
    match = nearest(name, _glob(folder, "*"), 0.75)
    return f"Did you mean `{match}`?" if match else "Correct the path. One in a spec is relative to that spec's file."
