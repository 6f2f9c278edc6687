"""Function tools as OpenAI's models read them: a TypeScript namespace."""

from __future__ import annotations

from typing import Any

from assembler.providers.metering.meter import compact
from assembler.providers.wire import listed, mapping
from assembler.values.messages import Wire

_PLAIN = {"integer": "number", "number": "number", "string": "string", "boolean": "boolean", "null": "null"}


def namespace(functions: list[Wire]) -> str:
    """The text that declares these functions to the model."""
    declarations = "".join(map(_function, functions))
    return f"namespace functions {{\n\n{declarations}}} // namespace functions"


def _function(function: Wire) -> str:
    schema = mapping(function.get("parameters"))
    # Definitions are removed as they are written out, so this is a copy of the caller's.
    definitions = dict(mapping(schema.get("$defs") or schema.get("definitions")))
    argument = ""
    if schema.get("properties"):
        argument = f"_: {_comment(schema.get('description'))}{_type(schema, definitions)}"
    return f"{_comment(function.get('description'))}type {function.get('name')} = ({argument}) => any;\n\n"


def _type(schema: Wire, definitions: Wire) -> str:
    name = str(schema.get("$ref")).rpartition("/")[2]
    if name in definitions:  # Each is written out once, so that a recursive type ends.
        return _type(mapping(definitions.pop(name)), definitions)
    if schema.get("enum"):
        return " | ".join(map(compact, listed(schema["enum"])))
    options = schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf")
    if options:
        return " | ".join(_type(mapping(option), definitions) for option in listed(options))
    if mapping(schema.get("properties")):
        return _object(schema, definitions)
    if "items" in schema:
        return f"{_type(mapping(schema['items']), definitions)}[]"
    kinds = listed(schema.get("type"))
    if not kinds:
        return "any"
    return " | ".join(_PLAIN.get(str(kind), "any") for kind in kinds)


def _object(schema: Wire, definitions: Wire) -> str:
    required = listed(schema.get("required"))
    text = "{\n"
    for name, child in schema["properties"].items():
        label = name if name in required else f"{name}?"
        text += _property(label, mapping(child), definitions)
    return text + "}"


def _property(label: str, schema: Wire, definitions: Wire) -> str:
    text = ""
    if schema.get("title"):
        text += f"// {schema['title']}\n//\n"
    text += _comment(schema.get("description"))
    text += f"{label}: {_type(schema, definitions)},"
    if "default" in schema:
        text += f" // default: {compact(schema['default'])}"
    return text + "\n"


def _comment(text: Any) -> str:
    return "".join(f"// {line}\n" for line in str(text or "").splitlines())
