"""Reads what an MCP server returns, wherever a caller put it as a tool's output, and writes it as the API takes it."""

from __future__ import annotations

from typing import Any

from assembler.providers.codec import Codec
from assembler.providers.conversion import convert, describe_loss
from assembler.providers.registry import read_block
from assembler.providers.wire import listed, mapping, optional_field, read_enclosure, spaced
from assembler.values.messages import Enclosure, Media, Message, Opaque, Part, Result, Text, Wire
from assembler.values.plain import parsed

# Each key comes in two spellings: the protocol's, and that of the Python SDK's `model_dump()`.
_ERROR = ("isError", "is_error")
_STRUCTURED = ("structuredContent", "structured_content")
_MIME = ("mimeType", "mime_type")
_META = ("_meta", "meta")
_RESULT_KEYS = frozenset({"content", "resultType", "result_type", *_ERROR, *_STRUCTURED, *_META})
_TEXT_KEYS = frozenset({"type", "text", "annotations", *_META})

# These are the five APIs' names for a result, for its output, and for all in it that depends on the output.
_HOLDERS = ("toolResult", "functionResponse", "function_response")
_OUTPUTS = ("content", "output", "response")
_WRITTEN = (*_OUTPUTS, "parts", "is_error", "status")


def convert_outputs(codec: Codec, wire: Wire) -> tuple[dict[int, Result], list[str]]:
    """Rewrite MCP's outputs in a message of the codec's API. Gives what each held, by slot, and the reasons to log."""
    results = {}
    reasons = []
    for slot, holder in enumerate(_results_in(wire)):
        result = _read(holder, codec)
        if result is None:
            continue
        results[slot] = result
        wires, lost = convert(Message("tool", (result,)), codec, waiting=(), position=0)
        written = codec.results_in(wires[0])[0]
        holder.update({key: written[key] for key in _WRITTEN if key in written})
        reasons += [f"its MCP result held {describe_loss(part)}, which this model does not take" for part in lost]
    return results, reasons


def restored(message: Message, outputs: dict[int, Result]) -> Message:
    """The message with MCP's outputs as they came, since the API that it is converted for may take more of them."""
    results = message.results
    for slot, output in outputs.items():
        results[slot] = output._replace(id=results[slot].id, call=results[slot].call)
    return message.with_parts(Result, results)


def _results_in(wire: Wire) -> list[Wire]:
    """A codec finds results only in a tidy message, and one with MCP's outputs cannot be tidied yet."""
    if "tool_call_id" in wire or wire.get("type") in ("function_call_output", "custom_tool_call_output"):
        return [wire]
    results = []
    for block in map(mapping, listed(wire.get("content") or wire.get("parts"))):
        if block.get("type") == "tool_result":
            results.append(block)
        results += [mapping(block[key]) for key in _HOLDERS if block.get(key)]
    return results


def _read(holder: Wire, codec: Codec) -> Result | None:
    """The result, if its output is a `CallToolResult` or holds MCP's blocks."""
    output = _given(holder, _OUTPUTS)
    failed = bool(holder.get("is_error")) or holder.get("status") in ("error", "incomplete")
    if "response" in holder and not _is_call_result(output):
        # Gemini's response is any JSON, so only a whole one that is wrapped under a single key is taken for MCP's.
        if len(mapping(output)) != 1:
            return None
        ((wrapper, output),) = output.items()
        failed = wrapper == "error"
        if isinstance(output, list) and not all(map(_is_block, output)):
            return None
    if isinstance(output, list) and any(_needs_converting(block, codec) for block in output):
        output = {"content": output}
    elif not _is_call_result(output):
        return None

    parts = [_read_block(block) for block in output["content"]]
    texts = [part.text for part in parts if isinstance(part, Text)]
    structured = _given(output, _STRUCTURED)
    if structured is not None and not _repeats(structured, texts):
        texts.append(spaced(structured))
    result = Result("mcp", "\n".join(texts), failed=failed or bool(_given(output, _ERROR)))
    return result.enclosing(part for part in parts if isinstance(part, Media | Opaque | Enclosure))


def _given(holder: Wire, keys: tuple[str, ...]) -> Any:
    return next((holder[key] for key in keys if holder.get(key) is not None), None)


def _is_call_result(output: Any) -> bool:
    if not isinstance(output, dict) or not output.keys() <= _RESULT_KEYS or not isinstance(output.get("content"), list):
        return False
    if output.keys().isdisjoint((*_ERROR, *_STRUCTURED)):
        return bool(output["content"]) and all(map(_is_block, output["content"]))
    return all(optional_field(block, "type") for block in output["content"])


def _is_block(block: Any) -> bool:
    match block:
        case {"type": "text", "text": str()}:
            return bool(block.keys() <= _TEXT_KEYS)
        case {"type": "image" | "audio", "data": str()}:
            return bool(_given(block, _MIME))
        case {"type": "resource", "resource": dict()} | {"type": "resource_link", "uri": str()}:
            return True
    return False


def _needs_converting(block: Any, codec: Codec) -> bool:
    """On some APIs, MCP's bare text is their own block already."""
    return _is_block(block) and block != codec.text_block(block.get("text", ""))


def _read_block(block: Any) -> Part | None:
    if not _is_block(block):
        return Text(block) if isinstance(block, str) else read_block(block)
    match block["type"]:
        case "text":
            return Text(block["text"])
        case "resource_link":
            details = [optional_field(block, key) for key in ("uri", "name", *_MIME, "description")]
            return Text(f"[A link to a resource: {', '.join(filter(None, details))}]")
        case "resource":
            return read_enclosure(block) or _read_file(block["resource"])
    return Media(str(_given(block, _MIME)), data=block["data"])


def _read_file(resource: Wire) -> Part:
    uri = optional_field(resource, "uri")
    if not optional_field(resource, "blob"):
        return Text(f"[An empty resource: {uri}]")
    return Media(str(_given(resource, _MIME) or ""), data=resource["blob"], name=uri.rpartition("/")[2])


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Whether the texts say it already. Python's servers wrap a value as `result`, and give a text for each element."""
    said = [*texts, *map(parsed, texts)]
    if structured in said:
        return True
    if mapping(structured).keys() == {"result"}:
        structured = structured["result"]
    values = listed(structured)
    return len(values) == len(texts) > 0 and all(
        value in (text, parsed(text)) or spaced(value) == text for value, text in zip(values, texts, strict=True)
    )
