"""The inputs that a spec declares, set against those that it uses."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from assembler.errors import Location
from assembler.sources.schemas import validator_for
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.shape import SWITCHES, respell
from assembler.spec.loading.sizes import SizeReader
from assembler.spec.problems import Problems, suggest
from assembler.values.spec import Input
from assembler.values.text import nearest

_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_PYTHON_TYPES = {"str": "string", "text": "string", "float": "number", "list": "array", "dict": "object"}
_ANNOTATIONS = {
    "title",
    "description",
    "examples",
    "deprecated",
    "readOnly",
    "writeOnly",
    "definitions",
    "then",
    "else",
}


def read_inputs(
    root: Node, used: Mapping[str, Location], named: Mapping[str, Node], sizes: SizeReader, problems: Problems
) -> dict[str, Input]:
    """`used` holds every input that the spec needs, and `named` those that a key such as `input` gives outright."""
    declared = dict(root.items("inputs"))
    unused = [name for name in declared if name not in used]
    complete = not problems.failed  # a broken entry may be what uses an input
    for name, at in used.items():
        if name in declared:
            continue
        if match := nearest(name, unused, 0.8):
            unused.remove(match)
            message = f"`{name}` is not declared, and `{match}` is declared but never used."
            problems.add("misspelt-input", at, message, f"Did you mean `{match}`?", declared[match].heading)
        elif declared and name not in named and not root.closest("inputs").pruned:
            match = nearest(name, declared)
            fix = f"Did you mean `{match}`? If not, add it to `inputs`." if match else "Add it to `inputs`."
            problems.add("undeclared-input", at, f"`{name}` is used but not declared.", fix)
    for name in unused if complete else ():
        message = f"The input `{name}` is declared but never used, so the model never sees it."
        problems.add("unused-input", declared[name].heading, message, "Use it in a tier, or remove it.")
    inputs = {name: _declare(name, node, sizes, problems) for name, node in declared.items()}
    return inputs | {name: Input() for name in used if name not in inputs}


def _declare(name: str, node: Node, sizes: SizeReader, problems: Problems) -> Input:
    for choice in node.children("enum") if node.get("type") == "string" else ():
        choice.value = choice.bare or choice.value
    schema = {key: child.data() for key, child in node.items() if key not in ("default", "max_tokens")}
    if fault := schema_fault(json.dumps(schema)) if schema else None:
        path, message, fix = fault
        problems.add("bad-input", node.closest(*path).location, f"The schema of `{name}` is wrong: {message}.", fix)
        schema = {}
    elif schema:
        known = {*validator_for(schema).VALIDATORS, *_ANNOTATIONS, "default", "max_tokens"}
        for key in schema.keys() - known:
            if not key.startswith(("$", "x-", "content")) and not key.endswith("Contains"):
                match = nearest(key, known)
                message = f"`{key}` is not a JSON Schema keyword, so it checks nothing."
                fix = f"Did you mean `{match}`?" if match else "Remove it."
                problems.add("unknown-schema-keyword", node.value[key].heading, message, fix)
    default = node.find("default")
    if default and default.value is not None:
        for error in respell(default, validator_for(schema)) if schema else ():
            at = default.closest(*error.absolute_path).location
            message = f"The default of `{name}` breaks its own schema: {error.message:.200}."
            problems.add("bad-input", at, message, "Change the default or the schema.")
        if not schema.keys() & {"type", "enum"} and (default.bare or "").lower() in SWITCHES:
            message = f"`{default.bare}` is read as text here, and any text counts as true."
            problems.add("ambiguous-default", default.location, message, "Write true or false, or give a `type`.")
    return Input(
        schema or None, default is None, node.get("default"), sizes.read(node.find("max_tokens"), min_tokens=1)
    )


@lru_cache(maxsize=256)
def schema_fault(text: str, patterns: bool = True) -> tuple[tuple[str | int, ...], str, str] | None:
    """The path, message and fix for the first fault in a JSON Schema, which is given as JSON."""
    from jsonschema import SchemaError
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    schema = json.loads(text)
    if not isinstance(schema.get("$schema", ""), str):
        return ("$schema",), "`$schema` is not an address", "Remove it."
    try:
        draft: Any = type(validator_for(schema))
        draft.check_schema(schema, format_checker=draft.FORMAT_CHECKER if patterns else None)
    except SchemaError as error:
        path, value = tuple(error.absolute_path), error.instance
        if path[-1:] == ("type",) and isinstance(value, str):
            return path, f"`{value}` is not a type", suggest(_PYTHON_TYPES.get(value, value), _TYPES)
        if path == ("required",):
            return path, "`required` lists an object's keys", "An input is required unless it has a `default`."
        return path, f"{error.message:.200}", "Correct it to JSON Schema."
    for path, reference in _references(schema):
        try:
            Registry().resolver_with_root(DRAFT202012.create_resource(schema)).lookup(reference)
        except (Unresolvable, ValueError):
            return path, f"`{reference}` is not in this schema", "Define it under `$defs`; nothing is downloaded."
        if path == ("$ref",) and reference == "#":
            return path, "it refers only to itself", "Remove the `$ref`."
    return None


def _references(value: Any, path: tuple[str | int, ...] = ()) -> Iterator[tuple[tuple[str | int, ...], str]]:
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        if key == "$ref" and isinstance(inner, str):
            yield (*path, key), inner
        elif key not in ("const", "enum", "examples", "default"):
            yield from _references(inner, (*path, key))
