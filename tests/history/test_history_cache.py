"""What is remembered of a conversation: its size is true, and no caller can see it change."""

import base64
import gc
import json
import random
import tracemalloc

import pytest

from assembler import assemble, caches, compile_spec
from assembler.history.conversations import Prefix, _Conversation
from assembler.history.reading import read_history
from assembler.providers.registry import meter_for
from tests.support import runs
from tests.support.samples import loop, spec

MODELS = {"openai-chat": "gpt-4o", "anthropic": "claude-sonnet-4-5", "gemini": "gemini-2.5-flash"}


def chat(seed):
    return [{"role": ("user", "assistant")[n % 2], "content": f"Fine {seed} {n} é"} for n in range(201)]


def images(seed):
    def image(n):
        data = base64.b64encode(random.Random(f"{seed} {n}").randbytes(30_000)).decode()
        return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}

    return [{"role": "user", "content": [{"type": "text", "text": f"See {seed} {n}."}, image(n)]} for n in range(12)]


def tool_loop(api):
    return lambda seed: runs.synthetic(api, 40, seed=seed)


def records(seed):
    rows = [{f"key {seed} {n}": n + 0.5, "tags": [1000 + n, [], {}]} for n in range(300)]
    call = {"type": "tool_use", "id": "a", "name": "save", "input": {"rows": rows}}
    result = {"type": "tool_result", "tool_use_id": "a", "content": f"Saved {seed}."}
    return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]


WORKLOADS = {
    "nested arguments": ("anthropic", records),
    "one message": ("openai-chat", lambda seed: chat(seed)[:1]),
    "small messages": ("openai-chat", chat),
    "images": ("openai-chat", images),
    **{f"tool loop on {api}": (api, tool_loop(api)) for api in MODELS},
}


@pytest.fixture
def only_conversations(monkeypatch):
    """Other caches keep nothing, so that their sizes cannot hide an error in this one."""
    put = caches.Cache.put

    def put_conversation(cache, key, value, size):
        return put(cache, key, value, size) if isinstance(value, _Conversation) else value

    monkeypatch.setattr(caches.Cache, "put", put_conversation)


def declared_and_held(fill):
    """The bytes that the caches say they hold after `fill(seed)`, and those that clearing them frees."""
    fill(0)
    caches.clear()
    tracemalloc.start()
    try:
        for seed in range(1, 4):
            fill(seed)
        gc.collect()
        declared = caches.used()
        before = tracemalloc.get_traced_memory()[0]
        caches.clear()
        gc.collect()
        return declared, before - tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


def read(messages, api="openai-chat"):
    compiled = compile_spec(spec(6000, model=MODELS[api]))
    return read_history(compiled, compiled.history, meter_for(api, compiled.model, compiled.tokenizer), messages)


@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_conversation_holds_no_more_memory_than_it_declares(only_conversations, workload):
    api, make = WORKLOADS[workload]
    declared, held = declared_and_held(lambda seed: read(json.loads(json.dumps(make(seed))), api))
    assert declared / 2.5 < held <= declared


def test_the_size_stays_true_as_a_conversation_grows_and_is_planned(only_conversations):
    compiled = compile_spec(spec(6000))

    def fill(seed):
        for turn in runs.turns(runs.synthetic("openai-chat", 30, seed=seed)):
            assemble(compiled, {"task": "Go.", "messages": turn})

    declared, held = declared_and_held(fill)
    assert declared / 2.5 < held <= declared


def test_prefixes_of_two_recordings_are_never_mistaken_for_each_other():
    def recording(flag):
        call = {"type": "tool_use", "id": "call_1", "name": "set", "input": {"flag": flag}}
        result = {"type": "tool_result", "tool_use_id": "call_1", "content": "Done."}
        messages = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        return Prefix(messages, recording=object())

    for flag in (1, True):
        [unit] = read(recording(flag), "anthropic").units
        assert unit.messages[0].native["content"][0]["input"]["flag"] is flag


def test_closed_units_stay_the_same_objects():
    messages = loop(6)
    earlier = read(messages[:-2]).units
    later = read(messages).units
    assert len(later) > len(earlier) > 1
    assert all(old is new for old, new in zip(earlier, later, strict=False))


def test_checkpoints_reach_the_next_turn_and_count_in_the_size():
    caches.clear()
    messages = loop(6)
    first = read(messages[:-2])
    used = caches.used()
    first.save_checkpoints({"step": 1}, 50_000)
    assert caches.used() == used + 50_000
    first.save_checkpoints({"step": 2}, 20_000)
    assert caches.used() == used + 20_000
    assert read(messages).checkpoints == {"step": 2}


def test_saving_checkpoints_changes_no_history_that_was_already_read():
    caches.clear()
    saved = {"step": 1}
    read(loop(3)).save_checkpoints(saved, 100)
    mine = read(loop(3))
    theirs = read(loop(3))
    saved["step"] = 2
    mine.save_checkpoints({"step": 3}, 100)
    assert theirs.checkpoints == {"step": 1}


def test_checkpoints_are_not_saved_to_a_conversation_that_was_read_afresh():
    stale = read(loop(3))
    caches.clear()
    read(loop(3))
    stale.save_checkpoints({"step": 1}, 100)
    assert read(loop(3)).checkpoints == {}
