"""Answers a call to one of the library's tools. A bad call is explained to the model, and never raises."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

from assembler.errors import InputError
from assembler.plan.account import Offer
from assembler.plan.tools.toolsets import ToolPlanner
from assembler.plugins import RankError
from assembler.select.sentences import sentences
from assembler.sources.memory import MemoryFile
from assembler.values.items import FETCH_TOOL, REMEMBER_TOOL, SEARCH_TOOL
from assembler.values.plain import parsed
from assembler.values.shed import Shed
from assembler.values.spec import Spec
from assembler.values.text import as_text

T = TypeVar("T")

logger = logging.getLogger("assembler")

_REQUIRED = {FETCH_TOOL: ("id",), REMEMBER_TOOL: ("key", "value"), SEARCH_TOOL: ("query",)}


def answer(spec: Spec, offer: Offer, shed: Sequence[Shed], *, name: str, arguments: object) -> str | None:
    """The result of a call, or None if the tool is not one that this context offered."""
    is_search = name == SEARCH_TOOL and offer.tool_planner.spec.tools.search
    if not (is_search or name in offer.tool_planner.catalogue.own):
        return None
    required = _REQUIRED[name]
    given = parsed(arguments) if isinstance(arguments, str) else arguments
    needs = " and ".join(f"`{key}`" for key in required)
    if not isinstance(given, Mapping):
        return f"[Nothing was done: the arguments were not a JSON object. Call {name} again with {needs}.]"
    if any(given.get(key) is None for key in required):
        return f"[Nothing was done: {name} needs {needs}. Call it again.]"
    if name == SEARCH_TOOL:
        return _search(offer, given["query"])
    if name == REMEMBER_TOOL:
        return _write_note(offer, given["key"], given["value"])

    from assembler.answers.fetching import fetch

    page = given.get("page", 1)
    return fetch(spec, offer, shed, id=given["id"], page=page, query=given.get("query"), range=given.get("range"))


def remember(offer: Offer, key: object, value: object) -> str:
    """Save a note, and say so to the model."""
    _notes(offer).write(as_text(key), as_text(value))
    return "[The note was saved.]"


def forget(offer: Offer, key: object) -> str:
    """Remove a note, and tell the model whether there was one."""
    if _notes(offer).write(as_text(key), None):
        return "[The note was forgotten.]"
    return "[No note has that key, so nothing changed.]"


def find_tools(offer: Offer, search: Callable[[ToolPlanner], T]) -> T:
    """What a search finds, by matching words if `rank` fails. The shed log is written by now, so that is a warning."""
    planner = offer.tool_planner
    try:
        return search(planner)
    except RankError as error:
        record = error.record()
        logger.warning("%s: %s (%s)", planner.spec.name, record.reason, record.code)
        return search(planner._replace(ranker=None))


def _notes(offer: Offer) -> MemoryFile:
    if len(offer.memories) != 1:
        raise InputError(f"This context has {len(offer.memories)} memory files. `remember` needs one `memory` entry.")
    return offer.memories[0]


def _write_note(offer: Offer, key: object, value: object) -> str:
    try:
        if isinstance(value, str) and not value.strip():
            return forget(offer, key)
        return remember(offer, key, value)
    except InputError as error:
        return f"[The note was not saved: {error}]"


def _search(offer: Offer, query: object) -> str:
    if not isinstance(query, str):
        return f"[Nothing was done: `query` must be text. Call {SEARCH_TOOL} again.]"
    planner = offer.tool_planner
    if planner.defers_natively:
        return "[Nothing was loaded. Use the tool search that is among your tools.]"
    if not planner.defers:
        return "[Every tool is already loaded.]"
    found = find_tools(offer, lambda tools: tools.found(query))
    if not any(found):
        return "[No tool that can be loaded matches that. Try other words for the action, or for what it acts on.]"
    descriptions = {function.name: function.description or "" for function in planner.catalogue.functions}
    lines = [f"- {name}: {''.join(sentences(descriptions[name].strip())[:1]).strip()}" for name in found.loaded]
    if lines:
        lines.insert(0, "[These tools are now loaded. If one is gone later, search for it again.]")
    if found.waiting:
        lines.append(f"[Other tools match too. To load one, search its name: {', '.join(found.waiting)}.]")
    if found.too_large:
        lines.append(f"[These match, but are too large to load in the room for tools: {', '.join(found.too_large)}.]")
    return "\n".join(lines)
