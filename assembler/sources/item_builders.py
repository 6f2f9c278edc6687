"""Makes items of rules, skills, memory, documents and examples, each marked to keep its text apart from ours."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from assembler.errors import InputError
from assembler.select.markers import pointer
from assembler.sources.documents import Document
from assembler.values.framing import free_tag
from assembler.values.items import PROTECTED, Item, Kind
from assembler.values.plain import type_and_size
from assembler.values.spec import Entry, Example, Tier
from assembler.values.text import SEPARATOR, as_text

# The sources whose text is known as soon as the spec is compiled.
FIXED_SOURCES = ("text", "file", "skill")

_quoted = json.JSONEncoder(ensure_ascii=False).encode

_EXAMPLE_LABEL = "[An example of how to reply. It is not part of the conversation.]"
_EXAMPLE_SHAPE = "Pass a list of mappings, each with a `user` and an `assistant` that are not empty."


class _Frame(NamedTuple):
    """What goes round an item's text, and what stands in for the item when the text does not fit."""

    kind: Kind
    opening: str
    closing: str
    brief: str


def make_item(tier: str, entry: Entry, document: Document, *, order: int, fetch: bool) -> Item:
    """The item for one of an entry's documents. `fetch` says whether the model can ask for what is left out."""
    text = document.text
    authored = entry.source in FIXED_SOURCES or (entry.source == "template" and not entry.uses)
    if tier in PROTECTED:
        if entry.heading and text:
            text = rules_opening(entry.heading) + text
        return Item(
            tier=tier,
            id=document.id,
            text=text,
            whole=text,
            pinned=True,
            authored=authored,
            order=order,
            last=entry.last,
        )

    if entry.source == "skill":
        frame = _skill_frame(entry, document, fetch=fetch)
    elif entry.source == "memory":
        frame = _memory_frame(document, fetch=fetch)
    elif authored and entry.source != "file":
        frame = _prose_frame(document, fetch=fetch)
    else:
        frame = _document_frame(document, fetch=fetch)

    return Item(
        tier=tier,
        id=document.id,
        text=text,
        whole=f"{frame.opening}{text}{frame.closing}",
        opening=frame.opening,
        closing=frame.closing,
        brief=frame.brief,
        pinned=entry.pin or document.pin,
        cited=entry.cite and not document.pin,
        authored=authored,
        order=order,
        globbed=entry.globbed,
        last=entry.last,
        score=document.score,
        title=document.title,
        source=document.source,
        shown_id=document.id,
        kind=frame.kind,
        folder=entry.shown_folder,
        root=entry.folder,
    )


def rule_items(name: str, tier: Tier) -> list[Item]:
    """A tier's constraints and its invariants, each as one pinned list."""
    items = []
    for heading, rules in (("Constraints", tier.constraints), ("Invariants", tier.invariants)):
        if rules:
            text = rules_opening(heading) + _joined_rules(rules)
            item_id = f"{name}.{heading.lower()}"
            items.append(Item(tier=name, id=item_id, text=text, whole=text, pinned=True, authored=True))
    return items


def rules_opening(heading: str) -> str:
    """What comes before the first rule of a list."""
    return f"{heading}:\n- "


def given_rules(name: str, value: object) -> str:
    """The rules in an input, as they follow their opening."""
    if value is None:
        return ""
    rules: Sequence[Any] = value if isinstance(value, list | tuple) else [value]
    for rule in rules:
        if not isinstance(rule, str):
            raise InputError(f"The input {name!r} has a rule {type_and_size(rule)}. Pass a text, or a list of texts.")
    return _joined_rules([rule for rule in rules if rule.strip()])


def _joined_rules(rules: Sequence[str]) -> str:
    return "\n- ".join([rule.rstrip("\n") for rule in rules])


def files_note(folder: str) -> str:
    """Tells a model that has the fetch tool how to read a skill's files."""
    return f"[To read a file of this skill, {pointer(f'{folder}/PATH', fetch=True)}]"


def _skill_frame(entry: Entry, document: Document, *, fetch: bool) -> _Frame:
    """A skill opens with its description, which stays when its instructions go."""
    opening, closing = _tags(
        "skill", entry.description + document.text, {"name": entry.name, "folder": entry.shown_folder}
    )
    opening += f"{entry.description}\n\n"
    note = "Its instructions were left out."
    if fetch:
        note = f"Load its instructions before you use it; {pointer(document.id, fetch)}"
    brief = f"{opening.rstrip()}\n[{note}]{closing}"
    if fetch and entry.shown_folder:
        closing = f"\n{files_note(entry.shown_folder)}{closing}"
    return _Frame("skill", opening, closing, brief)


def _memory_frame(document: Document, *, fetch: bool) -> _Frame:
    opening, closing = _tags("memory", document.text, {})
    brief = f"[The notes in your memory were left out; {pointer(document.id, fetch)}]"
    return _Frame("memory", opening, closing, brief)


def _prose_frame(document: Document, *, fetch: bool) -> _Frame:
    """The author's own words need no tags."""
    brief = f"[Its text was left out; {pointer(document.id, fetch)}]"
    return _Frame("text", opening="", closing="", brief=brief)


def _document_frame(document: Document, *, fetch: bool) -> _Frame:
    attributes = {"id": document.id, "title": document.title, "source": document.source}
    opening, closing = _tags("document", document.text, attributes)
    if fetch:
        brief = f"{opening}[Its text was left out; {pointer(document.id, fetch)}]{closing}"
    else:
        # The opening already names the document.
        brief = f"{opening}[Its text was left out]{closing}"
    return _Frame("document", opening, closing, brief)


def _tags(tag: str, text: str, attributes: Mapping[str, str]) -> tuple[str, str]:
    """An opening and a closing that nothing in the text or the attributes can imitate."""
    listed = ""
    for name, value in attributes.items():
        if value:
            listed += f" {name}={_quoted(value)}"
    tag = free_tag(tag, text, listed)
    return f"<{tag}{listed}>\n", f"\n</{tag}>"


def example_items(tier: str, entry: Entry, values: Mapping[str, Any], *, order: int) -> list[Item]:
    """An item for each of an entry's pairs, so that a pair stays or goes whole."""
    examples: Sequence[Example] = entry.pairs
    if entry.value:
        examples = _given_examples(entry.value, values[entry.value])
    items = []
    for index, example in enumerate(examples):
        prompt = f"{_EXAMPLE_LABEL}\n{example.user}"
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


def _given_examples(name: str, value: Any) -> list[Example]:
    if value is None:
        return []
    if not isinstance(value, list | tuple):
        raise InputError(f"The input {name!r} is not a list of examples. {_EXAMPLE_SHAPE}")
    examples = []
    for index, pair in enumerate(value):
        example = Example(user=_side(pair, "user"), assistant=_side(pair, "assistant"))
        if not (example.user.strip() and example.assistant.strip()):
            raise InputError(f"{name}[{index}] is not an example. {_EXAMPLE_SHAPE}")
        examples.append(example)
    return examples


def _side(pair: Any, role: str) -> str:
    if not isinstance(pair, Mapping) or pair.get(role) is None:
        return ""
    return as_text(pair[role])
