"""Prose keeps the whole sentences that answer, and its markers name exactly what went."""

import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assembler import Assembler
from assembler.select.cutting import CutRequest
from assembler.select.kinds import prose
from assembler.select.pages import part_of
from assembler.select.ranking import Index, lexical_rank
from tests.select.test_cutting import count
from tests.support.samples import sent, spec

MARKER = re.compile(r"\[(?:line|character)s? [^\]]* left out[^\]]*\]")
DAYS = [f"On day {n} the weather stayed calm and the crew mended the nets. " for n in range(200)]


def voyage(middle):
    return "".join([*DAYS[:100], middle, *DAYS[100:]])


def shortened(text, max_tokens, question="", arguments=""):
    return prose.cut(text, CutRequest(max_tokens, count, "id: r", question, arguments))


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("Who repaired the engines?", "Ada was repairing an engine."),
        ("Wer zahlt die Versicherung?", "Unsere Krankenversicherungen trägt der Reeder."),
        ("Çalışanlar nerede?", "Çalışanlarımızın hepsi limanda."),
        ("Ai la thuyen truong?", "Thuyền trưởng là bà Lan."),
        ("Где капитаны?", "Капитана видели в порту."),
        ("Πού είναι οι ναύτες;", "Τον ναύτη τον είδαν στο λιμάνι."),
        ("नाविकों ने क्या खाया?", "नाविक चावल खाते थे।"),
        ("أين السفينة؟", "وللسفينة مرسى قديم."),
        ("กัปตันอยู่ที่ไหน", "กัปตันเดินไปท่าเรือ"),
        ("船长在哪里", "老船长去了港口。"),
    ],
)
def test_the_answer_survives_in_another_form(question, answer):
    assert answer in shortened(voyage(f"\n{answer}\n"), 150, question)


def test_a_match_brings_its_neighbour():
    assert "It cost 40 crowns." in shortened(voyage("We bought a compass. It cost 40 crowns. "), 150, "compass price")


def test_with_no_match_the_start_and_the_end_fill_the_room():
    short = shortened(voyage(""), 400, "zebra")
    assert short.startswith(DAYS[0]) and short.endswith(DAYS[-1])
    assert len(MARKER.findall(short)) == 1 and count(short) >= 360


def test_a_result_keeps_its_ends_among_many_matches():
    short = shortened(f"Sailing.\n{voyage('')}\nExit status 3", 300, "weather", '{"topic": "nets"}')
    assert short.startswith("Sailing.") and short.endswith("Exit status 3")


def test_a_wrapped_sentence_stays_whole():
    text = textwrap.fill(voyage("The compass that we bought in the spring from a trader of the north never worked. "))
    kept = [piece.strip() for piece in MARKER.split(shortened(text, 150, "compass"))]
    assert all(piece[0].isupper() and piece.endswith(".") for piece in kept if piece)


def test_a_match_is_found_in_one_huge_line():
    text = "".join(DAYS) * 40 + "The compass broke. " + "".join(DAYS) * 40
    short = shortened(text, 300, "compasses")
    assert "The compass broke." in short
    assert restored(short, text) == text


def restored(short, text):
    """The cut, with each marker replaced by what its range holds."""
    whole = ""
    done = 0
    for marker in MARKER.finditer(short):
        whole += short[done : marker.start()]
        first = int(re.search(r"\d+", marker[0])[0])
        if marker[0].startswith("[character") and first > 1 and text[first - 2] != "\n":
            whole = whole.removesuffix("\n")
        whole += part_of(text, "r", marker[0]).text
        done = marker.end() + 1
    return whole + short[done:]


@given(
    st.lists(
        st.sampled_from(["a line\n", "needle ", "İß ", "\r\n", "\x0c", "Word. ", "東京", "x" * 90]),
        min_size=60,
        max_size=400,
    ),
    st.integers(40, 300),
)
def test_the_markers_ranges_and_what_stays_make_up_the_text(parts, max_tokens):
    text = "".join(parts)
    short = shortened(text, max_tokens, "needle")
    assert short is None or restored(short, text) == text


def test_the_callers_rank_chooses_a_documents_sentences():
    def rank(query, texts):
        return [-1.0 if "sextant" in text else -5.0 for text in texts]

    rules = spec(retrieved={"budget": 200, "content": [{"input": "texts"}]})
    inputs = {"task": "How did they navigate?", "texts": [voyage("A sextant was aboard. ")]}
    assert "sextant" in sent(Assembler(rules, rank=rank).assemble(inputs))
    assert "sextant" not in sent(Assembler(rules).assemble(inputs))


@pytest.mark.parametrize("query", ["die", "lying cities", "open file", "Ships", "a x"])
def test_an_index_for_one_query_scores_as_a_full_one_does(query):
    texts = ["dying of thirst", "The city lies low", "call openFile or file_open", "SHIPS and a ship", "x marks it"]
    assert lexical_rank(query, texts) == Index(texts).scores(query)


def test_an_index_for_one_query_finds_every_form_that_stemming_rewrites():
    texts = ["dying", "vying", "skies", "hoping", "happiness", "sensibility", "relational", "probabilities", "gently"]
    texts += ["urgency", "biologist", "read_er", "reader", "HTTPServer", "x86_64", "\ufb01les", "file", "Stra\u00dfe"]
    full = Index(texts)
    for query in texts:
        assert lexical_rank(query, texts) == full.scores(query)
        assert any(full.scores(query))
