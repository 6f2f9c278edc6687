"""How time and memory grow with the input, and with the number of conversations."""

import resource
import tracemalloc

from assembler import assemble
from benchmarks import workloads
from benchmarks.timing import figure, fresh, milliseconds, row, table


def _result(megabytes):
    call, result = workloads.history(1)
    line = result["content"][:1000].ljust(999) + "\n"
    return {"messages": [call, result | {"content": line * 1000 * megabytes}]}


CASES = {
    "1,000 messages": lambda times: (32_000, {"messages": workloads.history(500 * times)}),
    "1,000 documents": lambda times: (32_000, {"documents": workloads.documents(1000 * times)}),
    "A 5 MB tool result": lambda times: (32_000, _result(5 * times)),
    "A 100k window, overfull": lambda times: (100_000 * times, {"messages": workloads.history(300 * times)}),
}


def _cost(case, times):
    spec = workloads.spec(case(times)[0], model="gpt-4.1")
    time = fresh(lambda inputs: assemble(spec, inputs), lambda: case(times)[1], 3)
    inputs = case(times)[1]
    tracemalloc.start()
    assemble(spec, inputs)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return time, peak / 1e6


def conversations():
    table("1,000 interleaved conversations at a time", "Conversations so far", "Median turn", "Peak resident memory")
    spec = workloads.spec(16_000)
    for wave in range(1, 11):
        histories = [workloads.history(30) for _ in range(1000)]
        turns = ({"messages": history[:end]} for end in range(2, 61, 2) for history in histories)
        time = milliseconds(lambda inputs: assemble(spec, inputs), turns)
        row(f"{wave * 1000:,}", figure(time), f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000:,.0f} MB")


def main():
    conversations()
    table("Ten times the input, on a first call", "Input", "Time", "At ten times", "Peak memory", "At ten times")
    for name, case in CASES.items():
        (time, memory), (more_time, more_memory) = _cost(case, 1), _cost(case, 10)
        row(name, figure(time), f"× {more_time / time:.1f}", f"{memory:.1f} MB", f"× {more_memory / memory:.1f}")
