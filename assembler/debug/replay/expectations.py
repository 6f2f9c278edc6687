"""Facts that must be in every request, from the turn at which they enter the inputs."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from assembler.debug.replay.shown import Shown, folded, holds, readings
from assembler.errors import InputError

if TYPE_CHECKING:
    from assembler.context import Context


@dataclass(frozen=True, slots=True)
class Expectation:
    """A text that had to survive, and the first turn whose request lacked it."""

    text: str
    lost_at: int | None = None
    reason: str = ""


class Watch:
    """Follows the expected texts through a run."""

    def __init__(self, texts: Sequence[str], inputs: Mapping[str, Any]) -> None:
        if not all(isinstance(text, str) and text.strip() for text in texts):
            raise InputError("An expected text is empty, or is not text. Give a word or a phrase.")
        self._phrases = {text: folded(text) for text in texts}
        self._entered: set[str] = set()
        self._lost: dict[str, Expectation] = {}
        self._has_read_spec = False
        if texts:
            self.notice([readings(json.dumps(list(inputs.values()), default=str, skipkeys=True))])

    def notice(self, offered: Iterable[str]) -> None:
        """Take in the readings of what has entered the inputs."""
        for reading in offered:
            self._entered.update(text for text, phrase in self._phrases.items() if holds(reading, phrase))

    def check(self, number: int, context: Context, shown: Shown) -> None:
        """Look for each text that has entered in a turn's request."""
        if self._phrases and not self._has_read_spec:
            self._has_read_spec = True
            self.notice(readings(item.text) for item in context.items if item.tier != "history")
        for text in self._entered - self._lost.keys():
            if self._phrases[text] not in shown:
                self._lost[text] = Expectation(text, lost_at=number, reason=_why_lost(self._phrases[text], context))

    def overflowed(self, number: int) -> None:
        """A turn without a request holds none of the texts."""
        for text in self._entered - self._lost.keys():
            self._lost[text] = Expectation(text, lost_at=number, reason="The turn overflowed, so nothing was sent.")

    def results(self) -> tuple[Expectation, ...]:
        """What became of each text. One that never entered is an error, as it would pass whatever the spec did."""
        absent = [repr(text) for text in self._phrases if text not in self._entered]
        if absent:
            raise InputError(
                f"No turn's inputs hold the expected text {' or '.join(absent)}, so there is nothing to check. "
                "Copy it from the transcript, before the last reply, or from the inputs."
            )
        return tuple(self._lost.get(text, Expectation(text)) for text in self._phrases)


def _why_lost(phrase: str, context: Context) -> str:
    """What became of the last item that held a phrase."""
    for item in reversed(context.items):
        if not holds(readings(item.text), phrase):
            continue
        if item.excluded:
            return f"{item.id} was excluded: its `when` condition was false."
        if item.shed:
            losses = [record for record in item.shed if record.action != "repaired"] or item.shed
            return f"{item.id} was {losses[-1].action}: {losses[-1].reason}."
    return "It is in the inputs, but in no part of them that the spec sends."
