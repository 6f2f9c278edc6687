"""Anthropic Messages."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence

from assembler.providers.codec import (
    NO_RESULT,
    Codec,
    Links,
    Malformed,
    blocks_of,
    dumps,
    field,
    mapping_in,
    mark_last,
    message_of,
    options_of,
    refused,
    text_of,
    with_text,
)
from assembler.values.messages import Call, Message, Result, Role, Wire
from assembler.values.spec import Spec
from assembler.values.tools import Function

THINKING = ("thinking", "redacted_thinking")
_UNMARKABLE = (*THINKING, "fallback", "mcp_tool_listing")
_READABLE = (*THINKING, "text", "tool_use", "tool_result")
_LASTING = ("tool_addition", "tool_removal", "mcp_tool_listing")  # later turns depend on these
_EDIT_BETAS = {"clear": "context-management-2025-06-27", "compact": "compact-2026-01-12"}
BINDING_BETA = "thinking-binding-controls-2026-08-01"
_ON_DEMAND_BETA = "compact-2026-09-04"
_SYSTEM_BETAS = {  # for the keys that a system message may have
    "clear_at": "mid-conversation-system-clear-at-2026-08-21",
    "output_config": "mid-conversation-output-config-2026-07-01",
}

# What `client.messages.create` takes by name, other than what is assembled.
SDK_ARGUMENTS = frozenset(
    {"cache_control", "container", "diagnostics", "inference_geo", "metadata", "output_config", "service_tier"}
    | {"speed", "stop_sequences", "stream", "thinking", "tool_choice", "user_profile_id", "workspace_id"}
)
_TOKENS_AN_HOUR = 128_000  # the SDK's idea of how fast a model writes


class Anthropic(Codec):
    api = "anthropic"
    call_id = re.compile(r"[a-zA-Z0-9_-]+")
    groups_results = True
    markers = 4

    def tidy(self, wire: Wire) -> str | None:
        if wire.get("type") == "message":  # a whole response, of which the API takes back only two keys
            for key in wire.keys() - {"role", "content"}:
                del wire[key]
        return "it held blank text, which the API refuses" if _tidy_blocks(wire) else None

    def read(self, wire: Wire) -> Message | None:
        role: Role = wire.get("role", "")
        if role not in ("user", "assistant", "system"):
            raise Malformed("its role is not one that this API has. Use user, assistant or system")
        text, _ = text_of(wire.get("content"))
        kinds = [field(block, "type") for block in blocks_of(wire)]
        settings = [key for key in _SYSTEM_BETAS if wire.get(key)] if role == "system" else []
        if not (kinds or text.strip() or "output_config" in settings):
            return None
        calls = tuple(
            Call(field(block, "id"), field(block, "name"), dumps(block.get("input")))
            for block in _of_type(wire, "tool_use")
        )
        results = tuple(
            Result(field(block, "tool_use_id"), *text_of(block.get("content")))
            for block in _of_type(wire, "tool_result")
        )
        if (calls and role != "assistant") or (results and role != "user"):
            raise Malformed("its role does not suit its blocks. Calls are the assistant's, and results the user's")
        if "tool_result" in kinds[len(results) :]:
            raise Malformed("it has other blocks ahead of a tool result. Put the results first")
        thoughts = [str(block.get("thinking", "")) for block in _of_type(wire, *THINKING)]
        return message_of(
            "tool" if results and len(results) == len(kinds) else role,
            text,
            calls,
            results,
            reasoning="\n".join(thoughts) if thoughts else None,
            opaque=bool(settings) or any(kind not in _READABLE for kind in kinds),
            pinned="output_config" in settings or any(kind in _LASTING for kind in kinds),
        )

    def links(self, wire: Wire) -> Links:
        offers, refers, compacts, leads, kind = [], [], False, False, "text"
        for block in blocks_of(wire):
            kind = block["type"]
            if kind.endswith("_tool_use"):
                offers.append(field(block, "id"))
            elif kind.endswith("_tool_result") and "tool_use_id" in block:
                refers.append(field(block, "tool_use_id"))
            elif kind == "tool_result" and block.get("status") == "running":
                offers.append(block["tool_use_id"])
            elif kind == "compaction":  # with no content it failed, and only the on-demand kind is signed
                compacts, leads = compacts or bool(block.get("content")), leads or bool(block.get("signature"))
            if isinstance(caller := block.get("caller"), dict) and caller.get("tool_id"):  # code on the server called
                refers.append(field(caller, "tool_id"))
        paused = wire["role"] == "assistant" and kind not in _READABLE
        return Links(tuple(offers), tuple(refers), compacts=compacts, leads=leads, paused=paused)

    def set_result(self, wire: Wire, slot: int, text: str, keep_media: bool) -> None:
        block = _of_type(wire, "tool_result")[slot]
        block["content"] = with_text(block.get("content"), text, "text", keep_media)

    def set_arguments(self, wire: Wire, slot: int, arguments: str) -> None:
        _of_type(wire, "tool_use")[slot]["input"] = json.loads(arguments)

    def set_ids(self, wire: Wire, message: Message) -> None:
        for block, call in zip(_of_type(wire, "tool_use"), message.calls, strict=True):
            block["id"] = call.id
        for block, result in zip(_of_type(wire, "tool_result"), message.results, strict=False):
            block["tool_use_id"] = result.id

    def drop_reasoning(self, wire: Wire) -> None:
        rest = [block for block in blocks_of(wire) if block["type"] not in THINKING]
        wire["content"] = rest or "[Only reasoning was here, and it was cleared.]"

    def close(self, wire: Wire | None, calls: Iterable[Call]) -> Wire:
        wire = wire or {"role": "user", "content": []}
        at = len(_of_type(wire, "tool_result"))
        wire["content"][at:at] = [
            {"type": "tool_result", "tool_use_id": call.id, "content": NO_RESULT, "is_error": True} for call in calls
        ]
        return wire

    def tools(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        declared = [
            {"name": name}
            | ({} if description is None else {"description": description})
            | {"input_schema": schema or {"type": "object", "properties": {}}, **extras}
            for name, description, schema, extras in functions
        ]
        return sorted(declared + builtin, key=lambda tool: str(tool.get("name", "")))

    def request(self, spec: Spec, system: str, messages: list[Wire], tools: list[Wire], opaque: Sequence[Wire]) -> Wire:
        request: Wire = {"model": spec.model.name, "max_tokens": spec.reserve_output}
        if tools:
            request["tools"] = tools
        if system:
            request["system"] = [{"type": "text", "text": system, **_marker(spec)}]
        elif loaded := [tool for tool in tools if not tool.get("defer_loading")]:
            loaded[-1].update(_marker(spec))
        request["messages"] = messages
        return request | _options(spec, opaque)

    def keeps_system(self, spec: Spec, wire: Wire, before: Message | None, after: Message | None) -> bool:
        follows_user = before is not None and (before.role != "assistant" or before.paused)
        return spec.model.system_messages and follows_user and (after is None or after.role == "assistant")

    def mark(self, spec: Spec, wire: Wire) -> bool:
        return spec.cache and mark_last(
            wire, "content", "text", lambda block: block["type"] not in _UNMARKABLE, _marker(spec)
        )


def thinks(spec: Spec) -> bool:
    body = spec.request.get("extra_body")
    thinking = spec.request.get("thinking") or (body.get("thinking") if isinstance(body, dict) else None)
    return _is_on(spec, thinking)


def bound_thinking(spec: Spec, thinking: Wire | None) -> Wire | None:
    """The thinking setting with `drop_block` added, or None if the model has no need of that.

    Any edit invalidates the thinking after it, and only the server knows which blocks those are.
    """
    if not (spec.model.binds_thinking and _is_on(spec, thinking)):
        return None
    return {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}} | (thinking or {})


def _is_on(spec: Spec, thinking: object) -> bool:
    if not (thinking and isinstance(thinking, dict)):
        return spec.model.always_thinks
    return thinking.get("type") not in ("disabled", "between_tools")  # the second is how Sonnet 5.5 says "off"


def _options(spec: Spec, opaque: Sequence[Wire]) -> Wire:
    """The spec's further arguments in the form that the SDK takes, with the beta headers that they need."""
    options = options_of(spec, SDK_ARGUMENTS)
    body, thinking = options.pop("extra_body", {}), mapping_in(spec, options, "thinking")
    headers = {name.lower(): value for name, value in mapping_in(spec, options, "extra_headers").items()}
    if spec.request:
        _check(spec, options | body, headers)
    if spec.cache:
        options.pop("cache_control", None)  # it would be a fifth marker, where we have already put one
    if bound := bound_thinking(spec, thinking):
        thinking = options["thinking"] = bound

    # Unless it has a timeout, the SDK refuses to wait for a reply that may be long.
    slow = "opus" in spec.model.name and spec.model.version < 4.5
    if spec.reserve_output > (8192 if slow else _TOKENS_AN_HOUR // 6) and not options.get("stream"):
        options.setdefault("timeout", max(600, 3600 * spec.reserve_output // _TOKENS_AN_HOUR))

    betas = re.findall(r"[\w.-]+", f"{body.pop('betas', '')} {headers.pop('anthropic-beta', '')}")
    if betas := [*betas, *filter(None, _betas(thinking, body, opaque))]:
        headers["anthropic-beta"] = ",".join(dict.fromkeys(betas))
    options.pop("extra_headers", None)
    return options | {key: value for key, value in (("extra_body", body), ("extra_headers", headers)) if value}


def _check(spec: Spec, options: Wire, headers: Wire) -> None:
    if spec.model.known and "anthropic-version" not in headers:
        for key in sorted(options.keys() & {"temperature", "top_k", "top_p"}):
            fix = "Remove it, or name an older `anthropic-version` under `extra_headers`."
            raise refused(spec, key, f"The API version that Anthropic's SDK asks for refuses `{key}`.", fix)
    if "compaction" in options and "context_management" in options:
        message = "The API refuses `compaction` together with `context_management`."
        raise refused(spec, "compaction", message, "Remove one of them.")
    edits = mapping_in(spec, options, "context_management").get("edits", [])
    if not (isinstance(edits, list) and all(isinstance(edit, dict) for edit in edits)):
        raise refused(spec, "context_management", "`edits` is not a list of mappings.", "Give each edit a `type`.")
    edits.sort(key=lambda edit: not str(edit.get("type")).startswith("clear_thinking"))  # the API wants it first


def _betas(thinking: Wire, body: Wire, opaque: Sequence[Wire]) -> Iterator[str | None]:
    if "block_binding" in thinking:
        yield BINDING_BETA
    for edit in body.get("context_management", {}).get("edits", ()):
        yield _EDIT_BETAS.get(str(edit.get("type")).partition("_")[0])
    if "compaction" in body:
        yield _ON_DEMAND_BETA
    for wire in opaque:
        yield from (beta for key, beta in _SYSTEM_BETAS.items() if wire.get(key))
        for block in _of_type(wire, "compaction", "tool_addition", "tool_removal"):
            if block["type"] != "compaction":
                yield "mid-conversation-tool-changes-2026-07-01"
            else:
                yield _ON_DEMAND_BETA if block.get("signature") else _EDIT_BETAS["compact"]


def _marker(spec: Spec) -> Wire:
    ttl = {"ttl": spec.cache_ttl} if spec.cache_ttl else {}
    return {"cache_control": {"type": "ephemeral", **ttl}} if spec.cache else {}


def _of_type(wire: Wire, *kinds: str) -> list[Wire]:
    return [block for block in blocks_of(wire) if block.get("type") in kinds]


def _tidy_blocks(holder: Wire) -> bool:
    """Remove markers and blank text, at any depth that a caller may have put them. True if there was blank text."""
    blank = False
    if blocks_of(holder) or isinstance(holder.get("content"), list):
        blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in holder["content"]]
        holder["content"] = [block for block in blocks if block.get("type") != "text" or field(block, "text").strip()]
        blank = len(holder["content"]) < len(blocks)
        for block in holder["content"]:
            block.pop("cache_control", None)
            if block.get("type") in ("tool_result", "search_result"):
                blank |= _tidy_blocks(block)
            elif block.get("type") == "document" and isinstance(block.get("source"), dict):
                blank |= _tidy_blocks(block["source"])
    if holder.get("is_error") and not holder.get("content"):
        holder["content"], blank = "[The tool failed with no output.]", True
    return blank
