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
from assembler.integrations.outgoing import Outgoing, outgoing_of
from assembler.offloop import off_loop
from assembler.plan.tools.toolsets import ToolPlanner
from assembler.providers.definitions import read_tool, tool_name
from assembler.providers.wire import dumps, mapping
from assembler.sources.catalogue import read_tools
from assembler.values.items import SEARCH_TOOL
from assembler.values.messages import Wire
from assembler.values.spec import Spec
from assembler.values.tools import Function

T = TypeVar("T")

PerRun = Mapping[str, Any] | Callable[..., Mapping[str, Any] | Awaitable[Mapping[str, Any]]] | None
OnContext = Callable[[Context], object]

# A request needs something to answer, even when it is built only to save a note.
_PLACEHOLDER_HISTORY = ({"role": "user", "content": "."},)

# A framework may put a provider's name before one of these.
_SERVER_STATE = ("previous_response_id", "conversation", "conversation_id", "cached_content", "thread")


class RunValues(NamedTuple):
    """What the caller gives for one run."""

    inputs: Mapping[str, Any]
    labels: Mapping[str, Any]


class ModelCall(NamedTuple):
    """What a framework is about to send."""

    history: Sequence[Any]  # a FrameworkHistory, or plain messages
    system: str = ""
    tools: Sequence[Wire] = ()
    host: Host = Host()


class FittedCall(NamedTuple):
    """What the framework should send."""

    context: Context
    outgoing: list[Outgoing]
    cache_marks: list[int]  # the indexes in `outgoing` after which to mark the cache, most useful first

    def rewritten_tools(self) -> dict[str, Wire]:
        """The description and parameters of the search tool and of each shortened or repaired tool, by name."""
        context = self.context
        names = set()
        if context.spec.tools.search:
            names.add(SEARCH_TOOL)
        for record in context.shed:
            if record.tier == "tools" and record.action in ("shortened", "repaired"):
                names.add(record.id)
        return {tool.name: json.loads(tool.text) for tool in context._offer.tools.parts if tool.name in names}

    def withheld_tools(self) -> set[str]:
        """The names of the tools that the framework can run but must not send."""
        context = self.context
        if not context.spec.tools.search:
            return set()
        names = {record.id for record in context.shed if record.tier == "tools" and record.action == "deferred"}
        names.add(SEARCH_TOOL)
        # A tool that the provider defers is still in the request.
        for definition in context._offer.tools.wire:
            tools = read_tool(definition, context.spec.api, "A tool")
            names -= {tool.name for tool in tools if isinstance(tool, Function)}
        return names


@dataclass(frozen=True)
class Adapter:
    """An assembler at work in a framework. It holds nothing of any run, so concurrent runs may share it."""

    assembler: Assembler
    inputs: PerRun = None
    labels: PerRun = None
    on_context: OnContext | None = None
    chooses_tools: bool = True  # the framework lets us leave tools out of a request

    @property
    def tools(self) -> Mapping[str, Wire]:
        """The definitions of the tools that we answer, by name."""
        tools = own_tools(self.assembler.compiled())
        return {name: tool for name, tool in tools.items() if self.chooses_tools or name != SEARCH_TOOL}

    def values(self, *run: object) -> RunValues:
        """The spec's other inputs and the call's labels, from what the framework knows of the run."""
        inputs = _not_awaitable(_for_run(self.inputs, run), "inputs")
        labels = _not_awaitable(_for_run(self.labels, run), "labels")
        return RunValues(_checked(inputs, "inputs"), _checked(labels, "labels"))

    async def values_async(self, *run: object) -> RunValues:
        """The same as `values`, with functions that may be async."""
        inputs = await _awaited(_for_run(self.inputs, run))
        labels = await _awaited(_for_run(self.labels, run))
        return RunValues(_checked(inputs, "inputs"), _checked(labels, "labels"))

    def fit(self, call: ModelCall, values: RunValues, *, limit: int | None = None) -> FittedCall:
        """Assemble a call, and say what to do with the framework's messages."""
        fitted = self._fitted(call, values, limit)
        if self.on_context is not None:
            _not_awaitable(self.on_context(fitted.context), "on_context")
        return fitted

    async def fit_async(self, call: ModelCall, values: RunValues, *, limit: int | None = None) -> FittedCall:
        """The same as `fit`, off the event loop, and with plug-ins and a callback that may be async."""
        fitted = await off_loop(self._fitted, call, values, limit)
        if self.on_context is not None:
            await _awaited(self.on_context(fitted.context))
        return fitted

    def rebuild_context(
        self, values: RunValues, history: Sequence[Any] = _PLACEHOLDER_HISTORY, tools: Sequence[Wire] = ()
    ) -> Context:
        """A context that can answer a tool call in the last reply, when the one behind that reply is gone."""
        spec, inputs = self._prepare(ModelCall(history, tools=[*tools, *self.tools.values()]), values)
        assert spec.history
        spec = replace(spec, history=replace(spec.history, unanswered="close"))
        return self.assembler._variant(spec=spec).preview(inputs, labels=values.labels)

    def _fitted(self, call: ModelCall, values: RunValues, limit: int | None) -> FittedCall:
        spec, inputs = self._prepare(call, values)
        context = self.assembler._variant(spec=spec).assemble(inputs, labels=values.labels, limit=limit)
        return FittedCall(context, *outgoing_of(context.layout))

    def _prepare(self, call: ModelCall, values: RunValues) -> tuple[Spec, Mapping[str, Any]]:
        source = self.assembler.compiled()
        ours = self.tools
        offered = set()
        their_tools = []
        for tool in call.tools:
            name = tool_name(tool)
            if name is not None and name in ours:
                if name == SEARCH_TOOL and ours[name]["description"] not in dumps(tool):
                    raise InputError(f"`tools.search` adds a tool named {name!r}, and one has that name. Rename it.")
                offered.add(name)
            else:
                their_tools.append(tool)

        spec = hosted(source, call.host, frozenset(offered))
        if source.tools.search and not self.chooses_tools:
            _check_needs_no_search(spec, their_tools)
        assert spec.history and spec.tools.input
        brought: dict[str, Any] = {
            spec.history.input: call.history,
            spec.tools.input: their_tools,
            SYSTEM_PROMPT: call.system or spec.inputs[SYSTEM_PROMPT].default or "",
        }
        clashes = brought.keys() & values.inputs.keys()
        if clashes:
            raise InputError(f"The input {min(clashes)!r} comes from the agent. Give it to the agent, not to `inputs`.")
        return spec, {**values.inputs, **brought}


def output_limit(spec: Spec, own: int | None) -> int:
    """The framework's own limit, for which the hosted spec has made room, or else the spec's reserve."""
    if own:
        return min(own, spec.reserve_output)
    return spec.reserve_output


def check_no_server_state(settings: Mapping[str, Any]) -> None:
    """With such a setting, a framework sends only the end of what we fitted, or leaves out the system text."""
    for name, value in [*settings.items(), *mapping(settings.get("extra_body")).items()]:
        if name.endswith(_SERVER_STATE) and value:
            raise InputError(
                f"With `{name}`, the server holds a part of the prompt, where it cannot be counted or shed. "
                "Remove that setting, so that the agent sends its whole history."
            )


def answer(context: Context, tool: str, arguments: Mapping[str, Any] | str) -> str:
    """The result of a call to one of our tools. A model may call one that this request did not offer."""
    result = context.answer(tool, arguments)
    if result is None:
        return f"[Nothing was done: {tool} is not available now.]"
    return result


def _check_needs_no_search(spec: Spec, tools: Sequence[Wire]) -> None:
    searching = replace(spec, tools=replace(spec.tools, search=True))
    planner = ToolPlanner(searching, read_tools(searching, tools))
    if planner.defers:
        raise InputError(
            f"The agent's tools take more than the {planner.budget:,} tokens that `tools.search` allows, and this "
            "framework does not let an adapter leave any out. Give the agent fewer tools, defer them with the "
            "framework's own `defer_loading`, or remove `tools.search` to send them all."
        )


def _for_run(given: PerRun, run: Sequence[object]) -> object:
    return given(*run) if callable(given) else given


def _checked(values: object, name: str) -> Mapping[str, Any]:
    if not values:
        return {}
    if not isinstance(values, Mapping):
        raise InputError(f"`{name}` gave a {type(values).__name__}. Give a mapping from names to values.")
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
