"""Gemini's generateContent, in the shape that its SDK takes. History may be in camelCase or snake_case."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from assembler.providers.codec import NO_RESULT, Codec, Malformed, dumps, field, message_of
from assembler.values.messages import Call, Message, Result, Role, Wire
from assembler.values.plain import duplicate
from assembler.values.spec import Spec
from assembler.values.tools import Function

_ROLES: dict[str, Role] = {"user": "user", "function": "user", "tool": "user", "model": "assistant", "system": "system"}
_CALL = ("functionCall", "function_call")
_RESPONSE = ("functionResponse", "function_response")
_SIGNATURE = ("thoughtSignature", "thought_signature")
_READABLE = frozenset(("text", "thought", *_CALL, *_RESPONSE, *_SIGNATURE))
_UNSIGNED = "skip_thought_signature_validator"  # Google's stand-in, for a call that another model made


class Gemini(Codec):
    api = "gemini"
    tool_name = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}")
    groups_results = True
    pairs_by_order = True

    def __init__(self, signs: bool = False) -> None:
        self.signs = signs  # the model refuses a step whose first call has no signature

    def tidy(self, wire: Wire) -> str | None:
        given = [{"text": part} if isinstance(part, str) else part for part in _listed(wire.get("parts") or [])]
        if "content" in wire or not all(isinstance(part, dict) for part in given):
            raise Malformed("it needs `parts`, a list of mappings such as {'text': ...}")
        # A turn of nothing but empty text is accepted, and dropping it would change whose turn it is.
        parts = [part for part in given if any(value for key, value in part.items() if key != "thought")]
        wire["parts"] = parts = parts or [part for part in given if part.get("text") == ""]
        repairs = ["it held an empty part, which the API may refuse"] if len(parts) < len(given) else []
        first = next((part for part in parts if any(map(part.get, _CALL))), None)
        if self.signs and first and not any(map(first.get, _SIGNATURE)):
            first.pop("thought_signature", None)
            first["thoughtSignature"] = _UNSIGNED
            repairs.append("its call had no thought signature, so it got the placeholder that the API accepts")
        return "; ".join(repairs) or None

    def read(self, wire: Wire) -> Message | None:
        role, parts = _ROLES.get(str(wire.get("role") or "user")), wire["parts"]
        if role is None:
            raise Malformed("its role is not one that this API has. Use user or model")
        if not parts:
            return None
        calls = tuple(Call(_key(call), call["name"], dumps(call.get("args") or {})) for call in _inner(wire, _CALL))
        results = tuple(
            Result(_key(answer), _response_text(answer), bool(answer.get("parts")), call=Call("", answer["name"], ""))
            for answer in _inner(wire, _RESPONSE)
        )
        texts = [field(part, "text") for part in parts if part.get("text") and not part.get("thought")]
        thoughts = [field(part, "text") for part in parts if part.get("text") and part.get("thought")]
        opaque = any(value and key not in _READABLE for part in parts for key, value in part.items())
        if (calls and role != "assistant") or (results and role != "user") or (opaque and role == "system"):
            raise Malformed(
                "its role does not suit its parts. Calls are the model's, and responses or media the user's"
            )
        return message_of(
            "tool" if len(results) == len(parts) else role,
            texts[0] if len(texts) == 1 else "\n".join(texts),
            calls,
            results,
            reasoning="\n".join(thoughts) if thoughts else None,
            opaque=opaque,
        )

    def set_result(self, wire: Wire, slot: int, text: str, keep_media: bool) -> None:
        answer = _inner(wire, _RESPONSE)[slot]
        answer["response"] = {_only_key(answer.get("response")) or "output": text}
        if not keep_media:
            answer.pop("parts", None)

    def set_arguments(self, wire: Wire, slot: int, arguments: str) -> None:
        _inner(wire, _CALL)[slot]["args"] = json.loads(arguments)

    def drop_reasoning(self, wire: Wire) -> None:
        # A signature stays on its part, so only unsigned thoughts can go.
        parts = wire["parts"]
        rest = [p for p in parts if not (p.get("thought") and p.get("text")) or any(map(p.get, _SIGNATURE))]
        wire["parts"] = rest or parts

    def close(self, wire: Wire | None, calls: Iterable[Call]) -> Wire:
        wire = wire or {"role": "user", "parts": []}
        for call in calls:
            named = {"name": call.name} | ({} if call.id == call.name else {"id": call.id})
            wire["parts"].append({"function_response": named | {"response": {"error": NO_RESULT}}})
        return wire

    def say(self, text: str) -> Wire:
        return {"role": "user", "parts": [{"text": text}]}

    def tools(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        declarations = [
            {"name": name}
            | ({} if description is None else {"description": description})
            | ({} if schema is None else {"parameters_json_schema": schema})
            | extras
            for name, description, schema, extras in functions
        ]
        return ([{"function_declarations": declarations}] if declarations else []) + builtin

    def request(self, spec: Spec, system: str, messages: list[Wire], tools: list[Wire], opaque: Sequence[Wire]) -> Wire:
        options = duplicate(dict(spec.request))
        ours = {"system_instruction": system, "tools": tools, "max_output_tokens": spec.reserve_output}
        config = options.pop("config", {}) | options | {key: value for key, value in ours.items() if value}
        return {"model": spec.model.name, "contents": messages, "config": config}

    def keeps_system(self, spec: Spec, wire: Wire, before: Message | None, after: Message | None) -> bool:
        return False


def _listed(parts: Any) -> list[Any]:
    return parts if isinstance(parts, list) else [parts]


def _inner(wire: Wire, spellings: tuple[str, str]) -> list[Wire]:
    return [part[key] for part in wire["parts"] for key in spellings if part.get(key)]


def _key(call_or_answer: Wire) -> str:
    """Ids are optional here, and without them a response answers by name."""
    name = field(call_or_answer, "name")
    return str(call_or_answer.get("id") or name)


def _only_key(response: Any) -> str | None:
    return next(iter(response)) if isinstance(response, dict) and len(response) == 1 else None


def _response_text(answer: Wire) -> str:
    response = answer.get("response")
    if not isinstance(response, dict | None):
        raise Malformed("its function response is not a mapping. Wrap it as {'output': ...}")
    value = response[key] if response and (key := _only_key(response)) else response
    return value if isinstance(value, str) else dumps(value)
