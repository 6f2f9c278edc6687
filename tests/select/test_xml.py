"""XML keeps whole elements inside their parents' tags, and its markers name exactly what went."""

import re
from xml.etree import ElementTree

import pytest

from assembler.select.cutting import CutRequest
from assembler.select.kinds import xml
from assembler.select.pages import part_of
from tests.select.test_cutting import count
from tests.select.test_uncommon_results import USERS, cut

MARKER = re.compile(r"\[(?:line|character)s? [^\]]* left out(?:; id: messages\[2\])?\]")
USER = (
    '  <user id="{id}">\n    <name>{name}</name>\n    <status>{status}</status>\n    <seat>{seat}</seat>\n  </user>\n'
)
ELEMENTS = [USER.format(**user) for user in USERS]
DOCUMENT = f'<?xml version="1.0"?>\n<users site="north">\n{"".join(ELEMENTS)}</users>\n'
SHAPES = {
    "plain": DOCUMENT,
    "on one line": re.sub(r"\n *", "", DOCUMENT),
    "from Windows": DOCUMENT.replace("\n", "\r\n"),
    "wrapped": f"<returncode>0</returncode>\n<output>\n{DOCUMENT}</output>",
    "after a licence": DOCUMENT.replace("<users", f"<!-- {'You may copy this. ' * 200}-->\n<users"),
    "after a comment": DOCUMENT.replace("<users", "<!-- Do not <edit> this. -->\n<users"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_the_element_that_was_asked_about_and_the_unusual_one_stay_whole(shape):
    _, shown = cut(SHAPES[shape], question="Show user523", cap=400)
    root = ElementTree.fromstring(re.search(r"(?s)<users.*</users>", shown)[0])
    kept = {user.get("id"): [child.text for child in user] for user in root}
    assert root.get("site") == "north"
    assert kept["523"] == ["user523", "active", "1"]
    assert kept["311"] == ["user311", "locked", "5"]
    assert all(len(fields) == 3 for fields in kept.values())


@pytest.mark.parametrize("shape", SHAPES)
def test_the_markers_fetch_exactly_what_went(shape):
    text = SHAPES[shape]
    _, shown = cut(text, question="Show user523", cap=400)
    restored = MARKER.sub(lambda marker: part_of(text, "it", marker[0]).text, shown)
    assert restored != shown
    assert restored.replace("\n", "") == text.replace("\n", "")


def test_a_numbered_file_keeps_its_numbers():
    lines = [f"{number:6}\t{line}\n" for number, line in enumerate(DOCUMENT.splitlines(), 1)]
    _, shown = cut("The file:\n" + "".join(lines), question="Show user523", cap=500)
    start = 2 + 523 * 5
    assert f"-{start} of {len(lines)} left out]\n" + "".join(lines[start : start + 5]) in shown


def test_a_part_of_a_large_element_comes_with_what_names_it():
    def team(name, members):
        return f"<team>\n{''.join(members)}<name>{name}</name>\n</team>\n"

    text = f"<teams>\n{team('red', ELEMENTS[:350])}{team('blue', ELEMENTS[350:])}</teams>"
    _, shown = cut(text, question="Where is user523?", cap=400)
    (team,) = ElementTree.fromstring(shown).findall("team/user[@id='523']/..")
    assert team.findtext("name") == "blue"


def test_a_failure_with_a_long_trace_stays_under_its_test():
    cases = [f'<testcase name="test_{number}" time="0.01"/>\n' for number in range(600)]
    trace = "".join(f"at Cart.total(Cart.java:{line})\n" for line in range(200))
    cases[400] = f'<testcase name="test_400" time="0.01"><failure message="expected 12">{trace}</failure></testcase>\n'
    _, shown = cut(f"<testsuite>\n{''.join(cases)}</testsuite>", question="What went wrong?", cap=500)
    assert ElementTree.fromstring(shown).find("testcase[@name='test_400']/failure").get("message") == "expected 12"


def test_an_element_that_is_commented_out_never_reads_as_a_live_one():
    text = f"<users>\n{''.join(ELEMENTS[:500])}<!--\n{''.join(ELEMENTS[500:600])}-->\n</users>"
    _, shown = cut(text, question="Show user523", cap=500)
    assert "user523" in shown
    assert all(int(user.get("id")) < 500 for user in ElementTree.fromstring(shown))


def test_a_feed_is_not_taken_for_a_web_page():
    items = [f"<item>\n<link>/post/{n}</link>\n<guid>g{n}</guid>\n</item>\n" for n in range(500)]
    _, shown = cut(f'<?xml version="1.0"?>\n<rss>\n{"".join(items)}</rss>', question="Show g321")
    assert items[321] in shown


@pytest.mark.parametrize(
    "text",
    [
        "<output>\n" + "INFO handled a job\n" * 900 + "</output>",
        "<output>\n" + "INFO handled a job\n" * 900 + "<b>done</b>" * 20 + "</output>",
        DOCUMENT.replace("</seat>", "</chair>"),
        DOCUMENT[: len(DOCUMENT) // 2],
        "<a>" * 5000 + "</a>" * 5000,
    ],
    ids=["a log in tags", "a log with tags", "unpaired", "broken off", "too deep"],
)
def test_other_text_is_left_to_other_kinds(text):
    assert xml.cut(text, CutRequest(300, count, "id: x")) is None
