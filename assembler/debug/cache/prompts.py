"""A request with what it takes to compare it, read from a context, a log's record or a bare body."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from assembler.debug.cache.prefix import blocks
from assembler.debug.record import Record, sent_text
from assembler.errors import InputError
from assembler.providers import PROVIDERS, detect, provider_for
from assembler.providers.registry import count_tokens, history_keys, meter_for, model_in
from assembler.providers.request import Block
from assembler.providers.wire import Malformed
from assembler.tokens import Model, find_model
from assembler.values.layout import HISTORY_PARTS, GeneratedTurn
from assembler.values.messages import Message, Wire
from assembler.values.plain import duplicate
from assembler.values.shed import Shed


@dataclass(frozen=True, slots=True)
class Prompt:
    """A request, with what it takes to compare it."""

    request: Wire
    api: str
    model: Model
    tokens: int
    blocks: Sequence[Block]
    step: int | None = None  # It is None for a request that we know only by its body.
    generated: Sequence[GeneratedTurn] = ()  # What the library wrote into the user's turns.
    shed: Sequence[Shed] = ()

    def parts_in(self, block: Block) -> set[str]:
        """Which of the library's own turns a block holds. Neighbouring turns may have been merged into one."""
        if block.role != "user":
            return set()
        return {turn.part for turn in self.generated if turn.text in block.text}

    def message_of(self, block: Block) -> Message | None:
        """The message that a block is part of, if it is part of one that can be read."""
        history = self.request[provider_for(self.api).requests.history_key]
        if block.position is None or not isinstance(history, list):
            return None
        return decoded(history[block.position], api=self.api)


def read_request(request: object, api: str | None = None, model: str | None = None) -> Prompt:
    """A request from anywhere. Its API is told from its shape, unless it is given."""
    if not isinstance(request, dict) or not any(key in request for key in history_keys()):
        *first, last = [f"`{key}`" for key in history_keys()]
        raise InputError(f"This is not a request: it has no {', '.join(first)} or {last}. Pass a request's body.")
    name = model or str(model_in(request) or "")
    try:
        api = api or _api_of(request, find_model(name))
        found = find_model(name or provider_for(api).cache.usual_model)
        tokens = count_tokens(request, api=api, model=found.name or "unknown")
        row = blocks(request, api, meter_for(api, found, found.tokenizer), tokens)
    except (TypeError, AttributeError, LookupError, RecursionError):
        raise InputError("This request is malformed. Its messages and its tools must be lists of objects.") from None
    return Prompt(request=request, api=api, model=found, tokens=tokens, blocks=row)


def read_record(record: Record) -> Prompt:
    """The request in a log's record, which must hold its content."""
    generated = []
    for item in record.get("items", ()):
        text = sent_text(item)
        if text and item["tier"] == "retrieved":
            generated.append(GeneratedTurn("documents", text))
        elif text and item["tier"] == "history" and item["id"] in HISTORY_PARTS:
            generated.append(GeneratedTurn(item["id"], text))
    prompt = read_request(record["request"], api=record["api"])
    # A version 1 log may be older than the records' codes, which no comparison needs.
    shed = [Shed(*(entry.get(name, "") for name in Shed._fields)) for entry in record.get("shed", ())]
    return replace(prompt, step=record.get("step"), generated=generated, shed=shed)


def decoded(wire: Any, *, api: str) -> Message | None:
    """A message as an API's codec reads it, or None if it is empty or not in that API's format."""
    if not isinstance(wire, dict):
        return None
    codec = provider_for(api).codec
    copy = duplicate(wire)
    try:
        codec.tidy(copy)
        return codec.decode(copy)
    except Malformed:
        return None


def _api_of(request: Wire, model: Model) -> str:
    """The request's own keys decide, then its messages, and then the model's usual API."""
    candidates = [provider for provider in PROVIDERS.values() if provider.requests.history_key in request]
    for provider in candidates:
        if provider.cache.recognises(request):
            return provider.name
    for message in request[candidates[0].requests.history_key]:
        detected = detect(message)
        if detected:
            return detected.name
    if PROVIDERS[model.api] in candidates:
        return model.api
    return candidates[0].name
