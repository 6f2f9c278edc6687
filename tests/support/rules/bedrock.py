"""What Converse refuses beyond the shapes that botocore checks before it sends."""

import itertools
import re

from .common import NAME, tool_names, unique

CACHING = re.compile(r"claude-(3-7|3-5-haiku|[a-z]+-[4-9])|amazon\.nova")
DOCUMENT_NAME = re.compile(r"[a-zA-Z0-9()\[\]-]+( [a-zA-Z0-9()\[\]-]+)*")


def converse(body, headers):
    yield from _turns(body["messages"])
    yield from _blocks(body)
    for message in body["messages"]:
        yield from _results_for_model(body["modelId"], message["role"], message["content"])
        yield from _other_blocks_for_model(body["modelId"], message["role"], message["content"])


def _results_for_model(model, role, blocks):
    kinds = [kind for block in blocks for kind in block]
    if role == "user" and "toolResult" in kinds:
        beside = set(kinds) - {"toolResult", "cachePoint"}
        if ("claude" in model and beside & {"document", "video"}) or (re.search("llama|pixtral", model) and beside):
            yield "messages: this model takes no such block in the turn of a toolResult"
    for result in _held(blocks, "toolResult"):
        if not result["content"]:
            yield "messages: the content of a toolResult is empty"
        if _held(result["content"], "image") and not re.search("claude|nova|llama4", model):
            yield "messages: this model takes no image in a toolResult"


def _other_blocks_for_model(model, role, blocks):
    kinds = [kind for block in blocks for kind in block]
    for thought in _held(_held(blocks, "reasoningContent"), "reasoningText"):
        if re.search(r"nova-(pro|lite|micro)|deepseek\.r1", model) or (
            "claude" in model and "signature" not in thought
        ):
            yield "messages: this model refuses this reasoning"
    if ("video", "cachePoint") in itertools.pairwise(kinds):
        yield "messages: a cachePoint may not follow a video"
    if role == "assistant" and "toolResult" in kinds and "nova-2" not in model:
        yield "messages: the server runs no tools for this model"
    if (role == "system" or "toolAddition" in kinds) and not (role == "system" and "claude" in model):
        yield "messages: only Claude takes a system message, and only that may add a tool"


def _turns(messages):
    roles = [message["role"] for message in messages]
    if roles[:1] != ["user"]:
        yield "messages: a conversation must start with a user message"
    if any(first == second for first, second in itertools.pairwise(roles)):
        yield "messages: a conversation must alternate between user and assistant roles"

    waiting = []
    for index, message in enumerate(messages):
        blocks = message["content"]
        if all("cachePoint" in block for block in blocks):
            yield f"messages.{index}: the content field is empty"
        if message["role"] == "assistant":
            served = {call["toolUseId"] for call in _held(blocks, "toolUse") if call.get("type") == "server_tool_use"}
            blocks = [b for b in blocks if b.get("toolUse", b.get("toolResult", {})).get("toolUseId") not in served]
        answers = [result["toolUseId"] for result in _held(blocks[: len(waiting)], "toolResult")]
        if sorted(answers) != sorted(waiting) or len(_held(blocks, "toolResult")) != len(waiting):
            yield f"messages.{index}: expected toolResult blocks first, for exactly {waiting}"
        waiting = [call["toolUseId"] for call in _held(blocks, "toolUse")]
        if not all(NAME.fullmatch(call["name"]) and type(call["input"]) is dict for call in _held(blocks, "toolUse")):
            yield f"messages.{index}: a toolUse needs a valid name, and an object as its input"
        if _held(blocks, "document") and not _held(blocks, "text"):
            yield f"messages.{index}: a text block must be included when using documents"


def _blocks(body):
    tools = body.get("toolConfig", {}).get("tools", [])
    blocks = [block for message in body["messages"] for block in message["content"]]
    results = _held(blocks, "toolResult")
    blocks += [block for result in results for block in result["content"]] + body.get("system", []) + tools
    if any(len(block) != 1 for result in results for block in result["content"]):
        yield "messages: a block of a toolResult must have exactly one key"
    if results and not tools:
        yield "toolConfig: must be defined when using toolUse and toolResult content blocks"
    if any(not text.strip() for text in _held(blocks, "text")):
        yield "messages: a text field is blank"
    if any("status" in result for result in results) and not re.search("claude|nova", body["modelId"]):
        yield "messages: this model does not support the status field"
    yield from tool_names([tool["name"] for tool in _held(tools, "toolSpec")])
    yield from unique("messages", "toolUse ids", [call["toolUseId"] for call in _held(blocks, "toolUse")])

    names = [document["name"] for document in _held(blocks, "document")]
    yield from unique("messages", "document names", names)
    if len(names) > 5 or len(_held(blocks, "image")) > 20:
        yield "messages: at most 5 documents and 20 images"
    if not all(map(DOCUMENT_NAME.fullmatch, names)):
        yield "messages: a document's name holds a character that is not allowed"
    most = 4 if CACHING.search(body["modelId"]) else 0
    if len(_held(blocks, "cachePoint")) > most:
        yield f"body: this model takes at most {most} cache points"


def _held(blocks, kind):
    return [block[kind] for block in blocks if kind in block]
