"""Text is text in whatever block it comes, and a file that is shed leaves its name."""

import base64
import json

import pytest
from agents import ToolOutputFileContent
from pydantic_ai import BinaryContent

from assembler import assemble
from assembler.providers.wire import read_enclosure
from tests.integrations.frameworks import LangChain, OpenAIAgents, PydanticAI, run
from tests.integrations.frameworks import spec as agent_spec
from tests.support.samples import prose
from tests.support.server import Reply, Server

MODELS = {"anthropic": "claude-sonnet-4-5", "openai-responses": "gpt-4.1", "gemini": "gemini-2.5-pro"}
TIDES = "".join(f"On day {day} the tide at pier {day * 7} rose early.\n" for day in range(900))
FACT = "The lighthouse keeper's parrot is called Ferdinand."


def b64(text):
    return base64.b64encode(text.encode()).decode()


def text_block(text):
    return {"type": "text", "text": text}


def search_result(text, title="Tides"):
    content = [text_block(text)]
    return {
        "type": "search_result",
        "source": "a",
        "title": title,
        "content": content,
        "citations": {"enabled": True},
    }


def document(text):
    return {"type": "document", "title": "Tides", "source": {"type": "text", "media_type": "text/plain", "data": text}}


def chunks(text):
    return {"type": "document", "title": "Tides", "source": {"type": "content", "content": [text_block(text)]}}


def input_file(text):
    return {"type": "input_file", "filename": "Tides.csv", "file_data": f"data:text/csv;base64,{b64(text)}"}


def inline(text):
    return {"inline_data": {"mime_type": "text/plain", "data": b64(text)}}


SHAPES = [
    *[("anthropic", shape) for shape in (search_result, document, chunks)],
    ("openai-responses", input_file),
    ("gemini", inline),
]


def spec(api, window=16_000):
    tiers = {"history": {"input": "m"}}
    return {"version": 1, "model": MODELS[api], "api": api, "window": window, "reserve_output": 500, "tiers": tiers}


def say(api, role, text, *blocks):
    if api == "gemini":
        return {"role": role.replace("assistant", "model"), "parts": [*blocks, {"text": text}]}
    kind = "text" if api == "anthropic" else "input_text"
    return {"role": role, "content": [*blocks, {"type": kind, "text": text}] if blocks else text}


def tool_round(api, blocks, call_id="c1"):
    if api == "gemini":
        answer = {"name": "read", "response": {"output": "ok"}, "parts": blocks}
        call = {"role": "model", "parts": [{"function_call": {"name": "read", "args": {}}}]}
        return [call, {"role": "user", "parts": [{"function_response": answer}]}]
    if api == "anthropic":
        call = {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": "read", "input": {}}]}
        return [call, {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": blocks}]}]
    call = {"type": "function_call", "call_id": call_id, "name": "read", "arguments": "{}"}
    return [call, {"type": "function_call_output", "call_id": call_id, "output": blocks}]


def chatter(api, turns=30):
    return [say(api, ("assistant", "user")[turn % 2], prose(300, turn)) for turn in range(turns)]


def enclosures(value):
    found = read_enclosure(value)
    if found:
        return [found]
    children = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [enclosure for child in children for enclosure in enclosures(child)]


@pytest.mark.parametrize(("api", "shape"), SHAPES)
def test_a_result_is_cut_inside_its_block(api, shape):
    context = assemble(spec(api), {"m": [say(api, "user", "Read it."), *tool_round(api, [shape(TIDES)])]})
    (sent,) = enclosures(context.request)
    assert sent._replace(text=TIDES) == read_enclosure(shape(TIDES))
    assert "On day 0 " in sent.text and "m[2]" in sent.text
    assert context.tokens < context.spec.history.cap + 700
    assert "pier 3150" in context.fetch("m[2]", query="day 450")
    assert "m[2]" in str(context.find("pier 3150"))
    with Server() as server:
        server.send(api, context.request)


@pytest.mark.parametrize("results", [3, 200])
def test_each_search_result_keeps_only_its_own_words(results):
    blocks = [search_result(TIDES[:9000].replace("tide", f"tide{n}x"), f"T{n}") for n in range(results)]
    history = [say("anthropic", "user", "Search."), *tool_round("anthropic", blocks)]
    context = assemble(spec("anthropic"), {"m": history})
    sent = context.request["messages"][-1]["content"][0]["content"]
    assert len(sent) >= 3
    for n, block in enumerate(sent):
        assert block | {"content": None} == blocks[n] | {"content": None}
        text = block["content"][0]["text"]
        assert text.count("the tide") == text.count(f"the tide{n}x") > 0
        assert f"m[2]#{n + 1}" in text
        assert f"On day 0 the tide{n}x" in context.fetch(f"m[2]#{n + 1}")
    assert (f"left out after this one: {results - len(sent)};" in text) == (len(sent) < results)
    assert context.shed[0].tokens_after <= context.spec.history.cap


@pytest.mark.parametrize(("api", "shape"), SHAPES)
def test_a_users_shed_document_is_recalled_and_fetched(api, shape):
    opening = chatter(api, 3)[1:]
    file = say(api, "user", "Here.", shape(f"{TIDES[:900]}\n{FACT}"))
    question = say(api, "user", "What is the lighthouse keeper's parrot called?")
    context = assemble(spec(api, 6000), {"m": [*opening, file, *chatter(api, 41), question]})
    assert not enclosures(context.request)
    assert FACT in context.text
    assert FACT in context.fetch("m[2]")


@pytest.mark.parametrize("words", [[], [{"type": "input_text", "text": "what do you think?"}]])
@pytest.mark.parametrize("source", [{"file_id": "file-1"}, {"file_data": "data:application/pdf;base64,eA=="}])
def test_a_shed_file_leaves_its_name_in_the_log(words, source):
    api = "openai-responses"
    file = {"role": "user", "content": [{"type": "input_file", "filename": "deed.pdf", **source}, *words]}
    context = assemble(spec(api, 6000), {"m": [*chatter(api, 4)[1:3], file, *chatter(api, 40)]})
    assert "\n2 user (with deed.pdf " in context.text


def test_a_cleared_result_names_its_files():
    api = "openai-responses"
    history = [say(api, "user", "Look at each.")]
    for n in range(40):
        image = {"type": "input_image", "image_url": f"https://example.com/shot{n}.png?key=secret"}
        history += tool_round(api, [image], f"c{n}")
    rules = spec(api)
    rules["tiers"]["history"]["tool_results"] = {"budget": 4000}
    context = assemble(rules, {"m": history})
    markers = [item["output"] for item in context.request["input"] if isinstance(item.get("output"), str)]
    assert markers
    assert all("cleared, with shot" in marker and ".png image;" in marker for marker in markers)


FILES = {
    LangChain: [{"type": "file", "base64": b64(TIDES), "mime_type": "text/plain", "filename": "t.txt"}],
    PydanticAI: BinaryContent(TIDES.encode(), media_type="text/plain"),
    OpenAIAgents: ToolOutputFileContent(file_data=f"data:text/plain;base64,{b64(TIDES)}", filename="t.txt"),
}


@pytest.mark.parametrize("framework", FILES)
def test_a_text_file_is_cut_through_each_adapter(framework):
    def tides():
        """Read the tide table."""
        return FILES[framework]

    done = run(framework, agent_spec(), [Reply("", [("tides", {})])], tools=[tides], api="openai-responses")
    (record,) = done.contexts[-1].shed
    assert record.action == "cut"
    assert "pier 3150" in done.contexts[-1].fetch(record.id, query="day 450")
    body = done.bodies[-1]
    sent = json.dumps(body) + "".join(enclosure.text for enclosure in enclosures(body))
    assert "On day 0 " in sent and "left out" in sent
    assert len(sent) < len(TIDES) // 2
