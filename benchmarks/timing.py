"""How every figure is taken and printed."""

import statistics
import subprocess
import time


def milliseconds(call, arguments):
    """The median time of `call`, over its arguments, each of which is made before the clock starts."""
    times = []
    for argument in arguments:
        start = time.perf_counter()
        call(argument)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def fresh(call, make, times=9):
    """The median over inputs that the process has never seen, after one call to load what is loaded once."""
    call(make())
    return milliseconds(call, (make() for _ in range(times)))


def process(*command, times=7, **options):
    return fresh(lambda _: subprocess.run(command, check=True, capture_output=True, **options), tuple, times)


def figure(time):
    return f"{time:,.0f} ms" if time >= 100 else f"{time:.1f} ms" if time >= 10 else f"{time:.2f} ms"


def table(title, *headings):
    print(f"\n## {title}\n")
    row(*headings)
    row(*["---"] * len(headings))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)
