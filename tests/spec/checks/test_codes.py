"""Every diagnostic has an example, which marks with » where it must point."""

import re
from pathlib import Path

import pytest

from assembler.errors import ContextOverflowError, SpecError
from assembler.spec import check_spec, compile_spec
from assembler.spec.problems import ERRORS, WARNINGS

BIG = "Refunds need a receipt. " * 300
SYSTEM = "tiers:\n  system:\n    content:\n      - "
RULES = "tiers:\n  system:\n    constraints:\n      - "
SKILL = "tiers: {skills: {content: [file: s/SKILL.md]}}"
TOOLS = "tools: {file: t.json}\ntiers: {}"
TASK = "\ntiers: {task: {content: [input: q]}}"

# The code, words that the diagnostic must say, the spec without its usual first lines, and any other files.
EXAMPLES = [
    ("unreadable-file", "UTF-8", SYSTEM + "file: »p.md", {"p.md": "é".encode("utf-16")}),
    ("unreadable-file", "not a regular file", SYSTEM + "file: »d", {"d/p.md": "x"}),
    ("yaml-syntax", "not tabs", "tiers:\n»\tsystem: {}", {}),
    ("yaml-syntax", "quotes", SYSTEM + "template: {»{ q }}", {}),
    ("yaml-syntax", "quote", RULES + "»'Never closed\n", {}),
    ("yaml-syntax", "no-break space", "tiers:\n  task:\xa0{}\n  system»: {}", {}),
    ("duplicate-key", "twice", "tiers: {}\n»tiers: {}", {}),
    ("too-large", "nested", "tiers: " + "[" * 100 + "»[]" + "]" * 100, {}),
    ("cut-text", "#refunds", RULES + "Post in »#refunds first", {}),
    ("cut-text", "comma", "tiers: {system: {constraints: [Never refund over $1»,000 at once.]}}", {}),
    ("comma-in-text", "quotes", "tiers: {system: {constraints: [Never refund», unless approved.]}}", {}),
    ("comment-in-text", "quotes", RULES + "Start headings with »# and a space", {}),
    ("text-is-mapping", "quotes", RULES + "»Important: never guess", {}),
    ("unknown-key", "Did you mean `retrieved`", "tiers:\n  »retreived: {}", {}),
    ("unknown-key", "Did you mean `reserve_output`", "»max_tokens: 5\ntiers: {}", {}),
    ("unknown-key", "Did you mean `tiers`", "»teirs: {}", {}),
    ("unknown-key", "under `tiers.history`", "»keep_recent: 5\ntiers: {}", {}),
    ("unknown-key", "Did you mean `budget`", "extends: b.yaml", {"b.yaml": "tiers:\n  task:\n    »budgte: 5"}),
    ("missing-key", "`input`", "tiers:\n  »history: {keep_recent: 2}", {}),
    ("missing-key", "`every`", "tiers:\n  history: {input: m, strategy: »periodic}", {}),
    ("bad-value", "Did you mean `anthropic`", "api: »antropic\ntiers: {}", {}),
    ("bad-value", "30m", "cache: »1h\ntiers: {}", {}),
    ("bad-value", "regular expression", "tiers:\n  history: {input: m, pin: [»'(']}", {}),
    ("bad-value", "only warnings", "ignore: [»never-fits]\ntiers: {}", {}),
    ("unreadable-file", "NUL", SYSTEM + "file: »p.md", {"p.md": "Be brief.".encode("utf-16-le")}),
    ("missing-unit", "`25%` or `25k`", "tiers: {retrieved: {budget: »25}}", {}),
    ("missing-unit", "Write `32k`", "model: my-own\nwindow: »32\ntiers: {}", {}),
    ("bad-name", "environment", "model: »${MODEL}\nwindow:\ntiers: {}", {}),
    (
        "unclear-inherit",
        "`inherit: true` to keep that content and add this after it, or `inherit: false`",
        "extends: b.yaml\ntiers: {system: {»content: [text: Child]}}",
        {"b.yaml": SYSTEM + "text: Parent"},
    ),
    ("braces-in-text", ".j2", "tiers: {task: {content: [input: q, file: p.md]}}", {"p.md": "{{ x }}\n{{ »q }}"}),
    ("braces-in-text", ".j2", "tiers: {task: {content: [input: q, file: p.md]}}", {"p.md": "{{- »q.name -}}"}),
    (
        "braces-in-text",
        "never a template",
        "tiers: {task: {content: [input: q]}, skills: {content: [file: s/SKILL.md]}}",
        {"s/SKILL.md": "---\nname: s\ndescription: d\n---\nGreet {{ »q }}"},
    ),
    ("extends-cycle", "spec.yaml -> b.yaml -> spec.yaml", "extends: b.yaml", {"b.yaml": "extends: »spec.yaml"}),
    ("unknown-model", "Did you mean `claude-sonnet-4-5`", "model: »cluade-sonnet-4-5\nwindow:\ntiers: {}", {}),
    ("retiring-model", "was retired on 2026-11-30", "model: »claude-sonnet-4-5-20250929\ntiers: {}", {}),
    ("retiring-model", "retires on 2027-01-14", "model: »gpt-4o\ntiers: {}", {}),
    ("unfamiliar-model", "Did you mean `gpt-4o`", "model: »gtp-4o\ntiers: {}", {}),
    ("unknown-tokenizer", "Did you mean `o200k_base`", "tokenizer: »o200k\ntiers: {}", {}),
    ("reserved-request-key", "reserve_output", "request: {»max_tokens: 5}\ntiers: {}", {}),
    ("reserved-request-key", "`tools`", "api: gemini\nrequest: {config: {»tools: []}}\ntiers: {}", {}),
    ("bad-entry", "one source", SYSTEM + "text: a\n        »template: b", {}),
    ("bad-entry", "no source", SYSTEM + "»id: a", {}),
    ("bad-entry", "always sent whole", SYSTEM + "{text: a, »cite: true}", {}),
    ("bad-entry", "`input`", SYSTEM + "{text: a, »each: b}", {}),
    ("bad-entry", "collide", "tiers: {skills: {content: [memory: »'{{ a }}-{{ b }}.md']}}", {}),
    ("duplicate-id", "`a`", SYSTEM + "{text: x, id: a}\n      - {text: y, id: »a}", {}),
    ("missing-file", "Did you mean `policy.md`", SYSTEM + "file: »polcy.md", {"policy.md": "x"}),
    ("empty-glob", "no file", SYSTEM + "file: »d/*.txt", {"d/p.md": "x"}),
    ("bad-template", "not valid Jinja", SYSTEM + "file: t.j2", {"t.j2": "one\ntwo\n»{% if %}\n"}),
    ("bad-template", "Did you mean `upper`", SYSTEM + "template: |\n          uper\n          {{ q | »uper }}", {}),
    ("bad-template", "no braces", SYSTEM + "{text: a, when: »'{{ q }}'}", {}),
    ("bad-template", "division by zero", SYSTEM + "template: »'{{ 1 / 0 }}'", {}),
    ("bad-skill", "never ends", SKILL, {"s/SKILL.md": "»---\nname: s\nBody"}),
    ("incomplete-skill", "`description`", SKILL, {"s/SKILL.md": "»---\nname: s\n---\nBody"}),
    ("bad-tool", "'look up'", TOOLS, {"t.json": '[{"name": "ok"},\n {"name": "»look up"}]'}),
    ("bad-tool", "required", TOOLS, {"t.json": '[{"name": "»a", "inputSchema": {"required": "x"}}]'}),
    ("bad-tool", "Two different", TOOLS, {"t.json": '[{"name": "a"},\n {"name": "»a", "description": "b"}]'}),
    ("bad-tool", "memory", "tools: {»remember: true}\ntiers: {}", {}),
    ("bad-input", "Did you mean `string`", "inputs: {q: {type: »str}}" + TASK, {}),
    ("bad-input", "breaks its own schema", "inputs: {q: {type: integer, default: »many}}" + TASK, {}),
    ("bad-input", "nothing is downloaded", "inputs: {q: {$ref: »other.json}}" + TASK, {}),
    ("bad-input", "max_tokens", "inputs: {q: {max_tokens: 2, default: »one two three four}}" + TASK, {}),
    ("unknown-schema-keyword", "Did you mean `max_tokens`", "inputs: {q: {»maxtokens: 5}}" + TASK, {}),
    ("ambiguous-default", "true or false", "inputs: {q: {default: »no}}" + TASK, {}),
    (
        "misspelt-input",
        "Did you mean `ticket`",
        "inputs: {ticket: {}}\n" + SYSTEM + "file: t.j2",
        {"t.j2": "tiket\n{{ »tiket }}"},
    ),
    ("undeclared-input", "`user`", "inputs: {q: {}}\n" + SYSTEM + "template: '{{ q }} {{ »user }}'", {}),
    ("unused-input", "`q`", "inputs:\n  »q:\ntiers: {}", {}),
    ("repeated-instruction", "twice", RULES + "»never guess\n    content: [text: Never guess.]", {}),
    (
        "repeated-instruction",
        "twice",
        RULES + "»Never refund more than the order's total.\n    content: [file: p.md]",
        {"p.md": "# Policy\n- Never refund more than the order's total\n"},
    ),
    ("braces-in-text", "`template:`", SYSTEM + "text: Hello {{ »user }}", {}),
    ("never-fits", "p.md", "tiers:\n  system: {budget: 100, content: [file: »p.md]}", {"p.md": BIG}),
    ("never-fits", "Protected", "tiers: {background: {content: [{file: »p.md, pin: true}]}}", {"p.md": BIG * 5}),
    ("never-fits", "tool list", "tools: {file: »t.json, budget: 1 token}\ntiers: {}", {"t.json": '[{"name": "look"}]'}),
    ("may-overflow", "`q`", "inputs: {q: {»max_tokens: 9k}}" + TASK, {}),
    ("no-room", "no room", "reserve_output: »8000\ntiers: {}", {}),
    ("no-room", "margin", "margin: »100%\ntiers: {}", {}),
    ("bad-reserve", "thinking", "reserve_output: »1024\nrequest: {thinking: {budget_tokens: 1024}}\ntiers: {}", {}),
    ("small-reserve", "return nothing", "model: gpt-6-sol\nwindow: »32k\ntiers: {}", {}),
    ("bad-reserve", "16,384", "window: 100k\nreserve_output: »20k\ntiers: {}", {}),
    ("floor-over-ceiling", "2,400", "tiers: {skills: {budget: {min: »30%, max: 20%}}}", {}),
    ("floors-too-high", "floors", "tiers: {skills: {budget: {min: 40%}}, retrieved: {budget: {min: »50%}}}", {}),
    ("window-too-large", "128,000", "window: »200k\ntiers: {}", {}),
    ("never-included", "p.md", "tiers: {background: {budget: 500, content: [file: »p.md]}}", {"p.md": BIG}),
    ("volatile-prefix", "`now`", "cache: true\n" + SYSTEM + "template: For now it is {{ »now }}", {}),
    ("volatile-prefix", "`meta.requestId`", "cache: true\n" + SYSTEM + "template: Id {{ »meta.requestId }}", {}),
    ("short-prefix", "1,024", "»cache: true\n" + SYSTEM + "text: Be brief.", {}),
    (
        "unbounded-retrieved",
        "budget",
        "cache: true\ntiers: {»retrieved: {content: [input: d]}, history: {input: m}}",
        {},
    ),
    ("no-fetch-tool", "capped", "»tools: {input: t}\ntiers: {history: {input: m}}", {}),
]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes a spec and its files, and returns the place that » marks."""
    monkeypatch.chdir(tmp_path)

    def write(body, files=None):
        usual = ("version: 1\n", "model: azure/gpt-4o\n", "window: 8000\n", "cache: false\n")
        head = "".join(line for line in usual if not re.search(f"^»?{line.partition(' ')[0]}", body, re.MULTILINE))
        marked = None
        for name, text in {"spec.yaml": head + body, **(files or {})}.items():
            if isinstance(text, str) and "»" in text:
                lines = text.partition("»")[0].split("\n")
                marked = f"{name}:{len(lines)}:{len(lines[-1]) + 1}"
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(text.replace("»", "").encode() if isinstance(text, str) else text)
        return marked

    return write


@pytest.mark.parametrize(("code", "said", "body", "files"), EXAMPLES, ids=[example[0] for example in EXAMPLES])
def test_an_example_gives_just_its_diagnostic_at_its_place(project, code, said, body, files):
    place = project(body, files)
    if code in ERRORS:
        with pytest.raises(SpecError) as caught:
            compile_spec("spec.yaml")
        found = caught.value.diagnostics
        assert isinstance(caught.value, ContextOverflowError) == (code == "never-fits")
    else:
        found = compile_spec("spec.yaml").warnings
        assert compile_spec("spec.yaml", ignore=[code]).warnings == ()
    assert [(d.code, str(d.location)) for d in found] == [(code, place)]
    assert said in f"{found[0].message} {found[0].fix}"
    assert found[0].fix and found[0].location.source


def test_every_code_has_an_example_and_a_line_in_the_docs():
    page = (Path(__file__).parents[3] / "docs" / "validation.md").read_text(encoding="utf-8")
    errors, warnings = (
        set(re.findall(r"^\| `([a-z-]+)` \|", page.split(f"## {heading}\n")[1].split("\n#")[0], re.MULTILINE))
        for heading in ("Errors", "Warnings")
    )
    assert (errors, warnings) == (ERRORS, WARNINGS)
    assert {example[0] for example in EXAMPLES} == ERRORS | WARNINGS


def test_one_run_reports_every_problem(project):
    content = "[file: gone.md, template: '{% if %}', file: p.md]"
    project(f"threshold: 80\ncolour: red\ntiers:\n  system: {{budget: 50 tokens, content: {content}}}", {"p.md": BIG})
    codes = {d.code for d in check_spec("spec.yaml").diagnostics}
    assert codes == {"bad-value", "unknown-key", "missing-file", "bad-template", "never-fits"}


@pytest.mark.parametrize(
    "body",
    [
        "cache: true\ntiers: {task: {position: last, content: [template: '{{ now }}']}, history: {input: m}}",
        "cache: true\n" + SYSTEM + "template: '{{ today }} {{ time_zone }} {{ user_id }}'",
        "tools: {input: t, fetch: false}\ntiers: {history: {input: m}}",
        "inputs: {q: {max_tokens: 500}}\ntiers: {task: {budget: 500, content: [input: q]}}",
        "tiers: {history: {input: m, budget: 100}, skills: {budget: {min: 85%}}}",
        "tiers: {background: {budget: 500, content: [{file: p.md, cite: true}]}}",
        "model: my-own-model\ntiers:\n  system:\n  task: {}",
    ],
)
def test_a_sound_spec_gets_no_warning(project, body):
    project(body, {"p.md": BIG})
    assert compile_spec("spec.yaml").warnings == ()


def test_every_public_tool_list_with_legal_names_is_sound(project, shared):
    project("window: 128k\ntiers: {}")
    lists = [path for path in (shared / "tools").glob("*.json") if path.name != "MANIFEST.json"]
    assert len(lists) == 5
    for path in lists:
        found = check_spec("spec.yaml", {"tools": {"file": path}}).diagnostics
        others = [d for d in found if "has no name that" not in d.message]
        if path.name == "bfcl-multi-turn.json":
            assert "has 130 tools, and the API takes 128" in others.pop().fix
        assert others == []
