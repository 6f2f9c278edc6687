"""A search never says no to a text that was there."""

import base64
import json
import random
import re

import pytest

from assembler import InputError, assemble, handover
from assembler.cli import main
from assembler.debug.matching import Normalised
from tests.debug.spellings import FOUND, NOT_FOUND, SPANS
from tests.support import runs
from tests.support.samples import MODELS, assistant, chat, loop, prose, spec, tool_round, user

APIS = MODELS | {"bedrock": "anthropic.claude-sonnet-4-5-20250929-v1:0"}
NEEDLE = "the heron waits"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def fates(found):
    return [(match.id, match.action, match.sent) for match in found.matches]


def test_find_tells_sent_from_shed_from_never_offered():
    documents = [
        {"id": "kept", "text": "Refunds take\nfive DAYS."},
        {"id": "lost", "text": f"{prose(900)} Ask for Zoë."},
    ]
    context = assemble(spec(400, retrieved={"budget": "25 tokens"}), {"task": "Go.", "retrieved": documents})
    assert context.find("refunds take five days")
    found = context.find("ask for zoë")
    assert not found
    assert fates(found) == [("lost", "dropped", False)]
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


@pytest.mark.parametrize(("text", "phrase"), FOUND)
def test_spelling_does_not_matter(text, phrase):
    assert assemble(spec(), {"task": text}).find(phrase)


@pytest.mark.parametrize(("text", "phrase"), NOT_FOUND)
def test_another_text_is_not_found_and_a_part_of_a_number_is_called_one(text, phrase):
    found = assemble(spec(), {"task": text}).find(phrase)
    assert bool(found.matches) == found.in_longer_number == (phrase in text)


@pytest.mark.parametrize(("text", "phrase", "spelt"), SPANS)
def test_a_match_is_quoted_as_the_item_spells_it(text, phrase, spelt):
    assert assemble(spec(), {"task": text}).find(phrase).matches[0].excerpt[1] == spelt


def test_words_are_found_however_often_json_escaped_them():
    pieces = [*"asSiIİßé\u03a3\n\\\"'\u2019:,.05/=🙂", "e\u0301", "\\n", "ss", "000"]
    chance = random.Random(0)
    for _ in range(400):
        words = ["".join(chance.choices(pieces, k=3)) for _ in range(5)]
        text = " and ".join(words)
        phrase = " and ".join(words[1:4])
        for spelt in (text, json.dumps(text), json.dumps(json.dumps(text))):
            assert Normalised(spelt).holds(Normalised(phrase)), (spelt, phrase)


def test_what_the_work_log_rewrote_is_found_as_it_was_first_written():
    request = "Do these:\n1. bake\n   - the rye"
    error = "Error: no oven\nin bay 12"
    lookup = tool_round(0, "Error: unknown", arguments={"baker": "Ann Lee", "bay": 12})
    history = [user(request), *lookup, *tool_round(1, error, arguments={"command": "bake"}), user("Well?")]
    log = Normalised(handover(history, max_tokens=900))
    for phrase in (request, error, '"baker": "Ann Lee", "bay": 12'):
        assert phrase not in log.text
        assert log.holds(Normalised(phrase))
    assert not log.holds(Normalised("in bay 1"))


def test_any_stretch_of_a_text_that_was_sent_is_found():
    pieces = [*"aZß\u03a3 \n\t\\\"',.:=>[]{}05…⏎-🙂\u200f", ", ", "000", "\\n", "\n >"]
    chance = random.Random(0)
    for _ in range(1500):
        text = "".join(chance.choices(pieces, k=12))
        start = chance.randrange(len(text))
        phrase = Normalised(text[start : start + chance.randint(1, 12)])
        assert phrase.is_blank or Normalised(text).holds(phrase, whole_numbers=False), (text, phrase.text)


def test_a_long_paste_is_answered():
    text = prose(3000)
    context = assemble(spec(20_000), {"task": text})
    assert len(text) > 15_000
    assert context.find(text).matches[0].excerpt[1] == text
    assert not context.find(f"{text} Or not.")


def test_it_says_when_a_number_is_only_part_of_a_longer_one():
    inputs = {"task": "Refund $500.", "retrieved": [f"{prose(200)} Order 88213 cost $50."]}
    context = assemble(spec(retrieved={"budget": "5 tokens"}), inputs)
    assert context.find("Refund $5")
    assert not context.find("$50")
    for part in ("Refund $5", "$50"):
        assert context.find(part).verdict == "It was sent only as part of a longer number."
    for shed in ("8821", "88213"):
        assert context.find(shed).verdict == "It was not sent."


@pytest.mark.parametrize("api", MODELS)
def test_what_only_a_search_may_see_reaches_no_request_answer_or_plain_log(api, tmp_path):
    log = tmp_path / "calls.jsonl"
    excluded = [{"input": "notes", "when": "false"}, {"id": "aside", "text": f"Then {NEEDLE}.", "when": "false"}]
    given = spec(model=MODELS[api], api=api, log=str(log), tools={"fetch": True}, background={"content": excluded})
    context = assemble(given, {"task": "Go.", "notes": NEEDLE, "messages": [*chat(80), user("Where is the heron?")]})
    assert fates(context.find(NEEDLE)) == [("notes", "excluded", False), ("aside", "excluded", False)]
    answers = [context.fetch(item.id, query=query) for item in context.items for query in (None, "heron")]
    assert NEEDLE not in json.dumps([context.request, answers, log.read_text(), context.to_dict()])


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def server_search(text):
    hit = {"type": "web_search_result", "url": "https://example.com", "title": text, "encrypted_content": "QUJD"}
    call = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {"query": "birds"}}
    result = {"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": [hit]}
    return assistant([call, result, {"type": "text", "text": "I looked."}])


def gemini_round(response):
    call = {"role": "model", "parts": [{"function_call": {"name": "look", "args": {}}}]}
    return [call, {"role": "user", "parts": [{"function_response": {"name": "look", "response": response}}]}]


TEXT_SOURCE = {"type": "text", "media_type": "text/plain", "data": NEEDLE}
CITATION = {"type": "char_location", "cited_text": NEEDLE, "document_index": 0}
PROGRAM = {
    "type": "code_interpreter_call",
    "id": "ci_1",
    "code": "print(1)",
    "container_id": "c",
    "status": "completed",
}
BLOCKS = [
    ("anthropic", [user([{"type": "document", "source": TEXT_SOURCE}])]),
    ("anthropic", [user([{"type": "document", "source": TEXT_SOURCE | {"data": "Birds."}, "context": NEEDLE}])]),
    ("anthropic", [server_search(NEEDLE)]),
    ("anthropic", [assistant([{"type": "text", "text": "So it says.", "citations": [CITATION]}])]),
    ("openai-chat", [assistant(None, refusal=NEEDLE)]),
    ("openai-chat", [user([{"type": "file", "file": {"file_data": f"data:text/plain;base64,{encoded(NEEDLE)}"}}])]),
    ("openai-responses", [PROGRAM | {"outputs": [{"type": "logs", "logs": NEEDLE}]}]),
    ("openai-responses", [{"type": "web_search_call", "id": "ws_1", "action": {"type": "search", "query": NEEDLE}}]),
    ("gemini", [{"role": "model", "parts": [{"executable_code": {"language": "PYTHON", "code": NEEDLE}}]}]),
    ("gemini", [{"role": "user", "parts": [{"inline_data": {"mime_type": "text/plain", "data": encoded(NEEDLE)}}]}]),
    ("gemini", gemini_round({NEEDLE: 3})),
    ("bedrock", [user([{"document": {"name": "a", "format": "txt", "source": {"bytes": NEEDLE.encode()}}}])]),
    ("bedrock", [user([{"text": "Look."}, {"guardContent": {"text": {"text": NEEDLE}}}])]),
]


@pytest.mark.parametrize(("api", "messages"), BLOCKS)
def test_text_in_any_block_is_found_in_its_message_whether_sent_or_shed(api, messages):
    given = spec(model=APIS[api], api=api, history={"summary": 0, "recall": 0})
    opening = runs.convert([user("Hello."), assistant("Hello."), user("Go on.")], api)
    last = runs.convert([user("And now?")], api)
    holder = f"messages[{len(opening) + len(messages) - 1}]"

    found = assemble(given, {"messages": [*opening, *messages, *last]}).find(NEEDLE)
    assert fates(found) == [(holder, "kept", True)]

    found = assemble(given, {"messages": [*opening, *messages, *runs.convert(chat(80), api), *last]}).find(NEEDLE)
    assert [(match.id, match.sent) for match in found.matches] == [(holder, False)]


@pytest.mark.parametrize(
    "messages",
    [
        [server_search(NEEDLE)],
        [assistant([{"type": "thinking", "thinking": NEEDLE, "signature": "QUJD"}, {"type": "text", "text": "Hm."}])],
        [{"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": NEEDLE}]}],
    ],
)
def test_what_could_not_be_converted_is_found_as_lost(messages):
    found = assemble(spec(), {"messages": [user("Go."), *messages, user("And now?")]}).find(NEEDLE)
    assert fates(found) == [("messages[1]", "cleared", False)]


@pytest.mark.parametrize("phrase", ["sentiment", "LUKEWARM", '"maxLength": 77', "how they felt"])
def test_every_word_of_a_response_schema_is_found(phrase):
    field = {"type": "string", "enum": ["lukewarm"], "maxLength": 77, "description": "How they felt."}
    schema = {"name": "answer", "schema": {"type": "object", "properties": {"sentiment": field}}}
    request = {"response_format": {"type": "json_schema", "json_schema": schema}}
    assert fates(assemble(spec(request=request), {"task": "Go."}).find(phrase)) == [("request", "kept", True)]


def tool(number, description):
    return {"name": f"tool_{number}", "description": description, "inputSchema": {"type": "object", "properties": {}}}


def test_what_a_shortened_tool_lost_is_found():
    tools = [tool(0, f"Reads a page. {prose(300)} Then {NEEDLE}.")]
    given = spec(tools={"input": "tools", "shorten": True, "budget": "100 tokens"})
    context = assemble(given, {"task": "Go.", "tools": tools})
    assert fates(context.find(NEEDLE)) == [("tool_0", "shortened", False)]
    assert context.find("reads a page")


@pytest.mark.parametrize("api", ["openai-chat", "anthropic"])
def test_a_tool_that_waits_for_a_search_is_found_as_not_sent(api):
    tools = [tool(number, prose(60, number)) for number in range(60)] + [tool(60, f"{prose(30)} Then {NEEDLE}.")]
    given = spec(20_000, model=MODELS[api], tools={"input": "tools", "search": True})
    context = assemble(given, {"task": "Go.", "tools": tools})
    assert fates(context.find(NEEDLE)) == [("tool_60", "deferred", False)]


def test_an_input_that_a_condition_excluded_is_found():
    given = spec(background={"content": [{"input": "notes", "when": "false"}]})
    found = assemble(given, {"task": "Go.", "notes": [{"text": NEEDLE}]}).find(NEEDLE)
    assert fates(found) == [("notes", "excluded", False)]


def test_it_says_when_files_could_not_be_searched():
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXEL}"}}
    context = assemble(spec(), {"messages": [user([image, {"type": "text", "text": "Read it."}])]})
    assert "1 image or file, which cannot be searched" in context.find(NEEDLE).verdict
    assert not context.find("AAAAD")


def test_why_says_which_lines_it_could_not_search(tmp_path, capsys):
    log = str(tmp_path / "calls.jsonl")
    for content in (False, True, False, True):
        assemble(spec(log={"path": log, "content": content}), {"task": "Go."})
    assert main(["why", NEEDLE, log]) == 0
    printed = capsys.readouterr()
    assert "2 of lines 2 to 4: It was not sent" in printed.out
    assert "2 calls logged no content, from line 1 on, so there is no knowing" in printed.err
    assert main(["why", NEEDLE, f"{log}:1"]) == 1
    assert "no knowing" in capsys.readouterr().err


class Needles:
    """Makes texts that each hide a phrase of their own, which has all that JSON escapes."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.phrases = {}

    def text(self, words):
        mark = f"zq{len(self.phrases)}x"
        odd = self.random.choices(['"so"', "Zoë", "C:\\new", "a/b", "🙂", "\n", "\t", "<b>", "it's", "Ωμέγα"], k=3)
        self.phrases[mark] = f"{mark} {' '.join(odd)} end"
        before = self.random.randrange(words)
        return f"{prose(before, mark)} {self.phrases[mark]}. {prose(words - before, mark)}"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("api", APIS)
def test_any_text_that_was_given_is_found(api, seed):
    needles = Needles(f"{api} {seed}")
    text = needles.text
    history = [user(text(20))]
    for number in range(12):
        result = text(needles.random.choice([20, 900]))
        history += tool_round(number, result, arguments={"note": text(5)}, reasoning_content=text(20))
    inputs = {
        "system": text(20),
        "task": text(20),
        "skills": [text(150) for _ in range(3)],
        "retrieved": [{"text": text(200), "title": "T", "score": needles.random.random()} for _ in range(6)],
        "background": [text(200) for _ in range(3)],
        "tools": [tool(number, text(80)) for number in range(8)],
        "messages": runs.convert(history, api if seed else "openai-chat"),
    }
    tools = {"input": "tools", "shorten": True, "search": seed == 2, "budget": "1000 tokens"}
    context = assemble(spec(5000, model=APIS[api], api=api, tools=tools), inputs)

    in_request = set(re.findall(r"zq\d+x", json.dumps(context.request)))
    deferred = set(re.findall(r"zq\d+x", "".join(item.text for item in context.items if item.tier == "tools")))
    assert set() < in_request < needles.phrases.keys()
    for mark, phrase in needles.phrases.items():
        assert context.find(" ".join(phrase.upper().split())).matches, phrase
        if not (seed == 2 and mark in deferred):
            assert context.find(mark).sent == (mark in in_request), phrase


def test_a_conversation_that_was_searched_before_is_answered_for_as_it_is_now():
    history = [*tool_round(0, f"{prose(200)} Then {NEEDLE}."), *loop(60, start=1)]
    given = spec(history={"summary": 0})
    answers = [assemble(given, {"task": "Go.", "messages": history[:end]}).find(NEEDLE).sent for end in (4, 122, 4)]
    assert answers == [True, False, True]
