"""What Chat Completions bills, and what it shares with Responses, which is another way to write the same prompt."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from assembler.errors import InputError
from assembler.providers import media
from assembler.providers.codec import REASONING_KEYS
from assembler.providers.meter import SEARCH_TOOL_TOKENS, Fees, Meter, Seal, Usage, figure, lookup
from assembler.providers.openai_chat.codec import SYSTEM_ROLES, signed_reasoning
from assembler.providers.openai_chat.request import ChatRequests
from assembler.providers.tools import is_search_tool
from assembler.providers.wire import block_text, compact, is_text, listed, mapping, text_of
from assembler.tokens import Counter, Model
from assembler.tokens.vocabularies import pretrained
from assembler.values.messages import Wire

_SERVER_TOOL = 4500  # Web search, the largest tool that the server has been seen to run, costs about this.

_PLAIN_KEYS = {"role", "content", "tool_call_id"}
_CALLING_KEYS = {"role", "content", "tool_calls"}

_PLAIN = {"integer": "number", "number": "number", "string": "string", "boolean": "boolean", "null": "null"}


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
                tokens += self._text(definition) + SEARCH_TOOL_TOKENS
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

    def _block(self, part: Any) -> float:
        match mapping(part).get("type"):
            case "text" | "input_text" | "output_text" | "summary_text" | "reasoning_text" | "refusal":
                return self._text(part.get("text", part.get("refusal")))
            case "image_url" | "input_image" | "computer_screenshot":
                image = mapping(part.get("image_url"))
                if image:
                    return self._image(image.get("url"), detail=image.get("detail"))
                return self._image(part.get("image_url"), detail=part.get("detail"))
            case "file" | "input_file":
                return self._file(mapping(part.get("file", part)).get("file_data"), detail=part.get("detail"))
            case "input_audio":
                return self._estimate(media.recording(mapping(part.get("input_audio")).get("data")))
        return self._unknown(part)

    def _file(self, data: Any, *, detail: Any) -> float:
        if isinstance(data, str) and is_text(data[:200].removeprefix("data:")) and data.startswith("data:"):
            return media.text(data, self.count)
        return self._pdf(data, detail)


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


class ChatMeter(OpenAIMeter):
    """Counts Chat Completions."""

    requests = ChatRequests
    fees_file = Path(__file__).with_name("fees.json")

    @classmethod
    def for_model(cls, model: Model, count: Counter, *, exact: bool) -> Meter:
        """A Hugging Face tokenizer brings the model's chat template, which is better than any fees."""
        if count.name.startswith("hf:") and cls is not TemplateMeter:
            return TemplateMeter.for_model(model, count, exact=exact)
        return super().for_model(model, count, exact=exact)

    @staticmethod
    def read_usage(reply: object) -> Usage | None:
        """The usage that names `prompt_tokens`."""
        usage = lookup(reply, "usage") or reply
        if lookup(usage, "prompt_tokens") is None:
            return None
        return inclusive_usage(usage, total_key="prompt_tokens")

    def hides_estimate(self, reply: Wire) -> bool:
        """Recordings and signed reasoning have keys of their own, so a reply of words and calls hides nothing."""
        return not reply.keys() <= _CALLING_KEYS

    def _message(self, message: Wire) -> float:
        is_result = message.get("role") in ("tool", "function")
        tokens = self.fees["result" if is_result else "message"] + self._content(message.get("content"))
        if message.keys() <= _PLAIN_KEYS:
            return tokens
        tokens += self._calls(message)
        if message.keys() <= _CALLING_KEYS:
            return tokens
        if message.get("name") and not is_result:
            tokens += self.fees["name"] + self._text(message["name"])
        if message.get("audio"):
            tokens += self._estimate(media.UNSEEN_RECORDING)
        return tokens + self._text(message.get("refusal")) + self._reasoning(message)

    def _reasoning(self, message: Wire) -> float:
        signed = signed_reasoning(message)
        if signed:  # The readable text may be only a summary of what is sealed.
            return sum([max(self._text(part.text), self._sealed(part.sealed)) for part in signed])
        return sum([self._text(message.get(key)) for key in REASONING_KEYS])

    def _calls(self, message: Wire) -> float:
        entries = map(mapping, listed(message.get("tool_calls")))
        calls = [entry.get("function") or entry.get("custom") for entry in entries]
        calls += listed(message.get("function_call"))
        tokens = sum([self._call(mapping(call)) for call in calls])
        if calls and message.get("content"):
            tokens += self.fees["aside"]
        if len(calls) > 1:
            tokens += self.fees["parallel"] + self.fees["parallel_call"] * len(calls)
        return tokens

    def _unbilled_reasoning(self, body: Wire, history: list[Wire]) -> float:
        return 0  # All reasoning is billed here, so the history need not be searched.

    def _frame(self, body: Wire, history: list[Wire]) -> float:
        response_format = mapping(mapping(body.get("response_format")).get("json_schema"))
        return self._settings(body, system=leading_system(history), response_format=response_format)


class TemplateMeter(ChatMeter):
    """Single messages are sized as for any open model, which is enough to plan by. A request is rendered in full."""

    def request(self, request: Wire, *, tools: int | None = None, messages: Sequence[int | None] | None = None) -> int:
        """The size of the prompt that the model's chat template makes of a request."""
        tokenizer = pretrained(self.count.name.removeprefix("hf:"))
        history = listed(request.get("messages"))
        if not (tokenizer.chat_template and history):
            return super().request(request, tools=tools, messages=messages)
        return self.count(self._render(tokenizer, request, history)) + round(self._media(history))

    def _render(self, tokenizer: Any, request: Wire, history: list[Wire]) -> str:
        from jinja2 import TemplateError

        given = mapping(self._body(request).get("chat_template_kwargs"))
        options = {"add_generation_prompt": True, **given, "tools": request.get("tools"), "tokenize": False}
        try:
            return str(tokenizer.apply_chat_template([_as_served(message) for message in history], **options))
        except (TemplateError, TypeError, ValueError) as error:
            # Only the template's own words are safe to repeat. Any others may quote the conversation.
            reason = str(error)
            if reason not in str(tokenizer.chat_template):
                reason = type(error).__name__
        raise InputError(
            f"The chat template of {self.count.name} refuses this conversation ({reason}), so its server would too. "
            "Change the history or the tools to suit it."
        )

    def _media(self, history: list[Wire]) -> float:
        """The parts that are not text, which the template is not shown."""
        tokens = 0.0
        for message in history:
            if type(message.get("content")) is list:
                tokens += sum([self._block(part) for part in message["content"] if block_text(part) is None])
        return tokens


def _as_served(message: Wire) -> Wire:
    """A message as servers hand it to the template: its text in one string, and its calls' arguments parsed."""
    text, _ = text_of(message.get("content"))
    served = message | {"content": text}
    calls = [call for call in listed(message.get("tool_calls")) if "function" in call]
    if calls:
        served["tool_calls"] = [call | {"function": _parsed(call["function"])} for call in calls]
    return served


def _parsed(function: Wire) -> Any:
    with suppress(KeyError, TypeError, ValueError):
        return function | {"arguments": json.loads(function["arguments"])}
    return function


def namespace(functions: list[Wire]) -> str:
    """The text that declares these functions to the model."""
    declarations = "".join(map(_function, functions))
    return f"namespace functions {{\n\n{declarations}}} // namespace functions"


def _function(function: Wire) -> str:
    schema = mapping(function.get("parameters"))
    # Definitions are removed as they are written out, so this is a copy of the caller's.
    definitions = dict(mapping(schema.get("$defs") or schema.get("definitions")))
    argument = ""
    if schema.get("properties"):
        argument = f"_: {_comment(schema.get('description'))}{_type(schema, definitions)}"
    return f"{_comment(function.get('description'))}type {function.get('name')} = ({argument}) => any;\n\n"


def _type(schema: Wire, definitions: Wire) -> str:
    name = str(schema.get("$ref")).rpartition("/")[2]
    if name in definitions:  # Each is written out once, so that a recursive type ends.
        return _type(mapping(definitions.pop(name)), definitions)
    if schema.get("enum"):
        return " | ".join(map(compact, listed(schema["enum"])))
    options = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    if options:
        return " | ".join(_type(mapping(option), definitions) for option in listed(options))
    if mapping(schema.get("properties")):
        return _object(schema, definitions)
    if "items" in schema:
        return f"{_type(mapping(schema['items']), definitions)}[]"
    kinds = listed(schema.get("type"))
    if not kinds:
        return "any"
    return " | ".join(_PLAIN.get(str(kind), "any") for kind in kinds)


def _object(schema: Wire, definitions: Wire) -> str:
    required = listed(schema.get("required"))
    text = "{\n"
    for name, child in schema["properties"].items():
        label = name if name in required else f"{name}?"
        text += _property(label, mapping(child), definitions)
    return text + "}"


def _property(label: str, schema: Wire, definitions: Wire) -> str:
    text = ""
    if schema.get("title"):
        text += f"// {schema['title']}\n//\n"
    text += _comment(schema.get("description"))
    text += f"{label}: {_type(schema, definitions)},"
    if "default" in schema:
        text += f" // default: {compact(schema['default'])}"
    return text + "\n"


def _comment(text: Any) -> str:
    return "".join(f"// {line}\n" for line in str(text or "").splitlines())
