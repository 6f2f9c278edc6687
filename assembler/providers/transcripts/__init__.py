"""The files in which coding agents keep their conversations, each read as the messages of one API.

A reader follows the branch that the user ended on, and keeps the history from before each compaction.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from assembler.providers.codec import REASONING_KEYS
from assembler.providers.transcripts.claude_code import is_claude_code, read_claude_code
from assembler.providers.transcripts.codex import is_codex, read_codex
from assembler.providers.transcripts.jsonl import as_mapping
from assembler.providers.transcripts.pi import is_pi, read_pi
from assembler.providers.wire import TEXT_TYPES
from assembler.values.messages import Wire

Reader = Callable[[Sequence[Wire]], tuple[list[Wire], list[str]]]  # gives messages, and notes on what it left out

FORMATS = (
    "a Claude Code transcript, a Codex rollout, a pi transcript, or a list of messages as JSON, JSON Lines or YAML"
)

_SPEAKERS = ("user", "assistant", "model", "system", "developer")
# A message that has one of these may rightly have no text.
_IN_PLACE_OF_TEXT = ("tool_calls", "function_call", "refusal", "audio", *REASONING_KEYS)


def reader_for(records: Sequence[Wire]) -> Reader | None:
    """The reader for the agent that wrote these lines, if one did."""
    if is_claude_code(records):
        return read_claude_code
    if is_codex(records):
        return read_codex
    if is_pi(records):
        return read_pi
    return None


def lacks_text(record: Wire) -> bool:
    """Whether a line of any format holds a message whose text is null or missing."""
    message = _message_in(record)
    if record.get("type") not in ("user", "assistant") and message.get("role") not in _SPEAKERS:
        return False
    content = message.get("content", message.get("parts"))
    if content is None:
        return not any(map(message.get, _IN_PLACE_OF_TEXT))
    return isinstance(content, list) and any(map(_is_lost_text, content))


def drop_lost_text(record: Wire) -> None:
    """Take out the blocks whose text is null or missing, so that the rest of the line can be read."""
    message = _message_in(record)
    for key in ("content", "parts"):
        if isinstance(message.get(key), list):
            message[key] = [block for block in message[key] if not _is_lost_text(block)]


def _message_in(record: Wire) -> Wire:
    if record.get("type") == "response_item":
        return as_mapping(record.get("payload"))
    return as_mapping(record.get("message", record))


def _is_lost_text(block: object) -> bool:
    """Gemini's and Bedrock's blocks have no type, and an SDK may write each of their unused fields as null."""
    if not isinstance(block, dict):
        return False
    if "type" in block:
        return block["type"] in TEXT_TYPES and block.get("text") is None
    return "text" in block and all(value is None for value in block.values())
