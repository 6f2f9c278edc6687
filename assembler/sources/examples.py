"""Few-shot examples. Each pair is one item, so that it stays or goes whole."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from assembler.errors import InputError
from assembler.values.items import Item
from assembler.values.spec import Entry, Example
from assembler.values.text import SEPARATOR, as_text

_LABEL = "[An example of how to reply. It is not part of the conversation.]"
_SHAPE = "Pass a list of mappings, each with a `user` and an `assistant` that are not empty."


def example_items(tier: str, entry: Entry, values: Mapping[str, Any], *, order: int) -> list[Item]:
    """An item for each of an entry's pairs."""
    examples: Sequence[Example] = entry.pairs
    if entry.value:
        examples = _given(entry.value, values[entry.value])
    items = []
    for index, example in enumerate(examples):
        prompt = f"{_LABEL}\n{example.user}"
        # The roles stand in for what two turns cost beyond their text.
        text = f"[user]\n{prompt}{SEPARATOR}[assistant]\n{example.assistant}"
        item = Item(
            tier=tier,
            id=f"{entry.id}[{index}]",
            text=text,
            whole=text,
            pinned=entry.pin,
            authored=not entry.uses,
            order=order,
            kind="example",
            prompt=prompt,
            reply=example.assistant,
        )
        items.append(item)
    return items


def _given(name: str, value: Any) -> list[Example]:
    if value is None:
        return []
    if not isinstance(value, list | tuple):
        raise InputError(f"The input {name!r} is not a list of examples. {_SHAPE}")
    examples = []
    for index, pair in enumerate(value):
        example = Example(user=_side(pair, "user"), assistant=_side(pair, "assistant"))
        if not (example.user.strip() and example.assistant.strip()):
            raise InputError(f"{name}[{index}] is not an example. {_SHAPE}")
        examples.append(example)
    return examples


def _side(pair: Any, role: str) -> str:
    if not isinstance(pair, Mapping) or pair.get(role) is None:
        return ""
    return as_text(pair[role])
