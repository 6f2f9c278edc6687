"""JSON Schema validators."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jsonschema.protocols import Validator


def validator_for(schema: Mapping[str, Any]) -> Validator:
    """A validator for a schema in any draft, which never fetches a `$ref`."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    return validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
