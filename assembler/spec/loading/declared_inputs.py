"""The inputs that a spec declares, set against those that it uses."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from typing import Any, NamedTuple

from assembler.caches import Cache
from assembler.sources.validation import validator_for
from assembler.spec.loading.amounts import SizeReader
from assembler.spec.loading.entries import InputUses
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.shape import coerce_and_validate, read_switch
from assembler.spec.problems import Problems, suggest
from assembler.values.spec import Input
from assembler.values.text import nearest

_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_PYTHON_TYPES = {"str": "string", "text": "string", "float": "number", "list": "array", "dict": "object"}
# The keys of a declaration that are not part of its schema.
_OWN_KEYS = ("default", "max_tokens")
# The keywords of JSON Schema that have no validator of their own.
_ANNOTATIONS = ("title", "description", "examples", "deprecated", "readOnly", "writeOnly")
_SUBSCHEMAS = ("definitions", "then", "else")

SchemaPath = tuple[str | int, ...]


class SchemaFault(NamedTuple):
    """What is wrong with a JSON Schema, and where in it."""

    path: SchemaPath
    message: str
    fix: str


# Checking a schema takes milliseconds, and specs that share a parent share its schemas. Only sound ones are kept.
_sound_schemas: Cache[bool] = Cache()


def read_inputs(root: Node, *, uses: InputUses, sizes: SizeReader, problems: Problems) -> dict[str, Input]:
    """Every input that the spec declares or uses."""
    _compare_with_uses(root, uses, problems)
    inputs = {}
    for name, node in root.items("inputs"):
        schema = _read_schema(name, node, problems)
        default = node.find("default")
        if default and default.value is not None:
            _check_default(name, default, schema=schema, problems=problems)
        inputs[name] = Input(
            schema=schema or None,
            required=default is None,
            default=node.get("default"),
            max_tokens=sizes.read(node.find("max_tokens"), min_tokens=1),
        )
    for name in uses.first_use:
        inputs.setdefault(name, Input())
    _check_query(root.find("tiers", "retrieved", "query"), inputs, problems)
    return inputs


def _check_query(query: Node | None, inputs: dict[str, Input], problems: Problems) -> None:
    """Report an input's bare name, which would rank the documents by that very word."""
    if query and query.value in inputs:
        message = f"`query` is a template, so this is the word `{query.value}` and not the input."
        problems.add("bad-template", query.location, message=message, fix=f'Write "{{{{ {query.value} }}}}".')


def _compare_with_uses(root: Node, uses: InputUses, problems: Problems) -> None:
    declared = dict(root.items("inputs"))
    unused = [name for name in declared if name not in uses.first_use]
    failed_earlier = problems.failed
    for name, location in uses.first_use.items():
        if name in declared:
            continue
        meant = nearest(name, unused, 0.8)
        if meant:
            unused.remove(meant)
            message = f"`{name}` is not declared, and `{meant}` is declared but never used."
            fix = f"Did you mean `{meant}`?"
            problems.add("misspelt-input", location, message=message, fix=fix, related=declared[meant].heading)
        elif declared and name not in uses.named and not root.closest("inputs").pruned:
            fix = "Add it to `inputs`."
            similar = nearest(name, declared)
            if similar:
                fix = f"Did you mean `{similar}`? If not, add it to `inputs`."
            problems.add("undeclared-input", location, message=f"`{name}` is used but not declared.", fix=fix)

    if failed_earlier:
        return  # A broken entry may be what uses an input.
    for name in unused:
        message = f"The input `{name}` is declared but never used, so the model never sees it."
        problems.add("unused-input", declared[name].heading, message=message, fix="Use it in a tier, or remove it.")


def _read_schema(name: str, node: Node, problems: Problems) -> dict[str, Any]:
    """An input's schema, which is empty when it has none or is reported as wrong."""
    if node.get("type") == "string":
        for choice in node.children("enum"):
            if choice.bare:
                choice.value = choice.bare  # The choice 1.10 is text, though it has no quotes.
    schema = {key: child.data() for key, child in node.items() if key not in _OWN_KEYS}
    if not schema:
        return {}
    fault = schema_fault(json.dumps(schema))
    if fault:
        message = f"The schema of `{name}` is wrong: {fault.message}."
        problems.add("bad-input", node.closest(*fault.path).location, message=message, fix=fault.fix)
        return {}
    _check_keywords(node, schema, problems)
    return schema


def _check_keywords(node: Node, schema: dict[str, Any], problems: Problems) -> None:
    known = {*validator_for(schema).VALIDATORS, *_ANNOTATIONS, *_SUBSCHEMAS, *_OWN_KEYS}
    for key in schema:
        if key in known or key.startswith(("$", "x-", "content")) or key.endswith("Contains"):
            continue
        message = f"`{key}` is not a JSON Schema keyword, so it checks nothing."
        fix = "Remove it."
        meant = nearest(key, known)
        if meant:
            fix = f"Did you mean `{meant}`?"
        problems.add("unknown-schema-keyword", node.value[key].heading, message=message, fix=fix)


def _check_default(name: str, default: Node, *, schema: dict[str, Any], problems: Problems) -> None:
    if schema:
        for error in coerce_and_validate(default, validator_for(schema)):
            location = default.closest(*error.absolute_path).location
            message = f"The default of `{name}` breaks its own schema: {error.message:.200}."
            problems.add("bad-input", location, message=message, fix="Change the default or the schema.")
    has_type = "type" in schema or "enum" in schema
    if not has_type and read_switch(default) is not None:
        message = f"`{default.bare}` is read as text here, and any text counts as true."
        fix = "Write true or false, or give a `type`."
        problems.add("ambiguous-default", default.location, message=message, fix=fix)


def schema_fault(text: str, patterns: bool = True) -> SchemaFault | None:
    """The first fault in a JSON Schema, which is given as JSON. `patterns` checks its regular expressions too."""
    key = (text, patterns)
    if _sound_schemas.get(key):
        return None
    schema = json.loads(text)
    fault = _keyword_fault(schema, patterns=patterns) or _reference_fault(schema)
    if fault is None:
        _sound_schemas.put(key, True, size=sys.getsizeof(key) + sys.getsizeof(text))
    return fault


def _keyword_fault(schema: dict[str, Any], *, patterns: bool) -> SchemaFault | None:
    from jsonschema import SchemaError

    if not isinstance(schema.get("$schema", ""), str):
        return SchemaFault(("$schema",), "`$schema` is not an address", "Remove it.")
    try:
        dialect: Any = type(validator_for(schema))
        dialect.check_schema(schema, format_checker=dialect.FORMAT_CHECKER if patterns else None)
    except SchemaError as error:
        path = tuple(error.absolute_path)
        value = error.instance
        if path[-1:] == ("type",) and isinstance(value, str):
            fix = suggest(_PYTHON_TYPES.get(value, value), _JSON_TYPES)
            return SchemaFault(path, f"`{value}` is not a type", fix)
        if path == ("required",):
            fix = "An input is required unless it has a `default`."
            return SchemaFault(path, "`required` lists an object's keys", fix)
        return SchemaFault(path, f"{error.message:.200}", "Correct it to JSON Schema.")
    return None


def _reference_fault(schema: dict[str, Any]) -> SchemaFault | None:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    for path, reference in _references(schema):
        try:
            resolver = Registry().resolver_with_root(DRAFT202012.create_resource(schema))
            resolver.lookup(reference)
        except (Unresolvable, ValueError):
            fix = "Define it under `$defs`; nothing is downloaded."
            return SchemaFault(path, f"`{reference}` is not in this schema", fix)
        if path == ("$ref",) and reference == "#":
            return SchemaFault(path, "it refers only to itself", "Remove the `$ref`.")
    return None


def _references(value: Any, path: SchemaPath = ()) -> Iterator[tuple[SchemaPath, str]]:
    """Each `$ref` in a schema with its path, apart from any inside literal data."""
    if isinstance(value, list):
        for index, child in enumerate(value):
            yield from _references(child, (*path, index))
    elif isinstance(value, dict):
        for key, child in value.items():
            if key == "$ref" and isinstance(child, str):
                yield (*path, key), child
            elif key not in ("const", "enum", "examples", "default"):
                yield from _references(child, (*path, key))
