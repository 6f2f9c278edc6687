import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assembler import AssemblerError, assemble, count_tokens
from assembler.tokens import counter_for, default_margin, find_model
from tests.support.samples import assistant, prose, sent, spec, tool_round, user
from tests.support.vocabulary import reference

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.parametrize("name", ["o200k_base", "cl100k_base"])
@given(text=st.text(st.characters(exclude_categories=())))
def test_the_embedded_vocabularies_count_as_tiktoken_does(name, text):
    assert counter_for(name)(text) == len(reference(name).encode_ordinary(text))


def test_they_do_in_every_script_too(shared):
    texts = [path.read_text(encoding="utf-8") for path in (shared / "text" / "udhr").glob("*.txt")]
    assert counter_for("o200k_base").many(texts) == [len(reference().encode_ordinary(text)) for text in texts]


@pytest.mark.parametrize("tokenizer", ["o200k_base", "tiktoken:o200k_base", "claude-4.7-estimate", "estimate"])
@pytest.mark.parametrize("text", ["<|endoftext|> <|im_start|>", " " * 1_100_000 + "a", "a" * 300_000], ids=len)
def test_hazardous_text_is_counted_and_sent_as_it_is(tokenizer, text):
    reference()  # so that tiktoken has the vocabulary with no download
    context = assemble(spec(1_000_000, model="house-model", tokenizer=tokenizer), {"messages": [user(text)]})
    assert text in sent(context)
    assert context.tokens > 8


def test_counting_needs_no_network(monkeypatch):
    monkeypatch.delattr(socket, "socket")
    for model in ("gpt-4", "gpt-5", "claude-opus-5", "gemini-2.5-pro", "house-model"):
        assert assemble(spec(model=model), {"task": prose(100, model)}).tokens > 100


def test_a_function_is_a_tokenizer_and_its_failure_is_named():
    assert assemble(spec(tokenizer=len), {"task": "x" * 500}).tokens in range(500, 520)
    with pytest.raises(AssemblerError, match="must take any text"):
        assemble(spec(tokenizer=lambda text: text.split()), {"task": "Go on."})


def test_an_estimate_is_flagged_and_gets_a_margin():
    exact, estimated = (assemble(spec(10_000, model=model), {"task": "Go."}) for model in ("gpt-4o", "claude-opus-5"))
    assert (exact.exact, exact.limit) == (True, 9900)
    assert not estimated.exact and estimated.limit < 8500


@pytest.mark.parametrize("name", ["claude-sonnet-4-5", "claude-opus-4-8"])
def test_with_its_margin_claudes_estimate_undercounts_no_language(shared, name):
    pytest.importorskip("ctok", reason="ctok needs Python 3.12")
    model = find_model(name)
    ours, theirs = counter_for(model.tokenizer), counter_for("ctok", model)
    texts = {path.stem: path.read_text(encoding="utf-8") for path in (shared / "text" / "udhr").glob("*.txt")}
    least = 1 - default_margin(model, model.tokenizer)
    assert len(texts) == 59
    assert [language for language, text in texts.items() if ours(text) < least * theirs(text)] == []


def test_an_open_model_is_counted_through_its_chat_template():
    from transformers import AutoTokenizer

    try:
        tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    except OSError:
        pytest.skip(f"needs a download of {SMALL_MODEL}'s tokenizer")
    talk = [each for n in range(30) for each in (user(prose(40, n)), assistant(f"Réponse {n} ✓"))]
    for inputs in ({"task": "Hello."}, {"system": "Be brief.", "messages": [*talk, user("?"), *tool_round(0, "42")]}):
        context = assemble(spec(1500, model=SMALL_MODEL, tokenizer=f"hf:{SMALL_MODEL}"), inputs)
        messages = [message | {"content": message["content"] or ""} for message in context.request["messages"]]
        ids = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
        assert (
            context.tokens
            == len(ids)
            == count_tokens(context.request, api="openai-chat", tokenizer=f"hf:{SMALL_MODEL}")
        )
        assert context.exact and not context.over_threshold


@pytest.mark.parametrize(
    ("name", "family", "version"),
    [
        ("claude-sonnet-4-5-20250929", "claude", 4.5),
        ("us.anthropic.claude-opus-4-1-20250805-v1:0", "claude", 4.1),
        ("claude-opus-4@20250514", "claude", 4.0),
        ("openrouter/anthropic/claude-sonnet-4.6", "claude", 4.6),
        ("claude-opus-9", "claude", 9.0),
        ("ft:gpt-4o-mini-2024-07-18:acme::abc", "gpt", 4.0),
        ("openai/o3-mini", "o", 3.0),
        ("publishers/google/models/gemini-2.5-pro", "gemini", 2.5),
        ("openai/gpt-oss-20b", "gpt-oss", 0),
    ],
)
def test_dates_prefixes_and_newer_versions_resolve(name, family, version):
    model = find_model(name)
    assert (model.family, model.version, bool(model.window)) == (family, version, bool(family))


@pytest.mark.parametrize("name", ["gpt-5.{}", "gpt-5.{}-mini-2027-01-01", "claude-opus-5-{}", "gemini-5.{}-pro"])
def test_a_minor_version_of_two_digits_comes_after_the_ninth(name):
    first, ninth, tenth, eleventh, twentieth = (find_model(name.format(minor)).version for minor in (1, 9, 10, 11, 20))
    assert 5.1 == first < ninth < tenth < eleventh < twentieth < 6
