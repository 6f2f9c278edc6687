"""Reads, edits and writes the input of Responses."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

from assembler.providers.codec import CHAT_KEYS, NO_RESULT, Codec, Links, repair_arguments, repair_name
from assembler.providers.openai_chat.codec import BREAKPOINT, ROLES
from assembler.providers.wire import (
    ANY_IMAGE,
    Malformed,
    blocks_of,
    decode_content,
    decode_output,
    dumps,
    encode_content,
    field,
    has_block,
    in_base64,
    inline_file,
    media_at,
    optional_field,
    url_of,
    with_text,
)
from assembler.values.messages import Call, Cut, Media, Message, Opaque, Reasoning, Result, Text, Wire
from assembler.values.plain import duplicate

_OWN_BLOCKS = ("input_text", "output_text", "input_image", "input_file")
_OWN_KEYS = ("call_id", "summary", "encrypted_content")

# For each kind of call that words can answer, this is the rest of an output that says that it was interrupted.
UNANSWERED: dict[str, Wire] = {
    "function_call": {"output": NO_RESULT},
    "custom_tool_call": {"output": NO_RESULT},
    "local_shell_call": {"output": NO_RESULT},
    "apply_patch_call": {"output": NO_RESULT, "status": "failed"},
    "shell_call": {"output": [{"stdout": "", "stderr": NO_RESULT, "outcome": {"type": "timeout"}}]},
}

_SETTINGS = ("additional_tools", "configuration_update")  # later turns depend on these
_CONTROLS = ("reasoning_deadline", "current_time_reminder", "compaction_trigger")
_PROGRAM = ("program", "program_output")  # the server runs it, and pauses it for each call that it makes
_ARGUMENT_KEYS = ("arguments", "input", "action", "operation")  # each kind of call uses one of these
_FAILED_STATUSES = ("failed", "incomplete")  # a function's output has only the second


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


def id_key(item: Wire) -> str | None:
    """The key that pairs a call with its output, or None if the item is neither."""
    if item["type"] in ("function_call", "function_call_output") or item.get("call_id"):
        return "call_id"
    if item["type"] == "local_shell_call_output":
        return "id"
    return None


def _arguments_key(item: Wire) -> str:
    """The key under which a call keeps its arguments."""
    for key in _ARGUMENT_KEYS:
        if key in item:
            return key
    return "arguments"


def decode_item(item: Wire) -> Message | None:
    """The role and parts of an item, or None for a message with no content."""
    if item.keys() == {"id"}:
        return Message("assistant", (Opaque("item_reference"),))
    if item.get("type") == "message" or not item.get("type"):
        return _decode_message(item)

    item_type = field(item, "type")
    if item_type == "reasoning":
        return _decode_reasoning(item)
    key = id_key(item)
    if key is None or item_type in _PROGRAM:
        return _decode_opaque(item_type)
    if item_type.endswith("_output"):
        return Message("tool", (_decode_result(item, call_id=field(item, key)),))
    return Message("assistant", (_decode_call(item, call_id=field(item, key)),))


def loaded_by(item: Wire) -> tuple[str, ...]:
    """The tools that the output of a tool search loads, with those in its namespaces."""
    names = []
    for tool in blocks_of(item, "tools"):
        names += [optional_field(member, "name") for member in blocks_of(tool, "tools") or [tool]]
    return tuple(names)


def encode_message(message: Message) -> list[Wire]:
    """The items for a message: its results, its reasoning, its content and its calls, in that order."""
    items = [_encode_result(result) for result in message.results]
    if message.role == "tool":
        return items
    items.extend(_encode_reasoning(part) for part in message.parts if isinstance(part, Reasoning))
    calls = [_encode_call(call) for call in message.calls]
    content = encode_content(message.parts, "input_text", _encode_media)
    if content or not calls:
        items.append({"role": message.role, "content": content})
    return items + calls


def _decode_message(item: Wire) -> Message | None:
    role = field(item, "role")
    if role not in ROLES:
        raise Malformed("its role is not one that this API has. Use system, developer, user or assistant")
    if any(block.get("type") == "text" for block in blocks_of(item)):
        raise Malformed("it has a part of type `text`. Use `input_text`, or `output_text` for the assistant")
    content = item.get("content")
    if content in (None, []):
        return None
    return Message(ROLES[role], tuple(decode_content(content, _decode_media)))


def _decode_reasoning(item: Wire) -> Message:
    """The item is also opaque, since the API ties it to the next one by what only the server can read."""
    blocks = blocks_of(item, "summary") + blocks_of(item, "content")
    text = "\n".join([str(block.get("text", "")) for block in blocks])
    reasoning = Reasoning(text=text, sealed=optional_field(item, "encrypted_content"))
    return Message("assistant", (reasoning, Opaque("reasoning")))


def _decode_opaque(item_type: str) -> Message:
    parts = (Opaque(item_type),)
    if item_type in _SETTINGS or item_type in _CONTROLS:
        return Message("system", parts, pinned=item_type in _SETTINGS)
    if item_type == "mcp_approval_response":
        return Message("tool", parts)
    # The server ran it, and it holds its own result. Later calls depend on a list of tools.
    return Message("assistant", parts, pinned=item_type == "mcp_list_tools")


def _decode_call(item: Wire, *, call_id: str) -> Call:
    item_type = item["type"]
    arguments = item.get(_arguments_key(item), {})
    if item_type == "function_call":
        arguments = field(item, "arguments")
    if not isinstance(arguments, str):
        arguments = dumps(arguments)
    return Call(id=call_id, name=str(item.get("name") or item_type), arguments=arguments, kind=item_type)


def _decode_result(item: Wire, *, call_id: str) -> Result:
    item_type = item["type"]
    output = item.get("output")
    failed = item.get("status") in _FAILED_STATUSES
    if item_type == "shell_call_output":
        commands = blocks_of(item, "output")
        streams = [command.get(stream) for command in commands for stream in ("stdout", "stderr")]
        text = "\n".join([str(stream) for stream in streams if stream])
        return Result(id=call_id, text=text, failed=failed or any(map(_command_failed, commands)))
    if isinstance(output, str | list) and item_type.removesuffix("_output") in UNANSWERED:
        return decode_output(output, _decode_media, call_id=call_id, failed=failed)
    if item_type == "function_call_output":
        raise Malformed("its `output` is not text or a list of parts. Serialise it with json.dumps")
    # The API requires such an output as it is. A screenshot is one.
    return Result(id=call_id, text="", media=(Opaque(item_type),), failed=failed, editable=False)


def _command_failed(command: Wire) -> bool:
    outcome = command.get("outcome")
    if not isinstance(outcome, dict):
        return False
    return outcome.get("type") == "timeout" or bool(outcome.get("exit_code"))


def _decode_media(block: Wire) -> Media | Opaque:
    block_type = optional_field(block, "type")
    image_url = optional_field(block, "image_url")
    file_url = optional_field(block, "file_data") or optional_field(block, "file_url")
    if block_type == "input_image" and image_url:
        return media_at(image_url, mime=ANY_IMAGE)
    if block_type == "input_file" and ":" in file_url:
        return media_at(file_url, name=optional_field(block, "filename"))
    return Opaque(block_type, name=optional_field(block, "filename"))


def _encode_reasoning(reasoning: Reasoning) -> Wire:
    summary = [{"type": "summary_text", "text": reasoning.text}]
    return {"type": "reasoning", "summary": summary, "encrypted_content": reasoning.sealed}


def _encode_call(call: Call) -> Wire:
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


def _encode_result(result: Result) -> Wire:
    output = encode_content([Text(result.words), *result.attached], "input_text", _encode_media)
    item = {"type": "function_call_output", "call_id": result.id, "output": output}
    if result.failed:
        item["status"] = "incomplete"
    return item


def _encode_media(media: Media) -> Wire:
    media = in_base64(media)
    if media.mime.startswith("image/"):
        return {"type": "input_image", "image_url": url_of(media)}
    if media.data:
        return {"type": "input_file"} | inline_file(media)
    block = {"type": "input_file", "file_url": media.url}
    if media.name:
        block["filename"] = media.name
    return block
