"""The files in which coding agents keep their conversations, each read as the messages of one API.

A reader follows the branch that the user ended on, and keeps the history from before each compaction.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from assembler.providers.transcripts.claude_code import is_claude_code, read_claude_code
from assembler.providers.transcripts.codex import is_codex, read_codex
from assembler.providers.transcripts.pi import is_pi, read_pi
from assembler.values.messages import Wire

Reader = Callable[[Sequence[Wire]], tuple[list[Wire], list[str]]]  # gives messages, and notes on what it left out

FORMATS = (
    "a Claude Code transcript, a Codex rollout, a pi transcript, or a list of messages as JSON, JSON Lines or YAML"
)


def reader_for(records: Sequence[Wire]) -> Reader | None:
    """The reader for the agent that wrote these lines, if one did."""
    if is_claude_code(records):
        return read_claude_code
    if is_codex(records):
        return read_codex
    if is_pi(records):
        return read_pi
    return None
