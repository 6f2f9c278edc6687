"""OpenAI's prompt cache, as the Responses API lays a prompt out for it."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType

from assembler.providers.cache import Block
from assembler.providers.openai_chat.cache import OpenAICache
from assembler.providers.openai_chat.codec import SYSTEM_ROLES
from assembler.values.messages import Wire


class ResponsesCache(OpenAICache):
    """The cache rules of Responses."""

    system_keys = ("instructions",)
    setting_keys = ("text", "reasoning", "parallel_tool_calls")
    write_prices: Mapping[str, float] = MappingProxyType({"12h": 2.0})

    def message_blocks(self, path: str, message: Wire) -> list[Block]:
        """A call's output is split as a message's content is."""
        content_key = "output" if "output" in message else "content"
        is_system = message.get("role") in SYSTEM_ROLES
        return self.splitter.message(path, message, content_key=content_key, is_system=is_system)
