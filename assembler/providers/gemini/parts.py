"""Gemini's parts, to and from typed ones. Keys are read in camelCase or snake_case, and written in snake_case."""

from __future__ import annotations

from typing import Any

from assembler.providers.enclosures import read_enclosure
from assembler.providers.wire import Malformed, arguments_object, dumps, field, in_base64, listed, optional_field
from assembler.values.messages import Call, Enclosure, Media, Opaque, Part, Reasoning, Result, Text, Wire

Spellings = tuple[str, str]

CALL = ("functionCall", "function_call")
RESPONSE = ("functionResponse", "function_response")
SIGNATURE = ("thoughtSignature", "thought_signature")
_INLINE_DATA = ("inlineData", "inline_data")
_FILE_DATA = ("fileData", "file_data")
_MIME_TYPE = ("mimeType", "mime_type")
_FILE_URI = ("fileUri", "file_uri")
_DISPLAY_NAME = ("displayName", "display_name")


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
            data = optional_field(source, "data")
        return Media(mime=mime, data=data, name=name)
    return Opaque(key)


def _encode_media(media: Media) -> Wire:
    # The name is left out, since only Vertex AI takes a `display_name`.
    media = in_base64(media)
    if media.data:
        return {"inline_data": {"mime_type": media.mime, "data": media.data}}
    return {"file_data": {"mime_type": media.mime, "file_uri": media.url}}
