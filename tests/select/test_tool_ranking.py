"""Which tools a search puts first, by words and with an embedding model."""

import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from assembler import AssemblerError, assemble, caches, embeddings
from assembler.embeddings import HybridRanker

SPEC = {
    "version": 1,
    "model": "gpt-4o",
    "tools": {"input": "tools", "search": True},
    "tiers": {"task": {"content": [{"text": "Help."}]}},
}


def tool(name, description, **properties):
    return {"name": name, "description": description, "inputSchema": {"type": "object", "properties": properties}}


def search(query, tools, rank=None):
    return assemble(SPEC, {"tools": tools}, rank=rank).search_tools(query)


@pytest.mark.parametrize("name", ["merge_branch", "mergeBranch", "merge-branch"])
def test_a_tool_that_the_query_names_beats_one_that_mentions_it(name):
    tools = [
        tool("compare", "Compare a branch before you merge the branch, or after a merge."),
        tool(name, "Joins two lines of work into one, and records the result in the history of the repository."),
    ]

    assert search("merge my branch", tools) == [name, "compare"]


def test_a_tool_is_found_by_the_values_of_a_parameter():
    tools = [tool("service", "Controls a service.", action={"enum": ["stop", "restart", 3, None]}), tool("ping", "")]

    assert search("restart it", tools) == ["service"]


def test_the_model_finds_a_tool_that_shares_no_word_with_the_query(hybrid):
    tools = [tool("send_mail", "Sends an email."), tool("weather", "Gives the forecast."), tool("add", "Sums numbers.")]

    assert search("Will it rain tomorrow?", tools) == []
    assert search("Will it rain tomorrow?", tools, rank=hybrid)[0] == "weather"


def test_words_still_count_beyond_what_the_model_reads(hybrid):
    opening = "The service started and is healthy. " * 100

    without, with_code = hybrid("E4471", [opening + "E9000", opening + "E4471"])

    assert with_code > without


def test_equal_texts_score_equally_and_odd_ones_are_scored(hybrid):
    scores = hybrid("a cat", ["kitten", "", "\ud800", "猫", "kitten"])

    assert scores[0] == scores[4] > scores[1] > 0
    assert hybrid("a cat", []) == []
    assert hybrid(" ", ["kitten"]) == [0]


@pytest.fixture
def rows_read(hybrid, monkeypatch):
    """The rows of tokens that the model is run on, from a cold start."""
    caches.clear()
    encoder = embeddings._encoder(hybrid.model)
    run = encoder._run
    rows = []

    def recording(batch):
        rows.extend(batch)
        return run(batch)

    monkeypatch.setattr(encoder, "_run", recording)
    return rows


def test_embeddings_are_remembered_by_text(hybrid, rows_read):
    hybrid("cat", ["dog", "fish"])
    HybridRanker()("fish", ["cat", "dog"])

    assert len(rows_read) == 3


def test_a_shortlist_holds_a_text_that_shares_no_word_with_the_query(hybrid, rows_read):
    texts = [f"Archive invoice {number} tomorrow" for number in range(200)] + ["Gives the weather forecast for a city"]

    *others, weather = hybrid("Will it rain?", texts)
    assert weather > max(others)
    # Texts that share a word by chance do not take the whole shortlist.
    assert hybrid("Will it rain tomorrow?", texts)[-1] > 0
    # A row of three is one token on its own.
    assert sum(len(row) > 3 for row in rows_read) < len(texts) / 2


def test_a_vector_does_not_depend_on_its_batch(hybrid):
    alone, together = {}, {}
    caches.clear()
    HybridRanker(vectors=alone)("pet", ["a small dog"])
    caches.clear()
    HybridRanker(vectors=together)("pet", ["a red car", "a small dog", "a much longer text than the others"])

    assert len(alone) == 1
    assert alone.items() < together.items()


def test_a_cold_worker_reads_only_the_query_if_another_shared_its_vectors(rows_read):
    vectors = {}
    question = "a cat", ["a small kitten", "an unpaid invoice"]
    scores = HybridRanker(vectors=vectors)(*question)
    caches.clear()
    rows_read.clear()

    assert HybridRanker(vectors=vectors)(*question) == scores
    assert len(rows_read) == 1
    assert len(vectors) == 2


def test_other_weights_do_not_use_the_shared_vectors(hybrid, tmp_path):
    from huggingface_hub import try_to_load_from_cache

    folder = Path(try_to_load_from_cache(hybrid.model, "tokenizer.json")).parent
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    with (tmp_path / "onnx" / "model.onnx").open("ab") as weights:
        weights.write(b"\x28\x02")  # This sets the file's `model_version` to 2.
    vectors = {}
    caches.clear()

    for model in [hybrid.model, tmp_path]:
        HybridRanker(model, vectors=vectors)("cat", ["kitten"])

    assert len(vectors) == 2


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_is_shown_only_on_a_terminal(hybrid, capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(embeddings, "_PROGRESS_DELAY", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    caches.clear()

    hybrid("cat", ["kitten"])

    assert ("Embedding" in capsys.readouterr().err) == is_terminal


def test_a_folder_and_a_pickled_copy_give_the_same_scores(hybrid):
    from huggingface_hub import try_to_load_from_cache

    folder = Path(try_to_load_from_cache(hybrid.model, "tokenizer.json")).parent
    question = ("a cat", ["invoice", "kitten", "lion"])

    assert HybridRanker(model=str(folder))(*question) == hybrid(*question)
    assert pickle.loads(pickle.dumps(hybrid))(*question) == hybrid(*question)


def test_a_folder_without_a_model_is_explained(tmp_path):
    with pytest.raises(AssemblerError, match=r"could not be loaded.*onnx/model\.onnx"):
        HybridRanker(model=tmp_path)


def test_a_missing_extra_is_explained():
    program = (
        "import sys; sys.modules.update(numpy=None, onnxruntime=None)\n"
        "from assembler.embeddings import HybridRanker; HybridRanker()"
    )

    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)

    assert "pip install 'context-assembler[embeddings]'" in done.stderr.splitlines()[-1]


def test_of_two_equal_matches_the_one_that_goes_with_the_best_comes_first():
    best = [tool(f"{verb}_slides", "Works on a presentation.") for verb in ("add", "copy", "move", "open", "show")]
    others = [tool("export_audio", "Writes to disk."), tool("export_slides", "Writes to disk.")]
    unmatched = [tool(f"close_slides_{number}", "Frees memory.") for number in range(30)]

    found = search("work on my presentation on disk", best + others + unmatched)

    assert found[5:] == ["export_slides", "export_audio"]


def test_a_query_about_something_else_matches_nothing(hybrid):
    texts = ["The invoice totals are off by one cent.", "Run the tests for the ledger.", "The coupon is split in two."]

    assert hybrid("Which birds migrate south in winter?", texts) == [0, 0, 0]
