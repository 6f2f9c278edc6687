"""Where summaries are kept, each under the messages that it covers and nothing that a change of budget would move."""

from __future__ import annotations

import hashlib
import json
import logging
import os
from collections.abc import Awaitable, Callable, Collection, Hashable, Iterator, MutableMapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from assembler.caches import Cache
from assembler.offloop import calling_loop, waiting
from assembler.plugins import Scope
from assembler.values.messages import Unit
from assembler.values.plain import mend

Summarize = Callable[[str, list[Any], int], str | Awaitable[str]]

logger = logging.getLogger("assembler")

# Entries under format 1 may hold another conversation's data. No key of theirs can be made, so none is ever served.
_KEY_FORMAT = 2
# A summary costs a call to a model, so histories must not push it out.
_in_process: Cache[str] = Cache(share=1 / 8)
# The scope that last paid for each summary. It holds no answer, and serves only to explain a second payment.
_payers: Cache[Scope] = Cache()
_flights: dict[Hashable, Future[None]] = {}


class Coverage(NamedTuple):
    """The shed units before `end`, apart from those that are `skipped`."""

    digest: bytes
    end: int
    skipped: tuple[int, ...] = ()

    @property
    def size(self) -> int:
        """How many units it covers."""
        return self.end - len(self.skipped)

    def rest(self, total: int) -> list[int]:
        """The places of the shed units that it does not cover, in order."""
        return [*self.skipped, *range(self.end, total)]


NOTHING = Coverage(digest=b"", end=0)


def fingerprint(unit: Unit) -> bytes:
    """A hash of a unit's messages, which is the same in every process."""
    wires: list[object] = [message.native for message in unit.messages]
    # A result reaches the summariser as it was cut, and the cut follows a question that may not be among the shed.
    wires += [result.question for message in unit.messages for result in message.results if result.question]
    return hashlib.sha256(json.dumps(wires, sort_keys=True, default=bytes.hex).encode()).digest()


def extended(digest: bytes, fingerprints: Sequence[bytes]) -> bytes:
    """The digest of what `digest` covers, followed by further units."""
    for unit_fingerprint in fingerprints:
        digest = hashlib.sha256(digest + unit_fingerprint).digest()
    return digest


def coverage_of(places: Collection[int], fingerprints: Sequence[bytes]) -> Coverage:
    """The coverage of the shed units at these places."""
    end = max(places, default=-1) + 1
    digest = extended(b"", [fingerprints[place] for place in sorted(places)])
    return Coverage(digest, end, skipped=tuple(place for place in range(end) if place not in places))


def under_any_budget(units: Sequence[Unit], fingerprints: Sequence[bytes]) -> list[Coverage]:
    """The parts of the shed units that a step is likely to have summarised under some other budget.

    A step sheds the oldest units, but may hold back the latest user message or the latest reply among them.
    """
    whole = NOTHING
    holding: dict[bool, Coverage] = {}  # by whether the unit that is held back is the user's
    found = []
    for place, unit in enumerate(units):
        other = holding.get(not unit.has_user)
        if other:
            other = other._replace(digest=extended(other.digest, [fingerprints[place]]), end=place + 1)
            holding[not unit.has_user] = other
            found.append(other)
        holding[unit.has_user] = Coverage(whole.digest, end=place + 1, skipped=(place,))
        whole = Coverage(extended(whole.digest, [fingerprints[place]]), end=place + 1)
        found.append(whole)
    return found


class Store:
    """One summariser's entries, for one call. A fault of the caller's mapping is logged, and never raised."""

    def __init__(self, summarize: Summarize, mapping: MutableMapping[str, Any] | None, scope: Scope) -> None:
        self.summarize = summarize
        self._mapping = mapping
        self._name = _name_of(summarize)
        self._scope = scope
        self._has_warned = False
        self.faults: list[str] = []

    @contextmanager
    def writing(self, digest: bytes) -> Iterator[None]:
        """Wait until no other call in flight is writing this entry, so that a summary is paid for once."""
        # The caller's mapping is theirs to scope.
        place = self._scope if self._mapping is None else (id(self._mapping), self._name)
        # Another event loop may be stopped or blocked by this very call, so each loop has flights of its own.
        # So has each process, because a forked child inherits the flights but not the threads that would land them.
        key = place, digest, calling_loop(), os.getpid()
        mine: Future[None] = Future()
        while (holder := _flights.setdefault(key, mine)) is not mine:
            with waiting():
                holder.result()
        try:
            yield
        finally:
            _flights.pop(key).set_result(None)

    def get(self, digest: bytes) -> str | None:
        """The entry for what a digest covers, if there is one."""
        text = self._read(digest)
        if text is None:
            return _in_process.get((self._scope, digest))
        return text

    def add(self, digest: bytes, text: str) -> str:
        """Store a text, unless there is one: requests already sent have used that. Returns the one that stands."""
        existing = self.get(digest)
        if existing is not None:
            return existing
        if not self._write(digest, text):
            # What a full store refuses is kept here, or every turn would pay for it again.
            _in_process.put((self._scope, digest), text, 2 * len(text))
        self._note_payment(digest)
        return text

    def _note_payment(self, digest: bytes) -> None:
        """Warn, once a call, if the summariser has been asked the same before, or is sure to be again."""
        payer = _payers.get((self._name, digest))
        _payers.put((self._name, digest), self._scope, size=len(self._name) + len(self._scope.labels))
        is_lost = self._mapping is None and self.get(digest) is None
        if (payer or is_lost) and not self._has_warned:
            self._has_warned = True
            logger.warning("The same summary is paid for more than once, because %s.", self._why_unshared(payer))

    def _why_unshared(self, payer: Scope | None) -> str:
        if self._mapping is not None:
            return "`summaries` did not hold it. Pass the same store on each turn of a conversation"
        if payer is None or payer == self._scope:
            return "the caches have no room for it. Raise their budget, or pass `summaries`"
        if payer.owner is self._scope.owner:
            return "calls with different `labels` share none. Keep a conversation's labels fixed, or pass `summaries`"
        return "Assemblers share none, and each `assemble()` builds its own. Keep one Assembler, or pass `summaries`"

    def _key(self, digest: bytes) -> str:
        return hashlib.sha256(f"{_KEY_FORMAT} {self._name} ".encode() + digest).hexdigest()

    def _read(self, digest: bytes) -> str | None:
        if self._mapping is None:
            return None
        try:
            entry = self._mapping.get(self._key(digest))
            if isinstance(entry, bytes):
                entry = entry.decode()
        except Exception as error:
            self._report(f"could not be read ({type(error).__name__})")
            return None
        if entry is None:
            return None
        if not isinstance(entry, str) or not entry.strip() or mend(entry) != entry:
            self._report("held an entry that is not a summary")
            return None
        return entry

    def _write(self, digest: bytes, text: str) -> bool:
        if self._mapping is None:
            return False
        try:
            self._mapping[self._key(digest)] = text
        except Exception as error:
            self._report(f"could not be written ({type(error).__name__})")
            return False
        return True

    def _report(self, fault: str) -> None:
        if fault not in self.faults:
            self.faults.append(fault)
            logger.error("The store of summaries %s. Check that it is open, writable and holds only summaries.", fault)


def _name_of(function: Any) -> str:
    """A name that is the same in every process, for the keys of a store that outlives this one."""
    while isinstance(function, partial):
        function = function.func
    name = getattr(function, "__qualname__", type(function).__qualname__)
    if name.endswith("<lambda>"):
        # All lambdas share a name, so their line tells them apart.
        name += f":{function.__code__.co_firstlineno}"
    return f"{getattr(function, '__module__', '')}.{name}"
