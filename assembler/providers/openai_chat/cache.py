"""OpenAI's prompt cache. It is automatic, except on the models that take explicit breakpoints."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType

from assembler.providers.anthropic.blocks import CACHE_MARKER
from assembler.providers.cache import Block, CacheRules, Splitter
from assembler.providers.openai_chat.claude import is_claude
from assembler.providers.openai_chat.codec import BREAKPOINT, SYSTEM_ROLES
from assembler.providers.openai_chat.request import ChatRequests
from assembler.providers.openai_chat.tools import ChatTools
from assembler.providers.wire import listed, mapping
from assembler.tokens import find_model
from assembler.values.messages import Wire


class OpenAICache(CacheRules):
    """What the cache rules of OpenAI's two APIs share."""

    splitter = Splitter(cache_marker_key=BREAKPOINT, verbatim_keys=("parameters", "schema"))

    def marks(self, request: Wire, blocks: Sequence[Block], *, breakpoints: bool) -> Sequence[int]:
        """The marked blocks, and the last unless the mode is explicit. Without breakpoints, any prefix is kept."""
        if not breakpoints:
            return range(len(blocks))
        marks = [index for index, block in enumerate(blocks) if block.marked]
        if mapping(request.get("prompt_cache_options")).get("mode") != "explicit":
            marks.append(len(blocks) - 1)
        return marks


class ChatCache(OpenAICache):
    """The cache rules of Chat Completions."""

    setting_keys = ("response_format", "reasoning", "reasoning_effort", "verbosity", "parallel_tool_calls")
    write_prices: Mapping[str, float] = MappingProxyType({"1h": 2.0})  # Only Claude takes this lifetime here.
    _claude_splitter = replace(OpenAICache.splitter, cache_marker_key=CACHE_MARKER)

    def marks(self, request: Wire, blocks: Sequence[Block], *, breakpoints: bool) -> Sequence[int]:
        """Behind a gateway too, Claude keeps a prefix only at a marker."""
        if is_claude(find_model(str(request.get("model")))):
            return [index for index, block in enumerate(blocks) if block.marked]
        return super().marks(request, blocks, breakpoints=breakpoints)

    def recognises(self, request: Wire) -> bool:
        """Its tools give it away, and so does system text that is the first message and has no key of its own."""
        if "system" in request:
            return False
        if any(map(ChatTools().recognises, request.get("tools") or ())):
            return True
        return any(message.get("role") in SYSTEM_ROLES for message in request[ChatRequests.history_key][:1])

    def message_blocks(self, path: str, message: Wire) -> list[Block]:
        """Calls follow their message's text, while anything else heads it."""
        splitter = self.splitter
        if any(CACHE_MARKER in mapping(part) for part in listed(message.get("content"))):
            splitter = self._claude_splitter
        blocks = splitter.message(
            path,
            {key: value for key, value in message.items() if key != CACHE_MARKER},
            content_key="content",
            is_system=message.get("role") in SYSTEM_ROLES,
            rest_last=message.get("tool_calls") is not None,
        )
        if message.get(CACHE_MARKER):
            blocks[-1] = blocks[-1]._replace(marked=True)
        return blocks
