"""Gemini reads the names and values in a call or a schema, with punctuation that differs by generation."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from assembler.providers import media
from assembler.providers.gemini.codec import SIGNATURE, spelled, user_turn
from assembler.providers.gemini.request import GeminiRequests
from assembler.providers.meter import Meter, Seal, Usage, figure, lookup
from assembler.providers.wire import listed, mapping
from assembler.values.messages import Wire

_PAGE = {"flat": 560}  # by the model's rule for images; on the others a page costs what a small image does


class GeminiMeter(Meter):
    """Counts Gemini's generateContent."""

    requests = GeminiRequests
    framings = ("gemini-2", "gemini-2.5", "gemini-3")
    fees_file = Path(__file__).with_name("fees.json")
    seal = Seal(envelope_characters=100, tokens_per_character=0.2)

    @staticmethod
    def read_usage(reply: object) -> Usage | None:
        """The usage metadata, in either spelling."""
        usage = lookup(reply, "usage", "usage_metadata", "usageMetadata") or reply
        if lookup(usage, "prompt_token_count", "promptTokenCount") is None:
            return None
        return Usage(
            prompt=figure(usage, "prompt_token_count", "promptTokenCount"),
            cached=figure(usage, "cached_content_token_count", "cachedContentTokenCount"),
        )

    def turn_reasoning(self, message: Wire) -> float:
        """The thought signatures, unless the model keeps them."""
        if self.model.keeps_reasoning:
            return 0
        parts = map(mapping, listed(message.get("parts")))
        return sum([self._sealed(spelled(part, SIGNATURE)) for part in parts])

    def _body(self, request: Wire) -> Wire:
        return super()._body(request | (request.get(GeminiRequests.options_key) or {}))

    def _message(self, message: Wire) -> float:
        return self.fees["message"] + self._parts(message)

    def _tools(self, tools: list[Wire]) -> float:
        tokens = self.fees["tools"]
        for tool in map(_fields, tools):
            for function in map(_fields, listed(tool.pop("function_declarations", None))):
                schema = mapping(function.get("parameters") or function.get("parameters_json_schema"))
                tokens += self.fees["function"] + self._text(function.get("name"))
                tokens += self._text(function.get("description")) + self._schema(schema)
                if schema.get("properties"):
                    tokens += self.fees["parameters"]
                tokens += self._text(function.get("response") or function.get("response_json_schema"))
            if tool:  # What is left declares a tool that the server runs.
                tokens += self._unknown(tool)
        return tokens

    def _frame(self, body: Wire, history: list[Wire]) -> float:
        body = _fields(body)
        body |= _fields(body.get("generation_config"))
        tokens = self.fees["request"]
        system = body.get("system_instruction")
        if system:
            tokens += self.fees["system"] + sum(map(self._parts, listed(system)))
        schema = body.get("response_schema") or body.get("response_json_schema")
        if schema:
            tokens += self.fees["schema_rate"] * self._schema(mapping(schema))
        return tokens

    def user_message(self, text: str) -> Wire:
        """A turn of one text part."""
        return user_turn(text)

    def _user_speaks(self, message: Wire) -> bool:
        if message.get("role") == "model":
            return False
        return any("text" in mapping(part) for part in listed(message.get("parts")))

    def _parts(self, holder: Any) -> float:
        """A message's parts. The SDK also takes a bare part or a string in place of a message."""
        parts = mapping(holder).get("parts", holder)
        return sum([self._part(part) for part in listed(parts)])

    def _part(self, given: Any) -> float:
        if type(given) is not dict:
            return self._text(given)
        part = _fields(given)
        tokens = self._sealed(part.pop("thought_signature", None))
        part.pop("thought", None)
        if "text" in part:
            return tokens + self._text(part["text"])

        call = mapping(part.get("function_call"))
        if call:
            return tokens + self.fees["call"] + self._text(call.get("name")) + self._value(call.get("args"))
        result = mapping(part.get("function_response"))
        if result:
            tokens += self.fees["result"] + self._text(result.get("name")) + self._value(result.get("response"))
            return tokens + sum(map(self._part, listed(result.get("parts"))))
        file = _fields(part.get("inline_data") or part.get("file_data"))
        if file:
            return tokens + self._file(str(file.get("mime_type")), file.get("data"))
        if part:
            return tokens + self._unknown(part)
        return tokens

    def _file(self, mime: str, data: Any) -> float:
        if mime.startswith("image/"):
            return self._image(data)
        if mime.startswith(("audio/", "video/")):
            return self._estimate(media.recording(data))
        if data and mime != "application/pdf":
            return media.text(data, self.count)
        page_tokens = _PAGE.get(self.model.image, self.model.image_base)
        return self._estimate(media.document(data, self.count).pages * page_tokens)

    def _value(self, value: Any) -> float:
        """The arguments of a call, or a function's response."""
        if type(value) is dict:
            return sum([self.fees["argument"] + self.count(key) + self._value(child) for key, child in value.items()])
        if type(value) is list:
            return sum([self.fees["element"] + self._value(child) for child in value])
        if type(value) is not str:
            return self.fees["number_rate"] * self._text(value)
        escapes = value.count('"') + value.count("\n")
        return self.count(value) + self.fees["escape_rate"] * escapes

    def _schema(self, schema: Wire) -> float:
        fees = self.fees
        tokens = 0.0
        for keyword, value in schema.items():
            if keyword in ("properties", "$defs", "definitions"):
                for name, child in mapping(value).items():
                    tokens += fees["property"] + fees["name_rate"] * self.count(name) + self._subschema(child)
            elif keyword in ("items", "anyOf", "any_of", "oneOf", "allOf", "prefixItems"):
                tokens += sum([fees["subschema"] + self._subschema(child) for child in listed(value)])
            elif keyword == "enum":
                tokens += sum([fees["choice"] + self._text(choice) for choice in listed(value)])
            elif keyword == "required":
                tokens += fees["required_rate"] * sum([1 + self._text(name) for name in listed(value)])
            elif keyword == "description":
                if value:
                    tokens += fees["description"] + self._text(value)
            elif keyword not in ("type", "additionalProperties", "$schema"):
                tokens += fees["keyword_rate"] * (3 + self._text(value))
        return tokens

    def _subschema(self, schema: Any) -> float:
        tokens = self._schema(mapping(schema))
        if mapping(schema).get("properties"):
            tokens += self.fees["object"]
        return tokens


def _fields(value: Any) -> Wire:
    """The fields that are set, under their snake_case names. The API takes either spelling."""
    return {_snake(key): child for key, child in mapping(value).items() if child is not None}


@lru_cache(maxsize=256)
def _snake(name: str) -> str:
    return re.sub("(?=[A-Z])", "_", name).lower()
