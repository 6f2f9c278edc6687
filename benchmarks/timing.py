"""How every figure is taken and printed. Times are the processor's, which other work on the machine changes least."""

import resource
import statistics
import subprocess
import time


def _clock():
    """The seconds that this process and its finished children have run for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def elapsed(call, argument):
    """The milliseconds that one call takes."""
    start = _clock()
    call(argument)
    return (_clock() - start) * 1000


def fresh(call, make, times=9):
    """The median over inputs that the process has never seen, after one call to load what is loaded once."""
    return side_by_side({"only": (call, make)}, times)["only"]


def side_by_side(entrants, times):
    """The same for each named pair of `call` and `make`. They take turns, so a change in load reaches them all."""
    samples = {name: [] for name in entrants}
    for _ in range(times + 1):
        for name, (call, make) in entrants.items():
            samples[name].append(elapsed(call, make()))
    return {name: statistics.median(each[1:]) for name, each in samples.items()}


def command(*words, **options):
    """The `call` and the `make` that run a program."""
    return lambda _: subprocess.run(words, check=True, capture_output=True, **options), lambda: None


def figure(time):
    if time >= 100:
        return f"{time:,.0f} ms"
    if time >= 10:
        return f"{time:.1f} ms"
    return f"{time:.2f} ms"


def table(title, *headings):
    print(f"\n## {title}\n")
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
