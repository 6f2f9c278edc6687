"""Converse hands its blocks on to the model, so each counts as the Anthropic block that it stands for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from assembler.providers.anthropic.meter import AnthropicMeter
from assembler.providers.bedrock.codec import CACHE_POINT, REASONING
from assembler.providers.bedrock.request import MODEL_FIELDS, PLACEHOLDER, BedrockRequests
from assembler.providers.media import recording
from assembler.providers.meter import Meter, Usage, figure, lookup
from assembler.providers.wire import listed, mapping, read_enclosure
from assembler.values.messages import Wire


class BedrockMeter(AnthropicMeter):
    """Counts Converse requests. A model other than Claude is counted with Claude's framing."""

    requests = BedrockRequests

    @staticmethod
    def read_usage(reply: object) -> Usage | None:
        """Here `inputTokens` leaves the cache out."""
        usage = lookup(reply, "usage") or reply
        if lookup(usage, "inputTokens") is None:
            return None
        cached = figure(usage, "cacheReadInputTokens")
        written = figure(usage, "cacheWriteInputTokens")
        return Usage(prompt=figure(usage, "inputTokens") + cached + written, cached=cached, written=written)

    def with_tools(self, tools: list[Wire]) -> Meter:
        """No message loads a tool."""
        return self

    def tools(self, tools: list[Wire]) -> int:
        """With no tools, room is kept for the placeholder, which the history may call for."""
        return super().tools(tools or [PLACEHOLDER])

    def request(self, request: Wire, *, tools: int | None = None, messages: Sequence[int | None] | None = None) -> int:
        """The placeholder counts only if it is sent."""
        declared = self._declared_tools(request)
        if not declared or not tools:
            tools = super().tools(declared)
        return super().request(request, tools=tools, messages=messages)

    def turn_reasoning(self, message: Wire) -> float:
        """The reasoning blocks, if the model is known to drop them."""
        if self.model.keeps_reasoning or not self.model.known:
            return 0
        return sum([self._block(block) for block in listed(message.get("content")) if REASONING in mapping(block)])

    def _body(self, request: Wire) -> Wire:
        """The settings, under the names that Anthropic gives them."""
        body = mapping(request.get(MODEL_FIELDS)) | request | {"tools": self._declared_tools(request)}
        for kind, choice in mapping(mapping(request.get("toolConfig")).get("toolChoice")).items():
            body["tool_choice"] = {"type": kind, **mapping(choice)}
        if request.get("outputConfig"):
            body["output_format"] = {"schema": request["outputConfig"]}
        return body

    def _declared_tools(self, body: Wire) -> list[Wire]:
        return listed(BedrockRequests().tools_in(body))

    def _tool(self, tool: Wire) -> float:
        if CACHE_POINT in tool:
            return 0
        if "toolSpec" not in tool:
            return super()._tool(tool)
        declaration = mapping(tool["toolSpec"])
        return super()._tool(declaration | {"input_schema": mapping(declaration.get("inputSchema")).get("json")})

    def _user_speaks(self, message: Wire) -> bool:
        has_results = any("toolResult" in mapping(block) for block in listed(message.get("content")))
        return message.get("role") == "user" and not has_results

    def _block(self, block: Any) -> float:
        match block:
            case {"text": words} | {"json": words}:
                return self._text(words)
            case {"cachePoint": _}:
                return 0
            case {"toolUse": dict(call)}:
                return self._call(call)
            case {"toolResult": dict(result)}:
                return super()._block(result | {"type": "tool_result"})
            case {"reasoningContent": {"reasoningText": dict(thought)}}:
                return super()._block(thought | {"type": "thinking", "thinking": thought.get("text")})
            case {"image": {"source": dict(source)}}:
                return super()._block({"type": "image", "source": {"data": source.get("bytes")}})
            case {"video": {"source": dict(source)}} | {"audio": {"source": dict(source)}}:
                return self._estimate(recording(source.get("bytes")))
            case {"document": {"source": dict(source)} as document}:
                source = {"data": source.get("bytes")}
                enclosure = read_enclosure(block)
                if enclosure:
                    source = {"type": "text", "data": enclosure.text}
                return self._document({**document, "title": document.get("name"), "source": source})
        return self._unknown(block)
