"""Rebuilds the conversation in a Codex rollout, as the items of Responses.

Each line wraps an item or an event. Going back removes no line: an event says how many user turns were taken back.
"""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from typing import Any

from assembler.providers import provider_for
from assembler.providers.transcripts.jsonl import ABANDONED, COMPACTION, UNPAIRED, as_blocks, as_mapping, notes_on
from assembler.values.messages import Call, Wire

_CALLS = ("function_call", "custom_tool_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_KEPT = ("message", "reasoning", "web_search_call", *_CALLS, *_OUTPUTS)
# Codex writes these in the user's name.
_INJECTED = (
    "# AGENTS.md instructions",
    "<environment_context>",
    "<user_instructions>",
    "<skill>",
    "<turn_aborted>",
)
# These too, but they hold work that the model saw. They start no turn.
_REPORTS = ("<user_shell_command>", "<subagent_notification>")


def is_codex(records: Sequence[Wire]) -> bool:
    """Whether these are the lines of a rollout."""
    return any(record.get("type") in ("session_meta", "response_item") and "payload" in record for record in records)


def read_codex(records: Sequence[Wire]) -> tuple[list[Wire], list[str]]:
    """The items, and notes on the lines that are not among them."""
    items: list[Wire] = []
    left_out: Counter[str] = Counter()
    for record in records:
        kind = record.get("type")
        payload = as_mapping(record.get("payload"))
        if kind == "response_item":
            items += _wanted(payload, left_out)
        elif kind == "compacted" and items:
            left_out[COMPACTION] += 1
        elif kind == "compacted":
            # A file that opens with a compaction has nothing else of what came before.
            for item in _replacement(payload):
                items += _wanted(item, left_out)
        elif payload.get("type") == "thread_rolled_back":
            end = _end_without(items, turns=payload.get("num_turns"))
            left_out[ABANDONED] += len(items) - end
            del items[end:]
        else:
            left_out[f"of type {kind}"] += 1
    items, unanswered = _paired(items, left_out)
    return items, notes_on("Codex rollout", left_out, unanswered=unanswered)


def _wanted(payload: Wire, left_out: Counter[str]) -> list[Wire]:
    """The item as the API takes it, or nothing if it is no part of the conversation."""
    item = {key: value for key, value in payload.items() if value is not None}
    if item.get("type") == "local_shell_call":
        # Codex answers it as if it were a function.
        call_id = item.get("call_id") or item.get("id")
        arguments = json.dumps(item.get("action"))
        item = {"type": "function_call", "call_id": call_id, "name": "shell", "arguments": arguments}
    if item.get("type") not in _KEPT:
        left_out[f"of type {item.get('type')}"] += 1
        return []
    if item["type"] in _OUTPUTS:
        item["output"] = _unwrapped(item.get("output", ""))
    if item["type"] == "message":
        item["content"] = _spoken(item)
        if not item["content"]:
            left_out["with Codex's own instructions"] += 1
            return []
    return [item]


def _spoken(message: Wire) -> list[Wire]:
    blocks = as_blocks(message.get("content"))
    if message.get("role") == "assistant":
        return blocks
    if message.get("role") == "user":
        return [block for block in blocks if not _opens_with(block, _INJECTED)]
    return []


def _opens_with(block: Wire, openings: tuple[str, ...]) -> bool:
    return str(block.get("text")).lstrip().startswith(openings)


def _unwrapped(output: Any) -> Any:
    """Some versions wrap a command's output in JSON, which hides its lines."""
    if isinstance(output, dict):
        output = output.get("content", "")
    if not (isinstance(output, str) and output.startswith('{"output":')):
        return output
    try:
        wrapper = json.loads(output)
        return f"Exit code: {wrapper['metadata']['exit_code']}\n{wrapper['output']}"
    except (ValueError, KeyError, TypeError, RecursionError):
        return output


def _replacement(compaction: Wire) -> list[Wire]:
    summary = {"type": "input_text", "text": compaction.get("message", "")}
    history = as_blocks(compaction.get("replacement_history"))
    return history or [{"type": "message", "role": "user", "content": [summary]}]


def _end_without(items: list[Wire], *, turns: Any) -> int:
    """Where the items end once this many of the user's last turns are taken back."""
    starts = [index for index, item in enumerate(items) if _starts_turn(item)]
    if not starts or not isinstance(turns, int) or turns < 1:
        return len(items)
    return starts[-turns:][0]


def _starts_turn(item: Wire) -> bool:
    return item.get("role") == "user" and not _opens_with(item["content"][0], _REPORTS)


def _paired(items: list[Wire], left_out: Counter[str]) -> tuple[list[Wire], int]:
    """The items with an output for each call that the user interrupted, and the number of those."""
    codec = provider_for("openai-responses").codec
    paired: list[Wire] = []
    waiting: dict[str, Call] = {}
    unanswered = 0
    for item in items:
        call_id = str(item.get("call_id"))
        if item["type"] in _CALLS:
            waiting[call_id] = Call(call_id, str(item.get("name")), "", kind=item["type"])
        elif item["type"] in _OUTPUTS and waiting.pop(call_id, None) is None:
            left_out[UNPAIRED] += 1
            continue
        elif item.get("role") == "user":
            paired += [codec.close(None, [call]) for call in waiting.values()]
            unanswered += len(waiting)
            waiting.clear()
        paired.append(item)
    return paired, unanswered
