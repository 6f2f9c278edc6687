"""The whole pipeline: bind, plan, summarise, render, recount, log."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Generator, Mapping, MutableMapping, Sequence
from contextlib import closing
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any

from assembler import log, overflow
from assembler.account import account, is_news
from assembler.context import Context
from assembler.errors import ContextOverflowError, InputError
from assembler.material import Material
from assembler.plan.note import body_room, note
from assembler.spec import current_spec
from assembler.summaries import Question, Summariser, Summarize, Wait
from assembler.values.shed import Shed
from assembler.values.spec import Spec, SpecSource


@dataclass(frozen=True)
class Assembler:
    """A spec with its plug-ins."""

    spec: SpecSource
    _: KW_ONLY
    summarize: Summarize | None = None
    summaries: MutableMapping[str, str] | None = None
    rank: Callable[[str, Sequence[str]], Sequence[float]] | None = None
    reduce: Callable[[Any, int], str | None] | None = None

    def __post_init__(self) -> None:
        self.compiled()

    @classmethod
    def of(cls, source: SpecSource | Assembler, **plugins: Any) -> Assembler:
        """An assembler for a spec or for another assembler, with any plug-ins that are not None laid over its own."""
        given = {name: plugin for name, plugin in plugins.items() if plugin is not None}
        return replace(source, **given) if isinstance(source, Assembler) else cls(source, **given)

    def compiled(self) -> Spec:
        """The spec as it is now."""
        return current_spec(self.spec)

    def assemble(self, inputs: Mapping[str, Any] | None = None) -> Context:
        return assemble(self.spec, inputs, summarize=self.summarize, summaries=self.summaries)

    async def assemble_async(self, inputs: Mapping[str, Any] | None = None) -> Context:
        return await assemble_async(self.spec, inputs, summarize=self.summarize, summaries=self.summaries)

    def preview(self, inputs: Mapping[str, Any] | None = None) -> Context:
        """A context that is only looked at: no summariser is called, and nothing is logged."""
        return trial(self.compiled(), inputs or {})


def trial(spec: Spec, inputs: Mapping[str, Any]) -> Context:
    with log.muted():
        return assemble(spec, inputs)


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
