"""The one kind of cache in the library: shared between threads, and bounded in bytes."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable
from threading import Lock
from typing import Generic, TypeVar

V = TypeVar("V")

MIB = 1 << 20
_ENTRY_BYTES = 200  # what the table itself spends on an entry


class Memo(Generic[V]):
    """Forgets the least recently used values once their declared sizes pass `capacity`."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0
        self._entries: OrderedDict[Hashable, tuple[V, int]] = OrderedDict()
        self._lock = Lock()

    def get(self, key: Hashable) -> V | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: Hashable, value: V, size: int) -> V:
        """Keep `value`, where `size` is the bytes that it and its key hold. Returns the value."""
        size += _ENTRY_BYTES
        if size <= self.capacity:
            with self._lock:
                self.used += size - self._entries.pop(key, (value, 0))[1]
                self._entries[key] = value, size
                while self.used > self.capacity:
                    self.used -= self._entries.popitem(last=False)[1][1]
        return value

    def take(self, key: Hashable) -> V | None:
        """Remove a value and hand it over, so that one thread may change it."""
        with self._lock:
            value, size = self._entries.pop(key, (None, 0))
            self.used -= size
            return value
