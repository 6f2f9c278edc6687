"""Inputs that the library was not tuned to, made from Python's own source and manual. Each is new to the process."""

import itertools
import json
import random
import re
import sysconfig
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

from assembler import compile_spec
from tests.support import samples

MODELS = samples.MODELS | {"bedrock": "us.anthropic.claude-sonnet-4-5-20250929-v1:0"}
SYSTEM = "You maintain a Python code base. Read the code before you change it, and run the tests afterwards."
TASK = "Find where a closed file is reported with the wrong exception, and fix it."
MANUAL = "\n".join(topics.values())
LONG_RUN = 490  # rounds, which make about 200,000 tokens

_WORDS = re.findall(r"[A-Za-z]{2,}", MANUAL)
_VERBS = ["get", "list", "create", "update", "delete", "search"]
_salts = itertools.count()


def spec(window, api="openai-chat", history=(), **keys):
    usual = {
        "version": 1,
        "model": MODELS[api],
        "api": api,
        "window": window,
        "reserve_output": 500,
        "inputs": {
            "system": {"default": SYSTEM},
            "task": {"default": TASK},
            "documents": {"default": []},
            "messages": {"default": []},
        },
        "tiers": {
            "system": {"content": [{"input": "system"}]},
            "task": {"content": [{"input": "task"}]},
            "retrieved": {"content": [{"input": "documents"}]},
            "history": {"input": "messages", **dict(history)},
        },
    }
    return compile_spec(usual | keys)


class Draw(random.Random):
    """The random choices for one input. No two inputs share a `salt`, so a text that holds it is in no cache."""

    def __init__(self):
        self.salt = next(_salts)
        super().__init__(self.salt)

    def words(self, length, separator=" "):
        """A run of words from the manual, so that common words are as common as in real text."""
        start = self.randrange(len(_WORDS) - length)
        return separator.join(_WORDS[start : start + length])

    def passage(self, length):
        start = self.randrange(len(MANUAL) - length)
        return MANUAL[start : start + length]

    def module(self):
        """The name and the lines of a module of the standard library."""
        return self.choice(_modules())


@cache
def _modules():
    modules = []
    for file in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")):
        lines = file.read_text(encoding="utf-8").splitlines()
        if len(lines) > 300:
            modules.append((file.name, lines))
    return modules


def history(rounds, lines=60):
    """An agent that reads and edits files. A round is a call and its result."""
    draw = Draw()
    messages = []
    for number in range(rounds):
        name, source = draw.module()
        start = draw.randrange(len(source) - 2 * lines)
        piece = source[start : start + draw.randint(5, 2 * lines)]
        stamp = f"{draw.salt}.{number}"
        if number % 4 == 3:
            tool = "edit"
            old = "\n".join(piece[:8])
            arguments = {"path": name, "old": old, "new": f"{old}\n# {stamp}"}
            output = f"Edit {stamp} of {name} was saved."
        else:
            tool = "read"
            arguments = {"path": name, "line": start, "run": stamp}
            output = "\n".join([f"{name}, read {stamp}", *piece])
        messages += exchange(number, tool, arguments, said=f"Step {stamp} looks at {name}.", output=output)
    return messages


def exchange(number, tool, arguments, *, said, output):
    """A call and its result."""
    call = {"id": f"call_{number}", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": said, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": output},
    ]


def turns(messages):
    """The history as it stood before each model call."""
    return [messages[:at] for at, message in enumerate(messages) if message["role"] == "assistant"]


def documents(number, length=2000):
    """Scored passages of about 450 tokens."""
    draw = Draw()
    return [
        {"id": f"d{index}", "text": f"Passage {draw.salt}.{index}: {draw.passage(length)}", "score": draw.random()}
        for index in range(number)
    ]


def catalogue(number):
    """Tools with three parameters each, as an MCP server lists them."""
    draw = Draw()
    tools = []
    for index in range(number):
        properties = {draw.words(2, "_"): {"type": "string", "description": draw.words(10)} for _ in range(3)}
        tool = {
            "name": f"{_VERBS[index % len(_VERBS)]}_{draw.words(2, '_')}_{index}",
            "description": draw.words(30),
            "inputSchema": {"type": "object", "properties": properties},
        }
        tools.append(tool)
    return tools
