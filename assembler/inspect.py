"""Looking into many calls at once: the replay of a conversation, and a log's statistics and erasure."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from assembler.assembly import Assembler
from assembler.debug.logs.erasing import erase
from assembler.debug.logs.stats import stats
from assembler.replay.replayer import Progress, Replay, Replayer
from assembler.replay.script import read_transcript
from assembler.values.spec import SpecSource

__all__ = ["erase", "replay", "stats"]


def replay(
    spec: SpecSource | Assembler,
    transcript: Any,
    inputs: Mapping[str, Any] | None = None,
    *,
    expect: str | Iterable[str] = (),
    name: str | None = None,
    progress: Progress | None = None,
) -> Replay:
    """Assemble the request before each recorded reply. No model or summariser is called, and nothing is logged.

    `transcript` is a list of messages, a mapping with one under `messages`, or the path of a file that the command
    reads, such as a Claude Code session. `inputs` are the spec's other inputs.
    `expect` gives texts that must be in every request from the turn at which they enter the inputs.
    `progress` is called with the number of turns done, and of all turns.
    """
    assembler = Assembler.of(spec)
    script = read_transcript(assembler.compiled(), transcript, inputs or {})
    return Replayer(assembler, expect=expect).run(script, name=name or script.spec.name, progress=progress)
