"""Holds the caller's inputs to what the spec declares."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from assembler.caches import per_spec
from assembler.errors import ContextOverflowError, InputError
from assembler.sources.schemas import validate_input, validator_for
from assembler.values.framing import quoted
from assembler.values.spec import Input, Spec
from assembler.values.text import Count, as_text

if TYPE_CHECKING:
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
