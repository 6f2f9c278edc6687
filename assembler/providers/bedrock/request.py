"""Converse's requests: their cache points, and where each further argument goes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from assembler.providers.anthropic.request import AnthropicRequests, thinking_is_on
from assembler.providers.bedrock.blocks import CACHE_POINT, REASONING, bodies
from assembler.providers.bedrock.models import is_claude, takes_cache_lifetime, takes_cache_points
from assembler.providers.bedrock.tools import PLACEHOLDER
from assembler.providers.options import mapping_in, refused
from assembler.providers.request import Body, RequestFormat
from assembler.providers.wire import listed, mapping
from assembler.values.messages import Message, Wire
from assembler.values.plain import duplicate
from assembler.values.spec import Spec

MODEL_FIELDS = "additionalModelRequestFields"

# These are what `client.converse` takes by name, other than what is assembled.
_SDK_ARGUMENTS = frozenset(
    {"additionalModelResponseFieldPaths", "guardrailConfig", "outputConfig", "performanceConfig"}
    | {"projectIdentifier", "promptVariables", "requestMetadata", "serviceTier"}
)
_INFERENCE_KEYS = ("temperature", "topP", "stopSequences")
_CLAUDE = AnthropicRequests()


class BedrockRequests(RequestFormat):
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
    prefill_may_end_in_space = False
    roles_alternate = True
    max_cache_markers = 4
    cache_lifetimes = ("5m", "1h")

    def write(self, spec: Spec, body: Body) -> Wire:
        """The first cache point follows the system text or, if there is none, Claude's tools."""
        options = {key: duplicate(value) for key, value in spec.request.items() if value is not None}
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
            if is_claude(spec.model) and not body.system:
                tools += cache_points
            request["toolConfig"] = tool_config | {"tools": tools}
        elif any(bodies(wire, "toolUse") for wire in body.messages):
            request["toolConfig"] = {"tools": [duplicate(PLACEHOLDER)]}
        if body.system.strip():
            request["system"] = [{"text": body.system}, *cache_points]
        _number_documents(body.messages)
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
        """Most of its models take no system message among the turns."""
        return False

    def cache_marker(self, spec: Spec) -> Wire:
        """A whole block, for a model that takes one."""
        if not (spec.cache and takes_cache_points(spec.model)):
            return {}
        point = {"type": "default"}
        if spec.cache_ttl and takes_cache_lifetime(spec.model):
            point["ttl"] = spec.cache_ttl
        return {CACHE_POINT: point}

    def mark_cache(self, spec: Spec, wire: Wire) -> bool:
        """A cache point may not follow reasoning or a document, nor Nova's calls and results."""
        refusing = {REASONING, "document"}
        if not is_claude(spec.model):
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
        return _CLAUDE.reasoning_budget(mapping(options.get(MODEL_FIELDS)))

    def strips_reasoning(self, spec: Spec) -> bool:
        """With thinking off, there is no setting in which to ask the server to drop invalid blocks."""
        fields = {**mapping(spec.request.get(MODEL_FIELDS)), **spec.request}
        return spec.model.binds_thinking and not thinking_is_on(spec, fields.get("thinking"))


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
    bound = _CLAUDE.bind_reasoning(spec, mapping_in(spec, fields, "thinking"))
    if bound:
        fields["thinking"] = bound.setting
        fields["anthropic_beta"] = list(dict.fromkeys([*listed(fields.get("anthropic_beta")), bound.beta]))
    return fields


def _number_documents(messages: list[Wire]) -> None:
    """The API refuses two documents of one name, so each later one gets a number."""
    taken = set()
    for message in messages:
        for holder in [*bodies(message, "toolResult"), message]:
            for document in bodies(holder, "document"):
                name = document.get("name")
                number = 1
                while document.get("name") in taken:
                    number += 1
                    document["name"] = f"{name} ({number})"
                taken.add(document.get("name"))
