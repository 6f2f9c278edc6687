"""Writes a layout as one provider's request, and counts it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from assembler.errors import InputError
from assembler.items import SEPARATOR, Edit, Layout, Message, Said, Sent
from assembler.plain import duplicate
from assembler.providers.apis import DIALECTS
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
        self.dialect, self.meter = DIALECTS[spec.api], meter_for(spec.api, spec.model, spec.tokenizer)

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
        spec, system, turns = self.spec, [layout.system], layout.turns
        wires: list[Wire] = []
        sizes: list[int | None] = []
        ends = []  # for each turn, how many wire messages it leaves behind
        previous: Message | None = None
        for index, turn in enumerate(turns):
            message = _view(turn)
            if message.role == "system" and not message.opaque and not self._stays(turns, index, previous):
                system.append(message.text)
            else:
                wire = self.dialect.say(turn.text) if isinstance(turn, Said) else self.wire(message, turn.edit)
                if not spec.model.known and spec.api == "openai-chat" and _made_adjacent(previous, message):
                    wires[-1], sizes[-1] = _merged(wires[-1], wire), None
                else:
                    wires.append(wire)
                    sizes.append(None if isinstance(turn, Said) or message.closes else turn.tokens)
                previous = previous if message.role == "system" else message
            ends.append(len(wires))

        for end in list(dict.fromkeys(ends[mark] for mark in layout.marks))[: max(0, self.dialect.markers - 1)]:
            any(self.dialect.mark(spec, wires[index]) for index in reversed(range(end)))
        request = self.dialect.request(spec, SEPARATOR.join(filter(None, system)), wires, tools.wire)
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
        if last is None or last.role != "assistant" or last.opaque:  # a paused turn is sent back as it is
            return
        if not self.spec.model.prefill:
            raise InputError(f"{last.id} ends the history with a reply, which {name} refuses. Add a user message.")
        if api == "anthropic" and last.text != last.text.rstrip():
            raise InputError(f"{last.id} is a prefill that ends in white space, which {name} refuses. Strip it.")

    def _stays(self, turns: Sequence[Said | Sent], index: int, before: Message | None) -> bool:
        after = next((view for view in map(_view, turns[index:]) if view.role != "system"), None)
        return self.dialect.keeps_system(self.spec, before, after)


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
