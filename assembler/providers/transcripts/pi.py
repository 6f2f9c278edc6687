"""Rebuilds the conversation in a pi transcript, as Anthropic's messages.

Each line names its parent, and the conversation is the way back from the last line. The first version has no branches.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from assembler.providers import provider_for
from assembler.providers.transcripts.jsonl import ABANDONED, COMPACTION, UNPAIRED, as_blocks, as_mapping, notes_on
from assembler.values.messages import Call, Wire


def is_pi(records: Sequence[Wire]) -> bool:
    """Whether these are the lines of a transcript, whose messages are wrapped."""
    return any(record.get("type") == "message" and "role" in as_mapping(record.get("message")) for record in records)


def read_pi(records: Sequence[Wire]) -> tuple[list[Wire], list[str]]:
    """The messages, and notes on the lines that are not among them."""
    entries = [record for record in records if record.get("type") != "session"]
    branch = _branch(entries)
    reader = _Reader()
    reader.left_out[ABANDONED] = len(entries) - len(branch)
    for entry in branch:
        reader.add(entry)
    if reader.results:
        reader.end_calls()
    return reader.messages, notes_on("pi transcript", reader.left_out, unanswered=reader.unanswered)


def _branch(entries: list[Wire]) -> list[Wire]:
    """A parent is always an earlier line. Where it is lost or not named, the line before stands in."""
    positions = {str(entry["id"]): index for index, entry in enumerate(entries) if "id" in entry}
    branch = []
    index = len(entries) - 1
    while index >= 0:
        branch.append(entries[index])
        parent = entries[index].get("parentId", "")
        if parent is None:
            break
        index = min(positions.get(str(parent), index), index - 1)
    return branch[::-1]


class _Reader:
    def __init__(self) -> None:
        self.messages: list[Wire] = []
        self.left_out: Counter[str] = Counter()
        self.waiting: dict[str, Call] = {}
        self.results: list[Wire] = []
        self.unanswered = 0

    def add(self, entry: Wire) -> None:
        kind = entry.get("type")
        if kind == "message":
            self._add_message(as_mapping(entry.get("message")))
        elif kind == "custom_message":
            self._say("user", _blocks(entry.get("content")))
        elif kind == "branch_summary":
            self._say(
                "user",
                _blocks(
                    f"(Not the user's words, but the client's summary of an abandoned branch.)\n{entry.get('summary')}"
                ),
            )
        elif kind == "compaction" and self.messages:
            self.left_out[COMPACTION] += 1
        elif kind == "compaction":
            self._say("user", _blocks(entry.get("summary")))
        else:
            self.left_out[f"of type {kind}"] += 1

    def end_calls(self) -> None:
        """Put the last reply's results behind it, with one for each call that was interrupted."""
        message = {"role": "user", "content": self.results}
        if self.waiting:
            self.unanswered += len(self.waiting)
            message = provider_for("anthropic").codec.close(message, self.waiting.values())
        if message["content"]:
            self.messages.append(message)
        self.waiting = {}
        self.results = []

    def _add_message(self, message: Wire) -> None:
        role = message.get("role")
        if message.get("stopReason") in ("error", "aborted") or message.get("excludeFromContext"):
            self.left_out["that pi does not send, such as an aborted reply"] += 1
        elif role == "toolResult":
            self._add_result(message)
        elif role == "bashExecution":
            self._say("user", _blocks(_shell_report(message)))
        elif role == "assistant":
            self._say("assistant", _blocks(message.get("content")))
        else:
            self._say("user", _blocks(message.get("content")))

    def _add_result(self, message: Wire) -> None:
        call = self.waiting.pop(_call_id(message.get("toolCallId")), None)
        if call is None:
            self.left_out[UNPAIRED] += 1
            return
        result: Wire = {"type": "tool_result", "tool_use_id": call.id, "content": _blocks(message.get("content"))}
        if message.get("isError"):
            result["is_error"] = True
        self.results.append(result)

    def _say(self, role: str, blocks: list[Wire]) -> None:
        if not blocks:
            self.left_out[UNPAIRED] += 1
            return
        self.end_calls()
        self.messages.append({"role": role, "content": blocks})
        for block in blocks:
            if block["type"] == "tool_use":
                self.waiting[block["id"]] = Call(block["id"], str(block["name"]), "")


def _blocks(content: Any) -> list[Wire]:
    return [block for block in map(_block, as_blocks(content)) if block]


def _block(block: Wire) -> Wire | None:
    kind = block.get("type")
    if kind == "text" and block.get("text"):
        return {"type": "text", "text": block["text"]}
    if kind == "thinking" and block.get("thinking") and block.get("thinkingSignature"):
        return {"type": "thinking", "thinking": block["thinking"], "signature": block["thinkingSignature"]}
    if kind == "image":
        source = {"type": "base64", "media_type": block.get("mimeType"), "data": block.get("data")}
        return {"type": "image", "source": source}
    if kind == "toolCall":
        arguments = as_mapping(block.get("arguments"))
        return {"type": "tool_use", "id": _call_id(block.get("id")), "name": block.get("name"), "input": arguments}
    return None


def _call_id(recorded: Any) -> str:
    """For OpenAI's models, pi joins two ids with a bar, which Anthropic refuses."""
    return re.sub(r"[^\w-]", "_", str(recorded))


def _shell_report(run: Wire) -> str:
    """A command that the user ran, with `!`."""
    report = f"I ran `{run.get('command')}`:\n{run.get('output') or ''}"
    if run.get("cancelled"):
        return f"{report}\nI cancelled it."
    if run.get("exitCode"):
        return f"{report}\nExit code: {run['exitCode']}"
    return report
