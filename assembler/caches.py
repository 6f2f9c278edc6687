"""All that the library remembers between calls, under one budget in bytes."""

from __future__ import annotations

from collections.abc import Hashable
from threading import Lock
from typing import Any, Generic, TypeVar

from cachetools import LRUCache

__all__ = ["clear", "set_budget", "used"]

V = TypeVar("V")

DEFAULT_BUDGET = 256 * 2**20
_ENTRY_BYTES = 400  # what the table itself spends on an entry

_lock = Lock()
_entries: LRUCache[Hashable, tuple[Any, int]] = LRUCache(DEFAULT_BUDGET, getsizeof=lambda entry: entry[1])


def set_budget(size: int) -> None:
    """Let the caches hold at most `size` bytes between them, and empty them."""
    global _entries
    with _lock:
        _entries = LRUCache(size, getsizeof=_entries.getsizeof)


def clear() -> None:
    """Forget everything."""
    with _lock:
        _entries.clear()


def used() -> int:
    """The bytes that the caches hold."""
    return int(_entries.currsize)


class Cache(Generic[V]):
    """One kind of remembered value. All kinds share the budget, and the least recently used value goes first."""

    def get(self, key: Hashable) -> V | None:
        """The value under a key, if it is still held."""
        with _lock:
            entry = _entries.get((self, key))
        return None if entry is None else entry[0]

    def put(self, key: Hashable, value: V, size: int) -> V:
        """Keep a value, where `size` is all the bytes that it and its key keep alive. Returns the value."""
        size += _ENTRY_BYTES
        with _lock:
            if size <= _entries.maxsize:
                _entries[self, key] = value, size
        return value

    def take(self, key: Hashable) -> V | None:
        """Remove a value and hand it over, so that one thread may change it."""
        with _lock:
            entry = _entries.pop((self, key), None)
        return None if entry is None else entry[0]
