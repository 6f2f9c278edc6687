"""What OpenAI's Responses API bills."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from assembler.providers import media
from assembler.providers.meter import Usage, lookup
from assembler.providers.openai_chat.meter import OpenAIMeter, inclusive_usage, leading_system
from assembler.providers.openai_responses.request import ResponsesRequests
from assembler.providers.wire import listed, mapping
from assembler.values.messages import Wire
from assembler.values.tools import DEFER_LOADING

_DRAWN_PAGE = 1000  # No bill shows a scan or high detail on Responses. Chat bills about this for a page's image.


class ResponsesMeter(OpenAIMeter):
    """Counts Responses, where a message is one kind of item among several."""

    requests = ResponsesRequests
    fees_file = Path(__file__).with_name("fees.json")

    @staticmethod
    def read_usage(reply: object) -> Usage | None:
        """The usage that has `input_tokens` with details."""
        usage = lookup(reply, "usage") or reply
        details = lookup(usage, "input_tokens_details", "prompt_tokens_details")
        if details is None or lookup(usage, "input_tokens") is None:
            return None
        return inclusive_usage(usage, total_key="input_tokens")

    def turn_reasoning(self, message: Wire) -> float:
        """The whole of a reasoning item."""
        if message.get("type") == "reasoning":
            return self.message(message)
        return 0

    def _message(self, item: Wire) -> float:
        match item.get("type") or "message":
            case "message" if "role" in item:
                return self.fees["message"] + self._content(item.get("content"))
            case "function_call" | "custom_tool_call":
                return self._call(item)
            case "function_call_output" | "custom_tool_call_output" | "computer_call_output":
                return self.fees["result"] + self._content(listed(item.get("output")))
            case "reasoning" | "compaction":
                readable = self._content(listed(item.get("summary")) + listed(item.get("content")))
                return max(readable, self._sealed(item.get("encrypted_content")))
            case "additional_tools":
                return self.fees["more_tools"] + self._tools(listed(item.get("tools")))
            case "tool_search_output":
                return self.fees["result"] + super()._tools(listed(item.get("tools")))
        return self.fees["message"] + self._unknown(item)

    def _pdf(self, data: Any, detail: Any = None) -> float:
        """The fee for a page was fitted to pages of text at low detail, which cost little beyond that text."""
        size = media.document(data, self.count)
        if detail in (None, "auto"):
            detail = self.model.file_detail
        drawn = size.scans if detail == "low" else size.pages
        return self._estimate(drawn * _DRAWN_PAGE + (size.pages - drawn) * self.fees["page"] + size.text_tokens)

    def _tools(self, tools: list[Wire]) -> float:
        return super()._tools([_before_search(mapping(tool)) for tool in tools])

    def _frame(self, body: Wire, history: list[Wire]) -> float:
        response_format = mapping(mapping(body.get("text")).get("format"))
        instructions = body.get("instructions")
        if not instructions:
            return self._settings(body, system=leading_system(history), response_format=response_format)
        tokens = self._settings(body, system={"content": instructions}, response_format=response_format)
        return tokens + self.fees["message"] + self._text(instructions)

    def _unbilled_reasoning(self, body: Wire, history: list[Wire]) -> float:
        context = mapping(body.get("reasoning")).get("context")
        if context == "all_turns" or (self.model.keeps_reasoning and context != "current_turn"):
            return 0
        return super()._unbilled_reasoning(body, history)

    def _first_read(self, history: list[Wire]) -> int:
        for index in reversed(range(len(history))):
            if history[index].get("type") == "compaction":
                return index
        return 0


def _before_search(tool: Wire) -> Wire:
    """What the model sees of a tool from the start. A namespace hides its deferred tools altogether."""
    if tool.get("type") == "namespace":
        return tool | {"tools": [inner for inner in listed(tool.get("tools")) if not mapping(inner).get(DEFER_LOADING)]}
    if tool.get(DEFER_LOADING):
        return {key: value for key, value in tool.items() if key not in ("parameters", "format")}
    return tool
