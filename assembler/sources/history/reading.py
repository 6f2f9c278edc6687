"""Reads the caller's history, and remembers it, so that a later turn costs only what is new."""

from __future__ import annotations

import math
import re
import sys
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from assembler.caches import Cache
from assembler.errors import InputError
from assembler.providers.billing import Meter
from assembler.providers.codec import Codec, Malformed
from assembler.providers.registry import codec_for, written_for
from assembler.sources.history.snapshots import snapshot
from assembler.sources.history.units import Grouper
from assembler.values.messages import Result, Unit, Wire
from assembler.values.plain import duplicate, plain
from assembler.values.shed import Shed
from assembler.values.spec import HistoryRules, Spec

_MESSAGE_BYTES = 2000  # a message's snapshot, view and place in a fold, apart from its text
_LOOK_BACK = 100  # how many messages may be new, before we stop looking for the rest


class History(NamedTuple):
    settled: tuple[Unit, ...] = ()  # what the server compacted or holds, up to the unit that says so
    units: tuple[Unit, ...] = ()
    repairs: tuple[Shed, ...] = ()
    tokens: int = 0
    lapsed: int = 0  # of those, the reasoning of finished turns, which the server may not bill
    instructions: frozenset[str] = frozenset()  # the texts of its system messages
    folds: dict[Any, Any] | None = None

    @property
    def checkpoints(self) -> Mapping[Hashable, Any]:
        """What the planner left on an earlier turn, of this history or of a prefix of it."""
        return dict(self.folds or {})

    def save_checkpoints(self, checkpoints: Mapping[Hashable, Any], size: int) -> None:
        """Replace the checkpoints for the next turn. `size` is the bytes that they hold beside the history's own."""
        if self.folds is not None:
            self.folds.clear()
            self.folds.update(checkpoints)


class _Conversation:
    def __init__(self, grouper: Grouper) -> None:
        self.grouper = grouper
        self.seen: list[Any] = []
        self.instructions: frozenset[str] = frozenset()
        self.folds: dict[Any, Any] = {}
        self.tokens = self.bytes = self.lapsing = self.lapsed = 0


_conversations: Cache[_Conversation] = Cache()


def read_history(spec: Spec, rules: HistoryRules, meter: Meter, given: Any) -> History:
    if isinstance(given, str) and spec.api == "openai-responses":
        given = [{"role": "user", "content": given}]
    if not isinstance(given, list | tuple):
        raise InputError(f"Input {rules.input!r} is a {type(given).__name__}. Pass the history as a list of messages.")
    if not given:
        return History()
    given = list(given)
    continues = bool(spec.request.get("previous_response_id") or spec.request.get("conversation"))
    settings = (meter, rules.input, rules.pin, rules.unanswered, continues, _clue(given[0]))

    def key(length: int) -> tuple[Any, ...]:
        return settings, length, _clue(given[length // 2]), _clue(given[length - 1])

    for length in range(len(given), max(0, len(given) - _LOOK_BACK), -1):
        # The key only finds a candidate. Comparing it in full is what makes an edit in place safe.
        if (known := _conversations.take(key(length))) and _same(known.seen, given[:length]):
            break
    else:
        known = _Conversation(Grouper(codec_for(spec), meter, rules.unanswered == "close", continues))

    for position in range(len(known.seen), len(given)):
        try:
            _add(known, given[position], f"{rules.input}[{position}]", rules)
        except Malformed as error:
            raise InputError(f"{rules.input}[{position}] is not valid for the {spec.api} API: {error}.") from None
    units, repairs = known.grouper.result()
    settled = known.grouper.settled
    sizes = known.tokens, known.lapsed
    history = History(units[:settled], units[settled:], repairs, *sizes, known.instructions, known.folds)
    _conversations.put(key(len(given)), known, known.bytes)
    return history


def prepare(codec: Codec, given: Any, where: str) -> tuple[Wire, bool, list[str]]:
    """Our own copy of a message, fit to send; whether it was pinned; and what had to be repaired."""
    mended: list[str] = []
    wire = plain(given, where, mended)
    if not isinstance(wire, dict):
        raise Malformed(f"it is a {type(given).__name__}. Pass a dict, or the SDK's own message object")
    if (api := written_for(wire)) not in (None, codec.api):
        raise Malformed(f"it is in the {api} format. Convert the history, or set `api: {api}` in the spec")
    pinned = bool(wire.pop("pin", False))
    repairs = [codec.tidy(wire), "it held lone surrogates, which UTF-8 cannot carry" if mended else None]
    return wire, pinned, [repair for repair in repairs if repair]


def _add(known: _Conversation, given: Any, name: str, rules: HistoryRules) -> None:
    grouper = known.grouper
    codec, meter = grouper.codec, grouper.meter
    wire, pinned, repairs = prepare(codec, given, name)
    position, view, tokens = len(known.seen), codec.read(wire), meter.message(wire)
    known.seen.append(snapshot(given))
    if view is None:
        grouper.repairs.append(Shed("history", name, "dropped", "it was empty, which the API refuses", tokens, 0))
        return
    grouper.repairs += [Shed("history", name, "repaired", repair, tokens, tokens) for repair in repairs]

    results, reasoning_tokens = [], 0
    for slot, result in enumerate(view.results):
        size, media = meter.count(result.text), 0
        if result.media and result.editable:
            codec.set_result(bare := duplicate(wire), slot, result.text, keep_media=False)
            media = tokens - meter.message(bare)
        results.append(result._replace(tokens=size, media_tokens=media))
    if view.reasoning is not None:
        codec.drop_reasoning(bare := duplicate(wire))
        reasoning_tokens = 0 if bare == wire else max(1, tokens - meter.message(bare))
    # Patterns never see tool results, or any web page could pin itself.
    pinned = pinned or view.pinned or any(re.search(pattern, view.text) for pattern in rules.pin if view.text)
    role, text = view.role, view.text
    message = view.with_parts(Result, results)._replace(
        native=wire,
        id=name,
        position=position,
        tokens=tokens,
        reasoning_tokens=reasoning_tokens,
        pinned=pinned,
        repaired=bool(repairs) or known.seen[-1] != wire,
    )
    grouper.add(message, wire)

    if role == "system":
        known.instructions |= {text.strip()}
    elif role == "assistant":
        known.lapsing += math.ceil(meter.lapsing(wire))
    elif role == "user":
        known.lapsed = known.lapsing
    known.tokens += tokens
    known.bytes += _MESSAGE_BYTES + _bytes(wire)


def _same(seen: list[Any], given: list[Any]) -> bool:
    try:
        return seen == given
    except ValueError:  # an array, which will not say whether it is equal
        return False


def _clue(value: Any, depth: int = 6) -> int:
    """A cheap hash of the texts in a message. Python keeps a string's hash, so each is read only once."""
    if type(value) is not list:
        value = (value if type(value) is dict else getattr(value, "__dict__", {})).values()
    clue = 0
    for child in value:
        clue ^= hash(child) if type(child) is str else _clue(child, depth - 1) if child is not None and depth else 0
    return clue


def _bytes(value: Any) -> int:
    if isinstance(value, dict | list):
        return sum(map(_bytes, value.values() if isinstance(value, dict) else value))
    return sys.getsizeof(value)
