"""What each API's tool format does, and how a tool's JSON Schema is normalised and repaired for it."""

from __future__ import annotations

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from assembler.errors import InputError
from assembler.providers.wire import listed, mapping
from assembler.values.messages import Wire
from assembler.values.tools import Function

_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_ALIASES = {"dict": "object", "list": "array", "tuple": "array", "float": "number", "int": "integer", "bool": "boolean"}
_NAMED_SCHEMAS = ("properties", "$defs", "definitions", "patternProperties")
_SUBSCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")

_BRANCHING = ("allOf", "anyOf", "oneOf")
_BOUNDS = {"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"}

_CHOICE_KEYS = ("tool_choice", "tool_config", "toolConfig", "toolChoice")
_NAME_KEYS = ("name", "allowed_function_names", "allowedFunctionNames")


class ToolDefinitionError(InputError):
    """A tool definition that cannot be sent. `problem` and `fix` are a sentence each."""

    def __init__(self, problem: str, *, fix: str) -> None:
        self.problem = problem
        self.fix = fix
        super().__init__(f"{problem} {fix}")


class Unpacked(NamedTuple):
    """What one entry of a list of tools holds."""

    declarations: list[Any]  # one for each function, not yet checked
    builtin: Wire | None = None  # the provider's own tools, where they may share the entry


class NativeSearch(NamedTuple):
    """A provider's own search for deferred tools."""

    tool: Wire
    max_tools: int  # in one request
    shows_names: bool  # the model sees the name and description of a deferred tool
    is_required: bool  # otherwise, any tool's result may load one, so the caller may have a search of their own


def is_search_tool(tool: Wire) -> bool:
    """Whether one of a provider's own tools is its tool search, in any variant."""
    return str(tool.get("type")).startswith("tool_search")


class ToolFormat(ABC):
    """One API's tool definitions."""

    name_pattern: ClassVar[re.Pattern[str]] = re.compile(r"[a-zA-Z0-9_-]{1,64}")
    shared_keys: ClassVar[frozenset[str]] = frozenset({"strict"})  # the further keys that it takes from any shape
    strict_allows_optional: ClassVar[bool] = False  # a strict function may have optional parameters
    search: ClassVar[NativeSearch | None] = None
    refused_at_top: ClassVar[tuple[str, ...]] = ()  # keywords that a schema may have only below its top level
    arrays_need_items: ClassVar[bool] = False
    max_functions: ClassVar[int | None] = None  # in one request

    @abstractmethod
    def recognises(self, tool: Wire) -> bool:
        """Whether a definition declares functions in this API's shape."""

    @abstractmethod
    def unpack(self, tool: Wire) -> Unpacked:
        """The contents of a definition that this format recognises."""

    def is_builtin(self, tool: Wire, where: str) -> bool:
        """Whether a definition that no format recognises is one of the provider's own tools, such as a web search."""
        return "type" in tool

    def builtin_stub(self, kind: str) -> Wire:
        """Enough of one of the provider's own tools, such as `web_search`, to count it when a framework sends it."""
        return {"type": kind, "name": kind}

    def native_schema(self, declaration: Wire) -> Wire:
        """The keys of one of its own declarations that give the parameters in something other than JSON Schema."""
        return {}

    def adopt(self, function: Function, source: ToolFormat | None) -> Function:
        """A function that came in another shape, changed so that it means the same on this API."""
        return function

    def check(self, function: Function) -> None:
        """Refuse a function that the provider would refuse, and that no repair would leave with its meaning."""
        return

    def check_count(self, functions: Sequence[Function], *, max_strict: int) -> None:
        """Refuse more functions than one request may hold."""
        if self.max_functions and len(functions) > self.max_functions:
            raise InputError(
                f"The request has {len(functions)} tools, and the API takes {self.max_functions}. "
                "Give fewer, or set `tools.search` with a budget that holds fewer."
            )
        strict = [function for function in functions if function.extras.get("strict") and not function.is_deferred]
        if max_strict and len(strict) > max_strict:
            raise InputError(
                f"The request has {len(strict)} strict tools, and the model takes {max_strict}. "
                "Turn `strict` off for some."
            )

    @abstractmethod
    def write(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        """The request's list of tools."""


def declaration_of(function: Function, *, schema_key: str = "parameters") -> Wire:
    """A function's name, description, parameters and further keys, without any API's wrapping."""
    declaration: Wire = {"name": function.name}
    if function.description is not None:
        declaration["description"] = function.description
    if function.schema is not None:
        declaration[schema_key] = function.schema
    return declaration | function.extras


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


def chosen_tools(request: Mapping[str, Any]) -> frozenset[str]:
    """The names in the tool choice of a spec's `request`, in any API's shape. Each such tool must be sent."""
    # Gemini's options may also be given inside `config`.
    options = {**mapping(request.get("config")), **request}
    return frozenset(name for key in _CHOICE_KEYS for name in _chosen_names(options.get(key), key))


def _chosen_names(value: Any, key: str) -> Iterator[str]:
    if isinstance(value, Mapping):
        for child_key, child in value.items():
            yield from _chosen_names(child, child_key)
    elif isinstance(value, list | tuple):
        for child in value:
            yield from _chosen_names(child, key)
    elif isinstance(value, str) and key in _NAME_KEYS:
        yield value
