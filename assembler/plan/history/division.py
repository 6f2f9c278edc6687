"""How history's allowance is divided between its messages, the note, and recall."""

from __future__ import annotations

from typing import NamedTuple

from assembler.values.spec import HistoryRules

MARKER_TOKENS = 40

# An agent needs to know where its work stands, while a conversation needs whatever the next question is about.
# Larger shares keep more facts, but make steps come sooner. docs/benchmarks.md says what these were chosen on.
_RESERVED_SHARE = {"work": 0.45, "talk": 0.62}  # for the note and recall together
_RECALL_SHARE = {"work": 0.08, "talk": 0.42}
_LEAST_NOTE_SHARE = 0.16
_MOST_RESERVED_SHARE = 0.67
_LARGEST_NOTE = 8000  # by default; past this, notes stop being notes
_LARGEST_RECALL = 2000  # by default; it is sent uncached with each question
_SMALLEST = 100
_OVERRUN_SHARE = 0.25  # of the allowance; the room beside pins that have passed it by themselves
_TALK_HAS_AT_MOST = 0.2  # of its tokens in tool calls and their output


class Division(NamedTuple):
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


def divide(
    allowance: int, rules: HistoryRules, *, tool_share: float, has_dialogue: bool, pinned_tokens: int = 0
) -> Division:
    """The division of what pins leave, for a history that has this share of its tokens in tool use.

    Recall needs room only in a dialogue, since the user's first message has nothing before it to recall.
    """
    allowance = with_overrun(allowance, pinned_tokens)
    room = allowance - pinned_tokens
    kind = "talk" if tool_share <= _TALK_HAS_AT_MOST else "work"

    recall = rules.recall
    if recall is None:
        recall = min(_LARGEST_RECALL, int(room * _RECALL_SHARE[kind]))
    recall = _usable(min(recall, room // 2)) if has_dialogue else 0

    note = rules.summary
    if rules.strategy == "window":
        note = 0
    elif note is None:
        share = min(_RESERVED_SHARE["work"], _RESERVED_SHARE[kind] - recall / max(1, room))
        note = min(_LARGEST_NOTE, int(room * max(share, _LEAST_NOTE_SHARE)))
    note = _usable(min(note, room // 2))
    # Sizes that the spec gives could leave no room for messages, and recall gives way first.
    recall = _usable(min(recall, int(room * _MOST_RESERVED_SHARE) - note))
    return Division(allowance, note_tokens=note, recall_tokens=recall, pinned_tokens=pinned_tokens)


def _usable(tokens: int) -> int:
    return tokens if tokens >= _SMALLEST else 0
