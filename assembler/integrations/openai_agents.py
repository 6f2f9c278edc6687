"""A model input filter for the OpenAI Agents SDK, whose own messages are items of the Responses API."""

from __future__ import annotations

from collections.abc import MutableMapping, Sequence
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from assembler.assembly import Assembler
from assembler.context import Context
from assembler.errors import InputError
from assembler.history.frameworks import FrameworkHistory
from assembler.history.summaries import Summarize
from assembler.integrations import extra
from assembler.integrations.adapter import (
    Adapter,
    FittedCall,
    ModelCall,
    OnContext,
    PerRun,
    answer,
    check_no_server_state,
)
from assembler.integrations.hosting import Host, OutputSettings
from assembler.integrations.outgoing import with_safe_texts
from assembler.offloop import off_loop
from assembler.providers import provider_for
from assembler.providers.intake import prepare_native
from assembler.providers.media import replace_attachments
from assembler.providers.wire import Malformed, as_blocks, dumps
from assembler.providers.writer import merge_user_turns
from assembler.values.items import REMEMBER_TOOL
from assembler.values.layout import GeneratedTurn
from assembler.values.messages import Call, Edit, Flags, Message, Part, Reasoning, Text, Wire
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

_ITEMS = provider_for("openai-responses").codec
_CHAT_LIMIT = "max_completion_tokens"


class _FilteredTurn(NamedTuple):
    """The context of a model call, with the objects that tell its run from another."""

    run: tuple[object, ...]
    context: Context


# The SDK gives a tool no history, but runs it in a copy of the contextvars in which the filter ran for that turn. The
# value outlives the run in the caller's task, so a tool checks that it is from its own run.
_latest_turn: ContextVar[_FilteredTurn | None] = ContextVar("assembler_turn", default=None)


class AssemblerFilter:
    """Fits each model call to a spec: `Runner.run(agent, input, run_config=AssemblerFilter(spec).run_config())`.

    `spec` may be an Assembler. `inputs` and `labels` are mappings, or functions of the run's `context` and the current
    agent. `on_context` gets each call's Context. Add `tools` to an agent so that its model can fetch and remember.
    """

    def __init__(
        self,
        spec: SpecSource | Assembler,
        inputs: PerRun = None,
        *,
        labels: PerRun = None,
        summarize: Summarize | None = None,
        summaries: MutableMapping[str, str] | None = None,
        on_context: OnContext | None = None,
    ) -> None:
        assembler = Assembler.of(spec, summarize=summarize, summaries=summaries)
        self._adapter = Adapter(assembler, inputs=inputs, labels=labels, on_context=on_context, chooses_tools=False)
        self.tools = [
            FunctionTool(
                name=name,
                description=tool["description"],
                params_json_schema=tool["parameters"],
                on_invoke_tool=self._answer,
                strict_json_schema=False,
            )
            for name, tool in self._adapter.tools.items()
        ]

    def run_config(self, agent: Agent[Any] | None = None, **options: Any) -> RunConfig:
        """A RunConfig with this filter and the spec's output limit, which a filter alone cannot set.

        Pass the `agent` if it uses Chat Completions, where the limit has another name.
        """
        spec = self._adapter.assembler.compiled()
        config = RunConfig(call_model_input_filter=self, **options)
        settings = config.model_settings or ModelSettings()
        chosen = _limit_in(settings)
        limit = chosen or spec.reserve_output
        model = config.model or (agent and agent.model)
        if isinstance(model, OpenAIChatCompletionsModel) and spec.model.known:
            # The SDK uses the newer name only at OpenAI's own address, and only if there is no `extra_body`.
            arguments = (settings.extra_args or {}) | {_CHAT_LIMIT: limit}
            config.model_settings = replace(settings, max_tokens=None, extra_args=arguments)
        elif not chosen:
            config.model_settings = replace(settings, max_tokens=limit)
        config.call_model_input_filter = partial(self, imposed=0 if chosen else limit, chosen=chosen)
        return config

    async def __call__(self, data: CallModelData[Any], imposed: int = 0, chosen: int = 0) -> ModelInputData:
        """Give the fitted input in place of the agent's. The run's output limit is `imposed` by us or `chosen`."""
        agent = data.agent
        items: list[Any] = data.model_data.input
        _check_output_limit(agent, imposed)
        _check_history_is_here(items)
        check_no_server_state(vars(agent.model_settings) | (agent.model_settings.extra_args or {}))
        host = Host(
            responses=not isinstance(agent.model, OpenAIChatCompletionsModel),
            forces_call=agent.model_settings.tool_choice not in (None, "auto", "none"),
            output=OutputSettings(limit=chosen or _limit_in(agent.model_settings)),
        )
        call = ModelCall(
            history=FrameworkHistory(items, states=list(items), describe=_describe_at, codec=_ITEMS),
            system=data.model_data.instructions or "",
            tools=await _billed_tools(agent, data.context),
            host=host,
        )
        fitted = await self._adapter.fit_async(call, await self._adapter.values_async(data.context, agent))
        _latest_turn.set(_FilteredTurn(self._run_identity(agent, data.context), fitted.context))
        return ModelInputData(_fitted_items(fitted, items), fitted.context.layout.system or None)

    async def _answer(self, run: ToolContext[Any], arguments: str) -> str:
        if run.tool_name == REMEMBER_TOOL:
            values = await self._adapter.values_async(run.context, run.agent)
            context = await off_loop(self._adapter.rebuild_context, values)
            return await off_loop(answer, context, run.tool_name, arguments)
        turn = _latest_turn.get()
        is_filtered = run.run_config is not None and run.run_config.call_model_input_filter is not None
        if turn is not None and is_filtered:
            this_run = self._run_identity(run.agent, run.context)
            if all(then is now for then, now in zip(turn.run, this_run, strict=True)):
                return await off_loop(answer, turn.context, run.tool_name, arguments)
        return "[Nothing was read: this call did not follow a filtered request.]"

    def _run_identity(self, agent: object, context: object) -> tuple[object, ...]:
        return self, get_current_trace(), agent, context


def _limit_in(settings: ModelSettings) -> int:
    return settings.max_tokens or (settings.extra_args or {}).get(_CHAT_LIMIT) or 0


def _check_output_limit(agent: Agent[Any], imposed: int) -> None:
    """A run's setting outranks an agent's, so ours must not differ from it."""
    own = _limit_in(agent.model_settings)
    if own and imposed and own != imposed:
        raise InputError(
            f"run_config() would change the output limit of {agent.name!r} from {own:,} to the spec's {imposed:,}. "
            f"Set `reserve_output: {own}`, or call run_config(model_settings=ModelSettings(max_tokens={own}))."
        )


def _check_history_is_here(items: list[Wire]) -> None:
    if items and str(items[0].get("type")).endswith("_output"):
        raise InputError(
            "The input starts with a tool result, so the server holds the history, where it cannot be budgeted. "
            "Run without `previous_response_id` and `conversation_id`, and keep the history in a session."
        )


async def _billed_tools(agent: Agent[Any], context: Any) -> list[Wire]:
    """All that is billed as a tool: the agent's own, those of its MCP servers, its handoffs and its output type."""
    tools = await agent.get_all_tools(RunContextWrapper(context))
    handoffs = [handoff(target) if isinstance(target, Agent) else target for target in agent.handoffs]
    enabled = [target for target in handoffs if target.is_enabled is not False]
    definitions: list[Any] = list(Converter.convert_tools(tools, enabled).tools)

    output = agent.output_type
    if output is None or output is str:
        return definitions
    schema = output if isinstance(output, AgentOutputSchemaBase) else AgentOutputSchema(output)
    if not schema.is_plain_text():
        definitions.append({"name": "final_output", "description": dumps(schema.json_schema())})
    return definitions


def _describe_at(item: Wire, position: int) -> list[Message]:
    try:
        return [_describe(item)]
    except Malformed as error:
        raise InputError(f"Input item {position} is not valid: {error}.") from None


def _describe(item: Wire) -> Message:
    """The decoded item, in terms that another API can carry too."""
    message = _ITEMS.decode(item)
    if message is None:
        message = Message(item["role"])
    flags = message.flags | Flags.taken_from(dict(item))
    if message.results:
        result = message.results[0]
        return Message("tool", (result._replace(call=Call(result.id, "tool", "")),)).flagged(flags)

    parts: Sequence[Part] = message.parts
    if message.calls:
        parts = [call._replace(kind="") for call in message.calls]
    elif message.reasoning is not None:
        parts = [Reasoning(message.reasoning, sealed=item.get("encrypted_content") or "")]
    elif message.opaque and "role" not in item:
        parts = [Text(dumps(item))]  # The provider bills it, whatever it is.
    role = "user" if message.role == "tool" else message.role
    return Message(role, tuple(parts)).flagged(flags)


def _fitted_items(fitted: FittedCall, items: list[Wire]) -> list[Any]:
    sent = []
    for outgoing in fitted.outgoing:
        if isinstance(outgoing, GeneratedTurn) and outgoing.role == "assistant":
            sent.append(_ITEMS.reply(outgoing.text))
        elif isinstance(outgoing, GeneratedTurn):
            sent.append(_ITEMS.say(outgoing.text))
        elif isinstance(outgoing, Call):
            sent.append(_ITEMS.close(None, [outgoing]))
        elif outgoing.edit is None:
            sent.append(items[outgoing.position])
        elif not outgoing.edit.without_reasoning:  # Reasoning is an item of its own, which is left out.
            sent.append(_edited(items[outgoing.position], outgoing.edit, outgoing.ids))
    return merge_user_turns(fitted.context.spec, sent, content_of=_user_content, user_turn=_user_turn)


def _edited(item: Wire, edit: Edit, ids: Sequence[str]) -> Wire:
    wire = prepare_native(_ITEMS, item, "An input item").wire
    calls = tuple(Call(call_id, "", "") for call_id in ids)
    _ITEMS.set_ids(wire, Message("assistant", calls))
    if isinstance(wire.get("output"), str | list):  # An output such as a screenshot has no text to replace.
        _ITEMS.edit(wire, edit)
    if edit.media_marker:
        replace_attachments(_ITEMS, wire, edit.media_marker)
    sent: Wire = with_safe_texts(wire, edit)
    return sent


def _user_content(item: Wire) -> str | list[Any] | None:
    if item.get("role") == "user":
        return item.get("content")
    return None


def _user_turn(content: str | list[Any]) -> Wire:
    if isinstance(content, str):
        return _ITEMS.say(content)
    return {"role": "user", "content": as_blocks(content, "input_text")}
