"""Anthropic Messages."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from assembler.items import Call, Message, Result, Role
from assembler.plain import duplicate
from assembler.providers.dialect import (
    NO_RESULT,
    Dialect,
    Function,
    Links,
    Malformed,
    Wire,
    blocks_of,
    dumps,
    field,
    mark_last,
    text_of,
    with_text,
)
from assembler.spec import Spec

_THINKING = ("thinking", "redacted_thinking")
_UNMARKABLE = (*_THINKING, "fallback", "mcp_tool_listing")
_READABLE = (*_THINKING, "text", "tool_use", "tool_result")
_LASTING = ("tool_addition", "tool_removal", "mcp_tool_listing")  # later turns depend on these
_EDIT_BETAS = {"clear": "context-management-2025-06-27", "compact": "compact-2026-01-12"}

# What `client.messages.create` takes by name. Anything else reaches the server through `extra_body`.
_SDK_ARGUMENTS = frozenset(
    {"cache_control", "container", "diagnostics", "inference_geo", "metadata", "output_config", "service_tier"}
    | {"speed", "stop_sequences", "stream", "thinking", "tool_choice", "user_profile_id", "workspace_id"}
    | {"extra_body", "extra_headers", "extra_query", "timeout"}
)


class Anthropic(Dialect):
    api = "anthropic"
    call_id = re.compile(r"[a-zA-Z0-9_-]+")
    groups_results = True
    markers = 4

    def tidy(self, wire: Wire) -> str | None:
        if wire.get("type") == "message":  # a whole response, of which the API takes back only two keys
            for key in wire.keys() - {"role", "content"}:
                del wire[key]
        blank = False
        for holder in (wire, *_of_type(wire, "tool_result")):
            blocks = blocks_of(holder)
            for block in blocks:
                block.pop("cache_control", None)
            if any(map(_is_blank, blocks)):
                holder["content"], blank = [block for block in blocks if not _is_blank(block)], True
            if holder.get("is_error") and not holder.get("content"):
                holder["content"], blank = "[The tool failed with no output.]", True
        return "it held blank text, which the API refuses" if blank else None

    def read(self, wire: Wire) -> Message | None:
        role: Role = wire.get("role", "")
        if role not in ("user", "assistant", "system"):
            raise Malformed(f"its role is {role!r}. Use user, assistant or system")
        text, _ = text_of(wire.get("content"))
        kinds = [field(block, "type") for block in blocks_of(wire)]
        if not kinds and not text.strip():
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
        thoughts = [str(block.get("thinking", "")) for block in _of_type(wire, *_THINKING)]
        return Message(
            "tool" if results and len(results) == len(kinds) else role,
            text,
            calls,
            results,
            reasoning="\n".join(thoughts) if thoughts else None,
            opaque=any(kind not in _READABLE for kind in kinds),
            pinned=any(kind in _LASTING for kind in kinds),
        )

    def links(self, wire: Wire) -> Links:
        offers, refers, compacts = [], [], False
        for block in blocks_of(wire):
            kind = block["type"]
            if kind.endswith("_tool_use"):
                offers.append(field(block, "id"))
            elif kind.endswith("_tool_result") and "tool_use_id" in block:
                refers.append(field(block, "tool_use_id"))
            elif kind == "tool_result" and block.get("status") == "running":
                offers.append(block["tool_use_id"])
            elif kind == "compaction":
                compacts = compacts or bool(block.get("content") or block.get("signature"))
        return Links(tuple(offers), tuple(refers), compacts=compacts)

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
        rest = [block for block in blocks_of(wire) if block["type"] not in _THINKING]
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

    def request(self, spec: Spec, system: str, messages: list[Wire], tools: list[Wire]) -> Wire:
        request: Wire = {"model": spec.model.name, "max_tokens": spec.reserve_output}
        if tools:
            request["tools"] = tools
        if system:
            request["system"] = [{"type": "text", "text": system, **_marker(spec)}]
        elif loaded := [tool for tool in tools if not tool.get("defer_loading")]:
            loaded[-1].update(_marker(spec))
        request["messages"] = messages
        return request | _options(spec, messages)

    def keeps_system(self, spec: Spec, before: Message | None, after: Message | None) -> bool:
        follows_user = before is not None and (before.role != "assistant" or before.opaque)
        return spec.model.system_messages and follows_user and (after is None or after.role == "assistant")

    def mark(self, spec: Spec, wire: Wire) -> bool:
        return spec.cache and mark_last(
            wire, "content", "text", lambda block: block["type"] not in _UNMARKABLE, _marker(spec)
        )


def thinks(spec: Spec) -> bool:
    thinking = spec.request.get("thinking")
    return thinking.get("type") != "disabled" if isinstance(thinking, dict) else spec.model.always_thinks


def _options(spec: Spec, messages: list[Wire]) -> Wire:
    """The spec's further arguments in the form that the SDK takes, with the beta headers that they need."""
    options: Wire = duplicate(dict(spec.request))
    body = options.pop("extra_body", {}) | {key: options.pop(key) for key in list(options) if key not in _SDK_ARGUMENTS}
    headers = options.pop("extra_headers", {})
    betas = [*body.pop("betas", ()), *headers.pop("anthropic-beta", "").replace(",", " ").split()]
    if spec.cache:
        options.pop("cache_control", None)  # it would be a fifth marker, where we have already put one

    if spec.model.binds_thinking and thinks(spec):
        # Any edit invalidates the thinking after it, and only the server knows which blocks those are.
        thinking = options.setdefault("thinking", {"type": "adaptive"})
        thinking.setdefault("block_binding", {"prefix_mismatch_behavior": "drop_block"})
    if "block_binding" in options.get("thinking", ()):
        betas.append("thinking-binding-controls-2026-08-01")
    for edit in body.get("context_management", {}).get("edits", ()):
        betas.append(_EDIT_BETAS.get(str(edit.get("type")).partition("_")[0]))
    if "compaction" in body:
        betas.append("compact-2026-09-04")
    for wire in messages:
        if type(wire["content"]) is list and wire["content"][0]["type"] == "compaction":
            betas.append("compact-2026-09-04" if wire["content"][0].get("signature") else _EDIT_BETAS["compact"])

    if any(betas):
        headers["anthropic-beta"] = ",".join(dict.fromkeys(filter(None, betas)))
    return options | {key: value for key, value in (("extra_body", body), ("extra_headers", headers)) if value}


def _marker(spec: Spec) -> Wire:
    ttl = {"ttl": spec.cache_ttl} if spec.cache_ttl else {}
    return {"cache_control": {"type": "ephemeral", **ttl}} if spec.cache else {}


def _of_type(wire: Wire, *kinds: str) -> list[Wire]:
    return [block for block in blocks_of(wire) if block.get("type") in kinds]


def _is_blank(block: Wire) -> bool:
    return block.get("type") == "text" and not field(block, "text").strip()
