"""What Anthropic bills. Claude is shown each tool as JSON, and each call as markup with an element per argument."""

from __future__ import annotations

from pathlib import Path
from typing import Any, ClassVar

from assembler.providers.anthropic.codec import THINKING, referenced_tools
from assembler.providers.anthropic.request import AnthropicRequests
from assembler.providers.meter import SEARCH_TOOL_TOKENS, Meter, Seal, Usage, figure, lookup
from assembler.providers.request import RequestFormat
from assembler.providers.tools import is_search_tool
from assembler.providers.wire import listed, mapping
from assembler.values.messages import Wire
from assembler.values.tools import DEFER_LOADING

# Anthropic's own tools come with a description that the request does not show. These are their published sizes.
_OWN_TOOLS = {"bash": 325, "text": 700, "computer": 1235}
_OTHER_OWN_TOOL = 2200  # none is published, so each counts as the largest that has been seen
_CITATIONS = 600  # the instructions that the server adds once any source may be cited


class AnthropicMeter(Meter):
    """Counts Anthropic Messages."""

    requests: ClassVar[type[RequestFormat]] = AnthropicRequests
    framings = ("claude",)
    fees_file = Path(__file__).with_name("fees.json")
    seal = Seal(envelope_characters=300, tokens_per_character=0.12)

    @staticmethod
    def read_usage(reply: object) -> Usage | None:
        """Here `input_tokens` leaves the cache out. OpenAI's field of that name includes it, and comes with details."""
        usage = _last_pass(lookup(reply, "usage") or reply)
        if lookup(usage, "input_tokens") is None or lookup(usage, "input_tokens_details", "prompt_tokens") is not None:
            return None
        cached = figure(usage, "cache_read_input_tokens")
        written = figure(usage, "cache_creation_input_tokens")
        return Usage(prompt=figure(usage, "input_tokens") + cached + written, cached=cached, written=written)

    def with_tools(self, tools: list[Wire]) -> Meter:
        """The server replaces each `tool_reference` with the tool's definition, where the reference stands."""
        meter = AnthropicMeter(self.model, self.count, fees=self.fees, exact=self.exact)
        meter.margin = self.margin
        meter.loadable = {str(tool.get("name")): self._tool(tool) for tool in map(mapping, tools)}
        return meter

    def turn_reasoning(self, message: Wire) -> float:
        """The thinking blocks, unless the model keeps them."""
        if self.model.keeps_reasoning:
            return 0
        blocks = listed(message.get("content"))
        return sum([self._block(block) for block in blocks if mapping(block).get("type") in THINKING])

    def _message(self, message: Wire) -> float:
        return self.fees["message"] + self._content(message.get("content"))

    def _tools(self, tools: list[Wire]) -> float:
        in_prefix = [tool for tool in map(mapping, tools) if not tool.get(DEFER_LOADING)]
        return self.model.tool_preamble + self.fees["tools"] + sum(map(self._tool, in_prefix))

    def _tool(self, tool: Wire) -> float:
        if "input_schema" in tool:
            shown = {key: tool[key] for key in ("description", "name", "input_examples") if key in tool}
            return self.fees["function"] + self._text(shown | {"parameters": tool["input_schema"]})
        if is_search_tool(tool):
            return SEARCH_TOOL_TOKENS
        family = str(tool.get("type")).partition("_")[0]
        return _OWN_TOOLS.get(family, _OTHER_OWN_TOOL)

    def _frame(self, body: Wire, history: list[Wire]) -> float:
        tokens = self.fees["request"]
        if body.get("system"):
            tokens += self.fees["system"] + self._content(body["system"])
        thinking = mapping(body.get("thinking")).get("type")
        if thinking in ("enabled", "adaptive"):
            tokens += self.fees[f"thinking_{thinking}"]
        output_format = mapping(body.get("output_format") or mapping(body.get("output_config")).get("format"))
        if output_format:
            tokens += self.fees["schema"] + self._text(output_format.get("schema"))
        if _allows_citations(history):
            tokens += _CITATIONS
        if body.get("tools"):
            tokens += self._tool_choice(mapping(body.get("tool_choice")))
        return tokens

    def _tool_choice(self, choice: Wire) -> float:
        tokens = 0.0
        if choice.get("type") in ("any", "tool"):
            tokens += self.model.forced_preamble - self.model.tool_preamble + self.fees["required"]
        if choice.get("type") == "tool":
            tokens += self.fees["named"] + self._text(choice.get("name"))
        if choice.get("disable_parallel_tool_use"):
            tokens += self.fees["serial"]
        return tokens

    def _first_read(self, history: list[Wire]) -> int:
        for index in reversed(range(len(history))):
            content = history[index].get("content")
            if type(content) is list and history[index].get("role") == "assistant":
                for block in content:
                    if type(block) is dict and block.get("type") == "compaction" and block.get("content"):
                        return index
        return 0

    def _user_speaks(self, message: Wire) -> bool:
        if message.get("role") != "user":
            return False
        return "tool_result" not in [mapping(block).get("type") for block in listed(message.get("content"))]

    def _block(self, block: Any) -> float:
        match mapping(block).get("type"):
            case "text":
                return self._text(block.get("text"))
            case "tool_use":
                return self._call(block)
            case "tool_result":
                return self.fees["result"] + self._content(block.get("content"))
            case "tool_reference":
                return self.loadable.get(str(block.get("tool_name"))) or self._unknown(block)
            case "tool_search_tool_result":
                return self._unknown(block) + sum([self.loadable.get(name, 0) for name in referenced_tools(block)])
            case "thinking" | "redacted_thinking":  # The readable text may be only a summary of what is sealed.
                sealed = self._sealed(block.get("signature") or block.get("data"))
                return max(self._text(block.get("thinking")), sealed)
            case "image":
                return self.fees["image"] + self._image(mapping(block.get("source")).get("data"))
            case "document":
                return self._document(block)
        return self._unknown(block)

    def _call(self, block: Wire) -> float:
        tokens = self.fees["call"] + self._text(block.get("name"))
        for name, value in mapping(block.get("input")).items():
            tokens += self.fees["argument"] + self._text(name) + self._text(value)
        return tokens

    def _document(self, block: Wire) -> float:
        source = mapping(block.get("source"))
        tokens = self.fees["document"] + self._text(block.get("title")) + self._text(block.get("context"))
        if source.get("type") in ("text", "content"):
            return tokens + self._content(source.get("data") or source.get("content"))
        return tokens + self._pdf(source.get("data"))


def _allows_citations(history: list[Wire]) -> bool:
    for message in history:
        content = message.get("content")
        if type(content) is list:
            for block in content:
                if type(block) is dict and "citations" in block and mapping(block["citations"]).get("enabled"):
                    return True
    return False


def _last_pass(usage: object) -> object:
    """The totals add up every pass that the server made over the prompt, so only the last tells the prompt's size."""
    iterations = lookup(usage, "iterations")
    if isinstance(iterations, list):
        for iteration in reversed(iterations):
            if lookup(iteration, "type") == "message":
                return iteration
    return usage
