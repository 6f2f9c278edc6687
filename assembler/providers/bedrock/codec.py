"""Reads, edits and writes Converse's messages. A block has one key, which says what it is."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from assembler.providers.anthropic.codec import (
    BLANK_TEXT,
    CLEARED_REASONING,
    EMPTY_FAILURE,
    BlockCodec,
    checked_role,
    role_of,
)
from assembler.providers.codec import FAILED, Codec
from assembler.providers.conversion import loss_marker
from assembler.providers.tools import ToolFormat
from assembler.providers.wire import (
    Malformed,
    apply_cut,
    arguments_object,
    arguments_text,
    blocks_of,
    dumps,
    field,
    file_bytes,
    in_base64,
    listed,
    mapping,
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
    Text,
    Wire,
)

CACHE_POINT = "cachePoint"
REASONING = "reasoningContent"
TOOL_CHANGES = {"toolAddition": "now available", "toolRemoval": "no longer available"}
MEDIA = ("image", "document", "video", "audio")
_NO_OUTPUT = "[The tool gave no output.]"
DOCUMENT_TYPES = {
    "pdf": "application/pdf",
    "txt": "text/plain",
    "md": "text/markdown",
    "csv": "text/csv",
    "html": "text/html",
    "doc": "application/msword",
    "docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    "xls": "application/vnd.ms-excel",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
}
_DOCUMENT_FORMATS = {mime: name for name, mime in DOCUMENT_TYPES.items()}
_NAME_WORD = re.compile(r"[a-zA-Z0-9()\[\]-]+")  # A document's name may hold these, with single spaces between them.
_SERVER_TOOL = Opaque("server_tool_use")
_LONGEST_NAME = 190  # This leaves room for a number that makes it unique.


@dataclass(frozen=True)
class BedrockCodec(BlockCodec):
    """Its blocks have no `type`."""

    api = "bedrock"
    call_id = re.compile(r"[a-zA-Z0-9_.:-]{1,64}")
    call_id_key = "toolUseId"
    result_id_key = "toolUseId"
    media_types = r"image/(?:png|jpeg|gif|webp)|application/pdf"

    model: Model | None = None  # None if the messages are only read
    flags_failures: bool = True

    @property
    def has_media_results(self) -> bool:
        """Which kinds the model takes is left to `repair_calls`."""
        return self.model is None or bool(self.model.in_results)

    def fetches(self, media: Media) -> bool:
        """It reads files only from S3."""
        return False

    def for_model(self, model: Model) -> Codec:
        """Each model takes its own share of Converse's blocks."""
        return BedrockCodec(model, flags_failures=model.result_status)

    def recognises(self, wire: Wire) -> bool:
        """No other API has `content` whose blocks lack a type."""
        content = wire.get("content")
        if "role" not in wire or not isinstance(content, list) or not content:
            return False
        return all(isinstance(block, dict) and len(block) == 1 and "type" not in block for block in content)

    def tidy(self, wire: Wire) -> str | None:
        """Remove cache points and blank text."""
        had_blank = _tidy_blocks(wire)
        for result in bodies(wire, "toolResult"):
            if isinstance(result, dict) and isinstance(result.get("content"), list):
                had_blank |= _tidy_blocks(result)
                had_blank |= mend_empty_result(result)
        if had_blank:
            return BLANK_TEXT
        return None

    def repair_calls(self, wire: Wire) -> list[str]:
        """Also take out what only another model accepts, since they all share this format."""
        reasons = super().repair_calls(wire)
        if self.model:
            reasons += _suit_blocks(wire, self.model)
            for result in self.results_in(wire):
                reasons += _suit_result(mapping(result), self.model)
        return reasons

    def takes_call_name(self, name: str) -> bool:
        """The API holds an old call to the rule for tools' names."""
        return bool(ToolFormat.name_pattern.fullmatch(name))

    def calls_in(self, wire: Wire) -> list[Wire]:
        """The bodies of its `toolUse` blocks, other than those that the server ran."""
        return [block["toolUse"] for block in blocks_of(wire) if "toolUse" in block and not _server_ran(block, wire)]

    def blocks_for(self, parts: Iterable[Part]) -> list[Wire]:
        """Blank text and opaque parts are left out."""
        return list(filter(None, map(encode_part, parts)))

    def decode(self, wire: Wire) -> Message | None:
        """A user message that holds nothing but results has the role `tool`."""
        role = role_of(wire)
        parts = [_SERVER_TOOL if _server_ran(block, wire) else decode_block(block) for block in blocks_of(wire)]
        if not parts:
            return None
        return Message(checked_role(role, parts), tuple(parts), pinned=changes_tools(wire))

    def encode(self, message: Message) -> list[Wire]:
        """The API refuses a document that has no text beside it."""
        (wire,) = super().encode(message)
        if bodies(wire, "document") and not message.text.strip():
            wire["content"].append(self.text_block("[A document is attached.]"))
        return [wire]

    def text_block(self, text: str) -> Wire:
        """Its blocks have no type."""
        return {"text": text}

    def say(self, text: str) -> Wire:
        """Even plain text is a list of blocks."""
        return {"role": "user", "content": [self.text_block(text)]}

    def results_in(self, wire: Wire) -> list[Wire]:
        """The bodies of its `toolResult` blocks. Those in a reply are the server's own."""
        return [] if wire.get("role") == "assistant" else bodies(wire, "toolResult")

    def set_result(self, result: Wire, text: Cut, *, keep_media: bool) -> None:
        """Replace the text and the JSON of one result, since JSON that was cut is only text."""
        others = [block for block in result["content"] if keep_media and not is_words(block)]
        words, blocks = apply_cut(text, others)
        if words.strip():
            blocks.insert(0, self.text_block(words))
        result["content"] = blocks
        mend_empty_result(result)

    def drop_reasoning(self, wire: Wire) -> None:
        """The API refuses an empty message, so one that held only reasoning gets a note."""
        wire["content"] = [block for block in blocks_of(wire) if REASONING not in block]
        if not wire["content"]:
            wire["content"] = [self.text_block(CLEARED_REASONING)]


def _server_ran(block: Wire, wire: Wire) -> bool:
    """A tool that the server runs has its call and its result in one reply."""
    if "toolResult" in block:
        is_server_turn = any(mapping(call).get("type") == _SERVER_TOOL.kind for call in bodies(wire, "toolUse"))
        return wire.get("role") == "assistant" and is_server_turn
    return mapping(block.get("toolUse")).get("type") == _SERVER_TOOL.kind


def changes_tools(wire: Wire) -> bool:
    """Whether a message adds or removes a tool, which later turns depend on."""
    return any(kind in block for block in blocks_of(wire) for kind in TOOL_CHANGES)


def _suit_blocks(wire: Wire, model: Model) -> list[str]:
    """Drop the reasoning that the model refuses, and put its other refused blocks into words. Returns the reasons."""
    reasons = []
    blocks = []
    for block in blocks_of(wire):
        kind = next(iter(block), "")
        if kind == REASONING and not _takes_reasoning(model, mapping(block[kind])):
            reasons.append("it held reasoning that this model refuses")
        elif kind in TOOL_CHANGES and not model.system_messages:
            name = optional_field(mapping(block[kind]).get("tool"), "name")
            blocks.append({"text": f"The tool {name} is {TOOL_CHANGES[kind]}."})
            reasons.append("it changed the tools, which this model can only be told in words")
        elif _server_ran(block, wire) and not model.server_tools:
            blocks.append({"text": loss_marker(_SERVER_TOOL)})
            reasons.append("it held the blocks of a tool that the server does not run for this model")
        else:
            blocks.append(block)
    wire["content"] = blocks
    return reasons


def _takes_reasoning(model: Model, reasoning: Wire) -> bool:
    if model.takes_reasoning == "signed":
        return bool(reasoning.get("redactedContent") or mapping(reasoning.get("reasoningText")).get("signature"))
    return model.takes_reasoning == "any"


def _suit_result(result: Wire, model: Model) -> list[str]:
    """Put into words the status and the media that the model refuses in a result. Returns the reasons."""
    reasons = []
    blocks = listed(result.get("content"))
    for index, block in enumerate(map(mapping, blocks)):
        if block.keys() & set(MEDIA).difference(model.in_results.split()):
            part = _decode_attached(block)
            blocks[index] = {"text": str(part) if isinstance(part, Enclosure) else loss_marker(part)}
            reasons.append("its result held a file that this model refuses there")
    if "status" in result and not model.result_status:
        # A result that was converted from MCP's says so already.
        says_so = any(optional_field(block, "text").startswith(FAILED) for block in blocks[:1])
        if result.pop("status") == "error" and not says_so:
            blocks.insert(0, {"text": FAILED})
        reasons.append("its result had a status, which this model refuses")
    return reasons


def _tidy_blocks(holder: Wire) -> bool:
    """Remove cache points and blank text. True if there was blank text."""
    if not isinstance(holder.get("content"), list):
        raise Malformed('its `content` is not a list of blocks. Write it as [{"text": ...}]')
    given = [block for block in blocks_of(holder) if CACHE_POINT not in block]
    if len(blocks_of(holder)) < len(holder["content"]):
        raise Malformed('it has a bare string among its blocks. Write it as {"text": ...}')
    holder["content"] = [block for block in given if "text" not in block or field(block, "text").strip()]
    return len(holder["content"]) < len(given)


def bodies(wire: Wire, kind: str) -> list[Wire]:
    """What a message's blocks of one kind hold."""
    return [block[kind] for block in blocks_of(wire) if kind in block]


def is_words(block: Wire) -> bool:
    """Whether a block of a result is the tool's own words."""
    return "text" in block or "json" in block


def decode_block(block: Wire) -> Part:
    """The part that a block holds."""
    match block:
        case {"text": _}:
            return Text(field(block, "text"))
        case {"toolUse": call}:
            return Call(id=field(call, "toolUseId"), name=field(call, "name"), arguments=dumps(call.get("input")))
        case {"toolResult": result}:
            return _decode_result(result)
        case {"reasoningContent": {"reasoningText": thought}}:
            return Reasoning(text=optional_field(thought, "text"), sealed=optional_field(thought, "signature"))
        case {"reasoningContent": _}:
            return Reasoning(text="")
        case {"citationsContent": {"content": list(pieces)}}:
            return Text("".join(optional_field(piece, "text") for piece in pieces))
        case {"guardContent": {"text": {"text": str(text)}}}:
            return Text(text)
    return _decode_attached(block)


def encode_part(part: Part) -> Wire | None:
    """The block for a part, or None for blank text, which the API refuses, and for an opaque part."""
    match part:
        case Text() if part.text.strip():
            return {"text": part.text}
        case Call():
            return {"toolUse": {"toolUseId": part.id, "name": part.name, "input": arguments_object(part.arguments)}}
        case Result():
            return encode_result(part)
        case Reasoning() if part.text:
            return {REASONING: {"reasoningText": {"text": part.text, "signature": part.sealed}}}
        case Enclosure():
            return _encode_media(part.as_file())
        case Media():
            return _encode_media(part)
    return None


def encode_result(result: Result) -> Wire:
    """The block for a tool's result."""
    blocks = map(encode_part, [Text(result.words), *result.attached])
    body: Wire = {"toolUseId": result.id, "content": list(filter(None, blocks))}
    if result.failed:
        body["status"] = "error"
    mend_empty_result(body)
    return {"toolResult": body}


def mend_empty_result(result: Wire) -> bool:
    """Give words to a result that has no content, which some models refuse. True if it had none."""
    if result.get("content"):
        return False
    result["content"] = [{"text": EMPTY_FAILURE if result.get("status") == "error" else _NO_OUTPUT}]
    return True


def _decode_result(body: Any) -> Result:
    call_id = field(body, "toolUseId")
    if not isinstance(body.get("content"), list):
        raise Malformed('the `content` of its toolResult is not a list. Give blocks such as {"text": ...}')
    texts = []
    attached = []
    for block in map(mapping, listed(body["content"])):
        if "json" in block:
            texts.append(arguments_text(block["json"]))
        elif "text" in block:
            texts.append(field(block, "text"))
        else:
            attached.append(_decode_attached(block))
    return Result(id=call_id, text="\n".join(texts), failed=body.get("status") == "error").enclosing(attached)


def _decode_attached(block: Wire) -> Media | Opaque | Enclosure:
    kind = next(iter(block), "")
    body = mapping(block.get(kind))
    name = optional_field(body, "name")
    enclosure = read_enclosure(block)
    if enclosure:
        return enclosure._replace(name=name)
    if kind not in MEDIA:
        return Opaque(kind)

    file_format = optional_field(body, "format")
    mime = f"{kind}/{file_format}"
    if kind == "document":
        mime = DOCUMENT_TYPES.get(file_format, "")
    source = mapping(body.get("source"))
    address = optional_field(source.get("s3Location"), "uri")
    return in_base64(Media(mime, data=source.get("bytes", ""), url=address, name=name))


def _encode_media(media: Media) -> Wire:
    media = in_base64(media)
    # boto3 takes raw bytes, and would encode a string in base64 a second time.
    source: Wire = {"bytes": file_bytes(media.data)}
    if not media.data:
        source = {"s3Location": {"uri": media.url}}
    if media.mime not in _DOCUMENT_FORMATS:
        kind, _, file_format = media.mime.partition("/")
        return {kind: {"format": file_format, "source": source}}
    name = " ".join(_NAME_WORD.findall(media.name))[:_LONGEST_NAME].strip()
    return {"document": {"format": _DOCUMENT_FORMATS[media.mime], "name": name or "document", "source": source}}
