"""An agent middleware for LangChain and LangGraph."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Container, MutableMapping
from typing import Annotated, Any, NotRequired, cast

from assembler.assembly import Assembler
from assembler.errors import InputError
from assembler.history.summaries import Summarize
from assembler.integrations import extra
from assembler.integrations.adapter import (
    Adapter,
    FittedCall,
    ModelCall,
    OnContext,
    PerRun,
    RunValues,
    answer,
    check_no_server_state,
    output_limit,
)
from assembler.integrations.hosting import Host, OutputSettings
from assembler.integrations.outgoing import KeptMessage, Outgoing
from assembler.offloop import off_loop
from assembler.providers.codec import NO_RESULT
from assembler.providers.definitions import tool_name
from assembler.providers.tools import is_search_tool
from assembler.providers.wire import dumps, mapping
from assembler.providers.writer import merge_user_turns
from assembler.values.items import REMEMBER_TOOL, SEARCH_TOOL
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
    from langgraph.channels import UntrackedValue
    from langgraph.types import Command

    from assembler.integrations.langchain_claude import all_settings, for_claude, model_name, thinking_of
    from assembler.integrations.langchain_messages import edited, history
    from assembler.providers.langchain import as_block, describe

__all__ = ["AssemblerMiddleware"]

Request = ModelRequest[Any]
Response = ModelResponse[Any]

_NO_SYSTEM = SystemMessage("")


class _State(AgentState[Any]):
    # The answers to the last reply's fetches and searches. They are read from the very context that the
    # model saw, and a checkpoint carries them to wherever the tool runs.
    assembler_pages: NotRequired[Annotated[dict[str, str], PrivateStateAttr]]
    # The lower limits that got past a server, by model. They depend on a conversation's text, so they last one run.
    assembler_limits: NotRequired[Annotated[dict[str, int], UntrackedValue, PrivateStateAttr]]


class AssemblerMiddleware(AgentMiddleware[_State, Any, Any]):
    """Fits each model call to a spec: `create_agent(model, tools, middleware=[AssemblerMiddleware(spec)])`.

    List it last, so that it sees the final request. `spec` may be an Assembler. `inputs` and `labels` are mappings, or
    functions of the agent's state and runtime. `on_context` gets each call's Context.
    """

    state_schema = _State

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
        self._adapter = Adapter(assembler, inputs=inputs, labels=labels, on_context=on_context)
        self.tools = [_own_tool(self._adapter, definition) for definition in self._adapter.tools.values()]

    def wrap_model_call(
        self, request: Request, handler: Callable[[Request], Response]
    ) -> Response | ExtendedModelResponse[Any]:
        """Send the fitted request in place of the agent's, and a smaller one if the server finds it too long."""
        request = self._with_one_search(request)
        values = self._adapter.values(request.state, request.runtime)
        call = _model_call(request)
        limit = _limits(request).get(model_name(request))
        fitted = self._adapter.fit(call, values, limit=limit)
        try:
            response = handler(_fitted_request(request, fitted))
        except Exception as error:
            limit = fitted.context._limit_after(error)
            fitted = self._adapter.fit(call, values, limit=limit)
            response = handler(_fitted_request(request, fitted))
        return _with_state(request, fitted, response, ours=self._adapter.tools, limit=limit)

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response | ExtendedModelResponse[Any]:
        """The same as `wrap_model_call`, for an async run."""
        request = self._with_one_search(request)
        values = await self._adapter.values_async(request.state, request.runtime)
        call = await off_loop(_model_call, request)
        limit = _limits(request).get(model_name(request))
        fitted = await self._adapter.fit_async(call, values, limit=limit)
        try:
            response = await handler(_fitted_request(request, fitted))
        except Exception as error:
            limit = fitted.context._limit_after(error)
            fitted = await self._adapter.fit_async(call, values, limit=limit)
            response = await handler(_fitted_request(request, fitted))
        return await off_loop(_with_state, request, fitted, response, ours=self._adapter.tools, limit=limit)

    def _with_one_search(self, request: Request) -> Request:
        """With `tools.search`, ours takes the place of the provider's, and finds the tools deferred to that too."""
        if SEARCH_TOOL not in self._adapter.tools:
            return request
        return request.override(tools=[_undeferred(tool) for tool in request.tools if not _is_native_search(tool)])


def _is_native_search(tool: BaseTool | Wire) -> bool:
    return isinstance(tool, dict) and is_search_tool(tool)


def _undeferred(tool: BaseTool | Wire) -> BaseTool | Wire:
    if isinstance(tool, dict):
        return {key: value for key, value in tool.items() if key != "defer_loading"}
    if not tool.extras:
        return tool
    return tool.model_copy(update={"extras": _undeferred(tool.extras)})


def _model_call(request: Request) -> ModelCall:
    check_no_server_state(vars(request.model) | all_settings(request))
    system = describe(request.system_message or _NO_SYSTEM)
    if system.opaque:
        raise InputError("The agent's system message holds media, and tier 1 is text. Move that to a user message.")
    tools = [_definition(tool) for tool in request.tools]
    forces_call = request.tool_choice not in (None, "auto", "none")

    output = request.response_format
    schemas = []
    if isinstance(output, ProviderStrategy):
        schemas = [output.schema_spec]
    elif output is not None:
        # An agent may choose the strategy later, and a tool costs the most.
        strategy = output if isinstance(output, ToolStrategy) else ToolStrategy(output.schema)
        schemas = strategy.schema_specs
        forces_call = True
    for schema in schemas:
        tools.append({"name": schema.name, "description": schema.description, "parameters": schema.json_schema})

    always = {schema.name for schema in schemas}
    if isinstance(request.tool_choice, dict):
        always.add(tool_name(request.tool_choice) or "")
    elif isinstance(request.tool_choice, str) and request.tool_choice in map(_name, request.tools):
        always.add(request.tool_choice)

    host = Host(
        responses=bool(getattr(request.model, "use_responses_api", False)),
        shortens=output is None,
        forces_call=forces_call,
        always=frozenset(always),
        output=_output(request),
    )
    return ModelCall(history=history(request.messages), system=system.text, tools=tools, host=host)


def _output(request: Request) -> OutputSettings:
    model = request.model
    given = all_settings(request)
    per_call = given.get("max_tokens") or given.get("max_output_tokens")
    limit = per_call or getattr(model, "max_tokens", None) or getattr(model, "max_output_tokens", None) or 0
    # ChatAnthropic fills in the model's maximum, or 4,096, and keeps no sign of whether the user did.
    filled_in = (model.profile or {}).get("max_output_tokens", 4096)
    thinking = thinking_of(request)
    effort = getattr(model, "reasoning_effort", None) or mapping(getattr(model, "reasoning", None)).get("effort")
    return OutputSettings(
        limit=limit,
        may_be_default=not per_call and "anthropic" in model._llm_type and limit == filled_in,
        thinking_budget=thinking.get("budget_tokens", 0),
        reasons=thinking.get("type") == "adaptive" or effort not in (None, "none"),
    )


def _definition(tool: BaseTool | Wire) -> Wire:
    if isinstance(tool, dict):
        return tool
    definition = convert_to_openai_tool(tool)
    if "function" in definition and tool.extras and tool.extras.get("defer_loading"):
        return {"type": "function", **definition["function"], "defer_loading": True}
    return definition


def _fitted_request(request: Request, fitted: FittedCall) -> Request:
    spec = fitted.context.spec
    messages = [_message(request, outgoing) for outgoing in fitted.outgoing]
    messages = merge_user_turns(spec, messages, content_of=_user_content, user_turn=_user_turn)

    system = None
    if fitted.context.layout.system:
        theirs = request.system_message or _NO_SYSTEM
        system = theirs.model_copy(update={"content": fitted.context.layout.system})

    rewritten = fitted.rewritten_tools()
    withheld = fitted.withheld_tools()
    tools = [_rewritten(tool, rewritten) for tool in sorted(request.tools, key=_name) if _name(tool) not in withheld]
    settings = dict(request.model_settings)
    for key in ("max_tokens", "max_output_tokens"):
        if key in type(request.model).model_fields:
            settings[key] = output_limit(spec, settings.get(key) or getattr(request.model, key))

    request = request.override(system_message=system, messages=messages, tools=tools, model_settings=settings)
    return for_claude(request, fitted)


def _message(request: Request, outgoing: Outgoing) -> AnyMessage:
    if isinstance(outgoing, KeptMessage):
        message = request.messages[outgoing.position]
        if outgoing.edit is None:
            return message
        return edited(message, outgoing.edit, outgoing.ids)
    if isinstance(outgoing, GeneratedTurn):
        if outgoing.role == "assistant":
            return AIMessage(outgoing.text)
        return HumanMessage(outgoing.text)
    return ToolMessage(NO_RESULT, tool_call_id=outgoing.id, name=outgoing.name, status="error")


def _user_content(message: AnyMessage) -> str | list[Any] | None:
    if isinstance(message, HumanMessage):
        return message.content
    return None


def _user_turn(content: str | list[Any]) -> AnyMessage:
    if isinstance(content, str):
        return HumanMessage(content)
    return HumanMessage([as_block(item) for item in content])


def _name(tool: BaseTool | Wire) -> str:
    if isinstance(tool, dict):
        return tool_name(tool) or ""
    return tool.name


def _rewritten(tool: BaseTool | Wire, rewritten: dict[str, Wire]) -> BaseTool | Wire:
    function = rewritten.get(_name(tool))
    if function is None:
        return tool
    if isinstance(tool, dict):
        if tool.get("defer_loading"):
            return tool  # It costs nothing until it is loaded, and another shape would lose the flag.
        return convert_to_openai_tool(function)
    update = {"description": function.get("description", ""), "args_schema": function.get("parameters", {})}
    return tool.model_copy(update=update)


def _limits(request: Request) -> dict[str, int]:
    return cast(_State, request.state).get("assembler_limits", {})


def _with_state(
    request: Request, fitted: FittedCall, response: Response, *, ours: Container[str], limit: int | None
) -> Response | ExtendedModelResponse[Any]:
    """Put in the state any lower limit, and the answers to the reply's calls in place of the last reply's."""
    update: dict[str, Any] = {}
    pages = _pages(fitted, response, ours=ours)
    if pages or request.state.get("assembler_pages"):
        update["assembler_pages"] = pages
    if limit is not None:
        update["assembler_limits"] = _limits(request) | {model_name(request): limit}
    if not update:
        return response
    return ExtendedModelResponse(response, Command(update=update))


def _pages(fitted: FittedCall, response: Response, *, ours: Container[str]) -> dict[str, str]:
    """The answers to the reply's calls that only read."""
    pages = {}
    for message in response.result:
        if isinstance(message, AIMessage):
            for call in message.tool_calls:
                name = call["name"]
                if name in ours and name != REMEMBER_TOOL:
                    pages[dumps([name, call["args"]])] = answer(fitted.context, name, call["args"])
    return pages


def _own_tool(adapter: Adapter, definition: Wire) -> BaseTool:
    name = definition["name"]

    def saved_page(runtime: ToolRuntime, arguments: Wire) -> str | None:
        pages: dict[str, str] = runtime.state.get("assembler_pages", {})
        return pages.get(dumps([name, arguments]))

    def answer_afresh(runtime: ToolRuntime, arguments: Wire, values: RunValues) -> str:
        """For a note, and for a call whose arguments were edited after the model made it."""
        tools = [_definition(_undeferred(tool)) for tool in runtime.tools] if name == SEARCH_TOOL else []
        context = adapter.rebuild_context(values, history(runtime.state["messages"]), tools)
        return answer(context, name, arguments)

    def run(runtime: ToolRuntime, **arguments: Any) -> str:
        page = saved_page(runtime, arguments)
        if page:
            return page
        return answer_afresh(runtime, arguments, adapter.values(runtime.state, runtime))

    async def run_async(runtime: ToolRuntime, **arguments: Any) -> str:
        page = saved_page(runtime, arguments)
        if page:
            return page
        values = await adapter.values_async(runtime.state, runtime)
        return await off_loop(answer_afresh, runtime, arguments, values)

    return StructuredTool(
        name=name,
        description=definition["description"],
        args_schema=definition["parameters"],
        func=run,
        coroutine=run_async,
    )
