"""A request as its provider's cache sees it: a row of blocks in render order, some of which end at a cache marker."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate

from assembler.providers import Provider, provider_for
from assembler.providers.cache import Block
from assembler.providers.metering.meter import Meter
from assembler.providers.wire import listed
from assembler.tokens import Model
from assembler.values.messages import Wire

Known = dict[int, tuple[Wire, list[Block]]]
"""The message last seen at each position, and its blocks."""


def blocks(request: Wire, api: str, meter: Meter, total: int, known: Known | None = None) -> list[Block]:
    """The blocks of a request, with its `total` tokens shared out among them. A run of requests may share `known`."""
    provider = provider_for(api)
    history_key = provider.requests.history_key
    if known is None:
        known = {}
    row = _before_history(request, provider, meter)
    for position, entry in enumerate(listed(request.get(history_key))):
        message = entry if isinstance(entry, dict) else meter.user_message(entry)
        if position not in known or known[position][0] != message:
            split = provider.cache.message_blocks(f"{history_key}[{position}]", message)
            placed = [block._replace(position=position) for block in split]
            known[position] = (message, _sized(placed, meter.message(message)))
        row += known[position][1]
    scale = total / (sum(block.tokens for block in row) or 1)
    return [block.with_tokens(block.tokens * scale) for block in row]


class PromptCache:
    """A provider's prompt cache, by its published rules, in which nothing expires."""

    def __init__(self, api: str, model: Model) -> None:
        self._rules = provider_for(api).cache
        self._model = model
        self._kept: set[int] = set()

    def send(self, request: Wire, row: Sequence[Block]) -> tuple[int, int]:
        """How many tokens of this request are read from the cache, and how many are written to it."""
        if self._model.cache_read >= 1:
            return 0, 0
        ends = list(accumulate(block.tokens for block in row))
        marks = self._rules.marks(request, row, breakpoints=self._model.breakpoints)
        marks = [index for index in marks if ends[index] >= self._model.cache_minimum]
        if not marks:
            return 0, 0

        prefixes = _prefix_hashes(row)
        hits = [ends[index] for index in self._rules.searched(row, marks) if prefixes[index] in self._kept]
        read = round(max(hits, default=0))
        self._kept.update(prefixes[index] for index in marks)
        return read, round(ends[marks[-1]]) - read

    def write_price(self, lifetime: str | None) -> float:
        """The price of writing an entry that lasts this long, as a multiple of the price of plain input."""
        if lifetime is None:
            return self._model.cache_write
        return self._rules.write_prices.get(lifetime, self._model.cache_write)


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


def _prefix_hashes(row: Sequence[Block]) -> list[int]:
    """For each block, a hash of the prompt up to its end."""
    hashes = []
    prefix = 0
    for block in row:
        prefix = hash((prefix, block.key))
        hashes.append(prefix)
    return hashes
