"""Splits a record's long lists into blocks that are named by their hash, so that a later line need not repeat them.

Every call of a conversation lists nearly the same items. Where a block ends depends on its last entry and not on its
position, so a change to a list changes only the blocks round it. A long list of names is split in the same way.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from assembler.debug.record import VERSION, Record, fingerprint

PACKED_VERSION = 2  # of a line that names blocks; any other line is a plain record

_LISTS = ("shed", "items")
_MAX_PLAIN_ENTRIES = 64
_MEAN_BLOCK_ENTRIES = 8

LogBlock = list[Record | str]  # A text is the name of another block, and stands for its entries.


def pack(record: Record, is_stored: Callable[[str], bool]) -> Record:
    """The line for a record. Under `blocks` it has those that it needs and that the log does not hold yet."""
    if all(len(record.get(key, ())) <= _MAX_PLAIN_ENTRIES for key in _LISTS):
        return record
    line = {**record, "version": PACKED_VERSION, "items": list(_with_distances(record["items"])), "blocks": {}}
    for key in _LISTS:
        while len(line[key]) > _MEAN_BLOCK_ENTRIES:
            names = []
            for name, block in _split(line[key]):
                names.append(name)
                if not is_stored(name):
                    line["blocks"][name] = block
            line[key] = names
    return line


def unpack(line: Record, stored: Callable[[str], LogBlock]) -> Record:
    """The record that a line was packed from."""
    record = {**line, "version": VERSION}
    del record["blocks"]
    for key in _LISTS:
        record[key] = list(_entries(line[key], stored))
    index = 0
    for item in record["items"]:
        for position, distance in enumerate(item.get("shed", ())):
            index += distance
            item["shed"][position] = index
    return record


def block_names(*blocks: LogBlock) -> list[str]:
    """The names of the blocks that these refer to directly."""
    return [entry for block in blocks for entry in block if isinstance(entry, str)]


def _with_distances(items: list[Record]) -> Iterator[Record]:
    """Each index into `shed` becomes its distance from the one before, or one more record would change every item."""
    previous = 0
    for item in items:
        distances = []
        for index in item.get("shed", ()):
            distances.append(index - previous)
            previous = index
        if distances:
            yield {**item, "shed": distances}
        else:
            yield item


def _split(entries: LogBlock) -> Iterator[tuple[str, LogBlock]]:
    """Each block, after its name. All but the last have at least two entries, so the list of names is shorter."""
    start = 0
    texts = []
    for end, entry in enumerate(entries, start=1):
        text = json.dumps(entry)
        texts.append(text)
        is_boundary = len(texts) > 1 and zlib.crc32(text.encode()) % _MEAN_BLOCK_ENTRIES == 0
        if is_boundary or end == len(entries):
            yield fingerprint(",".join(texts)), entries[start:end]
            start = end
            texts = []


def _entries(block: LogBlock, stored: Callable[[str], LogBlock]) -> Iterator[Any]:
    for entry in block:
        if isinstance(entry, str):
            yield from _entries(stored(entry), stored)
        else:
            yield entry
