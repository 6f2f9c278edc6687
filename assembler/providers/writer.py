"""Writes a layout as one provider's request, and counts it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any, TypeVar

from assembler.errors import InputError
from assembler.providers.media import replace_attachments
from assembler.providers.meter import Meter
from assembler.providers.registry import codec_for, meter_for, provider_for
from assembler.providers.request import Body, choose_cache_marks
from assembler.providers.wire import as_blocks
from assembler.values.framing import quoted
from assembler.values.layout import EXAMPLES_END, HISTORY_PARTS, GeneratedTurn, Layout, PlannedMessage, Turn
from assembler.values.messages import Edit, Message, Part, Text, Wire
from assembler.values.plain import duplicate, with_texts
from assembler.values.spec import Spec
from assembler.values.text import SEPARATOR
from assembler.values.tools import Toolset

_GENERATED = Message("user")  # stands for any turn that the library writes
_RESULTS_READ = "[The tool results were received.]"

T = TypeVar("T")
Content = str | Sequence[Any]


class RequestWriter:
    """Writes and counts the requests of one spec."""

    def __init__(self, spec: Spec, meter: Meter | None = None) -> None:
        self.spec = spec
        self.codec = codec_for(spec)
        self.format = provider_for(spec.api).requests
        self._best_meter = meter or meter_for(spec.api, spec.model, spec.tokenizer)
        self.meter = self._best_meter.cautious

    def wire(self, message: Message, edit: Edit | None = None) -> Wire:
        """A fresh copy of a history message, with the edit made."""
        wire: Wire = duplicate(message.native)
        if edit:
            self.codec.edit(wire, edit)
            if edit.media_marker:
                replace_attachments(self.codec, wire, edit.media_marker)
            if edit.quoted:
                wire = with_texts(wire, quoted)
        return wire

    def measure(self, message: Message, edit: Edit) -> int:
        """The tokens of a history message after an edit."""
        return self.meter.message(self.wire(message, edit))

    def request(self, layout: Layout, tools: Toolset) -> tuple[Wire, int]:
        """The SDK's keyword arguments, and their tokens, with the margin for what is estimated."""
        draft = _WireMessages(self, layout)
        if self.format.cache_marker(self.spec):
            turn_ends = [draft.turn_ends[mark] for mark in layout.marks]
            for end in choose_cache_marks(turn_ends, max_cache_markers=self.format.max_cache_markers):
                self._mark_before(draft.wires, end)
        if self.format.roles_alternate:
            # The markers are already in place, so each stays at the end of its own turn.
            draft.join_neighbours()
        if self.spec.model.after_results is not None:
            draft.separate_results()

        system = SEPARATOR.join(filter(None, [*draft.system_texts, tools.notice]))
        body = Body(system=system, messages=draft.wires, tools=tools.wire, opaque=draft.opaque)
        request = self.format.write(self.spec, body)

        # The system text may have become a message at the front, which is not yet counted.
        added = len(body.messages) - len(draft.tokens)
        message_tokens = [None] * added + draft.tokens
        return request, self.meter.request(request, tools=tools.tokens, messages=message_tokens)

    def without_margin(self, layout: Layout, tools: Toolset, *, request: Wire, tokens: int) -> int:
        """The best estimate of a request, given its tokens with the margin."""
        for turn in layout.turns:
            if type(turn) is PlannedMessage and turn.message.estimated:
                return self._best_meter.request(request, tools=tools.tokens)
        return tokens

    def generated_tokens(self, layout: Layout) -> int:
        """The size of the turns that stand for shed history."""
        texts = [turn.text for turn in layout.turns if type(turn) is GeneratedTurn and turn.part in HISTORY_PARTS]
        return sum([self.meter.message(self.codec.say(text)) for text in texts])

    def check_ending(self, turns: Sequence[Turn], system: str) -> None:
        """Refuse a request that gives the model nothing to answer."""
        model = self.spec.model
        last = _last_spoken(turns)
        if last is None:
            if any(map(_needs_no_reply, turns)):
                raise InputError(
                    f"There is nothing for {model.name} to answer: examples and entries with `position: last` ask "
                    "for no reply. Give it a task without that key, or a history with a user message."
                )
            if self.format.answers_system_alone and (system or turns):
                return
            raise InputError(
                f"There is nothing for {model.name} to answer. Give it a task, or a history with a user message."
            )
        if last.role != "assistant" or last.paused:
            return
        if not model.prefill:
            raise InputError(
                f"{last.id} ends the history with a reply, which {model.name} refuses. Add a user message."
            )
        if not self.format.prefill_may_end_in_space and last.text != last.text.rstrip():
            raise InputError(f"{last.id} is a prefill that ends in white space, which {model.name} refuses. Strip it.")

    def _mark_before(self, wires: list[Wire], end: int) -> None:
        """Mark the last message before `end` that takes a marker."""
        for index in reversed(range(end)):
            if self.format.mark_cache(self.spec, wires[index]):
                return


class _WireMessages:
    """A layout's turns as wire messages, with each system message in a place where the API accepts it."""

    def __init__(self, writer: RequestWriter, layout: Layout) -> None:
        self.system_texts = [layout.system]
        self.wires: list[Wire] = []
        self.tokens: list[int | None] = []  # of each wire message, or None if it is not yet counted
        self.opaque: list[Wire] = []
        self.turn_ends: list[int] = []  # for each turn, how many wire messages there are once it is written

        self._writer = writer
        self._merges = writer.format.serves_chat_templates and must_alternate(writer.spec)
        self._waiting: list[PlannedMessage] = []  # system messages, whose place depends on what follows them
        self._previous: Message | None = None

        for turn in layout.turns:
            if isinstance(turn, GeneratedTurn):
                self._add_generated(turn)
            elif turn.message.role == "system":
                self._waiting.append(turn)
            else:
                self._add(turn.message, writer.wire(turn.message, turn.edit), tokens=turn.tokens)
            self.turn_ends.append(len(self.wires))
        self._place_system_messages(after=None)

    def join_neighbours(self) -> None:
        """Make one message of each run of messages that have the same role."""
        for index in reversed(range(1, len(self.wires))):
            if self.wires[index - 1]["role"] == self.wires[index]["role"]:
                self.wires[index - 1 : index + 1] = [_merged(self.wires[index - 1], self.wires[index])]
                self.tokens[index - 1 : index + 1] = [None]

    def separate_results(self) -> None:
        """Put a short reply between results and what the model refuses directly after them."""
        writer = self._writer
        for index in reversed(range(1, len(self.wires))):
            before, wire = self.wires[index - 1 : index + 1]
            reply = writer.codec.reply(_RESULTS_READ)
            wires = writer.format.apart_from_results(writer.spec.model, wire, before=before, reply=reply)
            if len(wires) > 1:
                self.wires[index : index + 1] = wires
                self.tokens[index : index + 1] = [None] * len(wires)

    def _add_generated(self, turn: GeneratedTurn) -> None:
        codec = self._writer.codec
        if turn.role == "assistant":
            self._add(Message("assistant"), codec.reply(turn.text), tokens=None)
        elif turn.files:
            self._add(_GENERATED, codec.encode(with_files(turn))[0], tokens=None)
        else:
            self._add(_GENERATED, codec.say(turn.text), tokens=None)

    def _add(self, message: Message, wire: Wire, *, tokens: int | None) -> None:
        if message.closes:
            # It holds results that we added, so it is counted afresh.
            tokens = None
        if self._waiting:
            self._place_system_messages(after=message)
        if self._merges and _made_adjacent(self._previous, message):
            self.wires[-1] = _merged(self.wires[-1], wire)
            self.tokens[-1] = None
        else:
            self.wires.append(wire)
            self.tokens.append(tokens)
        if message.opaque:
            self.opaque.append(wire)
        self._previous = message

    def _place_system_messages(self, *, after: Message | None) -> None:
        """One that may not stand here becomes a user turn, or else system text. If it is more than text, it waits."""
        writer = self._writer
        still_waiting = []
        for planned in self._waiting:
            message = planned.message
            wire = writer.wire(message)
            may_stand = writer.format.keeps_system(writer.spec, wire, before=self._previous, after=after)
            is_last_chance = message.opaque and after is None
            if may_stand or is_last_chance:
                self.wires.append(wire)
                self.tokens.append(planned.tokens)
                self.opaque.append(wire)
            elif message.opaque:
                still_waiting.append(planned)
            elif self._may_be_user_turn(message, after=after):
                # A change to the system text would miss the whole cache, and hide when the message was given.
                self.wires.append(writer.codec.say(f"<system>\n{message.text}\n</system>"))
                self.tokens.append(None)
            else:
                self.system_texts.append(message.text)
        self._waiting = still_waiting

    def _may_be_user_turn(self, message: Message, *, after: Message | None) -> bool:
        """Whether a system message came in mid-conversation, at a place where the user could have spoken."""
        before = self._previous
        if before is None or self._merges or not self._writer.spec.model.known:
            return False
        if (message.position or 0) < (before.position or 0):
            # It was moved here from before a compaction.
            return False
        is_prefill = before.role == "assistant" and after is None
        precedes_results = after is not None and bool(after.results)
        return not (before.paused or is_prefill or precedes_results)


def with_files(turn: GeneratedTurn) -> Message:
    """A turn of ours as a message, with its files."""
    parts: list[Part] = [Text(turn.text)]
    for name, media in turn.files:
        parts += [Text(f"[{name}]"), media]
    return Message("user", tuple(parts))


def _needs_no_reply(turn: Turn) -> bool:
    """Examples and state tell the model that they are not the user's words."""
    return isinstance(turn, GeneratedTurn) and (turn.part in ("example", "state") or turn == EXAMPLES_END)


def _last_spoken(turns: Sequence[Turn]) -> Message | None:
    """The last turn that is not a system message, and that could be answered."""
    for turn in reversed(turns):
        if _needs_no_reply(turn):
            continue
        if isinstance(turn, GeneratedTurn):
            return _GENERATED
        if turn.message.role != "system":
            return turn.message
    return None


def _made_adjacent(first: Message | None, second: Message) -> bool:
    """Whether we put two user turns side by side. Those that the caller gave side by side are left so."""
    if first is None or first.role != "user" or second.role != "user":
        return False
    return first.position is None or second.position != first.position + 1


def _merged(first: Wire, second: Wire) -> Wire:
    content = join_contents([first["content"], second["content"]])
    if not isinstance(content, str):
        content = as_blocks(content)
    return first | second | {"content": content}


def must_alternate(spec: Spec) -> bool:
    """Whether the model may refuse two user turns in a row. Every model that we know accepts them."""
    return not spec.model.known


def join_contents(contents: Iterable[Content]) -> str | list[Any]:
    """The texts and blocks of several turns, in order. If they are all texts, they become one string."""
    pieces: list[Any] = []
    for content in contents:
        if isinstance(content, str):
            pieces.append(content)
        else:
            pieces.extend(content)
    if all(isinstance(piece, str) for piece in pieces):
        return SEPARATOR.join(pieces)
    return pieces


def merge_user_turns(
    spec: Spec,
    messages: list[T],
    *,
    content_of: Callable[[T], Content | None],
    user_turn: Callable[[str | list[Any]], T],
) -> list[T]:
    """Messages of any type, with each run of user turns made into one if the model needs that.

    `content_of` gives the content of a user's message, and None for any other. `user_turn` makes a message from one
    text, or from a list of texts and blocks.
    """
    if not must_alternate(spec):
        return messages
    merged: list[T] = []
    for _, group in groupby(messages, key=lambda message: content_of(message) is None):
        run = list(group)
        contents = [content for content in map(content_of, run) if content is not None]
        if len(contents) > 1:
            merged.append(user_turn(join_contents(contents)))
        else:
            merged.extend(run)
    return merged
