"""The whole pipeline: bind, plan, summarise, render, recount, log."""

from __future__ import annotations

import inspect
from collections.abc import Generator, Mapping, MutableMapping
from contextlib import closing
from typing import Any

from assembler import log
from assembler.checks import current_spec
from assembler.context import Context
from assembler.errors import ContextOverflowError, InputError
from assembler.items import Shed
from assembler.pipeline import overflow
from assembler.pipeline.account import account, is_news
from assembler.pipeline.material import Material
from assembler.pipeline.summaries import Question, Summariser, Summarize, Wait
from assembler.shedding.note import body_room, note
from assembler.spec import Spec, SpecSource


def assemble(
    spec: SpecSource | Spec,
    inputs: Mapping[str, Any] | None = None,
    *,
    summarize: Summarize | None = None,
    summaries: MutableMapping[str, str] | None = None,
) -> Context:
    """Fit the inputs into a request, as the spec says.

    `spec` is a path, a mapping or a compiled Spec. `summarize(previous, messages, max_tokens)` writes the summary of
    shed history in place of the built-in digest, and `summaries` keeps what it wrote.

    Raises SpecError, InputError, or ContextOverflowError when protected content does not fit.
    """
    with closing(_run(current_spec(spec), inputs, summarize, summaries, loop=None)) as run:
        need = _resume(run, None)
        while not isinstance(need, Context):
            answer = need.landed.result() if isinstance(need, Wait) else _ask(summarize, need)
            if inspect.isawaitable(answer):
                if inspect.iscoroutine(answer):
                    answer.close()
                raise InputError("`summarize` is async. Call `await assemble_async(...)`, or pass a plain function.")
            need = _resume(run, answer)
    return need


async def assemble_async(
    spec: SpecSource | Spec,
    inputs: Mapping[str, Any] | None = None,
    *,
    summarize: Summarize | None = None,
    summaries: MutableMapping[str, str] | None = None,
) -> Context:
    """The same as `assemble`, with a `summarize` that may be async."""
    import asyncio

    with closing(_run(current_spec(spec), inputs, summarize, summaries, loop=asyncio.get_running_loop())) as run:
        need = _resume(run, None)
        while not isinstance(need, Context):
            answer = asyncio.wrap_future(need.landed) if isinstance(need, Wait) else _ask(summarize, need)
            if inspect.isawaitable(answer):
                try:
                    answer = await answer
                except Exception as error:
                    answer = error
            need = _resume(run, answer)
    return need


def _run(
    spec: Spec,
    inputs: Mapping[str, Any] | None,
    summarize: Summarize | None,
    store: MutableMapping[str, str] | None,
    *,
    loop: object,
) -> Generator[Question | Wait, object, Context]:
    """Yields each question for the summariser, so that sync and async callers share every line of it."""
    if summarize is not None and not callable(summarize):
        raise InputError("`summarize` is not callable. Pass a function of (previous, messages, max_tokens).")
    if store is not None and not (hasattr(store, "get") and hasattr(store, "__setitem__")):
        raise InputError(f"`summaries` is a {type(store).__name__}. Pass a mutable mapping, such as a dict.")
    mishaps: list[Shed] = []
    try:
        material = Material(spec, inputs)
        for tools, plan in material.plans():
            history, step, text = plan.history, plan.history.fold.step, plan.history.marker
            if step and history.note_room:
                summary, editor, most = None, material.editor, body_room(history.note_room)
                if summarize and step.spans:
                    writer = material.writer
                    summariser = Summariser(summarize, store, step=step, max_tokens=most, editor=editor, writer=writer)
                    summary = yield from summariser.summary(loop=loop)
                    mishaps += summariser.records
                text = note(step, editor, history.note_room, summary)
            layout = material.layout(plan, text)
            material.writer.check_ending(layout.turns, layout.system)
            request, tokens = material.writer.request(layout, tools)
            if tokens <= plan.goal:
                break
        else:
            raise overflow.of_request(spec, material.bound, material.count, tools, plan, tokens)
    except ContextOverflowError as error:
        log.overflow(spec, inputs or {}, error)
        raise
    context = account(material, tools, plan, layout, text, request, tokens, mishaps)
    log.assembled(context, material.bound.values, bool(mishaps) or is_news(material, tools, plan))
    return context


def _resume(run: Generator[Question | Wait, object, Context], answer: object) -> Question | Wait | Context:
    try:
        return run.send(answer)
    except StopIteration as done:
        context: Context = done.value
        return context


def _ask(summarize: Summarize | None, question: Question) -> object:
    try:
        return summarize(*question) if summarize else None
    except Exception as error:  # the digest stands in, and the shed log says so
        return error
