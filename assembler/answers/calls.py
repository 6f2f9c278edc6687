"""Answers a call to one of the library's tools. A bad call is explained to the model, and never raises."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from assembler.errors import InputError
from assembler.plan.account import Offer
from assembler.select.sentences import sentences
from assembler.values.items import FETCH_TOOL, REMEMBER_TOOL, SEARCH_TOOL
from assembler.values.plain import parsed

if TYPE_CHECKING:
    from assembler.context import Context

Arguments = Mapping[str, Any]


class _Tool(NamedTuple):
    required: tuple[str, ...]
    answer: Callable[[Context, Offer, Arguments], str]


def answer(context: Context, offer: Offer, name: str, arguments: object) -> str | None:
    """The result of a call, or None if the tool is not one that this context offered."""
    is_search = name == SEARCH_TOOL and offer.tool_planner.spec.tools.search
    if not (is_search or name in offer.tool_planner.catalogue.own):
        return None
    tool = _TOOLS[name]
    given = parsed(arguments) if isinstance(arguments, str) else arguments
    needs = " and ".join(f"`{key}`" for key in tool.required)
    if not isinstance(given, Mapping):
        return f"[Nothing was done: the arguments were not a JSON object. Call {name} again with {needs}.]"
    if any(given.get(key) is None for key in tool.required):
        return f"[Nothing was done: {name} needs {needs}. Call it again.]"
    return tool.answer(context, offer, given)


def _fetch(context: Context, offer: Offer, given: Arguments) -> str:
    return context.fetch(given["id"], page=given.get("page", 1), query=given.get("query"), range=given.get("range"))


def _remember(context: Context, offer: Offer, given: Arguments) -> str:
    try:
        if isinstance(given["value"], str) and not given["value"].strip():
            return context.forget(given["key"])
        return context.remember(given["key"], given["value"])
    except InputError as error:
        return f"[The note was not saved: {error}]"


def _search(context: Context, offer: Offer, given: Arguments) -> str:
    query = given["query"]
    if not isinstance(query, str):
        return f"[Nothing was done: `query` must be text. Call {SEARCH_TOOL} again.]"
    planner = offer.tool_planner
    if planner.defers_natively:
        return "[Nothing was loaded. Use the tool search that is among your tools.]"
    if not planner.defers:
        return "[Every tool is already loaded.]"
    names = planner.matches(query)
    if not names:
        return "[No tool that can be loaded matches that. Try other words for the action, or for what it acts on.]"
    descriptions = {function.name: function.description or "" for function in planner.catalogue.functions}
    lines = [f"- {name}: {''.join(sentences(descriptions[name].strip())[:1]).strip()}" for name in names]
    return "\n".join(["[These tools are now loaded. If one is gone later, search for it again.]", *lines])


_TOOLS = {
    FETCH_TOOL: _Tool(required=("id",), answer=_fetch),
    REMEMBER_TOOL: _Tool(required=("key", "value"), answer=_remember),
    SEARCH_TOOL: _Tool(required=("query",), answer=_search),
}
