"""The stand-in providers refuse what the real ones refuse, and nothing else."""

import copy
import json

import anthropic
import openai
import pytest
from google.genai.errors import ClientError

from tests.support import APIS
from tests.support.rules import violations, wire
from tests.support.runs import TASK, convert, recorded, synthetic, turns
from tests.support.server import Reply, Server

MODELS = dict(zip(APIS, ["gpt-4.1", "gpt-5", "claude-sonnet-4-5", "gemini-3-pro"], strict=True))
HISTORY = dict(zip(APIS, ["messages", "input", "messages", "contents"], strict=True))
MARK = {"cache_control": {"type": "ephemeral"}}
USER = {"role": "user", "content": "Go on."}
DROP = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}


def request(api, history, **more):
    opening = convert([{"role": "user", "content": TASK}], api)
    limit = {"max_tokens": 2000} if api == "anthropic" else {}
    return {"model": MODELS[api], HISTORY[api]: opening + history} | limit | more


def text(words="Hello.", **more):
    return {"type": "text", "text": words} | more


def rows(path):
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@pytest.fixture(scope="module")
def running():
    with Server(strict=True) as server:
        yield server


@pytest.fixture
def server(running):
    running.script = lambda body: "Done."
    return running


@pytest.mark.parametrize("api", APIS)
def test_every_request_that_a_provider_billed_is_accepted(shared, api):
    billed = rows(shared / "billed" / f"{api}.jsonl")
    found = {row["id"]: violations(api, {"model": row["model"]} | row["request"]) for row in billed}
    assert len(found) > 800
    assert {id_: problems for id_, problems in found.items() if problems} == {}


def test_every_recorded_fault_in_the_messages_is_rejected(shared):
    faults = [row for row in rows(shared / "billed" / "rejected.jsonl") if row["kind"] != "tool_schema"]
    assert len(faults) > 10
    assert [row["error"] for row in faults if not violations(row["api"], row["request"])] == []


@pytest.mark.parametrize("api", APIS)
def test_a_tool_loop_is_valid_at_every_turn_and_broken_by_the_loss_of_any_entry(api):
    history = synthetic(api, 8, reasoning=True, parallel=0.5)
    assert len(list(turns(history))) == 9
    for so_far in turns(history):
        assert violations(api, *wire(api, request(api, so_far)), strict=True) == []
    for i, entry in enumerate(history):
        if entry.get("type") != "message":  # on Responses, the text beside a call can go
            assert violations(api, request(api, history[:i] + history[i + 1 :])), entry


@pytest.mark.parametrize("api", APIS)
def test_a_leaked_key_or_a_lone_surrogate_is_rejected(api):
    [message] = convert([USER], api)
    assert violations(api, request(api, [], pin=True)) == ["body.pin: unknown key"]
    assert violations(api, request(api, [message | {"pin": True}])) == [f"{HISTORY[api]}.1.pin: unknown key"]
    assert "UTF-8" in violations(api, request(api, convert([USER | {"content": "\udc80"}], api)))[0]


CALL, RESULT = synthetic("anthropic", 1, parallel=0, reasoning=True)
THOUGHT, USE = CALL["content"][0], CALL["content"][-1]
STEP, RESPONSE = synthetic("gemini", 1, parallel=0)
UNSIGNED = {"role": "model", "parts": [{"functionCall": STEP["parts"][-1]["functionCall"]}]}
REASONING, *_, FUNCTION, OUTPUT = synthetic("openai-responses", 1, parallel=0, reasoning=True)
SUMMARY = {"type": "compaction", "content": "Earlier work.", "signature": "opaque"}
HOUR = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
SCHEMA = {"input_schema": {"type": "object"}}


@pytest.mark.parametrize(
    ("api", "history", "more", "expected"),
    [
        ("anthropic", [CALL, USER, RESULT], {}, "must come first"),
        ("anthropic", [CALL, RESULT, RESULT], {}, "results for one call"),
        ("anthropic", [CALL | {"content": [USE | {"id": "a.b"}]}, RESULT], {}, "id: must match"),
        ("anthropic", [CALL | {"content": [USE, USE]}, RESULT], {}, "ids must be unique"),
        ("anthropic", [USER | {"content": [text(" \n")]}], {}, "non-whitespace"),
        ("anthropic", [CALL | {"content": "Well "}], {}, "end in whitespace"),
        ("anthropic", [CALL | {"content": "Well"}], {"model": "claude-sonnet-4-6"}, "prefill"),
        ("anthropic", [], {"tools": [{"name": "a.b"} | SCHEMA]}, "must match"),
        ("anthropic", [], {"model": "claude-opus-5-5", "tool_choice": {"type": "any"}}, "forced"),
        ("anthropic", [USER | {"role": "system"}], {}, "takes no system messages"),
        ("anthropic", [USER | {"role": "system"}, USER], {"model": "claude-opus-5"}, "must follow a user turn"),
        ("anthropic", [], {"system": [text(**MARK)] * 5}, "at most 4"),
        ("anthropic", [], {"system": [text(**MARK)] * 4} | MARK, "at most 4"),
        ("anthropic", [], {"system": [text(**MARK), text(**HOUR)]}, "cannot follow"),
        ("anthropic", [CALL | {"content": [THOUGHT | MARK, USE]}, RESULT], {}, "not allowed on this block"),
        ("anthropic", [CALL | {"content": [THOUGHT | {"thinking": "…"}, USE]}, RESULT], {}, "cannot be modified"),
        ("anthropic", [], {"thinking": {"type": "enabled", "budget_tokens": 2000}}, "less than max_tokens"),
        ("anthropic", [], {"thinking": DROP}, "thinking-binding-controls"),
        ("anthropic", [], {"thinking": DROP | {"type": "disabled"}}, "needs thinking to be on"),
        ("anthropic", [], {"context_management": {"edits": [{"type": "compact_20260112"}]}}, "compact-2026-01-12"),
        ("anthropic", [CALL | {"content": [SUMMARY]}, USER], {}, "compaction_block_misplaced"),
        ("openai-chat", [{"role": "assistant", "content": None}], {}, "content: required"),
        ("openai-chat", [{"role": "assistant", "content": "Hi.", "tool_calls": []}], {}, "empty arrays"),
        ("openai-chat", [], {"model": "gpt-5", "max_tokens": 9}, "max_completion_tokens"),
        ("openai-chat", [USER | {"content": [text(prompt_cache_breakpoint={"mode": "explicit"})]}], {}, "GPT-5.6"),
        ("openai-responses", [REASONING, USER], {}, "required following item"),
        ("openai-responses", [FUNCTION, OUTPUT], {}, "required reasoning item"),
        ("openai-responses", [REASONING, FUNCTION, OUTPUT, OUTPUT], {}, "outputs for one call_id"),
        ("openai-responses", [REASONING, FUNCTION | {"id": "call_1"}, OUTPUT], {}, "must begin with 'fc'"),
        ("gemini", [UNSIGNED, RESPONSE], {}, "thought signature"),
        ("gemini", [], {"contents": [STEP, RESPONSE]}, "follow a user or response turn"),
        ("gemini", [{"role": "model", "parts": [{"text": "Well"}]}], {"model": "gemini-3.6-flash"}, "trailing"),
        ("gemini", [{"role": "user", "parts": []}], {}, "must not be empty"),
    ],
)
def test_each_documented_fault_is_named(api, history, more, expected):
    assert expected in "\n".join(violations(api, request(api, history, **more), {}))


@pytest.mark.parametrize(
    ("api", "history"),
    [
        ("anthropic", [CALL, RESULT, CALL, RESULT]),
        ("anthropic", [CALL | {"content": [text(" "), USE]}, RESULT]),
        ("gemini", [{"role": "user", "parts": [{"text": ""}]}]),
        ("gemini", [STEP, STEP, RESPONSE, RESPONSE]),
    ],
)
def test_rules_that_providers_have_let_through_apply_only_when_strict(api, history):
    assert violations(api, request(api, history)) == []
    assert violations(api, request(api, history), strict=True)


@pytest.mark.parametrize("api", APIS)
def test_wire_gives_what_the_sdk_sends(server, api):
    more = {"extra_headers": {"X-Trace": "1"}, "extra_body": {"metadata": {}}}
    if api == "gemini":
        config = {"system_instruction": "Be brief.", "max_output_tokens": 9}
        more = {"config": config | {"http_options": {"headers": {"X-Trace": "1"}}}}
    arguments = request(api, synthetic(api, 4, reasoning=True, user_every=2), **more)
    body, headers = wire(api, arguments)
    server.send(api, arguments)
    assert server.received[-1].body == body
    assert server.received[-1].headers.items() >= headers.items() >= {("x-trace", "1")}


def test_wire_refuses_an_argument_that_the_sdk_refuses(server):
    arguments = request("anthropic", [], context_management={"edits": []})
    for send in (wire, server.send):
        with pytest.raises(TypeError, match="context_management"):
            send("anthropic", arguments)


@pytest.mark.parametrize("api", APIS)
def test_each_sdk_raises_its_own_error_for_a_violation(server, api):
    with pytest.raises((anthropic.BadRequestError, openai.BadRequestError, ClientError), match="400"):
        server.send(api, request(api, synthetic(api, 1, parallel=0)[:-1]))
    assert server.received[-1].violations


@pytest.mark.parametrize("api", APIS)
def test_a_scripted_reply_has_its_usage_and_can_be_sent_back(server, api):
    server.script = lambda body: Reply("Looking.", [("search", {"query": "cent"})], "Hmm.", 1234, 1000)
    reply = server.send(api, request(api, []))
    data = reply.model_dump(mode="json", exclude_none=True, warnings="error")
    type(reply).model_validate(data)
    match api:
        case "openai-chat":
            said, size = [data["choices"][0]["message"]], reply.usage.prompt_tokens
            result = {"role": "tool", "tool_call_id": said[0]["tool_calls"][0]["id"], "content": "None."}
        case "openai-responses":
            said, size = data["output"], reply.usage.input_tokens
            result = OUTPUT | {"call_id": said[-1]["call_id"]}
        case "anthropic":
            said = [{"role": "assistant", "content": data["content"]}]
            size = reply.usage.input_tokens + reply.usage.cache_read_input_tokens
            result = RESULT | {"content": [{"type": "tool_result", "tool_use_id": reply.content[-1].id}]}
        case _:
            said, size = [data["candidates"][0]["content"]], reply.usage_metadata.prompt_token_count
            result = {"role": "user", "parts": [{"function_response": {"name": "search", "response": {"output": 1}}}]}
    assert size == 1234
    server.send(api, request(api, [*said, result]))
    assert server.received[-1].violations == []


def test_signed_thinking_holds_only_after_the_prefix_that_produced_it(server):
    server.script = lambda body: Reply("Yes.", thinking=f"Turn {len(body['messages'])}.")
    loop = request("anthropic", [], model="claude-opus-5-5", system="Be brief.", thinking={"type": "adaptive"})
    for _ in range(3):
        loop["messages"] += [
            {"role": "assistant", "content": server.send("anthropic", loop).to_dict()["content"]},
            USER,
        ]

    def without_thinking(i):
        body = copy.deepcopy(loop)
        del body["messages"][i]["content"][0]
        return body

    assert violations("anthropic", loop | {"system": [text("Be brief.", **MARK)]}) == []
    assert violations("anthropic", without_thinking(1)) == violations("anthropic", without_thinking(5)) == []
    assert violations("anthropic", without_thinking(3))

    edited = loop | {"system": "Be thorough."}
    assert violations("anthropic", edited | {"model": "claude-opus-5"}) == []
    with pytest.raises(anthropic.BadRequestError, match="different conversation"):
        server.send("anthropic", edited)
    beta = {"anthropic-beta": "thinking-binding-controls-2026-08-01"}
    reply = server.send("anthropic", edited | {"thinking": DROP, "extra_headers": beta})
    assert len(reply.to_dict()["input_transformations"]) == 3


@pytest.mark.parametrize("api", APIS)
def test_a_converted_recording_breaks_no_rule_but_for_its_reused_ids(shared, api):
    runs = recorded(shared)
    assert len(runs) >= 60
    for run in runs:
        body = request(api, convert(run.history, api))
        assert [found for found in violations(api, body, strict=True) if "unique" not in found] == [], run.name


def test_a_generated_history_depends_only_on_its_seed_and_grows_at_the_end():
    short, long = (synthetic("openai-chat", steps, seed=1, user_every=3) for steps in (5, 9))
    assert long[: len(short)] == short != synthetic("openai-chat", 5, seed=2, user_every=3)
