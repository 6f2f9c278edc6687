"""A lock for each summary in the making, so that identical calls in flight pay for it once."""

from __future__ import annotations

from collections.abc import Generator, Hashable
from concurrent.futures import Future
from typing import NamedTuple

_flights: dict[Hashable, Future[None]] = {}


class Wait(NamedTuple):
    """Work elsewhere, such as another call writing the same summary. Threads and tasks wait in their own ways."""

    landed: Future[None]


def take_off(key: Hashable) -> Generator[Wait, object, None]:
    """Wait until no other call holds the key, and then hold it until `land`."""
    mine: Future[None] = Future()
    # A running future cannot be cancelled, so a waiter that gives up does not disturb the others.
    mine.set_running_or_notify_cancel()
    while True:
        holder = _flights.setdefault(key, mine)
        if holder is mine:
            return
        yield Wait(holder)


def land(key: Hashable) -> None:
    """Give the key up, and wake those who wait for it."""
    _flights.pop(key).set_result(None)
