"""What each kind of turn costs in a running conversation. A turn's kind is read from the context that it gave."""

import statistics
from collections import defaultdict
from itertools import pairwise

from assembler.values.items import SEARCH_TOOL
from benchmarks import workloads
from benchmarks.timing import elapsed

_ROUNDS_WATCHED = 120  # which hold several steps


def last_turns(caller, messages, number):
    """The history before each of the last model calls, in the caller's form. As in an agent, they share messages."""
    starts = [at for at, message in enumerate(messages) if message["role"] == "assistant"][-number:]
    history = caller.converted(messages[: starts[0]])
    yield history
    for start, end in pairwise(starts):
        history = history + caller.converted(messages[start:end])
        yield history


def by_kind(caller, messages, kind_of, *, turns, gauge):
    """The median for each kind of turn. `kind_of` gets a turn's context and the one before it."""
    histories = last_turns(caller, messages, turns + 1)
    caller.call(next(histories))
    figures = defaultdict(list)
    for history in histories:
        previous = caller.context
        figure = gauge(caller.call, history)
        figures[kind_of(caller.context, previous)].append(figure)
    return {kind: statistics.median(each) for kind, each in figures.items()}


def of_agent(caller, rounds, gauge=elapsed):
    """An agent at work on one task: a `step`, and a `plain` turn between steps."""

    def kind_of(context, previous):
        if context.step > previous.step:
            return "step"
        return "plain"

    messages = workloads.history(rounds + _ROUNDS_WATCHED)
    return by_kind(caller, messages, kind_of, turns=_ROUNDS_WATCHED, gauge=gauge)


def of_dialogue(caller, rounds, gauge=elapsed):
    """A user who asks about shed history. The `first` recall after a step indexes it, and a `later` one does not.

    The first is in the step's own turn, since the latest question is recalled for again.
    """

    def kind_of(context, previous):
        if context.step > previous.step:
            return "first"
        if _recalled(context) not in ("", _recalled(previous)):
            return "later"
        return "plain"

    messages = workloads.dialogue(rounds + _ROUNDS_WATCHED)
    return by_kind(caller, messages, kind_of, turns=_ROUNDS_WATCHED, gauge=gauge)


def _recalled(context):
    return "".join(turn.text for turn in context.layout.turns if getattr(turn, "part", "") == "recall")


def of_search(make_caller, tools, gauge=elapsed):
    """The `first` call with a new catalogue, a turn that `loads` what a search found, and a `plain` turn."""
    make_caller(workloads.catalogue(100)).call([])  # to load what is loaded once
    caller = make_caller(workloads.catalogue(tools))
    draw = workloads.Draw()
    messages = []
    figures = defaultdict(list)
    figures["first"].append(gauge(caller.call, messages))
    work = workloads.history(10)
    for number in range(0, len(work), 2):
        query = {"query": draw.words(5)}
        found = caller.context.answer(SEARCH_TOOL, query)
        messages = messages + caller.converted(
            workloads.exchange(f"search_{number}", SEARCH_TOOL, query, said="I need a tool.", output=found)
        )
        figures["loads"].append(gauge(caller.call, messages))
        messages = messages + caller.converted(work[number : number + 2])
        figures["plain"].append(gauge(caller.call, messages))
    return {kind: statistics.median(each) for kind, each in figures.items()}
