"""Cuts are true slices, fit with their markers, and leave JSON readable."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assembler.select.excerpt import Focus, excerpt
from tests.support.vocabulary import reference

MARKER = re.compile(r"\n?\[[^\[\]]*left out[^\[\]]*\]\n?")
FOCUS = Focus(["needle"], head=0.45, tail=0.25)


def count(text):
    return len(reference().encode_ordinary(text))


def cut(text, most):
    return excerpt(text, most, count, FOCUS, "id: r")


@pytest.mark.parametrize("character", ["👩‍👩‍👧", "🇩🇪", "👍🏽", "u\u0308", "東", "𠮷", "ü"])
def test_no_budget_splits_a_character_or_is_passed(character):
    text = character * 150
    for most in range(min(count(text), 260)):
        short = cut(text, most)
        assert count(short) <= most
        assert short == "…" or all(not piece.replace(character, "") for piece in MARKER.split(short))


@given(
    st.lists(st.sampled_from(["a line\n", "needle ", "İß ", "\r\n", "word. ", "東京", "x" * 90]), max_size=400),
    st.integers(0, 300),
)
def test_what_stays_are_slices_in_their_order(parts, most):
    text, at = "".join(parts), 0
    short = cut(text, most)
    assert count(short) <= most
    for piece in MARKER.split(short) if short != "…" else ():
        at = text.index(piece, at) + len(piece)


def test_markers_give_the_very_lines_that_went():
    short = cut("".join(f"row {n}{' needle' * (n == 250)}\n" for n in range(1, 501)), 200)
    kept = [int(n) for n in re.findall(r"row (\d+)", short)]
    gone = [n for a, b in re.findall(r"lines (\d+)-(\d+) of 500", short) for n in range(int(a), int(b) + 1)]
    assert {1, 250, 500} <= set(kept) and sorted(kept + gone) == list(range(1, 501))


@pytest.mark.parametrize("most", [120, 300, 1000])
def test_json_stays_json_with_its_ends_and_its_matches(most):
    rows = [{"id": n, "name": "needle" if n == 200 else f"item {n}"} for n in range(400)]
    value = json.loads(cut(json.dumps({"status": "ok", "rows": rows}), most))
    assert value["status"] == "ok"
    assert all(rows[n] in value["rows"] for n in (0, 399)) and (most < 300 or rows[200] in value["rows"])
    assert all(row in rows or "left out" in row for row in value["rows"])


def test_text_that_only_looks_like_json_is_cut_by_lines():
    assert cut("[INFO] started\n" * 500, 100).startswith("[INFO] started\n")
