"""Inputs that the library was not tuned to: agent runs and documents made from Python's own source and manual."""

import itertools
import json
import random
import sysconfig
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

from assembler import compile_spec
from tests.support.samples import MODELS

SYSTEM = "You maintain a Python code base. Read the code before you change it, and run the tests afterwards."
TASK = "Find where a closed file is reported with the wrong exception, and fix it."
_salts = itertools.count()


def spec(window, api="openai-chat", history=(), **keys):
    tiers = {"system": {"content": [{"input": "system"}]}, "task": {"content": [{"input": "task"}]}}
    tiers |= {"retrieved": {"content": [{"input": "documents"}]}, "history": {"input": "messages", **dict(history)}}
    inputs = {"system": {"default": SYSTEM}, "task": {"default": TASK}}
    inputs |= {"documents": {"default": []}, "messages": {"default": []}}
    base = {"version": 1, "model": MODELS[api], "api": api, "window": window, "reserve_output": 500}
    return compile_spec(base | {"inputs": inputs, "tiers": tiers} | keys)


@cache
def _sources():
    files = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
    texts = {file.name: file.read_text(encoding="utf-8").splitlines() for file in files}
    return [(name, lines) for name, lines in texts.items() if len(lines) > 300]


def history(rounds, lines=60):
    """An agent that reads and edits files, at about 550 tokens a round. Every text is new to the process."""
    rng, messages = random.Random(salt := next(_salts)), []
    for number in range(rounds):
        name, source = rng.choice(_sources())
        start = rng.randrange(len(source) - 2 * lines)
        piece, stamp = source[start : start + rng.randint(5, 2 * lines)], f"{salt}.{number}"
        if number % 4 == 3:
            tool, output = "edit", f"Edit {stamp} of {name} was saved."
            arguments = {"path": name, "old": "\n".join(piece[:8]), "new": "\n".join([*piece[:8], f"# {stamp}"])}
        else:
            tool, arguments = "read", {"path": name, "line": start, "run": stamp}
            output = "\n".join([f"{name}, read {stamp}", *piece])
        call = {
            "id": f"call_{number}",
            "type": "function",
            "function": {"name": tool, "arguments": json.dumps(arguments)},
        }
        messages.append({"role": "assistant", "content": f"Step {stamp} looks at {name}.", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": output})
    return messages


def turns(messages):
    """The history as it stood before each model call."""
    return [messages[:at] for at, message in enumerate(messages) if message["role"] == "assistant"]


def documents(number, length=2000):
    """Scored passages of about 450 tokens. Every text is new to the process."""
    rng, manual = random.Random(salt := next(_salts)), "\n".join(topics.values())
    starts = [rng.randrange(len(manual) - length) for _ in range(number)]
    return [
        {"id": f"d{n}", "text": f"Passage {salt}.{n}: {manual[start : start + length]}", "score": rng.random()}
        for n, start in enumerate(starts)
    ]
