"""Each official SDK sends our requests to a loopback server that answers the documented faults with a 400."""

import json

import pytest

from assembler import assemble, compile_spec
from tests.support import runs
from tests.support.samples import MODELS, spec
from tests.support.server import Reply, Server

RECORDED = ["miniswe-*", "sweagent*", "tau*"]


def tight(api, window, **keys):
    tools = {"input": "tools", "fetch": True}
    return compile_spec(spec(window, **{"model": MODELS[api], "api": api, "tools": tools} | keys))


@pytest.mark.parametrize("pattern", RECORDED)
@pytest.mark.parametrize("api", MODELS)
def test_every_turn_of_a_recorded_run_is_accepted_in_a_tight_window(shared, api, pattern):
    run = runs.recorded(shared, pattern)[0]
    compiled = tight(api, 8000)
    with Server(strict=True) as server:
        for history in runs.turns(runs.convert(run.history, api)):
            context = assemble(compiled, {"system": run.system, "task": run.task, "messages": history, "tools": []})
            server.send(api, context.request)
            assert context.tokens <= context.limit
    assert context.step and len(server.received) > 15


def replied(api, reply):
    """The SDK's own objects, as a caller appends them, and then the answer to their call."""
    output = "\n".join(f"{line}  total = round(total + parcel_{line}, 2)" for line in range(30))
    if api == "anthropic":
        result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": output}
        return [{"role": "assistant", "content": reply.content}, {"role": "user", "content": [result]}]
    if api == "openai-chat":
        message = reply.choices[0].message
        return [message, {"role": "tool", "tool_call_id": message.tool_calls[0].id, "content": output}]
    if api == "openai-responses":
        return [*reply.output, {"type": "function_call_output", "call_id": reply.output[-1].call_id, "output": output}]
    call = reply.function_calls[0]
    answer = {"function_response": {"id": call.id, "name": call.name, "response": {"output": output}}}
    return [reply.candidates[0].content, {"role": "user", "parts": [answer]}]


@pytest.mark.parametrize(
    ("api", "model"),
    [
        *MODELS.items(),
        ("anthropic", "claude-opus-5-5"),
        ("openai-responses", "gpt-5.6"),
        ("gemini", "gemini-3.5-flash"),
    ],
)
def test_a_loop_of_the_sdks_own_objects_with_reasoning_outlives_many_steps(api, model):
    compiled, history = tight(api, 4000, model=model), []
    thinks = model != MODELS[api]

    def script(body):
        thought = f"Step {len(history)} needs another file." if thinks else ""
        return Reply("Reading on.", [("read_file", {"path": f"{len(history)}.py"})], thought)

    with Server(script, strict=True) as server:
        for _ in range(40):
            context = assemble(compiled, {"task": runs.TASK, "tools": runs.TOOLS, "messages": history})
            reply = server.send(api, context.request)
            history += replied(api, reply)
            assert context.check_usage(reply).prompt > 0
    assert context.step >= 3
    assert all(runs.TASK in json.dumps(each.body) for each in server.received)
