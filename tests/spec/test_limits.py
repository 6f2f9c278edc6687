"""Past a stated limit comes a clear refusal, in a process that has little memory and little time."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

resource = pytest.importorskip("resource")

HEAD = "version: 1\nmodel: azure/gpt-4o\ntiers: {}\n"
TEMPLATES = [
    "{{ 'a' * 10**10 }}",
    "{{ [s] * 10**9 }}",
    "{{ 9 ** (9 ** 9) }}",
    "{{ s | center(10**10) }}",
    "{{ s.zfill(10**10) }}",
    "{{ s | replace('a', s) }}",
    "{{ s.replace('', s) }}",
    "{{ s.join(s) }}",
    "{{ s | join(s) }}",
    "{{ s | wordwrap(1, wrapstring=s) }}",
    "{{ s | list | join('\n') | indent(s) }}",
    "{{ '%9999999999s' % s }}",
    "{{ '%*s' % (10**10, s) }}",
    "{{ '{:{}}'.format(s, 10**10) }}",
    "{{ ('{0}' * 99999).format(s) }}",
    "{{ s | slice(10**10) | list }}",
    "{{ s | batch(10**10, 'x') | list }}",
    "{{ [[1]] | tojson(10**10) }}",
    "{{ 1 | round(10**9, 'ceil') }}",
    "{{ " + " ~ ".join(["(s * 300)"] * 50) + " }}",
    "{% for a in s %}{% for b in s %}{% endfor %}{% endfor %}",
    "{% for a in s %}{{ s }}{% endfor %}",
    "{% set t %}{% for a in s %}" + "x" * 100_000 + "{% endfor %}{% endset %}",
    "{% set n = namespace(v=s) %}{% for a in s %}{% set n.v = n.v ~ n.v %}{% endfor %}",
    "{% set n = namespace(v=1) %}{% for a in s %}{% set n.v = [n.v, n.v] %}{% endfor %}{{ n.v }}",
    "{% macro m(n) %}{% if n %}{{ m(n - 1) }}{{ m(n - 1) }}{% endif %}{% endmacro %}{{ m(60) }}",
    "{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}",
]
SCRIPT = """
import json, sys
from assembler.spec import compile_spec
from assembler.errors import InputError, SpecError
from assembler.sources.templates import render
for kind, text in json.load(sys.stdin):
    try:
        compile_spec(text) if kind == "spec" else render(text, {"s": "a" * 200_000})
        print("accepted")
    except SpecError as error:
        print(error.diagnostics[0].code)
    except InputError as error:
        print(type(error.__cause__).__name__)
"""


def outcomes(cases):
    def confine():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    root = Path(__file__).parents[2]
    command = [sys.executable, "-c", SCRIPT]
    run = subprocess.run(command, input=json.dumps(cases), text=True, capture_output=True, preexec_fn=confine, cwd=root)
    assert run.returncode == 0, run.stdout + run.stderr
    return run.stdout.split()


def test_a_spec_past_a_limit_is_refused(tmp_path):
    laughs = "".join(f"  a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(30))
    tower = "".join(f"  a{n + 1}: &a{n + 1} {'[' * 50}*a{n}{']' * 50}\n" for n in range(30))
    texts = {
        "size": HEAD + "#" * 2_000_001,
        "nesting": HEAD + "request: " + "[" * 500_000,
        "aliases": f"{HEAD}request:\n  a0: &a0 x\n{laughs}",
        "aliased-text": f"{HEAD}request:\n  a0: &a0 {'x' * 1_000_000}\n{laughs}",
        "aliased-depth": f"{HEAD}request:\n  a0: &a0 x\n{tower}",
        "included": "version: 1\nmodel: azure/gpt-4o\ntiers: {system: {content: [file: huge.md]}}",
        "chain0": "extends: [chain1, chain1]",
    }
    for name, text in (texts | {f"chain{n}": f"extends: [chain{n + 1}, chain{n + 1}]" for n in range(1, 40)}).items():
        (tmp_path / name).write_text(text)
    with (tmp_path / "huge.md").open("wb") as file:
        file.truncate(5 << 30)
    assert outcomes([("spec", str(tmp_path / name)) for name in texts]) == ["too-large"] * len(texts)


def test_a_template_past_a_limit_is_refused():
    results = dict(zip(TEMPLATES, outcomes([("template", source) for source in TEMPLATES]), strict=True))
    assert {source[:80]: got for source, got in results.items() if got not in ("SecurityError", "TemplateError")} == {}
