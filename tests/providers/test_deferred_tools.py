"""Tools that wait for the provider's own search."""

import json

import pytest

from assembler import assemble, count_tokens
from assembler.integrations.hosting import SYSTEM_PROMPT, Host, hosted
from assembler.spec import compile_spec
from tests.support.rules import violations, wire

CLAUDE = ("anthropic", "claude-sonnet-4-5")
GPT = ("openai-responses", "gpt-5.4")
NATIVE = pytest.mark.parametrize(("api", "model"), [CLAUDE, GPT])
OPENING = {"role": "user", "content": "Refund the invoice."}


def tool(name, **keys):
    fields = {f"column_{n}": {"type": "string", "description": f"What goes in column {n}."} for n in range(20)}
    schema = {"type": "object", "properties": fields}
    return {"name": name, "description": name.replace("_", " "), "inputSchema": schema, **keys}


def catalogue(size=40, **keys):
    names = ["refund_invoice", "book_flight", "ping", *(f"shipment_{n}" for n in range(size))]
    return [tool(name, **keys) for name in names]


def build(api, model, tools, messages=(OPENING,), *, history=None, **rules):
    tiers = {"history": {"input": "messages", **(history or {})}}
    spec = {"version": 1, "model": model, "api": api, "tools": {"input": "tools", **rules}, "tiers": tiers}
    context = assemble(spec, {"tools": tools, "messages": list(messages)})
    assert violations(api, *wire(api, context.request), strict=True) == []
    return context


def plain_names(context):
    sent = context.request["tools"]
    return {entry.get("name", entry.get("type")) for entry in sent if not entry.get("defer_loading")}


def search(api, name):
    if api == "anthropic":
        references = [{"type": "tool_reference", "tool_name": name}]
        found = {"type": "tool_search_tool_search_result", "tool_references": references}
        blocks = [
            {"type": "server_tool_use", "id": "srvtoolu_1", "name": "tool_search_tool_bm25", "input": {"query": "x"}},
            {"type": "tool_search_tool_result", "tool_use_id": "srvtoolu_1", "content": found},
            {"type": "text", "text": "Found it."},
        ]
        return [{"role": "assistant", "content": blocks}, {"role": "user", "content": "Go on."}]
    loaded = {"type": "function", "name": name, "parameters": tool(name)["inputSchema"], "defer_loading": True}
    return [
        {"type": "tool_search_call", "execution": "server", "call_id": None, "arguments": {"paths": [name]}},
        {"type": "tool_search_output", "execution": "server", "call_id": None, "tools": [loaded]},
        {"role": "assistant", "content": "Found it."},
        {"role": "user", "content": "Go on."},
    ]


def exchange(api, name, number, output="Done. " * 40):
    call_id = f"call_{number}"
    arguments = {"column_0": "word " * 80}
    if api == "anthropic":
        return [
            {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": name, "input": arguments}]},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": output}]},
        ]
    return [
        {"type": "function_call", "call_id": call_id, "name": name, "arguments": json.dumps(arguments)},
        {"type": "function_call_output", "call_id": call_id, "output": output},
    ]


@NATIVE
def test_deferred_tools_cost_little_until_they_are_loaded(api, model):
    whole = build(api, model, catalogue())
    deferred = build(api, model, catalogue(defer_loading=True))
    loaded = build(api, model, catalogue(defer_loading=True), [OPENING, *search(api, "book_flight")])
    assert deferred.tokens < whole.tokens / 5
    assert loaded.tokens - deferred.tokens > 0.9 * whole.tokens / len(catalogue())
    assert loaded.tokens == count_tokens(loaded.request, api=api)


@pytest.mark.parametrize(
    ("api", "model"),
    [
        ("anthropic", "claude-opus-4-1"),
        ("openai-responses", "gpt-5.4-nano"),
        ("openai-responses", "gpt-5.2"),
        ("openai-chat", "gpt-5.4"),
    ],
)
def test_a_model_without_search_gets_plain_tools(api, model):
    flagged = build(api, model, [*catalogue(2, defer_loading=True), {"type": "tool_search"}])
    assert flagged.request == build(api, model, catalogue(2)).request


@NATIVE
def test_search_defers_all_but_the_best_matches(api, model):
    context = build(api, model, catalogue(), search=True, always=["ping"])
    search_tool = "tool_search_tool_bm25" if api == "anthropic" else "tool_search"
    assert plain_names(context) == {"ping", "refund_invoice", search_tool}
    assert len(context.request["tools"]) == len(catalogue()) + 1
    assert "book_flight" in {record.id for record in context.shed if record.action == "deferred"}

    messages = [OPENING, *search(api, "book_flight"), *exchange(api, "book_flight", 1)]
    later = build(api, model, catalogue(), messages, search=True, always=["ping"])
    assert later.request["tools"] == context.request["tools"]
    assert later.tokens == count_tokens(later.request, api=api)


def test_claude_is_told_what_it_can_find_and_keeps_the_callers_search_tool():
    regex = {"type": "tool_search_tool_regex_20251119", "name": "tool_search_tool_regex"}
    context = build(*CLAUDE, [*catalogue(), regex], search=True)
    assert plain_names(context) == {"refund_invoice", "tool_search_tool_regex"}
    assert "shipment" in context.request["system"][0]["text"]


@pytest.mark.parametrize(("size", "budget"), [(100, 1000), (200, 10_000)])
def test_our_search_serves_when_the_visible_tools_are_too_many(size, budget):
    context = build(*GPT, catalogue(size), search=True, budget=budget)
    assert plain_names(context) == {"refund_invoice", "search_tools"}
    assert len(context.request["tools"]) == 2


@NATIVE
@pytest.mark.parametrize("called", ["book_flight", "ping"])
def test_a_fold_keeps_a_tool_loaded_only_while_it_is_called(api, model, called):
    messages = [OPENING, *search(api, "book_flight")]
    for number in range(80):
        messages += exchange(api, called, number)
    context = build(api, model, catalogue(), messages, history={"budget": 5000}, search=True, always=["ping"])
    sent = json.dumps(context.request.get("messages") or context.request["input"])
    assert '"call_0"' not in sent
    assert ('"tool_reference"' in sent or '"tool_search_output"' in sent) == (called == "book_flight")


def test_a_result_that_loads_a_tool_is_not_cleared():
    reference = [{"type": "tool_reference", "tool_name": "book_flight"}]
    messages = [OPENING, *exchange("anthropic", "find", "find", output=reference)]
    for number in range(80):
        messages += exchange("anthropic", "book_flight", number)
    context = build(*CLAUDE, [tool("find"), *catalogue(defer_loading=True)], messages, history={"budget": 5000})
    sent = json.dumps(context.request["messages"])
    assert '"call_0"' not in sent
    assert json.dumps(reference) in sent
    assert plain_names(context) == {"find"}


@NATIVE
def test_an_adapted_call_uses_our_search(api, model):
    tiers = {"history": {"input": "messages"}}
    rules = {"input": "tools", "search": True}
    spec = compile_spec({"version": 1, "model": model, "api": api, "tools": rules, "tiers": tiers})
    adapted = hosted(spec, Host(responses=True), frozenset({"search_tools"}))
    context = assemble(adapted, {"tools": catalogue(), "messages": [OPENING], SYSTEM_PROMPT: "Help."})
    assert {entry["name"] for entry in context.request["tools"]} == {"refund_invoice", "search_tools"}
