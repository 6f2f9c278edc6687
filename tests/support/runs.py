"""Conversations to assemble: recorded agent runs and generated ones, in any API's format."""

import copy
import json
import random
from typing import NamedTuple

from .replies import said


class Run(NamedTuple):
    name: str
    system: str
    task: str
    history: list  # OpenAI Chat messages


def recorded(shared, pattern="*"):
    """The runs in `shared`/transcripts whose names match the glob `pattern`.

    The task is the first user message, and the history is what follows it, less a final call that was never answered.
    """
    runs = []
    for path in sorted((shared / "transcripts").glob(f"{pattern}.json")):
        messages = json.loads(path.read_text(encoding="utf-8"))["messages"]
        start = next(i for i, message in enumerate(messages) if message["role"] == "user")
        end = -1 if messages[-1].get("tool_calls") else None
        runs.append(Run(path.stem, _text(messages[0]), _text(messages[start]), messages[start + 1 : end]))
    return runs


def convert(history, api):
    """OpenAI Chat messages in the format of `api`. Call ids stay as they are, even when they repeat."""
    if api == "openai-chat":
        return copy.deepcopy(history)
    converted, names, previous = [], {}, None
    for number, message in enumerate(history):
        role, text = message["role"], _text(message)
        if role == "assistant":
            functions = [(call["id"], call["function"]) for call in message.get("tool_calls") or []]
            calls = [(id_, function["name"], json.loads(function["arguments"])) for id_, function in functions]
            names = {id_: name for id_, name, _ in calls}
            converted += said(api, text, calls, message.get("reasoning_content"), number)
        elif role != "tool" and api == "bedrock":
            converted.append({"role": role, "content": [{"text": text}]})
        elif role != "tool":
            converted.append({"role": role} | ({"parts": [{"text": text}]} if api == "gemini" else {"content": text}))
        elif api == "openai-responses":
            converted.append({"type": "function_call_output", "call_id": message["tool_call_id"], "output": text})
        else:
            id_ = message["tool_call_id"]
            if api == "gemini":
                key, result = (
                    "parts",
                    {"functionResponse": {"id": id_, "name": names[id_], "response": {"output": text}}},
                )
            elif api == "bedrock":
                key = "content"
                result = {"toolResult": {"toolUseId": id_, "content": [{"text": text}]}}
            else:
                key, result = "content", {"type": "tool_result", "tool_use_id": id_, "content": text}
            if previous != "tool":  # the results of parallel calls share one turn
                converted.append({"role": "user", key: []})
            converted[-1][key].append(result)
        previous = role
    return converted


def turns(history):
    """The history as it stood before each model call, the last one included, for any format."""
    spoke = False
    for i, entry in enumerate(history):
        speaks = entry.get("role") in ("assistant", "model") or entry.get("type") in ("reasoning", "function_call")
        if speaks and not spoke:
            yield history[:i]
        spoke = speaks
    if not spoke:
        yield history[:]


def _text(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


NOUNS = ["account", "batch", "coupon", "invoice", "ledger", "order", "parcel", "quota", "refund", "route", "tariff"]
VERBS = ["audit", "close", "load", "merge", "parse", "price", "retry", "round", "settle", "split"]
SYSTEM = "You maintain a billing service. Read the code before you change it, and run the tests afterwards."
TASK = "Invoice totals are off by one cent when a coupon is split across orders. Find the cause and fix it."
TOOLS = [  # those that `synthetic` calls, in MCP shape
    {
        "name": name,
        "description": description,
        "inputSchema": {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]},
    }
    for name, argument, description in [
        ("read_file", "path", "Read a source file, with line numbers."),
        ("run_tests", "path", "Run the tests for one source file."),
        ("search", "query", "Find a symbol's uses, as JSON."),
    ]
]


def synthetic(api, steps, *, seed=0, lines=30, parallel=0.2, reasoning=False, user_every=0, reuse_ids=False):
    """A coding agent's history of `steps` tool rounds, which follows `TASK` and ends on results or the user.

    Results average `lines` lines, a share `parallel` of the rounds makes several calls, and every `user_every` rounds
    the agent reports and the user answers. With the same options, a longer history extends a shorter one.
    """
    rng, history = random.Random(seed), []

    def symbol():
        return f"{rng.choice(VERBS)}_{rng.choice(NOUNS)}_{rng.randrange(100)}"

    def use_tool():
        path, numbers = f"billing/{rng.choice(NOUNS)}/{symbol()}.py", range(1, rng.randint(1, 2 * lines - 1) + 1)
        match rng.choice(["read_file", "read_file", "run_tests", "search"]):
            case "read_file":
                code = [f"{n:4}  {rng.choice(NOUNS)} = {symbol()}({rng.choice(NOUNS)}, {n})" for n in numbers]
                return "read_file", {"path": path}, "\n".join(code)
            case "run_tests":
                report = [f"test_{symbol()} {'FAILED' if rng.random() < 0.1 else 'PASSED'}" for _ in numbers]
                return "run_tests", {"path": path}, "\n".join(report)
        hits = [{"path": f"billing/{symbol()}.py", "line": rng.randrange(1, 400)} for _ in numbers]
        return "search", {"query": symbol()}, json.dumps(hits)

    for step in range(1, steps + 1):
        calls, results, subject = [], [], symbol()
        for k in range(rng.randint(2, 3) if rng.random() < parallel else 1):
            name, arguments, output = use_tool()
            id_ = f"call_{step % 3 if reuse_ids else step}_{k}"
            calls.append(
                {"id": id_, "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            )
            results.append({"role": "tool", "tool_call_id": id_, "content": output})
        text = f"Next I will check {subject}." if rng.random() < 0.5 else None
        thought = {"reasoning_content": f"Step {step}: {subject} may round before it sums."} if reasoning else {}
        history += [{"role": "assistant", "content": text, "tool_calls": calls} | thought, *results]
        if user_every and step % user_every == 0:
            history.append({"role": "assistant", "content": f"After {step} steps, {subject} looks most likely."})
            history.append({"role": "user", "content": f"Go on, but leave {symbol()} as it is."})
    return convert(history, api)
