"""Slips that would give a valid but ruined request are errors, and their sensible neighbours are not."""

import pytest

from assembler.spec import check_spec, compile_spec

BASE = {"version": 1, "model": "azure/gpt-4o", "window": "32k", "cache": False, "tiers": {}}
SIZE_KEYS = [
    "reserve_output",
    "margin",
    "tools.budget",
    "tiers.retrieved.budget",
    "tiers.skills.budget.min",
    "tiers.skills.budget.max",
    "tiers.history.summary",
    "tiers.history.tool_results.cap",
    "tiers.history.tool_results.caps.read",
    "tiers.history.tool_results.budget",
]


def errors(key, value):
    for part in reversed(key.split(".")):
        value = {part: value}
    report = check_spec(BASE | {"tiers": {"history": {"input": "m"}}}, value)
    return [problem.code for problem in report.diagnostics if problem.severity == "error"]


@pytest.mark.parametrize("key", SIZE_KEYS)
def test_a_tiny_size_needs_a_unit(key):
    for size in (25, "25", 4):
        assert errors(key, size) == ["missing-unit"]
    for size in ("25 tokens", "25%", "4k", "4k tokens", 100, 200):
        assert errors(key, size) == []


def test_tokens_means_tokens():
    spec = compile_spec(BASE, window="200 tokens", tiers={"skills": {"budget": "25 tokens"}})
    assert (spec.window, spec.tiers["skills"].budget.ceiling) == (200, 25)
    for size in ("0.5 tokens", "5% tokens", "32.000 tokens"):
        assert errors("tiers.skills.budget", size) == ["bad-value"]


@pytest.mark.parametrize(
    ("key", "size"), [("margin", 0), ("tiers.skills.budget", 0), ("inputs.m.max_tokens", 20), ("window", 512)]
)
def test_a_sensible_small_size_needs_no_unit(key, size):
    assert errors(key, size) == []


@pytest.mark.parametrize(
    ("model", "window"), [("azure/gpt-4o", 32), ("azure/gpt-4o", 200), ("gpt-5.2", 400), ("my-own", 128)]
)
def test_a_window_that_lost_its_k_is_refused(model, window):
    report = check_spec(BASE, {"model": model, "window": window})
    assert [problem.code for problem in report.diagnostics] == ["missing-unit"]


@pytest.mark.parametrize(
    "name",
    [
        *("\u201cgpt-4o\u201d", "\u2018gpt-4o\u2019", "`gpt-4o`", '"gpt-4o"'),
        *("${MODEL}", "${MODEL:-gpt-4o}", "$model", "%MODEL%", "os.environ/MODEL", "{{ model }}", "<your-model>"),
        *("gpt\u20114o", "gpt-4o\u200b", "gpt-4o\n", "gpt-4o ", "gpt-4o,"),
    ],
)
def test_a_mangled_model_name_is_refused(name):
    assert errors("model", name) == ["bad-name"]


@pytest.mark.parametrize(
    "name",
    ["ft:gpt-4o:acme::x1", "us.anthropic.claude-sonnet-4-5-v1:0", "claude-sonnet-4-5@20250929", "/m/My 模型.gguf"],
)
def test_an_unusual_model_name_is_sent_as_written(name):
    assert compile_spec(BASE, model=name).model.name == name


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("log", "${LOGS}/shed.jsonl"),
        ("log.path", "$HOME/shed.jsonl"),
        ("tokenizer", "hf:${REPO}"),
        ("tiers.skills.content", [{"memory": "notes/${USER}.md"}]),
        ("tiers.history.tool_results.exempt", ["\u201cplan\u201d"]),
    ],
)
def test_other_names_that_would_fail_in_silence_are_refused(key, value):
    assert errors(key, value) == ["bad-name"]


@pytest.mark.parametrize(
    "data", ["Hi".encode("utf-16-be"), "Hi".encode("utf-32-le"), b"Hi\n" + "yo".encode("utf-16-le")]
)
@pytest.mark.parametrize("name", ["p.md", "p.j2", "SKILL.md"])
def test_a_file_with_nul_bytes_is_refused(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert errors("tiers.skills.content", [{"file": tmp_path / name}]) == ["unreadable-file"]


def from_yaml(tmp_path, text):
    path = tmp_path / "a.yaml"
    path.write_text(f"version: 1\nmodel: azure/gpt-4o\n{text}\n", encoding="utf-8")
    return check_spec(path)


@pytest.mark.parametrize(("word", "is_on"), [("Off", False), ("NO", False), ("Yes", True), ("ON", True)])
def test_a_switch_that_may_also_be_text_is_read_in_any_case(tmp_path, word, is_on):
    spec = from_yaml(tmp_path, f"cache: {word}\ntiers: {{history: {{input: m, recall: {word}}}}}").spec()
    assert spec.cache is is_on
    assert (spec.history.recall != 0) is is_on


@pytest.mark.parametrize(
    ("key", "blames_quotes"),
    [('keep_recent: "4"', True), ('recall: "false"', True), ('keep_recent: "0"', False), ("keep_recent: four", False)],
)
def test_quotes_are_blamed_when_they_are_the_cause(tmp_path, key, blames_quotes):
    (problem,) = from_yaml(tmp_path, f"tiers: {{history: {{input: m, {key}}}}}").diagnostics
    assert ("Remove the quotes" in problem.fix) is blames_quotes


def test_a_markdown_fence_is_named(tmp_path):
    path = tmp_path / "a.yaml"
    path.write_text("```yaml\nversion: 1\n```\n")
    (problem,) = check_spec(path).diagnostics
    assert "backticks" in problem.fix


@pytest.mark.parametrize("names", ["look refund", "look; refund", "look,refund"])
def test_tools_that_are_always_sent_need_commas_between_them(names):
    assert errors("tools", {"input": "tools", "search": True, "always": [names]}) == ["bad-name"]
    assert errors("tools", {"input": "tools", "search": True, "always": ["look", "shop.refund"]}) == []


@pytest.mark.parametrize(("query", "codes"), [("ask", ["bad-template"]), ("{{ ask }}", []), ("refunds", [])])
def test_a_query_is_not_the_bare_name_of_an_input(query, codes):
    assert errors("tiers", {"task": {"content": [{"input": "ask"}]}, "retrieved": {"query": query}}) == codes
