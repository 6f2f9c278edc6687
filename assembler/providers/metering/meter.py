"""What every API's meter shares: a request costs its frame, its tools and the sum of its messages."""

from __future__ import annotations

import copy
import json
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from assembler.caches import cached_property
from assembler.providers.metering import media
from assembler.providers.metering.usage import Usage
from assembler.providers.options import sent_body
from assembler.providers.request import RequestFormat
from assembler.providers.wire import listed, user_turn
from assembler.tokens import Counter, Model
from assembler.values.messages import Wire

Fees = Mapping[str, float]
"""The tokens that a provider adds around the text, by what they are added for."""

# Keys stay in the order given, as the model reads them.
spaced = json.JSONEncoder(ensure_ascii=False, default=repr).encode
compact = json.JSONEncoder(ensure_ascii=False, default=repr, separators=(",", ":")).encode

_ESTIMATE_MARGIN = 0.25
_ENCODED_FILE = re.compile(r"(?:data:[^,]{,100},)?[A-Za-z0-9+/_-]{1000,}={,2}")


class Seal(NamedTuple):
    """How the length of encrypted reasoning tells the tokens in it."""

    envelope_characters: int
    tokens_per_character: float


class Meter(ABC):
    """Counts tokens in one API's format."""

    requests: ClassVar[type[RequestFormat]]  # It says where a request keeps its parts.
    framings: ClassVar[tuple[str, ...]]  # The prompt formats behind this API. The last serves for any other model.
    fees_file: ClassVar[Path]  # It holds the fees that were fitted to recorded bills, by framing.
    guessed_fees: ClassVar[Mapping[str, Fees]] = {}  # These serve the framings that no bills were recorded for.
    seal: ClassVar[Seal]

    def __init__(self, model: Model, count: Counter, *, fees: Fees, exact: bool) -> None:
        self.model = model
        self.count = count
        self.fees = fees
        self.exact = exact
        self.margin = 0.0  # the share that is added to each part that can only be estimated
        self.loadable: Mapping[str, float] = {}  # what it costs for a message to load a tool by its name

    def with_tools(self, tools: list[Wire]) -> Meter:
        """The meter for a request that declares these tools, where a message's size depends on them."""
        return self

    @cached_property
    def cautious(self) -> Meter:
        """The meter to fit a request by. An inexact tokenizer has a margin on the whole request, so it gets no more."""
        if not self.exact:
            return self
        meter = copy.copy(self)
        meter.margin = _ESTIMATE_MARGIN
        return meter

    @classmethod
    def for_model(cls, model: Model, count: Counter, *, exact: bool) -> Meter:
        """The meter of a model, with the fees that ship with the library."""
        fitted = json.loads(cls.fees_file.read_bytes())
        return cls(model, count, fees=cls.fees_for(model, fitted), exact=exact)

    @classmethod
    def layers(cls, model: Model) -> list[str]:
        """The framings whose fees add up to a model's: its prompt format, then its variant of that."""
        base = model.framing.partition("/")[0]
        if base not in cls.framings:
            return [cls.framings[-1]]
        if base == model.framing:
            return [base]
        return [base, model.framing]

    @classmethod
    def fees_for(cls, model: Model, fitted: Mapping[str, Fees]) -> Fees:
        """A model's fees, given those of each framing. A fee that is not listed is 0."""
        by_framing = {**cls.guessed_fees, **fitted}
        fees: dict[str, float] = defaultdict(float)
        for layer in cls.layers(model):
            for name, tokens in by_framing.get(layer, {}).items():
                fees[name] += tokens
        return fees

    @staticmethod
    @abstractmethod
    def read_usage(reply: object) -> Usage | None:
        """The usage in a response, or in its usage alone. It is None if that is not in this API's shape."""

    def message(self, message: Wire) -> int:
        """The size of one message."""
        return round(self._message(message))

    def tools(self, tools: list[Wire]) -> int:
        """The size of a list of tools, with what the provider says to introduce them."""
        if not tools:
            return 0
        return round(self._tools(tools))

    def user_message(self, text: str) -> Wire:
        """The message that a bare string in a request's history stands for."""
        return user_turn(text)

    def hides_estimate(self, reply: Wire) -> bool:
        """Whether a reply may hold something to estimate that none of its parts shows, such as a signature."""
        return True

    def lapsing(self, message: Wire) -> float:
        """The reasoning in a message that the server stops billing once the user speaks again."""
        return 0

    def request(self, request: Wire, *, tools: int | None = None, messages: Sequence[int | None] | None = None) -> int:
        """The size of a whole request. Sizes that the caller already knows are not counted again."""
        body = self._body(request)
        history = listed(body.get(self.requests.history_key))
        meter = self
        if tools is None:
            declared = self._declared_tools(body)
            tools = self.tools(declared)
            meter = self.with_tools(declared)
        history = [self.user_message(entry) if type(entry) is str else entry for entry in history]
        known = messages or [None] * len(history)
        sizes = [meter.message(entry) if size is None else size for entry, size in zip(history, known, strict=True)]

        start = self._first_read(history)
        history = history[start:]
        adjustment = self._frame(body, history) - self._lapsed(body, history)
        return tools + sum(sizes[start:]) + round(adjustment)

    @abstractmethod
    def _message(self, message: Wire) -> float: ...

    @abstractmethod
    def _tools(self, tools: list[Wire]) -> float: ...

    @abstractmethod
    def _frame(self, body: Wire, history: list[Wire]) -> float:
        """The system text, the settings, and whatever depends on where a message stands."""

    def _body(self, request: Wire) -> Wire:
        """What an SDK sends, given its arguments."""
        return sent_body(request)

    def _declared_tools(self, body: Wire) -> list[Wire]:
        return listed(body.get(self.requests.tools_key) or None)

    def _lapsed(self, body: Wire, history: list[Wire]) -> float:
        """The reasoning before the user's latest message, which is sent but not billed."""
        for index in reversed(range(len(history))):
            if self._user_speaks(history[index]):
                return sum(map(self.lapsing, history[:index]))
        return 0

    def _user_speaks(self, message: Wire) -> bool:
        return message.get("role") == "user"

    def _first_read(self, history: list[Wire]) -> int:
        """Where the model starts to read, since the server skips what it has compacted."""
        return 0

    def _text(self, value: Any) -> int:
        if value is None:
            return 0
        if type(value) is str:
            return self.count(value)
        return self.count(spaced(value))

    def _estimate(self, tokens: float) -> float:
        """Every figure that is not a count or a published formula passes through here."""
        return tokens * (1 + self.margin)

    def _image(self, data: Any, detail: Any = None) -> float:
        tokens = media.image(self.model, data, detail)
        if self.margin and not media.image_is_exact(self.model, data, detail):
            return self._estimate(tokens)
        return tokens

    def _pdf(self, data: Any) -> float:
        size = media.document(data, self.count)
        return self._estimate(size.pages * self.fees["page"] + size.text_tokens)

    def _unknown(self, value: Any) -> float:
        if type(value) is str:  # A bare string among blocks is text.
            return self._as_json(value)
        return self._estimate(self._as_json(value))

    def _as_json(self, value: Any) -> float:
        """Anything that has no rule of its own counts as its JSON, except that an encoded file counts as a file."""
        if type(value) is dict:
            return 2 + sum([2 + self.count(key) + self._as_json(child) for key, child in value.items()])
        if type(value) is list:
            return 2 + sum([1 + self._as_json(child) for child in value])
        if type(value) is bytes or (type(value) is str and _ENCODED_FILE.fullmatch(value)):
            return media.unlabelled(self.model, value, self.count)
        return self._text(value)

    def _sealed(self, data: Any) -> float:
        """Encrypted reasoning, which the provider opens and bills as text. Its length tells how much."""
        if not isinstance(data, str | bytes):
            return 0
        return self._estimate(max(0, len(data) - self.seal.envelope_characters) * self.seal.tokens_per_character)
