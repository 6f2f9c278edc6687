"""A history in any API's format, or LangChain's, or a mixture, can be sent to any API."""

import itertools
import json

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from assembler import assemble, caches
from tests.history.test_media_limits import image, png, says
from tests.support import runs
from tests.support.samples import HISTORY, texts, user
from tests.support.server import Server

# Each has a window that holds any recorded run whole.
MODELS = {
    "openai-chat": "gpt-4.1",
    "openai-responses": "gpt-4.1",
    "anthropic": "claude-sonnet-4-6",
    "gemini": "gemini-2.5-flash",
    "bedrock": "us.anthropic.claude-sonnet-4-6",
}
PAIRS = list(itertools.permutations(MODELS, 2))


@pytest.fixture(scope="module")
def server():
    with Server(strict=True) as running:
        yield running


def context_for(api, history, window=900_000, **keys):
    tiers = {"task": {"content": [{"text": "Carry on."}]}, "history": {"input": "messages"}}
    spec = {"version": 1, "model": MODELS[api], "api": api, "window": window, "reserve_output": 500, "tiers": tiers}
    return assemble(spec | keys, {"messages": history})


def written(context):
    """Every text, call and result that is sent, in order, with no trace of the format."""
    found = []
    for turn in context.layout.turns:
        message = getattr(turn, "message", None)
        if message:
            # Converse gets these words for an empty result, which some of its models refuse.
            found += [(result.call.name, result.text or "[The tool gave no output.]") for result in message.results]
            found += [message.text] if message.text.strip() else []
            found += [(call.name, json.loads(call.arguments)) for call in message.calls]
    return found


def sent_text(context):
    return "\n".join(texts(context.request[HISTORY[context.spec.api]]))


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_every_text_call_and_result_crosses_and_reasoning_is_logged(server, source, target):
    history = runs.synthetic(source, 12, parallel=0.5, reasoning=True, user_every=4)

    context = context_for(target, history)

    server.send(target, context.request)
    assert written(context) == written(context_for(source, history))
    assert "may round before" not in sent_text(context)
    assert sum(record.code == "unconvertible" for record in context.shed) >= 12 * (source != "gemini")


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_a_growing_history_gives_the_request_that_it_would_give_cold(server, source, target):
    history = runs.synthetic(source, 25, parallel=0.5, user_every=7)
    for turn in runs.turns(history):
        warm = context_for(target, turn, window=4000)
    caches.clear()

    server.send(target, warm.request)
    assert warm.step
    assert warm.request == context_for(target, history, window=4000).request


@pytest.mark.parametrize("target", MODELS)
def test_one_list_may_mix_every_format(server, target):
    history = [message for seed, api in enumerate(MODELS) for message in runs.synthetic(api, 3, seed=seed)]
    expected = [
        part
        for seed in range(len(MODELS))
        for part in written(context_for("openai-chat", runs.synthetic("openai-chat", 3, seed=seed)))
    ]

    context = context_for(target, history)

    server.send(target, context.request)
    assert written(context) == expected


@pytest.mark.parametrize("target", MODELS)
def test_langchains_messages_cross_and_a_failure_stays_one(server, target):
    history = [
        HumanMessage("Delete the draft.", name="Ada"),
        AIMessage("", tool_calls=[{"id": "c1", "name": "delete", "args": {"path": "draft"}}]),
        ToolMessage("draft", tool_call_id="c1", status="error"),
    ]

    context = context_for(target, history)

    server.send(target, context.request)
    request = json.dumps(context.request)
    assert "Ada" in request
    assert any(
        sign in request for sign in ('"is_error": true', '"error": "draft"', '"status": "error"', "[The call failed.]")
    )


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_an_image_crosses(server, source, target):
    context = context_for(target, [says(source, "What is this?", image(png(), source))])

    server.send(target, context.request)
    assert png() in json.dumps(server.received[-1].body).replace("-", "+").replace("_", "/")


def test_what_cannot_cross_is_marked_and_logged(server):
    call = {"type": "tool_use", "id": "t1", "name": "screenshot", "input": {}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": [image(png())]}
    history = [user("Look."), {"role": "assistant", "content": [call]}, user([result])]

    context = context_for("openai-chat", history)

    server.send("openai-chat", context.request)
    assert "Here was a file of type image/png" in sent_text(context)
    assert [(record.id, record.code) for record in context.shed] == [("messages[2]", "unconvertible")]


def test_calls_with_no_ids_keep_their_own_results(server):
    calls = [{"functionCall": {"name": "read", "args": {"page": page}}} for page in (1, 2)]
    results = [{"functionResponse": {"name": "read", "response": {"output": text}}} for text in ("one", "two")]
    history = [user("Read."), {"role": "model", "parts": calls}, {"role": "user", "parts": results}]

    *_, reply, first, second = context_for("openai-chat", history).request["messages"]

    assert [call["id"] for call in reply["tool_calls"]] == [first["tool_call_id"], second["tool_call_id"]]
    assert first["tool_call_id"] != second["tool_call_id"]
    assert (first["content"], second["content"]) == ("one", "two")


def test_claudes_own_summary_crosses_as_text():
    compaction = {"role": "assistant", "content": [{"type": "compaction", "content": "The key is in the shed."}]}

    assert "The key is in the shed." in sent_text(context_for("gemini", [compaction, user("Where is it?")]))


@pytest.mark.parametrize(("source", "target"), PAIRS)
def test_recorded_runs_cross_whole_and_are_accepted_at_a_tight_window(shared, server, source, target):
    # Each pair takes its share of the runs, so that together they cover all of them.
    for run in runs.recorded(shared)[PAIRS.index((source, target)) :: len(PAIRS)]:
        history = [*runs.convert(run.history, source), *runs.convert([user("Go on.")], source)]

        server.send(target, context_for(target, history, window=6000).request)
        assert written(context_for(target, history)) == written(context_for(source, history)), run.name


@pytest.mark.parametrize("target", ["anthropic", "openai-chat", "gemini"])
def test_a_refusal_from_responses_crosses_as_text(server, target):
    content = [{"type": "refusal", "refusal": "I cannot."}]
    reply = {"type": "message", "id": "msg_1", "status": "completed", "role": "assistant", "content": content}

    context = context_for(target, [{"role": "user", "content": "Do it."}, reply, {"role": "user", "content": "Why?"}])

    server.send(target, context.request)
    assert "I cannot." in written(context)
    assert "refusal" not in json.dumps(server.received[-1].body)


@pytest.mark.parametrize("target", ["openai-chat", "openai-responses", "gemini"])
def test_a_cited_sentence_stays_whole_and_its_citations_are_logged(server, target):
    citation = {"type": "web_search_result_location", "url": "https://example.com", "cited_text": "blue"}
    content = [
        {"type": "text", "text": "The sky "},
        {"type": "text", "text": "is blue", "citations": [citation]},
        {"type": "text", "text": "."},
    ]
    question = {"role": "user", "content": "And the sky?"}

    context = context_for(target, [question, {"role": "assistant", "content": content}, question])

    server.send(target, context.request)
    assert "The sky is blue." in sent_text(context)
    assert [shed.id for shed in context.shed if shed.code == "unconvertible"] == ["messages[1]"]


def calls_to(*ids):
    calls = [{"id": each, "type": "function", "function": {"name": "read", "arguments": "{}"}} for each in ids]
    return {"role": "assistant", "content": None, "tool_calls": calls}


def test_a_native_result_answers_a_converted_call(server):
    result = {"type": "function_call_output", "call_id": "functions.read:0", "output": "one"}

    context = context_for("openai-responses", [user("Read."), calls_to("functions.read:0"), result])

    server.send("openai-responses", context.request)
    assert written(context)[-1] == ("read", "one")


def test_results_reach_gemini_in_the_order_of_their_calls():
    results = [{"role": "tool", "tool_call_id": each, "content": each} for each in ("b", "a")]

    context = context_for("gemini", [user("Read."), calls_to("a", "b"), *results])

    assert written(context)[-2:] == [("read", "a"), ("read", "b")]


def test_a_signature_on_geminis_text_is_logged():
    reply = {"role": "model", "parts": [{"text": "Hello.", "thoughtSignature": "c2lnbmVk"}]}

    context = context_for("anthropic", [user("Hi."), reply, user("Go on.")])

    assert [record.code for record in context.shed] == ["unconvertible"]
