"""How long the event loop stands still while 50 conversations, all new to the process, are assembled at once."""

import asyncio
import gc
import time

from assembler import Assembler, caches
from benchmarks import workloads
from benchmarks.timing import figure, row, table

CONVERSATIONS = 50
SIZES = {"Small": (10, 8000), "Large": (100, 32_000)}  # rounds, and the window
_TICK = 0.001  # seconds


async def _measure(assemble, histories):
    """The longest gap between two ticks of the loop, and the time for all the calls, in milliseconds."""
    start = last = time.perf_counter()
    calls = asyncio.gather(*[assemble({"messages": history}) for history in histories])
    longest = 0
    while not calls.done():
        await asyncio.sleep(_TICK)
        now = time.perf_counter()
        longest = max(longest, now - last)
        last = now
    await calls
    return longest * 1000, (last - start) * 1000


def _compare(name, rounds, window):
    assembler = Assembler(workloads.spec(window))
    assembler.assemble({"messages": workloads.history(rounds)})

    async def on_the_loop(inputs):
        return assembler.assemble(inputs)

    ways = [
        ("`assemble`", on_the_loop, gc.enable),
        ("`assemble_async`", assembler.assemble_async, gc.enable),
        ("`assemble_async`, with the collector off", assembler.assemble_async, gc.disable),
    ]
    for way, assemble, set_collector in ways:
        histories = [workloads.history(rounds) for _ in range(CONVERSATIONS)]
        caches.clear()
        gc.collect()
        set_collector()
        stall, total = asyncio.run(_measure(assemble, histories))
        gc.enable()
        row(f"{name}: {rounds} rounds into {window:,} tokens", way, figure(stall), figure(total))


def main():
    table(f"{CONVERSATIONS} cold conversations at once", "Input", "Call", "Longest stall", "All done in")
    for name, (rounds, window) in SIZES.items():
        _compare(name, rounds, window)
