"""The README's figures are what the benchmarks measure on the public recordings."""

import importlib
import os
import re
from unittest.mock import patch

import pytest

from tests.conftest import ROOT

README = (ROOT / "README.md").read_text(encoding="utf-8")
ROWS = {"handover": "Facts", "sessions": "The same", "chat": "Answers", "bill": "Input bill"}
FACT_SETS = ["handover", "sessions", "chat"]
ONE_POINT = 0.01
BILL_TOLERANCE = 0.02


def stated(name):
    """Our figure and LangChain's, from one row of the table."""
    row = re.search(rf"^\| {ROWS[name]}.*? \| (.*) \| (.*) \|$", README, re.MULTILINE)
    return [number(cell) for cell in row.groups()]


def number(text):
    if text.endswith("%"):
        return float(text.removesuffix("%")) / 100
    return float(text.replace(",", ""))


@pytest.fixture
def scorer(shared, monkeypatch):
    monkeypatch.syspath_prepend(shared.parent / "tools")
    return importlib.import_module("evidence")


@pytest.fixture
def loopscore(scorer):
    return importlib.import_module("loopscore")


@pytest.fixture
def benchmarks():
    """The benchmarks, with the peers. Loading those sets variables, which must not reach other tests."""
    with patch.dict(os.environ):
        pytest.importorskip("prompt_poet", reason="needs the peers that `make bench` installs")
        import benchmarks.evidence
    return benchmarks


def bill(loopscore, shared, fitter):
    runs = loopscore.load((shared / "transcripts").glob("*.json"))["coding"]
    return loopscore.score_runs(runs, fitter, loopscore.WINDOWS["coding"]).bill_per_turn


@pytest.mark.parametrize("name", FACT_SETS)
def test_our_share_of_facts(shared, scorer, name):
    ours, _ = stated(name)
    share, description = scorer.score(name, scorer.Library(), shared)
    assert share == pytest.approx(ours, abs=ONE_POINT), description


def test_our_bill(shared, loopscore):
    ours, _ = stated("bill")
    assert bill(loopscore, shared, loopscore.with_assembler) == pytest.approx(ours, rel=BILL_TOLERANCE)


def test_our_shares_with_each_run_left_out_of_the_fit(scorer, benchmarks):
    figures = re.search(r"rows\s+are\s+(\d+%)\s+and\s+(\d+%)", README).groups()
    tallies = benchmarks.evidence.held_out(scorer)
    shares = [tallies[name].kept / tallies[name].needed for name in ("handover", "sessions")]
    assert shares == pytest.approx([number(figure) for figure in figures], abs=ONE_POINT)


@pytest.mark.parametrize("name", FACT_SETS)
def test_langchains_best_share_of_facts(scorer, benchmarks, name):
    _, theirs = stated(name)
    shares = []
    for trim in (benchmarks.peers.langchain, benchmarks.peers.langchain_clearing):
        tally = benchmarks.evidence.scored(scorer, benchmarks.evidence.LangChain(trim), [name])[name]
        shares.append(tally.kept / tally.needed)
    assert max(shares) == pytest.approx(theirs, abs=ONE_POINT)


def test_langchains_best_bill(shared, loopscore, benchmarks):
    _, theirs = stated("bill")
    trims = (benchmarks.peers.langchain, benchmarks.peers.langchain_clearing)
    bills = [bill(loopscore, shared, benchmarks.loops.with_langchain(trim)) for trim in trims]
    assert min(bills) == pytest.approx(theirs, rel=BILL_TOLERANCE)
