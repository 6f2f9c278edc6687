"""Binds inputs to a spec: every entry becomes the items that it stands for on this call."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from assembler.caches import per_spec
from assembler.providers.registry import meter_for
from assembler.sources import memory, relevance, templates
from assembler.sources.chosen_files import read_chosen_file
from assembler.sources.cleaning import Cleaner
from assembler.sources.documents import Document, elements, read_document
from assembler.sources.item_builders import FIXED_SOURCES, example_items, given_rules, make_item, rule_items
from assembler.sources.media_documents import with_media
from assembler.sources.validation import check_size, checked
from assembler.values.framing import quoted
from assembler.values.items import PROTECTED, SHEDDABLE, Item
from assembler.values.layout import PlannedItem
from assembler.values.shed import Cause, Shed
from assembler.values.spec import Entry, Spec
from assembler.values.text import as_text


class BoundInputs(NamedTuple):
    """What a spec and its inputs come to on one call, before anything is fitted."""

    values: dict[str, Any]
    items: dict[str, list[Item]]  # for each tier but history, most relevant first
    shed: list[Shed]  # repeats and repairs
    left_out: list[PlannedItem]  # the repeats, and the documents that missed their entry's cutoff
    excluded: list[str]  # the entries whose `when` was false
    memories: list[memory.MemoryFile]
    store: memory.Store | None  # where notes live, if not in files
    query: str | None = None  # what the documents were retrieved for, if the spec says


class _PreparedTier(NamedTuple):
    """The items of a tier that no input can change."""

    name: str
    fixed: dict[int, Item]  # by the entry's place in the tier
    rules: list[Item]


def bind(spec: Spec, inputs: Mapping[str, Any] | None, store: memory.Store | None = None) -> BoundInputs:
    """Check the inputs, and make the items of every tier but history."""
    count = meter_for(spec.api, spec.model, spec.tokenizer).count
    values = checked(spec, inputs, count)
    cleaner = Cleaner(count)
    bound = BoundInputs(
        values=values, items={}, shed=cleaner.shed, left_out=cleaner.left_out, excluded=[], memories=[], store=store
    )
    for tier in _prepare(spec):
        if not spec.tiers[tier.name].entries and not tier.rules:
            bound.items[tier.name] = []
            continue
        left_out: list[tuple[Item, Cause]] = []
        items = _with_rules(spec, tier, _bind_tier(spec, tier, bound, left_out))
        if items:
            items = cleaner.clean(items)
        for item, cause in left_out:
            cleaner.leave_out(item, cause)
        bound.items[tier.name] = items

    query = spec.tiers["retrieved"].query
    if query is not None:
        return bound._replace(query=templates.render(query, values))
    return bound


@per_spec
def _prepare(spec: Spec) -> list[_PreparedTier]:
    prepared = []
    for name in (*PROTECTED, *SHEDDABLE):
        tier = spec.tiers[name]
        fixed = {}
        for order, entry in enumerate(tier.entries):
            if entry.source in FIXED_SOURCES:
                document = Document(entry.id, entry.value)
                fixed[order] = make_item(name, entry, document, order=order, fetch=spec.tools.fetch)
        prepared.append(_PreparedTier(name=name, fixed=fixed, rules=rule_items(name, tier)))
    return prepared


def _with_rules(spec: Spec, tier: _PreparedTier, items: list[Item]) -> list[Item]:
    """Rules from inputs follow the spec's own, which every caller shares in the cache."""
    entries = spec.tiers[tier.name].entries
    content = [item for item in items if not entries[item.order].heading]
    given = [item for item in items if entries[item.order].heading]
    return content + tier.rules + given


def _given_rules(spec: Spec, entry: Entry, values: Mapping[str, Any]) -> Document:
    text = given_rules(entry.value, values[entry.value])
    max_tokens = spec.inputs[entry.value].max_tokens
    if max_tokens is not None:
        # The input was measured as JSON, and the fit proof needs the bound to hold for the list that is sent.
        count = meter_for(spec.api, spec.model, spec.tokenizer).count
        check_size(entry.value, tokens=count(text), max_tokens=max_tokens)
    return Document(entry.id, text)


def _bind_tier(spec: Spec, tier: _PreparedTier, bound: BoundInputs, left_out: list[tuple[Item, Cause]]) -> list[Item]:
    """The items of a tier's entries, most relevant first.

    Excluded entries and memory files are noted in `bound`, and documents that miss their entry's cutoff in `left_out`.
    """
    items = []
    for order, entry in enumerate(spec.tiers[tier.name].entries):
        if entry.when is not None and not templates.evaluate(entry.when, bound.values):
            bound.excluded.append(entry.id)
        elif order in tier.fixed:
            items.append(tier.fixed[order])
        elif entry.source == "examples":
            items += example_items(tier.name, entry, bound.values, order=order)
        elif entry.heading:
            rules = _given_rules(spec, entry, bound.values)
            items.append(make_item(tier.name, entry, rules, order=order, fetch=spec.tools.fetch))
        elif tier.name in PROTECTED:
            documents = list(_documents(tier.name, entry, bound))
            items += [_item(spec, tier.name, entry, document, order=order) for document in documents]
        else:
            documents = list(_documents(tier.name, entry, bound))
            relevance.check_scores(entry, documents)
            found = [_item(spec, tier.name, entry, document, order=order) for document in documents]
            for rank, item in enumerate(relevance.by_score(found), start=1):
                cause = relevance.cutoff(entry, item, rank=rank)
                if cause:
                    left_out.append((item, cause))
                else:
                    items.append(item)
    return relevance.fused(items, spec.tiers[tier.name].entries)


def _item(spec: Spec, tier: str, entry: Entry, document: Document, *, order: int) -> Item:
    item = make_item(tier, entry, document, order=order, fetch=spec.tools.fetch)
    if document.block is None:
        return item
    return with_media(spec, item, document.block)


def _documents(tier: str, entry: Entry, bound: BoundInputs) -> Iterator[Document]:
    """The content of an entry whose text depends on the call."""
    if entry.source == "template":
        yield Document(entry.id, templates.render(entry.value, bound.values))
    elif entry.source == "path":
        yield Document(entry.id, read_chosen_file(entry, bound.values))
    elif entry.source == "memory":
        notes = memory.MemoryFile(memory.filled_path(entry, bound.values), entry, bound.store)
        bound.memories.append(notes)
        yield Document(entry.id, notes.read())
    elif tier in PROTECTED and entry.each is None:
        value = bound.values[entry.value]
        if value is None:
            value = ""
        # The task is sent as a user's turn with no tags round it, so a customer's text could pass for ours there.
        text = as_text(value)
        yield Document(entry.id, quoted(text) if tier == "task" else text)
    else:
        yield from _element_documents(tier, entry, bound.values)


def _element_documents(tier: str, entry: Entry, values: Mapping[str, Any]) -> Iterator[Document]:
    """One document for each element of an entry's input."""
    for where, element in elements(entry.id, values[entry.value]):
        text = None
        if entry.each is not None:
            text = templates.render(entry.each, {**values, "item": element})
        document = read_document(where, element, rendered=text)
        if tier in PROTECTED:
            # Protected content keeps the caller's order, and is neither labelled nor ranked.
            document = Document(where, document.text)
        yield document
