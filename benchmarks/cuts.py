"""The time to cut one large tool result."""

import itertools
import os
from functools import cache

from assembler.select.cutting import cut
from assembler.select.request import CutRequest
from assembler.tokens.vocabularies import embedded
from benchmarks.timing import figure, fresh, row, table

CAP = 2000
_runs = itertools.count()
count_tokens = embedded("o200k_base")


def pytest_log():
    """About 100,000 tokens of verbose test output with 20 failures, which differs from every earlier one."""
    run = next(_runs)
    areas = ["orders", "billing", "errors", "search", "accounts", "exports", "sessions"]
    verbs = ["reads", "writes", "rejects", "retries", "rounds", "sorts", "merges", "skips", "caches", "parses", "logs"]
    lines = ["=== test session starts ==="]
    failures = ["=== FAILURES ==="]
    for number in range(4700):
        path = f"tests/test_{areas[number % 7]}.py"
        name = f"test_{verbs[number % 11]}_{verbs[number // 11 % 11]}_{run}_{number}"
        fails = number % 235 == 100
        lines.append(f"{path}::{name} {'FAILED' if fails else 'PASSED'} [{number // 47:3}%]")
        if fails:
            failures += [f"___ {name} ___", ">       assert total(cart) == 12", f"E       assert {number} == 12"]
            failures += ["", f"{path}:{number}: AssertionError"]
    return "\n".join([*lines, *failures, "=== 20 failed, 4680 passed in 31.02s ==="])


def headroom():
    os.environ["HEADROOM_OFFLINE"] = "1"
    from headroom.transforms.log_compressor import LogCompressor, LogCompressorConfig

    # It uses no model. Its store of originals is off, so that only the cut is timed.
    return LogCompressor(LogCompressorConfig(enable_ccr=False)).compress


def request():
    return CutRequest(CAP, cache(count_tokens), "id: call_1", "Why do the tests fail?", '{"command": "pytest -v"}')


def main():
    table(f"Cutting a log of {count_tokens(pytest_log()):,} tokens", "Library", "Time")
    row("headroom `LogCompressor`, which counts no tokens", figure(fresh(headroom(), pytest_log)))
    ours = fresh(lambda text: cut(text, request()), pytest_log)
    row(f"**context-assembler**, counting it and cutting to {CAP:,} tokens", figure(ours))
