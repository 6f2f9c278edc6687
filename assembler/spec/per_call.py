"""Lays one call's further arguments over those of its spec."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from assembler.caches import per_spec
from assembler.errors import InputError
from assembler.providers import provider_for
from assembler.providers.request import RESPONSE_SCHEMA_KEYS
from assembler.spec.compiler import with_arguments
from assembler.values.plain import plain
from assembler.values.spec import Spec


def with_request(spec: Spec, request: Mapping[str, Any] | None) -> Spec:
    """The spec with more arguments. It is checked again, since they may change its reserve or be refused."""
    if request is None:
        return spec
    if not isinstance(request, Mapping):
        raise InputError(f"`request` is a {type(request).__name__}. Pass a mapping of the SDK's arguments.")
    arguments = dict(request)
    for key in RESPONSE_SCHEMA_KEYS:
        if isinstance(arguments.get(key), type):
            schema = json.loads(_response_schema(spec, arguments.pop(key)))
            for name, value in schema.items():
                # The argument that holds the schema may hold other settings too.
                arguments[name] = {**arguments[name], **value} if isinstance(arguments.get(name), Mapping) else value
    if not arguments:
        return spec
    return with_arguments(spec, json.dumps(plain(arguments, "`request`")))


@per_spec
def _response_schema(spec: Spec, model: type) -> str:
    if not hasattr(model, "model_json_schema"):
        raise InputError(f"The response schema {model.__name__} is not a pydantic class. Pass one, or JSON Schema.")
    return json.dumps(provider_for(spec.api).requests.response_schema(model))
