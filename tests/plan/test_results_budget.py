"""Steps for the budget of tool results stay rare and true when what cannot be cleared fills it."""

from assembler import assemble
from tests.support.samples import loop, spec, texts

BUDGET = 2000


def fit(history, **rules):
    results = {"budget": BUDGET, **rules}
    return assemble(spec(120_000, history={"tool_results": results}), {"task": "Go.", "messages": history})


def test_exempt_results_alone_cause_no_step():
    history = loop(100)
    context = fit(history, exempt=[history[0]["tool_calls"][0]["function"]["name"]])
    assert context.step == 0
    assert context.request["messages"][1:] == history


def test_results_shorter_than_a_marker_cause_no_step():
    history = loop(1500, words=0)
    context = fit(history)
    assert context.step == 0
    assert not any("left out" in text for text in texts(context.request))


def test_steps_stay_rare_once_the_markers_fill_the_budget():
    history = loop(500)
    steps = fit(history).step - fit(history[:800]).step
    # A hundred rounds hold about six budgets of results, and each step frees at least a third of one.
    assert 6 <= steps <= 18
