"""All that the library remembers between calls, under one budget in bytes.

The budget is split into pools. A cache that reserves a share has a pool to itself, so that nothing else can push its
values out. All other caches share the rest, and there the least recently used value goes first.

One value that would take most of the common pool, such as a very long conversation, is kept beside the budget. Its call
held all of it anyway, and the next turn would otherwise read it again from its start.

What follows from a spec or a catalogue alone is not in a cache. Its owner keeps it, in a `Derived`.

Sizes are estimated. tracemalloc finds 0.6 to 1.1 times what `used` reports, and 0.4 to 0.9 times for conversations. One
that is mostly deeply nested tool arguments can hold 4 times its estimate.
"""

from __future__ import annotations

import functools
import os
import re
import sys
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from operator import itemgetter
from threading import RLock
from typing import Any, Generic, NamedTuple, TypeVar, cast

from cachetools import LRUCache

from assembler.errors import AssemblerError

__all__ = ["clear", "set_budget", "used"]

V = TypeVar("V")
F = TypeVar("F", bound=Callable[..., Any])
_Key = tuple[object, Hashable]  # a cache, and a key within it

DEFAULT_BUDGET = 256 * 2**20

# What the tables spend on one entry with a small key, measured with tracemalloc when they have the most slack.
_ENTRY_BYTES = 600
_NUMBER_BYTES = 140
_OBJECT_BYTES = 200  # of a small object, such as a record or a dict with a few short texts

_MAX_DERIVED = 64  # values on one owner


def set_budget(size: int) -> None:
    """Let the caches hold `size` bytes, and one very large value besides. With 0, they hold nothing."""
    global _budget
    if isinstance(size, bool) or not isinstance(size, int) or size < 0:
        raise AssemblerError(
            f"The budget of the caches cannot be {size!r}. "
            "Pass a whole number of bytes, such as 64 * 2**20 for 64 MiB, or 0 to remember nothing."
        )
    with _lock:
        _budget = size
        _common.oversized = None
        _divide_budget()


def clear() -> None:
    """Forget everything, including the summaries that have no store of their own."""
    with _lock:
        _common.clear()
        for pool in _shares:
            pool.clear()
    # Searches compile patterns from a user's words, and `re` keeps the latest ones.
    re.purge()


def used() -> int:
    """The bytes that the caches hold."""
    with _lock:
        return _common.used() + sum(pool.used() for pool in _shares)


def estimate_bytes(*texts: str | bytes | None, objects: int = 0) -> int:
    """The memory of a value that holds these texts and this many small objects."""
    return sum(map(sys.getsizeof, texts)) + _OBJECT_BYTES * objects


class Cache(Generic[V]):
    """One kind of remembered value. `share` is a fraction of the budget that is reserved for this kind alone."""

    def __init__(self, *, share: float = 0) -> None:
        self._pool: _Pool = _common
        if share:
            self._pool = _Pool(0)
            _reserve(self._pool, share)

    def get(self, key: Hashable) -> V | None:
        """The value under a key, if it is still held."""
        with _lock:
            value: V | None = self._pool.get((self, key))
        return value

    def put(self, key: Hashable, value: V, size: int) -> V:
        """Keep a value, where `size` is all the bytes that it and its key keep alive. Returns the value."""
        with _lock:
            self._pool.put((self, key), value, size + _ENTRY_BYTES)
        return value

    def take(self, key: Hashable) -> V | None:
        """Remove a value and hand it over, so that one thread may change it."""
        with _lock:
            value: V | None = self._pool.take((self, key))
        return value


class NumberCache:
    """Integers under integer keys, in a reserved share, for lookups so frequent that a Cache would be too slow.

    A hit is one lookup in a dict, with no lock. In place of an exact order of use there are two generations. When the
    recent one is full it becomes the older one, and whatever was not used in the meantime is forgotten.
    """

    def __init__(self, *, share: float) -> None:
        self._recent: dict[int, int] = {}
        self._older: dict[int, int] = {}
        self._generation_length = 0
        _reserve(self, share)

    def get(self, key: int) -> int | None:
        """The number under a key, if it is still held."""
        number = self._recent.get(key)
        if number is None:
            number = self._older.pop(key, None)
            if number is not None:
                self.put(key, number)
        return number

    def put(self, key: int, number: int) -> None:
        """Keep a number. Threads that race here can at worst make it forget some early."""
        if not self._generation_length:
            return
        if len(self._recent) >= self._generation_length:
            self._older = self._recent
            self._recent = {}
        self._recent[key] = number

    def resize(self, size: int) -> None:
        """Hold at most `size` bytes from now on."""
        length = size // (2 * _NUMBER_BYTES)
        if length != self._generation_length:
            self._generation_length = length
            self.clear()

    def clear(self) -> None:
        """Forget every number."""
        self._recent = {}
        self._older = {}

    def used(self) -> int:
        """The bytes that it holds. A dict does not shrink, so an older generation counts as full."""
        length = len(self._recent)
        if self._older:
            length += self._generation_length
        return length * _NUMBER_BYTES


class cached_property(functools.cached_property[V]):
    """The standard one without the lock that Python 3.11 gives it, which a forked child could inherit held."""

    def __init__(self, function: Callable[[Any], V]) -> None:
        super().__init__(function)
        self.lock = nullcontext()


class Derived:
    """The values that were derived from one owner, which holds this as a field. They go when the owner does."""

    def __init__(self) -> None:
        self._values: LRUCache[Hashable, Any] = LRUCache(_MAX_DERIVED)

    def get(self, key: Hashable, derive: Callable[[], V]) -> V:
        """The value under a key, derived at first use. It is shared, so nobody may change it."""
        with _lock:
            value: V | None = self._values.get(key)
        if value is None:
            value = derive()
            with _lock:
                self._values[key] = value
        return value

    def __reduce__(self) -> tuple[type[Derived], tuple[()]]:
        # Some values cannot be pickled, and a copy can derive them all again.
        return Derived, ()


def per_spec(function: F) -> F:
    """Keep a function's result on the Spec that is its first argument. Any others are positional and hashable."""

    @functools.wraps(function)
    def remembered(spec: Any, *arguments: Hashable) -> Any:
        return spec.derived.get((function, arguments), lambda: function(spec, *arguments))

    return cast(F, remembered)


class _Pool:
    """A part of the budget, and the (value, size) entries in it. Whoever uses it holds the lock."""

    def __init__(self, size: int) -> None:
        self.entries = _empty_entries(size)

    def get(self, key: _Key) -> Any:
        return self.entries.get(key, _NO_ENTRY)[0]

    def take(self, key: _Key) -> Any:
        return self.entries.pop(key, _NO_ENTRY)[0]

    def put(self, key: _Key, value: object, size: int) -> None:
        # Even if this value is too large to keep, the one that it replaces must not be served in its place.
        self.entries.pop(key, None)
        if size <= self.entries.maxsize:
            self.entries[key] = (value, size)

    def resize(self, size: int) -> None:
        """Hold at most `size` bytes, and keep the most recently used entries that fit."""
        if size == self.entries.maxsize:
            return
        previous = self.entries
        self.entries = _empty_entries(size)
        while previous:
            key, (value, entry_size) = previous.popitem()
            if entry_size <= size:
                self.entries[key] = (value, entry_size)

    def clear(self) -> None:
        # An emptied table would keep its slots, so it is replaced.
        self.entries = _empty_entries(self.entries.maxsize)

    def used(self) -> int:
        return int(self.entries.currsize)


class _Oversized(NamedTuple):
    key: _Key
    value: Any
    size: int


class _CommonPool(_Pool):
    """It keeps one value of over half its size apart, where that neither evicts the others nor is evicted by them."""

    oversized: _Oversized | None = None

    def get(self, key: _Key) -> Any:
        if self.oversized and self.oversized.key == key:
            return self.oversized.value
        return super().get(key)

    def take(self, key: _Key) -> Any:
        if self.oversized and self.oversized.key == key:
            value = self.oversized.value
            self.oversized = None
            return value
        return super().take(key)

    def put(self, key: _Key, value: object, size: int) -> None:
        self.take(key)
        # The place is given up to the next value of the same cache, or to a larger one of any cache.
        held = self.oversized
        if held and (held.key[0] is key[0] or held.size < size):
            self.oversized = None
            super().put(*held)
        if self.oversized is None and 0 < self.entries.maxsize < 2 * size:
            self.oversized = _Oversized(key, value, size)
        else:
            super().put(key, value, size)

    def clear(self) -> None:
        super().clear()
        self.oversized = None

    def used(self) -> int:
        return super().used() + (self.oversized.size if self.oversized else 0)


def _empty_entries(size: float) -> LRUCache[Hashable, tuple[Any, int]]:
    return LRUCache(size, getsizeof=itemgetter(1))


def _reserve(pool: _Pool | NumberCache, share: float) -> None:
    """Give a pool its share for the life of the process, out of what the other caches have in common."""
    with _lock:
        if not 0 < share < 1 - sum(_shares.values()):
            raise ValueError(f"A share of {share} is not within what is left of the budget.")
        _shares[pool] = share
        _divide_budget()


def _divide_budget() -> None:
    remaining = _budget
    for pool, share in _shares.items():
        size = int(_budget * share)
        pool.resize(size)
        remaining -= size
    _common.resize(remaining)


_NO_ENTRY: tuple[Any, int] = (None, 0)

_lock = RLock()
_budget = DEFAULT_BUDGET
_common = _CommonPool(DEFAULT_BUDGET)
_shares: dict[_Pool | NumberCache, float] = {}

if sys.platform != "win32":
    # A fork waits for the lock. Otherwise the child could inherit it held by a thread that the child does not have.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
