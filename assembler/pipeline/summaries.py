"""Model summaries: each rolls forward from the one before, and is stored under a hash of all that it stands for."""

from __future__ import annotations

import functools
import hashlib
import json
from collections.abc import Awaitable, Callable, Generator, Iterator, MutableMapping, Sequence
from typing import Any, NamedTuple

from assembler.errors import InputError
from assembler.items import Shed, Unit
from assembler.memo import MIB, Memo
from assembler.plain import mend
from assembler.providers.dialect import Wire
from assembler.providers.render import Writer
from assembler.shedding.editing import Editor
from assembler.shedding.excerpt import Focus, excerpt, pointer
from assembler.shedding.fold import Span, Step
from assembler.shedding.note import digest_of, within

Summarize = Callable[[str, list[Any], int], str | Awaitable[str]]
Question = tuple[str, list[Wire], int]  # the arguments of one call to the summariser

_FORMAT = "1"  # of the keys: a change would orphan what users have stored
_in_process: Memo[str] = Memo(32 * MIB)


class Summariser(NamedTuple):
    function: Summarize
    store: MutableMapping[str, str] | None

    def summary(
        self, step: Step, most: int, editor: Editor, writer: Writer, shed: list[Shed]
    ) -> Generator[Question, object, str]:
        """Yields what the function must be asked, and is sent what it returned or raised."""
        keys, running = [], hashlib.sha256(f"{_FORMAT} {most} {_name(self.function)}".encode())
        for span in step.spans:
            running.update(_fingerprint(span, writer))
            keys.append(running.hexdigest())
        known = ((done, text) for done in range(len(keys), 0, -1) if (text := self._stored(keys[done - 1])) is not None)
        done, text = next(known, (0, ""))
        if done == len(keys):
            return text

        count, units = editor.count, [unit for span in step.spans[done:] for unit in span.units]
        # A question is no larger than a request, and leaves room for its answer. So one step's span is one piece.
        room = max(min(writer.spec.trigger, writer.spec.window - most), 2 * most)
        for piece in _pieces(units, room - most if text else room, room - most, editor, writer):
            answer = yield text, piece, most
            if not isinstance(answer, str) or not answer.strip():
                what = f"raised {type(answer).__name__}" if isinstance(answer, Exception) else "returned no text"
                text, reason = digest_of(step, editor, most), f"the summariser {what}, so the digest stood in"
                shed.append(Shed("history", "summary", "repaired", reason, 0, count(text)))
                break
            if (text := within(answer := mend(answer), most, editor)) != answer:
                reason = f"the summary was over its allowance of {most:,} tokens"
                shed.append(Shed("history", "summary", "cut", reason, count(answer), count(text)))
        return self._stored(keys[-1], text) or ""

    def _stored(self, key: str, new: str | None = None) -> str | None:
        """The entry under a key. `new` goes in only if there is none: requests already sent have used that one."""
        if self.store is None:
            text = _in_process.get(key)
            return _in_process.put(key, new, 2 * len(new)) if text is None and new is not None else text
        try:
            if new is not None and key not in self.store:
                self.store[key] = new
            stored: object = self.store.get(key, new)
            return stored.decode() if isinstance(stored, bytes) else None if stored is None else str(stored)
        except Exception as error:
            raise InputError(f"`summaries` failed with {error!r}. Pass an open, writable mapping of text.") from error


def _name(function: Any) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    name = getattr(function, "__qualname__", type(function).__qualname__)
    line = f":{function.__code__.co_firstlineno}" if name.endswith("<lambda>") else ""  # all lambdas share a name
    return f"{getattr(function, '__module__', '')}.{name}{line}"


def _fingerprint(span: Span, writer: Writer) -> bytes:
    if not span.fingerprint:
        wires = [writer.wire(message) for unit in span.units for message in unit.messages]
        span.fingerprint = hashlib.sha256(json.dumps(wires, sort_keys=True, default=bytes.hex).encode()).digest()
    return span.fingerprint


def _pieces(units: Sequence[Unit], room: int, most: int, editor: Editor, writer: Writer) -> Iterator[list[Wire]]:
    """The units as the model saw them, none parted: a run of `room` tokens, then runs of `most`."""
    piece: list[Wire] = []
    for unit in units:
        kept = editor.keep(unit)
        sent, _ = editor.apply(kept, writer.measure)
        wires, tokens = [writer.wire(each.message, each.edit) for each in sent], sum(each.tokens for each in sent)
        if tokens > max(room, most):  # no run can hold it, so it goes as the text of a message
            text = "\n".join(f"{each.message.role}: {each.edited()}" for each in sent)
            text = excerpt(text, most * 9 // 10, editor.count, Focus((), 0.6, 0.4), pointer(unit.messages[0].id, False))
            wires, tokens = [writer.dialect.say(text)], most
        if piece and tokens > room:
            yield piece
            piece, room = [], most
        piece, room = piece + wires, room - tokens
    yield piece
