"""Function tools as OpenAI's models read them: a TypeScript namespace."""

from __future__ import annotations

from typing import Any

from assembler.providers.billing.meter import compact, listed, mapping
from assembler.values.messages import Wire

_PLAIN = {"integer": "number", "number": "number", "string": "string", "boolean": "boolean", "null": "null"}


def namespace(functions: list[Wire]) -> str:
    return f"namespace functions {{\n\n{''.join(map(_function, functions))}}} // namespace functions"


def _function(function: Wire) -> str:
    schema = mapping(function.get("parameters"))
    definitions = mapping(schema.get("$defs") or schema.get("definitions"))
    argument = (
        f"_: {_comment(schema.get('description'))}{_type(schema, definitions)}" if schema.get("properties") else ""
    )
    return f"{_comment(function.get('description'))}type {function.get('name')} = ({argument}) => any;\n\n"


def _type(schema: Wire, definitions: Wire) -> str:
    name = str(schema.get("$ref")).rpartition("/")[2]
    if name in definitions:  # each is written out once, so that a recursive type ends
        return _type(mapping(definitions.pop(name)), definitions)
    if choices := schema.get("enum"):
        return " | ".join(map(compact, listed(choices)))
    if options := schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf"):
        return " | ".join(_type(mapping(option), definitions) for option in listed(options))
    if properties := mapping(schema.get("properties")):
        required = listed(schema.get("required"))
        lines = (_property(key, mapping(child), key in required, definitions) for key, child in properties.items())
        return f"{{\n{''.join(lines)}}}"
    if "items" in schema:
        return f"{_type(mapping(schema['items']), definitions)}[]"
    return " | ".join(_PLAIN.get(str(kind), "any") for kind in listed(schema.get("type"))) or "any"


def _property(name: str, schema: Wire, required: bool, definitions: Wire) -> str:
    title = f"// {schema['title']}\n//\n" if schema.get("title") else ""
    default = f" // default: {compact(schema['default'])}" if "default" in schema else ""
    line = f"{name}{'' if required else '?'}: {_type(schema, definitions)},{default}"
    return f"{title}{_comment(schema.get('description'))}{line}\n"


def _comment(text: Any) -> str:
    return "".join(f"// {line}\n" for line in str(text or "").splitlines())
