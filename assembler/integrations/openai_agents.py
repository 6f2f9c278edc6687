"""A model input filter for the OpenAI Agents SDK."""

from __future__ import annotations

from collections.abc import MutableMapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, overload

from agents import (
    Agent,
    AgentOutputSchema,
    AgentOutputSchemaBase,
    FunctionTool,
    ModelSettings,
    RunConfig,
    RunContextWrapper,
    get_current_trace,
    handoff,
)
from agents.models.openai_responses import Converter
from agents.run import CallModelData, ModelInputData
from agents.tool_context import ToolContext

from assembler.checks import current_spec
from assembler.context import Context
from assembler.errors import InputError
from assembler.integrations.adapter import Adapter, Inputs, Offer, OnContext, answer
from assembler.integrations.hosting import Host
from assembler.integrations.pieces import Change, Kept, Media, Piece
from assembler.items import FETCH_TOOL, Call, Edit, Message, Said
from assembler.providers.apis import DIALECTS
from assembler.providers.dialect import Malformed, Wire, dumps
from assembler.providers.history import prepare
from assembler.spec import SpecSource
from assembler.pipeline.summaries import Summarize

__all__ = ["AssemblerFilter"]

_RESPONSES = DIALECTS["openai-responses"]

# The SDK gives a tool no history, but runs it in a copy of the context in which the filter ran for that turn. The
# value outlives the run in the caller's task, so it is kept with the objects that tell one run from another.
_turn: ContextVar[tuple[tuple[object, ...], Context] | None] = ContextVar("assembler_turn", default=None)


class AssemblerFilter:
    """Fits each model call to a spec: `Runner.run(agent, input, run_config=AssemblerFilter(spec).run_config())`.

    `inputs` is a mapping, or a function of the run's `context` and the current agent. `on_context` gets each call's
    Context. Add `tools` to an agent so that its model can fetch and remember.
    """

    def __init__(
        self,
        spec: SpecSource,
        inputs: Inputs = None,
        *,
        summarize: Summarize | None = None,
        summaries: MutableMapping[str, str] | None = None,
        on_context: OnContext | None = None,
    ) -> None:
        self._adapter = Adapter(spec, inputs, summarize, summaries, on_context)
        self.tools = [
            FunctionTool(name, tool["description"], tool["parameters"], self._answer, strict_json_schema=False)
            for name, tool in self._adapter.tools.items()
        ]

    def run_config(self, **options: Any) -> RunConfig:
        """A RunConfig with this filter and the spec's output limit, which a filter alone cannot set."""
        config = RunConfig(call_model_input_filter=self, **options)
        settings, reserve = config.model_settings or ModelSettings(), current_spec(self._adapter.spec).reserve_output
        config.model_settings = replace(settings, max_tokens=min(settings.max_tokens or reserve, reserve))
        return config

    async def __call__(self, data: CallModelData[Any]) -> ModelInputData:
        agent, items = data.agent, data.model_data.input
        host = Host(responses=True, forces_call=agent.model_settings.tool_choice not in (None, "auto", "none"))
        tools = await _tools(agent, data.context)
        offer = Offer(_Pieces(items), data.model_data.instructions or "", tools, host, items)
        fitted = await self._adapter.fit_async(offer, await self._adapter.values_async(data.context, agent))
        _turn.set(((self, get_current_trace(), agent, data.context), fitted.context))

        sent: list[Any] = []
        for step in fitted.steps:
            if isinstance(step, Said):
                sent.append(_RESPONSES.say(step.text))
            elif not isinstance(step, Kept):
                sent.append(_RESPONSES.close(None, [step]))
            elif step.change is None:
                sent.append(items[step.place])
            elif step.change.keeps_reasoning:  # reasoning is an item of its own
                sent.append(_changed(items[step.place], step.change))
        return ModelInputData(sent, fitted.context.layout.system or None)

    async def _answer(self, run: ToolContext[Any], arguments: str) -> str:
        if run.tool_name != FETCH_TOOL:
            context = self._adapter.recall([], await self._adapter.values_async(run.context, run.agent))
            return answer(context, run.tool_name, arguments)
        turn, here = _turn.get(), (self, get_current_trace(), run.agent, run.context)
        filtered = run.run_config is not None and run.run_config.call_model_input_filter is not None
        if turn and filtered and all(a is b for a, b in zip(turn[0], here, strict=True)):
            return answer(turn[1], FETCH_TOOL, arguments)
        return "[Nothing was read: this call did not follow a filtered request.]"


async def _tools(agent: Agent[Any], context: Any) -> list[Wire]:
    """All that is billed as a tool: the agent's own, those of its MCP servers, its handoffs and its output type."""
    tools = await agent.get_all_tools(RunContextWrapper(context))
    handoffs = [handoff(each) if isinstance(each, Agent) else each for each in agent.handoffs]
    handoffs = [each for each in handoffs if each.is_enabled is not False]
    wires: list[Any] = list(Converter.convert_tools(tools, handoffs).tools)
    if (output := agent.output_type) not in (None, str):
        schema = output if isinstance(output, AgentOutputSchemaBase) else AgentOutputSchema(output)
        if not schema.is_plain_text():
            wires.append({"name": "final_output", "description": dumps(schema.json_schema())})
    return wires


class _Pieces(Sequence[Piece]):
    """Described only when asked for: with an OpenAI model, the items are assembled as they are."""

    def __init__(self, items: list[Any]) -> None:
        self.items = items
        self.known: dict[int, Piece] = {}

    def __len__(self) -> int:
        return len(self.items)

    @overload
    def __getitem__(self, at: int) -> Piece: ...
    @overload
    def __getitem__(self, at: slice) -> list[Piece]: ...
    def __getitem__(self, at: int | slice) -> Piece | list[Piece]:
        if isinstance(at, slice):
            return [self[each] for each in range(len(self))[at]]
        if at not in self.known:
            try:
                self.known[at] = _piece(self.items[at], self.items[at - 1] if at else {"role": "user"})
            except Malformed as error:
                raise InputError(f"Input item {at} is not valid: {error}.") from None
        return self.known[at]


def _piece(item: Wire, before: Wire) -> Piece:
    view = _RESPONSES.read(item) or Message(item["role"])
    blocks = [block for key in ("content", "output") if isinstance(item.get(key), list) for block in item[key]]
    media = [_media(block) for block in blocks if isinstance(block, dict) and block.get("type") in _MEDIA]
    pinned = view.pinned or bool(item.get("pin"))
    if view.results:
        return Piece("tool", view.results[0].text, [(view.results[0].id, "tool", None)], media, pinned=pinned)
    if view.reasoning is not None:
        thoughts, text = [(view.reasoning, item.get("encrypted_content") or "")], ""
    else:
        thoughts, text = [], dumps(item) if view.opaque and "role" not in item else view.text
    role = "user" if view.role == "tool" else view.role
    joins = role == "assistant" and (_RESPONSES.read(before) or Message(before["role"])).role == "assistant"
    return Piece(role, text, view.calls, media, thoughts, pinned, joins)


_MEDIA = {"input_image": "image/png", "input_file": "application/pdf"}


def _media(block: Wire) -> Media:
    source = next((block[key] for key in ("image_url", "file_data", "file_url", "file_id") if block.get(key)), "")
    is_bare = "file_data" in block and not source.startswith("data:")
    return Media(_MEDIA[block["type"]], source) if is_bare else Media(_MEDIA[block["type"]], url=source)


def _changed(item: Any, change: Change) -> Wire:
    wire, _, _ = prepare(_RESPONSES, item, "An input item")
    _RESPONSES.set_ids(wire, Message("assistant", calls=tuple(Call(id, "", "") for id in change.ids)))
    _RESPONSES.edit(wire, Edit(arguments=tuple(change.arguments.items())))
    if change.result is not None and isinstance(wire.get("output"), str | list):
        _RESPONSES.set_result(wire, 0, change.result, change.keeps_media)
    return wire
