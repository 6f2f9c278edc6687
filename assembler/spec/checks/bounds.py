"""Works out, without any inputs, the most that an entry can come to.

An entry becomes the text that it always holds, and holes for the rest. A hole has a bound in tokens, or else the
reason that it has none. Whatever is not understood here has no bound, so a proof never rests on a guess.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from assembler.sources.templates import outline, render
from assembler.tokens import Tokenizer
from assembler.values.spec import Entry, Spec
from assembler.values.text import Count, as_text

if TYPE_CHECKING:
    from jinja2 import nodes

_NUMBER = 32  # tokens in a float, a boolean or a length


class Hole(NamedTuple):
    input: str  # the input to blame, or "" for the spec's own text
    tokens: int | None
    reason: str = ""  # why there is no bound, and how to give one


Piece = str | Hole


class Ruler(NamedTuple):
    """A counter, and what to allow for its quirks."""

    count: Count
    seam: int  # tokens for each end of a hole: counts do not add up across a join, where text may split another way
    per_character: int

    @classmethod
    def of(cls, tokenizer: Tokenizer, count: Count) -> Ruler:
        # No token of these two is less than a byte. Of estimates and other tokenizers, less is known.
        return cls(count, 4, 4) if tokenizer in ("o200k_base", "cl100k_base") else cls(count, 16, 12)

    def weigh(self, parts: Iterable[Piece]) -> int:
        """The most tokens that these add to any text that they are put in."""
        return sum((self.count(part) if isinstance(part, str) else part.tokens or 0) + 2 * self.seam for part in parts)


class _Value(NamedTuple):
    """What is known of a template's variable, or of a part of it."""

    input: str
    label: str
    schema: Mapping[str, Any]
    max_tokens: int | None = None


def pieces(entry: Entry, spec: Spec, ruler: Ruler) -> list[Piece]:
    """The entry's content, whatever its `when` says. Raises InputError if a template with no inputs fails."""
    if entry.source == "template" and not entry.uses:
        return [render(entry.value, {})]
    if entry.source not in ("template", "input"):
        return [entry.value]
    scope = {name: _Value(name, name, each.schema or {}, each.max_tokens) for name, each in spec.inputs.items()}
    reader = _Reader(ruler)
    if entry.source == "template":
        return reader.template(entry.value, scope)
    value = scope[entry.value]
    if entry.each is None:
        return [reader.printed(value)]
    body = reader.template(entry.each, scope | {"item": _element(value, "item")})
    return reader.repeated(value, [*body, "\n\n"])


class _Reader:
    def __init__(self, ruler: Ruler) -> None:
        self.ruler, self.count = ruler, ruler.count

    def template(self, source: str, scope: Mapping[str, _Value]) -> list[Piece]:
        from jinja2 import nodes

        tree = outline(source).tree
        # A name that the template assigns could hold anything, anywhere.
        targets = [node.target for node in tree.find_all((nodes.Assign, nodes.AssignBlock))]  # type: ignore[attr-defined]
        self.assigned = {
            name.name for t in targets for name in (t, *t.find_all(nodes.Name)) if type(name) is nodes.Name
        }
        self.assigned |= {macro.name for macro in tree.find_all(nodes.Macro)}
        return list(self.block(tree.body, scope))

    def block(self, body: Iterable[nodes.Node], scope: Mapping[str, _Value]) -> Iterator[Piece]:
        from jinja2 import nodes

        for node in body:
            if isinstance(node, nodes.Output):
                for part in node.nodes:
                    yield from [part.data] if isinstance(part, nodes.TemplateData) else self.expression(part, scope)
            elif isinstance(node, nodes.If):
                branches = [node.body, *(branch.body for branch in node.elif_), node.else_]
                yield from self.either([list(self.block(branch, scope)) for branch in branches])
            elif isinstance(node, nodes.For) and not node.recursive and isinstance(node.target, nodes.Name):
                over = self.value(node.iter, scope) or _Value(_first_input(node.iter, scope), "an expression", {})
                place = {key: {"type": "boolean"} for key in ("index", "index0", "length", "first", "last")}  # as short
                loop = _Value(over.input, "loop", {"type": "object", "properties": place})
                inner = {**scope, node.target.name: _element(over, node.target.name), "loop": loop}
                turns = self.repeated(over, list(self.block(node.body, inner)))
                yield from self.either([turns, list(self.block(node.else_, scope))])
            elif not isinstance(node, nodes.Assign | nodes.AssignBlock | nodes.Macro):
                kind = "loop" if isinstance(node, nodes.For) else "block"
                yield Hole(
                    _first_input(node, scope), None, f"the {kind} on line {node.lineno} of a template has no bound"
                )

    def expression(self, node: nodes.Node | None, scope: Mapping[str, _Value]) -> list[Piece]:
        from jinja2 import nodes

        if node is None or isinstance(node, nodes.Const):
            return [as_text(node.value)] if node else []
        if value := self.value(node, scope):
            return [self.printed(value)]
        if isinstance(node, nodes.CondExpr):
            return self.either([self.expression(node.expr1, scope), self.expression(node.expr2, scope)])
        if isinstance(node, nodes.Or | nodes.And):
            return self.either([self.expression(node.left, scope), self.expression(node.right, scope)])
        if isinstance(node, nodes.Concat):
            return [piece for part in node.nodes for piece in self.expression(part, scope)]
        name, what = _first_input(node, scope), "an expression"
        if isinstance(node, nodes.Filter) and not (node.kwargs or node.dyn_args or node.dyn_kwargs):
            subject = self.value(node.node, scope)
            if node.name in ("length", "count", "wordcount"):
                return [Hole(name, _NUMBER)]
            if node.name in ("default", "d"):
                return self.either([self.expression(part, scope) for part in (node.node, *node.args[:1])])
            is_json = node.name in ("tojson", "json") and subject and subject.schema.get("type") in ("object", "array")
            if subject and not node.args and (is_json or node.name in ("trim", "string")):
                return [self.printed(subject)]
        if isinstance(node, nodes.Filter):
            what = f"the `{node.name}` filter"
        if not name:
            return [Hole("", None, f"the value on line {node.lineno} of a template has no bound")]
        return [Hole(name, None, f"{what} can enlarge `{name}`; apply it before the call instead")]

    def value(self, node: nodes.Node | None, scope: Mapping[str, _Value]) -> _Value | None:
        from jinja2 import nodes

        if isinstance(node, nodes.Name):
            return None if node.name in self.assigned else scope.get(node.name)
        if isinstance(node, nodes.Getattr):
            key = node.attr
        elif isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const) and isinstance(node.arg.value, str):
            key = node.arg.value
        else:
            return None
        if not (whole := self.value(node.node, scope)):
            return None
        # The whole's max_tokens is no bound on a part: text can take more tokens bare than it does inside JSON.
        schema = whole.schema.get("properties", {}).get(key) if whole.schema.get("type") == "object" else None
        return _Value(whole.input, f"{whole.label}.{key}", _plain(schema))

    def printed(self, value: _Value) -> Hole:
        bounds = [bound for bound in (value.max_tokens, self.allowed(_plain(value.schema))) if bound is not None]
        if bounds:
            return Hole(value.input, min(bounds))
        if value.label == value.input:
            return Hole(value.input, None, f"`{value.input}` has no `max_tokens`")
        return Hole(value.input, None, f"`{value.label}` has no `maxLength` or `enum` in the schema of `{value.input}`")

    def allowed(self, schema: Mapping[str, Any]) -> int | None:
        """The most tokens in a value that a schema allows."""
        kind, choices = schema.get("type"), schema.get("enum")
        if choices and all(isinstance(choice, str | bool | None) for choice in choices):
            return max(self.count(as_text(choice)) for choice in choices)
        if kind == "string" and "maxLength" in schema:
            return int(schema["maxLength"]) * self.ruler.per_character
        if kind in ("integer", "number") and "minimum" in schema and "maximum" in schema:
            return _NUMBER + len(f"{max(abs(schema['minimum']), abs(schema['maximum'])):.0f}")
        return _NUMBER if kind == "boolean" else None

    def either(self, branches: list[list[Piece]]) -> list[Piece]:
        """Holes for whichever branch is the largest."""
        unbounded: list[Piece] = [p for branch in branches for p in branch if isinstance(p, Hole) and p.tokens is None]
        largest = max(branches, key=self.ruler.weigh)
        return unbounded or [Hole("", self.count(piece)) if isinstance(piece, str) else piece for piece in largest]

    def repeated(self, over: _Value, body: list[Piece]) -> list[Piece]:
        schema = _plain(over.schema)
        if schema.get("type") != "array" or "maxItems" not in schema:
            label = f"`{over.label}`" if over.label != "an expression" else over.label
            return [Hole(over.input, None, f"the loop over {label} needs `type: array` and `maxItems`")]
        unbounded: list[Piece] = [piece for piece in body if isinstance(piece, Hole) and piece.tokens is None]
        return unbounded or [Hole(over.input, int(schema["maxItems"]) * self.ruler.weigh(body))]


def _element(over: _Value, label: str) -> _Value:
    return _Value(over.input, label, {} if "prefixItems" in over.schema else _plain(over.schema.get("items")))


def _plain(schema: Any) -> Mapping[str, Any]:
    """The schema if its keywords can be taken at their word. Older drafts ignore whatever stands beside a `$ref`."""
    return schema if isinstance(schema, Mapping) and "$ref" not in schema else {}


def _first_input(node: nodes.Node, scope: Mapping[str, _Value]) -> str:
    from jinja2 import nodes

    names = [node] if isinstance(node, nodes.Name) else node.find_all(nodes.Name)
    return next((scope[name.name].input for name in names if name.name in scope), "")
