"""Adds a record to a log file that other threads and processes write too, and that may be rotated at any time."""

from __future__ import annotations

import json
import os
import sys
import zlib
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import IO, NamedTuple

from assembler.caches import Cache
from assembler.debug.logs.packing import pack
from assembler.debug.record import Record

_LOCK_SECONDS = 10
_LINE_BREAKS = ("\x85", "\u2028", "\u2029")  # valid inside JSON, but many readers would split a line at them


class _Place(NamedTuple):
    """Where this process wrote a line."""

    offset: int
    length: int
    checksum: int


_places: Cache[_Place] = Cache()  # by a log's path, a line's labels and a block's name


def append(path: str, record: Record, *, permissions: int) -> None:
    """Write one line, which leaves out only the blocks that are seen to be in lines with the very same labels.

    So all the lines of one user can be deleted, and those of the others still read.
    """
    labels = json.dumps(record.get("labels", {}), sort_keys=True)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    opener = partial(os.open, mode=permissions)
    with lock_of(path), open(path, "a+b", opener=opener) as file:
        is_intact = cache(partial(_is_intact, file))
        packed = pack(record, is_stored=lambda block: is_intact(_places.get((path, labels, block))))
        line = json_line(packed)
        _end_torn_line(file)
        place = _Place(offset=file.seek(0, os.SEEK_END), length=len(line), checksum=zlib.crc32(line))
        file.write(line)
    size = sys.getsizeof(path) + sys.getsizeof(labels) + sys.getsizeof(place)
    for block in packed.get("blocks", ()):
        _places.put((path, labels, block), place, size=size)


def lock_of(path: str) -> AbstractContextManager[object]:
    """Take a log's lock. A writer opens the log only once it has this, so whoever holds it may replace the file."""
    from filelock import FileLock

    # A link to the log must lead to the same lock.
    folder, name = os.path.split(os.path.realpath(path))
    return FileLock(os.path.join(folder, f".{name}.lock")).acquire(timeout=_LOCK_SECONDS, poll_interval=0.002)


def _is_intact(file: IO[bytes], place: _Place | None) -> bool:
    """Whether a line is still where it was written. After a rotation or an erasure it is not."""
    if place is None:
        return False
    file.seek(place.offset)
    return zlib.crc32(file.read(place.length)) == place.checksum


def _end_torn_line(file: IO[bytes]) -> None:
    """A writer that was killed may have left its line torn. The next one must not be joined to it."""
    if file.seek(0, os.SEEK_END) > 0:
        file.seek(-1, os.SEEK_END)
        if file.read(1) != b"\n":
            file.write(b"\n")


def json_line(record: Record) -> bytes:
    """A record as one line of a log."""
    text = json.dumps(record, ensure_ascii=False, separators=(",", ":"))
    for character in _LINE_BREAKS:
        text = text.replace(character, f"\\u{ord(character):04x}")
    return f"{text}\n".encode(errors="replace")
