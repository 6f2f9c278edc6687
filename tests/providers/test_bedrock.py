"""Converse requests pass botocore's validation and the loopback server's rules."""

import json

import pytest
from botocore.exceptions import ClientError, ParamValidationError

from assembler import SpecError, assemble, count_tokens
from tests.support import runs
from tests.support.samples import assistant, prose, sent, spec, user
from tests.support.server import Reply, Server

CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
NOVA = "us.amazon.nova-pro-v1:0"
LLAMA = "meta.llama3-3-70b-instruct-v1:0"
CALL = assistant([{"toolUse": {"toolUseId": "t1", "name": "read_file", "input": {}}}])
HELLO = user([{"text": "Hello."}])


@pytest.fixture(scope="module")
def server():
    with Server(strict=True) as running:
        yield running


def context_for(history, model=CLAUDE, tools=runs.TOOLS, api="bedrock", window=4000, **keys):
    keys = spec(window, model=model, api=api, tools={"input": "tools"}, **keys)
    return assemble(keys, {"system": runs.SYSTEM, "task": runs.TASK, "messages": history, "tools": tools})


def answer(*blocks, **keys):
    return user([{"toolResult": {"toolUseId": "t1", "content": list(blocks), **keys}}])


@pytest.mark.parametrize(("model", "caches"), [(CLAUDE, True), (NOVA, True), (LLAMA, False)])
def test_a_loop_of_boto3s_own_replies_outlives_many_steps(model, caches):
    history = []
    with Server(lambda body: Reply("On.", [("read_file", {"path": "a"})], "Hm.", 900, 600)) as server:
        for number in range(25):
            context = context_for(history, model)
            reply = server.send("bedrock", context.request)
            message = reply["output"]["message"]
            call = message["content"][-1]["toolUse"]
            result = {"toolUseId": call["toolUseId"], "content": [{"json": {"page": prose(200, number)}}]}
            history += [message, user([{"toolResult": result}])]
            assert context.tokens == count_tokens(context.request, api="bedrock") <= context.limit
    assert context.step
    assert context.check_usage(reply).prompt == 900
    assert ("cachePoint" in json.dumps(context.request)) == caches


def test_it_counts_as_the_same_request_to_anthropic_does():
    direct = context_for(runs.synthetic("anthropic", 3), api="anthropic", window=50_000)

    assert context_for(runs.synthetic("bedrock", 3), window=50_000).tokens == pytest.approx(direct.tokens, rel=0.01)


def test_a_bedrock_model_id_keeps_its_default_api():
    assert assemble(spec(model=CLAUDE), {"task": "Go."}).spec.api == "anthropic"


def test_a_history_with_calls_and_no_tools_gets_a_placeholder_that_is_counted(server):
    for history in runs.turns(runs.synthetic("bedrock", 15)):
        context = context_for(history, tools=[], window=3000)
        server.send("bedrock", context.request)
        assert context.tokens == count_tokens(context.request, api="bedrock") <= context.limit
    assert "toolConfig" not in context_for([HELLO], tools=[]).request


@pytest.mark.parametrize("model", [CLAUDE, LLAMA])
def test_an_untidy_history_is_accepted(server, model):
    marked = user([{"text": "One."}, {"text": " "}, {"cachePoint": {"type": "default"}}])
    history = [assistant("Hi."), assistant("Well?"), marked, user("Two."), CALL, user("Stop.")]
    context = assemble(spec(model=model, api="bedrock", history={"unanswered": "close"}), {"messages": history})

    server.send("bedrock", context.request)
    assert all(text in sent(context) for text in ("Hi.", "Well?", "One.", "Two.", "Stop."))


def test_a_malformed_old_call_is_repaired(server):
    call = assistant([{"toolUse": {"toolUseId": "t1", "name": "read file!", "input": "a.py"}}])

    server.send("bedrock", context_for([call, answer({"text": "No such tool."})]).request)
    assert "a.py" in json.dumps(server.received[-1].body["messages"])


def test_long_json_and_documents_are_cut_and_names_made_unique(server):
    document = {"document": {"format": "txt", "name": "log", "source": {"bytes": prose(5000).encode()}}}
    short = {"document": {"format": "txt", "name": "log", "source": {"bytes": b"Short."}}}
    result = answer({"json": {"rows": prose(5000)}}, document, status="error")
    context = context_for([user([{"text": "See."}, short]), CALL, result])

    server.send("bedrock", context.request)
    body = context.request["messages"][-1]["content"][0]["toolResult"]
    assert body["status"] == "error"
    assert body["content"][1]["document"]["name"] == "log (2)"
    assert context.tokens <= context.limit


def test_further_arguments_go_where_converse_takes_them(server):
    request = {"temperature": 0.5, "top_k": 5, "toolChoice": {"any": {}}, "requestMetadata": {"team": "a"}}
    written = context_for([HELLO], request=request, cache="1h").request

    server.send("bedrock", written)
    assert written["inferenceConfig"] == {"temperature": 0.5, "maxTokens": 100}
    assert written["additionalModelRequestFields"] == {"top_k": 5}
    assert written["toolConfig"]["toolChoice"] == {"any": {}}
    assert written["system"][-1] == {"cachePoint": {"type": "default", "ttl": "1h"}}
    assert (
        context_for([HELLO], tools=written["toolConfig"]["tools"]).request["toolConfig"]["tools"]
        == (written["toolConfig"]["tools"])
    )
    with pytest.raises(SpecError, match="reserve_output"):
        context_for([HELLO], request={"inferenceConfig": {"maxTokens": 5}})


@pytest.mark.parametrize(
    ("messages", "reason"),
    [
        ([assistant([{"text": "Hi."}])], "start with a user"),
        ([HELLO, HELLO], "alternate"),
        ([user([{"text": " "}])], "blank"),
        ([HELLO, CALL, HELLO], "expected toolResult"),
        ([HELLO, CALL, answer({"text": "a"})], "toolConfig"),
        ([user([{"text": "a"}, {"cachePoint": {"type": "default"}}])], "cache points"),
        ([user("Hello.")], "Invalid type"),
    ],
)
def test_the_server_or_botocore_refuses_what_converse_does(server, messages, reason):
    with pytest.raises((ClientError, ParamValidationError), match=reason):
        server.send("bedrock", {"modelId": LLAMA, "messages": messages})
