"""A history three times as long takes about three times the work, whatever its shape."""

import contextlib
import itertools
import sys

import pytest

from assembler import ContextOverflowError, assemble, caches, compile_spec
from tests.history.test_media_limits import MODELS, claude_round, image, png
from tests.support import runs
from tests.support.replies import said
from tests.support.samples import assistant, prose, spec, tool_round, user

LINEAR = 3.6  # Three times the input gives 3 if the work is linear, and up to 9 if it is quadratic.
PIN = {"pin": ["^Keep"]}
NO_THINKING = {"thinking": {"type": "disabled"}}
BUDGET = {"budget": "300 tokens"}


def lines_run(rules, history):
    """The lines of Python that a first call runs. Unlike its time, this is the same on every machine."""
    caches.clear()
    counter = itertools.count()

    def trace(frame, event, argument):
        next(counter)
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        with contextlib.suppress(ContextOverflowError):
            assemble(rules, {"messages": history})
    finally:
        sys.settrace(previous)
    return next(counter)


def growth(rules, make, size):
    compiled = compile_spec(rules)
    lines_run(compiled, make(size))  # This pays for imports and patterns, which a process loads only once.
    return lines_run(compiled, make(3 * size)) / lines_run(compiled, make(size))


def repeated(make):
    return lambda size: [user("Start."), *[message for number in range(size) for message in make(number)]]


def pinned(number):
    return [assistant(f"Reply {number}."), user(f"Keep rule {number} in mind from now on, whatever I say later.")]


def reading(number):
    return tool_round(number, f"Line {number} of the file. " * 6)


def instructed(number):
    return [{"role": "system", "content": f"Rule {number}."}, assistant("Yes."), user("Go on.")]


def reminded(number):
    return [{"role": "system", "content": "Be brief."}, *pinned(number)]


def thinking(number):
    return [*said("anthropic", "Done.", [], f"Thought {number}.", number), user("Go on.")]


def looking(number):
    return claude_round(number, image(png(100, 100)))


def parallel(size):
    rounds = [reading(number) for number in range(size)]
    calls = [call["tool_calls"][0] for call, _ in rounds]
    return [user("Start."), assistant(None, tool_calls=calls), *[result for _, result in rounds]]


SHAPES = {
    "pins that overflow": (spec(1500, history=PIN), pinned),
    "pins and a step on each turn": (spec(50_000, history=PIN | {"every": 1}), pinned),
    "markers over the results' budget": (spec(50_000, history={"tool_results": BUDGET}), reading),
    "exempt results": (spec(50_000, history={"tool_results": BUDGET | {"exempt": ["read"]}}), reading),
    "system messages": (spec(50_000, history={"expire_system_after": 1000}), instructed),
    "repeated system messages": (spec(50_000), reminded),
    "reasoning that the model refuses": (spec(50_000, model="claude-opus-5-1", request=NO_THINKING), thinking),
    "images": (spec(100_000, model="claude-opus-4-6"), looking),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_work_grows_in_line_with_the_turns(shape):
    rules, make = SHAPES[shape]
    assert growth(rules, repeated(make), 200) < LINEAR


@pytest.mark.parametrize("api", MODELS)
def test_work_grows_in_line_with_parallel_calls(api):
    rules = spec(100_000, model=MODELS[api], api=api, history={"tool_results": BUDGET})

    def cleared(size):
        return runs.convert([*parallel(size), *reading(-1), *reading(-2)], api)

    assert growth(rules, cleared, 100) < LINEAR


def test_work_grows_in_line_with_two_rounds_of_parallel_calls():
    def round_of(name, size):
        rounds = []
        for number in range(size):
            paths = [f"{name}/{number}/{part}.py" for part in range(10)]
            rounds.append(tool_round(f"{name}{number}", prose(30, number), arguments={"paths": paths}))
        calls = [call["tool_calls"][0] for call, _ in rounds]
        return [assistant(None, tool_calls=calls), *[result for _, result in rounds]]

    def lines(size):
        # The budget holds one round, so the first is ranked against all the names in the second.
        rules = compile_spec(spec(120_000, history={"tool_results": {"budget": 50 * size}}))
        return lines_run(rules, [user("Start."), *round_of("a", size), *round_of("b", size)])

    lines(100)
    assert lines(300) / lines(100) < LINEAR


def test_work_grows_in_line_with_parallel_images():
    def make(size):
        return [user("Look."), *claude_round(0, *[image(png(8001, 10))] * size)]

    assert growth(spec(200_000, model="claude-opus-4-6"), make, 100) < LINEAR
