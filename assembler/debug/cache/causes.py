"""The likely cause of the first difference between two requests."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from assembler.debug.cache.prompts import Prompt
from assembler.providers.request import Block
from assembler.values.messages import Message
from assembler.values.shed import Shed

EXPLANATIONS = {
    "identical": "The two requests have the same prompt.",
    "extended": "The second request repeats the first and adds to it, so the whole prefix holds.",
    "shortened": "The second request stops before the first one does. They may be in the wrong order.",
    "model": "The model changed, and each model has a cache of its own.",
    "setting": "A setting that shapes the prompt changed. Keep it the same for the whole conversation.",
    "tool-order": "The same tools came in another order. Sort them by name.",
    "tool-list": "Tools were added or removed, and they come first. Send the same tools on every turn.",
    "tool-definition": "A tool's definition changed, and tools come first. Keep changing values out of them.",
    "tool-search": "The tools that are loaded changed, and tools come first. The prefix holds until the next load.",
    "shed": "The budget changed which tools, skills or background are sent, and they come early.",
    "key-order": "The same JSON came with its keys in another order. Serialise it the same way each time.",
    "timestamp": "A date or time changed. Move it to the end of the prompt, or make it coarser.",
    "id": "A generated id changed. Leave it out, or move it to the end of the prompt.",
    "whitespace": "Only white space changed. Check the template, and the line endings of its files.",
    "history-step": "History took a step: old turns were cleared or summarised. The prefix holds until the next one.",
    "history-trimmed": "Older messages were dropped. Done on every turn, that misses every time: drop many at once.",
    "documents": "The retrieved documents changed or moved. Only what precedes them can be reused.",
    "recall": "The passages recalled for the user's latest message changed or moved. What precedes them can be reused.",
    "state": "The entries with `position: last` changed or moved, as they are meant to. What precedes them is reused.",
    "task": "The task follows the history, so it moves as the history grows. Only what precedes it can be reused.",
    "history-cut": "Messages that were already sent were cut differently, to fit the budget.",
    "inserted": "Content was inserted before the end. Add new content last.",
    "system": "The system text changed. Move what varies to the end of the prompt.",
    "message": "A message changed. All that follows it is read afresh.",
}
_VOLATILE = {
    "id": re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[a-z]{2,8}[_-](?=\w*\d)\w{12,}|[0-9a-f]{16,}", re.I),
    "timestamp": re.compile(
        r"\d{4}[-/]\d\d[-/]\d\d([T ]\d\d:\d\d(:\d\d([.,]\d+)?)?)?|\d\d?:\d\d(:\d\d([.,]\d+)?)?|\d\d?[/.]\d\d?[/.]\d{4}"
        r"|\b1\d{9}(\d{3}|\.\d+)?\b|\b(Mon|Tues?|Wed(nes)?|Thu(rs)?|Fri|Sat(ur)?|Sun)(day)?\b"
        r"|\b(\d\d? )?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.? \d{1,4}(, \d{4})?"
    ),
}
_VOLATILE_REACH = 80  # A value is looked for within this many characters of the difference.
_MOST_NAMED = 3  # An explanation names no more items than this.
_RUN = 3  # This many blocks must line up again, as one alone may be a message that recurs, such as "ok".


class Break(NamedTuple):
    """The first place where two requests differ."""

    earlier: Prompt
    later: Prompt
    block_index: int
    field: str  # the path of the value that differs, within its block
    old_text: str  # that value in the earlier request
    new_text: str
    offset: int  # how many characters the two texts share

    @property
    def old(self) -> Block:
        """The block of the earlier request."""
        return self.earlier.blocks[self.block_index]

    @property
    def new(self) -> Block:
        """The block of the later request."""
        return self.later.blocks[self.block_index]

    @property
    def sections(self) -> set[str]:
        """The sections that the two blocks are in."""
        return {self.old.section, self.new.section}

    @property
    def parts(self) -> set[str]:
        """Which of the library's own turns the two blocks hold."""
        return self.earlier.parts_in(self.old) | self.later.parts_in(self.new)


def cause_of(found: Break) -> str:
    """The key in EXPLANATIONS that fits a break best."""
    for judge in (_tools_shed, _setup, _formatting, _references_shed, _recall, _history, _served, _moved, _volatile):
        cause = judge(found)
        if cause:
            return cause
    if "tools" in found.sections:
        return "tool-definition"
    if "system" in found.sections:
        return "system"
    return "message"


def explanation_of(found: Break, cause: str) -> str:
    """What happened, and what to do about it."""
    if cause != "shed":
        return EXPLANATIONS[cause]
    changes = _changes_in(found, "tools") if "tools" in found.sections else _changes_in(found, "skills", "background")
    named = [_describe(name, record) for name, record in changes.items()]
    if len(named) > _MOST_NAMED:
        named[_MOST_NAMED:] = [f"{len(named) - _MOST_NAMED:,} more changed."]
    return " ".join([EXPLANATIONS[cause], *named])


def _describe(name: str, record: Shed | None) -> str:
    if record is None:
        return f"{name} is now sent whole."
    return f"{name} was {record.action}: {record.reason}."


def _changes_in(found: Break, *tiers: str) -> dict[str, Shed | None]:
    """The items of these tiers that the two calls shed differently, each with its later record if it has one."""
    old = {record.id: record for record in found.earlier.shed if record.tier in tiers}
    new = {record.id: record for record in found.later.shed if record.tier in tiers}
    return {name: new.get(name) for name in old | new if _outcome(old.get(name)) != _outcome(new.get(name))}


def _outcome(record: Shed | None) -> tuple[str, int] | None:
    if record is None or record.action == "repaired":
        return None
    return record.action, record.tokens_after


def _tools_shed(found: Break) -> str | None:
    """The caller gave the same tools, and the library loaded or shortened others."""
    if "tools" not in found.sections or found.earlier.step is None or found.later.step is None:
        return None
    if _offered_tools(found.earlier) != _offered_tools(found.later) or not _changes_in(found, "tools"):
        return None
    if set(_tool_names(found.earlier)) != set(_tool_names(found.later)):
        return "tool-search"
    return "shed"


def _offered_tools(prompt: Prompt) -> set[str]:
    return {*_tool_names(prompt), *(record.id for record in prompt.shed if record.tier == "tools")}


def _references_shed(found: Break) -> str | None:
    """Skills or background came or went. They are in the system text, or in turns before the history."""
    if found.earlier.step is None or found.later.step is None or _volatile(found):
        return None
    is_there = "system" in found.sections or not found.parts.isdisjoint(("reference", "example"))
    if is_there and _changes_in(found, "skills", "background"):
        return "shed"
    return None


def _setup(found: Break) -> str | None:
    """The model, the list of tools or a setting changed."""
    if "model" in found.sections:
        return "model"
    if "tools" in found.sections:
        old_names = _tool_names(found.earlier)
        new_names = _tool_names(found.later)
        if old_names == new_names:
            return None
        if sorted(old_names) == sorted(new_names):
            return "tool-order"
        return "tool-list"
    if "settings" in found.sections:
        return "setting"
    return None


def _formatting(found: Break) -> str | None:
    if found.old_text.split() == found.new_text.split():
        return "whitespace"
    if _same_json(found.old_text, found.new_text):
        return "key-order"
    return None


def _recall(found: Break) -> str | None:
    """Recalled passages came, went or changed. A summary that was merged before them may have changed first."""
    if _changes_summary(found):
        return None
    for prompt, text in ((found.earlier, found.old_text), (found.later, found.new_text)):
        for turn in prompt.generated:
            if turn.part == "recall" and turn.text in text:
                start = text.index(turn.text)
                reaches_it = not text[found.offset : start].strip()
                if reaches_it and found.offset < start + len(turn.text):
                    return "recall"
    return None


def _history(found: Break) -> str | None:
    """A step adds or renews the summary, or edits old turns. It never rewords what the user said."""
    if found.sections != {"messages"} or not found.earlier.parts_in(found.old).isdisjoint(("documents", "state")):
        return None
    old = found.earlier.message_of(found.old)
    new = found.later.message_of(found.new)
    if old is None or new is None:
        return None
    if _changes_summary(found):
        return "history-step"
    if found.earlier.step is None or found.later.step is None:
        if _was_cleared(old, new) or (new.role == "user" and _replaces_messages(found)):
            return "history-step"
        return None

    reworded = old.role == new.role == "user" and old.text != new.text
    if found.earlier.step != found.later.step and not reworded:
        return "history-step"
    if _same_but_for_results(old, new) and _changes_in(found, "history"):
        return "history-cut"
    return None


def _changes_summary(found: Break) -> bool:
    """Whether the later block holds a summary, and does not already differ in a turn that was merged before it."""
    for turn in found.later.generated:
        if turn.part == "summary" and turn.text in found.new_text and turn.text not in found.old_text:
            return found.new_text[: found.new_text.index(turn.text)].rstrip() in found.old_text
    return False


def _was_cleared(old: Message, new: Message) -> bool:
    """Whether a message has lost some of its results or reasoning."""
    return _same_but_for_results(old, new) and len(str(new)) < len(str(old))


def _same_but_for_results(old: Message, new: Message) -> bool:
    """Whether a message has kept its words and its ids."""
    old_ids = [part.id for part in old.calls] + [part.id for part in old.results]
    new_ids = [part.id for part in new.calls] + [part.id for part in new.results]
    return old_ids == new_ids and old.text == new.text


def _replaces_messages(found: Break) -> bool:
    """Whether one new message stands where several did, with the conversation going on as before after it."""
    if found.old.position is None or found.new.position is None:
        return False
    if any(block.key == found.new.key for block in found.earlier.blocks[found.block_index :]):
        return False  # It is not new, so messages were only dropped.
    following = _from_message(found.later, found.new.position + 1)
    in_place = _from_message(found.earlier, found.old.position + 1)
    if not following or _lines_up(following, in_place):
        return False
    return _resumes(following, _from_message(found.earlier, found.old.position + 2))


def _served(found: Break) -> str | None:
    """A turn that the library places beside the latest request has changed, or has moved on with it."""
    if "documents" in found.parts:
        return "documents"
    old_parts = found.earlier.parts_in(found.old)
    if "state" in old_parts:
        return "state"
    if "task" in old_parts and found.old == found.earlier.blocks[-1] and found.new != found.later.blocks[-1]:
        return "task"
    return None


def _moved(found: Break) -> str | None:
    """What one request has at the break comes further on in the other."""
    old_rest = found.earlier.blocks[found.block_index :]
    new_rest = found.later.blocks[found.block_index :]
    if found.old.section == "messages" and _resumes(new_rest, old_rest[1:]):
        return "history-trimmed"
    if _resumes(old_rest, new_rest[1:]):
        return "inserted"
    return None


def _volatile(found: Break) -> str | None:
    for cause, pattern in _VOLATILE.items():
        if _covers(pattern, found.old_text, found.offset) and _covers(pattern, found.new_text, found.offset):
            return cause
    return None


def _tool_names(prompt: Prompt) -> list[str]:
    return [block.tool_name for block in prompt.blocks if block.section == "tools"]


def _from_message(prompt: Prompt, position: int) -> list[Block]:
    return [block for block in prompt.blocks if block.position is not None and block.position >= position]


def _lines_up(first: Sequence[Block], second: Sequence[Block]) -> bool:
    """Whether two rows begin alike, as far as both go."""
    return all(one.key == other.key for one, other in zip(first[:_RUN], second, strict=False))


def _resumes(start: Sequence[Block], row: Sequence[Block]) -> bool:
    """Whether the row holds the first blocks of `start` in a run, or ends on the first of them."""
    return any(_lines_up(start, row[index : index + _RUN]) for index in range(len(row)))


def _same_json(first: str, second: str) -> bool:
    try:
        return bool(json.loads(first) == json.loads(second)) and sorted(first) == sorted(second)
    except (ValueError, RecursionError):
        return False


def _covers(pattern: re.Pattern[str], text: str, offset: int) -> bool:
    nearby = pattern.finditer(text, max(0, offset - _VOLATILE_REACH), offset + _VOLATILE_REACH)
    return any(match.start() <= offset <= match.end() for match in nearby)
