"""Reads, edits and writes the input of Responses."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from assembler.providers.calls import repair_arguments, repair_name
from assembler.providers.codec import Codec, Links
from assembler.providers.openai_chat.codec import BREAKPOINT, CHAT_KEYS
from assembler.providers.openai_responses.items import UNANSWERED, decode_item, encode_message, id_key, loaded_by
from assembler.providers.wire import Malformed, blocks_of, has_block, with_text
from assembler.values.messages import Call, Cut, Message, Wire
from assembler.values.plain import duplicate

_OWN_BLOCKS = ("input_text", "output_text", "input_image", "input_file")
_OWN_KEYS = ("call_id", "summary", "encrypted_content")


class ResponsesCodec(Codec):
    """Each piece of reasoning, each message, each call and each output is an item of its own."""

    api = "openai-responses"
    call_id = re.compile(r".{1,64}")
    splits_replies = True

    def recognises(self, wire: Wire) -> bool:
        """Items that have no role give it away, and so do the types of its blocks."""
        if "role" not in wire and "type" in wire and not wire.keys().isdisjoint(_OWN_KEYS):
            return True
        if wire.get("type") == "message" and has_block(wire, ("refusal",)):
            return True
        return has_block(wire, _OWN_BLOCKS)

    def exported(self, wire: Wire) -> Wire:
        """A refusal is what the model said."""
        if has_block(wire, ("refusal",)):
            for block in blocks_of(wire, "content"):
                if block.get("type") == "refusal":
                    block.update(type="output_text", text=block.pop("refusal", ""))
        return wire

    def accepts(self, wire: Wire) -> bool:
        """Anything but a message with the keys of Chat, or with the blocks of type `text` that other APIs use."""
        if "role" in wire and not wire.keys().isdisjoint(CHAT_KEYS):
            return False
        return not has_block(wire, ("text",))

    def as_messages(self, history: Any) -> Any:
        """The API takes a bare string as one user message."""
        if isinstance(history, str):
            return [self.say(history)]
        return history

    def tidy(self, wire: Wire) -> str | None:
        """Remove markers, and what a reply or its `model_dump()` holds that the API does not take back."""
        for key in ("content", "output"):
            if isinstance(wire.get(key), list):
                for block in blocks_of(wire, key):
                    block.pop(BREAKPOINT, None)
                    block.pop("parsed", None)
        wire.pop("created_by", None)
        wire.pop("parsed_arguments", None)
        if "status" in wire and wire["status"] is None:
            del wire["status"]
        is_async = wire.pop("async_", None)
        if is_async is not None:
            wire["async"] = is_async
        return None

    def repair_calls(self, wire: Wire) -> list[str]:
        """Only a function's call is checked."""
        if wire.get("type") != "function_call":
            return []
        return repair_name(wire) + repair_arguments(wire)

    def decode(self, wire: Wire) -> Message | None:
        """One item is one message."""
        message = decode_item(wire)
        if message and wire.get("type") == "tool_search_output":
            return message._replace(loads=loaded_by(wire))
        return message

    def links(self, wire: Wire) -> Links:
        """Approvals, programs and async calls are answered later, and reasoning needs the item after it."""
        item_type = wire.get("type")
        offers = []
        if item_type == "mcp_approval_request":
            offers.append(wire.get("id"))
        if item_type == "program" or wire.get("async"):
            offers.append(wire.get("call_id"))

        refers = [wire.get("approval_request_id")]
        if item_type == "program_output":
            refers.append(wire.get("call_id"))
        caller = wire.get("caller")
        if isinstance(caller, dict):
            refers.append(caller.get("caller_id"))

        return Links(
            offers=_strings(offers),
            refers=_strings(refers),
            needs_next=item_type == "reasoning",
            compacts=item_type == "compaction",
        )

    def encode(self, message: Message) -> list[Wire]:
        """A reply becomes a run of items."""
        return encode_message(message)

    def text_block(self, text: str) -> Wire:
        """The user's text has a type of its own."""
        return {"type": "input_text", "text": text}

    def close(self, wire: Wire | None, calls: Iterable[Call]) -> Wire:
        """Each result is a new item, of the type that its kind of call requires."""
        (call,) = calls
        if call.kind not in UNANSWERED:
            raise Malformed(f"no words can stand in for the output of a {call.kind}. Add its output, or remove it")
        key = "call_id"
        if call.kind == "local_shell_call":
            key = "id"
        return {"type": f"{call.kind}_output", key: call.id, **duplicate(UNANSWERED[call.kind])}

    def set_result(self, result: Wire, text: Cut, *, keep_media: bool) -> None:
        """A shell's output keeps the outcome of each command, and the first of them gets all the text."""
        if result["type"] != "shell_call_output":
            result["output"] = with_text(result["output"], text, text_type="input_text", keep_media=keep_media)
            return
        commands = result["output"]
        for command in commands:
            command.update(stdout="", stderr="")
        if commands:
            commands[0]["stdout"] = text

    def set_ids(self, wire: Wire, message: Message) -> None:
        """An item holds at most one call or one result."""
        for part in message.calls + message.results:
            key = id_key(wire)
            if key is not None:
                wire[key] = part.id


def _strings(values: list[Any]) -> tuple[str, ...]:
    return tuple([value for value in values if isinstance(value, str)])
