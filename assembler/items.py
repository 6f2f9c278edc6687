"""The plain values that every layer shares: content items, history as the planner sees it, and shed records."""

from __future__ import annotations

import enum
import json
import re
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from assembler.plain import WRITTEN_AS_TEXT, plain

TIERS = ("system", "task", "skills", "retrieved", "history", "background")
SEPARATOR = "\n\n"
FETCH_TOOL = "fetch_context"
REMEMBER_TOOL = "remember"

Count = Callable[[str], int]
Role = Literal["system", "user", "assistant", "tool"]
Action = Literal["dropped", "cut", "cited", "cleared", "summarised", "shortened", "repaired"]


class Shed(NamedTuple):
    """One thing that did not reach the request as it was given."""

    tier: str
    id: str
    action: Action
    reason: str
    tokens_before: int
    tokens_after: int


class Item(NamedTuple):
    """One piece of content, in any tier but history."""

    tier: str
    id: str
    text: str
    whole: str  # the text between its opening and its closing
    opening: str = ""
    closing: str = ""
    brief: str = ""  # what stands in for it when the text does not fit
    pinned: bool = False
    cited: bool = False
    authored: bool = False  # from the spec's own files, so it may speak with the system's authority
    order: int = 0  # its entry's place in the spec; a tier's items are listed by relevance
    globbed: bool = False
    score: float | None = None  # higher is better
    title: str = ""


class Call(NamedTuple):
    id: str
    name: str
    arguments: str  # JSON, or free text for a tool that takes it
    kind: str = ""  # the provider's own type of call, where its result's type depends on it


class Result(NamedTuple):
    id: str
    text: str
    media: bool = False
    editable: bool = True
    call: Call = Call("", "", "")
    tokens: int = 0  # of the text
    media_tokens: int = 0


class Message(NamedTuple):
    """A provider-neutral view of one history entry. The entry itself is what gets sent."""

    role: Role  # "tool" holds only results; "user" may hold results too
    text: str = ""
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    reasoning: str | None = None  # set when it holds reasoning, even with no readable text
    opaque: bool = False  # it holds media or blocks that only the provider understands
    id: str = ""
    position: int | None = None  # in the caller's list; None for a message that we added
    tokens: int = 0
    reasoning_tokens: int = 0  # of the reasoning that may be cleared
    pinned: bool = False
    as_given: bool = True  # sending it takes a copy and nothing more
    closes: tuple[Call, ...] = ()  # unanswered calls whose results we add to it
    paused: bool = False  # a reply that the server has yet to finish, which is sent back as it is

    def result_id(self, slot: int) -> str:
        return self.id if len(self.results) == 1 and self.role == "tool" else f"{self.id}.{slot + 1}"

    def __str__(self) -> str:
        calls = (f"{call.name}({call.arguments})" for call in self.calls)
        return "\n".join(filter(None, (self.reasoning, *(r.text for r in self.results), self.text, *calls)))


class Unit(NamedTuple):
    """Messages that are kept or shed together, such as calls with their reasoning and results."""

    role: Role  # of the first message
    messages: tuple[Message, ...]
    tokens: int
    asks: bool  # the user speaks in it
    pinned: bool


class Edit(NamedTuple):
    """Changes to one message that leave its structure intact. Results and calls are named by their slot."""

    cut: tuple[tuple[int, str], ...] = ()  # new text for a result, which keeps its media
    cleared: tuple[tuple[int, str], ...] = ()  # text that replaces the whole result
    arguments: tuple[tuple[int, str], ...] = ()
    without_reasoning: bool = False


class Sent(NamedTuple):
    """A history message as it goes into the request."""

    message: Message
    tokens: int
    edit: Edit | None = None

    def edited(self) -> Message:
        message, edit = self.message, self.edit
        if edit is None:
            return message
        texts, arguments = dict(edit.cut + edit.cleared), dict(edit.arguments)
        return message._replace(
            results=tuple(r._replace(text=texts.get(slot, r.text)) for slot, r in enumerate(message.results)),
            calls=tuple(c._replace(arguments=arguments.get(slot, c.arguments)) for slot, c in enumerate(message.calls)),
            reasoning=None if edit.without_reasoning else message.reasoning,
        )


class Said(NamedTuple):
    """A user turn that the library writes."""

    part: Literal["opening", "reference", "documents", "task", "summary"]
    text: str


class Layout(NamedTuple):
    """A request in its final order, in no provider's format."""

    system: str
    turns: tuple[Said | Sent, ...]
    marks: tuple[int, ...] = ()  # the turns at whose end a later request may find the cache, most useful first


def as_text(value: Any) -> str:
    """An input as the model reads it: text, dates and the like without quotes, and anything else as JSON."""
    if isinstance(value, enum.Enum):
        return as_text(value.value)
    if isinstance(value, str):
        return value
    if isinstance(value, WRITTEN_AS_TEXT):
        return str(value)
    return as_json(value)


def as_json(value: Any) -> str:
    return json.dumps(plain(value, "The value"), ensure_ascii=False, default=repr)


def free_tag(tag: str, *texts: str) -> str:
    """A tag that none of the texts opens or closes. On a collision the delimiter changes, never the text."""
    taken = {found.lower() for text in texts if "<" in text for found in re.findall(rf"(?i)<[\s/]*({tag}-?\d*)", text)}
    if not taken:
        return tag
    return next(name for number in range(2, len(taken) + 3) if (name := f"{tag}-{number}") not in taken)
