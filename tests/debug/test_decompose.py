import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from langchain_core.documents import Document

from assembler import ContextOverflowError, InputError, assemble, decompose
from assembler.assembly import Assembler
from tests.support.samples import prose, sent, spec

FIXED = {"system": prose(100, "system"), "skills": [prose(150, "skill")]}


def check(compiled, sets):
    for inputs in sets:
        context = assemble(compiled, inputs)
        assert context.shed == () and not context.over_threshold
        assert FIXED["system"] in sent(context) and FIXED["skills"][0] in sent(context)


def test_the_overflow_error_points_to_it_and_a_text_splits_at_its_headings():
    text = "".join(f"## Part {n}\n\n{prose(120, n)}\n\n{prose(120, -n)}\n" for n in range(1, 21))
    with pytest.raises(ContextOverflowError, match=r"decompose.*over='task'"):
        assemble(spec(2000), FIXED | {"task": text})
    sets = decompose(spec(2000), FIXED | {"task": text}, over="task")
    check(spec(2000), sets)
    assert "".join(inputs["task"] for inputs in sets) == text
    assert all(inputs["task"].startswith("## Part") for inputs in sets)
    assert len(sets) == 5  # four parts fit a call


def test_a_list_keeps_its_order_and_an_oversized_element_is_split():
    documents = [{"id": f"d{n}", "text": prose(3000 if n == 7 else 100, n)} for n in range(30)]
    sets = decompose(spec(2000), FIXED | {"task": "Sum up.", "retrieved": documents}, over="retrieved")
    check(spec(2000), sets)
    pieces = [document for inputs in sets for document in inputs["retrieved"]]
    assert "".join(each["text"] for each in pieces) == "".join(each["text"] for each in documents)
    assert len(sets) <= 8


@given(st.lists(st.sampled_from(["word ", "字", "👩‍🔬", "\n\n", ". ", "x" * 50, " " * 40]), min_size=1, max_size=9))
@settings(max_examples=20)
def test_no_text_loses_a_piece(parts):
    text = "Read. " + "".join(parts) * 150
    sets = decompose(spec(700), FIXED | {"task": text}, over="task")
    assert "".join(inputs["task"] for inputs in sets) == text
    check(spec(700), sets)


def test_what_fits_stays_whole_and_what_never_can_says_so():
    assert decompose(spec(), {"task": "Go."}, over="task") == [{"task": "Go."}]
    with pytest.raises(ContextOverflowError, match="cannot be split any further"):
        decompose(spec(300), {"system": prose(400), "task": prose(400)}, over="task")
    with pytest.raises(InputError, match="Choose one of"):
        decompose(spec(), {}, over="tsak")


def test_a_scored_langchain_document_is_split_into_more_of_the_same():
    text = prose(4000)
    sets = decompose(spec(2000), FIXED | {"retrieved": [(Document(text, id="d"), 0.5)]}, over="retrieved")
    check(spec(2000), sets)
    assert "".join(document.page_content for inputs in sets for document, _ in inputs["retrieved"]) == text


def test_the_error_does_not_blame_a_small_input_for_the_specs_own_text():
    task = {"content": [{"template": f"{{% if long %}}{prose(5000)}{{% endif %}}"}]}
    with pytest.raises(ContextOverflowError, match=r"make task\[0\] smaller"):
        assemble(spec(task=task), {"long": True})


def test_an_assembler_stands_in_for_its_spec():
    source = spec(1000)
    inputs = {"task": prose(3000)}
    sets = decompose(Assembler(source), inputs, over="task")
    assert len(sets) > 1
    assert sets == decompose(source, inputs, over="task")
