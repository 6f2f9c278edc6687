"""A model input filter for the OpenAI Agents SDK."""

from __future__ import annotations

from collections.abc import MutableMapping
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any

from assembler.context import Context
from assembler.errors import InputError
from assembler.integrations import extra
from assembler.integrations.adapter import Adapter, Inputs, Offer, OnContext, answer
from assembler.integrations.hosting import Host
from assembler.integrations.pieces import Change, Kept, Media, Piece
from assembler.integrations.transcript import Messages
from assembler.providers import prepare, provider_for
from assembler.providers.wire import Malformed, dumps
from assembler.spec import current_spec
from assembler.summaries import Summarize
from assembler.values.items import FETCH_TOOL
from assembler.values.layout import GeneratedTurn
from assembler.values.messages import Call, Edit, Message, Wire
from assembler.values.spec import SpecSource

with extra("openai-agents"):
    from agents import (
        Agent,
        AgentOutputSchema,
        AgentOutputSchemaBase,
        FunctionTool,
        ModelSettings,
        OpenAIChatCompletionsModel,
        RunConfig,
        RunContextWrapper,
        get_current_trace,
        handoff,
    )
    from agents.models.openai_responses import Converter
    from agents.run import CallModelData, ModelInputData
    from agents.tool_context import ToolContext

__all__ = ["AssemblerFilter"]

_RESPONSES = provider_for("openai-responses").codec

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
        if not settings.max_tokens:
            config.call_model_input_filter = partial(self, imposed=reserve)
        return config

    async def __call__(self, data: CallModelData[Any], imposed: int = 0) -> ModelInputData:
        agent, items = data.agent, data.model_data.input
        if (own := agent.model_settings.max_tokens or imposed) < imposed:  # a run's setting outranks an agent's
            raise InputError(
                f"run_config() would raise the output limit of {agent.name!r} from {own:,} to the spec's {imposed:,}. "
                f"Lower `reserve_output`, or call run_config(model_settings=ModelSettings(max_tokens={own}))."
            )
        if items and str(items[0].get("type")).endswith("_output"):
            raise InputError(
                "The input starts with a tool result, so the server holds the history, where it cannot be budgeted. "
                "Run without `previous_response_id` and `conversation_id`, and keep the history in a session."
            )
        forces = agent.model_settings.tool_choice not in (None, "auto", "none")
        host = Host(responses=not isinstance(agent.model, OpenAIChatCompletionsModel), forces_call=forces)
        tools = await _tools(agent, data.context)
        offer = Offer(_history(items), data.model_data.instructions or "", tools, host)
        fitted = await self._adapter.fit_async(offer, await self._adapter.values_async(data.context, agent))
        _turn.set(((self, get_current_trace(), agent, data.context), fitted.context))

        sent: list[Any] = []
        for step in fitted.steps:
            if isinstance(step, GeneratedTurn):
                sent.append(_RESPONSES.say(step.text))
            elif not isinstance(step, Kept):
                sent.append(_RESPONSES.close(None, [step]))
            elif step.change is None:
                sent.append(items[step.message])
            elif step.change.keeps_reasoning:  # reasoning is an item of its own
                sent.append(_changed(items[step.message], step.change))
        sent = fitted.alternating(sent, _said, _say)
        return ModelInputData(sent, fitted.context.layout.system or None)

    async def _answer(self, run: ToolContext[Any], arguments: str) -> str:
        if run.tool_name != FETCH_TOOL:
            context = self._adapter.recall(await self._adapter.values_async(run.context, run.agent))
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


def _history(items: list[Any]) -> Messages:
    def describe(at: int) -> list[Piece]:
        try:
            return [_piece(items[at], items[at - 1] if at else {"role": "user"})]
        except Malformed as error:
            raise InputError(f"Input item {at} is not valid: {error}.") from None

    return Messages(hash(repr(items[:2])), list(items), describe, _RESPONSES.api)


def _piece(item: Wire, before: Wire) -> Piece:
    view = _RESPONSES.decode(item) or Message(item["role"])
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
    joins = role == "assistant" and (_RESPONSES.decode(before) or Message(before["role"])).role == "assistant"
    return Piece(role, text, [call[:3] for call in view.calls], media, thoughts, pinned, joins)


_MEDIA = {"input_image": "image/png", "input_file": "application/pdf"}


def _media(block: Wire) -> Media:
    source = next((block[key] for key in ("image_url", "file_data", "file_url", "file_id") if block.get(key)), "")
    is_bare = "file_data" in block and not source.startswith("data:")
    return Media(_MEDIA[block["type"]], source) if is_bare else Media(_MEDIA[block["type"]], url=source)


def _said(item: Wire) -> str | list[Any] | None:
    return item.get("content") if item.get("role") == "user" else None


def _say(parts: list[Any]) -> Wire:
    blocks = [{"type": "input_text", "text": part} if isinstance(part, str) else part for part in parts]
    return {"role": "user", "content": parts[0] if len(parts) == 1 else blocks}


def _changed(item: Any, change: Change) -> Wire:
    wire, _, _ = prepare(_RESPONSES, item, "An input item")
    _RESPONSES.set_ids(wire, Message("assistant", tuple(Call(id, "", "") for id in change.ids)))
    _RESPONSES.edit(wire, Edit(arguments=tuple(change.arguments.items())))
    if change.result is not None and isinstance(wire.get("output"), str | list):
        _RESPONSES.set_result(wire, 0, change.result, keep_media=change.keeps_media)
    return wire
