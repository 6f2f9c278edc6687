"""The tiers, and the content of every tier but history."""

from __future__ import annotations

from typing import Literal, NamedTuple

from assembler.values.messages import Media

TIERS = ("system", "task", "skills", "retrieved", "history", "background")
PROTECTED = ("system", "task")
SHEDDABLE = ("skills", "retrieved", "background")

FETCH_TOOL = "fetch_context"
REMEMBER_TOOL = "remember"
SEARCH_TOOL = "search_tools"

SKILL_FILE = "skill.md"  # in any case

# What an item is framed as. Plain text has no frame.
Kind = Literal["text", "skill", "memory", "document", "example"]


class Item(NamedTuple):
    """One piece of content, such as a rule, a skill or a document."""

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
    order: int = 0  # its entry's place in the spec, while a tier's items are listed by relevance
    globbed: bool = False
    last: bool = False  # it is sent after the history, apart from the rest of its tier
    score: float | None = None  # higher is better
    title: str = ""
    source: str = ""
    shown_id: str = ""  # the id in its opening, which chunks of one document may share
    kind: Kind = "text"
    prompt: str = ""  # an example's user turn
    reply: str = ""  # an example's assistant turn
    folder: str = ""  # of a skill's files, as the model is told it
    media: Media | None = None  # an image or a file, for which the text only stands
    media_tokens: int = 0
    root: str = ""  # the same folder as an absolute path
