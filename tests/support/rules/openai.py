"""OpenAI Chat Completions and Responses."""

import itertools
import json
import re

from .common import Disputed, keys, schema_nodes, schema_rules, tool_names, unique, version, words

SHARED_KEYS = words(
    "model metadata moderation parallel_tool_calls prompt_cache_key prompt_cache_options prompt_cache_retention "
    "safety_identifier service_tier store stream stream_options temperature tool_choice tools top_logprobs top_p user"
)
CHAT_KEYS = SHARED_KEYS | words(
    "messages audio frequency_penalty function_call functions logit_bias logprobs max_completion_tokens max_tokens "
    "modalities n prediction presence_penalty reasoning_effort response_format seed stop verbosity web_search_options"
)
RESPONSES_KEYS = SHARED_KEYS | words(
    "input instructions background context_management conversation include max_output_tokens max_tool_calls "
    "previous_response_id prompt reasoning text truncation"
)
# For each role: the keys it takes beside `role`, `content` and `name`, and its types of part.
CHAT_ROLES = {
    "system": (words(""), words("text")),
    "developer": (words(""), words("text")),
    "user": (words(""), words("text image_url input_audio file")),
    # reasoning_content is how compatible servers, such as DeepSeek's, take their reasoning back.
    "assistant": (words("tool_calls function_call refusal audio annotations reasoning_content"), words("text refusal")),
    "tool": (words("tool_call_id"), words("text image_url")),  # documented as text only, but images are accepted
    "function": (words(""), words("")),
}
# For each type of item: the keys it takes beside `type`, `id` and `status`, those it needs, and its ids' prefix.
ITEMS = {
    "message": (words("role content phase"), "role content", "msg"),
    "reasoning": (words("summary content encrypted_content"), "summary", "rs"),
    "function_call": (words("call_id name arguments namespace caller async"), "call_id name arguments", "fc"),
    "function_call_output": (words("call_id output name namespace caller"), "call_id output", "fc"),
}
RESPONSES_ONLY = re.compile(
    r"(gpt|o\d)-(.+-)?(pro|codex|deep-research|cyber|daybreak|rosalind|law|healthcare)\b|computer-use-preview"
)
CALLS = words(
    "function_call custom_tool_call computer_call shell_call local_shell_call apply_patch_call clock_call "
    "video_metadata_call video_read_call program"
)
CALL_OF = {f"{call}_output": call for call in CALLS} | {
    "tool_search_output": "tool_search_call",
    "mcp_approval_response": "mcp_approval_request",
}


def _chat_reasoning(model, tools, effort):
    if not model.startswith("gpt-"):
        return
    may_stop = model.startswith(("gpt-6-sol", "gpt-6-luna", "gpt-6.1-terra"))
    if effort == "none" and version(model) >= (6, 0) and not may_stop:
        yield "reasoning_effort: this model does not take 'none'"
    refuses_by_default = version(model) >= (5, 6) and effort != "none"
    refuses_if_asked = version(model) == (5, 4) and effort not in (None, "none")
    if any(tool["type"] == "function" for tool in tools) and (refuses_by_default or refuses_if_asked):
        yield "tools: this model takes function tools only with reasoning_effort 'none'"


def _without(value, names):
    if isinstance(value, dict):
        return {key: _without(child, names) for key, child in value.items() if key not in names}
    if isinstance(value, list):
        return [_without(child, names) for child in value]
    return value


def chat(body, headers):
    if "claude" in str(body.get("model")):  # a gateway, which passes these on
        if json.dumps(body).count('"cache_control":') > 4:
            yield "messages: at most 4 blocks may have cache_control"
        body = _without(body, {"cache_control", "thinking", "thinking_blocks", "reasoning_details"})
    yield from _chat(body)
    yield from _other_makers(body["model"], body["messages"])


def _other_makers(model, messages):
    replies = [message["tool_calls"] for message in messages if message.get("tool_calls")]
    if model.startswith("mistral"):
        if not all(re.fullmatch("[a-zA-Z0-9]{9}", call["id"]) for calls in replies for call in calls):
            yield "messages: a call's id must be 9 letters and digits"
        if ("tool", "user") in itertools.pairwise(message["role"] for message in messages):
            yield "messages: a user message may not follow a tool message"
    is_gemini_3 = model.startswith("gemini") and version(model) >= (3, 0)
    if is_gemini_3 and not all("thought_signature" in str(calls[0].get("extra_content")) for calls in replies):
        yield "messages: a call is missing its thought_signature"


def _chat(body):
    yield from keys("body", body, CHAT_KEYS, "model messages")
    model, tools = body["model"], body.get("tools") or []
    yield from tool_names([tool[tool["type"]]["name"] for tool in tools])
    yield from _no_deferral(tools)
    yield from _schemas([tool["function"] for tool in tools if tool["type"] == "function"])
    if RESPONSES_ONLY.match(model):
        yield "model: only supported in v1/responses"
    if len(tools) > 128:
        yield "tools: at most 128"
    yield from _chat_reasoning(model, tools, body.get("reasoning_effort"))
    if body.get("max_tokens") and (version(model) >= (5, 0) or model.startswith(("o1", "o3", "o4"))):
        yield "max_tokens: this model takes max_completion_tokens"
    if not body["messages"]:
        yield "messages: at least one is required"
    waiting = []
    for i, message in enumerate(body["messages"]):
        path = f"messages.{i}"
        yield from _chat_message(path, message, model)
        if message["role"] != "tool":
            if waiting:
                yield f"{path}: tool_calls must be followed by tool messages that answer {waiting}"
            waiting = [call["id"] for call in message.get("tool_calls") or []]
            yield from unique(path, "call ids", waiting)  # a later message may use one again
        elif message["tool_call_id"] in waiting:
            waiting.remove(message["tool_call_id"])
        else:
            yield f"{path}: a tool message must answer a call of the preceding assistant message"
    if waiting:
        yield f"messages: tool_calls must be followed by tool messages that answer {waiting}"


def _schemas(functions):
    for function in functions:
        path = f"tools.{function['name']}"
        schema = function.get("parameters") or {}
        yield from schema_rules(path, schema, "oneOf anyOf allOf enum not")
        for node in schema_nodes(schema):
            if node.get("type") == "array" and "items" not in node:
                yield Disputed(f"{path}: array schema missing items")
            if function.get("strict") and node.get("properties"):
                if node.get("additionalProperties") is not False:
                    yield f"{path}: additionalProperties must be false"
                if node["properties"].keys() - set(node.get("required") or ()):
                    yield f"{path}: required must include every key in properties"


def _call(path, call):
    if not re.fullmatch(r"[a-zA-Z0-9_-]+", call["name"]):
        yield f"{path}.name: must match [a-zA-Z0-9_-]+"
    if not isinstance(call["arguments"], str):
        yield f"{path}.arguments: must be a string"
        return
    try:
        json.loads(call["arguments"])
    except ValueError:  # OpenAI takes it, but a server that renders a chat template parses it
        yield Disputed(f"{path}.arguments: must be JSON")


def _no_deferral(tools):
    if any("defer_loading" in tool or "defer_loading" in tool[tool["type"]] for tool in tools):
        yield Disputed("tools: this API has no defer_loading")


def _chat_message(path, message, model):
    role, content = message["role"], message.get("content")
    if role not in CHAT_ROLES or (role in ("system", "developer") and model.startswith("o1-mini")):
        yield f"{path}.role: {role!r} is not supported"
        return
    allowed, kinds = CHAT_ROLES[role]
    yield from keys(path, message, allowed | {"role", "content", "name"})
    if content is None and not any(message.get(key) for key in ("tool_calls", "function_call", "refusal", "audio")):
        yield f"{path}.content: required"
    if content == [] or message.get("tool_calls") == []:
        yield f"{path}: content and tool_calls cannot be empty arrays"
    if content is not None:
        yield from _parts(f"{path}.content", content, kinds, model)
    for j, call in enumerate(message.get("tool_calls") or []):
        if not 0 < len(call["id"]) <= 40:
            yield f"{path}.tool_calls.{j}.id: must have 1 to 40 characters"
        if call["type"] == "function":
            yield from _call(f"{path}.tool_calls.{j}.function", call["function"])


def _file(path, file):
    if file.get("file_data") and not file.get("filename"):
        yield f"{path}.filename: required with file_data"


def _parts(path, content, kinds, model):
    if not isinstance(content, str | list):
        yield f"{path}: must be a string or an array of parts"
        return
    for j, part in enumerate([] if isinstance(content, str) else content):
        if isinstance(part, str):
            continue
        kind = part.get("type")
        if kind not in kinds:
            yield f"{path}.{j}.type: must be one of {sorted(kinds)}, not {kind!r}"
        elif kind.endswith("text"):
            yield from keys(
                f"{path}.{j}", part, words("type text annotations logprobs prompt_cache_breakpoint"), "text"
            )
        elif kind == "file":
            yield from keys(f"{path}.{j}.file", part["file"], {"file_data", "file_id", "filename"})
        yield from _file(f"{path}.{j}", part.get("file", part))
        if part.get("prompt_cache_breakpoint") and (version(model) < (5, 6) or kind in ("output_text", "refusal")):
            yield f"{path}.{j}: prompt_cache_breakpoint needs an input part, and GPT-5.6 or later"


def responses(body, headers):
    yield from keys("body", body, RESPONSES_KEYS, "model input")
    yield from tool_names([tool["name"] for tool in body.get("tools") or [] if tool["type"] in ("function", "custom")])
    yield from _schemas([tool for tool in body.get("tools") or [] if tool["type"] == "function"])
    yield from _deferral(body.get("tools") or [], body["model"])
    if not isinstance(body.get("instructions") or "", str):
        yield "instructions: must be a string"
    if isinstance(body["input"], str):
        return
    items = [{"type": "message"} | item for item in body["input"]]
    stored = body.get("previous_response_id") or body.get("conversation")
    if not (items or stored):
        yield "input: at least one item is required"
    for i, item in enumerate(items):
        yield from _item(f"input.{i}", item, body["model"])
        if item["type"] == "compaction_trigger" and i != len(items) - 1:
            yield f"input.{i}: compaction_trigger must be last"
    named = [item for item in items if item.get("id")]
    yield from unique("input", "item ids", [item["id"] for item in named if item["type"] != "message"])
    yield from map(Disputed, unique("input", "item ids", [item["id"] for item in named if item["type"] == "message"]))
    yield from _pairing(items, stored)
    yield from _reasoning(items, body)


def _deferral(tools, model):
    searches = any(tool["type"] == "tool_search" for tool in tools)
    if searches and model.startswith("gpt") and (version(model) < (5, 4) or "nano" in model):
        yield "tools: this model has no tool_search"
    if any(tool.get("defer_loading") for tool in tools) and not searches:
        yield "tools: deferred tools require tool_search"


def _item(path, item, model):
    if item["type"] in ITEMS:
        allowed, required, prefix = ITEMS[item["type"]]
        yield from keys(path, item, allowed | {"type", "id", "status"}, required)
        if not (item.get("id") or prefix).startswith(prefix):
            yield f"{path}.id: must begin with {prefix!r}"
    if len(item.get("call_id") or "") > 64:
        yield f"{path}.call_id: at most 64 characters"
    if item["type"] == "function_call":
        yield from _call(path, item)
    given = words("input_text input_image input_file input_audio input_video")
    if item["type"] == "function_call_output":
        yield from _parts(f"{path}.output", item["output"], given, model)
    if item["type"] == "message":
        if item["role"] not in ("user", "assistant", "system", "developer"):
            yield f"{path}.role: {item['role']!r} is not supported"
        kinds = {"output_text", "refusal"} if item["role"] == "assistant" else given
        yield from _parts(f"{path}.content", item["content"], kinds, model)


def _pairing(items, stored):
    waiting, answered = {}, []
    for i, item in enumerate(items):
        kind, key = item["type"], item.get("call_id") or item.get("approval_request_id") or item.get("id")
        if item.get("execution") == "server":
            continue
        if kind in CALL_OF.values():
            waiting[kind, key] = i
        elif kind in CALL_OF:
            answered.append(key)
            if waiting.pop((CALL_OF[kind], key), None) is None and not stored:
                yield f"input.{i}: no call found for the output with call_id {key!r}"
    for (_, key), i in waiting.items():
        if not items[i].get("async"):
            yield f"input.{i}: no output found for the call {key!r}"
    yield from unique("input", "outputs for one call_id", answered)


def _reasoning(items, body):
    """A reasoning item stays with the item after it.

    Only the provider knows which ids came with reasoning. Ours say so: `fc_1_after_rs_1` was produced after `rs_1`.
    """
    ids = {item.get("id") for item in items}
    for i, item in enumerate(items):
        _, _, needed = (item.get("id") or "").partition("_after_")
        if needed and needed not in ids:
            yield f"input.{i}: item {item['id']!r} was provided without its required reasoning item"
        if item["type"] != "reasoning":
            continue
        after = items[i + 1] if i + 1 < len(items) else {"type": "message"}
        own_message = after.get("role") == "assistant" and (after.get("id") or not item.get("id"))
        if after["type"] in CALL_OF or (after["type"] == "message" and not own_message):
            lenient = after.get("role") == "assistant" and body["model"].startswith("o3-mini")  # GPT-5 refuses it
            yield (Disputed if lenient else str)(
                f"input.{i}: reasoning was provided without its required following item"
            )
        if (body.get("store") is False or not item.get("id")) and not item.get("encrypted_content"):
            yield f"input.{i}: reasoning that is not stored needs its encrypted_content"
