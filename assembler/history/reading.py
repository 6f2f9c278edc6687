"""Reads the caller's history: each message is copied, decoded, counted and put in its unit."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from assembler.caches import footprint
from assembler.errors import InputError
from assembler.history.conversations import NO_CHECKPOINTS, Checkpoints, ConversationCache
from assembler.history.sizes import message_size
from assembler.history.units import Grouper
from assembler.providers import codec_for, prepare, provider_for
from assembler.providers.codec import Codec
from assembler.providers.conversion import convert, describe_loss, is_one_turn
from assembler.providers.intake import Foreign, Prepared, prepare_native
from assembler.providers.media import attachments_of, replace_attachments, results_apart
from assembler.providers.meter import Meter
from assembler.providers.registry import detect, meter_for
from assembler.providers.wire import Malformed
from assembler.tokens import Model
from assembler.values.messages import Edit, Media, Message, Opaque, Part, Reasoning, Result, Unit, Wire
from assembler.values.plain import duplicate
from assembler.values.shed import Cause, Shed
from assembler.values.spec import HistoryRules, Spec

_LONGEST_QUESTION = 4000  # characters from the end of a user message, which is where a long one makes its request


class History(NamedTuple):
    """The caller's history as units. A unit that is closed stays the same object from turn to turn."""

    settled: tuple[Unit, ...] = ()  # what the server compacted or holds, up to the unit that says so
    units: tuple[Unit, ...] = ()
    repairs: tuple[Shed, ...] = ()
    tokens: int = 0
    lapsed: int = 0  # of those, the reasoning of finished turns, which the server may not bill
    instructions: frozenset[str] = frozenset()  # the texts of its system messages
    has_attachments: bool = False
    checkpoints: Checkpoints = NO_CHECKPOINTS  # what the planner left on an earlier turn, of this history or a prefix
    on_save: Callable[[Checkpoints, int], None] | None = None

    def save_checkpoints(self, checkpoints: Checkpoints, size: int) -> None:
        """Replace the checkpoints for the next turn. `size` is the bytes that they hold beside the history's own."""
        if self.on_save is not None:
            self.on_save(checkpoints, size)


_histories: ConversationCache[History] = ConversationCache()


def read_history(spec: Spec, rules: HistoryRules, meter: Meter, given: Any) -> History:
    """Read the value of the history input. Raises InputError for a history that the API would refuse."""
    codec = codec_for(spec)
    given = codec.as_messages(given)
    if not isinstance(given, list | tuple):
        raise InputError(f"Input {rules.input!r} is a {type(given).__name__}. Pass the history as a list of messages.")
    if not given:
        return History()

    continues = provider_for(spec.api).requests.continues(spec)
    reading = _histories.read(
        given,
        states=list(given),
        settings=(meter, rules.input, rules.pin, rules.unanswered, continues),
        new_reader=lambda: _HistoryReader(codec, meter, rules, continues=continues),
    )
    return reading.result._replace(checkpoints=reading.checkpoints, on_save=reading.save_checkpoints)


def read_units(given: Any, model: Model) -> tuple[Unit, ...]:
    """Read a history that will not be sent, in its own format. It may start or end in the middle of a call."""
    if not isinstance(given, list | tuple):
        raise InputError(f"`messages` is a {type(given).__name__}. Pass the history as a list of messages.")
    providers = (detect(message) for message in given if isinstance(message, dict))
    provider = next(filter(None, providers), provider_for(model.api))
    meter = meter_for(provider.name, model, model.tokenizer)
    rules = HistoryRules("messages", cap=0, unanswered="close")
    reader = _HistoryReader(provider.codec, meter, rules, continues=True)
    reader.extend(given, given, 0)
    history = reader.result()
    return history.settled + history.units


class _HistoryReader:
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
        self._lapsing = 0  # the reasoning so far that lapses when the user speaks
        self._lapsed = 0
        self._has_attachments = False
        self._held: Message | None = None
        self.is_resumable = True

    def extend(self, messages: Sequence[Any], seen: Sequence[Any], start: int) -> int:
        known_repairs = len(self._grouper.repairs)
        size = 0
        name = self._input
        try:
            for position in range(start, len(messages)):
                name = f"{self._input}[{position}]"
                prepared = prepare(self._codec, messages[position], name)
                if isinstance(prepared, Foreign):
                    size += footprint(seen[position]) + self._hold(prepared.message, name=name, position=position)
                    continue
                if self._held:
                    size += self._add_held()
                size += self._add(prepared, seen=seen[position], name=name, position=position)
            last_role = self._held and self._held.role
            size += self._add_held()
        except Malformed as error:
            raise InputError(f"{name} is not valid for the {self._codec.api} API: {error}.") from None
        # The next message may be one more piece of a turn that has now been written.
        self.is_resumable = not last_role or (last_role != "assistant" and not self._grouper.waiting_calls)
        return size + footprint(*self._grouper.repairs[known_repairs:])

    def result(self) -> History:
        units, repairs = self._grouper.result()
        settled = self._grouper.settled
        return History(
            settled=units[:settled],
            units=units[settled:],
            repairs=repairs,
            tokens=self._tokens,
            lapsed=self._lapsed,
            instructions=self._instructions,
            has_attachments=self._has_attachments,
        )

    def _hold(self, message: Message | None, *, name: str, position: int) -> int:
        """Keep a message of another format until its turn is whole. Returns the bytes of the turn that it ends."""
        if message is None:
            self._grouper.repairs.append(_dropped_as_empty(name, tokens=0))
            return 0
        held = self._held
        if held and is_one_turn(held, message, self._codec):
            self._held = held._replace(role=message.role, parts=held.parts + message.parts).flagged(message.flags)
            return 0
        size = self._add_held()
        self._held = message._replace(id=name, position=position)
        return size

    def _add_held(self) -> int:
        held = self._held
        if held is None:
            return 0
        self._held = None
        position = held.position or 0
        wires, lost = convert(held, self._codec, waiting=self._grouper.waiting_calls, position=position)
        for part in lost:
            cause = Cause("unconvertible", f"it held {describe_loss(part)}, which cannot be converted for this API")
            tokens = self._meter.count(part.text) if isinstance(part, Reasoning) else 0
            self._grouper.repairs.append(cause.record("history", held.id, "cleared", before=tokens, after=0))
        size = 0
        for number, wire in enumerate(wires, start=1):
            name = held.id if number == 1 else f"{held.id}.{number}"
            prepared = prepare_native(self._codec, wire, name)._replace(flags=held.flags)
            size += self._add(prepared, seen=None, name=name, position=position)
        return size

    def _add(self, prepared: Prepared, *, seen: Any, name: str, position: int) -> int:
        """Read one message, and return the bytes that are kept of it."""
        wire, flags, repairs = prepared
        decoded = self._codec.decode(wire)
        tokens = self._meter.message(wire)
        if decoded is None:
            self._grouper.repairs.append(_dropped_as_empty(name, tokens))
            return footprint(seen)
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
            repaired=bool(repairs) or seen != wire,
            estimated=self._is_estimated(decoded, wire, tokens),
        )
        if has_media:
            message = self._with_media_sizes(message, wire)
        message = self._grouper.add(message, wire)

        size = message_size(message, seen)
        self._tokens += tokens
        if message.role == "system":
            instruction = message.text.strip()
            self._instructions |= {instruction}
            size += footprint(instruction)
        elif message.role == "assistant":
            self._lapsing += math.ceil(self._meter.turn_reasoning(wire))
        elif message.role == "user":
            self._lapsed = self._lapsing
            self._question = message.text[-_LONGEST_QUESTION:] or self._question
            size += sys.getsizeof(self._question)
        return size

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
