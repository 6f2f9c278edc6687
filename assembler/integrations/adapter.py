"""All that the adapters share: one model call through the spec, and the answers to our own tools."""

from __future__ import annotations

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, NamedTuple, TypeVar

from assembler.assembly import assemble, assemble_async
from assembler.context import Context
from assembler.errors import InputError
from assembler.integrations.hosting import SYSTEM_PROMPT, Host, hosted, own_tools
from assembler.integrations.pieces import Piece, Step, retrace
from assembler.integrations.transcript import Messages, Transcript, transcribe
from assembler.spec import current_spec
from assembler.summaries import Summarize
from assembler.values.items import FETCH_TOOL
from assembler.values.messages import Wire
from assembler.values.plain import parsed
from assembler.values.spec import Spec, SpecSource
from assembler.values.text import SEPARATOR

T = TypeVar("T")

Values = Mapping[str, Any]
Inputs = Values | Callable[..., Values | Awaitable[Values]] | None
OnContext = Callable[[Context], object]

_NO_HISTORY = Messages(None, [None], lambda at: [Piece("user", ".")])


class Offer(NamedTuple):
    """What a framework is about to send."""

    messages: Messages
    system: str = ""
    tools: Sequence[Wire] = ()
    host: Host = Host()


class Fitted(NamedTuple):
    """What it should send."""

    context: Context
    steps: list[Step]
    marks: list[int]  # the steps after which to mark the cache, most useful first

    @classmethod
    def of(cls, context: Context, transcript: Transcript) -> Fitted:
        return cls(context, *retrace(context.layout, transcript.pieces, transcript.places, transcript.owners))

    @property
    def shortened(self) -> dict[str, Wire]:
        """The description and parameters of each tool that had to lose detail."""
        context = self.context
        if not context.spec.tools.shorten:
            return {}
        names = {record.id for record in context.shed if record.tier == "tools" and record.action == "shortened"}
        return {part.id: json.loads(part.sent) for part in context.parts if part.id in names} if names else {}

    def alternating(
        self, messages: list[T], said: Callable[[T], str | Sequence[Any] | None], say: Callable[[list[Any]], T]
    ) -> list[T]:
        """Many chat templates refuse two user turns side by side, so for a model that we do not know they become one.

        `said` gives the content of a user's message, or None. `say` makes a message from texts and blocks.
        """
        if self.context.spec.model.known:
            return messages
        joined: list[T] = []
        for is_user, group in groupby(messages, lambda message: said(message) is not None):
            run = list(group)
            if is_user and len(run) > 1:
                parts = [part for each in map(said, run) for part in ([each] if isinstance(each, str) else each or ())]
                run = [say([SEPARATOR.join(parts)] if all(isinstance(part, str) for part in parts) else parts)]
            joined += run
        return joined

    def output_limit(self, own: int | None) -> int:
        """The reserve, unless the framework already asks for less."""
        return min(own or self.context.spec.reserve_output, self.context.spec.reserve_output)


@dataclass(frozen=True)
class Adapter:
    """Holds nothing of any run, so that concurrent runs may share it."""

    spec: SpecSource
    inputs: Inputs = None
    summarize: Summarize | None = None
    summaries: MutableMapping[str, str] | None = None
    on_context: OnContext | None = None

    def __post_init__(self) -> None:
        current_spec(self.spec)  # a broken spec fails where the agent is built

    @property
    def tools(self) -> dict[str, Wire]:
        return own_tools(current_spec(self.spec))

    def values(self, *run: object) -> Values:
        """The inputs, from what the framework knows of the run."""
        return _ready(self.inputs(*run) if callable(self.inputs) else self.inputs, "inputs") or {}

    async def values_async(self, *run: object) -> Values:
        return await _awaited(self.inputs(*run) if callable(self.inputs) else self.inputs) or {}

    def fit(self, offer: Offer, values: Values) -> Fitted:
        spec, inputs, transcript = self._prepare(offer, values)
        context = assemble(spec, inputs, summarize=self.summarize, summaries=self.summaries)
        _ready(self.on_context and self.on_context(context), "on_context")
        return Fitted.of(context, transcript)

    async def fit_async(self, offer: Offer, values: Values) -> Fitted:
        spec, inputs, transcript = self._prepare(offer, values)
        context = await assemble_async(spec, inputs, summarize=self.summarize, summaries=self.summaries)
        await _awaited(self.on_context and self.on_context(context))
        return Fitted.of(context, transcript)

    def recall(self, values: Values, messages: Messages = _NO_HISTORY) -> Context:
        """A context that can answer a tool call in the last reply, when the one behind that reply is gone."""
        spec, inputs, _ = self._prepare(Offer(messages), values)
        assert spec.history
        return assemble(replace(spec, log=None, history=replace(spec.history, unanswered="close")), inputs)

    def _prepare(self, offer: Offer, values: Values) -> tuple[Spec, Values, Transcript]:
        source = current_spec(self.spec)
        ours = own_tools(source)
        names = [tool.get("function", tool).get("name") for tool in offer.tools]
        spec = hosted(source, offer.host, frozenset(ours.keys() & names))
        assert spec.history and spec.tools.input
        transcript = transcribe(spec.api, offer.messages)
        brought: dict[str, Any] = {
            spec.history.input: transcript.wires,
            spec.tools.input: [tool for tool, name in zip(offer.tools, names, strict=True) if name not in ours],
            SYSTEM_PROMPT: offer.system or spec.inputs[SYSTEM_PROMPT].default or "",
        }
        if not isinstance(values, Mapping):
            raise InputError(f"`inputs` gave a {type(values).__name__}. Give a mapping from names to values.")
        if clash := sorted(brought.keys() & values.keys()):
            raise InputError(f"The input {clash[0]!r} comes from the agent. Give it to the agent, not to `inputs`.")
        return spec, {**values, **brought}, transcript


def answer(context: Context, tool: str, arguments: Any) -> str:
    """The result of a call to one of our tools. The model wrote the arguments, so they may be anything."""
    given = parsed(arguments) if isinstance(arguments, str) else arguments
    given = given if isinstance(given, Mapping) else {}
    if tool == FETCH_TOOL:
        return context.fetch(given.get("id", ""), given.get("page", 1), given.get("query"))
    if given.get("key") is None or given.get("value") is None:
        return "[The note was not saved: it needs a key and a value.]"
    try:
        return context.remember(given["key"], given["value"])
    except InputError as error:
        return f"[The note was not saved: {error}]"


def _ready(value: T | Awaitable[T], name: str) -> T:
    if inspect.isawaitable(value):
        getattr(value, "close", int)()
        raise InputError(f"`{name}` is async. Run the agent with `ainvoke` or `astream`, or pass a plain function.")
    return value


async def _awaited(value: T | Awaitable[T]) -> T:
    return await value if inspect.isawaitable(value) else value
