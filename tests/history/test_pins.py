"""Steps stay rare however much of history's allowance is pinned."""

from itertools import pairwise

import pytest

from assembler import assemble, caches, compile_spec
from tests.support.samples import loop, prose, spec, user

TURNS = 40


def contexts(rules, pinned_words):
    """The last turns of a long run that opens with a pinned message."""
    compiled = compile_spec(rules)
    history = [user(prose(pinned_words), pin=True), *loop(160, words=60)]
    ends = range(len(history) - 2 * TURNS, len(history) + 1, 2)
    found = [assemble(compiled, {"messages": history[:end]}) for end in ends]
    for end, context in zip(ends, found, strict=True):
        assert context.request["messages"][-1] == history[end - 1]
        assert history[0]["content"] in str(context.request)
    caches.clear()
    assert assemble(compiled, {"messages": history}).request == found[-1].request
    return found


def misses(found):
    turns = [context.request["messages"] for context in found]
    return sum(later[: len(earlier)] != earlier for earlier, later in pairwise(turns))


@pytest.mark.parametrize("keys", [{"threshold": "50%"}, {"history": {"budget": 12_000}}])
@pytest.mark.parametrize("words", [6000, 8000])
def test_pins_that_take_most_of_the_allowance_share_the_rest_with_the_note(keys, words):
    found = contexts(spec(24_000, **keys), words)
    assert 0 < misses(found) <= TURNS / 8
    assert max(context.tokens for context in found) <= 12_020
    assert "<work_log>" in str(found[-1].request)


@pytest.mark.parametrize("keys", [{"threshold": "50%"}, {"history": {"budget": 12_000}}])
def test_pins_that_pass_the_allowance_leave_room_for_several_turns(keys):
    found = contexts(spec(24_000, **keys), 12_000)
    assert 0 < misses(found) <= TURNS / 8
    assert "<work_log>" in str(found[-1].request)
    assert "Pinned and system messages alone take 13," in found[-1].step_reason


def test_that_room_never_passes_the_hard_limit():
    found = contexts(spec(14_000), 12_000)
    assert max(context.tokens for context in found) <= found[0].spec.limit


def test_history_gives_up_that_room_if_documents_can_then_stay():
    rules = spec(24_000, threshold="60%")
    history = [user(prose(10_000), pin=True), *loop(60, words=60)]
    context = assemble(rules, {"messages": history, "retrieved": [prose(100, seed) for seed in range(15)]})
    assert context.tokens <= context.spec.trigger
    assert not [record for record in context.shed if record.tier == "retrieved"]
