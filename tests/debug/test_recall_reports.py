"""Recalled passages, as the debugging tools report them."""

import pytest

from assembler import assemble
from assembler.debug.cache.diff import diff
from assembler.debug.cache.prompts import read_record
from tests.debug.chats import KILN, KILN_QUESTION, SMALL_LOG, long_chat
from tests.support import runs
from tests.support.samples import MODELS, spec

each_api = pytest.mark.parametrize("api", MODELS)
FERRY_QUESTION = "When does the ferry to Inishmore leave?"


def asked(api, *texts, turns=60):
    """The context for a long chat that goes on with `texts`, the first of which is the user's."""
    ending = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]
    messages = runs.convert(long_chat(turns) + ending, api)
    return assemble(spec(4000, model=MODELS[api], api=api, history=SMALL_LOG), {"messages": messages})


def history_items(context):
    return {item.id: item for item in context.items if item.tier == "history"}


@each_api
def test_recall_is_an_item_that_find_names(api):
    context = asked(api, KILN_QUESTION)
    assert KILN in history_items(context)["recall"].sent
    assert [match.id for match in context.find(KILN).matches if match.sent] == ["recall"]
    assert "recall" not in history_items(asked(api, "Zzyzx?"))


@each_api
def test_the_size_of_history_includes_recall(api):
    context = asked(api, KILN_QUESTION)
    items = history_items(context)
    framing = context.tiers["history"].tokens - sum(item.tokens for item in items.values())
    assert 0 <= framing < items["recall"].tokens / 2


@each_api
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ([KILN_QUESTION], [FERRY_QUESTION]),
        ([KILN_QUESTION], [KILN_QUESTION, "Very hot.", "Zzyzx?"]),
        (["Zzyzx?"], [KILN_QUESTION]),
    ],
    ids=["changed", "went", "came"],
)
def test_diff_gives_recall_as_a_cause(api, before, after):
    earlier = asked(api, *before)
    later = asked(api, *after)
    found = later.diff(earlier)
    assert found.cause == "recall"
    assert "passages recalled" in str(found)

    records = [read_record(context.to_dict(content=True)) for context in (earlier, later)]
    assert diff(*records).cause == "recall"


@each_api
def test_diff_does_not_blame_recall_for_what_changed_around_it(api):
    earlier = asked(api, KILN_QUESTION)
    assert asked(api, f"{KILN_QUESTION}!").diff(earlier).cause == "message"
    assert asked(api, KILN_QUESTION, turns=120).diff(earlier).cause == "history-step"
