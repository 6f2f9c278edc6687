"""How every figure is taken and printed."""

import statistics
import subprocess
import time
import tracemalloc


def elapsed(call, argument):
    """The milliseconds that one call takes."""
    start = time.perf_counter()
    call(argument)
    return (time.perf_counter() - start) * 1000


def peak_memory(call, argument):
    """The most megabytes that one call holds at once, of those that Python allocates."""
    tracemalloc.start()
    call(argument)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return peak / 1e6


def milliseconds(call, arguments):
    """The median time of `call`, over its arguments, each of which is made before the clock starts."""
    return statistics.median(elapsed(call, argument) for argument in arguments)


def fresh(call, make, times=9, gauge=elapsed):
    """The median over inputs that the process has never seen, after one call to load what is loaded once."""
    call(make())
    return statistics.median(gauge(call, make()) for _ in range(times))


def process(*command, times=7, **options):
    def run(_):
        subprocess.run(command, check=True, capture_output=True, **options)

    return fresh(run, make=lambda: None, times=times)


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
