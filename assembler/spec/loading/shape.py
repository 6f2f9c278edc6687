"""Holds a tree to the JSON Schema of specs, and words the failures."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assembler.sources.validation import validator_for
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.yaml_tree import unquoted_value
from assembler.spec.problems import Problems, suggest
from assembler.values.text import nearest

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator

SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
# What people call a key before they know its name here.
_SYNONYMS = {
    "max_tokens": ("reserve_output", "budget"),
    "max_output_tokens": ("reserve_output",),
    "context_window": ("window",),
    "provider": ("api",),
    "variables": ("inputs",),
    "path": ("file",),
    "if": ("when",),
    "rules": ("constraints",),
    "floor": ("min",),
    "ceiling": ("max",),
    "memory": ("skills",),
    "documents": ("retrieved",),
    "rag": ("retrieved",),
    "conversation": ("history",),
    "messages": ("history",),
}


KeyPath = Sequence[str | int]


def schema_text() -> str:
    """The JSON Schema of specs, as it is published."""
    here = Path(__file__)
    path = here.with_name("spec.schema.json")  # The build copies it here from the repository's schemas/.
    if not path.exists():
        path = here.parents[3] / "schemas" / path.name
    return path.read_text(encoding="utf-8")


def read_switch(node: Node) -> bool | None:
    """What an unquoted yes, no, on or off stands for. It is None for anything else."""
    if node.bare is None:
        return None
    return SWITCHES.get(node.bare.lower())


def coerce_and_validate(root: Node, validator: Validator) -> list[ValidationError]:
    """Change each unquoted scalar to the type that the schema wants there, and return the errors that remain."""
    errors = list(validator.iter_errors(root.data()))
    changed = False
    for error in errors:
        node = root.closest(*error.absolute_path)
        if error.validator not in ("type", "pattern") or not node.bare:
            continue
        schema: Any = error.schema
        wanted = str(schema.get("type"))
        switch = read_switch(node)
        if "boolean" in wanted and switch is not None:
            node.value = switch
            changed = True
        elif error.validator == "type" and "string" in wanted and "integer" not in wanted and "number" not in wanted:
            node.value = node.bare
            changed = True
    if changed:
        return list(validator.iter_errors(root.data()))
    return errors


def enforce_schema(root: Node, problems: Problems) -> None:
    """Report whatever breaks the schema and remove it, so that later stages can trust the rest."""
    parent_of_broken: dict[Node, Node] = {}
    for error in coerce_and_validate(root, _validator()):
        path = list(error.absolute_path)
        node = root.closest(*path)
        schema: Any = error.schema
        if error.validator == "additionalProperties":
            known = list(schema["properties"])
            for key, child in node.items():
                if key not in known:
                    parent_of_broken[child] = node
                    _report_unknown_key(key, child, path=path, known=known, problems=problems)
        elif error.validator == "required":
            _report_missing_key(node, error, problems)
        elif node not in parent_of_broken:
            parent_of_broken[node] = root.closest(*path[:-1])
            _report_bad_value(node, path=path, schema=schema, problems=problems)
    _prune(parent_of_broken)


def _prune(parent_of_broken: Mapping[Node, Node]) -> None:
    for parent in set(parent_of_broken.values()):
        parent.pruned = True
        if isinstance(parent.value, dict):
            parent.value = {key: node for key, node in parent.value.items() if node not in parent_of_broken}
        else:
            parent.value = [node for node in parent.value if node not in parent_of_broken]


def _report_missing_key(node: Node, error: ValidationError, problems: Problems) -> None:
    schema: Any = error.schema
    known = schema.get("properties") or _schema()["properties"]
    # A misspelt key is reported as unknown, and need not be reported as missing too.
    misspelt = {nearest(key, known) for key in node.value if key not in known}
    for key in schema["required"]:
        # jsonschema gives an error for each missing key, and names that key only in its message.
        if key not in node.value and key not in misspelt and key in error.message:
            message = f"{_label(error.absolute_path)} has no `{key}`."
            problems.add("missing-key", node.heading, message=message, fix=f"Add `{key}`. {known[key]['description']}")


def _report_bad_value(node: Node, *, path: KeyPath, schema: Mapping[str, Any], problems: Problems) -> None:
    value = node.value
    if isinstance(value, dict) and schema.get("type") == "string" and node.span:
        message = "YAML reads this as a mapping, because of its `: ` or braces, and text is needed."
        problems.add("text-is-mapping", node.location, message=message, fix="Put the whole text in quotes.")
        return
    if "enum" in schema and isinstance(value, str):
        choices = dict.fromkeys(str(choice) for choice in schema["enum"])
        fix = suggest(value, choices)
    elif path == ["threshold"] and isinstance(value, int | float) and 1 < value <= 100:
        fix = f"It is a share of the window: write {value}% or {value / 100:g}."
    elif _is_quoted_by_mistake(node, schema):
        fix = "Remove the quotes, which make it text."
    else:
        fix = schema["description"]
    location = node.location
    if isinstance(value, dict | list):
        location = node.heading
    problems.add("bad-value", location, message=f"{_label(path)} cannot be {_describe(value)}.", fix=fix)


def _is_quoted_by_mistake(node: Node, schema: Mapping[str, Any]) -> bool:
    """Whether a text would be a right number or boolean without its quotes."""
    if not isinstance(node.value, str) or node.bare is not None:
        return False
    value = unquoted_value(node.value)
    return isinstance(value, int | float) and validator_for(schema).is_valid(value)


def _describe(value: Any) -> str:
    if isinstance(value, dict):
        return "a mapping"
    if isinstance(value, list):
        return "a list"
    if value in (None, ""):
        return "empty"
    return f"`{value!s:.60}`"


def _report_unknown_key(key: str, node: Node, *, path: KeyPath, known: list[str], problems: Problems) -> None:
    message = f"{_label(path)} has no key called `{key}`."
    if path == ["tiers"]:
        message = f"`{key}` is not a tier."
    problems.add("unknown-key", node.heading, message=message, fix=_fix_for_unknown_key(key, path, known))


def _fix_for_unknown_key(key: str, path: KeyPath, known: list[str]) -> str:
    """The key is another word for a known one, is misspelt, or belongs somewhere else."""
    for synonym in _SYNONYMS.get(key, ()):
        if synonym in known:
            return f"Did you mean `{synonym}`?"
    homes = [home for home, name in _all_keys(_schema()) if name == key]
    if not homes or nearest(key, known, 0.8):
        return suggest(key, known)
    nearest_home = max(homes, key=lambda home: _shared_steps(home, path))
    if nearest_home:
        return f"It belongs under {_label(nearest_home)}."
    return "It belongs at the top level."


def _shared_steps(first: KeyPath, second: KeyPath) -> int:
    return sum(left == right for left, right in zip(first, second, strict=False))


def _all_keys(schema: Mapping[str, Any], path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Each key that the schema allows, after the path of the mapping that holds it."""
    element = schema.get("items", schema)
    for key, child in element.get("properties", {}).items():
        yield path, key
        yield from _all_keys(child, (*path, key))


def _label(path: KeyPath) -> str:
    if not path:
        return "The spec"
    dotted = ""
    for key in path:
        if isinstance(key, int):
            dotted += f"[{key}]"
        else:
            dotted += f".{key}"
    return f"`{dotted.removeprefix('.')}`"


@cache
def _schema() -> dict[str, Any]:
    """The schema with each `$ref` written out, which makes validation several times faster."""
    published = json.loads(schema_text())
    schema: dict[str, Any] = _expand_references(published, published["definitions"])
    return schema


def _expand_references(value: Any, definitions: Mapping[str, Any]) -> Any:
    if not isinstance(value, dict):
        return value
    if "$ref" not in value:
        return {key: _expand_references(child, definitions) for key, child in value.items()}
    _, _, name = value["$ref"].rpartition("/")
    target = _expand_references(definitions[name], definitions)
    description = f"{value.get('description', '')} {target['description']}"
    return target | {"description": description.strip()}


@cache
def _validator() -> Validator:
    return validator_for(_schema())
