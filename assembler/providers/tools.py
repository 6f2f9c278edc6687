"""Tool definitions: any common shape in, and the same bytes out for the same tools."""

from __future__ import annotations

import marshal
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from assembler.errors import InputError
from assembler.items import FETCH_TOOL, REMEMBER_TOOL, Shed
from assembler.memo import MIB, Memo
from assembler.plain import plain
from assembler.providers.apis import DIALECTS
from assembler.providers.billing import meter_for
from assembler.providers.dialect import Function, Wire, dumps
from assembler.providers.openai_chat import declare
from assembler.spec import Spec

_FETCH = {
    "name": FETCH_TOOL,
    "description": "Read back content that was cut, cleared, summarised or only cited. Notes in brackets give its id.",
    "inputSchema": {
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "The id, exactly as the note gives it."},
            "page": {"type": "integer", "description": "Which page to read, from 1."},
            "query": {"type": "string", "description": "Words to look for, to get only the matching passages."},
        },
        "required": ["id"],
    },
}
_REMEMBER = {
    "name": REMEMBER_TOOL,
    "description": "Save a lasting note to your memory. A note with the same key is replaced.",
    "inputSchema": {
        "type": "object",
        "properties": {"key": {"type": "string", "description": "A short name."}, "value": {"type": "string"}},
        "required": ["key", "value"],
    },
}

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parameters_json_schema", "parametersJsonSchema")
_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_ALIASES = {"dict": "object", "list": "array", "tuple": "array", "float": "number", "int": "integer", "bool": "boolean"}
_NAMED_SCHEMAS = ("properties", "$defs", "definitions", "patternProperties")
_SUBSCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")
_EXAMPLES = re.compile(
    r"(?is)<examples?>.*?</examples?>|```.*?```|\s*\((?:e\.g\.|for example|such as)[^()]*\)"
    r"|^\W*examples?\b[^\n]{0,20}:.*?(?=\n\n|\Z)|,?\s(?:e\.g\.|for example\b|such as\b|examples?:).*?(?=\.\s|\.?\Z|\n)",
    re.MULTILINE,
)


def _without_examples(text: str) -> str:
    return _EXAMPLES.sub("", text).strip()


def _first_sentence(text: str) -> str:
    return re.split(r"(?<=[.!?])\s|(?<=。)|\n", _without_examples(text), maxsplit=1)[0]


# For each level of `tools.shorten`: what it costs, and what is left of a tool's and of a parameter's description.
Rewrite = Callable[[str], str]
SHORTENINGS: tuple[tuple[str, Rewrite, Rewrite], ...] = (
    ("", str, str),
    ("its examples", _without_examples, _without_examples),
    ("all but the first sentence of each description", _first_sentence, _first_sentence),
    ("all but the first sentence, and its parameters' descriptions", _first_sentence, lambda text: ""),
)


@dataclass(frozen=True, slots=True, eq=False)
class Toolset:
    frozen: bytes  # so that each request gets its own copy
    tokens: int
    parts: tuple[tuple[str, str, int], ...] = ()  # the name, text and rough size of each function
    shed: tuple[Shed, ...] = ()

    @property
    def wire(self) -> list[Wire]:
        definitions: list[Wire] = marshal.loads(self.frozen)
        return definitions


NO_TOOLS = Toolset(marshal.dumps([]), 0)
_toolsets: Memo[Toolset] = Memo(16 * MIB)


def toolset(spec: Spec, given: Any = None, level: int = 0) -> Toolset:
    """The spec's own tools and the `given` ones, shortened to `level`."""
    rules, meter = spec.tools, meter_for(spec.api, spec.model, spec.tokenizer)
    tools = [*rules.definitions, *(given if isinstance(given, list | tuple) else [] if given is None else [given])]
    if not (tools or rules.fetch or rules.remember):
        return NO_TOOLS
    try:
        content = marshal.dumps(tools, 2)  # this version writes equal values as equal bytes
    except ValueError:
        content = marshal.dumps(plain(tools, "A tool"), 2)
    key = (meter, rules.fetch, rules.remember, level, content)
    if known := _toolsets.get(key):
        return known

    functions, builtin, shed = {}, [], []
    for position, tool in enumerate([*tools, *[_FETCH] * rules.fetch, *[_REMEMBER] * rules.remember]):
        mended: list[str] = []
        for part in read_tool(plain(tool, f"tools[{position}]", mended), spec.api, f"tools[{position}]"):
            if not isinstance(part, Function):
                builtin.append(part)
                continue
            size = meter.count(dumps(part))
            if part.name in functions and functions[part.name] != part:
                raise InputError(f"Two different tools are named {part.name!r}. Rename one of them.")
            if part.name in functions:
                shed.append(Shed("tools", part.name, "dropped", "it was given twice", size, 0))
            if mended:
                shed.append(Shed("tools", part.name, "repaired", "it held lone surrogates", size, size))
            functions[part.name] = part

    sizes, chosen = [], []
    for name, function in sorted(functions.items()):
        chosen.append(_shorten(function, level) if level else function)
        before, after = meter.count(dumps(function)), meter.count(dumps(chosen[-1]))
        sizes.append((name, dumps(declare(chosen[-1])), after))
        if chosen[-1] != function:
            shed.append(Shed("tools", name, "shortened", f"to fit, it lost {SHORTENINGS[level][0]}", before, after))
    wire = DIALECTS[spec.api].tools(chosen, sorted(builtin, key=dumps))
    made = Toolset(marshal.dumps(wire), meter.tools(wire) if wire else 0, tuple(sizes), tuple(shed))
    return _toolsets.put(key, made, 3 * len(content))


def read_tool(tool: Any, api: str, where: str) -> Iterator[Function | Wire]:
    """The functions in a definition, or the definition itself if it is one of the provider's own tools."""
    if not isinstance(tool, dict) or not tool:
        raise InputError(f"{where} is not a tool definition. Give a mapping in OpenAI, Anthropic, Gemini or MCP shape.")
    tool = {key: value for key, value in sorted(tool.items()) if value is not None and key != "cache_control"}
    kind = tool.get("type")
    if declarations := tool.pop("functionDeclarations", None) or tool.pop("function_declarations", None):
        yield from (_function(declaration, "gemini", api, where) for declaration in declarations)
        yield from [tool] if tool else []
    elif "function" in tool:
        yield _function(tool["function"], "openai-chat", api, where)
    elif "input_schema" in tool:
        yield _function(tool, "anthropic", api, where)
    elif kind == "function":
        yield _function(tool, "openai-responses", api, where)
    elif kind is None and ("name" in tool or api != "gemini"):
        yield _function(tool, "", api, where)
    else:
        yield tool


def _function(given: Any, source: str, api: str, where: str) -> Function:
    name = given.get("name") if isinstance(given, dict) else None
    if not isinstance(name, str) or not DIALECTS[api].tool_name.fullmatch(name):
        rule = DIALECTS[api].tool_name.pattern
        raise InputError(f"{where} is named {name!r}, which the {api} API refuses. Make the name match {rule}.")
    description, schema = given.get("description"), next(filter(None, map(given.get, _SCHEMA_KEYS)), None)
    if not isinstance(description, str | None) or not isinstance(schema, dict | None):
        raise InputError(f"Tool {name!r} is malformed. Its description must be text, and its parameters a JSON Schema.")

    # A provider's further keys mean nothing to another provider, except `strict`.
    skipped = {"name", "description", *_SCHEMA_KEYS, *(("type",) if source == "openai-responses" else ())}
    own = given.keys() - skipped if source == api else given.keys() & ({"strict"} if api != "gemini" else set())
    extras = {key: given[key] for key in sorted(own)}
    if api == "openai-responses" and source != api:
        extras.setdefault("strict", False)  # left out, this API tightens the schema
    if source == api == "gemini" and given.get("parameters"):
        return Function(name, description, None, {"parameters": _walk(schema, dict), **extras})  # not JSON Schema
    if schema is not None:
        schema = _walk({"type": "object"} | schema, lambda node: _with_json_types(node, name))
        if schema.get("type") != "object":
            raise InputError(f"The parameters of tool {name!r} are not an object. Wrap them in `type: object`.")
    return Function(name, description, schema, extras)


def _walk(schema: Any, change: Callable[[Wire], Wire]) -> Any:
    """The schema with `change` applied to each node, and keywords sorted. Properties keep the author's order."""
    if isinstance(schema, list):
        return [_walk(child, change) for child in schema]
    if not isinstance(schema, dict):
        return schema
    node = dict(sorted(change(schema).items()))
    for key, value in node.items():
        if key in _NAMED_SCHEMAS and isinstance(value, dict):
            node[key] = {name: _walk(child, change) for name, child in value.items()}
        elif key in _SUBSCHEMAS:
            node[key] = _walk(value, change)
    return node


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


def _shorten(function: Function, level: int) -> Function:
    _, of_tool, of_parameter = SHORTENINGS[level]

    def shorter(node: Wire) -> Wire:
        node = {key: value for key, value in node.items() if key not in ("examples", "example")}
        if isinstance(node.get("description"), str) and (text := of_parameter(node.pop("description"))):
            node["description"] = text
        return node

    extras = {key: value for key, value in function.extras.items() if key != "input_examples"}
    if "parameters" in extras:
        extras["parameters"] = _walk(extras["parameters"], shorter)
    description = function.description and (of_tool(function.description) or function.description)
    return Function(function.name, description, _walk(function.schema, shorter), extras)
