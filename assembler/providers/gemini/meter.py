"""Gemini reads the names and values in a call or a schema, with punctuation that differs by generation."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any

from assembler.providers.billing import media
from assembler.providers.billing.meter import Meter, listed, mapping
from assembler.values.messages import Wire

_PAGE = {"flat": 560}  # by the model's rule for images; on the others a page costs what a small image does


class GeminiMeter(Meter):
    history = "contents"
    framings = ("gemini-2", "gemini-2.5", "gemini-3")
    seal = (100, 0.2)

    def lapsing(self, message: Wire) -> float:
        parts = map(mapping, () if self.model.keeps_reasoning else listed(message.get("parts")))
        return sum([self._sealed(part.get("thoughtSignature") or part.get("thought_signature")) for part in parts])

    def _message(self, message: Wire) -> float:
        return self.fees["message"] + self._parts(message)

    def _tools(self, tools: list[Wire]) -> float:
        tokens = self.fees["tools"]
        for tool in map(_fields, tools):
            for function in map(_fields, listed(tool.pop("function_declarations", None))):
                schema = mapping(function.get("parameters") or function.get("parameters_json_schema"))
                tokens += self.fees["function"] + self._text(function.get("name"))
                tokens += self._text(function.get("description")) + self._schema(schema)
                tokens += self.fees["parameters"] * bool(schema.get("properties"))
                tokens += self._text(function.get("response") or function.get("response_json_schema"))
            tokens += self._unknown(tool) if tool else 0
        return tokens

    def _frame(self, body: Wire, history: list[Wire]) -> float:
        body = _fields(body)
        body |= _fields(body.get("generation_config"))
        tokens = self.fees["request"]
        if system := body.get("system_instruction"):
            tokens += self.fees["system"] + sum(map(self._parts, listed(system)))
        if schema := body.get("response_schema") or body.get("response_json_schema"):
            tokens += self.fees["schema_rate"] * self._schema(mapping(schema))
        return tokens

    def _said(self, text: str) -> Wire:
        return {"role": "user", "parts": [{"text": text}]}

    def _asks(self, message: Wire) -> bool:
        return message.get("role") != "model" and any("text" in mapping(part) for part in listed(message.get("parts")))

    def _parts(self, holder: Any) -> float:
        return sum([self._part(part) for part in listed(mapping(holder).get("parts", holder))])

    def _part(self, given: Any) -> float:
        if type(given) is not dict:
            return self._text(given)
        part, fees = _fields(given), self.fees
        tokens = self._sealed(part.pop("thought_signature", None))
        part.pop("thought", None)
        if "text" in part:
            return tokens + self._text(part["text"])
        if call := mapping(part.get("function_call")):
            return tokens + fees["call"] + self._text(call.get("name")) + self._value(call.get("args"))
        if answer := mapping(part.get("function_response")):
            tokens += fees["result"] + self._text(answer.get("name")) + self._value(answer.get("response"))
            return tokens + sum(map(self._part, listed(answer.get("parts"))))
        if file := _fields(part.get("inline_data") or part.get("file_data")):
            return tokens + self._file(str(file.get("mime_type")), file.get("data"))
        return tokens + (self._unknown(part) if part else 0)

    def _file(self, kind: str, data: Any) -> float:
        if kind.startswith("image/"):
            return media.image(self.model, data)
        if kind.startswith(("audio/", "video/")):
            return media.recording(data)
        if data and kind != "application/pdf":
            return media.text(data, self.count)
        return media.document(data, self.count)[0] * _PAGE.get(self.model.image, self.model.image_base)

    def _value(self, value: Any) -> float:
        if type(value) is dict:
            return sum([self.fees["argument"] + self.count(key) + self._value(each) for key, each in value.items()])
        if type(value) is list:
            return sum([self.fees["element"] + self._value(each) for each in value])
        if type(value) is not str:
            return self.fees["number_rate"] * self._text(value)
        return self.count(value) + self.fees["escape_rate"] * (value.count('"') + value.count("\n"))

    def _schema(self, schema: Wire) -> float:
        fees, tokens = self.fees, 0.0
        for key, value in schema.items():
            if key in ("properties", "$defs", "definitions"):
                for name, child in mapping(value).items():
                    tokens += fees["property"] + fees["name_rate"] * self.count(name) + self._nested(child)
            elif key in ("items", "anyOf", "any_of", "oneOf", "allOf", "prefixItems"):
                tokens += sum([fees["subschema"] + self._nested(child) for child in listed(value)])
            elif key == "enum":
                tokens += sum([fees["choice"] + self._text(choice) for choice in listed(value)])
            elif key == "required":
                tokens += fees["required_rate"] * sum([1 + self._text(name) for name in listed(value)])
            elif key == "description":
                tokens += fees["description"] + self._text(value) if value else 0
            elif key not in ("type", "additionalProperties", "$schema"):
                tokens += fees["keyword_rate"] * (3 + self._text(value))
        return tokens

    def _nested(self, schema: Any) -> float:
        return self._schema(mapping(schema)) + self.fees["object"] * bool(mapping(schema).get("properties"))


def _fields(value: Any) -> Wire:
    """The fields that are set, under their snake_case names. The API takes either spelling."""
    return {_snake(key): each for key, each in mapping(value).items() if each is not None}


@lru_cache(maxsize=256)
def _snake(name: str) -> str:
    return re.sub("(?=[A-Z])", "_", name).lower()
