"""Reads a tool definition in any common shape, so that equal tools give equal bytes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from assembler.errors import InputError
from assembler.providers.registry import CODECS
from assembler.values.messages import Wire
from assembler.values.tools import Function

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_ALIASES = {"dict": "object", "list": "array", "tuple": "array", "float": "number", "int": "integer", "bool": "boolean"}
_NAMED_SCHEMAS = ("properties", "$defs", "definitions", "patternProperties")
_SUBSCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")


def read_tool(tool: Any, api: str, where: str) -> Iterator[Function | Wire]:
    """The functions in a definition, or the definition itself if it is one of the provider's own tools."""
    if not isinstance(tool, dict) or not tool:
        raise InputError(f"{where} is not a tool definition. Give a mapping in OpenAI, Anthropic, Gemini or MCP shape.")
    tool = {key: value for key, value in sorted(tool.items()) if value is not None and key != "cache_control"}
    kind = tool.get("type")
    if spelling := tool.keys() & {"functionDeclarations", "function_declarations"}:
        declarations = tool.pop(min(spelling))
        for declaration in declarations if isinstance(declarations, list) else [declarations]:
            yield _function(declaration, "gemini", api, where)
        yield from [_sorted(tool)] if tool else []
    elif kind is None and "name" not in tool and isinstance(tool.get("tools"), list):  # MCP's answer to tools/list
        for position, each in enumerate(tool["tools"]):
            yield from read_tool(each, api, f"{where}.tools[{position}]")
    elif "function" in tool:
        yield _function(tool["function"], "openai-chat", api, where)
    elif "input_schema" in tool:
        yield _function(tool, "anthropic", api, where)
    elif kind == "function":
        yield _function(tool, "openai-responses", api, where)
    elif kind is None and ("name" in tool or api != "gemini"):
        yield _function(tool, "", api, where)
    elif kind is not None and api == "gemini":
        raise InputError(f"{where} is another provider's own tool, of type {kind!r}. Use one that Gemini has.")
    else:
        yield _sorted(tool)


def _function(given: Any, source: str, api: str, where: str) -> Function:
    name = given.get("name") if isinstance(given, dict) else None
    if not isinstance(name, str) or not CODECS[api].tool_name.fullmatch(name):
        rule = CODECS[api].tool_name.pattern
        raise InputError(f"{where} has no name that the {api} API takes. Make the name match {rule}.")
    description, schema = given.get("description"), next(filter(None, map(given.get, _SCHEMA_KEYS)), None)
    if not isinstance(description, str | None) or not isinstance(schema, dict | None):
        raise InputError(f"Tool {name!r} is malformed. Its description must be text, and its parameters a JSON Schema.")

    # A provider's further keys mean nothing to another provider, except `strict`.
    skipped = {"name", "description", *_SCHEMA_KEYS, *(("type",) if source == "openai-responses" else ())}
    own = given.keys() - skipped if source == api else given.keys() & ({"strict"} if api != "gemini" else set())
    extras = {key: _sorted(given[key]) for key in sorted(own)}
    if source == api == "gemini" and given.get("parameters"):
        return Function(name, description, None, {"parameters": walk(schema, dict), **extras})  # not JSON Schema
    if schema is not None:
        schema = walk({"type": "object"} | schema, lambda node: _with_json_types(node, name))
        if schema.get("type") != "object":
            raise InputError(f"The parameters of tool {name!r} are not an object. Wrap them in `type: object`.")
    if api.startswith("openai") and not source.startswith("openai"):
        if schema is not None and not schema.keys() & {"properties", "$ref"}:
            schema = walk(schema | {"properties": {}}, dict)  # OpenAI refuses an object without them
        if source == "anthropic" and extras.get("strict") and _has_optional(schema):
            extras["strict"] = False  # OpenAI's strict mode refuses optional parameters
    if api == "openai-responses" and source != api:
        extras.setdefault("strict", False)  # left out, this API tightens the schema
    return Function(name, description, schema, dict(sorted(extras.items())))


def walk(schema: Any, change: Callable[[Wire], Wire]) -> Any:
    """The schema with `change` applied to each node, and keywords sorted. Properties keep the author's order."""
    if isinstance(schema, list):
        return [walk(child, change) for child in schema]
    if not isinstance(schema, dict):
        return schema
    node = dict(sorted(change(schema).items()))
    for key, value in node.items():
        if key in _NAMED_SCHEMAS and isinstance(value, dict):
            node[key] = {name: walk(child, change) for name, child in value.items()}
        elif key in _SUBSCHEMAS:
            node[key] = walk(value, change)
        else:
            node[key] = _sorted(value)
    return node


def _sorted(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            key: {name: _sorted(each) for name, each in child.items()}
            if key == "properties" and isinstance(child, dict)
            else _sorted(child)
            for key, child in sorted(value.items(), key=lambda pair: str(pair[0]))
        }
    return [_sorted(child) for child in value] if isinstance(value, list) else value


def _has_optional(schema: Wire | None) -> bool:
    nodes: list[Wire] = []

    def note(node: Wire) -> Wire:
        nodes.append(node)
        return node

    walk(schema, note)
    return any(name not in (node.get("required") or ()) for node in nodes for name in node.get("properties") or ())


def _with_json_types(node: Wire, tool: str) -> Wire:
    """Tool lists in the wild spell types as Python or OpenAPI does, which providers refuse."""
    given = node.get("type")
    if not isinstance(given, str) or given in _TYPES:
        return node
    kind = _ALIASES.get(given.lower(), given.lower())
    if kind == "any":
        return {key: value for key, value in node.items() if key != "type"}
    if kind not in _TYPES:
        raise InputError(f"Tool {tool!r} has a parameter of type {given!r}. Use one of {', '.join(_TYPES)}.")
    return node | {"type": kind}
