"""The whole pipeline: bind, plan, summarise, render, recount, log."""

from __future__ import annotations

import inspect
from collections.abc import Generator, Mapping, MutableMapping
from typing import Any

from assembler import log
from assembler.checks import current_spec
from assembler.context import Context, TierUse
from assembler.errors import ContextOverflowError, InputError
from assembler.items import Layout, Shed
from assembler.planning import Material
from assembler.providers.dialect import Wire
from assembler.providers.tools import Toolset
from assembler.shedding.ladder import Plan
from assembler.shedding.note import body_room, note
from assembler.spec import Spec, SpecSource
from assembler.summaries import Question, Summariser, Summarize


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
    run = _run(current_spec(spec), inputs, summarize, summaries)
    answer: object = None
    while not isinstance(step := _resume(run, answer), Context):
        answer = _ask(summarize, step)
        if inspect.isawaitable(answer):
            getattr(answer, "close", int)()
            raise InputError("`summarize` is async. Call `await assemble_async(...)`, or pass a plain function.")
    return step


async def assemble_async(
    spec: SpecSource | Spec,
    inputs: Mapping[str, Any] | None = None,
    *,
    summarize: Summarize | None = None,
    summaries: MutableMapping[str, str] | None = None,
) -> Context:
    """The same as `assemble`, with a `summarize` that may be async."""
    run = _run(current_spec(spec), inputs, summarize, summaries)
    answer: object = None
    while not isinstance(step := _resume(run, answer), Context):
        try:
            answer = await answer if inspect.isawaitable(answer := _ask(summarize, step)) else answer
        except Exception as error:
            answer = error
    return step


def _run(
    spec: Spec, inputs: Mapping[str, Any] | None, summarize: Summarize | None, store: MutableMapping[str, str] | None
) -> Generator[Question, object, Context]:
    """Yields each question for the summariser, so that sync and async callers share every line of it."""
    if summarize is not None and not callable(summarize):
        raise InputError("`summarize` is not callable. Pass a function of (previous, messages, max_tokens).")
    mishaps: list[Shed] = []
    try:
        material = Material(spec, inputs)
        for tools, plan in material.plans():
            history, step, text = plan.history, plan.history.fold.step, plan.history.marker
            if step and history.note_room:
                summary, editor, most = None, material.editor, body_room(history.note_room)
                if summarize and step.spans:
                    summary = yield from Summariser(summarize, store).summary(
                        step, most, editor, material.writer, mishaps
                    )
                text = note(step, editor, history.note_room, summary)
            layout = material.layout(plan, text)
            material.writer.check_ending(layout.turns, layout.system)
            request, tokens = material.writer.request(layout, tools)
            if tokens <= plan.goal:
                break
        else:
            raise material.overflow(tools, plan, tokens)
    except ContextOverflowError as error:
        log.overflow(spec, inputs or {}, error)
        raise
    context, is_news = _context(material, tools, plan, layout, text, request, tokens, mishaps)
    log.assembled(context, material.bound.values, is_news)
    return context


def _context(
    material: Material,
    tools: Toolset,
    plan: Plan,
    layout: Layout,
    note: str,
    request: Wire,
    tokens: int,
    mishaps: list[Shed],
) -> tuple[Context, bool]:
    """The result, and whether it shed anything but what earlier turns and the spec itself already had."""
    spec, past, history, bound = material.spec, material.history, plan.history, material.bound
    shown = [each for name in ("skills", "retrieved", "background") for each in plan.tiers[name]]
    content = [record for each in shown if each.action and (record := each.shed)]
    shed = (*tools.shed, *bound.shed, *content, *past.repairs, *history.fold.gone, *history.edits, *mishaps)

    budgets = {name: tier.budget.ceiling for name, tier in spec.tiers.items()}
    sizes = {name: (size, size) for name, size in material.protected.items()}
    for name, tier in plan.tiers.items():
        sizes[name] = sum([each.tokens for each in tier]), sum([each.tokens_before for each in tier])
    kept = sum([sent.tokens for sent in history.sent])
    sizes["history"] = (
        kept + (material.writer.meter.message(material.writer.dialect.say(note)) if note else 0),
        sum([unit.tokens for unit in past.units]),
    )
    tiers = {name: TierUse(*sizes[name], ceiling) for name, ceiling in budgets.items()}
    saved = sum([record.tokens_before - record.tokens_after for record in tools.shed])
    tiers["tools"] = TierUse(tools.tokens, tools.tokens + saved, spec.tools.ceiling)

    replied = next((at for at in reversed(range(len(past.units))) if past.units[at].role == "assistant"), 0)
    newest = tuple(message.id for unit in past.units[replied:] for message in unit.messages)
    is_news = bool(
        tools.shed
        or bound.shed
        or mishaps
        or any(not each.item.cited or not each.text for each in shown if each.action)
        or (history.fold.step and plan.first_fold)
        or history.fold.changed > replied
        or any(record.id.startswith(newest) for record in (*past.repairs[-1:], *history.edits[-1:]))
    )
    step = history.fold.step.number if history.fold.step else 0
    parts = (
        bound.items["system"] + bound.items["task"],
        shown,
        past.settled + past.units,
        tools,
        bound.excluded,
        bound.memories,
    )
    return Context(request, tokens, tiers, shed, step, spec, layout, *parts), is_news


def _resume(run: Generator[Question, object, Context], answer: object) -> Question | Context:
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
