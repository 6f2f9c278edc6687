"""A call's inputs, from a file and from --set flags, each read as the type that the spec wants."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from assembler.cli.arguments import Misuse, split_setting
from assembler.cli.files import display_name, read, read_text
from assembler.errors import InputError

if TYPE_CHECKING:
    from assembler.values.spec import Spec

_DATA_SUFFIXES = (".json", ".jsonl", ".yaml", ".yml")
_DOCUMENT_FIELDS = ("id", "title", "source", "text")


def inputs_of(spec: Spec, path: str | None, settings: Iterable[str]) -> dict[str, Any]:
    """The inputs in a file, with those of the --set flags laid over them."""
    inputs = {}
    if path is not None:
        inputs = _read_inputs(spec, path)
    for setting in settings:
        name, text = split_setting(setting, flag="--set", example="question=Why?")
        if name not in spec.inputs and _looks_like_spec_key(spec, name):
            raise Misuse(f"--set gives inputs, and this spec has none named {name!r}. To change the spec, use --with.")
        inputs[name] = _flag_value(spec, name, text)
    _check_conditions(spec, inputs)
    return inputs


def _read_inputs(spec: Spec, path: str) -> dict[str, Any]:
    data = read(path, {"properties": _schemas(spec)})
    if data is None:
        return {}
    if not isinstance(data, dict):
        raise InputError(f"{display_name(path)} is not a mapping. Give each input's name, a colon, and its value.")
    return dict(data)


def _schemas(spec: Spec) -> dict[str, dict[str, Any]]:
    """A schema for each input, which lets YAML keep the spelling of an unquoted `1.10` where text is wanted."""
    from assembler.values.items import SHEDDABLE

    schemas: dict[str, dict[str, Any]] = {}
    for name, declared in spec.inputs.items():
        if _wants_text(spec, name):
            schemas[name] = {"type": "string"}
        else:
            schemas[name] = dict(declared.schema or {})
    document = {"properties": {field: {"type": "string"} for field in _DOCUMENT_FIELDS}}
    for tier in SHEDDABLE:
        for entry in spec.tiers[tier].entries:
            if entry.source == "input" and not entry.each:
                schemas[entry.value] = {"items": document, **document, **schemas[entry.value]}
    # A reference is relative to its own schema, and would dangle here.
    return {name: schema for name, schema in schemas.items() if schema and "$ref" not in str(schema)}


def _looks_like_spec_key(spec: Spec, name: str) -> bool:
    return "." in name or hasattr(spec, name) or name in ("threshold", "margin")


def _flag_value(spec: Spec, name: str, text: str) -> Any:
    """Text where the spec wants text, data where it wants data, and otherwise whichever it plainly is."""
    from assembler.spec.loading.data_files import read_data

    if text.startswith("@") and not text.startswith("@@"):
        return _file_value(spec, name, path=text[1:])
    text = text.removeprefix("@")
    if _wants_text(spec, name):
        return text
    if _wants_data(spec, name):
        return read_data(text, f"--set {name}", _schemas(spec).get(name))
    return _evident_value(text)


def _file_value(spec: Spec, name: str, *, path: str) -> Any:
    if _wants_text(spec, name):
        return read_text(path)
    if _wants_data(spec, name):
        return read(path, _schemas(spec).get(name))
    if path.lower().endswith(_DATA_SUFFIXES):
        return read(path)
    return _evident_value(read_text(path))


def _evident_value(text: str) -> Any:
    """A list, mapping, truth value or number if the text plainly is one, and otherwise the text."""
    if text in ("True", "False"):
        return text == "True"
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return text
    if isinstance(value, list | dict | bool):
        return value
    # A number that would be spelled another way, such as 1.10, stays text.
    if isinstance(value, int | float) and repr(value) == text:
        return value
    return text


def _declared_type(spec: Spec, name: str) -> Any:
    schema = spec.inputs[name].schema or {}
    return schema.get("type", "")


def _wants_text(spec: Spec, name: str) -> bool:
    return name not in spec.inputs or _declared_type(spec, name) == "string"


def _wants_data(spec: Spec, name: str) -> bool:
    types = _declared_type(spec, name)
    if types and "string" not in types:
        return True
    is_history = spec.history is not None and name == spec.history.input
    return is_history or name == spec.tools.input


def _check_conditions(spec: Spec, inputs: dict[str, Any]) -> None:
    """Refuse a text such as "no" where it would be taken for true."""
    from assembler.spec.loading.shape import SWITCHES

    for name, value in inputs.items():
        means_false = isinstance(value, str) and SWITCHES.get(value.lower()) is False
        if means_false and _is_untyped_condition(spec, name):
            fix = "Write false, or declare the input's `type`."
            raise InputError(f"The input {name!r} is the text {value!r}, and any text counts as true. {fix}")


def _is_untyped_condition(spec: Spec, name: str) -> bool:
    """Whether an input of no declared type is a condition by itself, in a `when` or an `if`."""
    if name not in spec.inputs or spec.inputs[name].schema:
        return False
    stands_alone = re.compile(rf"\b(?:if|elif|not|and|or)\s+{re.escape(name)}\s*(?:$|-?%\}}|(?:and|or|else)\b)")
    entries = [entry for tier in spec.tiers.values() for entry in tier.entries]
    conditions = [f"if {entry.when}" for entry in entries]
    templates = [entry.value for entry in entries if entry.source == "template"]
    return any(stands_alone.search(source) for source in conditions + templates)
