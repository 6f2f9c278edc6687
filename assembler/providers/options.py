"""Reads the spec's `request`: the further arguments that are passed on to an SDK."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from assembler.errors import Diagnostic, Location, SpecError
from assembler.values.messages import Wire
from assembler.values.plain import duplicate
from assembler.values.spec import Spec

EXTRA_BODY = "extra_body"
"""The SDK argument whose keys are sent as they are, at the top of the body."""

_TRANSPORT = ("extra_headers", "extra_query", "timeout")


def sent_body(arguments: Mapping[str, Any]) -> Wire:
    """What an SDK sends, given its arguments. It lets `extra_body` outrank the others."""
    return {**arguments, **(arguments.get(EXTRA_BODY) or {})}


def options_of(spec: Spec, sdk_arguments: frozenset[str]) -> Wire:
    """The spec's `request` as an SDK takes it: what the SDK has no argument for goes in `extra_body`."""
    if not spec.request:
        return {}
    given = {key: duplicate(value) for key, value in spec.request.items() if value is not None}
    # Unlike an SDK, a spec lets its own keys outrank those in `extra_body`.
    given = mapping_in(spec, given, EXTRA_BODY) | given
    given.pop(EXTRA_BODY, None)

    options = {}
    extra_body = {}
    for key, value in given.items():
        if key in sdk_arguments or key in _TRANSPORT:
            options[key] = value
        else:
            extra_body[key] = value
    if extra_body:
        options[EXTRA_BODY] = extra_body
    return options


def mapping_in(spec: Spec, options: Wire, key: str) -> Wire:
    """An option that must be a mapping. It is empty if the option is not set."""
    value = options.get(key, {})
    if not isinstance(value, dict):
        raise refused(spec, key, message=f"`{key}` is not a mapping.", fix="Write it as the provider's SDK takes it.")
    return value


def refused(spec: Spec, key: str, *, message: str, fix: str) -> SpecError:
    """The error for a key of the spec's `request` that the provider would answer with a 400."""
    location = Location(f"request.{key}")
    if spec.origin:
        location = spec.origin.root.closest("request", key).location
    return SpecError([Diagnostic("bad-value", "error", message, fix, location)])
