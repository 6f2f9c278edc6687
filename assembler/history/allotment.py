"""How history's allowance is divided between its messages, the note, and recall."""

from __future__ import annotations

import math
from typing import NamedTuple

from assembler.values.spec import HistoryRules

MARKER_TOKENS = 40


# The note and recall share one reserve. It grows with the cube root of the room, since every token of the note is paid
# for on every turn: for an agent it is 7,000 tokens in 50,000, and 17,600 in 800,000.
_RESERVE_FACTOR = {"work": 190, "talk": 330}
_MOST_RESERVED = {"work": 0.45, "talk": 0.68}  # of the room
_RECALL_SHARE = {"work": 0.17, "talk": 0.14}  # of the reserve, while the log can cover most of the history
_LASTING_SHARE = 0.33  # of a conversation
_LARGE_RECALL_SHARE = 0.7  # of the reserve, in a conversation that is far too long for the log
_COVERED = 5  # times the reserve; the log covers most of a conversation of this size, and little of one twice as long
_LARGEST_RECALL = 2000  # by default; it is sent uncached with its question
_MOST_GIVEN = 0.7  # of the room, for the sizes that a spec gives
_SHORT_NOTE = 500
_SMALLEST = 100
_OVERRUN_SHARE = 0.25  # of the allowance; the room beside pins that have passed it by themselves
_TALK_HAS_AT_MOST = 0.2  # of its tokens in tool calls and their output


class Allotment(NamedTuple):
    """History's allowance, and the parts of it that are not for messages."""

    allowance: int | None  # None when only caps and the budget for results apply
    note_tokens: int = 0
    recall_tokens: int = 0
    pinned_tokens: int = 0

    @property
    def unpinned_tokens(self) -> int:
        """The part of the allowance that a step can make free."""
        return (self.allowance or 0) - self.pinned_tokens

    @property
    def reserved(self) -> int:
        """What messages may not take once history has stepped. With no note, there is still a marker."""
        if self.allowance is None:
            return self.note_tokens + self.recall_tokens
        return max(self.note_tokens, MARKER_TOKENS) + self.recall_tokens


def with_overrun(allowance: int, pinned_tokens: int) -> int:
    """The allowance, or a larger one if pins alone pass it.

    No step could meet it then. With no room beside the pins, every turn would be a step and miss the cache.
    """
    if pinned_tokens <= allowance:
        return allowance
    return pinned_tokens + int(allowance * _OVERRUN_SHARE)


def allot(
    allowance: int,
    rules: HistoryRules,
    *,
    tool_share: float,
    has_dialogue: bool,
    history_tokens: int,
    is_group: bool,
    pinned_tokens: int,
    on_request: bool,
) -> Allotment:
    """The allotment of what pins leave, for a history that has this share of its tokens in tool use.

    Recall needs room only in a dialogue, since the user's first message has nothing before it to recall.
    """
    allowance = with_overrun(allowance, pinned_tokens)
    room = allowance - pinned_tokens
    kind = "talk" if tool_share <= _TALK_HAS_AT_MOST else "work"
    reserve = int(min(room * _MOST_RESERVED[kind], math.cbrt(room) * _RESERVE_FACTOR[kind]))
    if kind == "talk" or on_request:
        # Little of a chat lasts, and a step that is asked for may come early. Spare room would be filled with routine.
        reserve = min(reserve, max(_SHORT_NOTE, int(history_tokens * _LASTING_SHARE)))

    recall = rules.recall
    if recall is None:
        # In a group nearly every message states something, so the log covers less of it.
        covered = _COVERED / 2 if is_group else _COVERED
        uncovered = min(1, max(0, history_tokens / max(1, reserve) / covered - 1)) if kind == "talk" else 0
        share = _RECALL_SHARE[kind] + uncovered * (_LARGE_RECALL_SHARE - _RECALL_SHARE[kind])
        recall = min(_LARGEST_RECALL, int(reserve * share))
    recall = _usable(min(recall, room // 2)) if has_dialogue else 0

    if rules.strategy == "window":
        note = 0
    elif rules.summary is None:
        note = _usable(max(reserve - recall, int(reserve * (1 - _LARGE_RECALL_SHARE))))
    else:
        note = _usable(min(rules.summary, room // 2))
    # Sizes that the spec gives could leave no room for messages, and recall gives way first.
    recall = _usable(min(recall, int(room * _MOST_GIVEN) - note))
    return Allotment(allowance, note_tokens=note, recall_tokens=recall, pinned_tokens=pinned_tokens)


def _usable(tokens: int) -> int:
    return tokens if tokens >= _SMALLEST else 0
