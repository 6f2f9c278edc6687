"""A request as its provider's cache sees it: a row of blocks in render order, some of which end at a marker."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from assembler.providers.billing import Meter
from assembler.tokens import Model
from assembler.values.messages import Wire

Fields = tuple[tuple[str, str], ...]  # the path and the text of each value

HISTORY_KEYS = ("messages", "input", "contents")
SYSTEM_KEYS = ("system", "instructions", "system_instruction", "systemInstruction")
_MARKERS = ("cache_control", "prompt_cache_breakpoint")
_SETTINGS = (  # those that shape the prompt, and so the cache
    *("tool_choice", "thinking", "output_config"),
    *("response_format", "text", "reasoning", "reasoning_effort", "verbosity", "parallel_tool_calls"),
)
# The model reads these as JSON, so the order of their keys counts. Elsewhere it does not.
_VERBATIM = {"input", "input_schema", "parameters", "parameters_json_schema", "parametersJsonSchema", "args", "schema"}
_LOOK_BACK = 20  # how many positions Anthropic searches from each marker

_dumps = json.JSONEncoder(ensure_ascii=False, default=repr).encode


class Block(NamedTuple):
    section: str  # model, tools, system, settings or messages
    path: str
    role: str  # of the message that this block opens
    fields: Fields
    marked: bool = False
    tokens: float = 0

    @property
    def key(self) -> tuple[str, str, Fields]:
        return self.section, self.role, self.fields

    @property
    def text(self) -> str:
        return "\n".join(text for _, text in self.fields)


Known = dict[int, tuple[Wire, list[Block]]]  # the message last seen at each place, and its blocks


def blocks(request: Wire, api: str, meter: Meter, total: int, known: Known | None = None) -> list[Block]:
    """The blocks of a request, with its `total` tokens shared out among them. A run of requests may share `known`."""
    known = {} if known is None else known
    config = request["config"] if isinstance(request.get("config"), dict) else request
    found = [Block("model", "model", "", (("", str(request.get("model", ""))),))]
    if tools := config.get("tools"):
        found += _sized(list(_tools(tools)), meter.tools(tools))
    for key in filter(config.get, SYSTEM_KEYS):
        system = list(_content("system", key, config[key]))
        found += _sized(system, sum(meter.count(block.text) for block in system))
    for key in _SETTINGS:
        if key in config and (api == "anthropic" or key != "tool_choice"):
            found.append(Block("settings", key, "", tuple(_fields(config[key]))))
    for key in filter(request.get, HISTORY_KEYS):
        for at, given in enumerate(request[key] if isinstance(request[key], list) else [request[key]]):
            message = given if isinstance(given, dict) else {"role": "user", "content": given}
            if at not in known or known[at][0] != message:
                known[at] = message, _sized(_message(f"{key}[{at}]", message), meter.message(message))
            found += known[at][1]
    scale = total / (sum(block.tokens for block in found) or 1)
    return [Block(*block[:-1], block.tokens * scale) for block in found]


class PromptCache:
    """A provider's prompt cache, by its published rules, in which nothing expires."""

    def __init__(self, api: str, model: Model) -> None:
        self.api, self.model = api, model
        self._prefixes: set[int] = set()

    def send(self, request: Wire, row: Sequence[Block]) -> tuple[int, int]:
        """How many tokens of this request are read from the cache, and how many are written to it."""
        if self.model.cache_read >= 1:
            return 0, 0
        ends = list(accumulate(block.tokens for block in row))
        prefixes = list(accumulate((block.key for block in row), lambda *pair: hash(pair), initial=0))[1:]
        marks = [at for at in self._marks(request, row) if ends[at] >= self.model.cache_minimum]
        if not marks:
            return 0, 0
        read = max((ends[at] for at in self._searched(row, marks) if prefixes[at] in self._prefixes), default=0)
        self._prefixes.update(prefixes[at] for at in marks)
        return round(read), round(ends[marks[-1]]) - round(read)

    def _marks(self, request: Wire, row: Sequence[Block]) -> Sequence[int]:
        if self.api != "anthropic" and not self.model.breakpoints:
            return range(len(row))  # any prefix may be found again
        options = request.get("prompt_cache_options")
        explicit = isinstance(options, dict) and options.get("mode") == "explicit"
        at_end = bool(request.get("cache_control")) if self.api == "anthropic" else not explicit
        return [at for at, block in enumerate(row) if block.marked or (at_end and at == len(row) - 1)]

    def _searched(self, row: Sequence[Block], marks: Sequence[int]) -> Iterator[int]:
        if self.api != "anthropic":
            yield from range(marks[-1] + 1)
            return
        # A run of calls, or of results, takes one position.
        runs = (("type", "tool_use"), ("type", "tool_result"))
        positions = list(accumulate(bool(b.role) or not any(run in b.fields for run in runs) for b in row))
        for mark in marks:
            yield from (at for at in range(mark + 1) if positions[mark] - positions[at] < _LOOK_BACK)


def _tools(tools: Any) -> Iterator[Block]:
    for at, tool in enumerate(tools):
        key = next((key for key in ("function_declarations", "functionDeclarations") if key in tool), None)
        for inner, each in enumerate(tool[key] if key else [tool]):
            yield _block("tools", f"tools[{at}].{key}[{inner}]" if key else f"tools[{at}]", each)


def _message(path: str, message: Wire) -> list[Block]:
    section = "system" if message.get("role") in ("system", "developer") else "messages"
    key = next((key for key in ("content", "parts", "output") if key in message), "content")
    rest = {name: value for name, value in message.items() if name not in ("role", key) and value is not None}
    found = list(_content(section, f"{path}.{key}", message.get(key)))
    if rest or not found:
        # Calls follow their message's text, and anything else, such as an id, heads it.
        found.insert(len(found) if "tool_calls" in rest else 0, _block(section, path, rest))
    return [found[0]._replace(role=str(message.get("role", "item"))), *found[1:]]


def _content(section: str, path: str, content: Any) -> Iterator[Block]:
    if isinstance(content, list):
        yield from (_block(section, f"{path}[{at}]", part) for at, part in enumerate(content))
    elif content:
        yield _block(section, path, content)


def _block(section: str, path: str, value: Any) -> Block:
    if type(value) is str:
        return Block(section, path, "", (("", value),))
    marked = isinstance(value, dict) and any(map(value.get, _MARKERS))
    return Block(section, path, "", tuple(_fields(value)), marked)


def _fields(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """The values in a block, without markers, and the same whether a text is a string or a text block."""
    if isinstance(value, dict):
        value = {key: child for key, child in value.items() if key not in _MARKERS and child is not None}
        if value.keys() - {"type"} == {"text"}:
            yield from _fields(value["text"], path)
            return
        for key in sorted(value, key=lambda key: (key not in ("type", "name"), key)):
            inner = f"{path}.{key}" if path else key
            verbatim = key in _VERBATIM and not isinstance(value[key], str)
            yield from [(inner, _dumps(value[key]))] if verbatim else _fields(value[key], inner)
    elif isinstance(value, list):
        for at, child in enumerate(value):
            yield from _fields(child, f"{path}[{at}]" if at else path)
    else:
        yield path, value if isinstance(value, str) else _dumps(value)


def _sized(row: list[Block], tokens: int) -> list[Block]:
    lengths = [1 + sum(len(text) for _, text in block.fields) for block in row]
    each = tokens / (sum(lengths) or 1)
    return [Block(*block[:-1], each * length) for block, length in zip(row, lengths, strict=True)]
