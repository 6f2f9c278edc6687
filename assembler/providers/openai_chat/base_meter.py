"""What the meters of OpenAI's two APIs share, since those are two ways to write the same prompt."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from assembler.providers.enclosures import is_text
from assembler.providers.metering import media
from assembler.providers.metering.meter import Fees, Meter, Seal, compact
from assembler.providers.metering.usage import Usage, figure, lookup
from assembler.providers.openai_chat.codec import SYSTEM_ROLES
from assembler.providers.openai_chat.typescript import namespace
from assembler.providers.tools import is_search_tool
from assembler.providers.wire import listed, mapping
from assembler.values.messages import Wire

_SERVER_TOOL = 4500  # Web search, the largest tool that the server has been seen to run, costs about this.
_SEARCH_TOOL = 500  # No size is published for tool search, so it counts as Anthropic's does.


class OpenAIMeter(Meter):
    """Counts the tools, settings and content parts that both APIs have."""

    framings = ("chatml", "harmony", "open")
    seal = Seal(envelope_characters=900, tokens_per_character=0.17)
    # No bills were recorded for other makers' models behind these APIs, so their fees are cautious guesses.
    guessed_fees: ClassVar[Mapping[str, Fees]] = {
        "open": {"request": 40, "message": 6, "call": 20, "result": 14, "tools": 120, "schema": 14, "page": 1000}
    }

    def _declared_tools(self, body: Wire) -> list[Wire]:
        return listed(body.get("tools") or body.get("functions"))

    def _tools(self, tools: list[Wire]) -> float:
        if self.model.family not in ("gpt", "o"):  # Other models' templates print each tool as JSON.
            preamble = self.model.tool_preamble or self.fees["tools"]
            return preamble + sum(map(self._text, tools))
        tokens = self.fees["tools"]
        functions = []
        for tool in map(mapping, tools):
            definition = mapping(tool.get("function", tool))
            kind = definition.get("type", "function")
            if kind == "function":
                functions.append(definition)
            elif kind in ("custom", "namespace"):
                tokens += self._text(definition)
            elif is_search_tool(definition):
                tokens += self._text(definition) + _SEARCH_TOOL
            else:
                tokens += self._text(definition) + _SERVER_TOOL
        return tokens + self.count(namespace(functions))

    def _settings(self, body: Wire, *, system: Wire | None, response_format: Wire) -> float:
        tokens = self.fees["request"]
        if body.get("tools") or body.get("functions"):
            tokens += self._tool_settings(body)
            if system:
                tokens += self._tools_beside(system)
        if response_format.get("schema"):
            tokens += self.fees["schema"]
            tokens += self._text(response_format.get("name")) + self._text(response_format.get("description"))
            tokens += self.count(compact(_as_shown(response_format["schema"])))
        return tokens

    def _tools_beside(self, system: Wire) -> float:
        """Tools join the system text after a blank line, which shares a token only with punctuation."""
        last_part = next(reversed(listed(system.get("content"))), "")
        text = str(mapping(last_part).get("text", last_part))
        tokens = self.fees["tools_beside_system"]
        if text[-1:].isalnum():
            tokens += 1
        return tokens

    def _tool_settings(self, body: Wire) -> float:
        tokens = 0.0
        if body.get("parallel_tool_calls") is False:
            tokens += self.fees["serial"]
        choice = body.get("tool_choice") or body.get("function_call")
        function = mapping(mapping(choice).get("function", choice))
        if function.get("name"):
            tokens += self.fees["named"] + self._text(function["name"])
        elif choice in ("none", "required"):
            tokens += self.fees[choice]
        return tokens

    def _call(self, call: Wire) -> float:
        # The name counts twice: it also heads the result, which does not hold it.
        arguments = call.get("arguments", call.get("input"))
        return self.fees["call"] + 2 * self._text(call.get("name")) + self._text(arguments)

    def _content(self, content: Any) -> float:
        if type(content) is list:
            return sum([self._part(part) for part in content])
        return self._text(content)

    def _part(self, part: Any) -> float:
        match mapping(part).get("type"):
            case "text" | "input_text" | "output_text" | "summary_text" | "reasoning_text" | "refusal":
                return self._text(part.get("text", part.get("refusal")))
            case "image_url" | "input_image" | "computer_screenshot":
                image = mapping(part.get("image_url"))
                if image:
                    return self._image(image.get("url"), detail=image.get("detail"))
                return self._image(part.get("image_url"), detail=part.get("detail"))
            case "file" | "input_file":
                return self._file(mapping(part.get("file", part)).get("file_data"))
            case "input_audio":
                return self._estimate(media.recording(mapping(part.get("input_audio")).get("data")))
        return self._unknown(part)

    def _file(self, data: Any) -> float:
        if isinstance(data, str) and is_text(data[:200].removeprefix("data:")) and data.startswith("data:"):
            return media.text(data, self.count)
        return self._pdf(data)


def leading_system(history: list[Wire]) -> Wire | None:
    """The first message, if it is a system message."""
    if history and history[0].get("role") in SYSTEM_ROLES:
        return history[0]
    return None


def inclusive_usage(usage: object, *, total_key: str) -> Usage:
    """A usage whose total includes the cache. Gateways to Claude give the cache's part under Anthropic's names."""
    details = lookup(usage, "prompt_tokens_details", "input_tokens_details")
    return Usage(
        prompt=figure(usage, total_key),
        cached=figure(details, "cached_tokens") or figure(usage, "cache_read_input_tokens"),
        written=figure(details, "cache_write_tokens") or figure(usage, "cache_creation_input_tokens"),
    )


def _as_shown(schema: Any) -> Any:
    """A response schema without the keywords that the server enforces and does not show to the model."""
    if type(schema) is dict:
        hidden = ("additionalProperties", "required")
        return {key: _as_shown(child) for key, child in schema.items() if key not in hidden}
    if type(schema) is list:
        return [_as_shown(child) for child in schema]
    return schema
