"""Holds the caller's inputs to what the spec declares, with errors that never quote a value."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from assembler.caches import per_spec
from assembler.errors import ContextOverflowError, InputError
from assembler.values.framing import quoted
from assembler.values.plain import dump_model, fields_of, is_model, plain, type_and_size
from assembler.values.spec import Input, Spec
from assembler.values.text import Count, as_text

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator


def checked(spec: Spec, inputs: Mapping[str, Any] | None, count: Count) -> dict[str, Any]:
    """Every input's value, with the defaults filled in."""
    if inputs is None:
        inputs = {}
    if not isinstance(inputs, Mapping):
        raise InputError(
            f"The inputs are a {type(inputs).__name__}. Pass a mapping from each input's name to its value."
        )
    declared = dict(spec.inputs.items())
    _check_names(spec.name, declared, inputs)

    values = {}
    for name, rule in declared.items():
        value = inputs.get(name, rule.default)
        values[name] = value
        if value is None and not rule.required and rule.default is None:
            # An input whose default is None may be None, whatever its schema says.
            continue
        if rule.schema is not None and name in inputs:
            validate_input(_validator(spec, name), name, value)
        if rule.max_tokens is not None:
            check_size(name, tokens=count(quoted(as_text(value))), max_tokens=rule.max_tokens)
    return values


def split_hint(name: str) -> str:
    """The end of a remedy for an input that is too large."""
    return f"shorten it, or split the work with decompose(spec, inputs, over={name!r})."


def _check_names(spec_name: str, declared: Mapping[str, Input], inputs: Mapping[str, Any]) -> None:
    for name in inputs:
        if name not in declared:
            fix = _fix_for_unknown(str(name), list(declared))
            raise InputError(f"The spec {spec_name!r} never uses an input named {name!r}. {fix}")

    missing = [repr(name) for name, rule in declared.items() if rule.required and name not in inputs]
    if missing:
        names = ", ".join(missing)
        raise InputError(f"The spec {spec_name!r} needs the input {names}. Pass it, or declare a `default` for it.")


def _fix_for_unknown(name: str, declared: list[str]) -> str:
    if not declared:
        return "It uses: no inputs."
    import difflib

    matches = difflib.get_close_matches(name, declared, n=1, cutoff=0.5)
    if matches:
        return f"Did you mean {matches[0]!r}?"
    return f"It uses: {', '.join(declared)}."


def check_size(name: str, *, tokens: int, max_tokens: int) -> None:
    """Refuse an input that is over its bound."""
    if tokens > max_tokens:
        raise ContextOverflowError(
            what=f"The input {name!r}",
            needed=tokens,
            available=max_tokens,
            parts=[(name, tokens)],
            remedy=f"Raise its `max_tokens`, {split_hint(name)}",
            scope="input",
        )


@per_spec
def _validator(spec: Spec, name: str) -> Validator:
    return validator_for(spec.inputs[name].schema or {})


def validator_for(schema: Mapping[str, Any]) -> Validator:
    """A validator for a schema in any draft, which never fetches a `$ref`."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    draft = validators.validator_for(schema, default=Draft202012Validator)
    return draft(schema, registry=Registry())


def validate_input(validator: Validator, name: str, value: Any) -> None:
    """Raise InputError unless the value keeps to the validator's schema."""
    from jsonschema.exceptions import best_match

    # The value may hold objects that JSON cannot carry, which is no fault where the schema does not look at them.
    # The validator expects JSON and fails in many ways on anything else, so a failure here decides nothing.
    with suppress(Exception):
        value = _with_numbers(value)
        if validator.is_valid(value):
            return

    # Objects and tuples are judged as the JSON that they stand for.
    data = plain(value, f"Input {name!r}")
    try:
        error = best_match(validator.iter_errors(data))
    except RecursionError:
        message = f"Input {name!r} is nested too deeply for its schema. Flatten it."
    except (ArithmeticError, TypeError, ValueError) as failure:
        message = f"Input {name!r} cannot be checked against its schema ({type(failure).__name__}). Simplify the value."
    else:
        if error is None:
            return
        message = (
            f"Input {_path(name, error)!r} breaks its schema: {_broken_rule(error)}. "
            "Correct the value, or `inputs` in the spec."
        )
    # This is raised out here so that it is not chained to the validator's error, which may quote the value.
    raise InputError(message)


def _with_numbers(value: Any) -> Any:
    """The value with a JSON number in place of each Decimal, which plain data would hold as text."""
    if isinstance(value, (str, int, float)):
        return value
    if isinstance(value, Decimal):
        return _number(value)
    if isinstance(value, (list, tuple)):
        return [_with_numbers(child) for child in value]
    if is_model(value):
        return _restore_numbers(dump_model(value, mode="json"), dump_model(value, mode="python"))
    fields = fields_of(value)
    if fields is not None:
        return {key: _with_numbers(child) for key, child in fields.items()}
    return value


def _restore_numbers(written: Any, original: Any) -> Any:
    """A model's JSON, with numbers where it wrote the original's Decimals as text."""
    if isinstance(original, Decimal):
        return _number(original)
    if isinstance(written, dict) and isinstance(original, dict):
        return {key: _restore_numbers(child, original.get(key)) for key, child in written.items()}
    if isinstance(written, list) and isinstance(original, list | tuple) and len(written) == len(original):
        return list(map(_restore_numbers, written, original))
    return written


def _number(value: Decimal) -> int | float | str:
    """What a JSON parser makes of the same digits, so that Decimal("0.1") equals the 0.1 of a schema."""
    if not value.is_finite() or math.isinf(float(value)):
        # JSON has no such number.
        return str(value)
    if value == value.to_integral_value():
        return int(value)
    return float(value)


def _path(name: str, error: ValidationError) -> str:
    """Where the fault is. A key that the schema does not name is the user's text, so a star stands for it."""
    path = name
    for step in error.absolute_path:
        if isinstance(step, int):
            path += f"[{step}]"
        elif step in error.absolute_schema_path:
            path += f".{step}"
        else:
            path += ".*"
    return path


def _broken_rule(error: ValidationError) -> str:
    if error.validator in ("required", "dependentRequired"):
        # These messages quote only the schema, where the others quote the value.
        return error.message

    # The schema `false` has no keyword.
    rule = "false"
    if error.validator:
        rule = f"{error.validator}: {json.dumps(error.validator_value, ensure_ascii=False)}"
    return f"a value {type_and_size(error.instance)} fails `{rule:.200}`"
