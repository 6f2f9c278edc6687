"""Reads, edits and writes Anthropic's messages."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar

from assembler.providers.codec import CHAT_KEYS, Codec, Links, repair_input, repair_name, unanswered
from assembler.providers.wire import (
    ANY_IMAGE,
    Malformed,
    arguments_object,
    as_blocks,
    blocks_of,
    decode_output,
    dumps,
    encode_content,
    field,
    in_base64,
    optional_field,
    read_enclosure,
)
from assembler.values.messages import (
    Call,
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

CACHE_MARKER = "cache_control"
THINKING = ("thinking", "redacted_thinking")
BLANK_TEXT = "it held blank text, which the API refuses"
EMPTY_FAILURE = "[The tool failed with no output.]"
CLEARED_REASONING = "[Only reasoning was here, and it was cleared.]"

_OWN_BLOCKS = ("tool_use", "tool_result", "redacted_thinking", "server_tool_use", "compaction", "search_result")
_READABLE = (*THINKING, "text", "tool_use", "tool_result")
_LASTING = ("tool_addition", "tool_removal", "mcp_tool_listing")  # later turns depend on these
_LONGEST_CALL_NAME = 200
_SYSTEM_SETTINGS = ("clear_at", "output_config")

_TYPE_BY_ADDRESS = {"image": ANY_IMAGE, "document": "application/pdf"}


class BlockCodec(Codec):
    """What Anthropic and Converse share: a message is a list of blocks, and one holds all the results of a round."""

    groups_results = True
    flags_failures = True
    call_id_key: ClassVar[str]
    result_id_key: ClassVar[str]

    @abstractmethod
    def blocks_for(self, parts: Iterable[Part]) -> list[Wire]:
        """A block for each part that can be sent."""

    @abstractmethod
    def calls_in(self, wire: Wire) -> list[Wire]:
        """The parts of a message that are its calls."""

    @abstractmethod
    def takes_call_name(self, name: str) -> bool:
        """Whether a call in the history may have this name."""

    def repair_calls(self, wire: Wire) -> list[str]:
        """Only an object may be a call's input."""
        reasons = []
        for call in self.calls_in(wire):
            if not self.takes_call_name(field(call, "name")):
                reasons += repair_name(call)
            reasons += repair_input(call)
        return reasons

    def encode(self, message: Message) -> list[Wire]:
        """Always one message, with a block for each part."""
        role = "user" if message.role == "tool" else message.role
        return [{"role": role, "content": self.blocks_for(message.parts)}]

    def close(self, wire: Wire | None, calls: Iterable[Call]) -> Wire:
        """The new results go after those that are there, since results must lead their message."""
        if wire is None:
            wire = {"role": "user", "content": []}
        index = len(self.results_in(wire))
        results = [unanswered(call)._replace(failed=self.flags_failures) for call in calls]
        wire["content"][index:index] = self.blocks_for(results)
        return wire

    def set_ids(self, wire: Wire, message: Message) -> None:
        """Rename the calls and the results, in order."""
        for block, call in zip(self.calls_in(wire), message.calls, strict=True):
            block[self.call_id_key] = call.id
        for block, result in zip(self.results_in(wire), message.results, strict=False):
            block[self.result_id_key] = result.id


class AnthropicCodec(BlockCodec):
    """Each block names its `type`."""

    api = "anthropic"
    call_id = re.compile(r"[a-zA-Z0-9_-]+")
    call_id_key = "id"
    result_id_key = "tool_use_id"

    def recognises(self, wire: Wire) -> bool:
        """Its blocks for tool use give it away, and so does media that has a `source`."""
        content = wire.get("content")
        if not isinstance(content, list):
            return False
        for block in content:
            if not isinstance(block, dict):
                continue
            block_type = block.get("type")
            if block_type in _OWN_BLOCKS or (block_type in ("image", "document") and "source" in block):
                return True
            if (block_type == "thinking" and "signature" in block) or (block_type == "text" and "citations" in block):
                return True
        return False

    def accepts(self, wire: Wire) -> bool:
        """A message has a role, and neither OpenAI's `developer` nor the keys of Chat."""
        return wire.get("role") not in (None, "developer") and wire.keys().isdisjoint(CHAT_KEYS)

    def exported(self, wire: Wire) -> Wire:
        """A compaction holds a summary, which is all that is known of the turns before it."""
        for block in blocks_of_type(wire, "compaction"):
            if block.get("content"):
                block.update(type="text", text=f"[A summary of the conversation so far]\n{block['content']}")
        # No other API takes citations. As a block of their own, they are marked and logged as any other is.
        if any(block.get("citations") for block in blocks_of_type(wire, "text")):
            wire["content"].append({"type": "citations"})
        return wire

    def tidy(self, wire: Wire) -> str | None:
        """Remove markers and blank text. Of a whole response, the API takes back only the role and the content."""
        if wire.get("type") == "message":
            for key in wire.keys() - {"role", "content"}:
                del wire[key]
        if _tidy_blocks(wire):
            return BLANK_TEXT
        return None

    def takes_call_name(self, name: str) -> bool:
        """In the history, the API checks only the length of a name."""
        return 0 < len(name) <= _LONGEST_CALL_NAME

    def calls_in(self, wire: Wire) -> list[Wire]:
        """Its `tool_use` blocks."""
        return blocks_of_type(wire, "tool_use")

    def blocks_for(self, parts: Iterable[Part]) -> list[Wire]:
        """Blank text and opaque parts are left out."""
        return list(filter(None, map(encode_part, parts)))

    def decode(self, wire: Wire) -> Message | None:
        """A user message that holds nothing but results has the role `tool`."""
        role = role_of(wire)
        blocks = blocks_of(wire)
        parts = [decode_block(block) for block in blocks]
        content = wire.get("content")
        if isinstance(content, str) and content:
            parts.append(Text(content))

        settings = []
        if role == "system":
            settings = [key for key in _SYSTEM_SETTINGS if wire.get(key)]
        sets_output = "output_config" in settings
        has_words = isinstance(content, str) and bool(content.strip())
        if not (blocks or has_words or sets_output):
            return None

        role = checked_role(role, parts)
        parts.extend(map(Opaque, settings))
        is_lasting = any(block["type"] in _LASTING for block in blocks)
        loads = [name for block in blocks for name in referenced_tools(block)]
        return Message(role, tuple(parts), pinned=sets_output or is_lasting, loads=tuple(loads))

    def links(self, wire: Wire) -> Links:
        """Tools that the server runs may be answered in a later message, and a compaction replaces earlier ones."""
        offers = []
        refers = []
        compacts = False
        leads = False
        blocks = blocks_of(wire)
        for block in blocks:
            block_type = block["type"]
            if block_type.endswith("_tool_use"):
                offers.append(field(block, "id"))
            elif block_type.endswith("_tool_result") and "tool_use_id" in block:
                refers.append(field(block, "tool_use_id"))
            elif block_type == "tool_result" and block.get("status") == "running":
                offers.append(block["tool_use_id"])
            elif block_type == "compaction":
                # A compaction with no content has failed, and only one that was asked for is signed.
                compacts |= bool(block.get("content"))
                leads |= bool(block.get("signature"))
            # A call has a caller when code on the server made it.
            caller = block.get("caller")
            if isinstance(caller, dict) and caller.get("tool_id"):
                refers.append(field(caller, "tool_id"))
        paused = wire["role"] == "assistant" and bool(blocks) and blocks[-1]["type"] not in _READABLE
        return Links(offers=tuple(offers), refers=tuple(refers), compacts=compacts, leads=leads, paused=paused)

    def results_in(self, wire: Wire) -> list[Wire]:
        """Its `tool_result` blocks."""
        return blocks_of_type(wire, "tool_result")

    def drop_reasoning(self, wire: Wire) -> None:
        """The API refuses an empty message, so one that held only thinking gets a note."""
        wire["content"] = [block for block in blocks_of(wire) if block["type"] not in THINKING]
        if not wire["content"]:
            wire["content"] = CLEARED_REASONING


def role_of(wire: Wire) -> Role:
    """The role that a message gives, which must be one that the API has."""
    role: Role = wire.get("role", "")
    if role not in ("user", "assistant", "system"):
        raise Malformed("its role is not one that this API has. Use user, assistant or system")
    return role


def checked_role(role: Role, parts: list[Part]) -> Role:
    """The role that the parts make of a message, once they are known to suit it."""
    part_types = [type(part) for part in parts]
    result_count = part_types.count(Result)
    if (Call in part_types and role != "assistant") or (result_count and role != "user"):
        raise Malformed("its role does not suit its blocks. Calls are the assistant's, and results the user's")
    if Result in part_types[result_count:]:
        raise Malformed("it has other blocks ahead of a tool result. Put the results first")
    if result_count and result_count == len(parts):
        return "tool"
    return role


def _tidy_blocks(holder: Wire) -> bool:
    """Remove markers and blank text, at any depth that a caller may have put them. True if there was blank text."""
    had_blank = False
    if blocks_of(holder) or isinstance(holder.get("content"), list):
        given = as_blocks(holder["content"])
        kept = [block for block in given if block.get("type") != "text" or field(block, "text").strip()]
        holder["content"] = kept
        had_blank = len(kept) < len(given)
        for block in kept:
            block.pop(CACHE_MARKER, None)
            if block.get("type") in ("tool_result", "search_result"):
                had_blank |= _tidy_blocks(block)
            elif block.get("type") == "document" and isinstance(block.get("source"), dict):
                had_blank |= _tidy_blocks(block["source"])
    if holder.get("is_error") and not holder.get("content"):
        holder["content"] = EMPTY_FAILURE
        had_blank = True
    return had_blank


def blocks_of_type(wire: Wire, *types: str) -> list[Wire]:
    """Those of a message's blocks that have one of these types."""
    return [block for block in blocks_of(wire) if block.get("type") in types]


def referenced_tools(block: Wire) -> list[str]:
    """The tools that a block loads. It is the result of the server's search, or of one that the caller ran."""
    content = block.get("content")
    if isinstance(content, dict):
        content = content.get("tool_references")
    if not isinstance(content, list):
        return []
    references = [inner for inner in content if optional_field(inner, "type") == "tool_reference"]
    return [optional_field(reference, "tool_name") for reference in references]


def decode_block(block: Wire) -> Part:
    """The part that a block holds."""
    match field(block, "type"):
        case "text":
            return Text(field(block, "text"))
        case "tool_use":
            return Call(id=field(block, "id"), name=field(block, "name"), arguments=dumps(block.get("input")))
        case "tool_result":
            call_id = field(block, "tool_use_id")
            failed = bool(block.get("is_error"))
            result = decode_output(block.get("content"), _decode_media, call_id=call_id, failed=failed)
            if result.media and referenced_tools(block):
                # Clearing it would unload the tools.
                return result._replace(editable=False)
            return result
        case "thinking":
            return Reasoning(text=str(block.get("thinking", "")), sealed=optional_field(block, "signature"))
        case "redacted_thinking":
            return Reasoning(text="", sealed=optional_field(block, "data"))
        case _:
            return read_enclosure(block) or _decode_media(block)


def encode_part(part: Part) -> Wire | None:
    """The block for a part, or None for blank text, which the API refuses, and for an opaque part."""
    match part:
        case Text() if part.text.strip():
            return {"type": "text", "text": part.text}
        case Call():
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": arguments_object(part.arguments)}
        case Result():
            return encode_result(part)
        case Reasoning() if part.text:
            return {"type": "thinking", "thinking": part.text, "signature": part.sealed}
        case Reasoning():
            return {"type": "redacted_thinking", "data": part.sealed}
        case Enclosure():
            return _encode_media(part.as_file())
        case Media():
            return _encode_media(part)
        case _:
            return None


def encode_result(result: Result) -> Wire:
    """The block for a tool's result."""
    content = encode_content([Text(result.words), *result.attached], "text", _encode_media)
    block: Wire = {"type": "tool_result", "tool_use_id": result.id, "content": content}
    if result.failed:
        block["is_error"] = True
    return block


def _decode_media(block: Wire) -> Media | Opaque:
    block_type = optional_field(block, "type")
    if block_type in _TYPE_BY_ADDRESS:
        source = block.get("source")
        name = optional_field(block, "title")
        match optional_field(source, "type"):
            case "base64":
                return Media(mime=optional_field(source, "media_type"), data=optional_field(source, "data"), name=name)
            case "url":
                return Media(mime=_TYPE_BY_ADDRESS[block_type], url=optional_field(source, "url"), name=name)
    return Opaque(block_type, name=optional_field(block, "title"))


def _encode_media(media: Media) -> Wire:
    source = _encode_source(media)
    if media.mime.startswith("image/"):
        return {"type": "image", "source": source}
    document: Wire = {"type": "document", "source": source}
    if media.name:
        document["title"] = media.name
    return document


def _encode_source(media: Media) -> Wire:
    if media.mime == "text/plain" and isinstance(media.data, bytes):
        return {"type": "text", "media_type": media.mime, "data": media.data.decode(errors="replace")}
    media = in_base64(media)
    if media.data:
        return {"type": "base64", "media_type": media.mime, "data": media.data}
    return {"type": "url", "url": media.url}
