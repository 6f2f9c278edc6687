"""What every API's meter shares: it counts a request before it is sent, and reads the usage that comes back.

A request costs its frame, its tools and the sum of its messages.
"""

from __future__ import annotations

import copy
import json
import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from assembler.caches import cached_property
from assembler.errors import InputError
from assembler.providers import media
from assembler.providers.request import RequestFormat, sent_body
from assembler.providers.wire import listed, mapping, spaced, user_turn
from assembler.tokens import Counter, Model
from assembler.values.messages import Wire

Fees = Mapping[str, float]
"""The tokens that a provider adds around the text, by what they are added for."""


SEARCH_TOOL_TOKENS = 500  # This is Anthropic's figure for its tool search. OpenAI publishes none.
_ESTIMATE_MARGIN = 0.25
_ENCODED_FILE = re.compile(r"(?:data:[^,]{,100},)?[A-Za-z0-9+/_-]{1000,}={,2}")


@dataclass(frozen=True, slots=True)
class Usage:
    """The size of a prompt, and how much of it was read from the cache and written to it."""

    prompt: int
    cached: int = 0
    written: int = 0


def lookup(source: object, *names: str) -> Any:
    """The first of these keys or attributes that is set, or None."""
    for name in names:
        value = source.get(name) if isinstance(source, Mapping) else getattr(source, name, None)
        if value is not None:
            return value
    return None


def figure(source: object, *names: str) -> int:
    """The number of tokens under the first of these names that is set, or 0."""
    value = lookup(source, *names)
    if value is None:
        return 0
    if isinstance(value, bool) or not isinstance(value, int) or value < 0:
        raise InputError(
            f"A usage figure ({type(value).__name__}) must be a whole number of tokens. Pass the usage unchanged."
        )
    return value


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

    def turn_reasoning(self, message: Wire) -> float:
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
        adjustment = self._frame(body, history) - self._unbilled_reasoning(body, history)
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

    def _unbilled_reasoning(self, body: Wire, history: list[Wire]) -> float:
        """The reasoning before the user's latest message, which is sent but not billed."""
        for index in reversed(range(len(history))):
            if self._user_speaks(history[index]):
                return sum(map(self.turn_reasoning, history[:index]))
        return 0

    def _user_speaks(self, message: Wire) -> bool:
        return message.get("role") == "user"

    def _first_read(self, history: list[Wire]) -> int:
        """Where the model starts to read, since the server skips what it has compacted."""
        return 0

    def _content(self, content: Any) -> float:
        if type(content) is list:
            return sum([self._block(block) for block in content])
        return self._text(content)

    def _block(self, block: Any) -> float:
        return self._unknown(block)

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

    def _pdf(self, data: Any, detail: Any = None) -> float:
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


def langchain_usage(reply: object) -> Usage | None:
    """The usage of an AIMessage, or its `usage_metadata`."""
    usage = lookup(reply, "usage_metadata") or reply
    if lookup(usage, "input_tokens") is None:
        return None
    if usage is reply and lookup(usage, "input_token_details") is None:
        return None
    details = mapping(lookup(usage, "input_token_details"))

    def total(suffix: str) -> int:
        # ChatOpenAI puts the service tier before a name, as in `priority_cache_read`.
        return sum(figure(details, name) for name in details if name.endswith(suffix))

    # Where Claude's writes are given by lifetime, `cache_creation` is zero.
    by_lifetime = total("ephemeral_5m_input_tokens") + total("ephemeral_1h_input_tokens")
    written = max(total("cache_creation"), by_lifetime)
    return Usage(prompt=figure(usage, "input_tokens"), cached=total("cache_read"), written=written)


def pydantic_ai_usage(reply: object) -> Usage | None:
    """The usage of a ModelResponse, or its `usage`."""
    usage = lookup(reply, "usage") or reply
    if lookup(usage, "input_tokens") is None or lookup(usage, "cache_read_tokens") is None:
        return None
    return Usage(
        prompt=figure(usage, "input_tokens"),
        cached=figure(usage, "cache_read_tokens"),
        written=figure(usage, "cache_write_tokens"),
    )
