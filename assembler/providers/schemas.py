"""Walks and normalises the JSON Schema of a tool's parameters, so that equal tools give equal bytes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from assembler.providers.tools import ToolDefinitionError
from assembler.values.messages import Wire

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_ALIASES = {"dict": "object", "list": "array", "tuple": "array", "float": "number", "int": "integer", "bool": "boolean"}
_NAMED_SCHEMAS = ("properties", "$defs", "definitions", "patternProperties")
_SUBSCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")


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
            node[key] = sort_keys(value)
    return node


def sort_keywords(schema: Any) -> Any:
    """The schema with its keywords sorted, and nothing else changed."""
    return walk(schema, lambda node: node)


def sort_keys(value: Any) -> Any:
    """Any JSON with its keys sorted. The names under `properties` keep their order, which the model sees."""
    if isinstance(value, list):
        return [sort_keys(child) for child in value]
    if not isinstance(value, dict):
        return value
    ordered = {}
    for key in sorted(value, key=str):
        child = value[key]
        if key == "properties" and isinstance(child, dict):
            ordered[key] = {name: sort_keys(schema) for name, schema in child.items()}
        else:
            ordered[key] = sort_keys(child)
    return ordered


def normalise(schema: Wire, *, tool: str) -> Wire:
    """A tool's parameters as an object schema, with JSON's own names for types."""
    normal: Wire = walk({"type": "object"} | schema, lambda node: _with_json_type(node, tool))
    if normal.get("type") != "object":
        raise ToolDefinitionError(
            f"The parameters of tool {tool!r} are not an object.", fix="Wrap them in `type: object`."
        )
    return normal


def has_optional(schema: Wire | None) -> bool:
    """Whether any object in the schema has a property that it does not require."""
    optional: list[str] = []

    def collect(node: Wire) -> Wire:
        required = node.get("required") or ()
        properties = node.get("properties") or ()
        optional.extend(name for name in properties if name not in required)
        return node

    walk(schema, collect)
    return bool(optional)


def has_open_object(schema: Wire | None) -> bool:
    """Whether any object in the schema has properties, and allows others beside them."""
    open_objects: list[Wire] = []

    def collect(node: Wire) -> Wire:
        if node.get("properties") and node.get("additionalProperties") is not False:
            open_objects.append(node)
        return node

    walk(schema, collect)
    return bool(open_objects)


def _with_json_type(node: Wire, tool: str) -> Wire:
    """Tool lists in the wild spell types as Python or OpenAPI does, which providers refuse."""
    given = node.get("type")
    if not isinstance(given, str) or given in _TYPES:
        return node
    json_type = _ALIASES.get(given.lower(), given.lower())
    if json_type == "any":
        return {key: value for key, value in node.items() if key != "type"}
    if json_type not in _TYPES:
        raise ToolDefinitionError(
            f"Tool {tool!r} has a parameter of type {given!r}.", fix=f"Use one of {', '.join(_TYPES)}."
        )
    return node | {"type": json_type}
