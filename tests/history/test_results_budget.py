"""Steps for the budget of tool results stay rare and true when what cannot be cleared fills it."""

from assembler import assemble, caches, compile_spec
from tests.support.samples import loop, spec, texts, tool_round, user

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


def test_results_too_short_to_clear_leave_the_same_note_warm_and_cold():
    rules = compile_spec(spec(3000, history={"tool_results": {"budget": "100 tokens"}, "every": 9}))
    history = [user("Start.")]
    for number in range(40):
        history += tool_round(number, f"ok file_{number}.py is written and saved now.", name="write")
    ends = range(3, len(history) + 1, 2)
    warm = [assemble(rules, {"messages": history[:end]}).request for end in ends]
    for end, request in zip(ends, warm, strict=True):
        caches.clear()
        assert assemble(rules, {"messages": history[:end]}).request == request
