"""Claude reads tools as JSON, and calls as markup with one element for each argument."""

from __future__ import annotations

from typing import Any

from assembler.providers.anthropic.codec import THINKING
from assembler.providers.billing import media
from assembler.providers.billing.meter import Meter, listed, mapping
from assembler.values.messages import Wire

# Anthropic's own tools come with a description that the request does not show. These are their published sizes.
_OWN_TOOLS = {"bash": 325, "text": 700, "computer": 1235}
_OTHER_OWN_TOOL = 2200  # none is published, so each counts as the largest that has been seen
_CITATIONS = 600  # the instructions that the server adds once any source may be cited


class AnthropicMeter(Meter):
    framings = ("claude",)
    seal = (300, 0.12)

    def lapsing(self, message: Wire) -> float:
        blocks = () if self.model.keeps_reasoning else listed(message.get("content"))
        return sum([self._block(block) for block in blocks if mapping(block).get("type") in THINKING])

    def _message(self, message: Wire) -> float:
        return self.fees["message"] + self._content(message.get("content"))

    def _tools(self, tools: list[Wire]) -> float:
        tokens = self.model.tool_preamble + self.fees["tools"]
        for tool in map(mapping, tools):
            if "input_schema" in tool:
                shown = {key: tool[key] for key in ("description", "name", "input_examples") if key in tool}
                tokens += self.fees["function"] + self._text(shown | {"parameters": tool["input_schema"]})
            else:
                tokens += _OWN_TOOLS.get(str(tool.get("type")).partition("_")[0], _OTHER_OWN_TOOL)
        return tokens

    def _frame(self, body: Wire, history: list[Wire]) -> float:
        fees, model = self.fees, self.model
        tokens = fees["request"]
        if system := body.get("system"):
            tokens += fees["system"] + self._content(system)
        if (thinking := mapping(body.get("thinking")).get("type")) in ("enabled", "adaptive"):
            tokens += fees[f"thinking_{thinking}"]
        if schema := mapping(body.get("output_format") or mapping(body.get("output_config")).get("format")):
            tokens += fees["schema"] + self._text(schema.get("schema"))
        if any(map(_cited, (block for each in history if type(c := each.get("content")) is list for block in c))):
            tokens += _CITATIONS
        if body.get("tools"):
            choice = mapping(body.get("tool_choice"))
            if choice.get("type") in ("any", "tool"):
                tokens += model.forced_preamble - model.tool_preamble + fees["required"]
            if choice.get("type") == "tool":
                tokens += fees["named"] + self._text(choice.get("name"))
            if choice.get("disable_parallel_tool_use"):
                tokens += fees["serial"]
        return tokens

    def _first_read(self, history: list[Wire]) -> int:
        for at in reversed(range(len(history))):
            if history[at].get("role") == "assistant" and type(content := history[at].get("content")) is list:
                for block in content:
                    if type(block) is dict and block.get("type") == "compaction" and block.get("content"):
                        return at
        return 0

    def _asks(self, message: Wire) -> bool:
        kinds = (mapping(block).get("type") for block in listed(message.get("content")))
        return message.get("role") == "user" and "tool_result" not in kinds

    def _content(self, content: Any) -> float:
        return sum([self._block(block) for block in content]) if type(content) is list else self._text(content)

    def _block(self, block: Any) -> float:
        fees, text = self.fees, self._text
        match mapping(block).get("type"):
            case "text":
                return text(block.get("text"))
            case "tool_use":
                arguments = mapping(block.get("input")).items()
                sizes = [fees["argument"] + text(name) + text(value) for name, value in arguments]
                return fees["call"] + text(block.get("name")) + sum(sizes)
            case "tool_result":
                return fees["result"] + self._content(block.get("content"))
            case "thinking" | "redacted_thinking":  # the readable text may be only a summary of what is sealed
                sealed = self._sealed(block.get("signature") or block.get("data"))
                return max(text(block.get("thinking")), sealed)
            case "image":
                return fees["image"] + media.image(self.model, mapping(block.get("source")).get("data"))
            case "document":
                source = mapping(block.get("source"))
                tokens = fees["document"] + text(block.get("title")) + text(block.get("context"))
                if source.get("type") in ("text", "content"):
                    return tokens + self._content(source.get("data") or source.get("content"))
                pages, words = media.document(source.get("data"), self.count)
                return tokens + pages * fees["page"] + words
        return self._unknown(block)


def _cited(block: Any) -> bool:
    return type(block) is dict and "citations" in block and bool(mapping(block["citations"]).get("enabled"))
