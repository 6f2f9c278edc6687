"""Whatever a text is, its cut fits, says that something went, and splits no character."""

import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assembler.select.cutting import CutRequest, cut
from tests.support.vocabulary import reference

MARKER = re.compile(r"\n?\[[^\[\]]*left out[^\[\]]*\]\n?")
ROWS = [{"id": n, "name": "needle" if n == 200 else f"item {n}"} for n in range(400)]
TEXTS = {
    "prose": " ".join(f"The {row['name']} was found on day {row['id']}." for row in ROWS),
    "json": json.dumps({"status": "ok", "rows": ROWS}),
    "json lines": "\n".join(map(json.dumps, ROWS)),
    "csv": "id,name\n" + "".join(f"{row['id']},{row['name']}\n" for row in ROWS),
    "log": "".join(f"2024-05-01 10:00:{row['id'] % 60:02} INFO loaded {row['name']}\n" for row in ROWS),
    "source": "".join(f"def get_{row['id']}():\n    return {row['name']!r}\n\n\n" for row in ROWS),
    "diff": "".join(f"--- a/{n}.py\n+++ b/{n}.py\n@@ -1 +1 @@\n-old\n+new {n}\n" for n in range(200)),
    "html": "<!doctype html><html><body>" + "".join(f"<p>Here is {row['name']}.</p>" for row in ROWS),
}


def count(text):
    return len(reference().encode_ordinary(text))


def shortened(text, max_tokens):
    return cut(text, CutRequest(max_tokens, count, "id: r", question="needle", arguments="{}"))


@pytest.mark.parametrize("kind", TEXTS)
def test_every_kind_fits_any_cap_and_names_its_source(kind):
    for max_tokens in (1, 2, 5, 13, 30, 70, 150, 400):
        short = shortened(TEXTS[kind], max_tokens)
        assert 0 < count(short) <= max_tokens
        assert max_tokens < 30 or "id: r" in short


@pytest.mark.parametrize("kind", TEXTS)
def test_a_text_that_fits_is_not_touched(kind):
    assert shortened(TEXTS[kind], count(TEXTS[kind])) == TEXTS[kind]


@pytest.mark.parametrize("character", ["👩‍👩‍👧", "🇩🇪", "👍🏽", "u\u0308", "東", "𠮷", "ü"])
def test_no_budget_splits_a_character_or_is_passed(character):
    text = character * 150
    for max_tokens in range(min(count(text), 260)):
        short = shortened(text, max_tokens)
        assert count(short) <= max_tokens
        assert short == "…" or all(not piece.replace(character, "") for piece in MARKER.split(short))


@given(
    st.lists(st.sampled_from(["a line\n", "needle ", "İß ", "\r\n", "word. ", "東京", "x" * 90]), max_size=400),
    st.integers(0, 300),
)
def test_any_text_fits(parts, max_tokens):
    assert count(shortened("".join(parts), max_tokens)) <= max_tokens


@pytest.mark.parametrize("max_tokens", [120, 300, 1000])
def test_json_stays_json_with_its_matches(max_tokens):
    short = shortened(TEXTS["json"], max_tokens)
    assert json.loads(short)["status"] == "ok"
    assert max_tokens < 300 or "needle" in short


def test_text_that_only_looks_like_json_keeps_its_lines():
    assert "[INFO] started" in shortened("[INFO] started\n" * 500, 100)


RETURNS = TEXTS["source"].replace("\n", "\r")


@pytest.mark.parametrize(
    "text",
    [
        "diff --git a/0.py b/0.py\r" + TEXTS["diff"].replace("\n", "\r") + "+needle\r",
        f"diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -0,0 +1 @@\n+{RETURNS}\n",
        f"#!/usr/bin/python\n{RETURNS}",
    ],
    ids=["diff", "diff of such a file", "source"],
)
def test_code_whose_lines_end_in_a_return_alone_keeps_its_matches(text):
    short = shortened(text, 300)
    assert "needle" in short
    assert count(short) > 150
    assert re.search(rf"\[characters \d+-\d+ of {len(text)} left out", short)
