"""Prints the benchmarks as Markdown: all of them, or those named, as in `python -m benchmarks speed`."""

import compileall
import logging
import os
import platform
import sys
from importlib.metadata import version

import assembler
from benchmarks import accuracy, cuts, evidence, interfaces, loops, scale, speed, tools

PEERS = ["langchain-core", "litellm", "prompt-poet", "cendor-contextkit", "ctxbudgeter", "check-jsonschema", "tiktoken"]
PEERS += ["headroom-ai"]

# An installed peer has its bytecode, which an editable install may lack.
compileall.compile_dir(assembler.__path__[0], quiet=1)
logging.disable(logging.WARNING)
print(f"Python {platform.python_version()} on {os.cpu_count()} cores of {platform.machine()} {platform.system()}")
print(", ".join(f"{name} {version(name)}" for name in PEERS))

loopscore = loops.scorer()
recorded = loopscore and loopscore.load((loops.SHARED / "data" / "transcripts").glob("*.json"))
parts = {
    "scale": scale.main,  # first, as it reports the peak memory of this process
    "speed": lambda: speed.main(recorded),
    "cuts": cuts.main,
    "tools": tools.main,
    "interfaces": interfaces.main,
    "loops": lambda: loops.main(loopscore, recorded) if recorded else print("\nCost and loss needs ../shared."),
    "evidence": lambda: evidence.main() if recorded else print("\nFacts kept needs ../shared."),
    "accuracy": lambda: accuracy.main(loops.SHARED / "data") if recorded else print("\nAccuracy needs ../shared."),
}
for name in sys.argv[1:] or parts:
    parts[name]()
