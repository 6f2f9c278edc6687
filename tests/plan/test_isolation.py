"""No conversation's content reaches another's request."""

import functools
import gc
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assembler import assemble, compile_spec
from tests.support.samples import assistant, chat, loop, prose, sent, spec, tool_round, user

SPEC = compile_spec(spec(4000))
HISTORY = loop(25, start=9000)


def as_closure(tenant):
    def summarize(previous, messages, max_tokens):
        return f"Written for {tenant}."

    return summarize


def written_for(previous, messages, max_tokens, tenant):
    return f"Written for {tenant}."


def as_default(tenant):
    return lambda previous, messages, max_tokens, tenant=tenant: f"Written for {tenant}."


def as_wrapped(tenant):
    inner = as_closure(tenant)
    return functools.wraps(inner)(lambda *question: inner(*question))


def as_attribute(tenant):
    def summarize(previous, messages, max_tokens):
        return f"Written for {summarize.tenant}."

    summarize.tenant = tenant
    return summarize


class Client:
    def __init__(self, tenant):
        self.tenant = tenant

    def __call__(self, previous, messages, max_tokens):
        return f"Written for {self.tenant}."

    def __eq__(self, other):
        return True  # equality is the caller's notion, and says nothing about what it will write


@pytest.mark.parametrize(
    "make",
    [
        as_closure,
        as_default,
        as_attribute,
        as_wrapped,
        Client,
        lambda tenant: Client(tenant).__call__,
        lambda tenant: functools.partial(written_for, tenant=tenant),
    ],
)
def test_summarisers_of_one_name_do_not_share_the_default_store(make):
    for number in range(5):
        context = assemble(SPEC, {"messages": HISTORY}, summarize=make(f"tenant {number}"))
        assert f"Written for tenant {number}." in context.text
        gc.collect(0)  # so that the next tenant's objects may take the same addresses


def test_a_fresh_closure_over_the_same_objects_hits_the_default_store():
    calls = []

    def make(log, model):
        def summarize(*question):
            log.append(model)
            return "Done." if summarize else ""  # it is bound to itself too

        return summarize

    for _ in range(3):
        assemble(SPEC, {"messages": HISTORY}, summarize=make(calls, "".join(["small", "-model"])))
    assert len(calls) == 1


def test_a_summariser_that_counts_its_calls_stays_the_same_summariser():
    calls = 0

    def summarize(*question):
        nonlocal calls
        calls += 1
        return "Done."

    for _ in range(3):
        assemble(SPEC, {"messages": HISTORY}, summarize=summarize)
    assert calls == 1


def conversation(marker, opening, seed):
    """A scripted opening, then turns that carry the marker. One seed gives one shape, so steps fall alike."""
    rng = random.Random(seed)
    history = [*opening, user(f"Open the account of {marker}.")]
    for number in range(rng.randint(4, 14)):
        if rng.random() < 0.15:
            history += [assistant(f"So far {marker} owes {number}."), user(f"Go on with {marker}. {prose(30, number)}")]
        lines = f"owner {marker}@example.com has account_{number}\n" + prose(rng.choice([20, 300, 400]), number)
        history += tool_round(number, lines, arguments={"page": number})
    return history


@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), exchanges=st.integers(8, 32), failing=st.sampled_from([0.2, 0.5, 0.9]))
def test_interleaved_conversations_never_see_one_anothers_marker(seed, exchanges, failing):
    rng = random.Random(seed)
    markers = [f"tenant_{letter}{seed}x" for letter in "abc"]
    opening = chat(exchanges)
    histories = {marker: conversation(marker, opening, seed) for marker in markers}
    store = rng.choice([None, {}])

    def summarize(previous, messages, max_tokens):
        if rng.random() < failing:
            raise TimeoutError
        return " ".join(["Seen:", *(marker for marker in markers if marker in f"{previous}{messages}")])

    pending = {
        marker: [
            end for end in range(len(opening), len(history) + 1) if end and history[end - 1]["role"] != "assistant"
        ]
        for marker, history in histories.items()
    }
    while pending:
        marker = rng.choice(sorted(pending))
        messages = histories[marker][: pending[marker].pop(0)]
        context = assemble(SPEC, {"messages": messages}, summarize=summarize, summaries=store)
        assert [other for other in markers if other in sent(context) + str(context.shed)] == [marker]
        if not pending[marker]:
            del pending[marker]
