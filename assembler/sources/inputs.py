"""Holds the caller's inputs to what the spec declares."""

from __future__ import annotations

import difflib
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from assembler.errors import ContextOverflowError, InputError
from assembler.sources.schemas import validator_for
from assembler.values.plain import plain, type_and_size
from assembler.values.spec import Spec
from assembler.values.text import Count, as_text

if TYPE_CHECKING:
    from jsonschema import ValidationError
    from jsonschema.protocols import Validator


def split_hint(name: str) -> str:
    return f"shorten it, or split the work with decompose(spec, inputs, over={name!r})."


def checked(spec: Spec, inputs: Mapping[str, Any] | None, count: Count) -> dict[str, Any]:
    """Every input's value, with the defaults filled in."""
    given = {} if inputs is None else inputs
    if not isinstance(given, Mapping):
        raise InputError(
            f"The inputs are a {type(given).__name__}. Pass a mapping from each input's name to its value."
        )
    declared = dict(spec.inputs.items())
    for name in given:
        if name not in declared:
            near = difflib.get_close_matches(str(name), declared, n=1, cutoff=0.5)
            fix = f"Did you mean {near[0]!r}?" if near else f"It uses: {', '.join(declared) or 'no inputs'}."
            raise InputError(f"The spec {spec.name!r} never uses an input named {name!r}. {fix}")
    if missing := [name for name, rule in declared.items() if rule.required and name not in given]:
        names = ", ".join(map(repr, missing))
        raise InputError(f"The spec {spec.name!r} needs the input {names}. Pass it, or declare a `default` for it.")

    values = {}
    for name, rule in declared.items():
        value = values[name] = given.get(name, rule.default)
        if value is None and not rule.required and rule.default is None:
            continue
        if rule.schema is not None and name in given:
            _validate(_validator(spec, name), name, value)
        if rule.max_tokens is not None and (tokens := count(as_text(value))) > rule.max_tokens:
            remedy = f"Raise its `max_tokens`, {split_hint(name)}"
            raise ContextOverflowError(
                f"The input {name!r}", tokens, rule.max_tokens, [(name, tokens)], remedy, scope="input"
            )
    return values


@lru_cache(maxsize=256)
def _validator(spec: Spec, name: str) -> Validator:
    return validator_for(spec.inputs[name].schema or {})


def _validate(validator: Validator, name: str, value: Any) -> None:
    from jsonschema.exceptions import best_match

    with suppress(Exception):  # the validator expects JSON, and fails in many ways on anything else
        if validator.is_valid(value):
            return
    data = plain(value, f"Input {name!r}")  # objects and tuples are judged as the JSON that they stand for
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
    raise InputError(message)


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
        return error.message  # it quotes only the schema, where the other messages quote the value
    rule = f"{error.validator}: {json.dumps(error.validator_value, ensure_ascii=False)}" if error.validator else "false"
    return f"a value {type_and_size(error.instance)} fails `{rule:.200}`"
