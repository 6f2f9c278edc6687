"""Binds inputs to a spec: every entry becomes the items that it stands for on this call."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from assembler.errors import InputError
from assembler.providers.billing import meter_for
from assembler.select.excerpt import pointer
from assembler.sources import memory, templates
from assembler.sources.documents import Document, document, elements, wrapper
from assembler.sources.inputs import checked
from assembler.values.items import PROTECTED, SHEDDABLE, Item
from assembler.values.plain import mend
from assembler.values.shed import Shed
from assembler.values.spec import Entry, Spec
from assembler.values.text import Count, as_text

_FIXED = ("text", "file", "skill")


class BoundInputs(NamedTuple):
    values: dict[str, Any]
    items: dict[str, list[Item]]  # for each tier but history, most relevant first
    shed: list[Shed]  # repeats and repairs
    excluded: list[str]  # the entries whose `when` was false
    memories: list[str]  # the paths of the memory files


def bind(spec: Spec, inputs: Mapping[str, Any] | None) -> BoundInputs:
    count = meter_for(spec.api, spec.model, spec.tokenizer).count
    bound = BoundInputs(checked(spec, inputs, count), {}, [], [], [])
    ids: set[str] = set()
    for name, entries, rules in _prepared(spec):
        items: list[Item] = []
        measures: set[str] = set()
        for order, (entry, fixed) in enumerate(entries):
            if entry.when is not None and not templates.evaluate(entry.when, bound.values):
                bound.excluded.append(entry.id)
            elif fixed:
                items.append(fixed)
            else:
                for found in _documents(name, entry, bound):
                    measures.add(found.measure)
                    items.append(_item(name, entry, order, found, spec.tools.fetch))
        if {"score", "distance"} <= measures:
            raise InputError(f"The {name} tier mixes `score` and `distance`, which do not compare. Use one of them.")
        items = _by_score(items) if measures - {""} else items
        bound.items[name] = _distinct([*items, *rules], ids, bound.shed, count) if items or rules else items
    return bound


@lru_cache(maxsize=64)
def _prepared(spec: Spec) -> list[tuple[str, list[tuple[Entry, Item | None]], list[Item]]]:
    """Each tier's entries, with the items that no input can change."""
    tiers = []
    for name in (*PROTECTED, *SHEDDABLE):
        tier = spec.tiers[name]
        entries: list[tuple[Entry, Item | None]] = [
            (entry, _item(name, entry, order, Document(entry.id, entry.value), spec.tools.fetch))
            if entry.source in _FIXED
            else (entry, None)
            for order, entry in enumerate(tier.entries)
        ]
        rules = []
        for heading, lines in (("Constraints", tier.constraints), ("Invariants", tier.invariants)):
            if lines:
                text = "\n- ".join([f"{heading}:", *(line.rstrip("\n") for line in lines)])
                rules.append(Item(name, f"{name}.{heading.lower()}", text, text, pinned=True, authored=True))
        tiers.append((name, entries, rules))
    return tiers


def _documents(tier: str, entry: Entry, bound: BoundInputs) -> Iterator[Document]:
    values = bound.values
    if entry.source == "template":
        yield Document(entry.id, templates.render(entry.value, values))
    elif entry.source == "memory":
        bound.memories.append(path := memory.locate(entry, values))
        yield Document(entry.id, memory.read(path, name=repr(entry.value)))
    elif tier in PROTECTED and entry.each is None:
        yield Document(entry.id, "" if values[entry.value] is None else as_text(values[entry.value]))
    else:
        each = entry.each
        render = None if each is None else lambda item: templates.render(each, {**values, "item": item})
        for where, element in elements(entry.id, values[entry.value]):
            found = document(where, element, render)
            yield Document(where, found.text) if tier in PROTECTED else found


def _item(tier: str, entry: Entry, order: int, found: Document, fetch: bool) -> Item:
    authored = entry.source in _FIXED or (entry.source == "template" and not entry.uses)
    if tier in PROTECTED:
        return Item(tier, found.id, found.text, found.text, pinned=True, authored=authored, order=order)

    source = pointer(found.id, fetch)
    if entry.source == "skill":
        opening, closing = wrapper("skill", entry.description + found.text, {"name": entry.name})
        opening += f"{entry.description}\n\n"
        brief = f"{opening.rstrip()}\n[Its instructions were left out; {source}]{closing}"
    elif entry.source == "memory":
        opening, closing = wrapper("memory", found.text, {})
        brief = f"[The notes in your memory were left out; {source}]"
    else:
        attributes = {"id": found.id, "title": found.title, "source": found.source}
        is_prose = authored and entry.source != "file"  # the author's own words need no frame
        opening, closing = ("", "") if is_prose else wrapper("document", found.text, attributes)
        brief = f"{opening}[Its text was left out{f'; {source}' if fetch or is_prose else ''}]{closing}"
    whole, pinned = f"{opening}{found.text}{closing}", entry.pin or found.pin
    texts, cited = (found.text, whole, opening, closing, brief), entry.cite and not found.pin
    return Item(tier, found.id, *texts, pinned, cited, authored, order, entry.globbed, found.score, found.title)


def _by_score(items: list[Item]) -> list[Item]:
    """Scored items take one another's places, best first. The others stay where they are."""
    ranked = iter(sorted((item for item in items if item.score is not None), key=lambda item: -(item.score or 0)))
    return [item if item.score is None else next(ranked) for item in items]


def _distinct(items: list[Item], ids: set[str], shed: list[Shed], count: Count) -> list[Item]:
    """Without blanks and exact repeats, with lone surrogates repaired, and with an id each."""
    kept: dict[tuple[str, str], Item] = {}
    for item in items:
        if item.id in ids:  # chunks of one document often share its id
            item = item._replace(
                id=next(name for n in range(len(ids), 2 * len(ids) + 1) if (name := f"{item.id}#{n}") not in ids)
            )
        ids.add(item.id)
        if not item.authored and mend(item.whole) is not item.whole:
            item = Item(*(mend(field) if isinstance(field, str) else field for field in item))  # type: ignore[arg-type]
            size = count(item.whole)
            shed.append(
                Shed(item.tier, item.id, "repaired", "it held lone surrogates, which UTF-8 cannot carry", size, size)
            )
        key = item.id if item.tier == "task" else item.text, item.title  # a task may well compare two equal texts
        if not item.text or item.text.isspace():
            if item.title or item.opening.startswith("<skill"):
                kept["", item.id] = item
            elif item.opening.startswith("<document") and not item.authored:
                shed.append(Shed(item.tier, item.id, "dropped", "it was empty", count(item.whole), 0))
        elif first := kept.get(key):
            kept[key] = first._replace(pinned=first.pinned or item.pinned, cited=first.cited and item.cited)
            shed.append(Shed(item.tier, item.id, "dropped", f"it was a duplicate of {first.id}", count(item.whole), 0))
        else:
            kept[key] = item
    return list(kept.values())
