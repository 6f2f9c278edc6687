"""Writes a layout as one provider's request, and counts it."""

from __future__ import annotations

from collections.abc import Sequence

from assembler.errors import InputError
from assembler.providers.billing import meter_for
from assembler.providers.registry import codec_for
from assembler.values.layout import GeneratedTurn, Layout, PlannedMessage
from assembler.values.messages import Edit, Message, Wire
from assembler.values.plain import duplicate
from assembler.values.spec import Spec
from assembler.values.text import SEPARATOR
from assembler.values.tools import Toolset

_OUR_TURN = Message("user")


class RequestWriter:
    """Requests for one spec."""

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        self.codec, self.meter = codec_for(spec), meter_for(spec.api, spec.model, spec.tokenizer)

    def wire(self, message: Message, edit: Edit | None = None) -> Wire:
        """A fresh copy of a history message."""
        wire: Wire = duplicate(message.native)
        if edit:
            self.codec.edit(wire, edit)
        return wire

    def measure(self, message: Message, edit: Edit) -> int:
        return self.meter.message(self.wire(message, edit))

    def request(self, layout: Layout, tools: Toolset) -> tuple[Wire, int]:
        """The SDK's keyword arguments, and their size."""
        spec, codec, system = self.spec, self.codec, [layout.system]
        merges = spec.api == "openai-chat" and not spec.model.known
        wires: list[Wire] = []
        sizes: list[int | None] = []  # None: not yet counted
        opaque: list[Wire] = []
        ends = []  # for each turn, how many wire messages it leaves behind
        held: list[PlannedMessage] = []  # system messages, whose place depends on what follows them
        previous: Message | None = None

        def release(after: Message | None) -> None:
            """One that may not stand here joins the system text; or, if it is more than text, waits for a place."""
            for sent in held[:]:
                wire = self.wire(sent.message)
                if codec.keeps_system(spec, wire, previous, after) or (sent.message.opaque and after is None):
                    wires.append(wire)
                    sizes.append(sent.tokens)
                    opaque.append(wire)
                elif sent.message.opaque:
                    continue
                else:
                    system.append(sent.message.text)
                held.remove(sent)

        for turn in layout.turns:
            if isinstance(turn, GeneratedTurn):
                message, wire, size = _OUR_TURN, codec.say(turn.text), None
            elif turn.message.role == "system":
                held.append(turn)
                ends.append(len(wires))
                continue
            else:
                message = turn.message
                wire, size = self.wire(message, turn.edit), None if message.closes else turn.tokens
            if held:
                release(message)
            if merges and _made_adjacent(previous, message):
                wires[-1], sizes[-1] = _merged(wires[-1], wire), None
            else:
                wires.append(wire)
                sizes.append(size)
            if message.opaque:
                opaque.append(wire)
            previous = message
            ends.append(len(wires))
        release(None)

        for end in list(dict.fromkeys(ends[mark] for mark in layout.marks))[: max(0, codec.markers - 1)]:
            any(codec.mark(spec, wires[index]) for index in reversed(range(end)))
        request = codec.request(spec, SEPARATOR.join(filter(None, system)), wires, tools.wire, opaque)
        sizes[:0] = [None] * (len(wires) - len(sizes))  # the system text may have become a message
        return request, self.meter.request(request, tools=tools.tokens, messages=sizes)

    def check_ending(self, turns: Sequence[GeneratedTurn | PlannedMessage], system: str) -> None:
        """Refuse a request that gives the model nothing to answer."""
        name, api = self.spec.model.name, self.spec.api
        last = next((view for view in map(_view, reversed(turns)) if view.role != "system"), None)
        if last is None and (api != "openai-chat" or not (system or turns)):
            raise InputError(
                f"There is nothing for {name} to answer. Give it a task, or a history with a user message."
            )
        if last is None or last.role != "assistant" or last.paused:
            return
        if not self.spec.model.prefill:
            raise InputError(f"{last.id} ends the history with a reply, which {name} refuses. Add a user message.")
        if api == "anthropic" and last.text != last.text.rstrip():
            raise InputError(f"{last.id} is a prefill that ends in white space, which {name} refuses. Strip it.")


def _view(turn: GeneratedTurn | PlannedMessage) -> Message:
    return _OUR_TURN if isinstance(turn, GeneratedTurn) else turn.message


def _made_adjacent(first: Message | None, second: Message) -> bool:
    """Whether we put two user turns side by side, which many chat templates refuse."""
    if first is None or first.role != "user" or second.role != "user":
        return False
    return first.position is None or second.position != first.position + 1


def _merged(first: Wire, second: Wire) -> Wire:
    contents = [first["content"], second["content"]]
    if all(isinstance(content, str) for content in contents):
        return first | second | {"content": SEPARATOR.join(contents)}
    listed = ([{"type": "text", "text": content}] if isinstance(content, str) else content for content in contents)
    return first | second | {"content": [block for content in listed for block in content]}
