"""Runs a generator that yields questions for the summariser, so that sync and async callers share all the rest."""

from __future__ import annotations

import inspect
from collections.abc import Generator
from contextlib import closing
from typing import TypeVar

from assembler.errors import InputError
from assembler.history.summaries.flights import Wait
from assembler.history.summaries.rolling import Question, Summarize

T = TypeVar("T")

Run = Generator[Question | Wait, object, T]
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


async def _answer(summarize: Summarize | None, need: Question | Wait) -> object:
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


def _ask(summarize: Summarize | None, question: Question) -> object:
    assert summarize
    try:
        return summarize(*question)
    except Exception as error:
        # The run decides what stands in for the summary, and logs it.
        return error
