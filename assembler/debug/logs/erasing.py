"""Rewrites a log without the lines of one user, while other processes go on appending to it."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO

from assembler.debug.logs.appending import json_line, lock_of
from assembler.debug.logs.packing import block_names
from assembler.debug.logs.reading import Blocks, check_version, conforms, has_labels, parse
from assembler.debug.record import Record
from assembler.errors import InputError

_LINE_START = b'{"version"'
_CALL = {"version": int, "spec": str, "labels?": dict}
_PACKED_CALL = {"blocks": {"*": list}, "shed": list, "items": list}


def erase(log: str | os.PathLike[str], *, labels: Mapping[str, str | int]) -> int:
    """Remove the calls that have all these labels from a log, and say how many there were. The others stay whole.

    Labels compare as text. Torn lines go too, because nobody can tell whose they were.
    """
    from filelock import FileLock

    if not isinstance(labels, Mapping) or not labels:
        raise InputError("`labels` must say whose calls to erase, as in {'user': 'ada'}.")
    file = Path(log).resolve()
    draft = file.with_name(f".{file.name}.new")
    try:
        file.stat()  # A wrong path must not leave a lock file behind.
        # Erasures take turns, or one would bring back what another had removed.
        with FileLock(f"{draft}.lock"):
            try:
                erased = None
                while erased is None:
                    draft.unlink(missing_ok=True)
                    erased = _rewrite(os.fspath(log), file=file, draft=draft, labels=labels)
                return erased
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        reason = error.strerror or type(error).__name__
        raise InputError(f"{log} cannot be rewritten: {reason}. Check its path and permissions.") from None


def _rewrite(path: str, *, file: Path, draft: Path, labels: Mapping[str, str | int]) -> int | None:
    """How many calls were erased, or None if the log was rotated meanwhile, and so was left alone."""
    owner_only = partial(os.open, mode=0o600)
    with open(file, "rb") as source, open(draft, "xb", opener=owner_only) as output, closing(Blocks()) as orphans:
        copy = _Copy(path, output, labels=labels, orphans=orphans)
        # Writers wait only so long for the lock, so it is held just for the lines that they add during this pass.
        copied = 0
        last = b""
        for text in source:
            if not text.endswith(b"\n"):
                break
            copy.add(text)
            copied += len(text)
            last = text
        _sync(output)

        # A second handle has no buffer of what the file held before, and shows which file has the name now.
        with lock_of(path), open(file, "rb") as current:
            status = os.fstat(current.fileno())
            current.seek(copied - len(last))
            if not os.path.samestat(status, os.fstat(source.fileno())) or current.read(len(last)) != last:
                return None
            for text in current:
                copy.add(text)
            if status.st_size and not copy.is_log:
                raise InputError(f"{path} holds no record. Name the file that a spec's `log` writes, uncompressed.")
            _sync(output)
            # Windows replaces no file that is open.
            for handle in (source, current, output):
                handle.close()
            _give_access(draft, like=status)
            draft.replace(file)
    return copy.erased


class _Copy:
    """Writes the lines that stay."""

    def __init__(self, path: str, output: IO[bytes], *, labels: Mapping[str, str | int], orphans: Blocks) -> None:
        self._path = path
        self._output = output
        self._labels = labels
        self._orphans = orphans  # the blocks of erased lines that no line which stays has needed yet
        self._number = 0
        self.is_log = False
        self.erased = 0

    def add(self, text: bytes) -> None:
        """Copy the next line, unless it is to go."""
        self._number += 1
        line = parse(text)
        if line is None and text.startswith(_LINE_START):
            self.is_log = True
            return
        if conforms(line, _CALL):
            self.is_log = True
            check_version(line, where=f"Line {self._number} of {self._path}")
            is_packed = conforms(line, _PACKED_CALL)
            if has_labels(line, self._labels):
                self.erased += 1
                if is_packed:
                    self._orphans.add(line["blocks"])
                return
            if is_packed and self._adopt_blocks(line):
                text = json_line(line)
        self._output.write(text)

    def _adopt_blocks(self, line: Record) -> bool:
        """Give a line the blocks that it shared with erased ones, as those of 0.2.0 may. Says if there were any."""
        blocks = line["blocks"]
        held = len(blocks)
        names = block_names(line["shed"], line["items"], *blocks.values())
        while names:
            name = names.pop()
            block = self._orphans.take(name)
            if block is not None:
                blocks[name] = block
                names += block_names(block)
        return len(blocks) > held


def _sync(output: IO[bytes]) -> None:
    output.flush()
    os.fsync(output.fileno())


def _give_access(draft: Path, *, like: os.stat_result) -> None:
    """Whoever could write the log must still be able to, even if an administrator erased from it."""
    own = draft.stat()
    if sys.platform != "win32" and (own.st_uid, own.st_gid) != (like.st_uid, like.st_gid):
        os.chown(draft, like.st_uid, like.st_gid)
    draft.chmod(stat.S_IMODE(like.st_mode))
