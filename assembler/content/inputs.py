"""Holds the caller's inputs to what the spec declares."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from assembler.errors import ContextOverflowError, InputError
from assembler.items import Count, as_text
from assembler.plain import plain
from assembler.spec import Spec
from assembler.spec.shape import validator_for

if TYPE_CHECKING:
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
            raise ContextOverflowError(f"The input {name!r}", tokens, rule.max_tokens, [(name, tokens)], remedy)
    return values


@lru_cache(maxsize=256)
def _validator(spec: Spec, name: str) -> Validator:
    return validator_for(spec.inputs[name].schema or {})


def _validate(validator: Validator, name: str, value: Any) -> None:
    from jsonschema.exceptions import best_match

    try:
        # Objects and tuples are judged as the JSON that they stand for.
        error = (
            None if validator.is_valid(value) else best_match(validator.iter_errors(plain(value, f"Input {name!r}")))
        )
    except RecursionError:
        raise InputError(f"Input {name!r} is nested too deeply for its schema. Flatten it.") from None
    if error:
        message = error.message if len(error.message) <= 200 else f"{error.message[:80]} ... {error.message[-110:]}"
        where = name + error.json_path.removeprefix("$")
        raise InputError(f"Input {where!r} breaks its schema: {message}. Correct the value, or `inputs` in the spec.")
