"""All that the library remembers between calls, under one budget in bytes.

The budget is split into pools. A cache that reserves a share has a pool to itself, so that nothing else can push its
values out. All other caches share the rest, and there the least recently used value goes first.

Only the latest conversation may pass the budget. Its call held all of it anyway, and the next turn would otherwise read
it again from its start. It takes its room from the common pool, but leaves enough for all else that its turns need.
"""

from __future__ import annotations

import functools
import gc
import os
import sys
import weakref
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from operator import itemgetter
from threading import RLock
from types import ModuleType
from typing import Any, Generic, NamedTuple, TypeVar, cast

from cachetools import LRUCache

from assembler.errors import AssemblerError

__all__ = ["clear", "set_budget", "used"]

V = TypeVar("V")
F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_BUDGET = 256 * 2**20

_LEAST_COMMON_SHARE = 1 / 4  # of the common pool, which is left to it however large the latest conversation is

# What the tables spend on one entry with a small key, measured with tracemalloc when they have the most slack.
_ENTRY_BYTES = 600
_NUMBER_BYTES = 140


def set_budget(size: int) -> None:
    """Let the caches hold `size` bytes, or more if the latest conversation needs it. With 0, they hold nothing."""
    global _budget
    if isinstance(size, bool) or not isinstance(size, int) or size < 0:
        raise AssemblerError(
            f"The budget of the caches cannot be {size!r}. "
            "Pass a whole number of bytes, such as 64 * 2**20 for 64 MiB, or 0 to remember nothing."
        )
    with _lock:
        _budget = size
        _latest.clear()
        _common.lent = 0
        _divide_budget()


def clear() -> None:
    """Forget everything, including the summaries that have no store of their own."""
    with _lock:
        _common.clear()
        _latest.clear()
        for pool in _shares:
            pool.clear()


def used() -> int:
    """The bytes that the caches hold."""
    with _lock:
        return _common.used() + _common.lent + sum(pool.used() for pool in _shares)


class Cache(Generic[V]):
    """One kind of remembered value. `share` is a fraction of the budget that is reserved for this kind alone."""

    def __init__(self, *, share: float = 0) -> None:
        self._pool = _common
        if share:
            self._pool = _Pool(0)
            _reserve(self._pool, share)

    def get(self, key: Hashable) -> V | None:
        """The value under a key, if it is still held."""
        with _lock:
            value: V | None = self._pool.entries.get((self, key), _NO_ENTRY)[0]
        return value

    def put(self, key: Hashable, value: V, size: int) -> V:
        """Keep a value, where `size` is all the bytes that it and its key keep alive. Returns the value."""
        with _lock:
            self._pool.put((self, key), value, size + _ENTRY_BYTES)
        return value

    def take(self, key: Hashable) -> V | None:
        """Remove a value and hand it over, so that one thread may change it."""
        with _lock:
            value: V | None = self._pool.entries.pop((self, key), _NO_ENTRY)[0]
        return value


class LatestCache(Cache[V]):
    """A cache whose latest value stays until the next is put, even if the budget has no room for it."""

    def get(self, key: Hashable) -> V | None:
        """The value under a key, if it is still held."""
        with _lock:
            latest = _latest.get(self)
            if latest and latest.key == key:
                return cast(V, latest.value)
            return super().get(key)

    def put(self, key: Hashable, value: V, size: int) -> V:
        """Keep a value, where `size` is all the bytes that it and its key keep alive. Returns the value."""
        with _lock:
            self.take(key)
            previous = self._release()
            if _budget:
                _latest[self] = _Latest(key, value, size)
                _common.lend(size + _ENTRY_BYTES)
            if previous:
                super().put(previous.key, previous.value, previous.size)
        return value

    def take(self, key: Hashable) -> V | None:
        """Remove a value and hand it over, so that one thread may change it."""
        with _lock:
            latest = _latest.get(self)
            if latest and latest.key == key:
                self._release()
                return cast(V, latest.value)
            return super().take(key)

    def _release(self) -> _Latest | None:
        latest = _latest.pop(self, None)
        if latest:
            _common.lent -= latest.size + _ENTRY_BYTES
        return latest


class _Latest(NamedTuple):
    key: Hashable
    value: Any
    size: int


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


def per_spec(function: F) -> F:
    """Remember what a function derives from a Spec, which is its first argument, without keeping the Spec alive.

    Any other arguments are positional and hashable. The result is shared, so nobody may change it.
    """
    results: Cache[Any] = Cache()

    @functools.wraps(function)
    def remembered(spec: object, *arguments: Hashable) -> Any:
        # A dead reference equals no other, so the results for a Spec that is gone are never served, and age out.
        key = (weakref.ref(spec), arguments)
        result = results.get(key)
        if result is None:
            result = function(spec, *arguments)
            results.put(key, result, size=footprint(key, result))
        return result

    return cast(F, remembered)


def footprint(*values: object) -> int:
    """The bytes that some values keep alive. Modules, classes and other callables are the program's, and are free."""
    size = 0
    seen: set[int] = set()
    level = list(values)
    # It goes a level at a time, so that each built-in is called once for many values.
    while level:
        unseen = []
        keys: list[object] = []
        for value in level:
            identity = id(value)
            if identity in seen:
                continue
            seen.add(identity)
            if type(value) is str:
                size += value.__sizeof__()
            elif not callable(value) and not isinstance(value, ModuleType):
                unseen.append(value)
                if isinstance(value, dict):
                    # The collector does not report keys that are strings.
                    keys += value
        size += sum(map(sys.getsizeof, unseen))
        level = gc.get_referents(*unseen) + keys
    return size


class _Pool:
    """A part of the budget, and the (value, size) entries in it. Whoever uses it holds the lock."""

    def __init__(self, size: int) -> None:
        self.entries = _empty_entries(size)
        self.lent = 0  # to the latest values, which are kept apart so that nothing pushes them out

    def put(self, key: Hashable, value: object, size: int) -> None:
        # Even if this value is too large to keep, the one that it replaces must not be served in its place.
        self.entries.pop(key, None)
        if size <= self._room():
            self.entries[key] = (value, size)
            self._trim()

    def lend(self, size: int) -> None:
        """Give up room to a value that is kept elsewhere."""
        self.lent += size
        self._trim()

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
        self.lent = 0

    def used(self) -> int:
        return int(self.entries.currsize)

    def _room(self) -> float:
        size = self.entries.maxsize
        return max(size - self.lent, size * _LEAST_COMMON_SHARE)

    def _trim(self) -> None:
        while self.entries.currsize > self._room():
            self.entries.popitem()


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
_common = _Pool(DEFAULT_BUDGET)
_latest: dict[LatestCache[Any], _Latest] = {}
_shares: dict[_Pool | NumberCache, float] = {}

if sys.platform != "win32":
    # A fork waits for the lock. Otherwise the child could inherit it held by a thread that the child does not have.
    os.register_at_fork(before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release)
