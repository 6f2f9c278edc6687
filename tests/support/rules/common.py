"""Checks that every provider makes. Like the rules that use them, they yield one line for each violation."""

import re
from collections import Counter

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class Disputed(str):
    """A violation of a documented or reported rule that a provider has also been recorded letting through."""


def words(text):
    return frozenset(text.split())


def camel(key):
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), key)


def version(model):
    """(4, 5) for claude-sonnet-4-5-20250929 and gpt-4.5, (4, 0) for claude-sonnet-4-20250514, (0, 0) for o3."""
    match = re.search(r"(?:claude(?:-[a-z]+)?|gpt|gemini)-(\d+)(?:[.-](\d)(?!\d))?", model)
    return (int(match[1]), int(match[2] or 0)) if match else (0, 0)


def keys(path, value, allowed, required=""):
    for key in sorted(value.keys() - allowed):
        yield f"{path}.{key}: unknown key"
    for key in required.split():
        if value.get(key) is None:
            yield f"{path}.{key}: required"


def unique(path, what, values):
    for value, times in Counter(values).items():
        if times > 1:
            yield f"{path}: {what} must be unique, but {value!r} occurs {times} times"


def tool_names(names, pattern=NAME):
    for name in names:
        if not pattern.fullmatch(name):
            yield f"tools: name {name!r} must match {pattern.pattern}"
    yield from unique("tools", "names", names)


def schema_nodes(schema):
    """A JSON Schema and the schemas inside it."""
    if not isinstance(schema, dict):
        return
    yield schema
    children = [schema.get("items"), schema.get("additionalProperties")]
    for key in ("properties", "$defs", "definitions"):
        children += (schema.get(key) or {}).values()
    for key in ("anyOf", "oneOf", "allOf", "prefixItems"):
        children += schema.get(key) or []
    for child in children:
        yield from schema_nodes(child)


def schema_rules(path, schema, refused_at_top):
    for key in sorted(schema.keys() & words(refused_at_top)):
        yield f"{path}: {key} is not supported at the top level"
    for node in schema_nodes(schema):
        flags = [node.get(key) for key in ("required", "exclusiveMinimum", "exclusiveMaximum")]
        if isinstance(node.get("items"), list) or any(isinstance(flag, bool) for flag in flags):
            yield f"{path}: must match JSON Schema draft 2020-12"
