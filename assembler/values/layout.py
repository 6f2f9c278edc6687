"""What a plan is made of: items and messages as they will be sent, and their order in the request."""

from __future__ import annotations

from typing import Literal, NamedTuple

from assembler.values.items import Item
from assembler.values.messages import Attachment, Edit, Media, Message
from assembler.values.shed import Shed


class PlannedItem(NamedTuple):
    """An item as it stands in the request."""

    item: Item
    text: str  # empty once it is gone
    tokens: int
    tokens_before: int
    shed: Shed | None = None


class PlannedMessage(NamedTuple):
    """A history message as it stands in the request."""

    message: Message
    tokens: int
    edit: Edit | None = None

    def edited(self) -> Message:
        """The message as the model reads it."""
        return self.edit.applied_to(self.message) if self.edit else self.message

    def attachments(self) -> list[Attachment]:
        """The images and files that are sent with it."""
        edit = self.edit or Edit()
        gone: set[int | None] = {slot for slot, _ in edit.cleared}
        if edit.media_marker:
            gone.add(None)
        return [attachment for attachment in self.message.attachments if attachment.slot not in gone]


class GeneratedTurn(NamedTuple):
    """A turn that the library writes."""

    part: Literal["opening", "reference", "documents", "task", "summary", "recall", "state", "example"]
    text: str
    role: Literal["user", "assistant"] = "user"
    files: tuple[tuple[str, Media], ...] = ()  # they follow the text, each after its id


EXAMPLES_END = GeneratedTurn("reference", "[The examples end here. The real conversation follows.]")

HISTORY_PARTS = ("summary", "recall")
"""The generated turns that stand for shed history. Each is an item of that tier, with its part as its id."""

Turn = GeneratedTurn | PlannedMessage


class Layout(NamedTuple):
    """A request in its final order, in no provider's format."""

    system: str
    turns: tuple[Turn, ...]
    marks: tuple[int, ...] = ()  # the turns at whose end a later request may find the cache, most useful first
