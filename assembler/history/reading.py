"""Reads the caller's history: each message is copied, decoded, counted and put in its unit."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from assembler.errors import InputError
from assembler.history.frameworks import FrameworkHistory, encode_turn
from assembler.history.units import Grouper
from assembler.providers import prepare, provider_for
from assembler.providers.codec import Codec
from assembler.providers.conversion import convert, describe_loss, is_one_turn
from assembler.providers.intake import Foreign, Prepared, prepare_native
from assembler.providers.media import attachments_of, replace_attachments, results_apart
from assembler.providers.meter import Meter
from assembler.providers.registry import detect, meter_for
from assembler.providers.wire import Malformed
from assembler.tokens import Model
from assembler.values.messages import Edit, Media, Message, Opaque, Origin, Part, Reasoning, Result, Unit, Wire
from assembler.values.plain import duplicate
from assembler.values.shed import Cause, Shed
from assembler.values.spec import HistoryRules

Checkpoints = Mapping[Hashable, Any]
"""What the planner leaves for the next turn, so that it too can go on from where it stopped."""

_LONGEST_QUESTION = 4000  # characters from the end of a user message, which is where a long one makes its request


class History(NamedTuple):
    """The caller's history as units. A unit that is closed stays the same object from turn to turn."""

    settled: tuple[Unit, ...] = ()  # what the server compacted or holds, up to the unit that says so
    units: tuple[Unit, ...] = ()
    repairs: tuple[Shed, ...] = ()
    tokens: int = 0
    unbilled: int = 0  # of those, the reasoning of finished turns, which the server may not bill
    media_bytes: int = 0
    instructions: frozenset[str] = frozenset()  # the texts of its system messages
    has_attachments: bool = False
    checkpoints: Checkpoints = MappingProxyType({})  # from an earlier turn, of this history or a prefix
    on_save: Callable[[Checkpoints, int], None] | None = None

    def save_checkpoints(self, checkpoints: Checkpoints, size: int) -> None:
        """Replace the checkpoints for the next turn. `size` is the bytes that they hold beside the history's own."""
        if self.on_save is not None:
            self.on_save(checkpoints, size)


def read_units(given: Any, model: Model) -> tuple[Unit, ...]:
    """Read a history that will not be sent, in its own format. It may start or end in the middle of a call."""
    if not isinstance(given, list | tuple):
        raise InputError(f"`messages` is a {type(given).__name__}. Pass the history as a list of messages.")
    providers = (detect(message) for message in given if isinstance(message, dict))
    provider = next(filter(None, providers), provider_for(model.api))
    meter = meter_for(provider.name, model, model.tokenizer)
    rules = HistoryRules("messages", cap=0, unanswered="close")
    reader = HistoryReader(provider.codec, meter, rules, continues=True)
    reader.extend(given, 0)
    history = reader.result()
    return history.settled + history.units


class HistoryReader:
    """Reads one conversation. It is cached, so it keeps nothing of the spec but what is in the cache's key."""

    def __init__(self, codec: Codec, meter: Meter, rules: HistoryRules, *, continues: bool) -> None:
        self._codec = codec
        self._best_meter = meter
        self._meter = meter.cautious
        self._input = rules.input
        self._pin_patterns = rules.pin
        self._grouper = Grouper(codec, self._meter, closes=rules.unanswered == "close", continues=continues)
        self._instructions: frozenset[str] = frozenset()
        self._question = ""
        self._tokens = 0
        self._media_bytes = 0
        self._reasoning_so_far = 0  # the tokens that the server may stop billing once the user speaks
        self._unbilled = 0
        self._position = 0  # of the message that is being read
        self._has_attachments = False
        self._held: Message | None = None
        self.is_resumable = True  # false if more messages could change how the last ones were read

    def extend(self, messages: Sequence[Any], start: int) -> None:
        """Read the messages from `start` on."""
        try:
            if not isinstance(messages, FrameworkHistory):
                self._read_given(messages, start)
            elif type(messages.codec) is type(self._codec):
                self._read_native_items(messages, start)
            else:
                self._read_described(messages, start)
        except Malformed as error:
            name = self._name(self._position)
            raise InputError(f"{name} is not valid for the {self._codec.api} API: {error}.") from None

    def result(self) -> History:
        """What has been read so far, as a value that reading more will not change."""
        units, repairs = self._grouper.result()
        settled = self._grouper.settled
        return History(
            settled=units[:settled],
            units=units[settled:],
            repairs=repairs,
            tokens=self._tokens,
            unbilled=self._unbilled,
            media_bytes=self._media_bytes,
            instructions=self._instructions,
            has_attachments=self._has_attachments,
        )

    def _name(self, position: int) -> str:
        return f"{self._input}[{position}]"

    def _read_given(self, messages: Sequence[Any], start: int) -> None:
        """Read messages in any format. Those of another API are converted."""
        for position in range(start, len(messages)):
            self._position = position
            name = self._name(position)
            prepared = prepare(self._codec, messages[position], name)
            if isinstance(prepared, Foreign):
                self._hold(prepared.message, name=name, position=position)
            else:
                self._add_held()
                self._add(prepared, name=name, position=position)
        last = self._held
        self._add_held()
        self.is_resumable = last is None or self._is_whole(last)

    def _read_native_items(self, items: FrameworkHistory, start: int) -> None:
        """Read a framework's messages that are in our API's format already, and so are counted exactly as they are."""
        for position in range(start, len(items)):
            self._position = position
            name = self._name(position)
            prepared = prepare_native(self._codec, items[position], name)
            self._add(prepared, name=name, position=position, is_changed=prepared.wire != items[position])

    def _read_described(self, history: FrameworkHistory, start: int) -> None:
        """Read a framework's objects. A position counts the API's messages, of which a turn may make several."""
        for turn in history.turns(self._codec, start=start):
            wires = encode_turn(turn, self._codec)
            for wire in wires:
                name = self._name(self._position)
                prepared = prepare_native(self._codec, wire, name)
                if wire is wires[-1]:
                    prepared = prepared._replace(flags=turn.flags)
                is_changed = any(prepared.flags) or prepared.wire != wire
                self._add(prepared, name=name, position=self._position, is_changed=is_changed, origins=turn.origins)
                self._position += 1
            self.is_resumable = not history.joins(turn.role, self._codec) or self._is_whole(turn)

    def _is_whole(self, last: Message) -> bool:
        """Whether the next message is sure to start a new turn, and not to be one more piece of the last."""
        return last.role != "assistant" and not self._grouper.waiting_calls

    def _hold(self, message: Message | None, *, name: str, position: int) -> None:
        """Keep a message of another format until its turn is whole."""
        held = self._held
        if message is None:
            self._grouper.repairs.append(_dropped_as_empty(name, tokens=0))
        elif held and is_one_turn(held, message, self._codec):
            self._held = held._replace(role=message.role, parts=held.parts + message.parts).flagged(message.flags)
        else:
            self._add_held()
            self._held = message._replace(id=name, position=position)

    def _add_held(self) -> None:
        held = self._held
        if held is None:
            return
        self._held = None
        position = held.position or 0
        wires, lost = convert(held, self._codec, waiting=self._grouper.waiting_calls, position=position)
        for part in lost:
            cause = Cause("unconvertible", f"it held {describe_loss(part)}, which cannot be converted for this API")
            tokens = self._meter.count(part.text) if isinstance(part, Reasoning) else 0
            self._grouper.repairs.append(cause.record("history", held.id, "cleared", before=tokens, after=0))
        for number, wire in enumerate(wires, start=1):
            name = held.id if number == 1 else f"{held.id}.{number}"
            prepared = prepare_native(self._codec, wire, name)._replace(flags=held.flags)
            self._add(prepared, name=name, position=position)

    def _add(
        self,
        prepared: Prepared,
        *,
        name: str,
        position: int,
        is_changed: bool = False,
        origins: tuple[Origin, ...] = (),
    ) -> None:
        """Decode and count one message. `is_changed` tells an adapter that it cannot send the original."""
        wire, flags, repairs = prepared
        decoded = self._codec.decode(wire)
        tokens = self._meter.message(wire)
        if decoded is None:
            self._grouper.repairs.append(_dropped_as_empty(name, tokens))
            return
        for reason in repairs:
            self._grouper.record_repair(name, reason, tokens)

        parts, has_media = self._with_result_sizes(decoded.parts)
        message = decoded._replace(
            parts=parts,
            native=wire,
            id=name,
            position=position,
            tokens=tokens,
            reasoning_tokens=self._reasoning_tokens(decoded, wire, tokens),
            pinned=flags.pinned or decoded.pinned or self._matches_pin(decoded),
            compact=flags.compact,
            repaired=bool(repairs) or is_changed,
            origins=origins,
            estimated=self._is_estimated(decoded, wire, tokens),
        )
        if has_media:
            message = self._with_media_sizes(message, wire)
        message = self._grouper.add(message, wire)

        self._tokens += tokens
        for attachment in message.attachments:
            self._media_bytes += attachment.size
        if message.role == "system":
            self._instructions |= {message.text.strip()}
        elif message.role == "assistant":
            self._reasoning_so_far += math.ceil(self._meter.turn_reasoning(wire))
        elif message.role == "user":
            self._unbilled = self._reasoning_so_far
            self._question = message.text[-_LONGEST_QUESTION:] or self._question

    def _with_result_sizes(self, parts: tuple[Part, ...]) -> tuple[tuple[Part, ...], bool]:
        """The parts with the text of each result counted, and whether any part holds more than text."""
        sized: list[Part] = []
        has_media = False
        for part in parts:
            if type(part) is Result:
                part = part._replace(question=self._question, tokens=self._meter.count(part.text))
                if part.media:
                    has_media = True
            elif type(part) is Media or type(part) is Opaque:
                has_media = True
            sized.append(part)
        return tuple(sized), has_media

    def _with_media_sizes(self, message: Message, wire: Wire) -> Message:
        results = message.results
        if results:
            # Each result is counted alone, or many parallel ones would take quadratic time.
            for slot, alone in enumerate(results_apart(self._codec, wire)):
                result = results[slot]
                if result.media and result.editable:
                    without_media = duplicate(alone)
                    self._codec.edit(without_media, Edit(cleared=((0, result.text),)))
                    tokens = message.tokens if alone is wire else self._meter.message(alone)
                    results[slot] = result._replace(media_tokens=tokens - self._meter.message(without_media))

        attachments = attachments_of(message, wire, self._meter.count)
        media_tokens = 0
        if any(attachment.removable and attachment.slot is None for attachment in attachments):
            without_media = duplicate(wire)
            replace_attachments(self._codec, without_media, "…")
            media_tokens = message.tokens - self._meter.message(without_media)
        if attachments:
            self._has_attachments = True
        return message.with_parts(Result, results)._replace(attachments=attachments, media_tokens=media_tokens)

    def _is_estimated(self, message: Message, wire: Wire, tokens: int) -> bool:
        if not self._meter.margin:
            return False
        if message.role == "assistant":
            may_be = message.opaque or self._meter.hides_estimate(wire)
        else:
            may_be = message.opaque or any(result.attached for result in message.results)
        return may_be and self._best_meter.message(wire) != tokens

    def _reasoning_tokens(self, message: Message, wire: Wire, tokens: int) -> int:
        """What clearing the message's reasoning would save."""
        if message.reasoning is None:
            return 0
        without_reasoning = duplicate(wire)
        self._codec.drop_reasoning(without_reasoning)
        if without_reasoning == wire:
            return 0
        return max(1, tokens - self._meter.message(without_reasoning))

    def _matches_pin(self, message: Message) -> bool:
        """Patterns see only the author's words. If they saw tool results, any web page could pin itself."""
        if not self._pin_patterns:
            return False
        text = message.text
        return bool(text) and any(re.search(pattern, text) for pattern in self._pin_patterns)


def _dropped_as_empty(name: str, tokens: int) -> Shed:
    return Shed(
        tier="history",
        id=name,
        action="dropped",
        reason="it was empty, which the API refuses",
        tokens_before=tokens,
        tokens_after=0,
        code="empty",
    )
