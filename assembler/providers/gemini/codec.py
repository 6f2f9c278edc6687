"""Reads, edits and writes Gemini's contents. Keys are read in camelCase or snake_case, and written in snake_case."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from assembler.providers.codec import Codec, unanswered
from assembler.providers.wire import (
    Malformed,
    apply_cut,
    arguments_object,
    dumps,
    field,
    in_base64,
    listed,
    optional_field,
    read_enclosure,
)
from assembler.tokens import Model
from assembler.values.messages import (
    Call,
    Cut,
    Enclosure,
    Media,
    Message,
    Opaque,
    Part,
    Reasoning,
    Result,
    Role,
    Text,
    Wire,
)

_ROLES: dict[str, Role] = {"user": "user", "function": "user", "tool": "user", "model": "assistant", "system": "system"}
_WIRE_ROLES = {"user": "user", "tool": "user", "assistant": "model", "system": "system"}
PLACEHOLDER_SIGNATURE = "skip_thought_signature_validator"  # Google's own, for a call that another model made

Spellings = tuple[str, str]

CALL = ("functionCall", "function_call")
RESPONSE = ("functionResponse", "function_response")
SIGNATURE = ("thoughtSignature", "thought_signature")
_INLINE_DATA = ("inlineData", "inline_data")
_FILE_DATA = ("fileData", "file_data")
_MIME_TYPE = ("mimeType", "mime_type")
_FILE_URI = ("fileUri", "file_uri")
_DISPLAY_NAME = ("displayName", "display_name")


@dataclass(frozen=True)
class GeminiCodec(Codec):
    """A message is a list of parts, and one user message holds all the results of a round."""

    api = "gemini"
    groups_results = True
    pairs_by_order = True
    flags_failures = True
    media_types = r"image/(?:png|jpeg|webp|hei[cf])|application/pdf|(?:audio|video|text)/.+"

    needs_signatures: bool = False  # the model refuses a step whose first call has no signature

    def for_model(self, model: Model) -> Codec:
        """Gemini 3 began to require signatures."""
        return GeminiCodec(needs_signatures=model.family == "gemini" and model.version >= 3)

    @property
    def has_media_results(self) -> bool:
        """They came with the same models as signatures."""
        return self.needs_signatures

    def recognises(self, wire: Wire) -> bool:
        """No other API has `parts`."""
        return "parts" in wire

    def exported(self, wire: Wire) -> Wire:
        """A signature stands for reasoning, on whichever part it is, so its loss must be logged too."""
        signed = [part for part in wire["parts"] if spelled(part, SIGNATURE)]
        if signed and not any(part.get("thought") for part in wire["parts"]):
            wire["parts"].append({"thought": True, "text": " "})
        return wire

    def tidy(self, wire: Wire) -> str | None:
        """Remove empty parts, and sign a call that needs it."""
        given = _given_parts(wire)
        parts = [part for part in given if not _is_empty(part)]
        if not parts:
            # A turn of nothing but empty text is accepted, and dropping it would change whose turn it is.
            parts = [part for part in given if part.get("text") == ""]
        wire["parts"] = parts

        repairs = []
        if len(parts) < len(given):
            repairs.append("it held an empty part, which the API may refuse")
        if self.needs_signatures and _sign_first_call(parts):
            repairs.append("its call had no thought signature, so it got the placeholder that the API accepts")
        return "; ".join(repairs) or None

    def decode(self, wire: Wire) -> Message | None:
        """A user message that holds nothing but responses has the role `tool`."""
        role = _ROLES.get(str(wire.get("role") or "user"))
        if role is None:
            raise Malformed("its role is not one that this API has. Use user or model")
        if not wire["parts"]:
            return None
        parts: list[Part] = []
        for part in wire["parts"]:
            parts.extend(decode_part(part))

        part_types = [type(part) for part in parts]
        misplaced_call = Call in part_types and role != "assistant"
        misplaced_result = Result in part_types and role != "user"
        misplaced_media = role == "system" and not {Media, Opaque, Enclosure}.isdisjoint(part_types)
        if misplaced_call or misplaced_result or misplaced_media:
            raise Malformed(
                "its role does not suit its parts. Calls are the model's, and responses or media the user's"
            )
        if part_types.count(Result) == len(wire["parts"]):
            role = "tool"
        return Message(role, tuple(parts))

    def encode(self, message: Message) -> list[Wire]:
        """Always one message. Sealed reasoning is a signature on its first call, or else on its last part."""
        parts = [part for part in map(encode_part, message.parts) if part is not None]
        signature = "".join([part.sealed for part in message.parts if isinstance(part, Reasoning)])
        if parts and signature:
            signed = _first_call(parts) or parts[-1]
            signed["thought_signature"] = signature
        return [{"role": _WIRE_ROLES[message.role], "parts": parts}]

    def say(self, text: str) -> Wire:
        """A user turn with one text part."""
        return user_turn(text)

    def reply(self, text: str) -> Wire:
        """Its name for the assistant is `model`."""
        return self.say(text) | {"role": "model"}

    def text_block(self, text: str) -> Wire:
        """Its parts have no type."""
        return {"text": text}

    def close(self, wire: Wire | None, calls: Iterable[Call]) -> Wire:
        """The new responses go last."""
        if wire is None:
            wire = {"role": "user", "parts": []}
        wire["parts"].extend(encode_result(unanswered(call)) for call in calls)
        return wire

    def results_in(self, wire: Wire) -> list[Wire]:
        """Its function responses."""
        return _values_of(wire, RESPONSE)

    def set_result(self, result: Wire, text: Cut, *, keep_media: bool) -> None:
        """A response that wraps one value keeps its key, so that an error still reads as one."""
        key = only_key(result.get("response")) or "output"
        words, files = apply_cut(text, listed(result.pop("parts", None)))
        result["response"] = {key: words}
        if keep_media and files:
            result["parts"] = files

    def drop_reasoning(self, wire: Wire) -> None:
        """A signature must stay on its part, so only unsigned thoughts go, and only if something is left."""
        kept = [part for part in wire["parts"] if not _is_unsigned_thought(part)]
        if kept:
            wire["parts"] = kept


def _given_parts(wire: Wire) -> list[Wire]:
    """The message's parts as a list of mappings, from any of the shorthands that the SDK takes."""
    parts = []
    for part in listed(wire.get("parts") or []):
        if isinstance(part, str):
            part = {"text": part}
        parts.append(part)
    if "content" in wire or not all(isinstance(part, dict) for part in parts):
        raise Malformed("it needs `parts`, a list of mappings such as {'text': ...}")
    return parts


def _is_empty(part: Wire) -> bool:
    return not any(value for key, value in part.items() if key != "thought")


def _is_unsigned_thought(part: Wire) -> bool:
    return bool(part.get("thought") and part.get("text")) and not spelled(part, SIGNATURE)


def _first_call(parts: list[Wire]) -> Wire | None:
    for part in parts:
        if spelled(part, CALL):
            return part
    return None


def _sign_first_call(parts: list[Wire]) -> bool:
    """Give the first call the placeholder signature. False if there is no call, or if it is signed already."""
    part = _first_call(parts)
    if part is None or spelled(part, SIGNATURE):
        return False
    part.pop("thought_signature", None)
    part["thoughtSignature"] = PLACEHOLDER_SIGNATURE
    return True


def _values_of(wire: Wire, spellings: Spellings) -> list[Wire]:
    """The calls or the responses among a message's parts."""
    return [part[key] for part in wire["parts"] for key in spellings if part.get(key)]


def spelled(holder: Any, spellings: Spellings) -> Any:
    """The value under either spelling of a key, or an empty string."""
    if isinstance(holder, dict):
        for key in spellings:
            if holder.get(key):
                return holder[key]
    return ""


def user_turn(text: str) -> Wire:
    """A user turn with one text part."""
    return {"role": "user", "parts": [{"text": text}]}


def only_key(response: Any) -> str | None:
    """The key of a response that merely wraps one value, such as `output`."""
    if isinstance(response, dict) and len(response) == 1:
        return str(next(iter(response)))
    return None


def decode_part(part: Wire) -> list[Part]:
    """The typed parts that one of Gemini's holds. A signature on anything but a thought stays in the native form."""
    decoded: list[Part] = []
    for key, value in part.items():
        if not value or key == "thought" or key in SIGNATURE:
            continue
        if key == "text" and part.get("thought"):
            signature = spelled(part, SIGNATURE)
            decoded.append(Reasoning(text=field(part, "text"), sealed=_signature_text(signature)))
        elif key == "text":
            decoded.append(Text(field(part, "text")))
        elif key in CALL:
            decoded.append(Call(id=_id_of(value), name=value["name"], arguments=dumps(value.get("args") or {})))
        elif key in RESPONSE:
            decoded.append(_decode_result(value))
        else:
            decoded.append(read_enclosure({key: value}) or _decode_media(key, value))
    return decoded


def encode_part(part: Part) -> Wire | None:
    """Gemini's part for a typed one, or None for one that is empty or opaque."""
    match part:
        case Text() if part.text:
            return {"text": part.text}
        case Reasoning() if part.text:
            return {"text": part.text, "thought": True}
        case Call():
            return {"function_call": _named(part.name, part.id) | {"args": arguments_object(part.arguments)}}
        case Result():
            return encode_result(part)
        case Enclosure():
            return _encode_media(part.as_file())
        case Media():
            return _encode_media(part)
        case _:
            return None


def encode_result(result: Result) -> Wire:
    """The part for a tool's result, which names the function that it answers."""
    answer = _named(result.call.name or result.id, result.id)
    if result.failed:
        answer["response"] = {"error": result.words}
    else:
        answer["response"] = {"output": result.words}
    files = list(filter(None, map(encode_part, result.attached)))
    if files:
        answer["parts"] = files
    return {"function_response": answer}


def _id_of(call_or_answer: Wire) -> str:
    """Ids are optional here, and without them a response answers by name."""
    name = field(call_or_answer, "name")
    return str(call_or_answer.get("id") or name)


def _named(name: str, call_id: str) -> Wire:
    if call_id == name:
        return {"name": name}
    return {"name": name, "id": call_id}


def _signature_text(signature: Any) -> str:
    """The SDK holds a signature as bytes, and JSON holds it in base64."""
    return str(in_base64(Media(mime="", data=signature)).data)


def _decode_result(answer: Wire) -> Result:
    result_id = _id_of(answer)
    response = answer.get("response")
    if not isinstance(response, dict | None):
        raise Malformed("its function response is not a mapping. Wrap it as {'output': ...}")

    value: Any = response
    failed = False
    if response:
        # An empty `error` beside other keys is how many tools say that all went well.
        failed = bool(response.get("error")) or response == {"error": ""}
        if only_key(response):
            (value,) = response.values()
    if not isinstance(value, str):
        value = dumps(value)

    call = Call(id="", name=answer["name"], arguments="")
    result = Result(id=result_id, text=value, failed=failed, call=call)
    if not answer.get("parts"):
        return result
    return result.enclosing(read_enclosure(part) or _decode_attachment(part) for part in listed(answer["parts"]))


def _decode_attachment(part: Any) -> Media | Opaque:
    for spellings in (_INLINE_DATA, _FILE_DATA):
        source = spelled(part, spellings)
        if source:
            return _decode_media(spellings[0], source)
    return Opaque("part")


def _decode_media(key: str, source: Any) -> Media | Opaque:
    mime = str(spelled(source, _MIME_TYPE))
    name = str(spelled(source, _DISPLAY_NAME))
    if key in _FILE_DATA:
        return Media(mime=mime, url=str(spelled(source, _FILE_URI)), name=name)
    if key in _INLINE_DATA and isinstance(source, dict):
        data = source.get("data")
        if not isinstance(data, bytes):
            # The SDK saves bytes in URL-safe base64, which other APIs refuse.
            data = optional_field(source, "data").replace("-", "+").replace("_", "/")
        return Media(mime=mime, data=data, name=name)
    return Opaque(key)


def _encode_media(media: Media) -> Wire:
    # The name is left out, since only Vertex AI takes a `display_name`.
    media = in_base64(media)
    if media.data:
        return {"inline_data": {"mime_type": media.mime, "data": media.data}}
    return {"file_data": {"mime_type": media.mime, "file_uri": media.url}}
