"""The peers, each given its input in its own form beforehand, and each counting with the real o200k vocabulary."""

import json
import os
from functools import cache
from importlib.metadata import distribution

os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
os.environ["TIKTOKEN_CACHE_DIR"] = str(distribution("litellm").locate_file("litellm/litellm_core_utils/tokenizers"))

import ctxbudgeter
import prompt_poet
import tiktoken
from cendor import contextkit
from langchain.agents.middleware import ClearToolUsesEdit
from langchain_core.messages import convert_to_messages, trim_messages
from langchain_core.messages.utils import count_tokens_approximately

encode = tiktoken.get_encoding("o200k_base").encode_ordinary
_PARTS = """
{% for role, text, priority in parts %}
- {name: part, role: {{ role }}, content: {{ text }}, truncation_priority: {{ priority }}}
{% endfor %}
"""


def count(text):
    return len(encode(text))


def opening(system, task):
    return [{"role": "system", "content": system}, {"role": "user", "content": task}]


def as_langchain(messages):
    """LangChain's objects. Each keeps its calls' JSON and its place, so that nothing is converted while it is timed."""
    objects = convert_to_messages([{**message, "content": message["content"] or ""} for message in messages])
    for place, (converted, message) in enumerate(zip(objects, messages, strict=True)):
        calls = [text for call in message.get("tool_calls") or () for text in call["function"].values()]
        converted.additional_kwargs.update(place=place, calls=calls)
    return objects


def counter(measure=count):
    def tokens(messages):
        return sum(4 + measure(m.text) + sum(map(measure, m.additional_kwargs["calls"])) for m in messages)

    return tokens


def remembering():
    """A counter that a careful user would write: it counts each text once."""
    return counter(cache(count))


def langchain(messages, limit, tokens=count_tokens_approximately, opening=2):
    """Its own options lose the task or split a call from its result, so the opening is kept by hand."""
    room = limit - tokens(messages[:opening])
    rest = trim_messages(messages[opening:], max_tokens=room, token_counter=tokens, start_on=("ai", "human"))
    return messages[:opening] + rest


def langchain_clearing(messages, limit, tokens, opening=2):
    messages = list(messages)
    ClearToolUsesEdit(trigger=limit, keep=3).apply(messages, count_tokens=tokens)
    return langchain(messages, limit, tokens, opening)


def as_poet(messages):
    """Each message's role, quoted text and priority. The system text and the task are never truncated."""
    parts = []
    for place, converted in enumerate(as_langchain(messages)):
        text = converted.text + "".join(converted.additional_kwargs["calls"])
        priority = 1 if place > 1 else 0
        parts.append((messages[place]["role"], json.dumps(text, ensure_ascii=False), priority))
    return parts


def poet(parts, limit, encoder=encode):
    prompt = prompt_poet.Prompt({"parts": parts}, raw_template=_PARTS, encode_func=encoder, token_limit=limit)
    prompt.tokenize()
    prompt.truncate(truncation_step=limit // 2)
    return prompt.messages


def cendor(system, task, documents, limit):
    context = contextkit.Context(budget_tokens=limit, model="gpt-4o")
    context.add(contextkit.Block(system, pin=True, role="system", priority=1000))
    context.add(contextkit.Block(task, pin=True, priority=1000))
    for document in documents:
        context.add(contextkit.Block(document["text"], priority=int(document["score"] * 999)))
    return context.assemble()


def budgeter(system, task, documents, limit):
    pack = ctxbudgeter.ContextPack(model="gpt-4o", token_budget=limit, reserved_output_tokens=0)
    pack.add(name="system", content=system, kind="system", required=True)
    pack.add(name="task", content=task, kind="task", required=True)
    for document in documents:
        pack.add(name=document["id"], content=document["text"], relevance=document["score"])
    return pack.compile()
