"""Keeps work off the event loop. An async call is the sync call in a thread, which hands awaitables back to its task.

Threads that compute at once gain nothing under the interpreter's lock, and the loop would have to queue behind each of
them. So a loop's calls take turns, and a call gives up its turn while it waits.
"""

from __future__ import annotations

import inspect
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar
from weakref import WeakValueDictionary

from assembler.errors import InputError

if TYPE_CHECKING:  # A sync program does not pay for the import.
    import asyncio

P = ParamSpec("P")
T = TypeVar("T")

# A call that has had its turn for this long goes on beside the others, so that it does not hold them all up.
_TURN_SECONDS = 0.25
_MOST_AT_ONCE = 3


class _Turns:
    """Who may compute, among the calls of one event loop."""

    def __init__(self) -> None:
        import asyncio

        self.at_once = asyncio.Semaphore(_MOST_AT_ONCE)
        self.turn = asyncio.Semaphore()


_turns: WeakValueDictionary[asyncio.AbstractEventLoop, _Turns] = WeakValueDictionary()


class _Abandoned(BaseException):
    """Unwinds a thread whose task was cancelled. Nothing may take it for the failure of a plug-in."""


class _Call:
    """One async call: a thread that does the work, and the task that awaits things for it."""

    def __init__(self) -> None:
        import asyncio

        self.loop = asyncio.get_running_loop()
        self._turns = _turns.setdefault(self.loop, _Turns())
        self._held = ExitStack()
        self._errands: asyncio.Queue[tuple[Awaitable[Any], Future[Any]] | None] = asyncio.Queue()
        self.ended: Future[Any] = Future()

    async def run(self, work: Callable[[], T]) -> T:
        """In the task: start the work, and run its errands until it is done."""
        outcome: Future[T] = Future()
        try:
            await self.take_turn()
            # A pool could fill up with calls that wait, and the loop needs its own to look up hosts.
            arguments = self._work, work, outcome
            threading.Thread(target=copy_context().run, args=arguments, name="assembler", daemon=True).start()
            while errand := await self._errands.get():
                awaitable, reply = errand
                try:
                    reply.set_result(await awaitable)
                except Exception as error:
                    reply.set_exception(error)
            return outcome.result()
        finally:
            self.give_up_turn()
            self.ended.set_result(None)

    async def take_turn(self) -> None:
        """In the task: wait until this call may compute."""
        await self._turns.at_once.acquire()
        self._held.callback(self._turns.at_once.release)
        await self._turns.turn.acquire()
        # A stack releases only once, whether the time or the work ends first.
        turn = self._held.enter_context(ExitStack())
        turn.callback(self._turns.turn.release)
        turn.callback(self.loop.call_later(_TURN_SECONDS, turn.close).cancel)

    def give_up_turn(self) -> None:
        """On the loop: let the next call compute."""
        self._held.close()

    def awaited(self, awaitable: Awaitable[T]) -> T:
        """In the thread: have the task await something."""
        reply: Future[T] = Future()
        self.post(self._errands.put_nowait, (awaitable, reply))
        wait([reply, self.ended], return_when=FIRST_COMPLETED)
        if reply.done():
            return reply.result()
        _discard(awaitable)
        raise _Abandoned

    def post(self, callback: Callable[..., object], *arguments: object) -> None:
        """In the thread: have the loop call something. After a cancellation, the loop may have closed."""
        with suppress(RuntimeError):
            self.loop.call_soon_threadsafe(callback, *arguments)

    def _work(self, work: Callable[[], T], outcome: Future[T]) -> None:
        _thread.call = self
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)
        self.post(self._errands.put_nowait, None)


class _ThreadState(threading.local):
    call: _Call | None = None


_thread = _ThreadState()


async def off_loop(work: Callable[P, T], /, *arguments: P.args, **keywords: P.kwargs) -> T:
    """Run a function in a thread, with the caller's context variables. If cancelled, it stops at its next wait."""
    return await _Call().run(partial(work, *arguments, **keywords))


def calling_loop() -> object:
    """The event loop that this thread works for, or None in a sync call."""
    return _thread.call.loop if _thread.call else None


@contextmanager
def waiting() -> Iterator[None]:
    """Let the loop's other calls compute while this one waits for something else."""
    call = _thread.call
    if call is None:
        yield
        return
    if call.ended.done():
        raise _Abandoned
    call.post(call.give_up_turn)
    # A plug-in may make a call of its own, which is then a plain sync one.
    _thread.call = None
    try:
        yield
    finally:
        _thread.call = call
        # What the wait brought may have been paid for, so even a cancelled call goes on to store it.
        with suppress(_Abandoned):
            call.awaited(call.take_turn())


def ask(name: str, plugin: Callable[..., object], *arguments: object) -> object:
    """What a plain or async plug-in returned, or else the exception that it raised."""
    call = _thread.call
    with waiting():
        try:
            answer = plugin(*arguments)
            if call and inspect.isawaitable(answer):
                return call.awaited(answer)
        except Exception as error:
            return error
    if inspect.isawaitable(answer):
        _discard(answer)
        raise InputError(f"`{name}` is async. Use `assemble_async` and `answer_async`, or pass a plain function.")
    return answer


def _discard(awaitable: Awaitable[Any]) -> None:
    if inspect.iscoroutine(awaitable):
        awaitable.close()  # Otherwise Python warns that it was never awaited.
