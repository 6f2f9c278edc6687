"""What each API's requests share: their format, their further arguments, and how a prompt cache sees them."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from assembler.errors import Diagnostic, InputError, Location, SpecError
from assembler.providers.wire import as_blocks, block_text, mapping, spaced
from assembler.tokens import Model
from assembler.values.messages import Message, Wire
from assembler.values.plain import duplicate
from assembler.values.spec import Spec

EXTRA_BODY = "extra_body"
"""The SDK argument whose keys are sent as they are, at the top of the body."""

# Each SDK has its own name for the argument that takes a pydantic class, and any of them serves on any API.
RESPONSE_SCHEMA_KEYS = ("response_format", "text_format", "output_format", "response_schema")
_TRANSPORT = ("extra_headers", "extra_query", "timeout")

Fields = tuple[tuple[str, str], ...]
"""The path and the text of each value in a block."""


class Body(NamedTuple):
    """The assembled parts of a request, in the API's format."""

    system: str
    messages: list[Wire]
    tools: list[Wire]
    opaque: Sequence[Wire]  # those of the messages that hold more than text and tool use


class BoundReasoning(NamedTuple):
    """What to send to a model whose reasoning is valid only after the very prefix that it was written for."""

    setting: Wire
    beta: str  # the beta feature that the setting needs


class RequestFormat(ABC):
    """One API's requests. The defaults suit an API that has none of these features."""

    history_key: ClassVar[str]  # the argument that holds the messages
    model_key: ClassVar[str] = "model"
    tools_key: ClassVar[str] = "tools"
    extra_body_key: ClassVar[str] = EXTRA_BODY  # the argument for what the SDK has no argument for
    assembled_arguments: ClassVar[Mapping[str, str]]  # the arguments that we write, each with its part of the spec
    unseen_state: ClassVar[tuple[str, ...]] = ()  # the arguments that we refuse, which put state on the server
    options_key: ClassVar[str | None] = None  # the key under which the SDK nests its further arguments
    forced_call: ClassVar[Mapping[str, Any]] = {}  # the arguments that force a call, if they change what is billed
    answers_system_alone: ClassVar[bool] = False  # a request may hold nothing but system text
    prefill_may_end_in_space: ClassVar[bool] = True
    roles_alternate: ClassVar[bool] = False  # neighbours of one role must be sent as one message
    serves_chat_templates: ClassVar[bool] = False  # other servers copy the API, and render it with a model's template
    max_cache_markers: ClassVar[int] = 0  # how many cache markers a request may carry
    cache_lifetimes: ClassVar[tuple[str, ...]] = ()  # those that a spec may ask for

    @abstractmethod
    def write(self, spec: Spec, body: Body) -> Wire:
        """The SDK's keyword arguments. A system message may be added to the front of `body.messages`."""

    def tools_in(self, request: Wire) -> Any:
        """The tools that a request lists, or None."""
        return request.get(self.tools_key)

    def response_schema(self, model: Any) -> Wire:
        """The further arguments that ask for a reply in the shape of a pydantic class."""
        raise InputError("This API takes no pydantic class. Give its own argument for a schema in `request`.")

    def keeps_system(self, spec: Spec, wire: Wire, *, before: Message | None, after: Message | None) -> bool:
        """Whether a system message may stand between these two."""
        return spec.model.known

    def apart_from_results(self, model: Model, wire: Wire, *, before: Wire, reply: Wire) -> list[Wire]:
        """A message, with `reply` ahead of whatever in it the model refuses directly after a tool's result."""
        return [wire]

    def continues(self, spec: Spec) -> bool:
        """Whether the request continues a conversation that the server holds."""
        return False

    def server_edits(self, spec: Spec) -> bool:
        """Whether the request asks the server to clear or compact the history."""
        return "context_management" in sent_body(spec.request)

    def hosted_api(self, spec: Spec, *, responses: bool) -> str:
        """The API by which to count a framework's request. `responses` says that it prefers OpenAI's Responses."""
        return spec.api

    def lifetimes_for(self, model: Model) -> tuple[str, ...]:
        """The cache lifetimes that a spec for this model may ask for."""
        return self.cache_lifetimes

    def cache_marker(self, spec: Spec) -> Wire:
        """The keys that make a block the end of a cached prefix. There are none if the spec places no markers."""
        return {}

    def mark_cache(self, spec: Spec, wire: Wire) -> bool:
        """Put a cache marker on the last block of a message that takes one. False if there is none."""
        return False

    def reasoning_budget(self, options: Wire) -> int:
        """The tokens that a spec's further arguments let the model spend on reasoning, or 0 if they do not say."""
        return 0

    def bind_reasoning(self, spec: Spec, thinking: Wire | None) -> BoundReasoning | None:
        """The caller's reasoning setting, changed so that the history may be edited. None if it needs no change."""
        return None

    def strips_reasoning(self, spec: Spec) -> bool:
        """Whether an edit to the history must also remove the reasoning after it, since the server will not."""
        return False


def sent_body(arguments: Mapping[str, Any]) -> Wire:
    """What an SDK sends, given its arguments. It lets `extra_body` outrank the others."""
    return {**arguments, **(arguments.get(EXTRA_BODY) or {})}


def given_options(spec: Spec) -> Wire:
    """A copy of the spec's `request`, without the keys that are null."""
    return {key: duplicate(value) for key, value in spec.request.items() if value is not None}


def options_of(spec: Spec, sdk_arguments: frozenset[str]) -> Wire:
    """The spec's `request` as an SDK takes it: what the SDK has no argument for goes in `extra_body`."""
    if not spec.request:
        return {}
    given = given_options(spec)
    # Unlike an SDK, a spec lets its own keys outrank those in `extra_body`.
    given = mapping_in(spec, given, EXTRA_BODY) | given
    given.pop(EXTRA_BODY, None)

    options = {}
    extra_body = {}
    for key, value in given.items():
        if key in sdk_arguments or key in _TRANSPORT:
            options[key] = value
        else:
            extra_body[key] = value
    if extra_body:
        options[EXTRA_BODY] = extra_body
    return options


def reasons(model: Model, request: dict[str, Any]) -> bool:
    """Whether the model reasons, going by the request's setting in any API's spelling, or else by its own default."""
    options = mapping(request.get(EXTRA_BODY)) | request
    thinking_config = mapping(options.get("thinking_config") or options.get("thinkingConfig"))
    settings = (
        options.get("reasoning_effort"),
        mapping(options.get("reasoning")).get("effort"),
        mapping(options.get("thinking")).get("type"),
        *map(thinking_config.get, ("thinking_budget", "thinkingBudget", "thinking_level", "thinkingLevel")),
    )
    for setting in settings:
        if setting is not None:
            return setting not in ("none", "disabled", 0)
    return model.always_thinks


def mapping_in(spec: Spec, options: Wire, key: str) -> Wire:
    """An option that must be a mapping. It is empty if the option is not set."""
    value = options.get(key, {})
    if not isinstance(value, dict):
        raise refused(spec, key, message=f"`{key}` is not a mapping.", fix="Write it as the provider's SDK takes it.")
    return value


def refused(spec: Spec, key: str, *, message: str, fix: str) -> SpecError:
    """The error for a key of the spec's `request` that the provider would answer with a 400."""
    location = Location(f"request.{key}")
    if spec.origin:
        location = spec.origin.root.closest("request", key).location
    return SpecError([Diagnostic("bad-value", "error", message, fix, location)])


def choose_cache_marks(marks: Iterable[int], *, max_cache_markers: int) -> list[int]:
    """Those of the places, given most useful first, that get a marker. One marker is left for the system text."""
    available = max(0, max_cache_markers - 1)
    return list(dict.fromkeys(marks))[:available]


def _has_words(block: Wire) -> bool:
    text = block_text(block)
    return bool(text and text.strip())


def with_cache_marker(
    content: str | Sequence[Any],
    cache_marker: Wire,
    *,
    takes_cache_marker: Callable[[Wire], bool] = _has_words,
    text_type: str = "text",
) -> list[Wire] | None:
    """A copy of the content with the marker on the last block that takes one, or None if no block does."""
    if not content:
        return None
    blocks = as_blocks(content, text_type)
    for index in reversed(range(len(blocks))):
        if takes_cache_marker(blocks[index]):
            blocks[index] = blocks[index] | cache_marker
            return blocks
    return None


def add_cache_marker(
    wire: Wire,
    cache_marker: Wire,
    *,
    takes_cache_marker: Callable[[Wire], bool],
    key: str = "content",
    text_type: str = "text",
) -> bool:
    """Mark the content of a wire message in place. False if the marker is empty, or if no block takes it."""
    content = wire.get(key)
    if not cache_marker or not isinstance(content, str | list):
        return False
    marked = with_cache_marker(content, cache_marker, takes_cache_marker=takes_cache_marker, text_type=text_type)
    if marked is None:
        return False
    wire[key] = marked
    return True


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
class CacheSplitter:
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


class CacheRules:
    """How one API lays out a prompt, and what its cache keeps of it. The defaults are those of an automatic cache."""

    content_key: str = "content"  # of a message
    system_keys: tuple[str, ...] = ()
    setting_keys: tuple[str, ...] = ()  # Only those that shape the prompt, and so the cache.
    transport_keys: tuple[str, ...] = ("extra_headers", "extra_query")  # They may hold credentials.
    write_prices: ClassVar[Mapping[str, float]] = {}  # By lifetime, where that costs more than the usual price.
    usual_model: str = ""  # It is assumed where the API names the model outside the request's body.
    splitter: CacheSplitter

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
        is_system = message.get("role") == "system"
        return self.splitter.message(path, message, content_key=self.content_key, is_system=is_system)

    def marks(self, request: Wire, blocks: Sequence[Block], *, breakpoints: bool) -> Sequence[int]:
        """The blocks at whose end the cache keeps the prefix. `breakpoints` is the model's setting of that name."""
        return range(len(blocks))

    def searched(self, blocks: Sequence[Block], marks: Sequence[int]) -> Iterable[int]:
        """The blocks at whose end the server looks for a prefix that it has kept."""
        return range(marks[-1] + 1)


def marked_places(blocks: Sequence[Block]) -> list[int]:
    """The indexes of the blocks that carry a cache marker."""
    return [index for index, block in enumerate(blocks) if block.marked]
