"""An agent whose MCP server has GitHub's 117 tools finds and calls one that was not sent at first."""

import json
import sys
from functools import partial
from pathlib import Path
from typing import NamedTuple

import agents
import mcp
import pydantic
import pydantic_ai
import pytest
from anyio.from_thread import start_blocking_portal
from langchain.agents.structured_output import ToolStrategy
from langchain_core.tools import StructuredTool

from assembler import InputError, assemble, count_tokens
from assembler.providers.registry import meter_for
from tests.integrations.frameworks import FRAMEWORKS, LangChain, OpenAIAgents, PydanticAI, reading, run, spec
from tests.support.server import Reply, Server

MODELS = {
    "openai-chat": "gpt-4.1",
    "openai-responses": "gpt-4.1",
    "anthropic": "claude-sonnet-4-0",
    "gemini": "gemini-2.5-flash",
}
QUESTION = "Which pull requests are open in harbour/ledger?"
WANTED = "star_repository"
ARGUMENTS = {"owner": "harbour", "repo": "ledger"}
SCRIPT = [Reply("", [("search_tools", {"query": "star a repository"})]), Reply("", [(WANTED, ARGUMENTS)])]
RESULT = f"The server ran {WANTED} with {json.dumps(ARGUMENTS)}."
CHOOSING = (LangChain, PydanticAI)


class GitHub(NamedTuple):
    listed: list  # the MCP SDK's own objects
    call: object


@pytest.fixture(scope="module")
def github(shared):
    arguments = [Path(__file__).with_name("catalogue_server.py"), shared / "tools/github-mcp-server.json"]
    client = mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=list(map(str, arguments))))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):

        def call(tool, /, **arguments):
            return portal.call(client.call_tool, tool, arguments).content[0].text

        listed = portal.call(client.list_tools).tools
        assert len(listed) == 117
        yield GitHub(listed, call)


def searching(model="gpt-4.1", **tools):
    return spec(model=model, window=100_000, tools={"search": True} | tools)


def as_tool(framework, tool, call, deferred=False):
    def invoke(**arguments):
        return call(tool.name, **arguments)

    schema = tool.input_schema
    if framework is LangChain:
        extras = {"defer_loading": True} if deferred else None
        return StructuredTool(
            name=tool.name, description=tool.description, args_schema=schema, func=invoke, extras=extras
        )
    if framework is PydanticAI:
        return pydantic_ai.Tool.from_schema(invoke, tool.name, tool.description, schema, defer_loading=deferred)
    return agents.FunctionTool(tool.name, tool.description, schema, None, False, defer_loading=deferred)


def tools_of(framework, github, deferred=False):
    return [as_tool(framework, tool, github.call, deferred) for tool in github.listed]


def sent_tools(body):
    tools = [each for tool in body["tools"] for each in tool.get("functionDeclarations", [tool])]
    return {tool.get("function", tool).get("name"): tool.get("function", tool) for tool in tools}


def check(api, model, bodies, github):
    first, after_search, last = bodies
    assert WANTED not in sent_tools(first)
    assert "list_pull_requests" in sent_tools(first)
    assert "There are 117" in sent_tools(first)["search_tools"]["description"]
    assert WANTED in sent_tools(after_search)
    assert f"- {WANTED}:" in json.dumps(after_search)
    assert json.dumps(RESULT) in json.dumps(last)
    assert "defer_loading" not in json.dumps(bodies)

    whole = assemble(spec(model=model, api=api, window=100_000, tools={"input": "tools"}), {"tools": github.listed})
    meter = meter_for(api, whole.spec.model, whole.spec.tokenizer)
    full = meter.tools(whole.request.get("config", whole.request)["tools"])
    sizes = [meter.tools(body["tools"]) for body in bodies]
    assert max(sizes) < full / 5


def answered(api, reply, answer):
    """The reply and the result of its one call, as a bare loop appends them."""
    if api == "anthropic":
        call = reply.content[-1]
        result = {"type": "tool_result", "tool_use_id": call.id, "content": answer(call.name, call.input)}
        return [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
    if api == "openai-chat":
        message = reply.choices[0].message
        call = message.tool_calls[0]
        result = answer(call.function.name, json.loads(call.function.arguments))
        return [message, {"role": "tool", "tool_call_id": call.id, "content": result}]
    if api == "openai-responses":
        call = reply.output[-1]
        result = answer(call.name, json.loads(call.arguments))
        return [*reply.output, {"type": "function_call_output", "call_id": call.call_id, "output": result}]
    call = reply.function_calls[0]
    result = {"id": call.id, "name": call.name, "response": {"output": answer(call.name, call.args)}}
    return [reply.candidates[0].content, {"role": "user", "parts": [{"function_response": result}]}]


@pytest.mark.parametrize(("api", "model"), MODELS.items())
def test_a_bare_loop_finds_and_calls_a_tool(github, api, model):
    source = searching(model, input="tools") | {"api": api}
    source["tiers"] = {"task": {"content": [{"text": QUESTION}]}, "history": {"input": "messages"}}
    history = []
    replies = iter([*SCRIPT, "Done."])

    def answer(context, name, arguments):
        return context.answer(name, arguments) or github.call(name, **arguments)

    with Server(lambda body: next(replies), strict=True) as server:
        for step in range(len(SCRIPT) + 1):
            context = assemble(source, {"tools": github.listed, "messages": history})
            reply = server.send(api, context.request)
            if step < len(SCRIPT):
                history += answered(api, reply, partial(answer, context))
    check(api, model, [each.body for each in server.received], github)


@pytest.mark.parametrize("framework", CHOOSING)
@pytest.mark.parametrize(
    ("api", "model"),
    [*list(MODELS.items())[:3], ("anthropic", "claude-opus-4-6"), ("openai-responses", "gpt-5.5")],
)
def test_an_adapter_finds_and_calls_a_tool(github, framework, api, model):
    source = searching(model) | {"tiers": {}}
    done = run(framework, source, SCRIPT, api=api, tools=tools_of(framework, github), question=QUESTION)
    check(api, model, done.bodies, github)
    for body, context in zip(done.bodies, done.contexts, strict=True):
        assert 0.95 <= context.tokens / count_tokens(body, api=api) <= 1.1


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_catalogue_that_fits_is_sent_without_a_search_tool(framework):
    done = run(framework, searching(), reading(1))
    assert [list(sent_tools(body)) for body in done.bodies] == [["read"], ["read"]]


def test_a_filter_refuses_a_catalogue_that_needs_searching(github):
    with pytest.raises(InputError, match="does not let an adapter leave any out"):
        run(OpenAIAgents, searching(), [], tools=tools_of(OpenAIAgents, github))


class Verdict(pydantic.BaseModel):
    shelf: int


@pytest.mark.parametrize(
    ("framework", "agent", "name"),
    [
        (LangChain, {"response_format": ToolStrategy(Verdict)}, "Verdict"),
        (PydanticAI, {"output_type": Verdict}, "final_result"),
    ],
)
def test_the_output_tool_is_sent_and_counted(github, framework, agent, name):
    script = [Reply("", [(name, {"shelf": 4})])]
    done = run(framework, searching(), script, api="openai-chat", tools=tools_of(framework, github), agent=agent)
    assert done.output == Verdict(shelf=4)
    assert sent_tools(done.bodies[0]).keys() == sent_tools(done.contexts[0].request).keys()


def test_a_search_that_was_edited_is_answered_as_edited(github):
    class Rewording(LangChain.adapter):
        def after_model(self, state, runtime):
            message = state["messages"][-1]
            calls = [call | {"args": {"query": "create a gist"}} for call in message.tool_calls]
            return {"messages": [message.model_copy(update={"tool_calls": calls})]}

    class Reviewed(LangChain):
        adapter = Rewording

    done = run(Reviewed, searching(), SCRIPT[:1], tools=tools_of(LangChain, github))
    assert "- create_gist:" in done.results[0] and "create_gist" in sent_tools(done.bodies[-1])


def test_a_tool_with_the_search_tools_name_is_refused():
    def search_tools(query: str) -> str:
        """Look in the shed."""

    with pytest.raises(InputError, match="Rename it"):
        run(LangChain, searching(), [], tools=[search_tools])


NATIVE_SEARCH = {LangChain: [{"type": "tool_search"}], PydanticAI: [], OpenAIAgents: [agents.ToolSearchTool()]}


@pytest.mark.parametrize("framework", CHOOSING)
def test_our_search_finds_what_the_user_deferred(github, framework):
    tools = tools_of(framework, github, deferred=True) + NATIVE_SEARCH[framework]
    source = searching("gpt-5.5") | {"tiers": {}}
    done = run(framework, source, SCRIPT, api="openai-responses", tools=tools, question=QUESTION)
    check("openai-responses", "gpt-5.5", done.bodies, github)
    assert {tool["type"] for body in done.bodies for tool in body["tools"]} == {"function"}


def test_tools_that_pydantic_ai_holds_back_are_counted_once_its_search_finds_them(github):
    script = [Reply("", [("search_tools", {"queries": ["star repository"]})]), SCRIPT[1]]
    tools = tools_of(PydanticAI, github, deferred=True)
    done = run(PydanticAI, spec(window=16_000), script, api="openai-chat", tools=tools)
    assert done.results[-1] == RESULT
    for body, context in zip(done.bodies, done.contexts, strict=True):
        assert sent_tools(body).keys() == sent_tools(context.request).keys()


@pytest.mark.parametrize(
    ("framework", "api", "model"),
    [(each, "openai-responses", "gpt-5.5") for each in FRAMEWORKS]
    + [(each, "anthropic", "claude-opus-4-6") for each in CHOOSING],
)
def test_tools_that_the_user_defers_count_as_billed(github, framework, api, model):
    search = NATIVE_SEARCH[framework]
    if (framework, api) == (LangChain, "anthropic"):
        search = [{"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}]
    tools = tools_of(framework, github, deferred=True) + search
    done = run(framework, spec(model=model, window=16_000), [], api=api, tools=tools)
    [body], [context] = done.bodies, done.contexts
    assert sum(tool.get("defer_loading", False) for tool in body["tools"]) == 117
    assert 0.95 <= context.tokens / count_tokens(body, api=api) <= 1.1
