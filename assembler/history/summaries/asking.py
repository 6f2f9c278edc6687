"""Asks the caller's summariser. A call is a generator that yields what it needs, so sync and async share all the rest.

Identical requests in flight wait for one another, so that a summary is paid for once.
"""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Generator, Hashable
from concurrent.futures import Future
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

from assembler.errors import InputError
from assembler.values.messages import Wire

Summarize = Callable[[str, list[Any], int], str | Awaitable[str]]

_flights: dict[Hashable, Future[None]] = {}

T = TypeVar("T")


class SummaryRequest(NamedTuple):
    """The arguments of one call to the caller's function."""

    previous: str
    messages: list[Wire]
    max_tokens: int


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


Run = Generator[SummaryRequest | Wait, object, T]
"""Yields what it needs, is sent what the summariser returned or raised, and returns its result."""


def run_sync(run: Run[T], summarize: Summarize | None) -> T:
    """Take a run to its end in this thread."""
    with closing(run):
        answer = None
        while True:
            try:
                need = run.send(answer)
            except StopIteration as finished:
                result: T = finished.value
                return result
            answer = need.landed.result() if isinstance(need, Wait) else _ask(summarize, need)
            if inspect.iscoroutine(answer):
                answer.close()
            if inspect.isawaitable(answer):
                raise InputError("`summarize` is async. Call `await assemble_async(...)`, or pass a plain function.")


async def run_async(run: Run[T], summarize: Summarize | None) -> T:
    """Take a run to its end in this task."""
    with closing(run):
        answer = None
        while True:
            try:
                need = run.send(answer)
            except StopIteration as finished:
                result: T = finished.value
                return result
            answer = await _answer(summarize, need)


async def _answer(summarize: Summarize | None, need: SummaryRequest | Wait) -> object:
    import asyncio

    if isinstance(need, Wait):
        await asyncio.wrap_future(need.landed)
        return None
    answer = _ask(summarize, need)
    if not inspect.isawaitable(answer):
        return answer
    try:
        return await answer
    except Exception as error:
        return error


def _ask(summarize: Summarize | None, question: SummaryRequest) -> object:
    assert summarize
    try:
        return summarize(*question)
    except Exception as error:
        # The run decides what stands in for the summary, and logs it.
        return error
