"""Bedrock's prompt cache, which works as Anthropic's does, except that a marker is a block of its own."""

from __future__ import annotations

from typing import Any

from assembler.providers.anthropic.cache import AnthropicCache
from assembler.providers.bedrock.blocks import CACHE_POINT
from assembler.providers.bedrock.request import MODEL_FIELDS, BedrockRequests
from assembler.providers.cache import Block, Splitter
from assembler.providers.wire import listed, mapping
from assembler.values.messages import Wire


class _CachePointSplitter(Splitter):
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
    splitter = _CachePointSplitter(verbatim_keys=("input", "json"))

    def recognises(self, request: Wire) -> bool:
        """The names of its arguments give it away."""
        return not request.keys().isdisjoint((BedrockRequests.model_key, "inferenceConfig", "toolConfig"))

    def options(self, request: Wire) -> Wire:
        """The request, with its tools and its tool choice at the top."""
        return request | mapping(request.get("toolConfig"))

    def tool_blocks(self, tools: list[Wire]) -> list[Block]:
        """A block for each tool."""
        return self.splitter.content("tools", "toolConfig.tools", tools)
