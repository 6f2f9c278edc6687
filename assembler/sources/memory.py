"""Memory: the agent's lasting notes, as a Markdown list of `- key: value` that people may edit too."""

from __future__ import annotations

import os
import re
import sys
import threading
import unicodedata
import uuid
import zlib
from collections.abc import Mapping, MutableMapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from assembler.errors import AssemblerError, InputError
from assembler.sources import templates
from assembler.values.plain import mend, plain, type_and_size
from assembler.values.spec import Entry

EXPRESSION = re.compile(r"\{\{-?(.*?)-?\}\}", re.DOTALL)
# One name, on any system: no separator or drive, no hidden file, and no ending that Windows would trim away.
_SAFE_NAME = re.compile(r"(?![. ])[^/\\:\x00-\x1f\ud800-\udfff]{1,200}(?<![. ])")

_PACKAGE_FOLDERS = frozenset({"site-packages", "dist-packages"})
_OWNER_ONLY = 0o600
_OWNER_ONLY_FOLDER = 0o700
_ANY_USER = 0o666
_IGNORE_EVERYTHING = "# Created by context-assembler, because these notes hold users' data.\n*\n"

_LOCK_FILES = 64  # Memories share them, so that they neither pile up nor show a user's id.
_LOCK_SECONDS = 60

_OWN_HEADING = "## Remembered\n"
_SECTION_START = re.compile(
    r"""
    ^(?=
        \#{1,6}[ \t]                        # A heading starts with hashes,
        | [^\s-].*\n(?:=+|-+)[ \t]*$        # or is underlined,
        | (?:\*\*.+\*\*|[^\s-].*:)[ \t]*$   # or is a line that is bold or ends in a colon,
        | [^\s*-].*\n-[ ]                   # or is any other that stands right above a list.
    )
    """,
    re.MULTILINE | re.VERBOSE,
)

Store = MutableMapping[str, str]

_dict_lock = threading.Lock()
if sys.platform != "win32":
    # A fork waits for the lock, which the child could otherwise inherit held.
    os.register_at_fork(
        before=_dict_lock.acquire, after_in_parent=_dict_lock.release, after_in_child=_dict_lock.release
    )


class MemoryFile(NamedTuple):
    """One memory: a file, or a value in the caller's store."""

    name: str  # the entry's path with its inputs filled in, which is its key in a store
    entry: Entry
    store: Store | None

    def read(self) -> str:
        """The notes, or no text if there are none yet."""
        if self.store is None:
            return read(self._path, name=repr(self.entry.value))
        notes = self.store.get(self.name) or ""
        if not isinstance(notes, str):
            raise InputError(f"`memory` holds a value {type_and_size(notes)}. It must map each name to text.")
        return notes

    def write(self, key: str, value: str | None) -> bool:
        """Replace, add or, given no value, remove the note with this key. Says whether there was one before."""
        key = _clean_key(key)
        if not key:
            raise InputError("A note needs a key. Pass a short name for it.")
        if self.store is None:
            return _write_to_file(self._path, key=key, value=value, is_users_data=bool(self.entry.uses))
        with _lock(self.store, self.name):
            self.store[self.name], existed = _with_note(self.read(), key=key, value=value)
        return existed

    @property
    def _path(self) -> str:
        return str(locate(self.entry, self.name))


def filled_path(entry: Entry, values: Mapping[str, Any]) -> str:
    """An entry's path, relative to its folder. An input can fill in a name, but cannot lead to another folder."""
    kind = "memory" if entry.source == "memory" else "file"

    def fill_in(match: re.Match[str]) -> str:
        expression = match[1]
        where = f"`{expression.strip()}`"
        value = templates.evaluate(expression, values)
        if type(value) is int:
            # This refuses an integer that is too long to write.
            value = plain(value, where)
        if not is_safe_name(value):
            raise InputError(
                f"The {kind} path {entry.value!r} cannot take this value, {type_and_size(value)}, for {where}. "
                "Pass one plain name, such as an id: 1 to 200 characters, with no slash or colon, "
                "and with no dot at either end."
            )
        return str(value)

    return EXPRESSION.sub(fill_in, entry.value)


def locate(entry: Entry, name: str) -> Path:
    """Where an entry's filled path leads.

    A file system that ignores case would give `Ada` the file of `ada`, who may be someone else, so that is refused.
    """
    patterns = Path(EXPRESSION.sub("{{}}", entry.value)).parts
    path = Path(entry.folder)
    for pattern, part in zip(patterns, Path(name).parts, strict=True):
        path /= part
        if "{{}}" in pattern and _exists_under_another_name(path):
            raise InputError(
                f"The path {entry.value!r} leads to a name that differs from an existing one only in case, and this "
                "file system takes them for the same. Pass the name as it is stored, or use ids that differ in more."
            )
    return path


def _exists_under_another_name(path: Path) -> bool:
    # Listing a large folder is slow, so it is done only where both spellings lead to something.
    other_case = path.with_name(path.name.swapcase())
    if other_case.name == path.name or not os.path.lexists(other_case) or not os.path.lexists(path):
        return False
    try:
        names = os.listdir(path.parent)
    except OSError:
        return True  # A name that cannot be confirmed is not trusted.
    # Some file systems store accents in a form of their own.
    return unicodedata.normalize("NFC", path.name) not in {unicodedata.normalize("NFC", name) for name in names}


def read(path: str, name: str = "of the spec") -> str:
    """The notes in a file, or no text if there is no file yet.

    Errors call the file `name` and are not chained, because its path holds an input and its bytes hold notes.
    """
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except OSError as error:
        reason = _reason(error)
    except UnicodeDecodeError as error:
        reason = f"byte {error.start:,} is not UTF-8"
    raise InputError(f"The memory file {name} cannot be read: {reason}. It must be readable UTF-8 text.")


def _lock(store: Store, name: str) -> AbstractContextManager[object]:
    """What keeps other writers out between reading a memory and writing it. Only a store's own can span machines."""
    own_lock: AbstractContextManager[object]
    if hasattr(store, "transact"):
        own_lock = store.transact()
        return own_lock
    # A lock that is a plain attribute is left alone, since the store may take it again at each read.
    if hasattr(store, "lock") and callable(store.lock):
        own_lock = store.lock(name)
        return own_lock
    if type(store) is dict:
        return _dict_lock  # No other process sees it, so it needs no disk.
    return _acquire_machine_lock(name)


def _acquire_machine_lock(name: str) -> AbstractContextManager[object]:
    import tempfile

    from filelock import FileLock

    number = zlib.crc32(name.encode(errors="replace")) % _LOCK_FILES
    try:
        path = Path(tempfile.gettempdir(), f"context-assembler-memory-{number}.lock")
        return FileLock(path, mode=_ANY_USER).acquire(timeout=_LOCK_SECONDS, poll_interval=0.002)
    except OSError as error:
        reason = _reason(error)
    raise AssemblerError(
        f"The note was not written, because `memory` cannot be locked in the temporary folder: {reason}. "
        "Set TMPDIR to a writable folder, or give the mapping a `lock(name)` method."
    )


def _write_to_file(path: str, *, key: str, value: str | None, is_users_data: bool) -> bool:
    """Readers see the old file or the new, and no writer loses a note."""
    from filelock import FileLock

    file = Path(path).resolve()
    if not _PACKAGE_FOLDERS.isdisjoint(file.parts):
        raise AssemblerError(
            "The memory file of the spec is inside an installed package, where an upgrade would delete it. "
            "Pass a mapping as `memory`, or keep the spec outside the package."
        )
    try:
        _make_folders(file, ignored_by_git=is_users_data)
        with FileLock(file.with_name(f".{file.name}.lock"), mode=_OWNER_ONLY):
            notes, existed = _with_note(read(path), key=key, value=value)
            _write_atomically(file, notes)
    except OSError as error:
        reason = _reason(error)
    else:
        return existed
    raise AssemblerError(f"The memory file of the spec cannot be written: {reason}. Check its permissions.")


def is_safe_name(value: Any) -> bool:
    """Whether a value may fill in a part of a path."""
    if isinstance(value, bool) or not isinstance(value, str | int | uuid.UUID):
        return False
    return _SAFE_NAME.fullmatch(str(value)) is not None


def _clean_key(key: str) -> str:
    """The key on one line and with no ": " of its own, so that no key reads as another."""
    one_line = " ".join(mend(key).split())
    return one_line.replace(": ", ":\N{NO-BREAK SPACE}")


def _with_note(notes: str, *, key: str, value: str | None) -> tuple[str, bool]:
    """The notes with one replaced, added or removed, and whether it was there before.

    Under a heading that a person wrote, the same key is about something else, so those sections never change.
    """
    if notes and not notes.endswith("\n"):
        notes += "\n"
    first_line = rf"^- {re.escape(key)}:(?: .*)?\n"
    later_lines = r"(?:\n*  .*\n)*"
    old_note = re.compile(first_line + later_lines, re.MULTILINE)
    opening, *headed = _sections(notes)
    others = old_note.sub("", opening)
    for section in headed:
        others += old_note.sub("", section) if section.startswith(_OWN_HEADING) else section
    existed = others != notes
    if value is None:
        return others, existed

    # A note that is replaced moves to the end, because the last notes stay when memory outgrows its room.
    if headed and not headed[-1].startswith(_OWN_HEADING):
        others += f"\n{_OWN_HEADING}"
    indented = "\n  ".join(mend(value).splitlines())
    return f"{others}- {key}: {indented}\n", existed


def _sections(notes: str) -> list[str]:
    """The opening, and then each heading with what is under it. The file's one title is part of its opening."""
    opening, *headed = _SECTION_START.split(notes)
    titled = [section for section in headed if section.startswith("# ")]
    if not opening.strip() and titled and titled == headed[:1]:
        opening += headed.pop(0)
    return [opening, *headed]


def _make_folders(file: Path, *, ignored_by_git: bool) -> None:
    # With `parents=True`, only the last folder would get the mode.
    for folder in reversed(file.parents):
        if folder.is_dir():
            continue
        if ignored_by_git:
            _make_ignored_folder(folder)
        else:
            folder.mkdir(mode=_OWNER_ONLY_FOLDER, exist_ok=True)


def _make_ignored_folder(folder: Path) -> None:
    """It is made under another name, so that a writer who is killed cannot leave it without its `.gitignore`."""
    import tempfile

    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
        draft = Path(scratch, folder.name)
        draft.mkdir(mode=_OWNER_ONLY_FOLDER)
        (draft / ".gitignore").touch(mode=0o600)
        (draft / ".gitignore").write_text(_IGNORE_EVERYTHING, encoding="utf-8")
        try:
            draft.rename(folder)
        except OSError:
            # Another writer may have made it first.
            if not folder.is_dir():
                raise


def _write_atomically(file: Path, text: str) -> None:
    draft = file.with_name(f".{file.name}.new")
    # A draft that a killed writer left behind would keep its old mode.
    draft.unlink(missing_ok=True)
    with open(draft, "x", encoding="utf-8", opener=_open_for_owner) as output:
        output.write(text)
        output.flush()
        os.fsync(output.fileno())
    draft.replace(file)


def _open_for_owner(path: str, flags: int) -> int:
    return os.open(path, flags, _OWNER_ONLY)


def _reason(error: OSError) -> str:
    """What the system says of the error, without the path."""
    if error.errno:
        return os.strerror(error.errno)
    return type(error).__name__
