"""Reading shed content back."""

import json
import re

import pytest

from assembler import assemble
from tests.support.samples import loop, prose, sent, spec, tool_round

LOG = "".join(f"{n}: {prose(10, n)}\n" for n in range(1, 401)) + "the checksum was 7f3a\n" + prose(1500)
RULES = spec(8000, tools={"fetch": True})


@pytest.fixture
def context():
    return assemble(RULES, {"task": "Go.", "messages": tool_round(0, LOG)})


def test_the_pages_of_the_id_in_a_marker_join_to_the_original(context):
    name = re.search(r"fetch_context id: (\S+)\]\n", sent(context))[1]
    last = int(re.search(r"page 1 of (\d+)", context.fetch(name))[1])
    assert "".join(context.fetch(name, page).rpartition("\n[That was")[0] for page in range(1, last + 1)) == LOG
    assert f"pages 1 to {last}" in context.fetch(name, last + 1)


@pytest.mark.parametrize(
    "asked", ["lines 10-12", "10-12", "Lines 10 to 12", "[lines 10-12 of 402 left out; fetch_context id: messages[1]]"]
)
def test_a_range_gives_its_lines(context, asked):
    lines = "".join(LOG.splitlines(keepends=True)[9:12])
    assert context.fetch("messages[1]", range=asked) == f"{lines}\n[That was lines 10-12 of messages[1].]"


def test_a_range_may_be_one_line_or_characters(context):
    assert context.fetch("messages[1]", range="line 401").startswith("the checksum was 7f3a\n\n[")
    assert context.fetch("messages[1]", range="characters 5-900").startswith(LOG[4:900] + "\n[")


def test_a_large_range_is_paged(context):
    first = context.fetch("messages[1]", range="lines 2-9999")
    last = int(re.search(r"page 1 of (\d+) of lines 2-402 of .* with page 2", first)[1])
    pages = [context.fetch("messages[1]", page, range="lines 2-9999") for page in range(1, last + 1)]
    assert "".join(page.rpartition("\n[That was")[0] for page in pages) == LOG.partition("\n")[2]


@pytest.mark.parametrize("asked", ["lines 900-950", "line 0", "20-10", "the middle", "9" * 5000, {"a": 1}, -3])
def test_a_bad_range_is_explained(context, asked):
    assert re.fullmatch(r"\[There is no range .* in messages\[1\]\. .+\]", context.fetch("messages[1]", range=asked))


def test_an_attachment_is_named_and_never_an_empty_answer():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    file = {"type": "file", "file": {"filename": "lease.pdf", "file_data": "data:application/pdf;base64,AAAA"}}
    messages = [*tool_round(0, ""), {"role": "user", "content": [image, file]}]
    context = assemble(spec(100_000), {"task": "Go.", "messages": messages})
    assert all(word in context.fetch("messages[2]") for word in ("image/png", "lease.pdf", "application/pdf"))
    assert context.fetch("messages[1]") == "[messages[1] is empty.]"


def test_a_range_means_the_numbers_that_the_lines_show():
    listing = "".join(f"{n:6}\tx = {n}\n" for n in range(500, 900))
    context = assemble(RULES, {"task": "Go.", "messages": tool_round(0, listing)})
    assert context.fetch("messages[1]", range="line 600").startswith("   600\tx = 600\n\n[")
    assert "It has lines 500 to 899" in context.fetch("messages[1]", range="lines 1-5")


def test_a_web_page_can_be_fetched_as_text_or_as_markup():
    page = "<!doctype html><html><body><p>Open <b>daily</b>.</p></body></html>"
    context = assemble(RULES, {"task": "Go.", "messages": tool_round(0, page)})
    assert context.fetch("messages[1]") == page
    assert "daily" in context.fetch("messages[1]#text") and "<p>" not in context.fetch("messages[1]#text")


@pytest.mark.parametrize("query", ["checksums", "7f3"])
def test_a_query_may_be_inflected_or_part_of_a_word(context, query):
    assert "the checksum was 7f3a" in context.fetch("messages[1]", query=query)


def test_a_query_finds_the_passage():
    buried = "\n".join([prose(3000, 1), "the checksum was 7f3a", prose(3000, 2)])
    context = assemble(RULES, {"task": "Go.", "messages": tool_round(0, buried)})
    assert "checksum" not in sent(context)
    assert "the checksum was 7f3a" in context.fetch("messages[1]", query="checksum")
    assert "Nothing in messages[1] matched" in context.fetch("messages[1]", query="zebra")


@pytest.mark.parametrize(
    "arguments", [{"id": "nope"}, {"id": None}, {"id": "messages[1]", "page": "x"}, {"id": "messages[1]", "page": -1}]
)
def test_a_models_mistake_gets_an_explanation(context, arguments):
    assert re.fullmatch(r"\[There is no .*messages\[1\].*\]", context.fetch(**arguments))


def test_a_fetched_page_is_not_capped_again():
    rules = spec(8000, tools={"fetch": True}, history={"tool_results": {"cap": 50}})
    history = tool_round(0, LOG)
    page = assemble(rules, {"task": "Go.", "messages": history}).fetch("messages[1]", 2)
    history += tool_round(1, page, "fetch_context", {"id": "messages[1]", "page": 2})
    assert assemble(rules, {"task": "Go.", "messages": history}).request["messages"][-1]["content"] == page


def test_summarised_turns_can_be_read_and_searched():
    page = "A line of the manual.\n" * 15 + "The door code is azure."
    context = assemble(RULES, {"task": "Go.", "messages": [*tool_round(900, page), *loop(100)]})
    assert "azure" not in sent(context) and "fetch_context id: messages[NUMBER]." in sent(context)
    assert context.fetch("messages[1]") == page
    assert "azure" in context.fetch("messages", query="door code")


def test_what_when_excluded_cannot_be_fetched():
    entry = {"id": "perks", "text": "Staff discount: 40%.", "when": "task == 'staff'"}
    context = assemble(spec(background={"content": [entry]}, tools={"fetch": True}), {"task": "guest"})
    assert context.fetch("perks").startswith("[There is no item")


def test_the_tool_is_the_same_whether_or_not_anything_was_shed(context):
    assert json.dumps(assemble(RULES, {"task": "Go."}).request["tools"]) == json.dumps(context.request["tools"])
