"""Anthropic's prompt cache, which keeps a prefix only at a marker, and looks back only so far from one."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from types import MappingProxyType

from assembler.providers.anthropic.blocks import CACHE_MARKER
from assembler.providers.anthropic.tools import AnthropicTools
from assembler.providers.cache import Block, CacheRules, Splitter
from assembler.values.messages import Wire
from assembler.values.tools import DEFER_LOADING

_LOOK_BACK = 20  # The server searches this many positions from each marker.


class AnthropicCache(CacheRules):
    """The cache rules of Anthropic Messages."""

    system_keys = ("system",)
    setting_keys = ("tool_choice", "thinking", "output_config")
    write_prices: Mapping[str, float] = MappingProxyType({"1h": 2.0})
    splitter = Splitter(cache_marker_key=CACHE_MARKER, verbatim_keys=("input", "input_schema", "schema"))

    def recognises(self, request: Wire) -> bool:
        """Its system text, its version and its tools give it away."""
        if "system" in request or "anthropic_version" in request:
            return True
        return any(map(AnthropicTools().recognises, request.get("tools") or ()))

    def tool_blocks(self, tools: list[Wire]) -> list[Block]:
        """A deferred tool is no part of the prefix. The server puts it in the history, where it is found."""
        return [
            self.splitter.block("tools", f"tools[{index}]", tool)
            for index, tool in enumerate(tools)
            if not tool.get(DEFER_LOADING)
        ]

    def message_blocks(self, path: str, message: Wire) -> list[Block]:
        """One for each content block."""
        return self.splitter.message(path, message, content_key="content", is_system=message.get("role") == "system")

    def marks(self, request: Wire, blocks: Sequence[Block], *, breakpoints: bool) -> Sequence[int]:
        """The marked blocks. A marker on the request itself marks the last one."""
        marks = [index for index, block in enumerate(blocks) if block.marked]
        if request.get(CACHE_MARKER):
            marks.append(len(blocks) - 1)
        return marks

    def searched(self, blocks: Sequence[Block], marks: Sequence[int]) -> Iterator[int]:
        """The blocks that lie close enough before a marker."""
        positions = list(accumulate(map(_takes_a_position, blocks)))
        for mark in marks:
            for index in range(mark, -1, -1):
                if positions[mark] - positions[index] >= _LOOK_BACK:
                    break
                yield index


def _takes_a_position(block: Block) -> bool:
    """A run of calls, or of results, takes one position."""
    if block.role:
        return True
    return ("type", "tool_use") not in block.fields and ("type", "tool_result") not in block.fields
