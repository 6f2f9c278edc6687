"""Groups messages into the units that are kept or shed together, and refuses a history whose pairs are broken."""

from __future__ import annotations

import functools
import hashlib
import re
from typing import NamedTuple

from assembler.errors import InputError
from assembler.providers.codec import NO_RESULT, Codec, Links
from assembler.providers.meter import Meter
from assembler.providers.wire import Malformed
from assembler.select.failures import EXIT_STATUS
from assembler.values.messages import Call, Message, Result, Unit, Wire
from assembler.values.plain import duplicate
from assembler.values.shed import Shed

_NAMES_ITSELF_OUTPUT = re.compile(r"\[\w[^\n]{0,300}\] Result:|<(?:tool|function)_(?:res\w+|output)\b")
_WRITTEN_CALL = re.compile(r"```|^\W{0,3}Action\b|</\w+>", re.MULTILINE | re.IGNORECASE)
_LOOKS_LIKE_OUTPUT = re.compile(
    r"<(?:returncode|output|stdout|result|observation)>"
    r"|\[?(?:observation|output|result|execution result)\b[^\n]{0,30}:",
    re.IGNORECASE,
)


class _Waiting(NamedTuple):
    """A call that has no result yet."""

    given_id: str  # as the caller wrote it
    call: Call  # as it is sent
    message_id: str


class _Referent(NamedTuple):
    """Something that a message may refer to many turns later, such as a call that runs in the background."""

    unit: int
    call: Call


class Grouper:
    """Takes messages one at a time, so that a longer history costs only its new messages."""

    def __init__(self, codec: Codec, meter: Meter, *, closes: bool, continues: bool) -> None:
        self.settled = 0  # how many units the server has already compacted
        self.repairs: list[Shed] = []
        self._codec = codec
        self._meter = meter
        self._closes = closes  # unanswered calls get a result that says so
        self._continues = continues  # the server holds the start of the conversation
        self._units: list[Unit] = []  # the last one is still open
        self._waiting: list[_Waiting] = []
        self._needs_next = False
        self._used_ids: set[str] = set()
        self._offers: dict[str, _Referent] = {}

    @property
    def waiting_calls(self) -> list[Call]:
        """The calls that have no result yet, with the ids that they were given."""
        return [waiting.call._replace(id=waiting.given_id) for waiting in self._waiting]

    def add(self, message: Message, wire: Wire) -> Message:
        """Add a message, and return it as it is kept. `wire` is its native form, whose ids may be changed."""
        links = self._codec.links(wire)
        if links.leads and any(unit.role != "system" for unit in self._units):
            raise Malformed("a signed compaction block must come first. Remove the messages that it summarises")
        index = self._unit_for(message)
        if self._offers:
            index = self._reaching_back(index, message, links)

        message = self._paired(message, wire)
        if links.paused:
            message = message._replace(paused=True)
        self._merge_from(index, message)

        if links.compacts:
            self.settled = index + 1
        else:
            self.settled = min(self.settled, index + 1)
        self._needs_next = links.needs_next
        if links.offers:
            self._record_offers(links, index, message)
        return message

    def result(self) -> tuple[tuple[Unit, ...], tuple[Shed, ...]]:
        """The units and the repairs, as if the history ended here."""
        last, repairs = self._closed_last_unit()
        return (*self._units[:-1], *last), (*self.repairs, *repairs)

    def record_repair(self, message_id: str, reason: str, tokens: int) -> None:
        """Note that a message was changed so that its API would take it."""
        repair = Shed(
            tier="history",
            id=message_id,
            action="repaired",
            reason=reason,
            tokens_before=tokens,
            tokens_after=tokens,
            code="invalid",
        )
        self.repairs.append(repair)

    def _unit_for(self, message: Message) -> int:
        """The index of the message's unit. If that is a new one, the open unit is closed first."""
        if not self._continues_unit(message):
            last, repairs = self._closed_last_unit()
            self._units[-1:] = last
            self.repairs += repairs
            self._waiting = []
            return len(self._units)
        if self._units:
            return len(self._units) - 1
        if self._continues:
            self.settled = 1  # The history opens with results, whose calls the server holds.
        return 0

    def _continues_unit(self, message: Message) -> bool:
        is_answer = message.role == "tool" or bool(message.results)
        if not self._units:
            return is_answer
        last = self._units[-1].messages[-1]
        if is_answer:
            # No words of the user's may come between a round's results.
            interrupted = self._codec.groups_results and last.role == "user" and bool(self._waiting)
            return not interrupted
        if message.role != "assistant":
            return False
        if self._codec.splits_replies:
            return last.role == "assistant" or bool(self._waiting)
        # A reply may be recorded in pieces. Whole replies side by side stay apart, so that each can be shed.
        if not self._codec.groups_results or last.role != "assistant":
            return False
        return bool(self._waiting) or (last.reasoning is not None and not last.text)

    def _reaching_back(self, index: int, message: Message, links: Links) -> int:
        """The earliest unit that the message refers to. A late result ties together everything since its call."""
        waiting_ids = {waiting.given_id for waiting in self._waiting}
        result_ids = [result.id for result in message.results]
        for key in (*links.refers, *result_ids):
            if key in self._offers and key not in waiting_ids:
                index = min(index, self._offers[key].unit)
        return index

    def _merge_from(self, index: int, message: Message) -> None:
        """Make one unit of the message and all the units from `index` on."""
        if index < len(self._units) - 1:
            self._offers = {key: _Referent(min(offer.unit, index), offer.call) for key, offer in self._offers.items()}
        unit = functools.reduce(_joined, [*self._units[index:], _unit_of(message)])
        if unit.role == "user" and index and _is_output(message, after=self._units[index - 1]):
            unit = unit._replace(is_output=True)
        self._units[index:] = [unit]

    def _record_offers(self, links: Links, index: int, message: Message) -> None:
        calls = {result.id: result.call for result in message.results}
        for waiting in self._waiting:
            calls[waiting.given_id] = waiting.call
        for key in links.offers:
            self._offers[key] = _Referent(index, calls.get(key, Call(key, "", "")))
        self._waiting = [waiting for waiting in self._waiting if waiting.given_id not in links.offers]

    def _paired(self, given: Message, wire: Wire) -> Message:
        """The message with each result tied to its call, and with ids that the API accepts."""
        message = given
        kinds = set(map(type, message.parts))
        if Result in kinds:
            message = self._with_answered_calls(message)
        if Call in kinds:
            message = self._with_valid_ids(message)
        if message.repaired and _ids(message) != _ids(given):
            self._codec.set_ids(wire, message)
            message = message._replace(tokens=self._meter.message(wire))
        return message

    def _with_answered_calls(self, message: Message) -> Message:
        results = []
        repaired = message.repaired
        for result in message.results:
            call = self._take_call(message, result)
            result_id = result.id
            if self._codec.call_id is not None and call.id != result.id:
                result_id = call.id
                repaired = True
            results.append(result._replace(call=call, id=result_id))
        answered = message.with_parts(Result, results)
        if repaired:
            return answered._replace(repaired=True)
        return answered

    def _take_call(self, message: Message, result: Result) -> Call:
        """Pair by position, because real runs reuse ids: a result answers the first call that still waits for it."""
        for index, (given_id, call, _) in enumerate(self._waiting):
            by_name = call.name == result.call.name and call.name in (given_id, result.id)
            if given_id == result.id or by_name:
                del self._waiting[index]
                return call
        if self._codec.pairs_by_order and self._waiting and result.id == result.call.name:
            return self._waiting.pop(0).call
        if result.id in self._offers:
            return self._offers[result.id].call
        if self._continues and len(self._units) <= self.settled:
            return Call(result.id, "", "")
        raise InputError(
            f"{message.id} holds a result (number {message.results.index(result) + 1}), but no such call is waiting. "
            "Put the message with that call directly before its results, or remove the result."
        )

    def _with_valid_ids(self, message: Message) -> Message:
        pattern = self._codec.call_id
        calls = []
        for slot, given in enumerate(message.calls):
            call = given
            if pattern is not None:
                if given.id in self._used_ids or not pattern.fullmatch(given.id):
                    seed = f"{given.id} {message.position} {slot}".encode()
                    call = given._replace(id=self._codec.new_call_id(hashlib.sha256(seed).hexdigest()))
                    reason = "the API refuses a reused or malformed call id, so the call and its result got a new one"
                    self.record_repair(message.id, reason, message.tokens)
                self._used_ids.add(call.id)
            self._waiting.append(_Waiting(given.id, call, message.id))
            calls.append(call)
        if pattern is None or calls == message.calls:
            return message
        return message.with_parts(Call, calls)._replace(repaired=True)

    def _closed_last_unit(self) -> tuple[list[Unit], list[Shed]]:
        """The open unit, if there is one, with results for its unanswered calls where the spec allows that."""
        if self._needs_next:
            raise InputError(
                f"{self._units[-1].messages[-1].id} is reasoning without the item that it led to. "
                "Add the call or message that followed it, or remove it."
            )
        if not self._waiting:
            return self._units[-1:], []
        if not self._closes:
            raise self._unanswered_error(self._waiting[0])

        messages = list(self._units[-1].messages)
        repairs = []
        for waiting in self._waiting:
            if not (self._codec.groups_results and messages[-1].results):
                messages.append(Message("tool", id=f"{waiting.message_id}.result"))
            messages[-1], repair = self._with_missing_result(messages[-1], waiting)
            repairs.append(repair)
        return [functools.reduce(_joined, map(_unit_of, messages))], repairs

    def _with_missing_result(self, message: Message, waiting: _Waiting) -> tuple[Message, Shed]:
        call = waiting.call
        try:
            tokens = self._meter.message(self._codec.close(None, [call]))
        except Malformed as error:
            raise InputError(f"{waiting.message_id} is a call with no result, and {error}.") from None
        closed = message._replace(
            parts=(*message.parts, Result(call.id, NO_RESULT, editable=False, call=call)),
            native=self._codec.close(duplicate(message.native), [call]),
            closes=(*message.closes, call),
            tokens=message.tokens + tokens,
            repaired=True,
        )
        repair = Shed(
            tier="history",
            id=waiting.message_id,
            action="repaired",
            reason=f"its call to {call.name} had no result, so one was added that says so",
            tokens_before=0,
            tokens_after=tokens,
            code="unanswered",
        )
        return closed, repair

    def _unanswered_error(self, waiting: _Waiting) -> InputError:
        caller = next(message for message in self._units[-1].messages if message.id == waiting.message_id)
        number = caller.calls.index(waiting.call) + 1
        place = "directly after it"
        if self._codec.groups_results:
            place = "in the next message, with all the others"
        return InputError(
            f"{caller.id} makes a call (number {number}), and that call has no result. Add the result {place}. "
            "For interrupted runs, set `unanswered: close` in the history tier."
        )


def _is_output(message: Message, *, after: Unit) -> bool:
    """Some agents write each call as text, or never answer it, and get its output back as a user's message."""
    if after.role != "assistant":
        return False
    text = message.text
    if _NAMES_ITSELF_OUTPUT.match(text):
        return True
    has_call = bool(after.messages[-1].closes or _WRITTEN_CALL.search(after.messages[-1].text))
    return has_call and bool(_LOOKS_LIKE_OUTPUT.match(text) or EXIT_STATUS.search(text[:100]))


def _ids(message: Message) -> list[str]:
    return [part.id for part in message.calls + message.results]


def _joined(first: Unit, second: Unit) -> Unit:
    """It reads no message again, so a round of many parallel calls is cheap to build up."""
    return Unit(
        role=first.role,
        messages=first.messages + second.messages,
        tokens=first.tokens + second.tokens,
        has_user=first.has_user or second.has_user,
        pinned=first.pinned or second.pinned,
        compact=second.compact or first.compact,
        moves={},
        reports={},
        has_attachments=first.has_attachments or second.has_attachments,
    )


def _unit_of(message: Message) -> Unit:
    return Unit(
        role=message.role,
        messages=(message,),
        tokens=message.tokens,
        has_user=message.role == "user",
        pinned=message.pinned,
        compact=message.compact,
        moves={},
        reports={},
        has_attachments=bool(message.attachments),
    )
