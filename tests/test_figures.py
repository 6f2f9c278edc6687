"""The README's figures are what the benchmarks measure on the public recordings.

The blind reading needs models, so its stand-in is tested here: the share of the answers' quotes that the log holds.
"""

import importlib
import re

import pytest

from tests.conftest import ROOT

README = (ROOT / "README.md").read_text(encoding="utf-8")
BILL_TOLERANCE = 0.02


def stated(start, column):
    """A figure in the README's table."""
    cells = re.search(rf"^\| {start}.*? \| (.*) \|$", README, re.MULTILINE)[1].split(" | ")
    return float(cells[column].replace(",", "").strip("*%"))


@pytest.fixture
def longscore(shared, monkeypatch):
    monkeypatch.syspath_prepend(shared.parent / "tools")
    return importlib.import_module("longscore")


@pytest.mark.parametrize("window", [64, 128])
def test_our_bill(shared, longscore, window):
    measured = longscore.runs(shared, window * 1000)
    assert measured["bill"] == pytest.approx(stated(f"Input bill a turn at {window}k", 0), rel=BILL_TOLERANCE)


def test_the_log_holds_most_of_the_answers(shared, longscore):
    assert longscore.facts(shared)["kept"] >= 0.84


def test_a_chat_keeps_its_present_state(shared, longscore):
    measured = longscore.talks(shared)
    figure = re.search(r"present answer to (\d+)% of", README)[1]
    assert measured["kept"] == pytest.approx(int(figure) / 100, abs=0.025) and measured["misled"] == 0
