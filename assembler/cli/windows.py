"""What `replay` tries when it is given no spec, and which of those windows it would pick."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from assembler.debug.replay.recordings import Recording
    from assembler.debug.replay.replayer import Replay

WINDOWS = ("32k", "64k", "128k", "200k")

_MODELS = ("gpt-5.4", "claude-sonnet-4-6")
_TOLERANCE = 0.01  # A share lost that is this near the least counts as no worse.


def default_spec(recording: Recording) -> dict[str, Any]:
    """A plain agent. Its model takes the recording's format where it can, since converting drops reasoning."""
    from assembler.providers import detect
    from assembler.tokens import find_model

    api = next((provider.name for provider in map(detect, recording.messages()) if provider), None)
    model = next((name for name in _MODELS if find_model(name).api == api), _MODELS[0])
    return {
        "version": 1,
        "model": model,
        "reserve_output": "12%",
        "tiers": {
            "task": {"content": [{"input": "task"}]},
            "history": {"input": "messages", "unanswered": "close"},
        },
    }


def has_room_to_spare(replay: Replay) -> bool:
    """Whether a larger window would send just the same."""
    return not any(turn.taken_out or turn.overflow for turn in replay.turns)


def advice(replays: Sequence[Replay]) -> str:
    """The window to pick, and why: it is the cheapest of those that lose about as little as any."""
    fitting = [replay for replay in replays if replay.passed and not replay.totals["overflows"]]
    if not fitting:
        return "No window suits this run: each overflowed, or lost an expected text. Try a spec with a larger one."
    least = min(replay.totals["lost_share"] for replay in fitting)
    near = [replay for replay in fitting if replay.totals["lost_share"] <= least + _TOLERANCE]
    best = min(near, key=lambda replay: replay.totals["cost"])
    pick = f"Pick {best.name} for {best.spec.model.name}."
    if has_room_to_spare(best):
        return f"{pick} The whole run fits in it, and no smaller window tried saved money with as little lost."
    totals = best.totals
    cost_share = totals["cost"] / max(1, totals["everything_cost"])
    return (
        f"{pick} It is the cheapest whose loss, {totals['lost_share']:.1%}, is within a point of the least, "
        f"{least:.1%}. It costs {cost_share:.0%} of sending everything."
    )
