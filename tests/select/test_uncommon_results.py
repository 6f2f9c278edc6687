"""Tool results in less common shapes, cut and fetched as a user would."""

import json
import re

import pytest

from assembler import assemble
from tests.support.samples import prose

USERS = [{"id": n, "name": f"user{n}", "status": "locked" if n == 311 else "active", "seat": n % 9} for n in range(700)]


def cut(text, *, question, cap=300):
    call = {"id": "c1", "type": "function", "function": {"name": "run", "arguments": "{}"}}
    messages = [
        {"role": "user", "content": question},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": text},
    ]
    tiers = {"history": {"input": "messages", "tool_results": {"cap": cap}}}
    spec = {"version": 1, "model": "gpt-4o", "window": 128_000, "reserve_output": 500, "tiers": tiers}
    context = assemble(spec, {"messages": messages})
    return context, context.request["messages"][-1]["content"]


@pytest.mark.parametrize("cap", [200, 300, 2000])
def test_a_long_error_line_is_shortened_to_fit_the_cap(cap):
    lines = [f"ok {n}" for n in range(2000)]
    lines[900] = "ERROR " + "x=1 " * 5000 + "cause: disk full"
    _, shown = cut("\n".join(lines), question="What happened?", cap=cap)
    assert re.search(r"ERROR .*characters left out.*cause: disk full", shown)


def test_a_yaml_field_comes_with_the_rest_of_its_item():
    items = ["- id: {id}\n  name: {name}\n  status: {status}\n  seat: {seat}\n".format(**user) for user in USERS]
    _, shown = cut("users:\n" + "".join(items), question="Show user523", cap=400)
    assert items[523] in shown
    assert items[311] in shown


def test_python_values_are_cut_and_fetched_as_records():
    users = [user | {"note": 'it\'s "None"\n', "boss": None, "paid": True} for user in USERS]
    context, shown = cut(str(users), question="Show user523", cap=500)
    note, body = shown.split("\n")
    assert "shown as JSON" in note
    assert users[523] in json.loads(body)
    assert users[311] in json.loads(body)
    fetched = context.fetch("messages[2]", range="items 401-402")
    assert json.loads(fetched.split("\n")[0]) == users[400:402]


def test_a_numbered_part_of_a_log_keeps_its_failure_and_its_numbers():
    lines = [f"2024-01-01 10:00:00 INFO handled job {n}" for n in range(800)]
    lines[400] = "2024-01-01 10:00:00 ERROR disk full"
    context, shown = cut("\n".join(f"{n}\t{line}" for n, line in enumerate(lines, 500)), question="What happened?")
    assert f"900\t{lines[400]}" in shown
    gaps = re.findall(r"(?m)^(\d+)\t.*\n(\[lines (\d+)-\d+ of the 500-1299 read.*)", shown)
    assert gaps
    for above, marker, first in gaps:
        assert int(first) == int(above) + 1
        assert context.fetch("messages[2]", range=marker).startswith(f"{first}\t")


@pytest.mark.parametrize("wrapper", ["{}", "<path>users.csv</path>\n<content>\n{}\n</content>", "The file has:\n{}\n"])
@pytest.mark.parametrize("numbered", ["{:6}\t{}", "{}: {}", "{:>4}\u2192{}", "{} | {}"])
def test_a_numbered_table_keeps_its_header_its_numbers_and_the_row_that_was_asked_about(wrapper, numbered):
    rows = ["id,name,status,seat", *("{id},{name},{status},{seat}".format(**user) for user in USERS)]
    lines = [numbered.format(number, row) for number, row in enumerate(rows, 1)]
    context, shown = cut(wrapper.format("\n".join(lines)), question="Show user523")
    assert {lines[0], lines[312], lines[524]} <= set(shown.splitlines())
    marker = "[lines 526-700 of 701 left out]"
    assert f"{lines[524]}\n{marker}\n{lines[700]}" in shown
    assert context.fetch("messages[2]", range=marker).startswith(lines[525])


@pytest.mark.parametrize("wanted", [120, 345, 519, 699])
def test_a_numbered_part_of_a_table_with_no_header_keeps_the_row_that_was_asked_about(wanted):
    lines = ["{number}\t{id},{name},{status},{seat}".format(number=user["id"] + 2, **user) for user in USERS]
    _, shown = cut("<content>\n" + "\n".join(lines[100:]) + "\n</content>", question=f"Show user{wanted}")
    assert lines[wanted] in shown.splitlines()


@pytest.mark.parametrize("words", [2000, 40_000])
@pytest.mark.parametrize("error", ["ERROR: db-7 is down", "[FATAL] db-7 is down", "socket.TimeoutError: db-7 is down"])
def test_an_error_amid_prose_is_kept(error, words):
    text = "\n".join([prose(words, 1), error, prose(words, 2)])
    _, shown = cut(text, question="How did it go?")
    assert error in shown
