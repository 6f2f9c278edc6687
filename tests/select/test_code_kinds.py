"""Source files, diffs and HTML are each cut in their own way, and claim nothing else."""

import difflib
import json
import re

import pytest

from assembler.select import cutting
from assembler.select.cutting import CutRequest
from assembler.select.kinds import diff, html, source
from assembler.select.lines import line_offset
from assembler.select.markup import readable_text

FUNCTIONS = {
    "python": "def step_N(x):\n    y = x + N\n    return y\n\n",
    "go": "func (s *Server) step_N(x int) int {\n\ty := x + N\n\treturn y\n}\n\n",
    "rust": "pub fn step_N(x: u8) -> u8 {\n    let y = x + N;\n    y\n}\n\n",
    "java": "    public int step_N(int x) {\n        return x + N;\n    }\n\n",
    "c": "static int\nstep_N(int x)\n{\n    return x + N;\n}\n\n",
    "typescript": "export const step_N = (x: number) => {\n  return x + N;\n};\n\n",
    "ruby": "def step_N(x)\n  y = x + N\nend\n\n",
}


def count(text):
    return (len(text) + 3) // 4


def request(max_tokens, question=""):
    return CutRequest(max_tokens, count, "id: m1", question)


def program(language="python"):
    return "".join(FUNCTIONS[language].replace("N", str(number)) for number in range(200))


def numbered(text, first, form="{:6}\t{}"):
    return "\n".join(form.format(number, line) for number, line in enumerate(text.splitlines(), first))


def patch(files=6):
    old = program().splitlines(keepends=True)
    new = [line.replace("0\n", "0 + 1\n") for line in old]
    paths = [f"pkg/mod{number}.py" for number in range(files)]
    return "".join(
        f"diff --git a/{path} b/{path}\n" + "".join(difflib.unified_diff(old, new, f"a/{path}", f"b/{path}"))
        for path in paths
    )


PAGE = (
    "<!DOCTYPE html><html><head><style>p { color: red }</style><script>track()</script></head><body>"
    + "".join(f"<p class='row'>Shelf {number} holds boxes.</p>" for number in range(400))
    + "<p>The ladder is in the cellar.</p></body></html>"
)
SAMPLES = {
    source: [program()],
    diff: [patch()],
    html: [PAGE],
    None: [
        json.dumps([{"id": number, "tags": ["a", "b"], "more": {"x": 1}} for number in range(200)], indent=2),
        "id\tname\n" + "".join(f"{number}\tbox\n" for number in range(1, 300)),
        "The ladder is in the cellar, for now.\n" * 200,
        f"# Guide\n```python\n{program()}```\n",
        f"____ test_steps ____\n{program()}E   assert 1 == 2\n",
        f"running tests\n{patch(1)}FAILED test_format\n1 failed\n",
        "".join(f"src/a.c:{number}:    x = f(y);\n" for number in range(300)),
    ],
}


@pytest.mark.parametrize("kind", [source, diff, html])
def test_a_kind_claims_only_its_own(kind):
    for owner, texts in SAMPLES.items():
        for text in texts:
            assert (kind.cut(text, request(400)) is not None) == (owner is kind), text[:80]


@pytest.mark.parametrize("kind", [source, diff, html])
def test_every_cap_holds(kind):
    for cap in [*range(1, 130, 3), 500, 1500]:
        assert count(kind.cut(SAMPLES[kind][0], request(cap)) or "") <= cap


@pytest.mark.parametrize("language", FUNCTIONS)
def test_source_is_one_stretch_at_what_was_asked_with_a_true_outline(language):
    lines = program(language).splitlines()
    short = source.cut(program(language), request(500, "Why is step_120 wrong?"))
    before, after = re.finditer(r"\[lines (\d+)-(\d+) of \d+ left out.*\]", short)
    stretch = short[before.end() + 1 : after.start() - 1]
    assert stretch == "\n".join(lines[int(before[2]) : int(after[1]) - 1])
    assert "step_120(" in stretch or "step_120 =" in stretch
    outline = re.findall(r"(?m)^(\d+): (.*)", short)
    assert outline
    assert all(lines[int(number) - 1].startswith(signature) for number, signature in outline)
    assert count(short) > 450


def test_source_is_read_from_the_start_when_nothing_in_it_was_asked_about():
    assert source.cut(program(), request(300, "Read src/step_120.py")).startswith("def step_0(")


@pytest.mark.parametrize("form", ["{:6}\t{}", "{}\t{}", "{:5}→{}", "{}: {}", "{} | {}"])
def test_markers_agree_with_the_numbers_shown(form):
    text = f"Here is the file:\n{numbered(program(), 400, form)}\nexit code: 3"
    short = source.cut(text, request(400, "Look at line 800"))
    lines = short.splitlines()
    before, after = [at for at, line in enumerate(lines) if line.startswith("[lines")]
    assert lines[before].startswith("[lines 400-789 ")
    assert lines[before + 1].lstrip().startswith("790")
    last = int(re.search(r"\d+", lines[after - 1])[0])
    assert lines[after].startswith(f"[lines {last + 1}-1199 ")
    assert short.endswith("exit code: 3")
    assert line_offset(text) == 398


def test_a_diff_keeps_every_name_whole_hunks_and_its_status():
    text = f"<returncode>1</returncode>\n<output>\n{patch()}</output>"
    short = diff.cut(text, request(700, "What changed in step_150?"))
    assert all(f"pkg/mod{number}.py +20 -20" in short for number in range(6))
    assert "<returncode>1</returncode>" in short
    assert "+    y = x + 150 + 1" in short
    hunks = re.findall(r"(?m)^@@.*\n(?:[ +-].*\n)+", short)
    assert hunks
    assert set(hunks) <= set(re.findall(r"(?m)^@@.*\n(?:[ +-].*\n)+", text))

    lines = text.split("\n")
    body = short.split("\n", 7)[7]
    gap = r"\[lines? (\d+)-?(\d+)? of \d+ left out\]"
    assert re.sub(gap, lambda match: "\n".join(lines[int(match[1]) - 1 : int(match[2] or match[1])]), body) == text


def test_many_files_are_named_by_folder():
    short = diff.cut(patch(80), request(400))
    assert all(f"mod{number}.py" in short for number in range(80))


def test_a_hunk_that_can_never_fit_is_begun_and_says_so():
    text = "".join(difflib.unified_diff([], program().splitlines(keepends=True), "/dev/null", "b/new.py"))
    assert re.search(r"(?s)\+def step_0.*\[The hunk above is not complete\]", diff.cut(text, request(300)))


def test_html_is_cut_as_its_text():
    short = cutting.cut(PAGE + "\nexit code: 0", request(200, "Where is the ladder?"))
    assert "The ladder is in the cellar." in short
    assert "id: m1#text" in short
    assert not re.search("<p|track|color", short)


def test_the_structure_of_html_stays_legible():
    page = "<h2>Fees</h2><ol start=3><li><p>Pay &amp; go</ol><table><tr><td>a<td><td>10<sup>3</sup></table>"
    assert readable_text(page) == "## Fees\n3. Pay & go\n| a |  | 10^{3} |"
    assert readable_text("<div>" * 5000 + "deep") == "deep"
