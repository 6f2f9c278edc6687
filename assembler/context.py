"""The result of an assembly: the request, and an account of everything that was offered for it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from assembler.answers import calls
from assembler.caches import cached_property
from assembler.debug import record
from assembler.debug.record import ItemReport
from assembler.errors import InputError
from assembler.offloop import off_loop
from assembler.plan.account import Offer, SentDocument, TierUse, sent_documents
from assembler.plan.lower_limit import limit_after
from assembler.providers import provider_for
from assembler.providers.meter import Meter
from assembler.providers.registry import meter_for, read_usage
from assembler.providers.request import Block
from assembler.providers.wire import dumps
from assembler.values.layout import GeneratedTurn, Layout
from assembler.values.shed import Shed
from assembler.values.spec import Spec
from assembler.values.text import SEPARATOR

if TYPE_CHECKING:  # most calls are never inspected, so these load at first use
    from assembler.debug.cache.diff import Diff
    from assembler.debug.cache.prompts import Prompt
    from assembler.debug.cache.usage import UsageCheck
    from assembler.debug.find import Found


class _Assembler(Protocol):
    """What a context needs of the assembler that made it."""

    def assemble(self, inputs: Any, *, request: Any, labels: Any, limit: int) -> Context: ...

    async def assemble_async(self, inputs: Any, *, request: Any, labels: Any, limit: int) -> Context: ...


class Invocation(NamedTuple):
    """The call that made a context, so that it can be made again."""

    assembler: _Assembler | None = None
    inputs: Mapping[str, Any] | None = None
    request: Mapping[str, Any] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Plug-ins and stores belong to one process, and must not keep a context from being sent to another.
        return Invocation, ()


@dataclass(frozen=True, eq=False, repr=False)
class Context:
    """A request, and an account of everything that was offered for it."""

    request: dict[str, Any]
    """Keyword arguments for the provider SDK's create call. They are the caller's to change."""
    tokens: int
    tiers: Mapping[str, TierUse]
    shed: tuple[Shed, ...]
    step: int
    """How many steps this history took to fold. Between steps, the cached prefix holds."""
    step_reason: str
    """A sentence for people that names the limit which forced the latest step, or no text if there was none."""
    room: int
    """The tokens that history may still grow by before its next step."""
    spec: Spec
    layout: Layout
    _offer: Offer
    _source: Invocation
    labels: Mapping[str, str | int]
    """The caller's ids for this call, which go on its log line, its logging record and its span."""
    _margin: int = 0  # the tokens that were kept free for the parts that are estimated

    @property
    def limit(self) -> int:
        """The hard limit."""
        return self.spec.limit

    @property
    def exact(self) -> bool:
        """Whether the tokenizer is the model's own, and the request holds nothing that had to be estimated."""
        return self._meter.exact and not self._margin

    @property
    def over_threshold(self) -> bool:
        """Whether floors or protected content kept the request over the trigger."""
        return self.tokens + self._margin > self.spec.trigger

    @cached_property
    def text(self) -> str:
        """The same context as one readable string."""
        tools = "\n".join(map(dumps, self._offer.tools.wire))
        blocks = [("tools", tools), ("system", self.layout.system)]
        for turn in self.layout.turns:
            if isinstance(turn, GeneratedTurn):
                blocks.append((turn.role, turn.text))
            else:
                blocks.append((turn.message.role, str(turn.edited())))
        return SEPARATOR.join(f"[{role}]\n{text}" for role, text in blocks if text)

    @cached_property
    def items(self) -> tuple[ItemReport, ...]:
        """Everything that was offered, kept or shed, by tier."""
        from assembler.debug.reports import item_reports

        inputs = self._source.inputs or {}
        return tuple(item_reports(self.spec, self._offer, self.layout, shed=self.shed, inputs=inputs))

    @cached_property
    def documents(self) -> tuple[SentDocument, ...]:
        """The retrieved documents that were sent, in order, for citations."""
        return sent_documents(self._offer.items)

    def answer(self, name: str, arguments: Mapping[str, Any] | str) -> str | None:
        """The result of the model's call to any tool that the library offers, or None if the tool is the caller's."""
        return calls.answer(self.spec, self._offer, self.shed, name=name, arguments=arguments)

    async def answer_async(self, name: str, arguments: Mapping[str, Any] | str) -> str | None:
        """The same as `answer`, off the event loop, and with a `rank` that may be async."""
        return await off_loop(self.answer, name, arguments)

    def tool_name(self, name: str) -> str:
        """The caller's own name for the tool that the model called, since an MCP tool may be sent under another."""
        return self._offer.tool_planner.catalogue.given_names.get(name, name)

    def search_tools(self, query: str, limit: int = 10) -> list[str]:
        """The names of the best tools in the catalogue for a query, whether or not they were sent."""
        if not isinstance(query, str) or not isinstance(limit, int) or limit < 0:
            raise InputError("`search_tools` takes a query as text, and a `limit` of zero or more.")
        return calls.find_tools(self._offer, lambda planner: list(planner.search(query, limit)))

    def fetch(self, id: str, page: int = 1, query: str | None = None, range: str | None = None) -> str:
        """An item's original, by page, query or range. It answers a model, so it explains where it might raise."""
        from assembler.answers.fetching import fetch

        return fetch(self.spec, self._offer, self.shed, id=id, page=page, query=query, range=range)

    def remember(self, key: str, value: str) -> str:
        """Add a note to the memory file, or replace the one with this key. Gives the answer to the tool call."""
        return calls.remember(self._offer, key, value)

    def forget(self, key: str) -> str:
        """Remove the note with this key from memory. Gives the answer to the tool call."""
        return calls.forget(self._offer, key)

    def refit(self, error: BaseException) -> Context:
        """A smaller context, after a server said that this one was too long. Any other error is raised again.

        The inputs are read again. Pass the new context's `limit` to later calls, so that they fit at once.
        """
        limit = self._limit_after(error)
        return self._assembler().assemble(
            self._source.inputs, request=self._source.request, labels=self.labels, limit=limit
        )

    async def refit_async(self, error: BaseException) -> Context:
        """The same as `refit`, off the event loop, and with plug-ins that may be async."""
        limit = self._limit_after(error)
        return await self._assembler().assemble_async(
            self._source.inputs, request=self._source.request, labels=self.labels, limit=limit
        )

    def _limit_after(self, error: BaseException) -> int:
        from assembler.providers.too_long import read_refusal

        refusal = read_refusal(error)
        if refusal is None:
            raise error
        return limit_after(refusal, self.spec, tokens=self.tokens + self._margin)

    def _assembler(self) -> _Assembler:
        if self._source.assembler is None:
            raise InputError("A context that was pickled or copied cannot be refitted. Call `refit` on the original.")
        return self._source.assembler

    def find(self, text: str) -> Found:
        """Whether a text was sent, which items held it, and why any of them was shed."""
        from assembler.debug.find import find

        return find(self.to_dict(content=True), text)

    def diff(self, previous: Context | dict[str, Any]) -> Diff:
        """Where this request stops repeating an earlier context or request, what that loses, and the likely cause."""
        from assembler.debug.cache.diff import diff

        return diff(_prompt(previous), self.prompt)

    def check_usage(self, usage: object, previous: Context | dict[str, Any] | None = None) -> UsageCheck:
        """Set a reply's usage against our count. Given the previous context, also tell of a cache hit that was due."""
        from assembler.debug.cache.diff import cached
        from assembler.debug.cache.usage import check

        due = 0 if previous is None else cached(_prompt(previous), self.prompt)
        server_edits = provider_for(self.spec.api).requests.server_edits(self.spec)
        return check(read_usage(usage), self.tokens, self.exact, server_edits, due)

    def to_dict(self, *, content: bool = False) -> dict[str, Any]:
        """Sizes, ids and hashes as plain JSON data, in the log's format. With `content`, the texts and the request."""
        request = record.prompt_of(self.request)
        return {
            **record.heading(self.spec, self.labels),
            "tokens": self.tokens,
            "exact": self.exact,
            "over_threshold": self.over_threshold,
            "step": self.step,
            "step_reason": self.step_reason,
            "room": self.room,
            "hash": record.fingerprint(dumps(request)),
            "tiers": {name: self.tiers[name]._asdict() for name in ("tools", *self.spec.tiers)},
            "shed": [shed._asdict() for shed in self.shed],
            "items": record.items(self.items, self.shed, content),
            **({"request": request} if content else {}),
        }

    @property
    def prompt(self) -> Prompt:
        """The request as the provider's cache sees it."""
        from assembler.debug.cache.prefix import blocks

        return self._prompt_of(blocks(self.request, self.spec.api, self._meter, self.tokens))

    def _prompt_of(self, blocks: Sequence[Block]) -> Prompt:
        from assembler.debug.cache.prompts import Prompt

        return Prompt(
            request=self.request,
            api=self.spec.api,
            model=self.spec.model,
            tokens=self.tokens,
            blocks=blocks,
            step=self.step,
            generated=[turn for turn in self.layout.turns if isinstance(turn, GeneratedTurn)],
            shed=self.shed,
        )

    def __repr__(self) -> str:
        return f"<Context {self.spec.name!r}: {self.tokens:,} of {self.limit:,} tokens, {len(self.shed)} shed>"

    def _repr_html_(self) -> str:
        from assembler.debug.page import embedded, explain_page

        return embedded(explain_page(self.to_dict(content=True)))

    @property
    def _meter(self) -> Meter:
        return meter_for(self.spec.api, self.spec.model, self.spec.tokenizer)


def _prompt(source: Context | dict[str, Any]) -> Prompt:
    from assembler.debug.cache.prompts import read_request

    return source.prompt if isinstance(source, Context) else read_request(source)
