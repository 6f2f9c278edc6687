"""Anthropic Messages."""

import re
from itertools import groupby

from .common import Disputed, keys, schema_rules, tool_names, unique, version, words
from .thinking import THINKING, blocks, drops_blocks, edited, unbound

VERSION = "2026-10-21"
RETIRED_KEYS = words("temperature top_p top_k")  # refused from VERSION on
BETA_KEYS = words("compaction context_management fallbacks mcp_servers output_format thread")
KEYS = words(
    "model max_tokens messages system tools tool_choice thinking cache_control container diagnostics inference_geo "
    "metadata output_config service_tier speed stop_sequences stream"
)
TOOL_KEYS = words(
    "type name description input_schema cache_control strict defer_loading input_examples allowed_callers "
    "eager_input_streaming"
)
# For each type: the keys it takes beside `type` and `cache_control`, and those it needs. Other types pass unread.
BLOCKS = {
    "text": (words("text citations"), "text"),
    "tool_use": (words("id name input caller toolset_name"), "id name input"),
    "tool_result": (words("tool_use_id content is_error status toolset_name"), "tool_use_id"),
    "thinking": (words("thinking signature"), "thinking signature"),
    "redacted_thinking": (words("data"), "data"),
}
ROLE_OF = {"tool_use": "assistant", "tool_result": "user", "document": "user"} | dict.fromkeys(THINKING, "assistant")
UNMARKABLE = THINKING | {"fallback", "mcp_tool_listing"}
EDITING, BINDING = "context-management-2025-06-27", "thinking-binding-controls-2026-08-01"
THRESHOLD, ON_DEMAND = "compact-2026-01-12", "compact-2026-09-04"
INLINE_TOOLS, THREADS = "inline-tools-2026-09-15", "message-threads-2026-08-12"


def messages(body, headers):
    yield from keys("body", body, KEYS | BETA_KEYS | RETIRED_KEYS, "model max_tokens messages")
    for check in (_shapes, _tools, _deferral, _pairing, _placement, _markers, _thinking, _compaction):
        yield from check(body)
    if headers is None:
        return
    sent = {name.strip() for name in headers.get("anthropic-beta", "").split(",")}
    for beta in sorted(set(_betas(body)) - sent):
        yield f"headers: this body needs the beta {beta}"
    if headers.get("anthropic-version", "") >= VERSION:
        for key in sorted(body.keys() & RETIRED_KEYS):
            yield f"body.{key}: not accepted by this API version"


def _content(body):
    """(path, role, block) for the system text and the messages, in prefix order."""
    for j, block in enumerate(blocks(body.get("system"))):
        yield f"system.{j}", "system", block
    for i, message in enumerate(body["messages"]):
        for j, block in enumerate(blocks(message.get("content"))):
            yield f"messages.{i}.content.{j}", message["role"], block


def _shapes(body):
    if not body["messages"]:
        yield "messages: at least one is required"
    for i, message in enumerate(body["messages"]):
        role = message["role"]
        extra = {"clear_at", "output_config"} if role == "system" else set()
        yield from keys(f"messages.{i}", message, {"role", "content"} | extra)
        if role not in ("user", "assistant", "system"):
            yield f"messages.{i}.role: unknown role {role!r}"
        prefill = role == "assistant" and i == len(body["messages"]) - 1
        if not (message.get("content") or prefill or message.get("output_config")):
            yield f"messages.{i}: content must be non-empty"
    for path, role, block in _content(body):
        beside_others = role == "assistant" and len(blocks(body["messages"][int(path.split(".")[1])]["content"])) > 1
        yield from _block(path, block, spaces_pass=beside_others)
        if ROLE_OF.get(block["type"], role) != role:
            yield f"{path}: a {block['type']} block cannot have the role {role}"


def _block(path, block, spaces_pass=False):
    kind = block["type"]
    if kind in BLOCKS:
        allowed, required = BLOCKS[kind]
        yield from keys(path, block, allowed | {"type", "cache_control"}, required)
    if kind == "text" and not block["text"].strip():
        yield (Disputed if spaces_pass and block["text"] else str)(f"{path}: text must contain non-whitespace")
    if kind == "tool_use":
        if not re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]):
            yield f"{path}.id: must match [a-zA-Z0-9_-]+"
        if not 0 < len(block["name"]) <= 200:
            yield f"{path}.name: must have 1 to 200 characters"
        if not isinstance(block["input"], dict):
            yield f"{path}.input: must be an object"
    if kind == "tool_result":
        yield from _result_block(path, block)


def _result_block(path, block):
    if "status" in block and "is_error" in block:
        yield f"{path}: status and is_error are exclusive"
    if block.get("is_error") and not block.get("content"):
        yield f"{path}: an error result needs content"
    if not isinstance(block.get("content"), str):
        for k, inner in enumerate(block.get("content") or []):
            if inner["type"] in ("audio", "resource", "resource_link"):
                yield f"{path}.content.{k}: a result cannot hold a block of type {inner['type']}"
            yield from _block(f"{path}.content.{k}", inner)
            if inner.get("cache_control"):
                yield f"{path}.content.{k}: cache_control belongs on a top-level block"


def _tools(body):
    tools = body.get("tools") or []
    yield from tool_names([tool["name"] for tool in tools if "name" in tool])
    for i, tool in enumerate(tools):
        if tool.get("type") in (None, "custom"):
            yield from keys(f"tools.{i}", tool, TOOL_KEYS, "name input_schema")
            if tool["input_schema"].get("type") != "object":
                yield f"tools.{i}.input_schema.type: must be 'object'"
            yield from _schema(f"tools.{i}.input_schema", tool["input_schema"])
    most_strict = 256 if re.search("(opus|sonnet)-5-6", body["model"]) else 20
    if sum(bool(tool.get("strict")) and not tool.get("defer_loading") for tool in tools) > most_strict:
        yield f"tools: at most {most_strict} may be strict"
    choice, model = body.get("tool_choice") or {}, body["model"]
    if choice.get("type") == "tool" and choice["name"] not in [tool.get("name") for tool in tools]:
        yield "tool_choice: names a tool that is not declared"
    unforceable = [(5, 1), (5, 2)] if re.search("fable|mythos", model) else [] if "haiku" in model else [(5, 5)]
    if choice.get("type") in ("any", "tool") and version(model) in unforceable:
        yield "tool_choice: this model cannot be forced to call a tool"


def _schema(path, schema):
    yield from schema_rules(path, schema, "oneOf anyOf allOf")
    if not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in schema.get("properties") or ()):
        yield f"{path}.properties: keys must match [a-zA-Z0-9_.-]{{1,64}}"


def _deferral(body):
    tools, model = body.get("tools") or [], body["model"]
    deferred = [tool for tool in tools if tool.get("defer_loading")]
    searches = any((tool.get("type") or "").startswith("tool_search") for tool in tools)
    if (deferred or searches) and "claude" in model and version(model) < (4, 5):
        yield Disputed("tools: this model has no tool search")
    if deferred and len(deferred) == len(tools):
        yield "tools: at least one tool must not be deferred"
    names = {tool.get("name") for tool in tools}
    if any(tool.get("type") == "mcp_toolset" for tool in tools):  # only the server knows these tools' names
        return
    for path, _, block in _content(body):
        content = block.get("content")
        inner = content.get("tool_references") if isinstance(content, dict) else content
        for reference in inner if isinstance(inner, list) else []:
            if reference.get("type") == "tool_reference" and reference["tool_name"] not in names:
                yield f"{path}: tool reference {reference['tool_name']!r} not found in available tools"


def _pairing(body):
    declared = [tool.get(key) for tool in body.get("tools") or [] for key in ("name", "type")]
    waiting, running, pending, ids, i = [], set(), {}, [], 0
    for role, neighbours in groupby(body["messages"], key=lambda message: message["role"]):  # neighbours merge
        group, path = list(neighbours), f"messages.{i}"
        i += len(group)
        content = [block for message in group for block in blocks(message.get("content"))]
        yield from _answers(path, content, waiting=waiting, running=running, declared=declared)
        if pending and role == "user" and any(block["type"] != "tool_result" for block in content):
            yield f"{path}: server calls {list(pending)} have no corresponding result"
        yield from _server_calls(path, content, pending)
        waiting = [block["id"] for block in content if block["type"] == "tool_use"]
        yield from unique(path, "tool_use ids", waiting)
        ids += waiting
    if waiting:
        yield f"messages: tool_use ids lack tool_result blocks immediately after: {waiting}"
    if any(not any(name and name in used for name in declared) for used in pending.values()):
        yield "tools: the tool of a pending server call must stay declared"
    yield from map(Disputed, unique("messages", "tool_use ids", ids))


def _answers(path, content, *, waiting, running, declared):
    """Check a turn's results against the calls that wait, and keep `running` up to date."""
    results = [block for block in content if block["type"] == "tool_result"]
    answered = [result["tool_use_id"] for result in results]
    if missing := [call for call in waiting if call not in answered]:
        yield f"{path}: tool_use ids lack tool_result blocks immediately after: {missing}"
    if content[: len(results)] != results:
        yield f"{path}: tool_result blocks must come first"
    yield from unique(path, "results for one call", [call for call in answered if call not in running])
    for result, call in zip(results, answered, strict=True):
        if call not in waiting and call not in running:
            yield f"{path}: unexpected tool_use_id {call!r}: its call is not in the previous message"
        running.discard(call)
        if result.get("status") == "running":
            running.add(call)
            if "wait_20261101" not in declared:
                yield f"{path}: a running result needs the wait_20261101 tool"


def _server_calls(path, content, pending):
    """Check the results of server tools, and keep `pending` up to date."""
    for block in content:
        if block["type"] == "server_tool_use":
            pending[block["id"]] = block["name"]
        served = block["type"].endswith("_tool_result") and block["type"] != "mcp_tool_result"
        if served and pending.pop(block["tool_use_id"], None) is None:
            yield f"{path}: unexpected tool_use_id {block['tool_use_id']!r} in a server tool's result"


def _placement(body):
    model, history = body["model"], body["messages"]
    roles = [message["role"] for message in history]
    kinds = [[block["type"] for block in blocks(message.get("content"))] or [""] for message in history]
    if roles[:1] == ["assistant"] and kinds[0][0] != "compaction":  # the direct API allows it, Bedrock does not
        yield Disputed("messages.0: the first message must be from the user")
    for i, role in enumerate(roles):
        if role != "system":
            continue
        if version(model) < ((4, 8) if re.search("opus|fable|mythos", model) else (5, 5)):
            yield f"messages.{i}: this model takes no system messages"
        follows = i > 0 and (roles[i - 1] != "assistant" or kinds[i - 1][-1].endswith("_tool_result"))
        if not follows or roles[i + 1 : i + 2] == ["user"]:
            yield f"messages.{i}: a system message must follow a user turn, and precede an assistant turn or the end"
    if roles[-1:] == ["assistant"] and not {"server_tool_use", "compaction"} & set(kinds[-1]):  # not a paused turn
        if version(model) >= (4, 6):
            yield "messages: this model does not support prefill, so the last message must be from the user"
        elif kinds[-1][-1] == "text" and blocks(history[-1]["content"])[-1]["text"][-1:].isspace():
            yield "messages: a prefill cannot end in whitespace"


def _markers(body):
    places = [(f"tools.{i}", tool) for i, tool in enumerate(body.get("tools") or [])]
    places += [(path, block) for path, _, block in _content(body)]
    eligible = [block for _, block in places if block.get("type") not in UNMARKABLE and not block.get("defer_loading")]
    markers = []
    for path, block in places:
        if block.get("cache_control"):
            markers.append(block["cache_control"])
            if block not in eligible:
                yield f"{path}: cache_control is not allowed on this block"
    if automatic := body.get("cache_control"):
        markers.append(automatic)
        if (eligible[-1].get("cache_control") or automatic).get("ttl", "5m") != automatic.get("ttl", "5m"):
            yield "cache_control: the last block already has another ttl"
    if len(markers) > 4:
        yield f"cache_control: at most 4 markers, found {len(markers)}"
    ttls = [marker.get("ttl", "5m") for marker in markers]
    if any(marker["type"] != "ephemeral" for marker in markers) or set(ttls) - {"5m", "1h"}:
        yield "cache_control: must be ephemeral, with a ttl of 5m or 1h"
    elif ttls != sorted(ttls):
        yield "cache_control: a 1h marker cannot follow a 5m one"


def _thinking(body):
    config = body.get("thinking") or {}
    if config.get("type") == "enabled" and not 1024 <= config["budget_tokens"] < body["max_tokens"]:
        yield "thinking.budget_tokens: must be at least 1024 and less than max_tokens"
    if config.get("block_binding") and config.get("type") not in ("enabled", "adaptive"):
        yield "thinking.block_binding: needs thinking to be on"
    for path, _, block in _content(body):
        if block["type"] == "thinking" and edited(block):
            yield f"{path}: thinking blocks cannot be modified"
    if not drops_blocks(body):
        for path in unbound(body):
            yield f"{path}: this thinking block is bound to a different conversation"


def _edits(body):
    return (body.get("context_management") or {}).get("edits") or []


def _compaction(body):
    if body.get("compaction") and body.get("context_management"):
        yield "compaction: exclusive with context_management"
    for i, edit in enumerate(_edits(body)):
        if edit["type"].startswith("clear_thinking") and i:
            yield f"context_management.edits.{i}: clear_thinking must be listed first"
        if edit["type"].startswith("compact") and (edit.get("trigger") or {}).get("value", 150_000) < 50_000:
            yield f"context_management.edits.{i}.trigger: must be at least 50000"
    found = [(path, block) for path, _, block in _content(body) if block["type"] == "compaction"]
    for path, block in found:
        if block.get("content") == "":
            yield f"{path}: compaction content cannot be empty"
        if block.get("signature") and path != "messages.0.content.0":
            yield f"{path}: compaction_block_misplaced"
        if block.get("signature") and len(found) > 1:
            yield f"{path}: compaction_block_ambiguous"


def _betas(body):
    for edit in _edits(body):
        yield THRESHOLD if edit["type"].startswith("compact") else EDITING
    if body.get("compaction"):
        yield ON_DEMAND
    if (body.get("thinking") or {}).get("block_binding"):
        yield BINDING
    if body.get("thread"):
        yield THREADS
    for _, _, block in _content(body):
        if block["type"] == "tool_addition" and block["tool"]["type"] == "tool_definition":
            yield INLINE_TOOLS
        if block["type"] == "compaction":
            yield ON_DEMAND if block.get("signature") else THRESHOLD
