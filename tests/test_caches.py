"""One budget holds everything that is remembered, and remembering changes no result."""

import gc
import json
import logging
import pickle
import subprocess
import sys
import tracemalloc
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from assembler import Assembler, AssemblerError, assemble, caches, compile_spec
from assembler.history.note import Notes
from assembler.tokens import counter_for
from assembler.values.tools import Toolset
from tests.support import runs
from tests.support.samples import MODELS, chat, loop, prose, spec

BUDGET = 2**19
# Python's own free lists, regular expressions and interned strings are traced too, and are not ours to count.
TOLERANCE = BUDGET // 10


@pytest.fixture(autouse=True)
def empty_caches(caplog):
    # pytest keeps every log record, which would count as memory held.
    caplog.set_level(logging.ERROR, logger="assembler")
    caches.clear()
    yield
    caches.set_budget(caches.DEFAULT_BUDGET)


def conversations(seed):
    api = sorted(MODELS)[seed % len(MODELS)]
    history = runs.synthetic(api, 12, seed=seed)
    return assemble(spec(3500, model=MODELS[api], api=api), {"task": "Go.", "messages": history})


def documents(seed):
    retrieved = [prose(10, f"{seed}.{number}") for number in range(100)]
    return assemble(spec(1500), {"task": "Go.", "retrieved": retrieved})


def specs(seed):
    system = {"content": [{"text": prose(1000, seed)}, {"template": f"Case {seed}: {{{{ task | upper }}}}"}]}
    inputs = {"task": {"type": "string", "maxLength": 100 + seed}}
    return assemble(spec(system=system, inputs=inputs), {"task": "Go."})


def tool_lists(seed):
    parameters = {"type": "object", "properties": {"page": {"type": "integer"}}}
    tools = [
        {"name": f"read_{n}", "description": prose(30, f"{seed}.{n}"), "parameters": parameters} for n in range(20)
    ]
    return assemble(spec(tools={"input": "tools"}), {"task": "Go.", "tools": tools})


TRAFFIC = [conversations, documents, specs, tool_lists]


def traced_bytes():
    # The interpreter keeps the names of the attributes that it has looked up, and Jinja makes many of those.
    if sys.version_info >= (3, 13):
        sys._clear_internal_caches()
    else:
        sys._clear_type_cache()
    gc.collect()
    return tracemalloc.get_traced_memory()[0]


@pytest.mark.parametrize("call", TRAFFIC)
def test_traffic_holds_no_more_than_the_budget_and_clear_frees_it(call):
    # These calls load the modules, tables and vocabularies, which belong to the program.
    for seed in range(4):
        call(seed)
    caches.clear()
    # A value of over three eighths of the budget would be kept beside it, so conversations get a larger one.
    budget = 4 * BUDGET if call is conversations else BUDGET
    caches.set_budget(budget)

    tracemalloc.start()
    try:
        for seed in range(4, 44):
            call(seed)
        held = traced_bytes()
        declared = caches.used()
        caches.clear()
        left = traced_bytes()
    finally:
        tracemalloc.stop()

    assert 0 < declared <= budget
    assert held <= declared + TOLERANCE
    assert left <= TOLERANCE
    assert left < held / 4
    assert caches.used() == 0


def test_the_tables_own_overhead_is_counted():
    caches.set_budget(BUDGET)
    cache = caches.Cache()
    count = counter_for(len)
    tracemalloc.start()
    try:
        for number in range(10_000):
            cache.put((number, number + 1), True, size=0)
            count(f"{number:300}")
        held = traced_bytes()
    finally:
        tracemalloc.stop()
    assert caches.used() / 2 < held <= caches.used() <= BUDGET


@pytest.mark.parametrize("call", TRAFFIC)
def test_results_are_the_same_with_a_budget_of_zero(call):
    def results():
        contexts = [call(seed) for seed in (0, 1, 2, 3, 0)]
        return [(context.request, context.tokens, context.shed) for context in contexts]

    remembered = results()
    caches.set_budget(0)
    assert results() == remembered
    assert caches.used() == 0


def test_the_least_recently_used_value_goes_first():
    caches.set_budget(BUDGET)
    cache = caches.Cache()
    for key in range(100):
        cache.put(key, key, size=BUDGET // 10)
        assert cache.get(0) == 0
    assert cache.get(1) is None
    assert cache.take(99) == 99
    assert cache.get(99) is None


def test_a_value_too_large_to_keep_does_not_leave_the_old_one_in_its_place():
    caches.Cache().put("larger", "kept apart", size=2 * caches.DEFAULT_BUDGET)
    cache = caches.Cache()
    cache.put("key", "old", size=10)
    assert cache.put("key", "new", size=caches.DEFAULT_BUDGET) == "new"
    assert cache.get("key") is None


@pytest.mark.parametrize("budget", [2**15, 2**17, 2**18, 2**19, 2**20, 2**21])
def test_a_history_beyond_the_budget_is_still_read_only_once(budget):
    caches.set_budget(budget)
    compiled = compile_spec(spec(4000))
    history = chat(300)
    first = assemble(compiled, {"task": "Go.", "messages": history[:-20]})
    for end in range(len(history) - 18, len(history), 2):
        later = assemble(compiled, {"task": "Go.", "messages": history[:end]})
        # A message that was read again would be a new object.
        assert later._offer.units[0] is first._offer.units[0]


@pytest.mark.parametrize("share", [0.01, 0.5, 0.99, 1, 1.005, 1.1, 1.99, 2.01, 3])
def test_a_history_near_the_budget_does_not_push_out_its_own_note(share, monkeypatch):
    compiled = compile_spec(spec(8000))
    history = loop(300)
    caches.set_budget(BUDGET)
    assemble(compiled, {"messages": history})
    size = caches._common.oversized.size
    caches.set_budget(int(share * size * 4 / 3))  # A quarter of the budget is reserved.
    notes = []
    write = Notes._write_note
    monkeypatch.setattr(Notes, "_write_note", lambda *args, **keys: notes.append(1) or write(*args, **keys))
    for _ in range(3):
        assemble(compiled, {"messages": history})
    assert len(notes) == 1


def test_an_oversized_value_is_never_served_after_it_was_replaced_or_taken():
    cache = caches.Cache()
    cache.put("key", "old", size=10)
    cache.put("other", "other", size=10)
    assert cache.get("key") == "old"
    cache.put("key", "new", size=2 * caches.DEFAULT_BUDGET)
    assert cache.get("key") == "new"
    cache.put("other", "other", size=10)
    assert cache.get("key") is None
    assert cache.take("other") == "other"
    assert cache.take("other") is None
    assert caches.used() == 0


def test_threads_get_their_own_conversations_while_the_caches_are_cleared_and_resized():
    compiled = compile_spec(spec(2000))

    def requests(owner, disturb):
        # The histories differ in one message, which no key reads, and which is later edited in place.
        history = chat(30)
        history[3]["content"] = f"Always call me client_{owner}."
        found = []
        for end in range(21, len(history), 2):
            if end == 41:
                history[3]["content"] = f"Always call me owner_{owner}."
            disturb(owner + end)
            found.append(json.dumps(assemble(compiled, {"messages": history[:end]}).request))
        return found

    def disturb(number):
        if number % 11 == 0:
            caches.clear()
        if number % 7 == 0:
            caches.set_budget(2 ** (10 + number % 13))

    caches.set_budget(0)
    expected = [requests(owner, lambda number: None) for owner in range(4)]
    assert len({found[0] for found in expected}) == 4
    caches.set_budget(BUDGET)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(requests, range(4), [disturb] * 4)) == expected


def test_a_history_beyond_the_budget_is_counted_and_goes_with_the_next():
    caches.set_budget(2**17)
    assemble(spec(4000), {"task": "Go.", "messages": loop(300)})
    assert caches.used() > 2**17
    assemble(spec(4000), {"task": "Go.", "messages": loop(1)})
    assert caches.used() <= 2**17


def test_histories_do_not_push_summaries_out():
    questions = []

    def summarize(previous, messages, max_tokens):
        questions.append(messages)
        return "They talked about the harbour."

    caches.set_budget(BUDGET)
    inputs = {"task": "Go.", "messages": chat(40)}
    assembler = Assembler(spec(2000), summarize=summarize)
    assembler.assemble(inputs)
    assert questions
    questions.clear()

    for seed in range(40):
        conversations(seed)
    assembler.assemble(inputs)
    assert not questions


def test_a_compiled_spec_is_not_kept_alive():
    compiled = compile_spec(spec(inputs={"task": {"type": "string"}}))
    assemble(compiled, {"task": "Go.", "messages": chat(2)})
    reference = weakref.ref(compiled)
    del compiled
    gc.collect()
    assert reference() is None


def test_a_spec_that_was_used_pickles_without_what_was_derived_from_it():
    compiled = compile_spec(spec(inputs={"task": {"type": "string", "maxLength": 9}}))
    context = assemble(compiled, {"task": "Go."})
    compiled.derived.get("key", lambda: lambda: "This cannot be pickled.")
    copy = pickle.loads(pickle.dumps(compiled))
    assert copy.derived.get("key", lambda: "derived again") == "derived again"
    assert assemble(copy, {"task": "Go."}).request == context.request


def test_a_spec_does_not_keep_the_tools_of_its_calls_alive():
    compiled = compile_spec(spec(tools={"input": "tools"}))
    assemble(compiled, {"task": "Go.", "tools": [{"name": "only_once", "parameters": {"type": "object"}}]})
    caches.clear()
    gc.collect()
    toolsets = [value for value in gc.get_objects() if type(value) is Toolset]
    assert "only_once" not in [part.name for toolset in toolsets for part in toolset.parts]


@pytest.mark.parametrize("size", [-1, 1.5, "64MB", None, True])
def test_a_bad_budget_is_refused(size):
    with pytest.raises(AssemblerError, match="whole number of bytes"):
        caches.set_budget(size)


def test_the_caches_are_an_attribute_that_loads_at_first_use():
    program = "import assembler, sys; assert 'cachetools' not in sys.modules; assert assembler.caches.used() == 0"
    subprocess.run([sys.executable, "-c", program], check=True)
