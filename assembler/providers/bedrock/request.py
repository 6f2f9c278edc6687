"""Converse's requests: where each further argument goes, their tools, and their cache points."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from assembler.providers.anthropic.request import (
    CLAUDE,
    AnthropicCache,
    AnthropicTools,
    ClaudeRequests,
)
from assembler.providers.bedrock.codec import CACHE_POINT, MEDIA, REASONING, TOOL_CHANGES, bodies, changes_tools
from assembler.providers.request import Block, Body, CacheSplitter, given_options, mapping_in, refused
from assembler.providers.tools import ToolFormat, Unpacked, declaration_of
from assembler.providers.wire import blocks_of, listed, mapping, read_enclosure
from assembler.tokens import Model
from assembler.values.messages import Message, Wire
from assembler.values.plain import duplicate
from assembler.values.spec import Spec
from assembler.values.tools import Function

MODEL_FIELDS = "additionalModelRequestFields"

# These are what `client.converse` takes by name, other than what is assembled.
_SDK_ARGUMENTS = frozenset(
    {"additionalModelResponseFieldPaths", "guardrailConfig", "outputConfig", "performanceConfig"}
    | {"projectIdentifier", "promptVariables", "requestMetadata", "serviceTier"}
)
_INFERENCE_KEYS = ("temperature", "topP", "stopSequences")

PLACEHOLDER: Wire = {
    "toolSpec": {
        "name": "no_tools",
        "description": "No tool is available now, including those called earlier. Never call this. Reply in text.",
        "inputSchema": {"json": {"type": "object", "properties": {}}},
    }
}
"""The API refuses a history that holds calls unless the request has a tool. This one is sent if there is no other."""


class BedrockRequests(ClaudeRequests):
    """The arguments of `client.converse`."""

    history_key = "messages"
    model_key = "modelId"
    extra_body_key = MODEL_FIELDS
    assembled_arguments: ClassVar[Mapping[str, str]] = {
        model_key: "model",
        history_key: "history",
        "system": "system",
        "tools": "tools",
        "maxTokens": "reserve_output",
        "max_tokens": "reserve_output",
    }
    roles_alternate = True

    def write(self, spec: Spec, body: Body) -> Wire:
        """The first cache point follows the system text or, if there is none, Claude's tools."""
        options = given_options(spec)
        inference = _take_group(spec, options, "inferenceConfig", assembled="maxTokens")
        inference |= {key: options.pop(key) for key in _INFERENCE_KEYS if key in options}
        if spec.reserve_output:
            inference["maxTokens"] = spec.reserve_output
        tool_config = _take_group(spec, options, "toolConfig", assembled="tools")
        if "toolChoice" in options:
            tool_config["toolChoice"] = options.pop("toolChoice")

        request: Wire = {self.model_key: spec.model.name, "inferenceConfig": inference}
        cache_points = list(filter(None, [self.cache_marker(spec)]))
        if body.tools:
            tools = list(body.tools)
            if spec.model.is_claude and not body.system:
                tools += cache_points
            request["toolConfig"] = tool_config | {"tools": tools}
        elif any(bodies(wire, "toolUse") for wire in body.messages):
            request["toolConfig"] = {"tools": [duplicate(PLACEHOLDER)]}
        if body.system.strip():
            request["system"] = [{"text": body.system}, *cache_points]
        documents = _document_blocks(body.messages)
        _inline_spare_documents(documents, most=spec.model.max_documents)
        _number_documents(documents)
        request[self.history_key] = body.messages

        request |= {key: value for key, value in options.items() if key in _SDK_ARGUMENTS}
        model_fields = _model_fields(spec, options)
        if model_fields:
            request[MODEL_FIELDS] = model_fields
        return request

    def tools_in(self, request: Wire) -> Any:
        """They are in its `toolConfig`."""
        return mapping(request.get("toolConfig")).get("tools")

    def keeps_system(self, spec: Spec, wire: Wire, *, before: Message | None, after: Message | None) -> bool:
        """Only a change of tools needs to, and it goes where Claude takes one."""
        return changes_tools(wire) and CLAUDE.keeps_system(spec, wire, before=before, after=after)

    def apart_from_results(self, model: Model, wire: Wire, *, before: Wire, reply: Wire) -> list[Wire]:
        """Converse would join two user turns, so only a reply can part them."""
        blocks = wire["content"]
        if wire["role"] != "user" or "toolResult" not in blocks[0]:
            return [wire]
        refusing = {"text", *MEDIA}.difference((model.after_results or "").split())
        if all(map(refusing.isdisjoint, blocks)):
            return [wire]
        end = next(index for index, block in enumerate(blocks) if block.keys().isdisjoint(("toolResult", CACHE_POINT)))
        return [wire | {"content": blocks[:end]}, reply, wire | {"content": blocks[end:]}]

    def cache_marker(self, spec: Spec) -> Wire:
        """A whole block, for a model that takes one."""
        if not (spec.cache and spec.model.cache_points):
            return {}
        point = {"type": "default"}
        if spec.cache_ttl and spec.model.cache_point_ttl:
            point["ttl"] = spec.cache_ttl
        return {CACHE_POINT: point}

    def mark_cache(self, spec: Spec, wire: Wire) -> bool:
        """A cache point may not follow reasoning, a document or a video, nor Nova's calls and results."""
        refusing = {REASONING, "document", "video", *TOOL_CHANGES}
        if not spec.model.is_claude:
            refusing |= {"toolUse", "toolResult"}
        blocks = wire["content"]
        for index in reversed(range(len(blocks))):
            if CACHE_POINT in blocks[index]:
                return True
            if refusing.isdisjoint(blocks[index]):
                blocks.insert(index + 1, self.cache_marker(spec))
                return True
        return False

    def reasoning_budget(self, options: Wire) -> int:
        """Claude's budget, among the model's own fields."""
        return CLAUDE.reasoning_budget(mapping(options.get(MODEL_FIELDS)))


def _take_group(spec: Spec, options: Wire, key: str, *, assembled: str) -> Wire:
    """Remove a mapping of arguments from the options. It may not hold the one that we write."""
    group = mapping_in(spec, options, key)
    options.pop(key, None)
    if assembled in group:
        part = BedrockRequests.assembled_arguments[assembled]
        raise refused(spec, key, message=f"`{key}.{assembled}` is assembled.", fix=f"Set `{part}` instead.")
    return group


def _model_fields(spec: Spec, options: Wire) -> Wire:
    """What Converse has no argument for, which it passes on to the model."""
    fields = mapping_in(spec, options, MODEL_FIELDS)
    fields |= {key: value for key, value in options.items() if key not in _SDK_ARGUMENTS | {MODEL_FIELDS}}
    bound = CLAUDE.bind_reasoning(spec, mapping_in(spec, fields, "thinking"))
    if bound:
        fields["thinking"] = bound.setting
        fields["anthropic_beta"] = list(dict.fromkeys([*listed(fields.get("anthropic_beta")), bound.beta]))
    return fields


def _document_blocks(messages: list[Wire]) -> list[Wire]:
    """The blocks that hold a document, in a message or in one of its results."""
    holders = [holder for message in messages for holder in [*bodies(message, "toolResult"), message]]
    return [block for holder in holders for block in blocks_of(holder) if "document" in block]


def _inline_spare_documents(blocks: list[Wire], *, most: int) -> None:
    """Send as text the plain-text documents that would pass the limit. The earliest stay, so the prefix holds."""
    excess = len(blocks) - most
    for block in reversed(blocks):
        if excess <= 0:
            return
        enclosure = read_enclosure(block)
        if enclosure:
            name = block.pop("document").get("name", "")
            block["text"] = str(enclosure._replace(name=name))
            excess -= 1


def _number_documents(blocks: list[Wire]) -> None:
    """The API refuses two documents of one name, so each later one gets a number."""
    taken = set()
    # Those that became text have no name to number.
    for document in [block["document"] for block in blocks if "document" in block]:
        name = document.get("name")
        number = 1
        while document.get("name") in taken:
            number += 1
            document["name"] = f"{name} ({number})"
        taken.add(document.get("name"))


class BedrockTools(ToolFormat):
    """A function is a `toolSpec`, whose schema is under `inputSchema.json`."""

    strict_allows_optional = True
    refused_at_top = AnthropicTools.refused_at_top

    def recognises(self, tool: Wire) -> bool:
        """It has a `toolSpec`, or it is a cache point among such tools."""
        return "toolSpec" in tool or "cachePoint" in tool

    def unpack(self, tool: Wire) -> Unpacked:
        """The declaration, with its schema unwrapped. A cache point declares nothing."""
        if "toolSpec" not in tool:
            return Unpacked([])
        declaration = mapping(tool["toolSpec"])
        schema = declaration.get("inputSchema")
        return Unpacked([declaration | {"inputSchema": mapping(schema).get("json", schema)}])

    def is_builtin(self, tool: Wire, where: str) -> bool:
        """Its own tools are named under `systemTool`."""
        return "systemTool" in tool

    def write(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        """The API requires a schema, and refuses an empty description."""
        declared = []
        for function in functions:
            schema = function.schema or {"type": "object", "properties": {}}
            wrapped = function._replace(schema={"json": schema}, description=function.description or None)
            declared.append({"toolSpec": declaration_of(wrapped, schema_key="inputSchema")})
        return declared + builtin


class _CachePointSplitter(CacheSplitter):
    def content(self, section: str, path: str, content: Any) -> list[Block]:
        """A cache point is no part of the prompt. It marks the block before it."""
        blocks: list[Block] = []
        for index, part in enumerate(listed(content)):
            if CACHE_POINT not in mapping(part):
                blocks.append(self.block(section, f"{path}[{index}]", part))
            elif blocks:
                blocks[-1] = blocks[-1]._replace(marked=True)
        return blocks


class BedrockCache(AnthropicCache):
    """The cache rules of Converse."""

    setting_keys = ("toolChoice", MODEL_FIELDS, "outputConfig")
    splitter = _CachePointSplitter(cache_marker_key=CACHE_POINT, verbatim_keys=("input", "json"))

    def recognises(self, request: Wire) -> bool:
        """The names of its arguments give it away."""
        return not request.keys().isdisjoint((BedrockRequests.model_key, "inferenceConfig", "toolConfig"))

    def options(self, request: Wire) -> Wire:
        """The request, with its tools and its tool choice at the top."""
        return request | mapping(request.get("toolConfig"))

    def tool_blocks(self, tools: list[Wire]) -> list[Block]:
        """A block for each tool."""
        return self.splitter.content("tools", "toolConfig.tools", tools)
