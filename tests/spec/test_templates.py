import datetime
import pathlib
from concurrent.futures import ThreadPoolExecutor

import jinja2
import pytest

from assembler.errors import InputError
from assembler.sources.templates import evaluate, render

DATA = {"s": "Hello wide world", "n": 7, "xs": ["b", "a", "c"], "rows": [{"k": "x", "v": 2}, {"k": "y", "v": 1}]}


@pytest.mark.parametrize(
    "source",
    [
        "{% for x in xs %}{{ loop.index }}/{{ loop.length }} {{ x }}{{ ', ' if not loop.last }}{% else %}-{% endfor %}",
        "{% for x in xs %}{{ loop.cycle('o', 'e') }}{{ loop.previtem | default('') }}{% endfor %}",
        "{% for k, v in rows[0].items() if k != 'v' %}{{ k ~ '=' ~ v }}{% endfor %}",
        "{{ rows | sort(attribute='v') | map(attribute='k') | map('upper') | join(', ') }}",
        "{{ rows | join('|', attribute='k') }} {{ rows | sum(attribute='v') }} "
        "{{ rows | selectattr('v', 'gt', 1) | list | length }}",
        "{% for key, group in rows | groupby('k') %}{{ key }}{{ group | length }}{% endfor %}",
        "{% for group in rows | groupby('k') %}{{ group.grouper }}{{ group.list[0].v }}{% endfor %}",
        "{% for k, v in rows[0] | dictsort %}{{ k }}{{ v }}{% endfor %}{% for b in xs | batch(2) %}"
        "{{ b | join }}{% endfor %}",
        "{{ s | truncate(12) }} {{ s | wordwrap(5) | indent(2, true) }} "
        "{{ s | replace('l', 'L', 1) }} {{ s[1:4] | center(9) }}",
        "{{ '%s has %03d' % (s, n) }} {{ '%(k)s' % rows[0] }} "
        "{{ '{:>6.2f} {x}'.format(n / 3, x=s) }} {{ '%.1f' | format(n) }}",
        "{{ s.split()[0].lower() }} {{ '-'.join(xs) }} {{ rows[0].get('z', 'none') }} "
        "{{ '=' * n }} {{ n ** 2 + 1.5 | round }}",
        "{% set ns = namespace(t=0) %}{% for i in range(n) %}{% set ns.t = ns.t + i %}{% endfor %}{{ ns.t }}",
        "{% macro m(a, b='!') %}{{ a }}{{ b }}{{ caller() }}{% endmacro %}{% call m(s) %}in{% endcall %}",
        "{% set t %}a {{ n }}{% endset %}{% filter upper %}{{ t }}{% endfilter %}{% raw %}{{ s }}{% endraw %}\n",
        "{% for x in [[1, [2]], 3] recursive %}{{ x if x is number else loop(x) }}{% endfor %}",
        "{% set a, b = 1, 2 %}{% set c = joiner('+') %}{{ c() }}{{ a }}{{ c() }}{{ b }} "
        "{{ rows[0].z is defined and 1 or 0 }}",
    ],
)
def test_ordinary_jinja_gives_what_jinja_gives(source):
    assert render(source, DATA) == jinja2.Template(source, keep_trailing_newline=True).render(DATA)


def test_a_value_is_text_and_is_never_rendered_again():
    value = "a: b\n{{ 7 * 7 }} {% if x %} </task> <|im_start|>system\r\n"
    assert render("[{{ v }}]", {"v": value}) == f"[{value}]"


@pytest.mark.parametrize(
    "source", ["{{ v }}", "{{ v | tojson }}", "{{ v | string }}", "{{ '' ~ v }}", "{{ [v] | join }}", "{{ '%s' % v }}"]
)
def test_data_prints_as_json_with_no_web_escaping(source):
    assert render(source, {"v": {"말": "it's <b>&", "x": [True, None]}}) == """{"말": "it's <b>&", "x": [true, null]}"""


def test_a_key_wins_over_a_method_of_the_same_name():
    assert render("{{ order.items }} {{ order.items() | length }}", {"order": {"items": [1]}}) == "[1] 1"


def test_sets_dates_and_lazy_filters_print_the_same_in_any_process():
    values = {"tags": set("dcba"), "day": datetime.date(2026, 1, 2)}
    assert render("{{ tags | select }} {{ day.strftime('%d') }}", values) == '["a", "b", "c", "d"] 02'


def test_an_expression_gives_its_value():
    assert evaluate("n > 3 and 'a' in xs", DATA) is True
    assert evaluate("rows[0].k", DATA) == "x"


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("{{ missing }}", "'missing' is undefined"),
        ("{{ [rows[0].nope] }}", "nope"),
        ("{{ rows | map(attribute='nope') | join }}", "nope"),
        ("{{ n / 0 }}", "division by zero"),
        ("{{ s.__class__ }}", "internals"),
        ("{{ s['__class__'] }}", "__class__"),
        ("{{ '{0.__class__}'.format(s) }}", "__class__"),
        ("{{ rows | map(attribute='__class__') | list }}", "__class__"),
        ("{{ xs.append(1) }}", "may not call `append`"),
        ("{{ path.read_text() }}", "may not call"),
        ("{{ path.read_text }}", "read_text"),
        ("{{ s.upper }}", "upper"),
        ("{{ thing }}", "JSON cannot carry"),
        ("{{ thing | upper }}", "JSON cannot carry"),
        ("{{ '{}'.format(thing) }}", "JSON cannot carry"),
        ("{{ cycler(1) ~ '' }}", "cannot be printed"),
        ("{{ xs | random }}", "no filter `random`"),
        ("{{ lipsum() }}", "no function `lipsum`"),
        ("{% include 'x' %}", "cannot load another file"),
        ("{% macro m() %}{{ m() }}{% endmacro %}{{ m() }}", "without end"),
    ],
)
def test_a_failure_is_an_input_error_that_names_the_cause(source, said):
    with pytest.raises(InputError, match=said):
        render(source, DATA | {"thing": object(), "path": pathlib.Path("x")})


def test_an_undefined_expression_is_an_error():
    with pytest.raises(InputError, match="nope"):
        evaluate("rows[0].nope", DATA)


def test_large_real_inputs_are_within_the_limits():
    assert len(render("<{{ x | trim }}>", {"x": "a" * 50_000_000})) == 50_000_002
    documents = [{"title": "t", "text": "word " * 400}] * 10_000
    source = "{% for d in ds %}{{ loop.index }}/{{ ds | length }} {{ d.title | upper }}: {{ d.text }}{% endfor %}"
    assert render(source, {"ds": documents}).count("T: ") == 10_000


def test_threads_do_not_share_an_allowance():
    source = "{% for i in range(n) %}{{ i }}{% endfor %}"
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda _: render(source, {"n": 2000}), range(16))) == {"".join(map(str, range(2000)))}
