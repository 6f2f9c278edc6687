"""A catalogue of any size fits its budget, and the model finds the rest with a tool of ours."""

import json

import pytest

from assembler import ContextOverflowError, InputError, assemble

THINGS = ["invoice", "parcel", "ticket", "room", "flight", "recipe", "playlist", "contract", "vaccine", "telescope"]
ACTIONS = ["create", "delete", "archive", "export", "rename", "share", "approve", "duplicate"]


def tool(action, thing):
    fields = {f"{thing}_{name}": {"type": "string", "description": f"The {name} of the {thing}."} for name in "abcd"}
    schema = {"type": "object", "properties": fields}
    return {
        "name": f"{action}_{thing}",
        "description": f"{action.title()} one {thing}. It acts at once.",
        "inputSchema": schema,
    }


CATALOGUE = [tool(action, thing) for thing in THINGS for action in ACTIONS]
ASK = {"role": "user", "content": "Please export the invoice."}


def context_for(messages, catalogue=CATALOGUE, **keys):
    tools = {"input": "tools", "search": True, "budget": "1000 tokens"} | keys
    spec = {"version": 1, "model": "gpt-4.1", "tools": tools, "tiers": {"history": {"input": "messages"}}}
    return assemble(spec, {"tools": catalogue, "messages": messages})


def sent(context):
    return [each["function"]["name"] for each in context.request["tools"]]


def called(messages, name, **arguments):
    """The history after one more call, which the library answers if it can."""
    text = json.dumps(arguments)
    call = {"id": f"call_{len(messages)}", "type": "function", "function": {"name": name, "arguments": text}}
    result = context_for(messages).answer(name, text) or "Done."
    reply = {"role": "assistant", "content": None, "tool_calls": [call]}
    return [*messages, reply, {"role": "tool", "tool_call_id": call["id"], "content": result}]


def test_the_best_matches_and_the_named_tools_are_sent_and_the_rest_are_logged():
    context = context_for([ASK], always=["share_room"])

    assert {"export_invoice", "share_room", "search_tools"} <= set(sent(context))
    assert context.tiers["tools"].tokens <= 1000
    deferred = {record.id for record in context.shed if record.action == "deferred"}
    assert deferred == {each["name"] for each in CATALOGUE} - set(sent(context))


def test_the_model_is_told_what_it_can_look_for():
    (search,) = [each for each in context_for([ASK]).request["tools"] if each["function"]["name"] == "search_tools"]

    assert all(thing in search["function"]["description"] for thing in THINGS)


def test_a_catalogue_that_fits_is_sent_whole():
    assert sent(context_for([ASK], CATALOGUE[:2])) == ["create_invoice", "delete_invoice"]


def test_a_search_loads_every_tool_that_it_names_and_changes_the_tools_once():
    searched = called([ASK], "search_tools", query="rename a playlist")
    named = [line[2:].split(":")[0] for line in searched[-1]["content"].splitlines() if line.startswith("- ")]
    used = called(searched, "rename_playlist")

    assert "rename_playlist" not in sent(context_for([ASK]))
    assert named[0] == "rename_playlist"
    assert set(named) <= set(sent(context_for(searched)))
    assert context_for(used).request["tools"] == context_for(searched).request["tools"]


def test_the_tools_unused_for_longest_go():
    messages = [ASK]
    for thing in THINGS[1:]:
        messages = called(called(messages, "export_invoice"), "search_tools", query=f"approve {thing}")
        assert context_for(messages).tiers["tools"].tokens <= 1000

    assert {"export_invoice", "approve_telescope"} <= set(sent(context_for(messages)))
    assert "approve_parcel" not in sent(context_for(messages))


def test_without_search_the_overflow_suggests_it():
    with pytest.raises(ContextOverflowError, match="search"):
        context_for([ASK], search=False)


def test_a_misspelt_name_in_always_is_refused():
    with pytest.raises(InputError, match="Did you mean 'share_room'"):
        context_for([ASK], always=["share_rooom"])


@pytest.mark.parametrize("arguments", ["{not json", "[]", "{}", {"query": 3}, {"query": None}])
def test_bad_arguments_are_explained_to_the_model(arguments):
    answer = context_for([ASK]).answer("search_tools", arguments)

    assert answer.startswith("[Nothing was done")
    assert "`query`" in answer


def test_answer_takes_a_mapping_or_json_and_leaves_the_callers_tools_alone():
    context = context_for([ASK], fetch=True)

    assert "export the invoice" in context.answer("fetch_context", {"id": "messages[0]"})
    assert "export the invoice" in context.answer("fetch_context", '{"id": "messages[0]"}')
    assert context.answer("export_invoice", {}) is None
    assert context.answer("remember", {"key": "a", "value": "b"}) is None


def test_a_singular_and_its_plural_are_one_kind():
    context = context_for([ASK], [*CATALOGUE, tool("list", "tickets")])

    assert "tickets" not in context.request["tools"][sent(context).index("search_tools")]["function"]["description"]
