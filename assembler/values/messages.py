"""The one message type. It has typed parts for the planner to read, and keeps the native form that gets sent."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

from assembler.values.framing import quoted

Role = Literal["system", "user", "assistant", "tool"]

Wire = dict[str, Any]
"""JSON data in one provider's own format."""


class Text(NamedTuple):
    """Words that the message's author wrote."""

    text: str


class Reasoning(NamedTuple):
    """A model's thinking: what can be read of it, and the encrypted form that only its provider can open."""

    text: str
    sealed: str = ""


class Media(NamedTuple):
    """An image, a recording or a file, given either as data or by its address."""

    mime: str
    data: bytes | str = ""  # raw, or in base64
    url: str = ""
    name: str = ""


class Opaque(NamedTuple):
    """A block that only its provider understands, such as a search that the server ran."""

    kind: str
    name: str = ""  # of a file that was uploaded


class Enclosure(NamedTuple):
    """Text in a block of its own, such as a document, a search result or a text file."""

    text: str
    name: str = ""  # its title and its source
    kind: str = ""  # the type of its block or its file, which the tool's own words beside it do not have

    def __str__(self) -> str:
        if not self.kind:
            return self.text
        heading = ": ".join(filter(None, [self.kind, self.name]))
        return f"[{heading}]\n{self.text}"

    def as_file(self) -> Media:
        """The form in which any API takes it."""
        return Media("text/plain", data=self.text.encode(errors="replace"), name=self.name)


Cut = str | tuple[Enclosure, ...]
"""What is left of a result: one text, or the first of its enclosures with new texts."""


def cut_text(cut: Cut) -> str:
    """A cut as one text."""
    if isinstance(cut, str):
        return cut
    return "\n".join(filter(None, map(str, cut)))


class Call(NamedTuple):
    """The model's request to run a tool."""

    id: str
    name: str
    arguments: str  # JSON, or free text for a tool that takes it
    kind: str = ""  # the provider's own type of call, where its result's type depends on it


class Result(NamedTuple):
    """What a tool returned."""

    id: str
    text: str
    media: tuple[Media | Opaque, ...] = ()  # all in it that is not text
    failed: bool = False  # the provider's own error flag is set
    editable: bool = True
    call: Call = Call("", "", "")
    question: str = ""  # the user's latest words before it, which say what to keep if it must be cut
    tokens: int = 0  # of the text
    media_tokens: int = 0
    enclosures: tuple[Enclosure, ...] = ()  # if there are documents in `text`: the tool's own words, and then those

    def enclosing(self, parts: Iterable[Media | Opaque | Enclosure]) -> Result:
        """A result that has only the tool's own words so far, with all that came beside them."""
        documents = []
        media = []
        for part in parts:
            if isinstance(part, Enclosure):
                documents.append(part)
            else:
                media.append(part)
        if not documents:
            return self._replace(media=tuple(media))
        enclosures = (Enclosure(self.text), *documents)
        return self._replace(text=cut_text(enclosures), media=tuple(media), enclosures=enclosures)

    @property
    def words(self) -> str:
        """Its text without its documents."""
        return self.enclosures[0].text if self.enclosures else self.text

    @property
    def attached(self) -> Sequence[Media | Opaque | Enclosure]:
        """Its documents and its media."""
        return (*self.enclosures[1:], *self.media)


Part = Text | Reasoning | Media | Opaque | Enclosure | Call | Result
_OPAQUE_TYPES = frozenset({Media, Opaque, Enclosure})
_SENT_TEXTS = (Text, Result, Enclosure)
_STORED_IMAGES = ("image", "input_image")  # the kinds of block that name an image by the provider's own id


def is_attachment(part: Part) -> bool:
    """Whether a part is an image, a recording or a file."""
    return type(part) is Media or (type(part) is Opaque and part.kind in _STORED_IMAGES)


class Attachment(NamedTuple):
    """An image or a file, as a provider's limits see it. A size that cannot be read is zero."""

    slot: int | None  # of the result that holds it, or None if it is the message's own
    removable: bool  # the API accepts the message without it
    is_image: bool
    size: int  # in bytes of base64
    edge: int = 0  # its longer side, in pixels
    pages: int = 0


class Flags(NamedTuple):
    """What the caller may say on a message, which is never sent. The names are those of the message's own fields."""

    pinned: bool = False
    compact: bool | str = False

    @classmethod
    def taken_from(cls, fields: dict[str, Any]) -> Flags:
        """The flags among a message's fields, from which they are removed."""
        if "pin" not in fields and "compact" not in fields:
            return _NO_FLAGS
        compact = fields.pop("compact", False)
        return cls(bool(fields.pop("pin", False)), compact if isinstance(compact, str) else bool(compact))

    def __or__(self, other: Flags) -> Flags:
        return Flags(self.pinned or other.pinned, other.compact or self.compact)


_NO_FLAGS = Flags()


class Origin(NamedTuple):
    """Where in a framework's history some of a message came from, and which edits can apply there."""

    position: int  # of the framework's message
    part: int  # which piece of that message, where the framework keeps several in one
    calls: int
    results: int
    has_reasoning: bool
    has_attachments: bool

    @classmethod
    def of(cls, message: Message, *, position: int, part: int = 0) -> Origin:
        """The origin of a message that was read from this place."""
        return cls(
            position=position,
            part=part,
            calls=len(message.calls),
            results=len(message.results),
            has_reasoning=message.reasoning is not None,
            has_attachments=any(map(is_attachment, message.parts)),
        )


class Message(NamedTuple):
    """One entry of a history. A decoder gives its role and parts, and reading the history fills in the rest."""

    role: Role  # "tool" holds only results, while "user" may hold results too
    parts: tuple[Part, ...] = ()
    speaker: str = ""  # the author's own name, as in a group chat
    pinned: bool = False
    compact: bool | str = False  # history steps here; a text is what the work log is to focus on
    paused: bool = False  # it is a reply that the server has yet to finish, which is sent back as it is

    native: Wire | None = None  # our own copy in the provider's format, which is copied again to be sent
    id: str = ""
    position: int | None = None  # in the caller's list, or None for a message that we added
    tokens: int = 0
    reasoning_tokens: int = 0  # of the reasoning that may be cleared
    repaired: bool = False  # it cannot be sent as the caller gave it
    closes: tuple[Call, ...] = ()  # the unanswered calls whose results we added to it
    estimated: bool = False  # `tokens` includes a margin, for a part that cannot be counted exactly
    attachments: tuple[Attachment, ...] = ()
    media_tokens: int = 0  # of the attachments that are its own, and may be removed
    loads: tuple[str, ...] = ()  # the deferred tools that the model can call for as long as this message is sent
    origins: tuple[Origin, ...] = ()  # if it was encoded from a framework's objects, which are sent in its place

    @property
    def text(self) -> str:
        """Its author's words."""
        return "\n".join([part.text for part in self.parts if type(part) is Text])

    @property
    def reasoning(self) -> str | None:
        """Its readable reasoning, which may be empty, or None if it holds no reasoning."""
        thoughts = [part.text for part in self.parts if type(part) is Reasoning]
        return "\n".join(thoughts) if thoughts else None

    @property
    def calls(self) -> list[Call]:
        """The calls that it makes."""
        return [part for part in self.parts if type(part) is Call]

    @property
    def results(self) -> list[Result]:
        """The results that it holds."""
        return [part for part in self.parts if type(part) is Result]

    @property
    def opaque(self) -> bool:
        """Whether it holds media, documents, or blocks that only the provider understands."""
        for part in self.parts:  # noqa: SIM110 (a loop takes half the time, and every message is asked on every turn)
            if type(part) in _OPAQUE_TYPES:
                return True
        return False

    def with_parts(self, kind: type, replacements: list[Any]) -> Message:
        """A copy in which the parts of one kind are replaced, in order."""
        remaining = iter(replacements)
        parts = tuple([next(remaining) if type(part) is kind else part for part in self.parts])
        # Every result passes through here, and `_replace` takes twice as long.
        return Message(self.role, parts, *self[2:])

    @property
    def flags(self) -> Flags:
        """What the caller said on it."""
        return Flags(self.pinned, self.compact)

    def flagged(self, flags: Flags) -> Message:
        """A copy with these flags as well as its own."""
        return self._replace(**(self.flags | flags)._asdict()) if any(flags) else self

    def without_reasoning(self) -> Message:
        """A copy with no reasoning among its parts."""
        return self._replace(parts=tuple([part for part in self.parts if type(part) is not Reasoning]))

    def result_id(self, slot: int) -> str:
        """The id of one of its results. It has a suffix unless the result is all that the message holds."""
        if self.role == "tool" and slot == 0 and len(self.results) == 1:
            return self.id
        return f"{self.id}.{slot + 1}"

    def __str__(self) -> str:
        results = [result.text for result in self.results]
        calls = [f"{call.name}({call.arguments})" for call in self.calls]
        documents = [str(part) for part in self.parts if type(part) is Enclosure]
        return "\n".join(filter(None, [self.reasoning, *results, *documents, self.text, *calls]))


class Unit(NamedTuple):
    """Messages that are kept or shed together, such as calls with their reasoning and results."""

    role: Role  # of the first message
    messages: tuple[Message, ...]
    tokens: int
    has_user: bool  # it holds a message in the user's role
    pinned: bool
    moves: dict[Any, Any]  # what the work log has made of it, so that each move is written once
    reports: dict[str, Any]  # the latest report on each message, by its id, for logs and searches
    has_attachments: bool = False
    compact: bool | str = False
    is_output: bool = False  # it is a tool's output, which the agent's client sent back in the user's role

    @property
    def user_speaks(self) -> bool:
        """Whether it holds the user's own words."""
        return self.has_user and not self.is_output

    @property
    def position(self) -> int:
        """Where it starts in the caller's list."""
        return self.messages[0].position or 0


class Edit(NamedTuple):
    """Changes to one message that leave its structure intact. Results are named by their slot."""

    cut: tuple[tuple[int, Cut], ...] = ()  # new text for a result, which keeps its media
    cleared: tuple[tuple[int, str], ...] = ()  # text that replaces the whole result
    without_reasoning: bool = False
    media_marker: str = ""  # text that replaces the attachments outside its results
    quoted: bool = False  # each text that imitates the application's framing is put in tags that say so

    def applied_to(self, message: Message) -> Message:
        """The message's parts as the model reads them after this edit. Its native form is not changed."""
        results = message.results
        for slot, cut in self.cut:
            enclosures = () if isinstance(cut, str) else cut
            results[slot] = results[slot]._replace(text=cut_text(cut), enclosures=enclosures)
        for slot, text in self.cleared:
            results[slot] = results[slot]._replace(text=text, media=(), enclosures=())
        edited = message.with_parts(Result, results)
        if self.media_marker:
            kept = [part for part in edited.parts if not is_attachment(part)]
            edited = edited._replace(parts=(*kept, Text(self.media_marker)))
        if self.quoted:
            parts = [
                part._replace(text=quoted(part.text)) if isinstance(part, _SENT_TEXTS) else part
                for part in edited.parts
            ]
            edited = edited._replace(parts=tuple(parts))
        return edited.without_reasoning() if self.without_reasoning else edited
