"""Looking into many calls at once: the replay of a conversation, and the statistics of a log."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from assembler.assembly import Assembler
from assembler.context import Context
from assembler.debug.replay import Progress, Replay, run_replay
from assembler.debug.stats import stats
from assembler.debug.transcripts import read_transcript
from assembler.values.spec import Spec, SpecSource

__all__ = ["replay", "stats"]


def replay(
    spec: SpecSource | Assembler,
    transcript: Any,
    inputs: Mapping[str, Any] | None = None,
    *,
    name: str | None = None,
    progress: Progress | None = None,
) -> Replay:
    """Assemble the request before each recorded reply. No model or summariser is called, and nothing is logged.

    `transcript` is a list of messages, or a mapping with one under `messages`. `inputs` are the spec's other inputs.
    `progress` is called with the number of turns done, and of all turns.
    """
    assembler = Assembler.of(spec)

    def preview(variant: Spec, turn_inputs: Mapping[str, Any]) -> Context:
        return replace(assembler, spec=variant).preview(turn_inputs)

    script = read_transcript(assembler.compiled(), transcript, inputs or {})
    return run_replay(script, preview, name=name or script.spec.name, progress=progress)
