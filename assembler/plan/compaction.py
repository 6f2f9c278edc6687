"""A history that the provider's server has compacted. The server reads nothing before its compaction."""

from __future__ import annotations

from collections.abc import Sequence

from assembler.values.layout import GeneratedTurn, PlannedMessage, Turn
from assembler.values.messages import Message, Unit
from assembler.values.text import SEPARATOR

_RESTATED = "[The conversation was compacted. These earlier messages were repeated here word for word.]"


def compacted_turns(
    replaced: Sequence[Unit], compaction: Sequence[PlannedMessage], *, later: Sequence[Unit]
) -> list[Turn]:
    """The history up to the compaction, and then what is protected among it.

    System messages move behind the compaction. Pinned messages are said again, and so is the user's request if the
    compaction cut into the answer to it.
    """
    request = _unanswered_request(replaced, last=compaction[-1].message, later=later)
    in_place: list[Turn] = []
    moved: list[Turn] = []
    restated = []
    for unit in replaced:
        for message in unit.messages:
            if message.role == "system" and not message.opaque:
                moved.append(PlannedMessage(message, message.tokens))
            else:
                in_place.append(PlannedMessage(message, message.tokens))
            is_protected = unit.pinned or (unit is request and message.role == "user")
            if is_protected and message.role != "system":
                restated += _restatement(message)
    if restated:
        moved.append(GeneratedTurn("reference", SEPARATOR.join([_RESTATED, *restated])))
    return [*in_place, *compaction, *moved]


def _unanswered_request(replaced: Sequence[Unit], *, last: Message, later: Sequence[Unit]) -> Unit | None:
    following = next((unit for unit in later if unit.role != "system"), None)
    ends_on_answer = last.role == "assistant" and bool(last.text) and not last.paused
    answered = following.has_user if following else ends_on_answer
    if answered or last.role == "user":
        return None
    return next((unit for unit in reversed(replaced) if unit.has_user), None)


def _restatement(message: Message) -> list[str]:
    text = str(message.without_reasoning())
    return [f"[{message.id}, {message.role}]\n{text}"] if text else []
