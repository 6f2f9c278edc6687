"""Rewrites the parts of a valid tool schema that an API refuses, so that the model is still told the same."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from assembler.providers.schemas import sort_keywords, walk
from assembler.providers.tools import ToolDefinitionError, ToolFormat
from assembler.providers.wire import listed, mapping
from assembler.values.messages import Wire
from assembler.values.tools import Function

_BRANCHING = ("allOf", "anyOf", "oneOf")
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}


def repair_schema(function: Function, rules: ToolFormat) -> tuple[Function, list[str]]:
    """The function as the API takes it, and the reason for each change."""
    if function.schema is None:
        return function, []
    reasons = []
    schema = walk(function.schema, _in_current_draft)
    if schema != function.schema:
        reasons.append("its schema had keywords of an old draft, which were rewritten in draft 2020-12")
    if rules.arrays_need_items:
        complete = walk(schema, _with_items)
        if complete != schema:
            reasons.append("its schema had an array with no `items`, which the API refuses")
        schema = complete
    function = function._replace(schema=schema)

    refused = [key for key in rules.refused_at_top if key in schema]
    if refused:
        function = _with_rule_in_words(function, schema, refused)
        reasons.append(f"the API refuses {', '.join(refused)} at the top of a schema, so the description has that rule")
    return function, reasons


def _in_current_draft(node: Wire) -> Wire:
    node = dict(node)
    if isinstance(node.get("items"), list):
        node["prefixItems"] = node.pop("items")
        if "additionalItems" in node:
            node["items"] = node.pop("additionalItems")
    for exclusive, inclusive in _BOUNDS.items():
        if isinstance(node.get(exclusive), bool):
            is_exclusive = node.pop(exclusive)
            if is_exclusive and inclusive in node:
                node[exclusive] = node.pop(inclusive)

    # In draft 3, each property says for itself whether it is required.
    if isinstance(node.get("required"), bool):
        del node["required"]
    for name, child in mapping(node.get("properties")).items():
        required = listed(node.get("required"))
        if mapping(child).get("required") is True and name not in required:
            node["required"] = [*required, name]
    return node


def _with_items(node: Wire) -> Wire:
    if "array" in listed(node.get("type")):
        return {"items": {}} | node
    return node


def _with_rule_in_words(function: Function, schema: Wire, keywords: list[str]) -> Function:
    """Move keywords from the schema to the description. The parameters that only they declare stay in the schema."""
    problem = f"Tool {function.name!r} has {keywords[0]} at the top of its schema, which the API refuses"
    if function.extras.get("strict"):
        raise ToolDefinitionError(f"{problem}.", fix="Move it under a property, or turn `strict` off.")
    if any(f'"$ref": "#/{keyword}/' in json.dumps(schema) for keyword in keywords):
        raise ToolDefinitionError(f"{problem}, and a `$ref` into it.", fix="Move what it refers to under `$defs`.")

    flat = {key: value for key, value in schema.items() if key not in keywords}
    flat["properties"] = _all_properties(schema)
    required = _always_required(schema, root=schema)
    if required:
        flat["required"] = required
    rule = json.dumps({key: schema[key] for key in keywords}, ensure_ascii=False)
    paragraphs = [function.description, f"The arguments must also match this JSON Schema: {rule}"]
    return function._replace(schema=sort_keywords(flat), description="\n\n".join(filter(None, paragraphs)))


def _all_properties(schema: Wire) -> Wire:
    """The schema's own properties, and then those of its branches, each in every form that it may take."""
    properties = dict(mapping(schema.get("properties")))
    if schema.get("additionalProperties") is False:
        return properties
    forms: dict[str, list[Any]] = {}
    for branch in _branches(schema, root=schema):
        for name, form in mapping(branch.get("properties")).items():
            if name not in properties and form is not False and form not in forms.get(name, ()):
                forms.setdefault(name, []).append(form)
    for name, choices in forms.items():
        properties[name] = choices[0] if len(choices) == 1 else {"anyOf": choices}
    return properties


def _branches(node: Wire, *, root: Wire, followed: tuple[str, ...] = ()) -> Iterator[Wire]:
    """Every schema that describes the same object as `node`, at any depth of branching."""
    reference = node.get("$ref")
    if isinstance(reference, str) and reference not in followed:
        target = _target(reference, root)
        yield target
        yield from _branches(target, root=root, followed=(*followed, reference))
    for keyword in _BRANCHING:
        for branch in map(mapping, listed(node.get(keyword))):
            yield branch
            yield from _branches(branch, root=root, followed=followed)


def _always_required(node: Wire, *, root: Wire, followed: tuple[str, ...] = ()) -> list[str]:
    """The properties that are required whichever branch is taken."""
    names = [name for name in listed(node.get("required")) if isinstance(name, str)]
    reference = node.get("$ref")
    if isinstance(reference, str) and reference not in followed:
        names += _always_required(_target(reference, root), root=root, followed=(*followed, reference))
    for keyword in _BRANCHING:
        branches = map(mapping, listed(node.get(keyword)))
        demands = [_always_required(branch, root=root, followed=followed) for branch in branches]
        for demand in demands:
            names += [name for name in demand if keyword == "allOf" or all(name in other for other in demands)]
    return list(dict.fromkeys(names))


def _target(reference: str, root: Wire) -> Wire:
    """What a local reference points to. Any other gives an empty schema."""
    if not reference.startswith("#/"):
        return {}
    node = root
    for step in reference.split("/")[1:]:
        node = mapping(node.get(step.replace("~1", "/").replace("~0", "~")))
    return node
