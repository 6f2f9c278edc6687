"""Writes a layout as one provider's request, and counts it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from assembler.errors import InputError
from assembler.items import SEPARATOR, Edit, Layout, Message, Said, Sent
from assembler.plain import duplicate
from assembler.providers.apis import dialect_for
from assembler.providers.billing import meter_for
from assembler.providers.dialect import Wire
from assembler.providers.history import prepare
from assembler.providers.tools import Toolset
from assembler.spec import Spec

_OUR_TURN = Message("user")


class Writer:
    """Requests for one spec. History messages come from `given`, the caller's own list, which is never changed."""

    def __init__(self, spec: Spec, given: Sequence[Any] = ()) -> None:
        self.spec, self.given = spec, given
        self.dialect, self.meter = dialect_for(spec), meter_for(spec.api, spec.model, spec.tokenizer)

    def wire(self, message: Message, edit: Edit | None = None) -> Wire:
        """A fresh copy of a history message."""
        wire: Wire
        if message.position is None:
            return self.dialect.close(None, message.closes)
        if message.as_given:
            wire = duplicate(self.given[message.position])
        else:
            wire, _, _ = prepare(self.dialect, self.given[message.position], message.id)
            self.dialect.set_ids(wire, message)
            if message.closes:
                self.dialect.close(wire, message.closes)
        if edit:
            self.dialect.edit(wire, edit)
        return wire

    def measure(self, message: Message, edit: Edit) -> int:
        return self.meter.message(self.wire(message, edit))

    def request(self, layout: Layout, tools: Toolset) -> tuple[Wire, int]:
        """The SDK's keyword arguments, and their size."""
        spec, dialect, system = self.spec, self.dialect, [layout.system]
        merges = spec.api == "openai-chat" and not spec.model.known
        wires: list[Wire] = []
        sizes: list[int | None] = []  # None: not yet counted
        opaque: list[Wire] = []
        ends = []  # for each turn, how many wire messages it leaves behind
        held: list[Sent] = []  # system messages, whose place depends on what follows them
        previous: Message | None = None

        def release(after: Message | None) -> None:
            """One that may not stand here joins the system text; or, if it is more than text, waits for a place."""
            for sent in held[:]:
                wire = self.wire(sent.message)
                if dialect.keeps_system(spec, wire, previous, after) or (sent.message.opaque and after is None):
                    wires.append(wire)
                    sizes.append(sent.tokens)
                    opaque.append(wire)
                elif sent.message.opaque:
                    continue
                else:
                    system.append(sent.message.text)
                held.remove(sent)

        for turn in layout.turns:
            if isinstance(turn, Said):
                message, wire, size = _OUR_TURN, dialect.say(turn.text), None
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

        for end in list(dict.fromkeys(ends[mark] for mark in layout.marks))[: max(0, dialect.markers - 1)]:
            any(dialect.mark(spec, wires[index]) for index in reversed(range(end)))
        request = dialect.request(spec, SEPARATOR.join(filter(None, system)), wires, tools.wire, opaque)
        sizes[:0] = [None] * (len(wires) - len(sizes))  # the system text may have become a message
        return request, self.meter.request(request, tools=tools.tokens, messages=sizes)

    def check_ending(self, turns: Sequence[Said | Sent], system: str) -> None:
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


def _view(turn: Said | Sent) -> Message:
    return _OUR_TURN if isinstance(turn, Said) else turn.message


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
