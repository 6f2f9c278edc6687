"""Reads a tool definition in any provider's shape or in MCP's, and says how a spec's API may send or defer it."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator
from typing import Any

from assembler.providers.registry import Provider, detect_tool, provider_for
from assembler.providers.tools import NativeSearch, ToolDefinitionError, ToolFormat, normalise, repair_schema, sort_keys
from assembler.providers.wire import optional_field
from assembler.values.messages import Wire
from assembler.values.spec import Spec
from assembler.values.tools import DEFER_LOADING, Function

# People mix shapes, so a schema is accepted under any of these names in any shape.
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")
_COMMON_KEYS = frozenset({"name", "description", *_SCHEMA_KEYS})
_LOOKS_LIKE_A_NAME = re.compile(r"[\w.:/-]{1,200}")  # anything else may be private text, which no error quotes
# MCP's SDK dumps a tool with `input_schema`, so that it looks like Anthropic's. These keys are for the client alone.
_MCP_KEYS = frozenset({"title", "annotations", "icons", "execution", "meta", "_meta", "output_schema", "outputSchema"})
_MCP_NAME = re.compile(r"[a-zA-Z0-9_./-]{1,128}")


def read_tool(tool: Any, api: str, where: str) -> Iterator[Function | Wire]:
    """The functions in a definition, or the definition itself if it is one of the provider's own tools."""
    if not isinstance(tool, dict) or not tool:
        raise ToolDefinitionError(
            f"{where} is not a tool definition.", fix="Give a mapping in OpenAI, Anthropic, Gemini or MCP shape."
        )
    if _is_mcp_tool(tool):
        tool = tool | {"name": sent_name(tool, api)}
    tool = {key: value for key, value in sorted(tool.items()) if value is not None and key != "cache_control"}
    target = provider_for(api)
    source = detect_tool(tool)

    if source is not None:
        unpacked = source.tools.unpack(tool)
        for declaration in unpacked.declarations:
            if tool.get(DEFER_LOADING) and isinstance(declaration, dict):
                # In Chat's shape, people put the flag beside the declaration as well as in it.
                declaration = declaration | {DEFER_LOADING: True}
            yield _read_function(declaration, source=source.tools, target=target, where=where)
        if unpacked.builtin:
            yield sort_keys(unpacked.builtin)
    elif _is_mcp_listing(tool):
        for position, listed in enumerate(tool["tools"]):
            yield from read_tool(listed, api, f"{where}.tools[{position}]")
    elif target.tools.is_builtin(tool, where):
        yield sort_keys(tool)
    else:
        yield _read_function(tool, source=None, target=target, where=where)


def sendable(function: Function, spec: Spec) -> tuple[Function, list[str]]:
    """The function as the spec's API takes it, and the reason for each repair."""
    rules = provider_for(spec.api).tools
    function, reasons = repair_schema(function, rules)
    # An unknown model is on another server, which may take what the provider refuses.
    if spec.model.known:
        rules.check(function)
    return function, reasons


def tool_name(tool: Wire) -> str | None:
    """The name in a definition of any shape, or None unless it names exactly one tool."""
    declarations = [tool]
    source = detect_tool(tool)
    if source is not None:
        declarations = source.tools.unpack(tool).declarations
    if len(declarations) != 1:
        return None
    return optional_field(declarations[0], "name") or None


def sent_name(tool: Wire, api: str) -> str:
    """A tool's name in a request. The caller cannot choose an MCP server's names, so those are made to suit the API."""
    name = optional_field(tool, "name")
    pattern = provider_for(api).tools.name_pattern
    if pattern.fullmatch(name) or not (_is_mcp_tool(tool) and _MCP_NAME.fullmatch(name)):
        return name
    simple = re.sub(r"[./]", "_", name)
    if pattern.fullmatch(simple):
        return simple
    # It is too long or starts badly. The hash keeps apart the names that differ only in what is cut.
    return f"_{simple[-54:]}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"


def _is_mcp_tool(tool: Wire) -> bool:
    return "inputSchema" in tool or ("input_schema" in tool and not _MCP_KEYS.isdisjoint(tool))


def _is_mcp_listing(tool: Wire) -> bool:
    """Whether it is an MCP server's whole answer to `tools/list`."""
    return "type" not in tool and "name" not in tool and isinstance(tool.get("tools"), list)


def _read_function(declaration: Any, *, source: ToolFormat | None, target: Provider, where: str) -> Function:
    name = optional_field(declaration, "name")
    pattern = target.tools.name_pattern
    if not pattern.fullmatch(name):
        if _LOOKS_LIKE_A_NAME.fullmatch(name):
            where = f"{where} ({name!r})"
        raise ToolDefinitionError(
            f"{where} has no name that the {target.name} API takes.", fix=f"Make the name match {pattern.pattern}."
        )
    description = declaration.get("description")
    schema = _schema_in(declaration)
    if not isinstance(description, str | None) or not isinstance(schema, dict | None):
        raise ToolDefinitionError(
            f"Tool {name!r} is malformed.", fix="Its description must be text, and its parameters a JSON Schema."
        )

    is_native = source is target.tools
    extra_keys = declaration.keys() - _COMMON_KEYS
    if "input_schema" in declaration:
        extra_keys -= _MCP_KEYS
    if not is_native:
        # Most of one provider's further keys mean nothing to another.
        extra_keys &= target.tools.shared_keys | {DEFER_LOADING}
    extras = {key: sort_keys(declaration[key]) for key in sorted(extra_keys)}

    if is_native:
        native_schema = target.tools.native_schema(declaration)
        if native_schema:
            return Function(name=name, description=description, schema=None, extras=native_schema | extras)
    if schema is not None:
        schema = normalise(schema, tool=name)
    function = Function(name=name, description=description, schema=schema, extras=extras)
    if is_native:
        return function
    return target.tools.adopt(function, source)


def _schema_in(declaration: Wire) -> Any:
    for key in _SCHEMA_KEYS:
        if declaration.get(key):
            return declaration[key]
    return None


def accepts_deferral(spec: Spec) -> bool:
    """Whether the caller's `defer_loading` may be sent. Of a model that is not known, the caller knows best."""
    if provider_for(spec.api).tools.search is None:
        return False
    return spec.model.tool_search_api == spec.api or not spec.model.known


def native_search(spec: Spec) -> NativeSearch | None:
    """The provider's search, if the library may add it to a request."""
    if spec.tools.native_search and spec.model.tool_search_api == spec.api:
        return provider_for(spec.api).tools.search
    return None


def without_deferral(tool: Function | Wire) -> Function | Wire:
    """A tool without the flag, on itself or on the members of a namespace."""
    if isinstance(tool, Function):
        return tool.undeferred()
    tool = {key: value for key, value in tool.items() if key != DEFER_LOADING}
    if isinstance(tool.get("tools"), list):
        tool["tools"] = [without_deferral(inner) if isinstance(inner, dict) else inner for inner in tool["tools"]]
    return tool
