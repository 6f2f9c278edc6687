"""A request as its provider's cache sees it: a row of blocks in render order, some of which end at a cache marker."""

from __future__ import annotations

import hashlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import chain, compress, count, groupby
from operator import ne
from typing import Any

from assembler.providers import PROVIDERS, Provider, provider_for
from assembler.providers.meter import Meter
from assembler.providers.request import Block, marked_places
from assembler.providers.wire import listed
from assembler.tokens import Model
from assembler.values.messages import Wire

# A log line names only the prefixes at which requests usually part, so that it does not grow with the history.
_OPENING_BLOCKS = 4  # of each section
_CLOSING_BLOCKS = 24  # of the request
_CACHE_MARKER_KEYS = {provider.cache.splitter.cache_marker_key for provider in PROVIDERS.values()}


def common_length(first: Sequence[object], second: Sequence[object]) -> int:
    """How many elements two sequences begin with in common."""
    differences = compress(count(), map(ne, first, second))
    return next(differences, min(len(first), len(second)))


def blocks(request: Wire, api: str, meter: Meter, total: int) -> list[Block]:
    """The blocks of a request, with its `total` tokens shared out among them."""
    row = BlockReader(api, meter).read(request)
    scale = total / (sum(block.tokens for block in row) or 1)
    return [block.with_tokens(block.tokens * scale) for block in row]


class BlockReader:
    """Splits one request after another into blocks, and works only on what is new in each."""

    def __init__(self, api: str, meter: Meter) -> None:
        self._provider = provider_for(api)
        self._meter = meter
        self._history_key = self._provider.requests.history_key
        self._options: Wire | None = None
        self._option_blocks: list[Block] = []
        self._history: list[Wire] = []
        self._history_blocks: list[list[Block]] = []  # of each entry

    def read(self, request: Wire) -> list[Block]:
        """The blocks of a request. Their sizes leave out the tokens that frame the request as a whole."""
        options = dict(request)
        history = list(listed(options.pop(self._history_key, None)))
        if options != self._options:
            self._options = options
            self._option_blocks = _before_history(options, self._provider, self._meter)
        unchanged = common_length(self._history, history)
        added = enumerate(history[unchanged:], start=unchanged)
        self._history_blocks[unchanged:] = [self._entry_blocks(position, entry) for position, entry in added]
        self._history = history
        return list(chain(self._option_blocks, *self._history_blocks))

    def skim(self, request: Wire) -> tuple[list[Block], list[str]]:
        """The blocks of a request, and the text of each entry of its history, which is the same with a marker.

        Only entries near an end or with a marker are split. A log names no place in any other, so each is one block.
        """
        options = dict(request)
        history = listed(options.pop(self._history_key, None))
        row = _before_history(options, self._provider, self._meter)
        middle = range(2 * _OPENING_BLOCKS, len(history) - _CLOSING_BLOCKS)
        texts = []
        for position, entry in enumerate(history):
            values: list[str] = []
            is_marked = _gather(entry, values)
            text = "\0".join(values)
            texts.append(text)
            if is_marked or position not in middle:
                row += self._entry_blocks(position, entry)
            else:
                tokens = self._meter.message(entry)
                row.append(Block("messages", "", (("", text),), role="item", position=position, tokens=tokens))
        return row, texts

    def _entry_blocks(self, position: int, entry: Wire | str) -> list[Block]:
        message = entry if isinstance(entry, dict) else self._meter.user_message(entry)
        split = self._provider.cache.message_blocks(f"{self._history_key}[{position}]", message)
        placed = [block._replace(position=position) for block in split]
        return _sized(placed, self._meter.message(message))


class PromptCache:
    """A provider's prompt cache, by its published rules, in which nothing expires."""

    def __init__(self, api: str, model: Model) -> None:
        self._api = api
        self._rules = provider_for(api).cache
        self._model = model
        self._kept: set[int] = set()
        self._row: Sequence[Block] = ()
        self._prefixes: list[int] = []  # for each block of the last row, a hash of the prompt up to its end
        self._ends: list[float] = []  # and the tokens up to its end

    def send(self, request: Wire, row: Sequence[Block], tokens: int) -> tuple[int, int]:
        """How many of this request's tokens are read from the cache, and how many are written to it."""
        marks = self._marks(request, row, tokens)
        if not marks:
            return 0, 0

        scale = tokens / (self._ends[-1] or 1)
        searched = sorted(self._rules.searched(row, marks), reverse=True)
        hits = (self._ends[index] for index in searched if self._prefixes[index] in self._kept)
        read = round(next(hits, 0) * scale)
        self._kept.update([self._prefixes[index] for index in marks])
        return read, round(self._ends[marks[-1]] * scale) - read

    def outline(self, request: Wire, meter: Meter, tokens: int, *, ttl: str | None) -> Wire:
        """What a log needs to bill this request: by hash, the sizes of prefixes that are kept or only searched for."""
        row, texts = BlockReader(self._api, meter).skim(request)
        marks = self._marks(request, row, tokens)
        kept: dict[str, int] = {}
        searched: dict[str, int] = {}
        if marks:
            scale = tokens / (self._ends[-1] or 1)
            named = _likely_ends(row).intersection(self._rules.searched(row, marks))
            for index, digest in _digests(row, texts, named):
                sizes = kept if index in marks else searched
                sizes[digest] = round(self._ends[index] * scale)
        return {"kept": kept, "searched": searched, "ttl": ttl, "write_price": self.write_price(ttl)}

    def write_price(self, lifetime: str | None) -> float:
        """The price of writing an entry that lasts this long, as a multiple of the price of plain input."""
        if lifetime is None:
            return self._model.cache_write
        return self._rules.write_prices.get(lifetime, self._model.cache_write)

    def _marks(self, request: Wire, row: Sequence[Block], tokens: int) -> Sequence[int]:
        """The blocks that end a prefix which the cache keeps."""
        if self._model.cache_read >= 1:
            return ()
        self._follow(row)
        scale = tokens / (self._ends[-1] or 1)
        marks = self._rules.marks(request, row, breakpoints=self._model.breakpoints)
        too_short = bisect_left(self._ends, self._model.cache_minimum, key=lambda end: round(end * scale))
        return marks[bisect_left(marks, too_short) :]

    def _follow(self, row: Sequence[Block]) -> None:
        """Bring the hashes and the sizes up to date, from where this row leaves the last."""
        unchanged = common_length(self._row, row)
        del self._prefixes[unchanged:]
        del self._ends[unchanged:]
        prefix = self._prefixes[-1] if unchanged else 0
        end = self._ends[-1] if unchanged else 0.0
        for block in row[unchanged:]:
            prefix = hash((prefix, block.key))
            end += block.tokens
            self._prefixes.append(prefix)
            self._ends.append(end)
        self._row = row


def _gather(value: Any, values: list[str]) -> bool:
    """Add the values that a message holds to a list, and tell whether it has a cache marker."""
    is_marked = False
    if isinstance(value, dict):
        for key, child in value.items():
            if key in _CACHE_MARKER_KEYS:
                is_marked = True
            elif type(child) is not str:
                is_marked |= _gather(child, values)
            elif key != "type" or "text" not in value:  # A text becomes a block when it takes a marker.
                values.append(child)
    elif isinstance(value, list):
        for child in value:
            is_marked |= _gather(child, values)
    elif value is not None:
        values.append(str(value))
    return is_marked


def _digests(row: Sequence[Block], texts: Sequence[str], named: set[int]) -> Iterator[tuple[int, str]]:
    """A hash of the prompt up to each named block. Earlier entries go by their text, whether or not they were split."""
    before = hashlib.sha256()  # Unlike `hash`, it is the same in every process.
    for position, group in groupby(range(len(row)), key=lambda index: row[index].position):
        indexes = list(group)
        if position is None or not named.isdisjoint(indexes):
            digest = before.copy()
            for index in indexes:
                digest.update(repr(row[index].key).encode())
                if index in named:
                    yield index, digest.hexdigest()[:12]
        if position is None:
            before = digest
        else:
            before.update(f"{texts[position]}\1".encode(errors="replace"))


def _likely_ends(row: Sequence[Block]) -> set[int]:
    """The blocks at which a cache hit is likely to end: at a marker, near a section's start, or near the end."""
    ends = {*marked_places(row), *range(len(row))[-_CLOSING_BLOCKS:]}
    for index in range(1, len(row)):
        if row[index].section != row[index - 1].section:
            ends.update(range(index - 1, index + _OPENING_BLOCKS))
    return ends


def _before_history(request: Wire, provider: Provider, meter: Meter) -> list[Block]:
    rules = provider.cache
    model_key = provider.requests.model_key
    options = rules.options(request)
    row = [rules.splitter.block("model", model_key, str(request.get(model_key, "")))]
    tools = options.get(provider.requests.tools_key)
    if tools:
        row += _sized(rules.tool_blocks(tools), meter.tools(tools))
    for key in rules.system_keys:
        system = rules.splitter.content("system", key, options.get(key))
        row += _sized(system, sum(meter.count(block.text) for block in system))
    for key in rules.setting_keys:
        if key in options:
            row.append(rules.splitter.block("settings", key, options[key]))
    return row


def _sized(row: list[Block], tokens: int) -> list[Block]:
    """The blocks with these tokens shared out among them by length."""
    lengths = [1 + sum(len(text) for _, text in block.fields) for block in row]
    rate = tokens / (sum(lengths) or 1)
    return [block.with_tokens(rate * length) for block, length in zip(row, lengths, strict=True)]
