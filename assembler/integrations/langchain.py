"""An agent middleware for LangChain and LangGraph."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, MutableMapping
from typing import Annotated, Any, NotRequired

from assembler.errors import InputError
from assembler.integrations import extra
from assembler.integrations.adapter import Adapter, Fitted, Inputs, Offer, OnContext, answer
from assembler.integrations.hosting import Host
from assembler.integrations.pieces import Kept
from assembler.providers import provider_for
from assembler.providers.codec import NO_RESULT
from assembler.providers.wire import dumps
from assembler.summaries import Summarize
from assembler.values.items import FETCH_TOOL
from assembler.values.layout import GeneratedTurn
from assembler.values.messages import Wire
from assembler.values.spec import SpecSource

with extra("langchain"):
    from langchain.agents.middleware import (
        AgentMiddleware,
        AgentState,
        ExtendedModelResponse,
        ModelRequest,
        ModelResponse,
    )
    from langchain.agents.middleware.types import PrivateStateAttr
    from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
    from langchain.tools import ToolRuntime
    from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, SystemMessage, ToolMessage
    from langchain_core.tools import BaseTool, StructuredTool
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from langgraph.types import Command

    from assembler.integrations.langchain_messages import changed, described, has_marker, history, with_marker

__all__ = ["AssemblerMiddleware"]

Request = ModelRequest[Any]
Response = ModelResponse[Any]

_MARKERS = 4  # that Anthropic allows in a request
_NO_SYSTEM = SystemMessage("")


class _State(AgentState[Any]):
    # The answers to the last reply's fetch calls, by their arguments. They are read from the very context that the
    # model saw, and a checkpoint carries them to wherever the tool runs.
    assembler_pages: NotRequired[Annotated[dict[str, str], PrivateStateAttr]]


class AssemblerMiddleware(AgentMiddleware[_State, Any, Any]):
    """Fits each model call to a spec: `create_agent(model, tools, middleware=[AssemblerMiddleware(spec)])`.

    List it last, so that it sees the final request. `inputs` is a mapping, or a function of the agent's state and
    runtime. `on_context` gets each call's Context.
    """

    state_schema = _State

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
        self.tools = [_tool(self._adapter, definition) for definition in self._adapter.tools.values()]

    def wrap_model_call(
        self, request: Request, handler: Callable[[Request], Response]
    ) -> Response | ExtendedModelResponse[Any]:
        fitted = self._adapter.fit(_offer(request), self._adapter.values(request.state, request.runtime))
        return _with_pages(request, fitted, handler(_rebuilt(request, fitted)))

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response | ExtendedModelResponse[Any]:
        values = await self._adapter.values_async(request.state, request.runtime)
        fitted = await self._adapter.fit_async(_offer(request), values)
        return _with_pages(request, fitted, await handler(_rebuilt(request, fitted)))


def _offer(request: Request) -> Offer:
    tools = [_definition(tool) for tool in request.tools]
    forces = request.tool_choice not in (None, "auto", "none")
    if (output := request.response_format) is not None:
        if isinstance(output, ProviderStrategy):
            schemas = [output.schema_spec]
        else:  # an agent may choose the strategy later, and this one costs more
            strategy = output if isinstance(output, ToolStrategy) else ToolStrategy(output.schema)
            schemas, forces = strategy.schema_specs, True
        tools += [{"name": s.name, "description": s.description, "parameters": s.json_schema} for s in schemas]
    host = Host(bool(getattr(request.model, "use_responses_api", False)), output is None, forces)
    system = described(request.system_message or _NO_SYSTEM)
    if system.media:
        raise InputError("The agent's system message holds media, and tier 1 is text. Move that to a user message.")
    return Offer(history(request.messages), system.text, tools, host)


def _definition(tool: BaseTool | Wire) -> Wire:
    return tool if isinstance(tool, dict) else convert_to_openai_tool(tool)


def _rebuilt(request: Request, fitted: Fitted) -> Request:
    messages: list[AnyMessage] = []
    for step in fitted.steps:
        if isinstance(step, Kept):
            message = request.messages[step.message]
            messages.append(changed(message, step.change) if step.change else message)
        elif isinstance(step, GeneratedTurn):
            messages.append(HumanMessage(step.text))
        else:
            messages.append(ToolMessage(NO_RESULT, tool_call_id=step.id, name=step.name, status="error"))

    shortened = fitted.shortened
    tools = [_shorter(tool, shortened[_name(tool)]) if _name(tool) in shortened else tool for tool in request.tools]
    settings = dict(request.model_settings)
    for key in ("max_tokens", "max_output_tokens"):
        if key in type(request.model).model_fields:
            settings[key] = fitted.output_limit(settings.get(key) or getattr(request.model, key))
    system, theirs = fitted.context.layout.system, request.system_message or _NO_SYSTEM
    request = request.override(
        system_message=theirs.model_copy(update={"content": system}) if system else None,
        messages=fitted.alternating(messages, _said, _say),
        tools=sorted(tools, key=_name),
        model_settings=settings,
    )
    return _for_anthropic(request, fitted) if "anthropic" in request.model._llm_type else request


def _said(message: AnyMessage) -> str | list[Any] | None:
    return message.content if isinstance(message, HumanMessage) else None


def _say(parts: list[Any]) -> AnyMessage:
    blocks = [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]
    return HumanMessage(parts[0] if len(parts) == 1 else blocks)


def _for_anthropic(request: Request, fitted: Fitted) -> Request:
    """Add the cache markers and the thinking rule that a bare request would carry."""
    spec, model, settings = fitted.context.spec, request.model, dict(request.model_settings)
    given = {**getattr(model, "model_kwargs", {}), **settings}
    thinking = getattr(model, "thinking", None) or given.get("thinking")
    if (budget := (thinking or {}).get("budget_tokens", 0)) >= spec.reserve_output:
        raise InputError(
            f"The model's thinking budget of {budget:,} tokens needs a larger output limit than the spec's "
            f"{spec.reserve_output:,}. Raise `reserve_output`, or lower the budget."
        )
    if bound := provider_for("anthropic").requests.bind_reasoning(spec, thinking):
        settings["extra_body"] = {"thinking": bound.setting, **given.get("extra_body", {})}  # outranks the model's own
        betas = given.get("betas") or getattr(model, "betas", None) or ()
        settings["betas"] = list(dict.fromkeys([*betas, bound.beta]))

    system, messages = request.system_message, list(request.messages)
    theirs = [tool if isinstance(tool, dict) else tool.extras or {} for tool in request.tools]
    taken = any("cache_control" in each for each in (*theirs, given)) or any(map(has_marker, messages))
    if spec.cache and not taken and len(messages) == len(fitted.steps):  # merged turns would move the marks
        marker = {"type": "ephemeral"} | ({"ttl": spec.cache_ttl} if spec.cache_ttl else {})
        system = system and with_marker(system, marker)
        for mark in fitted.marks[: _MARKERS - 1]:
            if mark == len(messages) - 1:
                settings["cache_control"] = marker  # this marks the end, so that message needs no copy
            else:
                messages[mark] = with_marker(messages[mark], marker)
    return request.override(system_message=system, messages=messages, model_settings=settings)


def _name(tool: BaseTool | Wire) -> str:
    return str(tool.get("function", tool).get("name", "")) if isinstance(tool, dict) else tool.name


def _shorter(tool: BaseTool | Wire, function: Wire) -> BaseTool | Wire:
    description, schema = function.get("description", ""), function.get("parameters", {})
    if isinstance(tool, dict):
        return {"type": "function", "function": function}
    return tool.model_copy(update={"description": description, "args_schema": schema})


def _with_pages(request: Request, fitted: Fitted, response: Response) -> Response | ExtendedModelResponse[Any]:
    calls = [call for message in response.result if isinstance(message, AIMessage) for call in message.tool_calls]
    fetches = [call["args"] for call in calls if call["name"] == FETCH_TOOL]
    if not (fetches or request.state.get("assembler_pages")):
        return response
    pages = {dumps(arguments): answer(fitted.context, FETCH_TOOL, arguments) for arguments in fetches}
    return ExtendedModelResponse(response, Command(update={"assembler_pages": pages}))


def _tool(adapter: Adapter, definition: Wire) -> BaseTool:
    name = definition["name"]

    def page(runtime: ToolRuntime, arguments: Wire) -> str | None:
        pages: dict[str, str] = runtime.state.get("assembler_pages", {})
        return pages.get(dumps(arguments)) if name == FETCH_TOOL else None

    def recalled(runtime: ToolRuntime, arguments: Wire, values: Any) -> str:
        """For a note, and for a fetch whose arguments were edited after the model made it."""
        return answer(adapter.recall(values, history(runtime.state["messages"])), name, arguments)

    def run(runtime: ToolRuntime, **arguments: Any) -> str:
        return page(runtime, arguments) or recalled(runtime, arguments, adapter.values(runtime.state, runtime))

    async def run_async(runtime: ToolRuntime, **arguments: Any) -> str:
        known = page(runtime, arguments)
        return known or recalled(runtime, arguments, await adapter.values_async(runtime.state, runtime))

    description, schema = definition["description"], definition["parameters"]
    return StructuredTool(name=name, description=description, args_schema=schema, func=run, coroutine=run_async)
