"""Puts messages that were written for another API into the format of ours: it decodes, adapts, and encodes."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from assembler.providers.codec import FAILED, Codec
from assembler.providers.wire import ANY_IMAGE
from assembler.values.messages import Call, Enclosure, Media, Message, Opaque, Part, Reasoning, Result, Text, Wire

_LONGEST_ID = 40  # Chat's limit. An API with a rule on an id's characters has its own repair.
_PUBLIC_ADDRESS = re.compile(r"https?://(?!generativelanguage\.googleapis\.com)")
_RUNS_ON = tuple(" \n.,;:!?)")  # how a piece of text starts when it continues the one before


class Converted(NamedTuple):
    """A message in our API's format, with all that could not cross."""

    wires: list[Wire]
    lost: list[Part]


def is_one_turn(first: Message, second: Message, codec: Codec) -> bool:
    """Whether two neighbours are pieces of one reply, or of one round's results, which the API takes only as one."""
    if first.role == "assistant":
        are_whole_replies = bool(first.text and second.text) and not first.calls
        return second.role == "assistant" and not (codec.splits_replies or are_whole_replies)
    return codec.groups_results and first.role == "tool" and bool(second.results)


def convert(message: Message, codec: Codec, *, waiting: Sequence[Call], position: int) -> Converted:
    """A decoded message for another API. `waiting` holds the calls that it may answer, and `position` seeds new ids."""
    converter = _Converter(codec, message, unanswered=list(waiting))
    parts: list[Part] = []
    for slot, part in enumerate(message.parts):
        if isinstance(part, Call):
            parts.append(Call(_call_id(part, place=f"{position} {slot}"), part.name, part.arguments))
        elif isinstance(part, Result):
            parts.append(converter.result(part))
        else:
            parts += converter.content(part)
    if not parts:
        return Converted([], converter.lost)

    if codec.pairs_by_order and message.results:
        places = {call.id: place for place, call in enumerate(waiting)}
        parts.sort(key=lambda part: places.get(part.id, 0) if isinstance(part, Result) else len(waiting))
    if message.role == "assistant":
        parts = _with_whole_sentences(parts)
    speaker = message.speaker
    if speaker and not codec.names_speakers:
        parts.insert(len(message.results), Text(f"[{speaker}]"))
        speaker = ""
    return Converted(codec.encode(Message(message.role, tuple(parts), speaker=speaker)), converter.lost)


def _with_whole_sentences(parts: list[Part]) -> list[Part]:
    """Citations and streaming split a reply in mid-sentence, where another API would put a line break."""
    joined = parts[:1]
    for part in parts[1:]:
        last = joined[-1]
        if type(last) is Text and type(part) is Text and (last.text.endswith(" ") or part.text.startswith(_RUNS_ON)):
            joined[-1] = Text(last.text + part.text)
        else:
            joined.append(part)
    return joined


class _Converter:
    """Makes each part of one message into what the API takes, and lists the rest."""

    def __init__(self, codec: Codec, message: Message, *, unanswered: list[Call]) -> None:
        self.lost: list[Part] = []
        self._codec = codec
        self._role = message.role
        self._unanswered = unanswered

    def content(self, part: Text | Reasoning | Media | Opaque | Enclosure) -> list[Part]:
        if isinstance(part, Text | Enclosure):
            text = part.text if isinstance(part, Text) else str(part)
            return [Text(text)] if text.strip() else []
        if isinstance(part, Media) and self._role == "user" and self._takes(part):
            return [part]
        # Reasoning is signed for its own provider, and would read as the model's speech if it were sent as text.
        if part != Opaque("reasoning"):
            self.lost.append(part)
        if isinstance(part, Reasoning) or part == Opaque("reasoning") or self._role in ("system", "tool"):
            return []
        return [Text(loss_marker(part))]

    def result(self, result: Result) -> Result:
        call = self._take_call(result)
        lines = [result.text]
        if result.failed and not self._codec.flags_failures:
            lines.insert(0, FAILED)
        media = []
        for part in result.media:
            if isinstance(part, Media) and self._codec.has_media_results and self._takes(part):
                media.append(part)
            else:
                self.lost.append(part)
                lines.append(loss_marker(part))
        failed = result.failed and self._codec.flags_failures
        return Result(call.id, "\n".join(filter(None, lines)), media=tuple(media), failed=failed, call=call)

    def _take_call(self, result: Result) -> Call:
        """The call that a result answers. One with no id of its own answers the first call of its name."""
        for call in self._unanswered:
            if call.id in (result.id, _portable(result.id)) or call.name == result.id:
                self._unanswered.remove(call)
                return call
        return result.call._replace(id=result.id)

    def _takes(self, media: Media) -> bool:
        if not re.fullmatch(self._codec.media_types, media.mime):
            return False
        if media.data:
            return True
        return bool(_PUBLIC_ADDRESS.match(media.url)) and self._codec.fetches(media)


def _call_id(call: Call, *, place: str) -> str:
    # A call that came with no id has its name in that place, which other calls share.
    if call.id in ("", call.name):
        return _hashed(f"{call.name} {place}")
    return _portable(call.id)


def _portable(call_id: str) -> str:
    return call_id if len(call_id) <= _LONGEST_ID else _hashed(call_id)


def _hashed(seed: str) -> str:
    return f"call_{hashlib.sha256(seed.encode()).hexdigest()[:16]}"


def describe_loss(part: Part) -> str:
    """What a part that could not cross was, with none of its content."""
    if isinstance(part, Media):
        return "an image" if part.mime == ANY_IMAGE else f"a file of type {part.mime or 'unknown'}"
    if isinstance(part, Opaque):
        return f"a block of type {part.kind}"
    return "reasoning"


def loss_marker(part: Media | Opaque) -> str:
    """What the model is told in place of a part that it cannot be sent."""
    label = part.name or getattr(part, "url", "")
    named = f" ({label})" if label else ""
    return f"[Here was {describe_loss(part)}{named}, which cannot be sent to this model.]"
