"""One call, stage by stage: read the sources, plan, summarise, write, recount, and log."""

from __future__ import annotations

import copy
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from assembler import shed_log, tracing
from assembler.context import Context, Invocation
from assembler.errors import ContextOverflowError, InputError
from assembler.history.note import Note
from assembler.history.summaries import Store, Summarize
from assembler.offloop import ask, off_loop
from assembler.plan import account, overflow
from assembler.plan.ladder import Plan
from assembler.plan.lower_limit import limited
from assembler.plan.request_planner import Planner
from assembler.plugins import Rank, Ranker, RankError, Reduce, Reducer, Scope
from assembler.providers.writer import RequestWriter
from assembler.sources import Content, read_content
from assembler.spec import current_spec
from assembler.spec.per_call import with_request
from assembler.values.layout import Layout
from assembler.values.messages import Wire
from assembler.values.plain import plain
from assembler.values.shed import Shed
from assembler.values.spec import Spec, SpecSource

Inputs = Mapping[str, Any] | None
Request = Mapping[str, Any] | None
Labels = Mapping[str, str | int] | None

_SIGNATURES = {"summarize": "previous, messages, max_tokens", "rank": "query, texts", "reduce": "result, max_tokens"}


class _Fitted(NamedTuple):
    """A plan, and the request that was written from it."""

    plan: Plan
    note: Note
    layout: Layout
    request: Wire
    tokens: int  # with the margin for what is estimated


@dataclass(frozen=True)
class Assembler:
    """A spec with its plug-ins. Threads and tasks may share it.

    What a plug-in answers is remembered only for this assembler's calls with the same labels.
    """

    spec: SpecSource
    """A path, a mapping or a compiled Spec."""
    _: KW_ONLY
    summarize: Summarize | None = None
    """`summarize(previous, messages, max_tokens)` writes the summary of shed history, in place of the built-in one."""
    summaries: MutableMapping[str, str] | None = None
    """Keeps what `summarize` wrote. The default is a bounded store, for this assembler alone."""
    memory: MutableMapping[str, str] | None = None
    """Keeps the notes of `memory` entries in place of files, each under its entry's path."""
    rank: Rank | None = None
    """`rank(query, texts)` gives each text a score for its relevance. The default is lexical."""
    reduce: Reduce | None = None
    """`reduce(result, max_tokens)` cuts a tool result that is over its cap, or returns None for the built-in cut."""
    _owner: object = field(default_factory=object, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        # A broken spec or plug-in fails where the assembler is built, rather than on a user's request.
        self.compiled()
        for name, signature in _SIGNATURES.items():
            plugin = getattr(self, name)
            if plugin is not None and not callable(plugin):
                raise InputError(f"`{name}` is not callable. Pass a function of ({signature}).")
        for name in ("summaries", "memory"):
            store = getattr(self, name)
            if store is not None and not (hasattr(store, "get") and hasattr(store, "__setitem__")):
                raise InputError(f"`{name}` is a {type(store).__name__}. Pass a mutable mapping, such as a dict.")

    @classmethod
    def of(cls, source: SpecSource | Assembler, **plugins: Any) -> Assembler:
        """An assembler for a spec or for another assembler, with any plug-ins that are not None laid over its own."""
        given = {name: plugin for name, plugin in plugins.items() if plugin is not None}
        if isinstance(source, Assembler):
            return replace(source, **given) if given else source
        return cls(source, **given)

    def _variant(self, **changes: Any) -> Assembler:
        """A copy that shares what the plug-ins answered, which one made by `dataclasses.replace` does not."""
        variant = copy.copy(self)
        vars(variant).update(changes)
        return variant

    def compiled(self) -> Spec:
        """The spec as it is now. A path picks up edits to the spec and its files."""
        return current_spec(self.spec)

    def assemble(
        self, inputs: Inputs = None, *, request: Request = None, labels: Labels = None, limit: int | None = None
    ) -> Context:
        """Fit the inputs into a request, as the spec says.

        For this call alone, `request` holds more arguments for the SDK, and `limit` a lower hard limit. `labels` are
        ids for logs and traces, and calls with different labels share nothing that a plug-in answered.

        Raises SpecError, InputError, or ContextOverflowError when protected content does not fit.
        """
        spec = limited(with_request(self.compiled(), request), limit)
        labels = _checked_labels(labels)
        with tracing.call_span(spec, labels) as span:
            try:
                context = self._stages(spec, Invocation(self, inputs, request), labels=labels)
            except ContextOverflowError as error:
                shed_log.overflow(spec, inputs or {}, error, labels)
                raise
            if span:
                tracing.describe(span, context)
        return context

    async def assemble_async(
        self, inputs: Inputs = None, *, request: Request = None, labels: Labels = None, limit: int | None = None
    ) -> Context:
        """The same as `assemble`, off the event loop, and with plug-ins that may be async."""
        return await off_loop(self.assemble, inputs, request=request, labels=labels, limit=limit)

    def preview(self, inputs: Inputs = None, *, labels: Labels = None) -> Context:
        """A context that is only looked at: no summariser is called, and nothing is logged."""
        with shed_log.muted():
            return self._variant(summarize=None).assemble(inputs, labels=labels)

    def _stages(self, spec: Spec, source: Invocation, *, labels: Mapping[str, str | int]) -> Context:
        content = read_content(spec, source.inputs, self.memory)
        writer = RequestWriter(spec, content.meter)
        scope = Scope(self._owner, labels=repr(sorted(labels.items())))
        ranker = Ranker(partial(ask, "rank", self.rank), scope) if self.rank else None
        reducer = Reducer(self.reduce, scope) if self.reduce else None
        failures = []
        try:
            planner = Planner(writer, content, ranker=ranker, reducer=reducer)
            fitted = self._fit(content, planner, writer, scope=scope)
        except RankError as error:
            # The whole plan is made without it, so a call waits for one timeout at most.
            failures.append(error.record())
            planner = Planner(writer, content, ranker=None, reducer=reducer)
            fitted = self._fit(content, planner, writer, scope=scope)
        planner.save_checkpoints()

        context = _context(fitted, content, planner, writer, failures=failures, source=source, labels=labels)
        is_news = bool(failures) or fitted.note.is_news or account.is_news(content, fitted.plan)
        shed_log.assembled(context, content.bound.values, is_news=is_news)
        return context

    def _fit(self, content: Content, planner: Planner, writer: RequestWriter, *, scope: Scope) -> _Fitted:
        """A plan is made from the sums of parts. If the written request proves larger, the next plan is leaner."""
        spec = writer.spec
        for plan in planner.plans():
            history_note = Note("")
            if planner.history:
                store = Store(self.summarize, self.summaries, scope) if self.summarize else None
                history_note = planner.history.note(plan.history, store, writer)
            layout = planner.layout(plan, history_note.text)
            writer.check_ending(layout.turns, layout.system)
            request, tokens = writer.request(layout, plan.tools)
            if tokens <= plan.goal:
                break
        else:
            raise overflow.of_request(spec, content.bound, writer.meter.count, plan=plan, tokens=tokens)
        if content.history.has_attachments or any(item.media for item in content.bound.items["retrieved"]):
            overflow.check_media(spec, layout, request, tokens=tokens)
        return _Fitted(plan, history_note, layout, request, tokens)


def _context(
    fitted: _Fitted,
    content: Content,
    planner: Planner,
    writer: RequestWriter,
    *,
    failures: Sequence[Shed],
    source: Invocation,
    labels: Mapping[str, str | int],
) -> Context:
    """A request that fits, with the account of what it holds and what it shed."""
    plan = fitted.plan
    tiers = account.tier_uses(
        writer.spec,
        content,
        plan,
        protected_tokens=planner.protected_tokens,
        generated_tokens=writer.generated_tokens(fitted.layout),
    )
    best_estimate = writer.without_margin(fitted.layout, plan.tools, request=fitted.request, tokens=fitted.tokens)
    return Context(
        request=fitted.request,
        tokens=best_estimate,
        tiers=tiers,
        shed=(*account.shed_records(content, plan), *planner.compaction_cuts, *fitted.note.shed, *failures),
        step=plan.history.fold.step.number if plan.history.fold.step else 0,
        step_reason=plan.step_reason,
        room=plan.room,
        spec=writer.spec,
        layout=fitted.layout,
        _offer=account.offer(content, plan, planner.tools),
        _margin=fitted.tokens - best_estimate,
        _source=source,
        labels=labels,
    )


def _checked_labels(labels: Labels) -> Mapping[str, str | int]:
    if labels is None:
        return {}
    given = plain(labels, "`labels`")
    if not isinstance(given, dict) or not all(isinstance(value, str | int) for value in given.values()):
        raise InputError("`labels` must map names to texts or whole numbers, as in {'tenant': 'acme'}.")
    return given


def assemble(
    spec: SpecSource,
    inputs: Inputs = None,
    *,
    summarize: Summarize | None = None,
    summaries: MutableMapping[str, str] | None = None,
    memory: MutableMapping[str, str] | None = None,
    rank: Rank | None = None,
    reduce: Reduce | None = None,
    request: Request = None,
    labels: Labels = None,
    limit: int | None = None,
) -> Context:
    """Fit the inputs into a request, as the spec says. This is `Assembler(spec, ...).assemble(inputs)`.

    So no later call gets what a plug-in answered in this one. In a loop, keep an Assembler, or pass `summaries`.
    """
    assembler = Assembler(
        current_spec(spec), summarize=summarize, summaries=summaries, memory=memory, rank=rank, reduce=reduce
    )
    return assembler.assemble(inputs, request=request, labels=labels, limit=limit)


async def assemble_async(
    spec: SpecSource,
    inputs: Inputs = None,
    *,
    summarize: Summarize | None = None,
    summaries: MutableMapping[str, str] | None = None,
    memory: MutableMapping[str, str] | None = None,
    rank: Rank | None = None,
    reduce: Reduce | None = None,
    request: Request = None,
    labels: Labels = None,
    limit: int | None = None,
) -> Context:
    """The same as `assemble`, off the event loop, and with plug-ins that may be async."""
    return await off_loop(
        assemble,
        spec,
        inputs,
        summarize=summarize,
        summaries=summaries,
        memory=memory,
        rank=rank,
        reduce=reduce,
        request=request,
        labels=labels,
        limit=limit,
    )
