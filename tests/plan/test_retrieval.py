import logging

import pytest

from assembler import InputError, SpecError, assemble, compile_spec

FERRY = "The ferry crossing to Skye lasts forty minutes."
PARKING = "Parking permits cost twelve pounds."
FILLER = [f"Shelf {number} of the archive holds ledgers from the old mill, bound in cloth." for number in range(90)]
GUIDE = "\n\n".join([*FILLER[:30], FERRY, *FILLER[30:60], PARKING, *FILLER[60:]])


def spec(*content, task=None, **retrieved):
    tiers = {
        "task": task or {"content": [{"text": "Today is Monday."}], "position": "last"},
        "retrieved": {"content": list(content), **retrieved},
        "history": {"input": "messages"},
    }
    return {"version": 1, "model": "gpt-4o", "tiers": tiers}


def chat(*texts):
    return [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]


def hits(name, *scores):
    return [
        {"id": f"{name}{index}", "text": f"{name} {index}. {FILLER[0]}", "score": score}
        for index, score in enumerate(scores)
    ]


def run(source, **inputs):
    return assemble(source, {"messages": chat("Hello"), **inputs})


def ids(context):
    return [document.id for document in context.documents]


def test_retrievers_take_turns_whatever_their_scales():
    context = run(spec({"input": "a"}, {"input": "b"}), a=hits("a", 9, 11, 8), b=hits("b", 0.2, 0.1))
    assert ids(context) == ["a1", "b0", "a0", "b1", "a2"]
    places = [context.text.index(document.text) for document in context.documents]
    assert places == sorted(places)


def test_a_document_that_both_found_rises_and_is_sent_once():
    context = run(spec({"input": "a"}, {"input": "b"}), a=["one", "both"], b=["two", "both"])
    assert [document.text for document in context.documents] == ["both", "one", "two"]


def test_cutoffs_are_recorded_as_normal_use(caplog):
    source = spec({"input": "a", "top_k": 1}, {"input": "b", "min_score": 0.15}, {"input": "c", "budget": "40 tokens"})
    with caplog.at_level(logging.INFO, logger="assembler"):
        context = run(source, a=hits("a", 9, 11), b=hits("b", 0.2, 0.1), c=hits("c", 2, 1))
    assert ids(context) == ["a1", "b0", "c0"]
    assert {shed.id: shed.code for shed in context.shed} == {"a0": "top-k", "b1": "min-score", "c1": "over-ceiling"}
    assert [record.levelname for record in caplog.records] == ["INFO"]
    [match] = context.find("b 1. Shelf").matches
    assert (match.id, match.sent) == ("b1", False)
    assert "min_score" in match.reason
    assert "a 0. Shelf" in context.fetch("a0")


def test_min_score_needs_scores():
    with pytest.raises(InputError, match="has no `score`"):
        run(spec({"input": "a", "min_score": 0.5}), a=["plain"])


@pytest.mark.parametrize("entry", [{"text": "Hi.", "top_k": 1}, {"input": "a", "pin": True, "budget": 200}])
def test_only_documents_that_may_be_shed_take_a_cutoff(entry):
    with pytest.raises(SpecError, match="chooses among the documents"):
        compile_spec(spec(entry))


def test_documents_have_the_ids_that_the_model_sees_and_omit_those_only_named():
    chunks = [{"id": "guide", "title": "Guide", "source": "g.md", "text": text} for text in (FERRY, PARKING)]
    context = run(spec({"input": "a"}, {"input": "b", "cite": True}), a=chunks, b=[GUIDE])
    assert context.documents == (("guide", "Guide", "g.md", None, FERRY), ("guide", "Guide", "g.md", None, PARKING))


@pytest.mark.parametrize(
    ("messages", "answer"),
    [
        (chat("How long is the ferry crossing?"), FERRY),
        (chat("Is there a ferry to Skye?", "Yes.", "How long is it?"), FERRY),
        (chat("Is there a ferry to Skye?", "Yes.", "What do parking permits cost?"), PARKING),
    ],
)
def test_the_query_is_the_users_and_not_the_trailing_date(messages, answer):
    context = run(spec({"input": "a"}, budget=150), a=[GUIDE], messages=messages)
    [document] = context.documents
    assert answer in document.text
    assert document.text in context.text
    assert len(document.text) < len(GUIDE)


def test_a_task_after_a_reply_is_the_question():
    source = spec({"input": "a"}, task={"content": [{"input": "question"}]}, budget=150)
    context = run(source, a=[GUIDE], messages=chat("Hello", "Hi."), question="What do parking permits cost?")
    assert PARKING in context.documents[0].text


def test_the_spec_may_write_the_query():
    context = run(spec({"input": "a"}, budget=150, query="{{ search }}"), a=[GUIDE], search="parking permits")
    assert PARKING in context.documents[0].text


def test_llama_index_nodes():
    schema = pytest.importorskip("llama_index.core.schema")
    metadata = {"title": "Ferries", "source": "private"}
    ferry = schema.TextNode(id_="f", text=FERRY, metadata=metadata, excluded_llm_metadata_keys=["source"])
    nodes = [schema.NodeWithScore(node=ferry, score=0.5), schema.Document(id_="p", text=PARKING)]
    source = spec({"input": "a"})
    assert run(source, a=nodes).documents == (("f", "Ferries", "", 0.5, FERRY), ("p", "", "", None, PARKING))
    with pytest.raises(InputError, match="an image or a file"):
        run(source, a=[schema.NodeWithScore(node=schema.ImageNode(image="AAAA"), score=1)])


def test_haystack_documents(monkeypatch):
    monkeypatch.setenv("HAYSTACK_TELEMETRY_ENABLED", "False")
    haystack = pytest.importorskip("haystack")
    document = haystack.Document(id="f", content=FERRY, meta={"title": "Ferries"}, score=3.0)
    assert run(spec({"input": "a"}), a=[document]).documents == (("f", "Ferries", "", 3.0, FERRY),)


def test_search_results():
    content = [{"type": "text", "text": FERRY}, {"type": "text", "text": PARKING}]
    block = {"type": "search_result", "source": "g.md", "title": "Guide", "content": content}
    context = run(spec({"input": "a"}), a=[block])
    assert context.documents == (("a[0]", "Guide", "g.md", None, f"{FERRY}\n\n{PARKING}"),)
