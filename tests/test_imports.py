"""A small call loads only what it needs."""

import subprocess
import sys
from pathlib import Path

PROGRAM = """
import sys
from assembler import assemble
spec = {"version": 1, "model": "gpt-5.4", "tiers": {"history": {"input": "messages"}}}
assemble(spec, {"messages": [{"role": "user", "content": "Hello."}]})
print(*sys.modules)
"""
UNNEEDED = {
    "assembler.answers.fetching",
    "assembler.debug.logs.appending",
    "assembler.history.recall",
    "assembler.history.work_log.story",
    "assembler.history.work_log.writing",
    "assembler.select.kinds.json",
    "asyncio",
    "jinja2",
    "rich",
    "yaml",
}


def test_a_call_that_sheds_nothing_loads_no_code_for_shedding():
    root = Path(__file__).parents[1]
    loaded = subprocess.run([sys.executable, "-c", PROGRAM], cwd=root, check=True, capture_output=True, text=True)
    assert not UNNEEDED & set(loaded.stdout.split())
