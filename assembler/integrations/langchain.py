"""An agent middleware for LangChain and LangGraph."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Container, MutableMapping
from typing import Annotated, Any, NotRequired

from assembler.assembly import Assembler
from assembler.errors import InputError
from assembler.integrations import extra
from assembler.integrations.adapter import Adapter, Fitted, Inputs, ModelCall, OnContext, Values, answer, output_limit
from assembler.integrations.hosting import Host
from assembler.integrations.outgoing import Kept, Outgoing
from assembler.integrations.output import Output
from assembler.providers import provider_for
from assembler.providers.cache_markers import choose_cache_marks, with_cache_marker
from assembler.providers.codec import NO_RESULT
from assembler.providers.definitions import tool_name
from assembler.providers.turns import merge_user_turns
from assembler.providers.wire import dumps, mapping
from assembler.summaries import Summarize
from assembler.values.items import REMEMBER_TOOL, SEARCH_TOOL
from assembler.values.layout import GeneratedTurn
from assembler.values.messages import Wire
from assembler.values.spec import Spec, SpecSource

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

    from assembler.integrations.langchain_messages import M, edited, has_cache_marker, history
    from assembler.providers.langchain import as_block, describe

__all__ = ["AssemblerMiddleware"]

Request = ModelRequest[Any]
Response = ModelResponse[Any]

_NO_SYSTEM = SystemMessage("")
_CHAT_ANTHROPIC = provider_for("anthropic").requests  # the rules of the API that this LangChain model speaks


class _State(AgentState[Any]):
    # The answers to the last reply's fetches and searches. They are read from the very context that the
    # model saw, and a checkpoint carries them to wherever the tool runs.
    assembler_pages: NotRequired[Annotated[dict[str, str], PrivateStateAttr]]


class AssemblerMiddleware(AgentMiddleware[_State, Any, Any]):
    """Fits each model call to a spec: `create_agent(model, tools, middleware=[AssemblerMiddleware(spec)])`.

    List it last, so that it sees the final request. `spec` may be an Assembler. `inputs` is a mapping, or a function
    of the agent's state and runtime. `on_context` gets each call's Context.
    """

    state_schema = _State

    def __init__(
        self,
        spec: SpecSource | Assembler,
        inputs: Inputs = None,
        *,
        summarize: Summarize | None = None,
        summaries: MutableMapping[str, str] | None = None,
        on_context: OnContext | None = None,
    ) -> None:
        assembler = Assembler.of(spec, summarize=summarize, summaries=summaries)
        self._adapter = Adapter(assembler, inputs=inputs, on_context=on_context)
        self.tools = [_own_tool(self._adapter, definition) for definition in self._adapter.tools.values()]

    def wrap_model_call(
        self, request: Request, handler: Callable[[Request], Response]
    ) -> Response | ExtendedModelResponse[Any]:
        """Send the fitted request in place of the agent's."""
        request = self._with_one_search(request)
        values = self._adapter.values(request.state, request.runtime)
        fitted = self._adapter.fit(_model_call(request), values)
        response = handler(_fitted_request(request, fitted))
        return _with_pages(request, fitted, response, ours=self._adapter.tools)

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response | ExtendedModelResponse[Any]:
        """The same as `wrap_model_call`, for an async run."""
        request = self._with_one_search(request)
        values = await self._adapter.values_async(request.state, request.runtime)
        fitted = await self._adapter.fit_async(_model_call(request), values)
        response = await handler(_fitted_request(request, fitted))
        return _with_pages(request, fitted, response, ours=self._adapter.tools)

    def _with_one_search(self, request: Request) -> Request:
        """With `tools.search`, ours takes the place of the provider's, and finds the tools deferred to that too."""
        if SEARCH_TOOL not in self._adapter.tools:
            return request
        return request.override(tools=[_undeferred(tool) for tool in request.tools if not _is_native_search(tool)])


def _is_native_search(tool: BaseTool | Wire) -> bool:
    return isinstance(tool, dict) and str(tool.get("type")).startswith("tool_search")


def _undeferred(tool: BaseTool | Wire) -> BaseTool | Wire:
    if isinstance(tool, dict):
        return {key: value for key, value in tool.items() if key != "defer_loading"}
    if not tool.extras:
        return tool
    return tool.model_copy(update={"extras": _undeferred(tool.extras)})


def _model_call(request: Request) -> ModelCall:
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


def _output(request: Request) -> Output:
    model = request.model
    given = _all_settings(request)
    per_call = given.get("max_tokens") or given.get("max_output_tokens")
    limit = per_call or getattr(model, "max_tokens", None) or getattr(model, "max_output_tokens", None) or 0
    # ChatAnthropic fills in the model's maximum, or 4,096, and keeps no sign of whether the user did.
    filled_in = (model.profile or {}).get("max_output_tokens", 4096)
    thinking = mapping(getattr(model, "thinking", None) or given.get("thinking"))
    effort = getattr(model, "reasoning_effort", None) or mapping(getattr(model, "reasoning", None)).get("effort")
    return Output(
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


def _fitted_request(request: Request, fitted: Fitted) -> Request:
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
    if "anthropic" in request.model._llm_type:
        request = _with_cache_markers(_with_bound_thinking(request, spec), fitted)
    return request


def _message(request: Request, outgoing: Outgoing) -> AnyMessage:
    if isinstance(outgoing, Kept):
        message = request.messages[outgoing.position]
        if outgoing.edit is None:
            return message
        return edited(message, outgoing.edit, outgoing.ids)
    if isinstance(outgoing, GeneratedTurn):
        return HumanMessage(outgoing.text)
    return ToolMessage(NO_RESULT, tool_call_id=outgoing.call.id, name=outgoing.call.name, status="error")


def _user_content(message: AnyMessage) -> str | list[Any] | None:
    if isinstance(message, HumanMessage):
        return message.content
    return None


def _user_turn(content: str | list[Any]) -> AnyMessage:
    if isinstance(content, str):
        return HumanMessage(content)
    return HumanMessage([as_block(item) for item in content])


def _all_settings(request: Request) -> dict[str, Any]:
    return {**getattr(request.model, "model_kwargs", {}), **request.model_settings}


def _with_bound_thinking(request: Request, spec: Spec) -> Request:
    """Give ChatAnthropic the thinking rule that a bare request would carry."""
    given = _all_settings(request)
    thinking = getattr(request.model, "thinking", None) or given.get("thinking")
    bound = _CHAT_ANTHROPIC.bind_reasoning(spec, thinking)
    if bound is None:
        return request
    settings = dict(request.model_settings)
    settings["extra_body"] = {"thinking": bound.setting, **given.get("extra_body", {})}  # It outranks the model's own.
    betas = given.get("betas") or getattr(request.model, "betas", None) or ()
    settings["betas"] = list(dict.fromkeys([*betas, bound.beta]))
    return request.override(model_settings=settings)


def _with_cache_markers(request: Request, fitted: Fitted) -> Request:
    """Give ChatAnthropic the cache markers that a bare request would carry."""
    cache_marker = _CHAT_ANTHROPIC.cache_marker(fitted.context.spec)
    merged_turns = len(request.messages) != len(fitted.outgoing)  # That would have moved the marks.
    if not cache_marker or merged_turns or _has_own_cache_markers(request, cache_marker):
        return request

    system = request.system_message
    if system is not None:
        system = _marked(system, cache_marker)
    messages = list(request.messages)
    settings = dict(request.model_settings)
    for mark in choose_cache_marks(fitted.cache_marks, max_cache_markers=_CHAT_ANTHROPIC.max_cache_markers):
        if mark == len(messages) - 1:
            settings.update(cache_marker)  # As a setting it marks the end, so the last message needs no copy.
        else:
            messages[mark] = _marked(messages[mark], cache_marker)
    return request.override(system_message=system, messages=messages, model_settings=settings)


def _has_own_cache_markers(request: Request, cache_marker: Wire) -> bool:
    holders = [_all_settings(request)]
    for tool in request.tools:
        if isinstance(tool, dict):
            holders.append(tool)
        elif tool.extras:
            holders.append(tool.extras)
    if any(cache_marker.keys() & holder.keys() for holder in holders):
        return True
    return any(has_cache_marker(message, cache_marker) for message in request.messages)


def _marked(message: M, cache_marker: Wire) -> M:
    content = with_cache_marker(message.content, cache_marker)
    if content is None:
        return message
    return message.model_copy(update={"content": content})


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


def _with_pages(
    request: Request, fitted: Fitted, response: Response, *, ours: Container[str]
) -> Response | ExtendedModelResponse[Any]:
    """Answer the reply's calls that only read, and put the answers in the state in place of the last reply's."""
    pages = {}
    for message in response.result:
        if isinstance(message, AIMessage):
            for call in message.tool_calls:
                name = call["name"]
                if name in ours and name != REMEMBER_TOOL:
                    pages[dumps([name, call["args"]])] = answer(fitted.context, name, call["args"])
    if not pages and not request.state.get("assembler_pages"):
        return response
    return ExtendedModelResponse(response, Command(update={"assembler_pages": pages}))


def _own_tool(adapter: Adapter, definition: Wire) -> BaseTool:
    name = definition["name"]

    def saved_page(runtime: ToolRuntime, arguments: Wire) -> str | None:
        pages: dict[str, str] = runtime.state.get("assembler_pages", {})
        return pages.get(dumps([name, arguments]))

    def answer_afresh(runtime: ToolRuntime, arguments: Wire, values: Values) -> str:
        """For a note, and for a call whose arguments were edited after the model made it."""
        tools = [_definition(_undeferred(tool)) for tool in runtime.tools] if name == SEARCH_TOOL else []
        context = adapter.recall(values, history(runtime.state["messages"]), tools)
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
        return answer_afresh(runtime, arguments, await adapter.values_async(runtime.state, runtime))

    return StructuredTool(
        name=name,
        description=definition["description"],
        args_schema=definition["parameters"],
        func=run,
        coroutine=run_async,
    )
