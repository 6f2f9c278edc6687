"""Few-shot examples, as pairs of messages before the history."""

import json

import pytest

from assembler import InputError, SpecError, assemble, compile_spec
from tests.support.samples import prose, user

PAIRS = [{"user": "Two and two?", "assistant": "Four."}, {"user": "Three and three?", "assistant": "Six."}]


def few_shot(examples, model="claude-sonnet-4-6", budget=None, **entry):
    skills = {"content": [{"examples": examples, **entry}], "budget": budget}
    tiers = {"skills": skills, "history": {"input": "messages"}}
    return compile_spec({"version": 1, "model": model, "window": 8000, "tiers": tiers})


@pytest.mark.parametrize(
    ("model", "key", "role"),
    [
        ("claude-sonnet-4-6", "messages", "assistant"),
        ("gpt-4o", "messages", "assistant"),
        ("gemini-2.5-flash", "contents", "model"),
    ],
)
def test_examples_are_labelled_pairs_before_the_history(model, key, role):
    sent = assemble(few_shot(PAIRS, model), {"messages": [user("Three?")]}).request[key]
    assert [message["role"] for message in sent[:5]] == ["user", role, "user", role, "user"]
    expected = ["not part of the conversation", "Four.", "Three and three?", "Six.", "The examples end here"]
    for text, message in zip(expected, sent, strict=False):
        assert text in json.dumps(message)
    assert "Three?" in json.dumps(sent[-1])


def test_examples_are_shed_as_whole_pairs():
    shots = [{"user": prose(40, f"q{number}"), "assistant": prose(40, f"a{number}")} for number in range(10)]
    context = assemble(few_shot("shots", budget=900), {"messages": [user("Hello")], "shots": shots})
    asked = [shot["user"] in context.text for shot in shots]
    assert asked == [shot["assistant"] in context.text for shot in shots]
    assert 0 < sum(asked) < len(shots)
    assert {record.action for record in context.shed} == {"dropped"}


def test_half_an_example_is_refused():
    with pytest.raises(InputError, match=r"shots\[0\] is not an example"):
        assemble(few_shot("shots"), {"messages": [user("Hello")], "shots": [{"user": "Hi"}]})
    with pytest.raises(SpecError, match="assistant"):
        few_shot([{"user": "Hi"}])


def test_the_fit_proof_counts_pinned_examples():
    with pytest.raises(Exception, match="Protected content"):
        few_shot([{"user": prose(9000), "assistant": "Yes."}], pin=True)


@pytest.mark.parametrize("model", ["claude-sonnet-4-6", "gpt-4o", "gemini-2.5-flash"])
def test_examples_alone_are_nothing_to_answer(model):
    with pytest.raises(InputError, match=r"nothing for .* to answer"):
        assemble(few_shot(PAIRS, model), {"messages": []})
