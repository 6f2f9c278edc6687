"""What the calls in a log cost. A line holds hashes of its request's prefixes, from which cache hits are worked out."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from datetime import datetime
from typing import Any

from cachetools import TLRUCache

from assembler.debug.cache.costs import Bill, bill_for
from assembler.debug.record import Record
from assembler.tokens import find_model

_MAX_PREFIXES = 1_000_000
_USUAL_LIFETIME = 300  # In seconds. It is the least that providers keep a prefix for.
_UNIT_SECONDS = {"m": 60, "h": 3600}


class LogBiller:
    """Bills a log's requests in order. All share one cache, as the calls of one account do."""

    def __init__(self) -> None:
        self._now = 0.0
        self._lifetimes: TLRUCache[str, int] = TLRUCache(
            _MAX_PREFIXES, ttu=lambda _, lifetime, now: now + lifetime, timer=lambda: self._now
        )

    def bill(self, record: Record) -> Bill:
        """The bill for one request. A line that says nothing of the cache is billed at the plain price."""
        model = find_model(record["model"])
        cache = record.get("cache")
        if not cache or not cache["kept"]:
            return bill_for(model, record["tokens"])
        with suppress(ValueError):  # A line with no readable time takes that of the line before.
            self._now = max(self._now, datetime.fromisoformat(record.get("time", "")).timestamp())

        sizes = cache["searched"] | cache["kept"]
        hits = [prefix for prefix in sizes if prefix in self._lifetimes]
        read = max((sizes[prefix] for prefix in hits), default=0)
        written = max(cache["kept"].values()) - read
        self._lifetimes.update(dict.fromkeys([*hits, *cache["kept"]], _seconds(cache["ttl"])))
        return bill_for(model, record["tokens"], read=read, written=written, write_price=cache["write_price"])


class Spending:
    """The sum of some requests' bills, and what is not known of them."""

    def __init__(self) -> None:
        self.requests = 0
        self.tokens = 0
        self.cached = 0
        self.dollars = 0.0
        self.unpriced: Counter[str] = Counter()  # requests, by model
        self.cache_unknown = 0  # requests

    def add(self, record: Record, bill: Bill) -> None:
        """Count one request."""
        self.requests += 1
        self.tokens += bill.tokens
        self.cached += bill.cached
        if bill.dollars is None:
            self.unpriced[record["model"]] += 1
        else:
            self.dollars += bill.dollars
        # The table gives a model of no known family no cache, which does not show that its server has none.
        if "cache" not in record or not find_model(record["model"]).known:
            self.cache_unknown += 1

    def summary(self) -> dict[str, Any]:
        """The sums as plain data. A sum is None if it is known for none of the requests."""
        has_no_price = 0 < self.requests == self.unpriced.total()
        has_no_cache = 0 < self.requests == self.cache_unknown
        return {
            "requests": self.requests,
            "tokens": self.tokens,
            "cached": None if has_no_cache else self.cached,
            "dollars": None if has_no_price else round(self.dollars, 8),
            "unpriced": dict(self.unpriced),
            "cache_unknown": self.cache_unknown,
        }


def _seconds(ttl: str | None) -> int:
    """The length of a lifetime such as `5m` or `1h`."""
    if ttl and ttl[:-1].isdecimal() and ttl[-1] in _UNIT_SECONDS:
        return int(ttl[:-1]) * _UNIT_SECONDS[ttl[-1]]
    return _USUAL_LIFETIME
