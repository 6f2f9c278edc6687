"""One history may go to any model of a platform, although each refuses something else."""

import pytest
from botocore.exceptions import ClientError
from openai import BadRequestError

from assembler import assemble, count_tokens
from tests.support.samples import assistant, sent, spec, user
from tests.support.server import Server

CLAUDE = "us.anthropic.claude-opus-5-5"
NOVA = "us.amazon.nova-pro-v1:0"
NOVA_2 = "us.amazon.nova-2-lite-v1:0"
LLAMA = "meta.llama3-3-70b-instruct-v1:0"
MODELS = [CLAUDE, NOVA, NOVA_2, LLAMA, "us.deepseek.r1-v1:0"]
TOOLS = [{"name": "f", "inputSchema": {}}]

GO = {"text": "Go."}
CALL = assistant([{"toolUse": {"toolUseId": "a", "name": "f", "input": {}}}])
IMAGE = {"image": {"format": "png", "source": {"bytes": b"png"}}}
VIDEO = {"video": {"format": "mp4", "source": {"s3Location": {"uri": "s3://films/a.mp4"}}}}
SERVED = [
    {"toolUse": {"toolUseId": "s", "name": "nova_code_interpreter", "input": {}, "type": "server_tool_use"}},
    {"toolResult": {"toolUseId": "s", "content": [{"json": {"stdOut": "2"}}]}},
]


def result(*blocks, **keys):
    return {"toolResult": {"toolUseId": "a", "content": list(blocks), **keys}}


def document(name):
    return {"document": {"format": "xlsx", "name": name, "source": {"bytes": b"PK\xff"}}}


# Each history, with a model that refuses it as it stands and the reason.
HISTORIES = {
    "empty": ([CALL, user([result()])], LLAMA, "is empty"),
    "status": ([CALL, user([result(GO, status="error")])], LLAMA, "status"),
    "image": ([CALL, user([result(IMAGE)])], LLAMA, "no image"),
    "text beside": ([CALL, user([result(GO), GO])], LLAMA, "no such block"),
    "document beside": ([CALL, user([result(GO), GO, document("a")])], CLAUDE, "no such block"),
    "reasoning": ([assistant([{"reasoningContent": {"reasoningText": GO}}, GO]), user([GO])], CLAUDE, "reasoning"),
    "server tool": ([assistant([*SERVED, GO]), user([GO])], CLAUDE, "runs no tools"),
    "addition": (
        [{"role": "system", "content": [{"toolAddition": {"tool": {"name": "f"}}}]}, CALL, user([result(GO)])],
        NOVA,
        "only Claude",
    ),
    "documents": ([turn for name in "abcdef" for turn in (assistant([GO]), user([GO, document(name)]))], NOVA, "5 doc"),
}


@pytest.fixture(scope="module")
def server():
    with Server(strict=True) as running:
        yield running


def context_for(history, model, api="bedrock"):
    keys = spec(190_000, model=model, api=api, tools={"input": "tools"})
    return assemble(keys, {"messages": [user("Start."), *history], "tools": TOOLS})


@pytest.mark.parametrize("name", HISTORIES)
def test_what_one_model_refuses_is_made_fit_for_each(server, name):
    history, strict_model, reason = HISTORIES[name]
    with pytest.raises(ClientError, match=reason):
        server.send("bedrock", {"modelId": strict_model, "messages": [user([GO]), *history]})

    for model in MODELS:
        context = context_for(history, model)
        server.send("bedrock", context.request)
        assert context.tokens == count_tokens(context.request, api="bedrock")


@pytest.mark.parametrize(("name", "model"), [("server tool", NOVA_2), ("addition", CLAUDE)])
def test_a_model_keeps_the_blocks_that_it_takes(name, model):
    history = HISTORIES[name][0]

    assert context_for(history, model).request["messages"][1]["content"][0] == history[0]["content"][0]


def test_a_failure_without_its_status_still_reads_as_one():
    assert "failed" in sent(context_for(HISTORIES["status"][0], LLAMA))


def test_a_video_is_counted_and_no_cache_point_follows_it(server):
    context = context_for([user([GO, VIDEO])], NOVA)

    server.send("bedrock", context.request)
    assert context.tokens > 20_000


def test_old_images_leave_before_bedrocks_limit_on_bytes(server):
    large = {"image": {"format": "png", "source": {"bytes": bytes(3_000_000)}}}
    context = context_for([assistant([GO]), user([GO, large])] * 6, CLAUDE)

    server.send("bedrock", context.request)
    assert "media-limit" in [record.code for record in context.shed]


@pytest.mark.parametrize(("model", "most"), [("claude-opus-4-5@20251101", 30_000_000), (CLAUDE, 20_000_000)])
def test_a_name_gives_away_its_platforms_limit(model, most):
    assert context_for([], model, api="anthropic").spec.model.max_request_bytes == most


@pytest.mark.parametrize(("model", "reason"), [("gemini-3.5-flash", "signature"), ("mistral-medium-2505", "9 letters")])
def test_openais_calls_are_made_fit_for_other_models_on_chat(server, model, reason):
    history = context_for([CALL, user([result(GO)]), user([GO])], "gpt-4.1", api="openai-chat").request["messages"]
    with pytest.raises(BadRequestError, match=reason):
        server.send("openai-chat", {"model": model, "messages": history})

    server.send("openai-chat", context_for(history[1:], model, api="openai-chat").request)


@pytest.mark.parametrize("file_format", ["txt", "md", "csv", "html"])
def test_text_documents_past_the_limit_are_sent_as_text(server, file_format):
    history = []
    for name in "abcdefg":
        source = {"bytes": f"Shelf {name} is full.".encode()}
        history += [assistant([GO]), user([GO, {"document": {"format": file_format, "name": name, "source": source}}])]
    context = context_for(history, NOVA)

    server.send("bedrock", context.request)
    assert sum("document" in block for turn in context.request["messages"] for block in turn["content"]) == 5
    assert "Shelf g is full." in sent(context)
    assert "document" in history[-1]["content"][1]
    assert context.tokens >= count_tokens(context.request, api="bedrock")
    assert "document" in context_for(history[-2:], NOVA).request["messages"][-1]["content"][-1]
