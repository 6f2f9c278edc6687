"""OpenAI's two APIs, which are two ways to write the same prompt."""

from __future__ import annotations

from typing import Any

from assembler.providers.billing import media
from assembler.providers.billing.meter import Meter, compact, listed, mapping
from assembler.providers.openai_chat.typescript import namespace
from assembler.values.messages import Wire

_SYSTEM = ("system", "developer")
_PLAIN_KEYS = {"role", "content", "tool_call_id"}
_OWN_TOOL = 4500  # a tool that the server runs; web search, the largest that has been seen, costs about this


class _OpenAIMeter(Meter):
    framings = ("chatml", "harmony", "open")
    seal = (900, 0.17)

    def _tools(self, tools: list[Wire]) -> float:
        bodies = [mapping(tool.get("function", tool)) for tool in map(mapping, tools)]
        if self.model.family not in ("gpt", "o"):  # other models' templates print each tool as JSON
            return (self.model.tool_preamble or self.fees["tools"]) + sum(map(self._text, tools))
        functions = [body for body in bodies if body.get("type", "function") == "function"]
        others = [body for body in bodies if body.get("type", "function") != "function"]
        tokens = self.fees["tools"] + self.count(namespace(functions))
        return tokens + sum(
            self._text(tool) + _OWN_TOOL * (tool["type"] not in ("custom", "namespace")) for tool in others
        )

    def _settings(self, body: Wire, system: Wire | None, response_format: Wire) -> float:
        fees = self.fees
        tokens = fees["request"]
        if body.get("tools") or body.get("functions"):
            if system:  # the tools join its text after a blank line, which shares a token only with punctuation
                last = next(reversed(listed(system.get("content"))), "")
                ends_on_word = str(mapping(last).get("text", last))[-1:].isalnum()
                tokens += fees["tools_beside_system"] + ends_on_word
            tokens += fees["serial"] * (body.get("parallel_tool_calls") is False)
            choice = body.get("tool_choice") or body.get("function_call")
            if name := mapping(mapping(choice).get("function", choice)).get("name"):
                tokens += fees["named"] + self._text(name)
            elif choice in ("none", "required"):
                tokens += fees[choice]
        if schema := response_format.get("schema"):
            tokens += (
                fees["schema"]
                + self._text(response_format.get("name"))
                + self._text(response_format.get("description"))
            )
            tokens += self.count(compact(_without(schema)))
        return tokens

    def _call(self, name: Any, arguments: Any) -> float:
        # A result is headed by its function's name, which only the call holds.
        return self.fees["call"] + 2 * self._text(name) + self._text(arguments)

    def _content(self, content: Any) -> float:
        return sum([self._part(part) for part in content]) if type(content) is list else self._text(content)

    def _part(self, part: Any) -> float:
        match kind := mapping(part).get("type"):
            case "text" | "input_text" | "output_text" | "summary_text" | "reasoning_text" | "refusal":
                return self._text(part.get("text", part.get("refusal")))
            case "image_url" | "input_image" | "computer_screenshot":
                image = mapping(part.get("image_url")) or {"url": part.get("image_url"), "detail": part.get("detail")}
                return media.image(self.model, image.get("url"), image.get("detail"))
            case "file" | "input_file":
                data = mapping(part.get("file", part)).get("file_data")
                if str(data)[:10] == "data:text/":
                    return media.text(data, self.count)
                pages, words = media.document(data, self.count)
                return pages * self.fees["page"] + words
            case "input_audio":
                return media.recording(mapping(part.get(kind)).get("data"))
        return self._unknown(part)


class ChatMeter(_OpenAIMeter):
    def _message(self, message: Wire) -> float:
        fees, role = self.fees, message.get("role")
        tokens = fees["result" if role in ("tool", "function") else "message"] + self._content(message.get("content"))
        if message.keys() <= _PLAIN_KEYS:
            return tokens
        if message.get("name") and role not in ("tool", "function"):
            tokens += fees["name"] + self._text(message["name"])
        calls = [
            mapping(call.get("function") or call.get("custom"))
            for call in map(mapping, listed(message.get("tool_calls")))
        ]
        calls += map(mapping, listed(message.get("function_call")))
        tokens += sum([self._call(call.get("name"), call.get("arguments", call.get("input"))) for call in calls])
        if calls and message.get("content"):
            tokens += fees["aside"]
        if len(calls) > 1:
            tokens += fees["parallel"] + fees["parallel_call"] * len(calls)
        if message.get("audio"):
            tokens += media.UNSEEN_RECORDING
        return tokens + sum([self._text(message.get(key)) for key in ("refusal", "reasoning", "reasoning_content")])

    def _lapsed(self, body: Wire, history: list[Wire]) -> float:
        return 0  # nothing lapses here, so the history need not be searched

    def _frame(self, body: Wire, history: list[Wire]) -> float:
        return self._settings(body, _system(history), mapping(mapping(body.get("response_format")).get("json_schema")))


class ResponsesMeter(_OpenAIMeter):
    history = "input"

    def lapsing(self, message: Wire) -> float:
        return self.message(message) if message.get("type") == "reasoning" else 0

    def _message(self, item: Wire) -> float:
        fees = self.fees
        match item.get("type") or "message":
            case "message" if "role" in item:
                return fees["message"] + self._content(item.get("content"))
            case "function_call" | "custom_tool_call":
                return self._call(item.get("name"), item.get("arguments", item.get("input")))
            case "function_call_output" | "custom_tool_call_output" | "computer_call_output":
                return fees["result"] + self._content(listed(item.get("output")))
            case "reasoning" | "compaction":
                readable = self._content(listed(item.get("summary")) + listed(item.get("content")))
                return max(readable, self._sealed(item.get("encrypted_content")))
            case "additional_tools":
                return fees["more_tools"] + self._tools(listed(item.get("tools")))
        return fees["message"] + self._unknown(item)

    def _frame(self, body: Wire, history: list[Wire]) -> float:
        instructions = body.get("instructions")
        system = {"content": instructions} if instructions else _system(history)
        tokens = self._settings(body, system, mapping(mapping(body.get("text")).get("format")))
        if instructions:
            tokens += self.fees["message"] + self._text(instructions)
        return tokens

    def _lapsed(self, body: Wire, history: list[Wire]) -> float:
        context = mapping(body.get("reasoning")).get("context")
        kept = context == "all_turns" or (self.model.keeps_reasoning and context != "current_turn")
        return 0 if kept else super()._lapsed(body, history)

    def _first_read(self, history: list[Wire]) -> int:
        return next((at for at in reversed(range(len(history))) if history[at].get("type") == "compaction"), 0)


def _system(history: list[Wire]) -> Wire | None:
    return history[0] if history and history[0].get("role") in _SYSTEM else None


def _without(schema: Any) -> Any:
    if type(schema) is dict:
        return {key: _without(each) for key, each in schema.items() if key not in ("additionalProperties", "required")}
    return [_without(each) for each in schema] if type(schema) is list else schema
