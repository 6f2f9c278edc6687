"""A capability for pydantic-ai."""

from __future__ import annotations

import copy
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import groupby, takewhile
from typing import Any, NamedTuple, cast

from assembler.assembly import Assembler
from assembler.context import Context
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
    output_limit,
)
from assembler.integrations.hosting import Host, OutputSettings
from assembler.integrations.outgoing import KeptMessage
from assembler.offloop import off_loop
from assembler.providers import provider_for
from assembler.providers.codec import NO_RESULT
from assembler.providers.wire import dumps
from assembler.providers.writer import merge_user_turns
from assembler.values.items import SEARCH_TOOL
from assembler.values.messages import Call, Wire
from assembler.values.spec import Spec, SpecSource
from assembler.values.text import SEPARATOR

with extra("pydantic-ai"):
    from pydantic_ai import FunctionToolset, RetryModelRequest, RunContext, Tool, ToolDefinition
    from pydantic_ai import messages as m
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.profiles.anthropic import ANTHROPIC_THINKING_BUDGET_MAP, resolve_anthropic_thinking_display
    from pydantic_ai.settings import ModelSettings

    from assembler.integrations.pydantic_ai_messages import history, kept_parts

__all__ = ["AssemblerCapability"]

_CACHE_POINT_TTL = "5m"  # the lifetime of a CachePoint that names none


class _SentPart(NamedTuple):
    """A part of the fitted request, with the message that it came from unless we wrote it."""

    part: Any
    holder: m.ModelMessage | None = None


@dataclass
class AssemblerCapability(AbstractCapability[Any]):
    """Fits each model call to a spec: `Agent(model, capabilities=[AssemblerCapability(spec)])`.

    `spec` may be an Assembler. `inputs` and `labels` are mappings, or functions of the RunContext. `on_context` gets
    each call's Context.
    """

    spec: SpecSource | Assembler
    inputs: PerRun = None
    _: KW_ONLY
    labels: PerRun = None
    summarize: Summarize | None = None
    summaries: MutableMapping[str, str] | None = None
    on_context: OnContext | None = None
    _latest: Context | None = field(default=None, init=False, repr=False, compare=False)  # of one run's own copy
    # The lower limits that got past a server, by model. They depend on a conversation's text, so they last one run.
    _limits: Mapping[str, int] = field(default_factory=dict, init=False, repr=False, compare=False)
    _retried_step: int | None = field(default=None, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        assembler = Assembler.of(self.spec, summarize=self.summarize, summaries=self.summaries)
        self._adapter = Adapter(assembler, inputs=self.inputs, labels=self.labels, on_context=self.on_context)

    @classmethod
    def from_spec(cls, spec: str | dict[str, Any], inputs: dict[str, Any] | None = None) -> AssemblerCapability:
        """Build it from what an agent's own YAML file may set."""
        return cls(spec, inputs)

    def get_ordering(self) -> CapabilityOrdering:
        """It runs innermost, so that it sees the final request."""
        return CapabilityOrdering(position="innermost")

    async def for_run(self, ctx: RunContext[Any]) -> AssemblerCapability:
        """Each run gets a copy, which holds that run's latest context."""
        return copy.copy(self)

    def get_toolset(self) -> FunctionToolset[Any] | None:
        """The tools that we answer, if the spec asks for any."""
        tools = [
            Tool.from_schema(
                self._answer, name=name, description=tool["description"], json_schema=tool["parameters"], takes_ctx=True
            )
            for name, tool in self._adapter.tools.items()
        ]
        if not tools:
            return None
        return FunctionToolset(tools)

    async def prepare_tools(self, ctx: RunContext[Any], tool_defs: list[ToolDefinition]) -> list[ToolDefinition]:
        """With `tools.search`, ours finds the deferred tools too, since the framework's search has the same name."""
        if SEARCH_TOOL not in self._adapter.tools:
            return tool_defs
        on_demand = {name for name, capability in ctx.capabilities.items() if capability.defer_loading}
        return [tool if tool.capability_id in on_demand else replace(tool, defer_loading=False) for tool in tool_defs]

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        """Give the fitted request in place of the agent's."""
        request = request_context
        parameters = request.model_request_parameters
        prompts, messages = _split_system_prompt(request.messages)
        instructions = [*prompts, *(parameters.instruction_parts or ())]
        assembler = self._adapter.assembler
        call = await off_loop(lambda: _model_call(request, messages, instructions, api=assembler.compiled().api))
        values = await self._adapter.values_async(ctx)
        fitted = await self._adapter.fit_async(call, values, limit=self._limits.get(request.model.model_id))
        self._latest = fitted.context

        settings = _our_settings(request, fitted)
        rewritten = fitted.rewritten_tools()
        withheld = fitted.withheld_tools()
        function_tools = sorted(parameters.function_tools, key=lambda tool: tool.name)
        parameters = replace(
            parameters,
            instruction_parts=_instructions(fitted.context.layout.system, prompt=call.system, theirs=instructions),
            function_tools=[_rewritten(tool, rewritten) for tool in function_tools if tool.name not in withheld],
            output_tools=[_rewritten(tool, rewritten) for tool in parameters.output_tools],
        )
        return replace(
            request,
            messages=_fitted_messages(fitted, messages, caches="cache" in settings),
            model_settings=cast(ModelSettings, {**(request.model_settings or {}), **settings}),
            model_request_parameters=parameters,
        )

    async def on_model_request_error(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, error: Exception
    ) -> m.ModelResponse:
        """Ask once for another attempt under a lower limit, if the server found the request too long."""
        if self._latest is None or self._retried_step == ctx.run_step:
            raise error
        self._limits = {**self._limits, request_context.model.model_id: self._latest._limit_after(error)}
        self._retried_step = ctx.run_step
        raise RetryModelRequest from error

    async def _answer(self, ctx: RunContext[Any], /, **arguments: Any) -> str:
        context = self._latest
        if context is None:  # The run resumed at this call.
            _, messages = _split_system_prompt(ctx.messages)
            tools = [_definition(tool) for tool in ctx.tools.values()] if ctx.tool_name == SEARCH_TOOL else []
            values = await self._adapter.values_async(ctx)
            context = await off_loop(self._adapter.rebuild_context, values, history(messages), tools)
        return await off_loop(answer, context, ctx.tool_name or "", arguments)


def _split_system_prompt(
    messages: Sequence[m.ModelMessage],
) -> tuple[list[m.InstructionPart], Sequence[m.ModelMessage]]:
    """An agent's `system_prompt`, which the framework stores in the first message, and the history without it."""
    if not messages:
        return [], messages
    parts: Any = messages[0].parts
    prompts = list(takewhile(lambda part: isinstance(part, m.SystemPromptPart), parts))
    if not prompts:
        return [], messages
    instructions = [m.InstructionPart(part.content, dynamic=bool(part.dynamic_ref)) for part in prompts]
    rest = parts[len(prompts) :]
    if not rest:
        return instructions, messages[1:]
    return instructions, [replace(messages[0], parts=rest), *messages[1:]]


def _model_call(
    request: ModelRequestContext, messages: Sequence[m.ModelMessage], instructions: list[m.InstructionPart], *, api: str
) -> ModelCall:
    check_no_server_state(_their_settings(request))
    parameters = request.model_request_parameters
    output_is_tool = parameters.output_mode in ("tool", "auto") and bool(parameters.output_tools)
    always = {"final_output"} if parameters.output_object and not output_is_tool else set()
    always |= {tool.name for tool in parameters.output_tools}
    always |= {tool.name for tool in parameters.function_tools if tool.tool_kind or tool.defer_loading}
    choice = (request.model_settings or {}).get("tool_choice")
    if isinstance(choice, list):
        always.update(choice)
    host = Host(
        responses="Responses" in type(request.model).__name__,  # Importing the class would need the OpenAI SDK.
        shortens=output_is_tool or not parameters.output_object,
        forces_call=output_is_tool and not parameters.allow_text_output,
        always=frozenset(always),
        output=_output(request),
    )
    return ModelCall(
        history=history(messages),
        system=SEPARATOR.join([part.content for part in instructions]),
        tools=_billed_tools(request, output_is_tool=output_is_tool, api=api),
        host=host,
    )


def _billed_tools(request: ModelRequestContext, *, output_is_tool: bool, api: str) -> list[Wire]:
    parameters = request.model_request_parameters
    resolved = parameters
    if parameters.native_tools or any(tool.defer_loading for tool in parameters.function_tools):
        # It depends on the model whether a deferred tool is sent with a flag or held back,
        # and whether a native tool or its local stand-in is sent.
        _, resolved = request.model.prepare_request(request.model_settings, parameters)
    tools = []
    for tool in parameters.function_tools:
        visibility = resolved.visibility_of(tool.name)
        if tool.name not in resolved.tool_defs:
            continue
        if tool.name in parameters.revealed_tool_names or visibility == "visible":
            tools.append(_definition(tool))
        elif visibility == "deferred":
            tools.append({**_definition(tool), "defer_loading": True})
    if output_is_tool:
        tools += [_definition(tool) for tool in parameters.output_tools]
    elif parameters.output_object:
        # The schema is sent as a response format, or in the instructions.
        text = parameters.prompted_output_instructions or dumps(parameters.output_object.json_schema)
        tools.append({"name": "final_output", "description": text})
    return tools + [provider_for(api).tools.builtin_stub(tool.kind) for tool in resolved.native_tools]


def _definition(tool: ToolDefinition) -> Wire:
    description = tool.description or ""
    if tool.include_return_schema and tool.return_schema:
        description += f"\n\n{dumps(tool.return_schema)}"
    return {"name": tool.name, "description": description or None, "parameters": tool.parameters_json_schema}


def _rewritten(tool: ToolDefinition, rewritten: dict[str, Wire]) -> ToolDefinition:
    function = rewritten.get(tool.name)
    if function is None:
        return tool
    return replace(
        tool, description=function.get("description"), parameters_json_schema=function["parameters"], return_schema=None
    )


def _their_settings(request: ModelRequestContext) -> dict[str, Any]:
    return {**(request.model.settings or {}), **(request.model_settings or {})}


def _thinking_level(request: ModelRequestContext) -> Any:
    """The `thinking` setting as the model will take it. The framework resolves it only after we have run."""
    parameters = request.model_request_parameters
    if "thinking" in _their_settings(request):
        _, parameters = request.model.prepare_request(request.model_settings, parameters)
    return parameters.thinking


def _claude_thinking(request: ModelRequestContext) -> Wire | None:
    """The thinking that pydantic-ai would ask of Claude, or None if it leaves that to the model."""
    theirs = _their_settings(request)
    if theirs.get("anthropic_thinking"):
        return dict(theirs["anthropic_thinking"])
    profile = request.model.profile
    if not any(key.startswith("anthropic_") for key in profile):
        return None
    level = _thinking_level(request)
    if level is False:
        return {"type": "disabled"}
    display = resolve_anthropic_thinking_display(
        theirs.get("anthropic_thinking_display"), theirs.get("thinking_summary")
    )
    if level is None:
        if display and profile.get("thinking_enabled_by_default"):
            return {"type": "adaptive", "display": display}
        return None
    thinking: Wire = {"type": "adaptive", "display": display or "summarized"}
    if not profile.get("anthropic_supports_adaptive_thinking"):
        thinking.update(type="enabled", budget_tokens=ANTHROPIC_THINKING_BUDGET_MAP[level])
    return thinking


def _output(request: ModelRequestContext) -> OutputSettings:
    theirs = _their_settings(request)
    limit = theirs.get("max_tokens") or 0
    thinking = _claude_thinking(request)
    if thinking:
        budget = thinking.get("budget_tokens", 0)
        return OutputSettings(limit=limit, thinking_budget=budget, reasons=thinking["type"] != "disabled")
    effort = theirs.get("openai_reasoning_effort") or _thinking_level(request)
    return OutputSettings(limit=limit, reasons=effort not in (None, False, "none"))


def _our_settings(request: ModelRequestContext, fitted: FittedCall) -> dict[str, Any]:
    """The output limit, the caching and the thinking rule that a bare request would carry."""
    spec = fitted.context.spec
    theirs = _their_settings(request)
    ours: dict[str, Any] = {"max_tokens": output_limit(fitted.context.spec, theirs.get("max_tokens"))}
    sets_own_caching = any("cache" in key for key in theirs)
    if spec.cache and request.model.profile.get("supports_cache") and not sets_own_caching:
        ours["cache"] = spec.cache_ttl or True

    thinking = _claude_thinking(request)
    bound = provider_for(spec.api).requests.bind_reasoning(spec, thinking)
    if bound is not None:
        ours["anthropic_thinking"] = bound.setting
    return ours


def _instructions(system: str, *, prompt: str, theirs: list[m.InstructionPart]) -> list[m.InstructionPart]:
    """The system text as one part, and then those of the agent's own parts that may change."""
    changing = []
    if prompt and prompt in system:
        changing = [part for part in theirs if part.dynamic or part.on_change != "rewrite"]
    if changing:
        before, _, after = system.partition(prompt)
        steady = [part.content for part in theirs if part not in changing]
        system = SEPARATOR.join(filter(None, [before.strip("\n"), *steady, after.strip("\n")]))
    if not system:
        return changing
    return [m.InstructionPart(system), *changing]


def _fitted_messages(fitted: FittedCall, given: Sequence[m.ModelMessage], *, caches: bool) -> list[m.ModelMessage]:
    spec = fitted.context.spec
    # The `cache` setting marks only the end, which a later request does not repeat once a turn of ours changes.
    after_mark = None
    if caches and fitted.cache_marks and _takes_cache_points(spec):
        after_mark = fitted.cache_marks[0] + 1

    sent: list[_SentPart] = []
    for index, outgoing in enumerate(fitted.outgoing):
        if isinstance(outgoing, KeptMessage):
            holder = given[outgoing.position]
            sent += [_SentPart(part, holder) for part in kept_parts(holder, outgoing)]
        elif isinstance(outgoing, Call):
            sent.append(_SentPart(m.ToolReturnPart(outgoing.name, NO_RESULT, outgoing.id, outcome="interrupted")))
        elif outgoing.role == "assistant":
            reply = m.TextPart(outgoing.text)
            sent.append(_SentPart(reply, m.ModelResponse([reply])))
        elif index == after_mark:
            ttl: Any = spec.cache_ttl or _CACHE_POINT_TTL
            sent.append(_SentPart(m.UserPromptPart([m.CachePoint(ttl=ttl), outgoing.text])))
        else:
            sent.append(_SentPart(m.UserPromptPart(outgoing.text)))
    sent = merge_user_turns(spec, sent, content_of=_user_content, user_turn=_user_turn)
    return [_message(list(group)) for _, group in groupby(sent, lambda entry: id(entry.holder))]


def _takes_cache_points(spec: Spec) -> bool:
    return _CACHE_POINT_TTL in provider_for(spec.api).requests.cache_lifetimes


def _message(sent: list[_SentPart]) -> m.ModelMessage:
    """One message for parts that share a holder. That is the holder itself if all its parts are sent as they are."""
    holder = sent[0].holder
    parts: Any = [entry.part for entry in sent]
    if holder is None:
        return m.ModelRequest(parts)
    if set(map(id, parts)) == set(map(id, holder.parts)):
        return holder
    return replace(holder, parts=parts)


def _user_content(sent: _SentPart) -> str | Sequence[Any] | None:
    if isinstance(sent.part, m.UserPromptPart):
        return sent.part.content
    return None


def _user_turn(content: str | list[Any]) -> _SentPart:
    return _SentPart(m.UserPromptPart(content))
