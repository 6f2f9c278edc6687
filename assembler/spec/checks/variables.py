"""What an input's declaration says about the size of its value, and of the parts of that value."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from assembler.spec.checks.segments import BoundCounter, Placeholder, Segment, unbounded_in
from assembler.values.text import as_text

SCALAR_TOKENS = 32  # the most in a float, a boolean or a length


class Variable(NamedTuple):
    """What is known of an input, or of a part of one."""

    input: str
    label: str  # as a template spells it, such as `user.name`
    schema: Mapping[str, Any]
    max_tokens: int | None = None

    def field(self, key: str) -> Variable:
        """The value under a key of this object."""
        schema = None
        if self.schema.get("type") == "object":
            schema = self.schema.get("properties", {}).get(key)
        # The whole's max_tokens is no bound on a part: text can take more tokens bare than it does inside JSON.
        return Variable(self.input, f"{self.label}.{key}", _trusted(schema))

    def element(self, label: str) -> Variable:
        """Any element of this array."""
        if "prefixItems" in self.schema:
            return Variable(self.input, label, schema={})
        return Variable(self.input, label, _trusted(self.schema.get("items")))

    def printed(self, counter: BoundCounter) -> Placeholder:
        """The placeholder for this value as text."""
        schema_bound = _max_tokens_allowed(_trusted(self.schema), counter)
        bounds = [bound for bound in (self.max_tokens, schema_bound) if bound is not None]
        if bounds:
            return Placeholder(self.input, max_tokens=min(bounds))
        if self.label == self.input:
            reason = f"`{self.input}` has no `max_tokens`"
        else:
            reason = f"`{self.label}` has no `maxLength` or `enum` in the schema of `{self.input}`"
        return Placeholder(self.input, max_tokens=None, reason=reason)

    def looped(self, body: list[Segment], counter: BoundCounter) -> list[Segment]:
        """The placeholders for a loop that writes `body` once for each element of this array."""
        schema = _trusted(self.schema)
        if schema.get("type") != "array" or "maxItems" not in schema:
            return [unbounded_loop(self.input, over=f"`{self.label}`")]
        unbounded = unbounded_in(body)
        if unbounded:
            return list(unbounded)
        max_tokens = int(schema["maxItems"]) * counter.upper_bound(body)
        return [Placeholder(self.input, max_tokens)]


Scope = Mapping[str, Variable]


def unbounded_loop(input_name: str, *, over: str) -> Placeholder:
    """The placeholder for a loop that could run any number of times."""
    reason = f"the loop over {over} needs `type: array` and `maxItems`"
    return Placeholder(input_name, max_tokens=None, reason=reason)


def _max_tokens_allowed(schema: Mapping[str, Any], counter: BoundCounter) -> int | None:
    """The most tokens in a value that a schema allows, if it sets a bound."""
    choices = schema.get("enum")
    if choices and all(isinstance(choice, str | bool | None) for choice in choices):
        return max(counter.count(as_text(choice)) for choice in choices)
    kind = schema.get("type")
    if kind == "string" and "maxLength" in schema:
        return int(schema["maxLength"]) * counter.max_tokens_per_character
    if kind in ("integer", "number") and "minimum" in schema and "maximum" in schema:
        magnitude = max(abs(schema["minimum"]), abs(schema["maximum"]))
        return SCALAR_TOKENS + len(f"{magnitude:.0f}")
    if kind == "boolean":
        return SCALAR_TOKENS
    return None


def _trusted(schema: Any) -> Mapping[str, Any]:
    """The schema if its keywords can be taken at their word. Older drafts ignore whatever stands beside a `$ref`."""
    if isinstance(schema, Mapping) and "$ref" not in schema:
        return schema
    return {}
