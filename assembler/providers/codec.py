"""What the library needs to know about one provider's wire format."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

from assembler.errors import Diagnostic, Location, SpecError
from assembler.values.messages import Call, Edit, Message, Opaque, Reasoning, Role, Text, Wire
from assembler.values.plain import duplicate
from assembler.values.spec import Spec
from assembler.values.tools import Function

NO_RESULT = "[No result was recorded: the run was interrupted before this call finished.]"
_TRANSPORT = ("extra_headers", "extra_query", "timeout")


class Malformed(Exception):
    """A message that its API would refuse. The reader adds the position."""


class Links(NamedTuple):
    """Ties between messages, other than a call and the results that follow it at once."""

    offers: tuple[str, ...] = ()  # ids that a later message may refer to; a call among them need not be answered yet
    refers: tuple[str, ...] = ()
    needs_next: bool = False
    compacts: bool = False  # it stands for all the messages before it
    leads: bool = False  # no message may come before it
    paused: bool = False


NO_LINKS = Links()


class Codec(ABC):
    api: ClassVar[str]
    tool_name: ClassVar[re.Pattern[str]] = re.compile(r"[a-zA-Z0-9_-]{1,64}")
    call_id: ClassVar[re.Pattern[str] | None] = None  # if set, ids must also be unique in a request
    groups_results: ClassVar[bool] = False  # one turn holds all the results of a round, and neighbours form one turn
    pairs_by_order: ClassVar[bool] = False  # a result that names no call answers the first one that waits
    splits_replies: ClassVar[bool] = False  # one reply is several entries
    markers: ClassVar[int] = 0  # how many cache markers a request may carry

    @abstractmethod
    def tidy(self, wire: Wire) -> str | None:
        """Remove cache markers and what the API would refuse, in place. Says why, if the shed log should know."""

    @abstractmethod
    def read(self, wire: Wire) -> Message | None:
        """The view of a tidy message, or None if it is empty and may not be sent."""

    def links(self, wire: Wire) -> Links:
        return NO_LINKS

    @abstractmethod
    def set_result(self, wire: Wire, slot: int, text: str, keep_media: bool) -> None: ...

    @abstractmethod
    def set_arguments(self, wire: Wire, slot: int, arguments: str) -> None: ...

    def set_ids(self, wire: Wire, message: Message) -> None:
        """Give the calls and results the ids that the view holds."""
        return

    def drop_reasoning(self, wire: Wire) -> None:
        """Remove the reasoning that may leave without its message."""
        return

    @abstractmethod
    def close(self, wire: Wire | None, calls: Iterable[Call]) -> Wire:
        """Add results that say that the calls were never answered, to `wire` or to a new message."""

    def say(self, text: str) -> Wire:
        return {"role": "user", "content": text}

    @abstractmethod
    def tools(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]: ...

    @abstractmethod
    def request(self, spec: Spec, system: str, messages: list[Wire], tools: list[Wire], opaque: Sequence[Wire]) -> Wire:
        """The SDK's keyword arguments. `opaque` lists the messages that hold more than text and tool use."""

    def keeps_system(self, spec: Spec, wire: Wire, before: Message | None, after: Message | None) -> bool:
        """Whether a system message may stand between these two."""
        return spec.model.known

    def mark(self, spec: Spec, wire: Wire) -> bool:
        """Put a cache marker on the last block that takes one. False if there is none."""
        return False

    def edit(self, wire: Wire, edit: Edit) -> None:
        for slot, text in edit.cut:
            self.set_result(wire, slot, text, keep_media=True)
        for slot, text in edit.cleared:
            self.set_result(wire, slot, text, keep_media=False)
        for slot, arguments in edit.arguments:
            self.set_arguments(wire, slot, arguments)
        if edit.without_reasoning:
            self.drop_reasoning(wire)


def options_of(spec: Spec, named: frozenset[str]) -> Wire:
    """The spec's `request` as an SDK takes it: what is not one of its `named` arguments goes in `extra_body`."""
    if not spec.request:
        return {}
    given = {key: duplicate(value) for key, value in spec.request.items() if value is not None}
    given = mapping_in(spec, given, "extra_body") | given
    given.pop("extra_body", None)
    body = {key: given.pop(key) for key in list(given) if key not in named and key not in _TRANSPORT}
    return given | ({"extra_body": body} if body else {})


def mapping_in(spec: Spec, options: Wire, key: str) -> Wire:
    value = options.get(key, {})
    if not isinstance(value, dict):
        raise refused(spec, key, f"`{key}` is not a mapping.", "Write it as the provider's SDK takes it.")
    return value


def refused(spec: Spec, key: str, message: str, fix: str) -> SpecError:
    """The error for a key of the spec's `request` that the provider would answer with a 400."""
    at = spec.origin.root.closest("request", key).location if spec.origin else Location(f"request.{key}")
    return SpecError([Diagnostic("bad-value", "error", message, fix, at)])


def text_of(content: Any) -> tuple[str, bool]:
    """The text in a string or a list of blocks, and whether it holds anything else."""
    if type(content) is str:
        return content, False
    texts = [block if isinstance(block, str) else block["text"] for block in content or () if _is_text(block)]
    return texts[0] if len(texts) == 1 else "\n".join(texts), len(texts) < len(content or ())


def with_text(content: Any, text: str, kind: str, keep_media: bool) -> Any:
    """The content with all of its text replaced."""
    media = [block for block in content if not _is_text(block)] if keep_media and isinstance(content, list) else []
    return [{"type": kind, "text": text}, *media] if media else text


def blocks_of(wire: Wire, key: str = "content") -> list[Wire]:
    """The blocks of a message, which must be text or a list."""
    content = wire.get(key)
    if content is None or type(content) is str:
        return []
    if not isinstance(content, list) or not all(isinstance(block, dict | str) for block in content):
        raise Malformed(f"its `{key}` is a {type(content).__name__}. Make it a string or a list of blocks")
    return [block for block in content if isinstance(block, dict)]


def field(block: Any, key: str) -> str:
    value = block.get(key) if isinstance(block, dict) else None
    if not isinstance(value, str):
        raise Malformed(f"it needs a string in `{key}`. Pass the message as the provider returned it")
    return value


def mark_last(wire: Wire, key: str, kind: str, takes: Callable[[Wire], bool], marker: Wire) -> bool:
    if isinstance(wire.get(key), str) and wire[key]:
        wire[key] = [{"type": kind, "text": wire[key]}]
    for block in reversed(blocks_of(wire, key)):
        if takes(block):
            block.update(marker)
            return True
    return False


# Sorted, so that what is derived from a message does not depend on the order of its keys.
dumps = json.JSONEncoder(ensure_ascii=False, sort_keys=True, default=lambda data: f"<{len(data)} bytes>").encode


def _is_text(block: Any) -> bool:
    return isinstance(block, str) or (
        isinstance(block, dict)
        and block.get("type") in ("text", "input_text", "output_text")
        and isinstance(block.get("text"), str)
    )


def message_of(
    role: Role,
    text: str = "",
    calls: Any = (),
    results: Any = (),
    reasoning: str | None = None,
    opaque: bool = False,
    pinned: bool = False,
) -> Message:
    thoughts = [] if reasoning is None else [Reasoning(reasoning)]
    parts = (*thoughts, *results, *([Text(text)] if text else []), *([Opaque("")] if opaque else []), *calls)
    return Message(role, parts, pinned=pinned)
