"""What an MCP server lists and returns may be passed on as it comes."""

import json

import pytest
from mcp import types

from assembler import InputError, assemble
from tests.support import rules
from tests.support.samples import HISTORY, sent, spec, tool_round, user
from tests.support.server import Server

MODELS = {
    "anthropic": "claude-sonnet-4-5",
    "bedrock": "us.anthropic.claude-sonnet-4-6",
    "gemini": "gemini-3-pro-preview",
    "openai-chat": "gpt-4o",
    "openai-responses": "gpt-4o",
}
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
BLOCKS = [
    types.TextContent(text="Two found.", annotations=types.Annotations(priority=1)),
    types.ImageContent(data=PNG, mime_type="image/png"),
    types.AudioContent(data="AAAA", mime_type="audio/wav"),
    types.ResourceLink(name="map", uri="file:///map"),
    types.EmbeddedResource(resource=types.TextResourceContents(uri="file:///tides", text="High at noon.")),
]
RESULT = types.CallToolResult(content=BLOCKS, structured_content={"piers": 2}, is_error=True)


def tool(name, description="Reads."):
    return types.Tool(name=name, description=description, input_schema={"type": "object"})


def build(api, messages, tools=None, **keys):
    given = spec(60_000, model=MODELS[api], api=api, tools={"input": "tools", **keys})
    return assemble(given, {"messages": messages, "tools": tools or [tool("read")]})


def history(api, output):
    messages = build(api, [user("Read it."), *tool_round(1, "OUTPUT")]).request[HISTORY[api]]

    def filled(value):
        if value in ("OUTPUT", [{"text": "OUTPUT"}]):
            return output
        if isinstance(value, dict):
            return {key: filled(child) for key, child in value.items()}
        return [filled(child) for child in value] if isinstance(value, list) else value

    return filled(messages)


@pytest.mark.parametrize("api", MODELS)
def test_a_result_is_sent_in_the_apis_own_blocks_whichever_api_it_was_written_for(api):
    with Server() as server:
        for source in MODELS:
            for output in (BLOCKS, RESULT.model_dump(), RESULT):
                context = build(api, history(source, output))
                server.send(api, context.request)
                body = json.dumps(server.received[-1].body)
                assert all(text in body for text in ("Two found.", "file:///map", "High at noon."))
                assert "priority" not in body and "resource_link" not in body
                assert (PNG[:40] in body) == (api != "openai-chat")
                assert ("piers" in body) == ("error" in body or "failed" in body) == (output is not BLOCKS)
                assert any("audio/wav" in record.reason for record in context.shed) == (api != "gemini")


@pytest.mark.parametrize("api", sorted(MODELS.keys() - {"gemini"}))
def test_the_server_refuses_a_raw_block(api):
    request = build(api, history(api, "Fine." if api != "bedrock" else [{"text": "Fine."}])).request
    assert not rules.violations(api, *rules.wire(api, request))
    request[HISTORY[api]] = history(api, [{"type": "resource_link", "name": "map", "uri": "file:///map"}])
    assert rules.violations(api, *rules.wire(api, request))


@pytest.mark.parametrize(("text", "structured"), [('{"pier": 71}', {"pier": 71}), ("71", {"result": 71})])
def test_structured_content_is_not_sent_twice(text, structured):
    result = types.CallToolResult(content=[types.TextContent(text=text)], structured_content=structured)
    assert sent(build("anthropic", history("anthropic", result))).count("71") == 1


def test_json_that_only_resembles_a_result_is_left_alone():
    messages = history("gemini", {"content": [{"type": "text", "text": "a", "page": 3}]})
    assert build("gemini", messages).request["contents"] == messages


@pytest.mark.parametrize("api", MODELS)
def test_names_are_made_to_suit_the_api_and_mapped_back(api):
    names = ["files.read", "3d/view", "a" + "x" * 100, "b" + "x" * 100]
    context = build(api, [user("Go.")], types.ListToolsResult(tools=list(map(tool, names))))
    assert sorted(context.tool_name(item.id) for item in context.items if item.tier == "tools") == sorted(names)
    with Server() as server:
        server.send(api, context.request)


def test_names_that_would_clash_are_refused():
    with pytest.raises(InputError, match="both be sent as 'a_b'"):
        build("anthropic", [user("Go.")], [tool("a.b"), tool("a_b")])


def test_a_search_loads_what_it_names_and_says_what_it_left():
    tools = [tool(f"gate.{n}", "Opens a gate.") for n in range(200)] + [tool("flood_all", "Floods. " * 5000)]
    wanted = [f"gate_{n}" for n in range(100, 108)]
    query = {"query": ", ".join([*wanted, "flood_all"])}
    keys = {"search": True, "always": ["gate.199"]}
    answer = build("openai-chat", [user("Go.")], tools, **keys).answer("search_tools", query)
    assert "Other tools match" in answer and answer.endswith("too large to load in the room for tools: flood_all.]")
    after = build("openai-chat", [user("Go."), *tool_round(1, answer, "search_tools", query)], tools, **keys)
    assert {*wanted, "gate_199"} <= {entry["function"]["name"] for entry in after.request["tools"]}


@pytest.mark.parametrize("api", ["anthropic", "bedrock", "gemini"])
def test_a_number_that_json_lacks_does_not_block_conversion(api):
    context = build(api, [user("Plot it."), *tool_round(1, "Done.", arguments={"y": float("nan")})])
    assert '{"y": NaN}' in sent(context)
    with Server() as server:
        server.send(api, context.request)


def test_a_failure_is_said_once_to_a_model_that_takes_no_status():
    result = {"toolUseId": "a1", "status": "error", "content": [{"type": "text", "text": "No such file."}]}
    messages = [
        {"role": "user", "content": [{"text": "Read it."}]},
        {"role": "assistant", "content": [{"toolUse": {"toolUseId": "a1", "name": "read", "input": {}}}]},
        {"role": "user", "content": [{"toolResult": result}]},
    ]
    llama = {"model": "meta.llama3-1-70b-instruct-v1:0", "api": "bedrock", "window": 8000}

    context = assemble({"version": 1, **llama, "tiers": {"history": {"input": "messages"}}}, {"messages": messages})

    (block,) = context.request["messages"][-1]["content"]
    assert block["toolResult"] == {"toolUseId": "a1", "content": [{"text": "[The call failed.]\nNo such file."}]}
