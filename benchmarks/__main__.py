"""Prints the benchmarks as Markdown: all of them, or those named, as in `python -m benchmarks speed`."""

import compileall
import gc
import logging
import os
import platform
import sys
from importlib.metadata import version

import assembler
from assembler import caches
from benchmarks import accuracy, evidence, long_chats, long_runs, loops, speed, stalls, tools, windows

PEERS = [
    "langchain-core",
    "litellm",
    "prompt-poet",
    "cendor-contextkit",
    "ctxbudgeter",
    "check-jsonschema",
    "tiktoken",
    "cliffcompaction",
]
NEED_RECORDINGS = ("loops", "windows", "evidence", "accuracy")

# An installed peer has its bytecode, which an editable install may lack.
compileall.compile_dir(assembler.__path__[0], quiet=1)
logging.disable(logging.WARNING)
print(f"Python {platform.python_version()} on {os.cpu_count()} cores of {platform.machine()} {platform.system()}")
print(", ".join(f"{name} {version(name)}" for name in PEERS))

loopscore = loops.scorer()
recorded = None
if loopscore:
    recorded = loopscore.load((loops.SHARED / "data" / "transcripts").glob("*.json"))
parts = {
    "speed": lambda: speed.main(recorded),
    "runs": lambda: long_runs.main(recorded),
    "stalls": stalls.main,
    "tools": tools.main,
    "loops": lambda: loops.main(loopscore, recorded),
    "windows": windows.main,
    "evidence": evidence.main,
    "chats": long_chats.main,
    "accuracy": lambda: accuracy.main(loops.SHARED / "data"),
}
for name in sys.argv[1:] or parts:
    if name in NEED_RECORDINGS and not recorded:
        print(f"\nThe part `{name}` needs ../shared.")
        continue
    # A full collection would otherwise walk the peers' modules and an earlier part's caches, inside some timed call.
    caches.clear()
    gc.collect()
    gc.freeze()
    parts[name]()
