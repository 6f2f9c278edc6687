import pytest

from assembler import InputError, assemble
from tests.support import runs
from tests.support.samples import MODELS, loop, prose, spec, user

each_api = pytest.mark.parametrize("api", MODELS)


def test_find_tells_sent_from_shed_from_never_offered():
    documents = [
        {"id": "kept", "text": "Refunds take\nfive DAYS."},
        {"id": "lost", "text": f"{prose(900)} Ask for Zoë."},
    ]
    context = assemble(spec(400, retrieved={"budget": "25 tokens"}), {"task": "Go.", "retrieved": documents})
    assert context.find("refunds take five days")
    found = context.find("ask for zoë")
    assert not found
    assert [(match.id, match.action) for match in found.matches] == [("lost", "dropped")]
    assert "ceiling of 25" in str(found)
    assert "no item held it" in str(context.find("Ask for Ann"))
    with pytest.raises(InputError):
        context.find(" ")


def test_find_looks_inside_a_result_that_was_cut():
    history = loop(1)
    history[1]["content"] = "\n".join(f"line {n} is fine" for n in range(2000))
    context = assemble(spec(), {"task": "Go.", "messages": history})
    assert context.find("line 0 is fine") and not context.find("line 1000 is fine")
    assert context.find("line 1000 is fine").matches[0].action == "cut"


def fitted(api, steps=2, **inputs):
    given = {"system": prose(2500), "task": runs.TASK, "tools": runs.TOOLS, "messages": runs.synthetic(api, steps)}
    return assemble(spec(9000, model=MODELS[api], api=api, tools={"input": "tools"}), given | inputs)


@each_api
@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ({}, {}, "identical"),
        ({}, {"steps": 3}, "extended"),
        ({}, {"steps": 30}, "history-step"),
        ({}, {"steps": 30, "task": "Something else."}, "message"),
        ({"system": "It is 2027-01-02 10:41 now."}, {"system": "It is 2027-01-02 10:42 now."}, "timestamp"),
        ({"system": "Trace 9f86d081884c7d659a2f"}, {"system": "Trace 60303ae22b998861bce3"}, "id"),
        ({}, {"tools": runs.TOOLS[1:]}, "tool-list"),
        ({"retrieved": ["One passage."]}, {"retrieved": ["Another passage."]}, "documents"),
    ],
)
def test_diff_names_the_cause(api, before, after, cause):
    found = fitted(api, **after).diff(fitted(api, **before))
    assert found.cause == cause
    assert (found.lost == 0) == (cause in ("identical", "extended"))


def test_diff_gives_the_bytes_around_the_break():
    found = fitted("anthropic", system="Née at 10:42 today.").diff(fitted("anthropic", system="Née at 10:41 today."))
    assert (found.path, found.offset) == ("system[0]", len("Née at 10:4".encode()))
    assert (found.common, found.before, found.after) == ("Née at 10:4", "1 today.", "2 today.")


def test_diff_takes_a_request_that_we_did_not_make():
    context = fitted("openai-chat")
    foreign = context.request | {"tools": context.request["tools"][::-1]}
    assert context.diff(foreign).cause == "tool-order"
    with pytest.raises(InputError, match="not a request"):
        context.diff(user("Hello."))
