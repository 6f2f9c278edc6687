"""The fit proof, held to what `assemble` really does."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assembler import ContextOverflowError, SpecError, assemble, compile_spec
from assembler.spec import check_spec
from assembler.tokens import counter_for
from assembler.values.text import as_text

MODELS = [
    ("gpt-4o", None),
    ("gpt-4", None),
    ("gpt-5", "openai-responses"),
    ("claude-sonnet-4-5", None),
    ("gemini-2.5-flash", None),
    ("own", None),
]
SHORT = {"type": "string", "maxLength": 3}
INPUTS = {
    "a": {"type": "string", "max_tokens": 40},
    "b": {"max_tokens": 25},
    "flag": {"type": "boolean"},
    "user": {"type": "object", "properties": {"name": SHORT, "plan": {"enum": ["free", "pro plus"]}}},
    "tags": {"type": "array", "maxItems": 3, "items": SHORT},
}
BOUNDED = [
    "{{ a }}",
    "{{ b }}",
    "{{ a }}{{ a }}",
    "{{ a | trim }}",
    "{{ a ~ b }}",
    "{{ b or a }}",
    "{{ a | default(b, true) }}",
    "{{ a if flag else b }}",
    "{{ user.name }}{{ user['plan'] }}",
    "{% if flag %}{{ a }} and so on{% elif b %}{{ b }}{{ b }}{% else %}no{% endif %}",
    "{% for tag in tags %}{{ loop.index }}{{ tag }}{{ a }}{% else %}{{ b }}{% endfor %}",
    "{% for a in tags %}{{ a }}{% endfor %}{{ a }}",
]
# Chosen to split badly at a join.
BITS = [
    "a",
    "A",
    "é",
    "ing",
    " ",
    "\n",
    "\t",
    "1",
    "'s",
    "=-",
    ".",
    "_",
    '"',
    "\\",
    "ṡ",
    "中",
    "ગ",
    "ᎣᏏ",
    "\U0010fffd",
    "😀",
]
texts = st.lists(st.sampled_from(BITS), max_size=5).map("".join)
templates = st.lists(st.sampled_from(BOUNDED) | texts, min_size=1, max_size=4).map("".join)
sources = (
    st.builds(dict, template=templates)
    | st.builds(dict, text=texts)
    | st.sampled_from([{"input": "a"}, {"input": "b"}, {"input": "tags", "each": "{{ item }}: {{ b }}"}])
)
entries = st.lists(st.builds(dict.__or__, sources, st.sampled_from([{}, {}, {"when": "flag"}])), max_size=3)


def spec_of(template, **keys):
    tiers = {"task": {"content": [{"template": template}]}}
    return {"version": 1, "model": "azure/gpt-4o", "window": 4000, "inputs": INPUTS, "tiers": tiers} | keys


@st.composite
def specs(draw):
    model, api = draw(st.sampled_from(MODELS))
    tiers = {
        "system": {"content": draw(entries), "constraints": draw(st.sampled_from([[], ["Be brief."]]))},
        "task": {"content": [*draw(entries), {"text": "Go."}]},
        "background": {"content": [{"text": "Kept. " * 9, "pin": draw(st.booleans())}, {"text": "Spare. " * 50}]},
    }
    keys = {"model": model, "api": api, "tiers": tiers, "tools": {"fetch": draw(st.booleans())}}
    return spec_of("", window=8000, reserve_output=100, margin=0, **keys)


def fullest(draw, spec):
    """Inputs that use all that their bounds allow."""
    count = counter_for(spec.tokenizer, spec.model)

    def grown(most, wrap=str):
        unit, text = draw(texts), ""
        while unit and len(text) < 600 and count(as_text(wrap(text + unit))) <= most:
            text += unit
        return wrap(text)

    short = texts.map(lambda text: text[:3])
    return {
        "a": grown(40),
        "b": grown(25, draw(st.sampled_from([str, lambda text: {"k": [text]}]))),
        "flag": draw(st.booleans()),
        "user": {"name": draw(short), "plan": "pro plus"},
        "tags": draw(st.lists(short, max_size=3)),
    }


@settings(max_examples=150)
@given(specs(), st.data())
def test_no_allowed_input_breaks_a_proof_even_with_no_headroom(mapping, data):
    fit = check_spec(mapping).fit
    assert fit.verdict == "fits"
    tight = check_spec(mapping, {"window": f"{fit.most + 100} tokens"})
    assert (tight.fit.verdict, tight.fit.headroom) == ("fits", 0)
    assert assemble(tight.spec(), fullest(data.draw, tight.spec())).tokens <= fit.most


@settings(max_examples=100)
@given(specs(), st.data())
def test_a_spec_that_some_input_fits_is_never_said_to_never_fit(mapping, data):
    spec = compile_spec(mapping, tiers={"background": None})
    context = assemble(spec, fullest(data.draw, spec))
    ceilings = {name: {"budget": f"{context.tiers[name].tokens} tokens"} for name in ("system", "task")}
    assert check_spec(spec, {"window": f"{context.tokens + 100} tokens", "tiers": ceilings}).overflow is None


@pytest.mark.parametrize(("model", "api"), MODELS)
def test_with_no_inputs_the_proof_is_exact(model, api):
    tiers = {"system": {"content": [{"text": "Be kind. " * 50}]}, "task": {"content": [{"template": "Go {{ 1 }}."}]}}
    mapping = spec_of(
        "", model=model, api=api, tiers=tiers, inputs=None, tools={"fetch": True}, reserve_output="9 tokens", margin=0
    )
    tokens = assemble(mapping, {}).tokens
    assert check_spec(mapping, {"window": f"{tokens + 9} tokens"}).fit.headroom == 0
    with pytest.raises(ContextOverflowError) as caught:
        compile_spec(mapping, window=f"{tokens + 8} tokens")
    assert isinstance(caught.value, SpecError)
    assert (caught.value.needed, caught.value.available) == (tokens, tokens - 1)


@pytest.mark.parametrize(
    ("template", "said"),
    [
        ("{{ other }}", "`other` has no `max_tokens`"),
        ("{{ b.text }}", "`b.text` has no `maxLength`"),
        ("{{ a | upper }}", "the `upper` filter can enlarge `a`"),
        ("{{ a | tojson }}", "the `tojson` filter can enlarge `a`"),
        ("{{ a * 9 }}", "can enlarge `a`"),
        ("{% for x in b %}-{% endfor %}", "the loop over `b`"),
        ("{% for x in a %}-{% endfor %}", "the loop over `a`"),
        ("{% set a = a * 9 %}{{ a }}", "can enlarge `a`"),
        ("{% set tags = range(999) %}{% for t in tags %}{{ flag }}{% endfor %}", "the loop over"),
        ("{% macro m() %}{{ a }}{% endmacro %}{{ m() }}", "no bound"),
        ("{% filter center(9999) %}{{ a }}{% endfilter %}", "no bound"),
        ("{% with a = other %}{{ a }}{% endwith %}", "no bound"),
    ],
)
def test_what_has_no_bound_is_named_and_not_proved(template, said):
    fit = check_spec(spec_of(template)).fit
    assert fit.verdict == "unprovable"
    assert said in fit.message


def test_an_input_counts_each_time_that_it_is_used():
    inputs = {"a": {"max_tokens": 2000}, "b": {"max_tokens": 10}}
    assert check_spec(spec_of("{{ b }} {{ a }}", inputs=inputs)).fit.verdict == "fits"
    fit = check_spec(spec_of("{{ b }} {{ a }} {{ a }}", inputs=inputs)).fit
    assert (fit.verdict, fit.inputs[0]) == ("may-overflow", "a")


def test_tools_from_an_input_count_at_their_budget_and_need_one():
    assert check_spec(spec_of("Go.", tools={"input": "t"})).fit.inputs == ("t",)
    assert 1000 < check_spec(spec_of("Go.", tools={"input": "t", "budget": 1000})).fit.most < 1020


def test_the_verdict_says_what_the_headroom_must_still_hold():
    more = {"history": {"input": "m"}, "retrieved": {"content": [{"input": "d"}]}}
    message = check_spec(spec_of("Go."), {"tiers": more}).fit.message
    assert "the latest messages and anything pinned" in message


@pytest.mark.parametrize("tokenizer", ["tiktoken:p50k_base", "hf:some/model"])
def test_a_tokenizer_that_may_download_is_not_loaded(tokenizer, monkeypatch):
    monkeypatch.setattr("assembler.spec.compiler.meter_for", None)
    assert check_spec(spec_of("Go.", tokenizer=tokenizer)).fit.verdict == "unprovable"


anything = st.recursive(
    st.sampled_from(
        [None, True, 0, 1, -1, 0.5, 10**30, "", "x", "50%", "1k", "{{ a }}", "{{", "*", "**", "#", "periodic", "string"]
    ),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(
                ["min", "max", "input", "text", "type", "$ref", "default", "path", "file", "config", "items", "enum"]
            ),
            inner,
            max_size=2,
        )
    ),
    max_leaves=4,
)


def paths(value, path=()):
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*path, key)
        yield from paths(inner, (*path, key))


@settings(max_examples=400)
@given(st.data())
def test_any_value_in_any_place_gives_diagnostics_and_never_a_crash(tmp_path, monkeypatch, data):
    monkeypatch.chdir(tmp_path)
    results = {"cap": 99, "caps": {"t": 99}, "budget": 199, "exempt": ["t"]}
    mapping = {
        **dict.fromkeys(("name", "extends", "api", "tokenizer", "reserve_output", "threshold", "margin", "ignore")),
        "version": 1,
        "model": "azure/gpt-4o",
        "window": 4000,
        "cache": {"ttl": "30m"},
        "log": {"path": "l"},
        "request": {"thinking": {"budget_tokens": 9}, "response_format": {}, "extra_body": {}},
        "inputs": {"a": {"type": "array", "maxItems": 2, "items": {"enum": ["x"]}, "default": [], "max_tokens": 9}},
        "tools": {"input": "t", "budget": 500, "file": None, "remember": True},
        "tiers": {
            "system": {
                "budget": {"min": "1 token", "max": 199},
                "constraints": ["c"],
                "content": [{"template": "{{ a }}"}],
            },
            "task": {"content": [{"input": "a", "each": "{{ item }}", "when": "a", "id": "i"}]},
            "skills": {"content": [{"memory": "m", "pin": True}]},
            "history": {"input": "m", "pin": ["p"], "every": 2, "strategy": None, "tool_results": results},
        },
    }
    *parents, key = data.draw(st.sampled_from(list(paths(mapping))))
    place = mapping
    for parent in parents:
        place = place[parent]
    place[key] = data.draw(anything)
    report = check_spec(mapping)
    assert all(d.message and d.fix for d in report.diagnostics)
    with contextlib.suppress(SpecError):
        assert report.spec().limit > 0
