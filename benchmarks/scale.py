"""How time and memory grow with the input, and with the number of conversations.

A piece of work takes a scale and a gauge, and gives a figure for each of its rows.
"""

import resource
import statistics
from functools import partial

from assembler import assemble
from benchmarks import cuts, interfaces, tools, turns, workloads
from benchmarks.callers import Direct
from benchmarks.timing import elapsed, figure, milliseconds, peak_memory, row, table
from benchmarks.workloads import LONG_RUN


def _large_result(megabytes):
    """Lines of a thousand characters, from the manual."""
    draw = workloads.Draw()
    lines = [draw.words(250)[:999] for _ in range(1000 * megabytes)]
    return workloads.exchange(0, "read", {"path": "manual.txt"}, said="I will read it.", output="\n".join(lines))


def first_calls(scale, gauge):
    def first_call(name, make, size, **keys):
        spec = workloads.spec(**{"window": 32_000} | keys)
        return _median(lambda given: assemble(spec, {name: given}), partial(make, size * scale), gauge)

    return {
        "A first call on 1,000 messages": first_call("messages", workloads.history, 500),
        "A first call on 1,000 documents": first_call("documents", workloads.documents, 1000),
        "A first call on a 5 MB tool result": first_call("messages", _large_result, 5),
        "A first call on a 100k window, overfull": first_call(
            "messages", workloads.history, 300, window=100_000 * scale, model="gpt-4.1"
        ),
        "A first call that converts 200k tokens": first_call("messages", workloads.history, LONG_RUN, api="anthropic"),
    }


def later_turns(scale, gauge):
    agent = turns.of_agent(Direct("openai-chat"), LONG_RUN * scale, gauge)
    dialogue = turns.of_dialogue(Direct("openai-chat"), LONG_RUN * scale, gauge)
    return {
        "A turn after 200k tokens": agent["plain"],
        "A step after 200k tokens": agent["step"],
        "A step and the first recall": dialogue["first"],
        "A later recall": dialogue["later"],
    }


def each_cut(scale, gauge):
    return {
        f"Cutting 100k tokens of {name}": _median(kind.cut, partial(kind.make, scale), gauge)
        for name, kind in cuts.KINDS.items()
    }


def tool_search(scale, gauge):
    search = turns.of_search(partial(Direct, "openai-chat"), 500 * scale, gauge)
    figures = {"A first call with 500 tools": search["first"], "A turn after a search of them": search["loads"]}
    figures["A query over 500 tools"] = tools.searches(500 * scale, None, gauge)["short"]
    for rank in filter(None, tools.rankers().values()):
        # The model takes some milliseconds for each new tool, so it starts from fewer.
        hybrid = tools.searches(50 * scale, rank, gauge)
        figures["`HybridRanker`: a first call with 50 tools"] = hybrid["first"]
        figures["`HybridRanker`: a query over them"] = hybrid["short"]
    return figures


def other_calls(scale, gauge):
    return {
        f"{name}, on 200k tokens": _median(call, partial(make, LONG_RUN * scale), gauge)
        for name, (call, make) in interfaces.FUNCTIONS.items()
    }


def _median(call, make, gauge):
    if gauge is peak_memory:
        # Memory hardly varies between calls, and is slow to trace.
        return gauge(call, make())
    return statistics.median(gauge(call, make()) for _ in range(3))


def conversations():
    table("1,000 interleaved conversations at a time", "Conversations so far", "Median turn", "Peak resident memory")
    spec = workloads.spec(16_000)
    for wave in range(1, 7):
        histories = [workloads.history(30) for _ in range(1000)]
        calls = ({"messages": history[:end]} for end in range(2, 61, 2) for history in histories)
        time = milliseconds(lambda inputs: assemble(spec, inputs), calls)
        megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
        row(f"{wave * 1000:,}", figure(time), f"{megabytes:,.0f} MB")


def main():
    table("Ten times the input", "Work", "Time", "At ten times", "Peak memory", "At ten times")
    for work in (first_calls, later_turns, each_cut, tool_search, other_calls):
        time = work(1, elapsed)
        more_time = work(10, elapsed)
        memory = work(1, peak_memory)
        more_memory = work(10, peak_memory)
        for name in time:
            time_growth = more_time[name] / time[name]
            memory_growth = more_memory[name] / memory[name]
            row(name, figure(time[name]), f"× {time_growth:.1f}", f"{memory[name]:.2f} MB", f"× {memory_growth:.1f}")
    print("\nMemory is what Python allocates in the call. It leaves out the tokenizer's and the embedding model's own.")
