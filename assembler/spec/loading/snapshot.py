"""Everything that compiling a spec reads from disk, kept so that a later change can be noticed cheaply."""

from __future__ import annotations

import glob
import os
import stat
import time
from dataclasses import dataclass, field, replace

from assembler.errors import Location, SpecError
from assembler.spec.loading.data_files import clean
from assembler.spec.loading.nodes import SourceFile
from assembler.spec.problems import refusal
from assembler.values import limits
from assembler.values.text import nearest

# A second edit within one tick of a file system's clock leaves the same times. The coarsest clocks tick every 2 s.
_TICK_NS = 2_100_000_000


@dataclass(slots=True)
class FileSnapshot:
    """The files and globs that one spec has read. Each is read from disk once."""

    texts: dict[str, str] = field(default_factory=dict)  # By absolute path.
    matches: dict[tuple[str, str], list[str]] = field(default_factory=dict)  # By folder and pattern.
    size: int = 0  # The bytes of all the files.
    stamps: dict[str, tuple[int, ...]] = field(default_factory=dict)  # Of each file and folder that was looked at.
    settled: bool = True  # Whether all the stamps were old enough to be trusted.

    def read(self, path: str, named_at: Location, max_bytes: int = limits.FILE_BYTES) -> SourceFile:
        """The file at an absolute path. Raises SpecError, which points at `named_at`."""
        if path not in self.texts:
            self._watch(path)
            try:
                self._load(path, named_at, max_bytes)
            except (OSError, ValueError) as error:
                raise _explain_failure(error, path, named_at) from None
        return SourceFile(shown(path), folder=os.path.dirname(path), text=self.texts[path])

    def match(self, folder: str, pattern: str) -> list[str]:
        """The absolute paths of the files that a glob matches, in order. A file of that very name matches alone."""
        if (folder, pattern) not in self.matches:
            self._watch_glob(folder, pattern)
            names = _glob(folder, glob.escape(pattern))
            if not names:
                names = _glob(folder, pattern)
            paths = {absolute(folder, name) for name in names}
            self.matches[folder, pattern] = sorted(path for path in paths if os.path.isfile(_native(path)))
        return self.matches[folder, pattern]

    def unchanged(self) -> bool:
        """Whether reading everything again would give the same."""
        if self.settled and all(_stamp(path) == stamp for path, stamp in self.stamps.items()):
            return True
        fresh = FileSnapshot()
        try:
            for folder, pattern in self.matches:
                fresh.match(folder, pattern)
            for path in self.texts:
                fresh.read(path, Location(path))
        except SpecError:
            return False
        if fresh.matches != self.matches or fresh.texts != self.texts:
            return False
        # Newer stamps make the next check cheap. They are set first, so that no other thread sees `settled` with
        # the old stamps.
        self.stamps = fresh.stamps
        self.settled = fresh.settled
        return True

    def copy(self) -> FileSnapshot:
        """A snapshot that can read further files without changing this one."""
        return replace(self, texts=dict(self.texts), matches=dict(self.matches), stamps=dict(self.stamps))

    def _load(self, path: str, named_at: Location, max_bytes: int) -> None:
        status = os.stat(_native(path))
        if not stat.S_ISREG(status.st_mode):
            fix = "Name a file, or a glob such as `folder/*.md`."
            raise refusal("unreadable-file", named_at, message=f"{shown(path)} is not a regular file.", fix=fix)
        if status.st_size > max_bytes or self.size + status.st_size > limits.FILE_BYTES:
            message = f"{shown(path)} has {status.st_size:,} bytes, which passes the limit of {max_bytes:,}."
            raise refusal("too-large", named_at, message=message, fix="Pass large content as an input.")
        with open(_native(path), encoding="utf-8") as file:
            text = clean(file.read())
        if "\0" in text:
            line = text.count("\n", 0, text.index("\0")) + 1
            message = f"{shown(path)} holds NUL bytes (line {line}), so it is probably UTF-16, or not text at all."
            raise refusal("unreadable-file", named_at, message=message, fix="Save it as UTF-8 text.")
        self.texts[path] = text
        self.size += status.st_size

    def _watch_glob(self, folder: str, pattern: str) -> None:
        """Watch the folders that a glob passes through, since a match can only come or go by changing one of them."""
        self._watch(absolute(folder, ""))
        segments = pattern.split("/")
        if segments[-1] != "**":
            segments.pop()  # The last segment names files.
        folder_pattern = ""
        for segment in segments:
            folder_pattern += f"{segment}/"
            for name in _glob(folder, folder_pattern):
                self._watch(absolute(folder, name))

    def _watch(self, path: str) -> None:
        now = time.time_ns()
        stamp = self.stamps.setdefault(path, _stamp(path))
        times = stamp[:2]
        if any(abs(now - moment) <= _TICK_NS for moment in times):
            self.settled = False


def absolute(folder: str, path: str) -> str:
    """The normal form of a path that may be relative to `folder`."""
    return os.path.normpath(os.path.join(folder, path))


def real_path(path: str) -> str:
    """An absolute path with its symbolic links followed."""
    return portable(os.path.realpath(_native(path)))


def shown(path: str) -> str:
    """A path as diagnostics give it: relative to the working folder when it is inside."""
    return path.removeprefix(os.path.join(working_folder(), ""))


def working_folder() -> str:
    """The current folder, or the root when it was deleted, which does not stop absolute paths from working."""
    try:
        return portable(os.getcwd())
    except FileNotFoundError:
        return os.sep


def portable(path: str) -> str:
    """A path from the system as a spec spells it, which is in UTF-8 whatever the locale."""
    return path.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")


def _native(path: str) -> str:
    """A path from a spec as the system spells it."""
    if path.isascii():
        return path
    return os.fsdecode(path.encode("utf-8", "surrogateescape"))


def _glob(folder: str, pattern: str) -> list[str]:
    try:
        return [portable(name) for name in glob.iglob(_native(pattern), root_dir=_native(folder), recursive=True)]
    except ValueError:  # No file's name holds a null or a lone surrogate.
        return []


def _stamp(path: str) -> tuple[int, ...]:
    """The two times, size and inode of a file or folder. It is empty when there is none."""
    try:
        status = os.stat(_native(path))
    except (OSError, ValueError):
        return ()
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def _explain_failure(error: OSError | ValueError, path: str, named_at: Location) -> SpecError:
    name = shown(path)
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return refusal("missing-file", named_at, message=f"{name} does not exist.", fix=_fix_for_missing_file(path))
    if isinstance(error, UnicodeDecodeError):
        line = error.object.count(b"\n", 0, error.start) + 1
        message = f"{name} is not UTF-8 text (line {line})."
        return refusal("unreadable-file", named_at, message=message, fix="Save it as UTF-8.")
    message = f"{name} cannot be read: {getattr(error, 'strerror', error)}."
    return refusal("unreadable-file", named_at, message=message, fix="Check its name and its permissions.")


def _fix_for_missing_file(path: str) -> str:
    folder, name = os.path.split(path)
    if "\\" in name:
        return "Separate folders with `/`, which works on every system."
    meant = nearest(name, _glob(folder, "*"), 0.75)
    if meant:
        return f"Did you mean `{meant}`?"
    return "Correct the path. One in a spec is relative to that spec's file."
