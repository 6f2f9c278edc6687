"""Holds a tree to the JSON Schema of specs, and words the failures."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from assembler.sources.schemas import validator_for
from assembler.spec.loading.nodes import Node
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


def schema_text() -> str:
    here = Path(__file__)
    packaged = here.with_name("spec.schema.json")  # the build copies it here from the repository's schemas/
    return (packaged if packaged.exists() else here.parents[3] / "schemas" / packaged.name).read_text(encoding="utf-8")


def respell(root: Node, validator: Validator) -> list[ValidationError]:
    """Reads each unquoted scalar as the type that the schema wants there, and returns the errors that remain."""
    errors = list(validator.iter_errors(root.data()))
    changed = False
    for error in errors:
        node = root.closest(*error.absolute_path)
        if error.validator == "type" and node.bare:
            wanted = str(error.validator_value)
            if "boolean" in wanted and node.bare.lower() in SWITCHES:
                node.value, changed = SWITCHES[node.bare.lower()], True
            elif "string" in wanted and "integer" not in wanted and "number" not in wanted:
                node.value, changed = node.bare, True
    return list(validator.iter_errors(root.data())) if changed else errors


def conform(root: Node, problems: Problems) -> None:
    """Reports whatever breaks the schema and removes it, so that later stages can trust the rest."""
    broken: dict[Node, Node] = {}  # each with its parent
    for error in respell(root, _validator()):
        path = list(error.absolute_path)
        node = root.closest(*path)
        schema: Any = error.schema
        if error.validator == "additionalProperties":
            for key, child in node.items():
                if key not in schema["properties"]:
                    broken[child] = node
                    problems.add("unknown-key", child.heading, *_unknown(key, path, list(schema["properties"])))
        elif error.validator == "required":
            known = schema.get("properties") or _schema()["properties"]
            meant = {nearest(key, known) for key in node.value if key not in known}
            for key in schema["required"]:
                if key not in node.value and key not in meant and key in error.message:
                    message = f"{_label(path)} has no `{key}`."
                    problems.add("missing-key", node.heading, message, f"Add `{key}`. {known[key]['description']}")
        elif node not in broken:
            broken[node] = root.closest(*path[:-1])
            _report_value(node, path, schema, problems)
    for parent in set(broken.values()):
        parent.pruned = True
        if isinstance(parent.value, dict):
            parent.value = {key: node for key, node in parent.value.items() if node not in broken}
        else:
            parent.value = [node for node in parent.value if node not in broken]


def _report_value(node: Node, path: list[str | int], schema: Mapping[str, Any], problems: Problems) -> None:
    value, fix = node.value, schema["description"]
    if isinstance(value, dict) and schema.get("type") == "string" and node.span:
        message = "YAML reads this as a mapping, because of its `: ` or braces, and text is needed."
        problems.add("text-is-mapping", node.location, message, "Put the whole text in quotes.")
        return
    if "enum" in schema and isinstance(value, str):
        fix = suggest(value, dict.fromkeys(map(str, schema["enum"])))
    elif path == ["threshold"] and isinstance(value, int | float) and 1 < value <= 100:
        fix = f"It is a share of the window: write {value}% or {value / 100:g}."
    shown = "a mapping" if isinstance(value, dict) else "a list" if isinstance(value, list) else f"`{value!s:.60}`"
    message = f"{_label(path)} cannot be {'empty' if value in (None, '') else shown}."
    problems.add("bad-value", node.heading if isinstance(value, dict | list) else node.location, message, fix)


def _unknown(key: str, path: list[str | int], known: list[str]) -> tuple[str, str]:
    message = f"`{key}` is not a tier." if path == ["tiers"] else f"{_label(path)} has no key called `{key}`."
    if synonym := next((name for name in _SYNONYMS.get(key, ()) if name in known), None):
        return message, f"Did you mean `{synonym}`?"
    if not nearest(key, known, 0.8) and (homes := [home for home, name in _keys(_schema()) if name == key]):
        # The nearest home is the one that shares most of this place's path.
        home = max(homes, key=lambda home: sum(a == b for a, b in zip(home, path, strict=False)))
        return message, f"It belongs {f'under `{_dotted(home)}`' if home else 'at the top level'}."
    return message, suggest(key, known)


def _keys(schema: Mapping[str, Any], path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    for key, inner in schema.get("items", schema).get("properties", {}).items():
        yield path, key
        yield from _keys(inner, (*path, key))


def _label(path: list[str | int]) -> str:
    return f"`{_dotted(path)}`" if path else "The spec"


def _dotted(path: Any) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in path)[1:]


@cache
def _schema() -> dict[str, Any]:
    """The schema with each `$ref` written out, which makes validation several times faster."""
    definitions = json.loads(schema_text())["definitions"]

    def expand(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if "$ref" not in value:
            return {key: expand(inner) for key, inner in value.items()}
        target = expand(definitions[value["$ref"].rpartition("/")[2]])
        return target | {"description": f"{value.get('description', '')} {target['description']}".strip()}

    schema: dict[str, Any] = expand(json.loads(schema_text()))
    return schema


@cache
def _validator() -> Validator:
    return validator_for(_schema())
