"""The facts that a reader needs survive shedding, on the public recordings."""

import importlib
from functools import partial

import pytest

import assembler


@pytest.mark.parametrize(
    ("name", "least"),
    [("handover", 0.85), ("sessions", 0.92), ("chat", 0.48), ("logs", 0.90), ("records", 0.98), ("tools", 0.64)],
)
def test_the_facts_that_a_reader_needs_are_kept(shared, monkeypatch, name, least):
    monkeypatch.syspath_prepend(shared.parent / "tools")
    evidence = importlib.import_module("evidence")

    share, description = evidence.score(name, evidence.Library(), shared)

    assert "broken 0" in description
    assert share >= least, description


def test_embeddings_find_more_of_the_tools_that_a_request_needs(shared, hybrid, monkeypatch):
    monkeypatch.syspath_prepend(shared.parent / "tools")
    monkeypatch.setattr(assembler, "assemble", partial(assembler.assemble, rank=hybrid))
    evidence = importlib.import_module("evidence")

    share, description = evidence.score("tools", evidence.Library(), shared)

    assert share >= 0.67, description
