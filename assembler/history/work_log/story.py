"""A history as moves in their order: how each ranks among the others, and which would mislead without another."""

from __future__ import annotations

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence

from assembler.history.work_log.call_kinds import tool_use_of
from assembler.history.work_log.exchanges import Exchange, with_exchanges
from assembler.history.work_log.moves import Move, MoveKind
from assembler.history.work_log.speech import Speech, delivered_report, remark_of, reply_of, request_of, users_own_words
from assembler.history.work_log.tool_uses import ToolUse
from assembler.values.messages import Call, Message, Result, Unit

_AGE = 0.25  # ranks, each time that the moves since double
_CROWDING = 0.25  # the same, for the like moves since
_REPEATED = 4  # ranks, for a call that a later one repeats with the same result
_IN_HAND = 8  # moves at the end, which show what was being done
_IN_HAND_GAIN = 1.5  # ranks
_QUESTION_AND_CHOICE = 2  # sentences; a reply of which the user picks out more is a plan for the work
_TEMPLATE_USES = 3
_WITHDRAWN_WITHIN = 40  # moves
_REPORTED = 2  # ranks, for the routine of a turn that has ended on a report of it
_ROUTINE = (MoveKind.CHANGE, MoveKind.RUN, MoveKind.REMARK, MoveKind.INTENTION, MoveKind.READ)
_CHANGES = (MoveKind.CHANGE, MoveKind.NEW_FILE)
_STATEMENTS = (MoveKind.REPLY, MoveKind.DISCUSSION, MoveKind.FINDING, MoveKind.REMARK)


_CODE_BLOCK = re.compile(r"```(\w*)[ \t]*\n(.*?)\n?```\s*\Z", re.DOTALL)
_TAGGED_CALL = re.compile(r"<(\w+)>\s*(<.*>)\s*</\1>\s*\Z", re.DOTALL)
_TAGGED_ARGUMENT = re.compile(r"<(\w+)>(.*?)</\1>", re.DOTALL)
_RESULT_HEADING = re.compile(r"\A\[\w+[^\n]*\] Result:\s*")


class Story:
    """All the moves of a history up to a step. A move is named by its index."""

    def __init__(self, moves: Sequence[Move], staying: Collection[Move] = ()) -> None:
        """Those that are `staying` are in the request, and are here to show what came before and after."""
        self.moves = moves
        self.staying = {index for index, move in enumerate(moves) if move in staying}
        self.tool_uses = {index: move for index, move in enumerate(moves) if isinstance(move, ToolUse)}
        self.kinds = [move.kind for move in moves]
        self.needs: dict[int, list[int]] = defaultdict(list)
        self.runs: dict[tuple[str, str], list[int]] = defaultdict(list)  # the calls that do the same, in order
        self.series: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._find_templates()
        self._link_turns()
        self._link_calls()
        self._link_withdrawals()
        self.ages = self._ages()

    def _find_templates(self) -> None:
        """A long message that keeps coming in the user's role is a client's, and does not end the agent's turn."""
        alike = defaultdict(list)
        for index, move in enumerate(self.moves):
            if isinstance(move, Speech) and move.template:
                alike[move.template].append(index)
        for indexes in alike.values():
            if len(indexes) < _TEMPLATE_USES:
                continue
            for index in indexes:
                self.kinds[index] = MoveKind.NOTICE
                if self.kinds[index - 1] is MoveKind.REPLY:
                    self.kinds[index - 1] = MoveKind.FINDING
            # It may be a person's after all, who pastes the same rules each time.
            self.kinds[indexes[-1]] = MoveKind.FINDING

    def _link_turns(self) -> None:
        """A demand never stands without the reply to it, or a short answer without what it answers."""
        request = None
        indexes = {move: index for index, move in enumerate(self.moves)}
        for index, move in enumerate(self.moves):
            if isinstance(move, Exchange):
                self.needs[index] += [indexes[sequel] for sequel in move.sequels]
            if index and _answers(move, self.moves[index - 1]):
                self.needs[index].append(index - 1)
            if not isinstance(move, Speech):
                continue
            if self.kinds[index] is MoveKind.REQUEST:
                request = index
            elif self.kinds[index] is MoveKind.REPLY and request is not None:
                self.needs[request].append(index)
                self.needs[index].append(request)
                if request == index - 1 and len(move.first) <= _QUESTION_AND_CHOICE:
                    self.kinds[index] = MoveKind.DISCUSSION
                request = None

    def _link_calls(self) -> None:
        """A change comes with the words that explain it, and a failure with how the same call went last."""
        remark = None
        for index, move in enumerate(self.moves):
            if isinstance(move, ToolUse):
                self.runs[move.repeats].append(index)
                self.series[move.series].append(index)
                is_explained = remark is not None and self.moves[remark].position == move.position
                if remark is not None and is_explained and move.kind in _CHANGES:
                    self.needs[index].append(remark)
            else:
                remark = index
        for runs in self.runs.values():
            for index in runs[:-1]:
                if self.kinds[index] is not MoveKind.READ:
                    self.needs[index].append(runs[-1])

    def _link_withdrawals(self) -> None:
        withdrawal = len(self.moves) + _WITHDRAWN_WITHIN
        for index in reversed(range(len(self.moves))):
            if self.kinds[index] is MoveKind.WITHDRAWAL:
                withdrawal = index
            elif self.kinds[index] in _STATEMENTS and withdrawal - index <= _WITHDRAWN_WITHIN:
                self.needs[index].append(withdrawal)

    def _ages(self) -> list[float]:
        """What each move's age adds to the rank of its forms. A much-used tool ages faster than a rare one."""
        ages = [0.0] * len(self.moves)
        later: Counter[tuple[MoveKind, str]] = Counter()
        later_results = set()
        is_reported = False
        for index in reversed(range(len(self.moves))):
            move = self.moves[index]
            like = self.kinds[index], move.like
            ages[index] = _AGE * math.log2(len(self.moves) - index) + _CROWDING * math.log2(1 + later[like])
            if not is_reported and len(self.moves) - index <= _IN_HAND:
                ages[index] -= _IN_HAND_GAIN
            if self.kinds[index] in (MoveKind.REPLY, MoveKind.REQUEST):
                is_reported = self.kinds[index] is MoveKind.REPLY
            elif is_reported and self.kinds[index] in _ROUTINE:
                ages[index] += _REPORTED
            if isinstance(move, ToolUse):
                if (move.repeats, move.result.text) in later_results:
                    ages[index] += _REPEATED
                later_results.add((move.repeats, move.result.text))
            later[like] += 1
        return ages

    def stands_alone(self, index: int) -> bool:
        """Whether a move is worth an entry for its own sake. An intention is, only while its work is in hand."""
        if self.kinds[index] is MoveKind.INTENTION:
            return len(self.moves) - index <= 3 * _IN_HAND
        return self.kinds[index] not in (MoveKind.LIST, MoveKind.NOTICE)

    def with_needs(self, index: int) -> set[int]:
        """A move, and the others without which it would mislead."""
        wanted = {index, *self.needs.get(index, ())}
        for other in list(wanted):
            # A chain of questions and answers could lead through a whole history, so only a withdrawal is followed.
            wanted.update([later for later in self.needs.get(other, ()) if self.kinds[later] is MoveKind.WITHDRAWAL])
        return wanted


def _answers(move: Move, previous: Move) -> bool:
    """Whether a move of the user's picks from what the one before it offered."""
    if isinstance(move, Exchange) and isinstance(previous, Exchange):
        return move.chooses
    offer = previous.reply if isinstance(previous, Exchange) else previous
    is_users = move.kind is MoveKind.REQUEST or isinstance(move, Exchange)
    return is_users and isinstance(offer, Speech) and offer.kind is MoveKind.REPLY and bool(offer.first)


def story_of(units: Sequence[Unit], *, shed: Sequence[Unit], read_only: Mapping[str, bool]) -> Story:
    """The story of some units, of which only those that are `shed` may be quoted."""
    gone = {id(unit) for unit in shed}
    moves: list[Move] = []
    staying: set[Move] = set()
    for place, unit in enumerate(units):
        found = _moves_of(units, place, read_only)
        moves += found
        if id(unit) not in gone:
            staying.update(found)
    return Story(with_exchanges(moves, staying), staying)


def _moves_of(units: Sequence[Unit], place: int, read_only: Mapping[str, bool]) -> tuple[Move, ...]:
    """The moves of the unit at a place, which keeps them. `read_only` has what tools say of themselves."""
    unit = units[place]
    following = units[place + 1] if place + 1 < len(units) else None
    hints = [read_only.get(call.name) for message in unit.messages for call in message.calls] if read_only else []
    key = following is None, *hints
    if key not in unit.moves:
        unit.moves[key] = tuple(_read(unit, following, read_only))
    moves: tuple[Move, ...] = unit.moves[key]
    return moves


def _read(unit: Unit, following: Unit | None, read_only: Mapping[str, bool]) -> Iterator[Move]:
    if unit.is_output or unit.role == "system":
        return
    replies = [message for message in unit.messages if message.role == "assistant"]
    text = "\n".join(filter(None, [message.text for message in replies]))
    results = [result for message in unit.messages for result in message.results]
    if following and following.is_output:
        text, results = _with_output(text, results, following.messages[0])

    actions = [tool_use_of(result, unit.position, read_only=read_only.get(result.call.name)) for result in results]
    if text.strip() and actions:
        explains_change = any(action.kind in _CHANGES for action in actions)
        yield remark_of(replies[0], text, explains_change=explains_change)
    elif text.strip():
        answer = users_own_words(following.messages[0].text) if following and following.role == "user" else ""
        yield reply_of(replies[0], text, answer=answer)
    yield from actions
    for message in unit.messages:
        if message.role != "user":
            continue
        report = delivered_report(message.text)
        if report:
            yield tool_use_of(Result("", report, call=Call("", "subagent", "")), unit.position, read_only=False)
        request = request_of(message)
        if request:
            yield request


def _with_output(text: str, results: list[Result], output: Message) -> tuple[str, list[Result]]:
    """A reply's words and its call, where the result came back as a user's message."""
    returned = _RESULT_HEADING.sub("", output.text)
    if results:
        return text, [Result("", returned, call=results[0].call), *results[1:]]

    block = _CODE_BLOCK.match(text, max(0, text.rfind("```", 0, text.rfind("```"))))
    if block:
        return text[: block.start()], [Result("", returned, call=Call("", block[1] or "command", block[2]))]
    tagged = _TAGGED_CALL.search(text) if text.rstrip().endswith(">") else None
    if tagged:
        arguments = json.dumps(dict(_TAGGED_ARGUMENT.findall(tagged[2])))
        return text[: tagged.start()], [Result("", returned, call=Call("", tagged[1], arguments))]
    words, _, action = text.strip().rpartition("ToolUse:")
    return words or text, [Result("", returned, call=Call("", "action", action if words else ""))]
