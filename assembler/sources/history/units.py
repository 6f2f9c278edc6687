"""Groups messages into the units that are kept or shed together, and refuses a history whose pairs are broken."""

from __future__ import annotations

import hashlib
from itertools import chain

from assembler.errors import InputError
from assembler.providers.billing import Meter
from assembler.providers.codec import NO_RESULT, Codec, Links, Malformed
from assembler.values.messages import Call, Message, Result, Unit, Wire
from assembler.values.plain import duplicate
from assembler.values.shed import Shed


class Grouper:
    """Takes messages one at a time, so that a longer history costs only its new messages."""

    def __init__(self, codec: Codec, meter: Meter, closes: bool, continues: bool) -> None:
        self.codec, self.meter = codec, meter
        self.closes = closes  # unanswered calls get a result that says so
        self.continues = continues  # the server holds the start of the conversation
        self.units: list[Unit] = []  # the last one is still open
        self.settled = 0  # how many units the server has already compacted
        self.repairs: list[Shed] = []
        self._waiting: list[tuple[str, Call, str]] = []  # the id as given, the call as sent, and its message's id
        self._needs_next = False
        self._ids: set[str] = set()
        self._offers: dict[str, tuple[int, Call]] = {}

    def add(self, message: Message, wire: Wire) -> None:
        """`wire` is a tidy copy of the message, which may be changed."""
        links = self.codec.links(wire)
        if links.leads and any(unit.role != "system" for unit in self.units):
            raise Malformed("a signed compaction block must come first. Remove the messages that it summarises")
        start = len(self.units) - 1 if self._continues_unit(message) else len(self.units)
        if start == len(self.units):
            self.units[-1:], repairs = self._finished()
            self.repairs += repairs
            self._waiting = []
        elif start < 0:
            start, self.settled = 0, 1 if self.continues else 0

        # A late result ties together everything since its call.
        refers = links.refers + tuple(result.id for result in message.results)
        for key in refers:
            if key in self._offers and not any(key == given for given, _, _ in self._waiting):
                start = min(start, self._offers[key][0])
        given = message
        if message.results:
            message = self._paired(message, tuple(self._answer(message, result) for result in message.results))
        if message.calls:
            message = self._with_calls(message)
        if message.repaired and _ids(message) != _ids(given):
            self.codec.set_ids(wire, message)
            message = message._replace(tokens=self.meter.message(wire))
        if links.paused:
            message = message._replace(paused=True)

        if start < len(self.units) - 1:
            self._offers = {key: (min(at, start), call) for key, (at, call) in self._offers.items()}
        earlier = tuple(chain.from_iterable(unit.messages for unit in self.units[start:]))
        self.units[start:] = [_unit((*earlier, message))]
        self.settled = start + 1 if links.compacts else min(self.settled, start + 1)
        self._needs_next = links.needs_next
        if links.offers:
            self._offer(links, start, message)

    def result(self) -> tuple[tuple[Unit, ...], tuple[Shed, ...]]:
        """The units and the repairs, as if the history ended here."""
        last, repairs = self._finished()
        return (*self.units[:-1], *last), (*self.repairs, *repairs)

    def _continues_unit(self, message: Message) -> bool:
        last = self.units[-1].messages[-1] if self.units else None
        if message.results or message.role == "tool":  # no words of the user's may come between a round's results
            return not (last and self.codec.groups_results and last.role == "user" and self._waiting)
        if last is None or message.role != "assistant":
            return False
        if self.codec.splits_replies:
            return last.role == "assistant" or bool(self._waiting)
        # A reply that was recorded in pieces. Whole replies side by side stay apart, so that each can be shed.
        unfinished = bool(self._waiting) or (last.reasoning is not None and not last.text)
        return self.codec.groups_results and last.role == "assistant" and unfinished

    def _offer(self, links: Links, unit: int, message: Message) -> None:
        calls = {result.id: result.call for result in message.results}
        calls |= {given: call for given, call, _ in self._waiting}
        self._offers |= {key: (unit, calls.get(key, Call(key, "", ""))) for key in links.offers}
        self._waiting = [entry for entry in self._waiting if entry[0] not in links.offers]

    def _answer(self, message: Message, result: Result) -> Call:
        """Pair by position, because real runs reuse ids: a result answers the first call that still waits for it."""
        for index, (given, call, _) in enumerate(self._waiting):
            by_name = call.name == result.call.name and call.name in (given, result.id)
            if given == result.id or by_name:
                del self._waiting[index]
                return call
        if self.codec.pairs_by_order and self._waiting and result.id == result.call.name:
            return self._waiting.pop(0)[1]
        if result.id in self._offers:
            return self._offers[result.id][1]
        if self.continues and len(self.units) <= self.settled:
            return Call(result.id, "", "")
        raise InputError(
            f"{message.id} holds a result (number {message.results.index(result) + 1}), but no such call is waiting. "
            "Put the message with that call directly before its results, or remove the result."
        )

    def _paired(self, message: Message, calls: tuple[Call, ...]) -> Message:
        renames = self.codec.call_id is not None
        pairs = tuple(zip(message.results, calls, strict=True))
        results = tuple(result._replace(call=call, id=call.id if renames else result.id) for result, call in pairs)
        same = not renames or all(result.id == call.id for result, call in pairs)
        return message.with_parts(Result, list(results))._replace(repaired=message.repaired or not same)

    def _with_calls(self, message: Message) -> Message:
        calls: list[Call] = []
        for given in message.calls:
            call, pattern = given, self.codec.call_id
            if pattern and (given.id in self._ids or not pattern.fullmatch(given.id)):
                name = f"{given.id} {message.position} {len(calls)}".encode()
                call = given._replace(id=f"call_{hashlib.sha256(name).hexdigest()[:16]}")
                reason = "the API refuses a reused or malformed call id, so the call and its result got a new one"
                self.repairs.append(Shed("history", message.id, "repaired", reason, message.tokens, message.tokens))
            if pattern:
                self._ids.add(call.id)
            self._waiting.append((given.id, call, message.id))
            calls.append(call)
        return message if calls == message.calls else message.with_parts(Call, calls)._replace(repaired=True)

    def _finished(self) -> tuple[list[Unit], list[Shed]]:
        """The open unit, with results for its unanswered calls where the spec allows that."""
        if self._needs_next:
            raise InputError(
                f"{self.units[-1].messages[-1].id} is reasoning without the item that it led to. "
                "Add the call or message that followed it, or remove it."
            )
        if not self._waiting:
            return self.units[-1:], []
        if not self.closes:
            _, call, where = self._waiting[0]
            caller = next(message for message in self.units[-1].messages if message.id == where)
            number = caller.calls.index(call) + 1
            place = "in the next message, with all the others" if self.codec.groups_results else "directly after it"
            raise InputError(
                f"{where} makes a call (number {number}), and that call has no result. Add the result {place}. "
                "For interrupted runs, set `unanswered: close` in the history tier."
            )
        messages, repairs = list(self.units[-1].messages), []
        for _, call, where in self._waiting:
            if not (self.codec.groups_results and messages[-1].results):
                messages.append(Message("tool", id=f"{where}.result"))
            try:
                last, tokens = messages[-1], self.meter.message(self.codec.close(None, [call]))
            except Malformed as error:
                raise InputError(f"{where} is a call with no result, and {error}.") from None
            messages[-1] = last._replace(
                parts=(*last.parts, Result(call.id, NO_RESULT, editable=False, call=call)),
                native=self.codec.close(duplicate(last.native), [call]),
                closes=(*last.closes, call),
                tokens=last.tokens + tokens,
                repaired=True,
            )
            reason = f"its call to {call.name} had no result, so one was added that says so"
            repairs.append(Shed("history", where, "repaired", reason, 0, tokens))
        return [_unit(tuple(messages))], repairs


def _ids(message: Message) -> list[str]:
    return [part.id for part in message.calls + message.results]


def _unit(messages: tuple[Message, ...]) -> Unit:
    tokens, asks, pinned = 0, False, False
    for message in messages:
        tokens += message.tokens
        asks |= message.role == "user"
        pinned |= message.pinned
    return Unit(messages[0].role, messages, tokens, asks, pinned)
