"""Small specs, texts and messages for tests to build on."""

import json
import random

WORDS = "river stone quiet harbour maple signal copper window garden letter summer bridge candle market orchard".split()  # noqa: SIM905
HISTORY = {
    "openai-chat": "messages",
    "anthropic": "messages",
    "openai-responses": "input",
    "gemini": "contents",
    "bedrock": "messages",
}
MODELS = {
    "openai-chat": "gpt-4o",
    "openai-responses": "gpt-4o",
    "anthropic": "claude-sonnet-4-5",
    "gemini": "gemini-2.5-flash",
}


def spec(window=4000, **keys):
    """A spec with every tier fed by an optional input. A tier's keys are merged in; other keys are top-level."""
    tiers = {name: {"content": [{"input": name}]} for name in ("system", "task", "skills", "retrieved", "background")}
    tiers["history"] = {"input": "messages"}
    for name in tiers:
        tiers[name] |= keys.pop(name, {})
    named = [entry["input"] for tier in tiers.values() for entry in tier.get("content", [tier]) if "input" in entry]
    inputs = {name: {"default": None} for name in named} | keys.pop("inputs", {})
    base = {"version": 1, "model": "gpt-4o", "window": window, "reserve_output": 100}
    return base | {"inputs": inputs, "tiers": tiers} | keys


def prose(words, seed=0):
    """About 1.1 tokens a word, in sentences, and different for every seed."""
    rng = random.Random(seed)
    sentences = (" ".join(rng.choices(WORDS, k=min(10, words - done))) for done in range(0, words, 10))
    return f"Text {seed}: " + ". ".join(sentences) + "."


def user(text, **keys):
    return {"role": "user", "content": text, **keys}


def assistant(text, **keys):
    return {"role": "assistant", "content": text, **keys}


def tool_round(number, result, name="read", arguments=None, **keys):
    """One call and its result, in OpenAI Chat's format."""
    function = {"name": name, "arguments": json.dumps({"page": number} if arguments is None else arguments)}
    call = {"id": f"call_{number}", "type": "function", "function": function}
    return [assistant(None, tool_calls=[call], **keys), {"role": "tool", "tool_call_id": call["id"], "content": result}]


def loop(rounds, words=100, start=0):
    return [message for n in range(start, start + rounds) for message in tool_round(n, prose(words, n))]


def chat(exchanges, words=40):
    return [m for n in range(exchanges) for m in (user(prose(words, f"u{n}")), assistant(prose(words, f"a{n}")))]


def texts(value):
    """Every string in a request."""
    if isinstance(value, dict | list):
        return [text for child in (value.values() if isinstance(value, dict) else value) for text in texts(child)]
    return [value] if isinstance(value, str) else []


def sent(context):
    return "\n".join(texts(context.request))


def actions(context, tier):
    return {record.id: record.action for record in context.shed if record.tier == tier}
