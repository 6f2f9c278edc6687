"""Works out, without any inputs, the most tokens that an entry can come to.

An entry is a list of segments: literal text, and placeholders for what only a call supplies. Whatever is not understood
has no bound, so a proof never rests on a guess.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from assembler.errors import Location
from assembler.sources.templates import render
from assembler.tokens import Tokenizer
from assembler.values.spec import Entry, Spec
from assembler.values.text import SEPARATOR, Count, as_text

SCALAR_TOKENS = 32  # the most in a float, a boolean or a length


class Placeholder(NamedTuple):
    """Text that is not known until run time, with the most tokens that it can take."""

    input: str  # the input to blame, or "" for the spec's own text
    max_tokens: int | None  # None when it has no bound
    reason: str = ""  # why it has no bound, and how to give it one
    files: Mapping[str, int] = {}  # the tokens of each file that the input may choose here
    location: Location | None = None  # of the path that chooses among them


Segment = str | Placeholder


class BoundCounter(NamedTuple):
    """A token counter, with the margins that turn its counts into upper bounds."""

    count: Count
    join_margin: int  # for each end of a segment, since text may split into other tokens where it is joined
    max_tokens_per_character: int

    @classmethod
    def of(cls, tokenizer: Tokenizer, count: Count) -> BoundCounter:
        """Give `count` the margins that are safe for a tokenizer."""
        # No token of these two is less than a byte. Of estimates and other tokenizers, less is known.
        if tokenizer in ("o200k_base", "cl100k_base"):
            return cls(count, join_margin=4, max_tokens_per_character=4)
        return cls(count, join_margin=16, max_tokens_per_character=12)

    def upper_bound(self, segments: Iterable[Segment]) -> int:
        """The most tokens that the segments add to any text, leaving aside those that have no bound."""
        total = 0
        for segment in segments:
            total += 2 * self.join_margin
            if isinstance(segment, str):
                total += self.count(segment)
            elif segment.max_tokens is not None:
                total += segment.max_tokens
        return total


def placeholders_in(segments: Iterable[Segment]) -> list[Placeholder]:
    """The segments that are not literal text."""
    return [segment for segment in segments if isinstance(segment, Placeholder)]


def unbounded_in(segments: Iterable[Segment]) -> list[Placeholder]:
    """The placeholders that could be of any length."""
    return [placeholder for placeholder in placeholders_in(segments) if placeholder.max_tokens is None]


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


def entry_segments(entry: Entry, spec: Spec, counter: BoundCounter) -> list[Segment]:
    """The entry's content, whatever its `when` says. Raises TemplateError if a template with no inputs fails."""
    if entry.source == "path":
        reason = f"no file is known yet for `{entry.value}`"
        return [Placeholder(min(entry.uses, default=""), max_tokens=None, reason=reason)]
    if entry.source not in ("template", "input"):
        return [entry.value]
    if entry.source == "template" and not entry.uses:
        return [render(entry.value, {})]

    scope = {}
    for name, declared in spec.inputs.items():
        scope[name] = Variable(input=name, label=name, schema=declared.schema or {}, max_tokens=declared.max_tokens)
    if entry.source == "template":
        return _template_segments(entry.value, scope, counter)

    variable = scope[entry.value]
    if entry.heading and variable.max_tokens is None and "maxItems" in variable.schema:
        rule = variable.element(f"{entry.value}[]").printed(counter)
        return variable.looped([rule, "\n- "], counter)
    if entry.each is None:
        return [variable.printed(counter)]
    scope["item"] = variable.element("item")
    body = _template_segments(entry.each, scope, counter)
    return variable.looped([*body, SEPARATOR], counter)


def largest_file(entry: Entry, texts: Mapping[str, str], counter: BoundCounter) -> Placeholder:
    """The placeholder for whichever of these files an input chooses."""
    sizes = {name: counter.count(text) for name, text in texts.items()}
    return Placeholder(
        min(entry.uses, default=""), max_tokens=max(sizes.values()), files=sizes, location=entry.location
    )


def _template_segments(source: str, scope: Scope, counter: BoundCounter) -> list[Segment]:
    # Jinja is slow to import, so only a spec that has a template pays for it.
    from assembler.spec.checks.template_bounds import template_segments

    return template_segments(source, scope, counter)
