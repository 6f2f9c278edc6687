"""Reads the tool definitions of one call into a catalogue, and remembers it so that a turn does not pay again."""

from __future__ import annotations

import marshal
from typing import Any

from assembler.caches import Cache, estimate_bytes
from assembler.errors import InputError
from assembler.providers import provider_for
from assembler.providers.definitions import (
    accepts_deferral,
    native_search,
    read_tool,
    sendable,
    sent_name,
    without_deferral,
)
from assembler.providers.meter import Meter
from assembler.providers.registry import meter_for
from assembler.providers.tools import is_search_tool
from assembler.providers.wire import dumps, mapping, optional_field
from assembler.values.items import FETCH_TOOL, REMEMBER_TOOL
from assembler.values.messages import Wire
from assembler.values.plain import plain
from assembler.values.shed import Cause, Shed
from assembler.values.snapshots import snapshot
from assembler.values.spec import Spec
from assembler.values.text import Count
from assembler.values.tools import Catalogue, Function

_FETCH = {
    "name": FETCH_TOOL,
    "description": "Read content that was cut, cleared, summarised or not yet loaded. Notes in brackets give its id.",
    "inputSchema": {
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "The id, exactly as the note gives it."},
            "range": {"type": "string", "description": "The part that a note names, such as lines 10-200."},
            "page": {"type": "integer", "description": "Which page to read, from 1."},
            "query": {"type": "string", "description": "Words to look for, to get only the matching passages."},
        },
        "required": ["id"],
    },
}
_REMEMBER = {
    "name": REMEMBER_TOOL,
    "description": "Save a lasting note to your memory. It replaces one with the same key. An empty value forgets it.",
    "inputSchema": {
        "type": "object",
        "properties": {"key": {"type": "string", "description": "A short name."}, "value": {"type": "string"}},
        "required": ["key", "value"],
    },
}

_GIVEN_TWICE = Cause("duplicate", "it was given twice")
_SURROGATES = Cause("invalid", "it held lone surrogates")
_RENAMED = Cause("invalid", "the API refuses its name, so it has another, which `context.tool_name` maps back")
_NO_SEARCH = Cause("invalid", "the model has no tool search on this API, so no tool is deferred")
_NO_TOOLS = Catalogue(functions=(), builtin=(), shed=(), sizes={}, own=frozenset(), read_only={})

# For this many bytes of definitions, a catalogue and what is derived from it hold about one object.
_BYTES_AN_OBJECT = 25

_catalogues: Cache[Catalogue] = Cache()


def read_tools(spec: Spec, given: Any = None) -> Catalogue:
    """The tools in the spec's file, those that are `given`, and those that the library offers."""
    rules = spec.tools
    definitions: list[Any] = list(rules.definitions)
    if isinstance(given, list | tuple):
        definitions += given
    elif given is not None:
        definitions.append(given)
    if not (definitions or rules.fetch or rules.remember):
        return _NO_TOOLS

    meter = meter_for(spec.api, spec.model, spec.tokenizer)
    content = _as_bytes(definitions)
    key = meter, rules.fetch, rules.remember, content
    catalogue = _catalogues.get(key)
    if catalogue is None:
        catalogue = _read(definitions, _own_tools(spec), spec, meter.count)
        # marshal writes an array's number as bare bytes, which another number may share. Such a key is not safe.
        if snapshot(plain(marshal.loads(content), "A tool")) == plain(definitions, "A tool"):
            _catalogues.put(key, catalogue, estimate_bytes(content, objects=len(content) // _BYTES_AN_OBJECT))
    return catalogue


def meter_with_tools(spec: Spec, catalogue: Catalogue) -> Meter:
    """The meter for a history that may load the catalogue's tools. It is the same object from turn to turn."""
    meter = meter_for(spec.api, spec.model, spec.tokenizer)
    may_defer = spec.tools.search and native_search(spec)
    if not (may_defer or any(function.is_deferred for function in catalogue.functions)):
        return meter

    def with_tools() -> Meter:
        return meter.with_tools(provider_for(spec.api).tools.write(list(catalogue.functions), list(catalogue.builtin)))

    return catalogue.derived.get(meter, with_tools)


def _own_tools(spec: Spec) -> list[Wire]:
    tools: list[Wire] = []
    if spec.tools.fetch:
        tools.append(_FETCH)
    if spec.tools.remember:
        tools.append(_REMEMBER)
    return tools


def _as_bytes(definitions: list[Any]) -> bytes:
    # Version 2 of the format writes equal values as equal bytes, and it is many times faster than JSON.
    try:
        return marshal.dumps(definitions, 2)
    except ValueError:
        return marshal.dumps(plain(definitions, "A tool"), 2)


def _read(definitions: list[Any], own: list[Wire], spec: Spec, count: Count) -> Catalogue:
    functions: dict[str, Function] = {}
    builtin: list[Wire] = []
    shed: list[Shed] = []
    read_only: dict[str, bool] = {}
    names: dict[str, str] = {}  # the caller's name for each tool, by the name that is sent
    for position, definition in enumerate([*definitions, *own]):
        where = f"tools[{position}]"
        mended: list[str] = []
        definition = plain(definition, where, mended)
        for member in _members(definition):
            sent = _take_name(member, spec.api, taken=names)
            read_only |= _read_only_hints(member, sent)
        for tool in read_tool(definition, spec.api, where):
            if not accepts_deferral(spec):
                if not isinstance(tool, Function) and is_search_tool(tool):
                    shed.append(_NO_SEARCH.record("tools", tool["type"], "dropped", before=count(dumps(tool)), after=0))
                    continue
                tool = without_deferral(tool)
            if not isinstance(tool, Function):
                builtin.append(tool)
                continue
            tool, repairs = _repaired(tool, spec, count)
            shed += repairs
            if functions.get(tool.name, tool) != tool:
                raise InputError(f"Two different tools are named {tool.name!r}. Rename one of them.")
            if tool.name in functions:
                shed.append(_GIVEN_TWICE.record("tools", tool.name, "dropped", before=count(dumps(tool)), after=0))
            if mended:
                tokens = count(dumps(tool))
                shed.append(_SURROGATES.record("tools", tool.name, "repaired", before=tokens, after=tokens))
            functions[tool.name] = tool
    given_names = {sent: name for sent, name in names.items() if sent != name}
    sizes = {name: count(dumps(function)) for name, function in functions.items()}
    shed += [
        _RENAMED.record("tools", sent, "repaired", before=sizes[sent], after=sizes[sent])
        for sent in sorted(given_names.keys() & sizes.keys())
    ]
    return Catalogue(
        functions=tuple(functions[name] for name in sorted(functions)),
        builtin=tuple(sorted(builtin, key=dumps)),
        shed=tuple(shed),
        sizes=sizes,
        own=frozenset(tool["name"] for tool in own),
        read_only=read_only,
        given_names=given_names,
    )


def _repaired(given: Function, spec: Spec, count: Count) -> tuple[Function, list[Shed]]:
    """A function as the API takes it, and a record of each repair."""
    function, reasons = sendable(given, spec)
    repairs = []
    for reason in reasons:
        before = count(dumps(given))
        after = count(dumps(function))
        repairs.append(Cause("invalid", reason).record("tools", function.name, "repaired", before=before, after=after))
    return function, repairs


def _members(definition: Any) -> list[Wire]:
    """The tools in an MCP server's list, or else the definition itself."""
    if isinstance(mapping(definition).get("tools"), list):
        return [member for tool in definition["tools"] for member in _members(tool)]
    return [definition] if optional_field(definition, "name") else []


def _take_name(tool: Wire, api: str, *, taken: dict[str, str]) -> str:
    """The name under which a tool is sent, which no tool of another name may then have."""
    name = tool["name"]
    sent = sent_name(tool, api)
    if taken.setdefault(sent, name) != name:
        raise InputError(f"The tools {taken[sent]!r} and {name!r} would both be sent as {sent!r}. Rename one.")
    return sent


def _read_only_hints(tool: Wire, sent: str) -> dict[str, bool]:
    """What an MCP tool says about whether it changes anything. A history may call it by either name."""
    annotations = mapping(tool.get("annotations"))
    hint = annotations.get("readOnlyHint", annotations.get("read_only_hint"))
    return dict.fromkeys((tool["name"], sent), hint) if isinstance(hint, bool) else {}
