"""What the library needs to know about a provider's prompt cache, which sees a request as a row of blocks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from assembler.providers.metering.meter import spaced
from assembler.values.messages import Wire

Fields = tuple[tuple[str, str], ...]
"""The path and the text of each value in a block."""


class Block(NamedTuple):
    """The least part of a prompt that a cache can end on: a tool, a setting, or one part of a message."""

    section: str  # model, tools, system, settings or messages
    path: str
    fields: Fields
    role: str = ""  # of the message that this block opens
    marked: bool = False
    position: int | None = None  # of its message in the request's history
    tokens: float = 0

    @property
    def key(self) -> tuple[str, str, Fields]:
        """What must be the same for the cache to match."""
        return self.section, self.role, self.fields

    @property
    def text(self) -> str:
        """All of its values."""
        return "\n".join(text for _, text in self.fields)

    @property
    def tool_name(self) -> str:
        """The name of the tool that it defines. A provider's own tool may have none, and goes by its text."""
        for path, text in self.fields:
            if path.rpartition(".")[2] == "name":
                return text
        return self.text

    def with_tokens(self, tokens: float) -> Block:
        """A copy of another size. This runs for every block of every turn, where `_replace` is slow."""
        return Block(*self[:-1], tokens)


@dataclass(frozen=True)
class Splitter:
    """Makes blocks of one API's JSON."""

    cache_marker_key: str = ""
    verbatim_keys: tuple[str, ...] = ()  # The model reads these values as JSON, so the order of their keys counts.

    def block(self, section: str, path: str, value: Any) -> Block:
        """One value as a block."""
        marked = isinstance(value, dict) and bool(value.get(self.cache_marker_key))
        return Block(section, path, tuple(self._fields(value, path="")), marked=marked)

    def content(self, section: str, path: str, content: Any) -> list[Block]:
        """A block for each element of a list, or one for anything else that is not empty."""
        if isinstance(content, list):
            return [self.block(section, f"{path}[{index}]", part) for index, part in enumerate(content)]
        if content:
            return [self.block(section, path, content)]
        return []

    def message(
        self, path: str, message: Wire, *, content_key: str, is_system: bool, rest_last: bool = False
    ) -> list[Block]:
        """A message's content, and one block for the rest of it, such as an id."""
        section = "system" if is_system else "messages"
        blocks = self.content(section, f"{path}.{content_key}", message.get(content_key))
        rest = {key: value for key, value in message.items() if key not in ("role", content_key) and value is not None}
        if rest or not blocks:
            blocks.insert(len(blocks) if rest_last else 0, self.block(section, path, rest))
        blocks[0] = blocks[0]._replace(role=str(message.get("role", "item")))
        return blocks

    def _fields(self, value: Any, path: str) -> list[tuple[str, str]]:
        if isinstance(value, str):
            return [(path, value)]
        if isinstance(value, dict):
            return self._mapping_fields(value, path)
        if not isinstance(value, list):
            return [(path, spaced(value))]
        fields = []
        for index, child in enumerate(value):
            # The first element goes by the list's own path, so that a list of one text equals that text.
            fields += self._fields(child, f"{path}[{index}]" if index else path)
        return fields

    def _mapping_fields(self, given: Wire, path: str) -> list[tuple[str, str]]:
        """The values without markers, and the same whether a text is a string or a text block."""
        value = {key: child for key, child in given.items() if key != self.cache_marker_key and child is not None}
        if value.keys() - {"type"} == {"text"}:
            return self._fields(value["text"], path)
        fields = []
        for key in sorted(value, key=lambda key: (key not in ("type", "name"), key)):
            child_path = f"{path}.{key}" if path else key
            if key in self.verbatim_keys and not isinstance(value[key], str):
                fields.append((child_path, spaced(value[key])))
            else:
                fields += self._fields(value[key], child_path)
        return fields


class CacheRules(Protocol):
    """How one API lays out a prompt, and what its cache keeps of it. The defaults are those of an automatic cache."""

    system_keys: tuple[str, ...] = ()
    setting_keys: tuple[str, ...] = ()  # Only those that shape the prompt, and so the cache.
    transport_keys: tuple[str, ...] = ("extra_headers", "extra_query")  # They may hold credentials.
    write_prices: Mapping[str, float] = {}  # By lifetime, for those that cost more than the model's usual price.
    usual_model: str = ""  # It is assumed where the API names the model outside the request's body.
    splitter: Splitter

    def recognises(self, request: Wire) -> bool:
        """Whether a request with this API's history key is surely for this API, and for no other that uses that key."""
        return True

    def options(self, request: Wire) -> Wire:
        """The mapping that holds a request's tools, system text, settings and transport options."""
        return request

    def system_messages(self, request: Wire) -> list[Wire]:
        """The system text at the top of a request, as messages that a codec can read."""
        messages = []
        for key in self.system_keys:
            content = request.get(key)
            if not content:
                continue
            if isinstance(content, dict):
                messages.append(content)
            else:
                messages.append({"role": "user", "content": content})
        return messages

    def tool_blocks(self, tools: list[Wire]) -> list[Block]:
        """A block for each tool."""
        return self.splitter.content("tools", "tools", tools)

    def message_blocks(self, path: str, message: Wire) -> list[Block]:
        """The blocks of one message."""

    def marks(self, request: Wire, blocks: Sequence[Block], *, breakpoints: bool) -> Sequence[int]:
        """The blocks at whose end the cache keeps the prefix. `breakpoints` is the model's setting of that name."""
        return range(len(blocks))

    def searched(self, blocks: Sequence[Block], marks: Sequence[int]) -> Iterable[int]:
        """The blocks at whose end the server looks for a prefix that it has kept."""
        return range(marks[-1] + 1)
