"""The memory that a cached message holds, found several times faster than `caches.footprint` would find it."""

from __future__ import annotations

import sys
from typing import Any

from assembler.caches import footprint
from assembler.values.messages import Message, Result

# Texts are measured, and the structure round them is charged at these rates. Those for a dict and a list cover both
# the native form and the snapshot, which has the same shape and shares its texts.
_MESSAGE_BYTES = 300
_PART_BYTES = 200
_DICT_BYTES = 340
_LIST_BYTES = 240
_KEY_BYTES = 100
_ITEM_BYTES = 30
_SCALAR_BYTES = 40


def message_size(message: Message, seen: Any) -> int:
    """The bytes of a message that has been read, and of `seen`, its snapshot."""
    texts: dict[int, Any] = {}  # They go by identity, since a part often shares its text with the native form.
    size = _MESSAGE_BYTES + _native_size(message.native, texts)
    for part in message.parts:
        size += _PART_BYTES
        for field in part:
            if type(field) is str:
                texts[id(field)] = field
        if type(part) is Result and part.media:
            size += footprint(part.media)
    size += _PART_BYTES * len(message.attachments)
    if message.repaired:  # Its snapshot may hold anything that the native form has lost.
        size += footprint(seen)
    return size + sum(map(str.__sizeof__, texts.values()))


def _native_size(value: Any, texts: dict[int, Any]) -> int:
    """The bytes of plain data apart from its texts, which are added to `texts`."""
    if type(value) is dict:
        size = _DICT_BYTES + _KEY_BYTES * len(value)
        for key in value:
            texts[id(key)] = key
        children: Any = value.values()
    elif type(value) is list:
        size = _LIST_BYTES + _ITEM_BYTES * len(value)
        children = value
    else:
        return _SCALAR_BYTES + sys.getsizeof(value)

    for child in children:
        if type(child) is str:
            texts[id(child)] = child
        else:
            size += _native_size(child, texts)
    return size
