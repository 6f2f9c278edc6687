"""What the adapters share: one model call through the spec, and the answers to our own tools."""

from __future__ import annotations

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

from assembler.assembly import Assembler
from assembler.context import Context
from assembler.errors import InputError
from assembler.integrations.hosting import SYSTEM_PROMPT, Host, hosted, own_tools
from assembler.integrations.outgoing import Outgoing, retrace
from assembler.integrations.transcript import FrameworkHistory, Transcript, transcribe
from assembler.providers import provider_for
from assembler.providers.definitions import tool_name
from assembler.values.items import FETCH_TOOL
from assembler.values.messages import Message, Text, Wire
from assembler.values.plain import parsed
from assembler.values.spec import Spec

T = TypeVar("T")

Values = Mapping[str, Any]
Inputs = Values | Callable[..., Values | Awaitable[Values]] | None
OnContext = Callable[[Context], object]

# A request needs something to answer, even when it is built only to save a note.
_PLACEHOLDER_HISTORY = FrameworkHistory(
    messages=["."], states=["."], describe=lambda texts, position: [Message("user", (Text(texts[position]),))]
)


class ModelCall(NamedTuple):
    """What a framework is about to send."""

    history: FrameworkHistory
    system: str = ""
    tools: Sequence[Wire] = ()
    host: Host = Host()


class Fitted(NamedTuple):
    """What the framework should send."""

    context: Context
    outgoing: list[Outgoing]
    cache_marks: list[int]  # the indexes in `outgoing` after which to mark the cache, most useful first

    def shortened_tools(self) -> dict[str, Wire]:
        """The description and parameters of each tool that had to lose detail, by its name."""
        context = self.context
        if not context.spec.tools.shorten:
            return {}
        names = {record.id for record in context.shed if record.tier == "tools" and record.action == "shortened"}
        if not names:
            return {}
        return {item.id: json.loads(item.sent) for item in context.items if item.id in names}


@dataclass(frozen=True)
class Adapter:
    """An assembler at work in a framework. It holds nothing of any run, so concurrent runs may share it."""

    assembler: Assembler
    inputs: Inputs = None
    on_context: OnContext | None = None

    @property
    def tools(self) -> Mapping[str, Wire]:
        """The definitions of the tools that we answer, by name."""
        return own_tools(self.assembler.compiled())

    def values(self, *run: object) -> Values:
        """The spec's other inputs, from what the framework knows of the run."""
        return _checked(_not_awaitable(self._given_inputs(run), "inputs"))

    async def values_async(self, *run: object) -> Values:
        """The same as `values`, with `inputs` that may be async."""
        return _checked(await _awaited(self._given_inputs(run)))

    def fit(self, call: ModelCall, values: Values) -> Fitted:
        """Assemble a call, and say what to do with the framework's messages."""
        spec, inputs, transcript = self._prepare(call, values)
        context = replace(self.assembler, spec=spec).assemble(inputs)
        if self.on_context is not None:
            _not_awaitable(self.on_context(context), "on_context")
        return Fitted(context, *retrace(context.layout, transcript))

    async def fit_async(self, call: ModelCall, values: Values) -> Fitted:
        """The same as `fit`, with plug-ins and a callback that may be async."""
        spec, inputs, transcript = self._prepare(call, values)
        context = await replace(self.assembler, spec=spec).assemble_async(inputs)
        if self.on_context is not None:
            await _awaited(self.on_context(context))
        return Fitted(context, *retrace(context.layout, transcript))

    def recall(self, values: Values, history: FrameworkHistory = _PLACEHOLDER_HISTORY) -> Context:
        """A context that can answer a tool call in the last reply, when the one behind that reply is gone."""
        spec, inputs, _ = self._prepare(ModelCall(history), values)
        assert spec.history
        spec = replace(spec, history=replace(spec.history, unanswered="close"))
        return replace(self.assembler, spec=spec).preview(inputs)

    def _given_inputs(self, run: Sequence[object]) -> object:
        if callable(self.inputs):
            return self.inputs(*run)
        return self.inputs

    def _prepare(self, call: ModelCall, values: Values) -> tuple[Spec, Values, Transcript]:
        source = self.assembler.compiled()
        ours = own_tools(source)
        offered = set()
        their_tools = []
        for tool in call.tools:
            name = tool_name(tool)
            if name is not None and name in ours:
                offered.add(name)
            else:
                their_tools.append(tool)

        spec = hosted(source, call.host, frozenset(offered))
        assert spec.history and spec.tools.input
        transcript = transcribe(call.history, provider_for(spec.api).codec)
        brought: dict[str, Any] = {
            spec.history.input: transcript.wires,
            spec.tools.input: their_tools,
            SYSTEM_PROMPT: call.system or spec.inputs[SYSTEM_PROMPT].default or "",
        }
        clashes = brought.keys() & values.keys()
        if clashes:
            raise InputError(f"The input {min(clashes)!r} comes from the agent. Give it to the agent, not to `inputs`.")
        return spec, {**values, **brought}, transcript


def output_limit(spec: Spec, own: int | None) -> int:
    """The spec's reserve, unless the framework already asks for less."""
    if own:
        return min(own, spec.reserve_output)
    return spec.reserve_output


def answer(context: Context, tool: str, arguments: Any) -> str:
    """The result of a call to one of our tools. The model wrote the arguments, so they may be anything."""
    if isinstance(arguments, str):
        arguments = parsed(arguments)
    if not isinstance(arguments, Mapping):
        arguments = {}
    if tool == FETCH_TOOL:
        return context.fetch(
            arguments.get("id", ""),
            page=arguments.get("page", 1),
            query=arguments.get("query"),
            range=arguments.get("range"),
        )
    if arguments.get("key") is None or arguments.get("value") is None:
        return "[The note was not saved: it needs a key and a value.]"
    try:
        return context.remember(arguments["key"], arguments["value"])
    except InputError as error:
        return f"[The note was not saved: {error}]"


def _checked(values: object) -> Values:
    if not values:
        return {}
    if not isinstance(values, Mapping):
        raise InputError(f"`inputs` gave a {type(values).__name__}. Give a mapping from names to values.")
    return values


def _not_awaitable(value: T, name: str) -> T:
    if inspect.isawaitable(value):
        if inspect.iscoroutine(value):
            value.close()  # Otherwise Python warns that it was never awaited.
        raise InputError(f"`{name}` is async. Run the agent with `ainvoke` or `astream`, or pass a plain function.")
    return value


async def _awaited(value: object) -> object:
    if inspect.isawaitable(value):
        return await value
    return value
