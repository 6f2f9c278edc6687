"""Reads a template's syntax tree for the text that it always writes, and for bounds on the rest."""

from __future__ import annotations

from collections.abc import Iterable

from jinja2 import nodes

from assembler.errors import InputError
from assembler.sources.templates import TemplateError, outline
from assembler.spec.checks.bounds import (
    SCALAR_TOKENS,
    BoundCounter,
    Placeholder,
    Scope,
    Segment,
    Variable,
    unbounded_in,
    unbounded_loop,
)
from assembler.values.text import as_text

# The counters in Jinja's `loop` variable have the same bound as a boolean.
_LOOP_SCHEMA = {
    "type": "object",
    "properties": {key: {"type": "boolean"} for key in ("index", "index0", "length", "first", "last")},
}


def template_segments(source: str, scope: Scope, counter: BoundCounter) -> list[Segment]:
    """The segments of what a template writes, given what is known of its variables."""
    tree = outline(source).tree
    reader = _TreeReader(counter, _assigned_names(tree))
    return reader.block(tree.body, scope)


class _TreeReader:
    def __init__(self, counter: BoundCounter, assigned: set[str]) -> None:
        self.counter = counter
        self.assigned = assigned

    def block(self, body: Iterable[nodes.Node], scope: Scope) -> list[Segment]:
        segments = []
        for node in body:
            segments += self._statement(node, scope)
        return segments

    def _statement(self, node: nodes.Node, scope: Scope) -> list[Segment]:
        if isinstance(node, nodes.Output):
            return self._expressions(node.nodes, scope)
        if isinstance(node, nodes.If):
            bodies = [node.body, *(branch.body for branch in node.elif_), node.else_]
            return self._largest([self.block(body, scope) for body in bodies])
        if isinstance(node, nodes.For):
            return self._loop(node, scope)
        if isinstance(node, nodes.Assign | nodes.AssignBlock | nodes.Macro):
            return []
        return [_unbounded_statement("block", node, scope)]

    def _loop(self, node: nodes.For, scope: Scope) -> list[Segment]:
        if node.recursive or not isinstance(node.target, nodes.Name):
            return [_unbounded_statement("loop", node, scope)]
        array = self._variable(node.iter, scope)
        iterations: list[Segment]
        if array is None:
            iterations = [unbounded_loop(_first_input(node.iter, scope), over="an expression")]
        else:
            inner = dict(scope)
            inner[node.target.name] = array.element(node.target.name)
            inner["loop"] = Variable(array.input, "loop", _LOOP_SCHEMA)
            iterations = array.looped(self.block(node.body, inner), self.counter)
        return self._largest([iterations, self.block(node.else_, scope)])

    def _expressions(self, parts: Iterable[nodes.Node], scope: Scope) -> list[Segment]:
        segments = []
        for part in parts:
            segments += self._expression(part, scope)
        return segments

    def _expression(self, node: nodes.Node | None, scope: Scope) -> list[Segment]:
        if node is None:
            return []
        if isinstance(node, nodes.TemplateData):
            return [node.data]
        if isinstance(node, nodes.Const):
            return [_constant_text(node)]
        if isinstance(node, nodes.CondExpr):
            return self._any_of([node.expr1, node.expr2], scope)
        if isinstance(node, nodes.Or | nodes.And):
            return self._any_of([node.left, node.right], scope)
        if isinstance(node, nodes.Concat):
            return self._expressions(node.nodes, scope)
        if isinstance(node, nodes.Filter):
            return self._filter(node, scope)
        variable = self._variable(node, scope)
        if variable is None:
            return [_unbounded_expression("an expression", node, scope)]
        return [variable.printed(self.counter)]

    def _filter(self, node: nodes.Filter, scope: Scope) -> list[Segment]:
        has_plain_arguments = not (node.kwargs or node.dyn_args or node.dyn_kwargs)
        if has_plain_arguments:
            if node.name in ("length", "count", "wordcount"):
                return [Placeholder(_first_input(node, scope), SCALAR_TOKENS)]
            if node.name in ("default", "d"):
                return self._any_of([node.node, *node.args[:1]], scope)
            subject = self._variable(node.node, scope)
            if subject and not node.args and _keeps_bound(node.name, subject):
                return [subject.printed(self.counter)]
        return [_unbounded_expression(f"the `{node.name}` filter", node, scope)]

    def _variable(self, node: nodes.Node | None, scope: Scope) -> Variable | None:
        """The variable, or the field of one, that a node names."""
        if isinstance(node, nodes.Name):
            if node.name in self.assigned:
                return None
            return scope.get(node.name)
        if isinstance(node, nodes.Getattr):
            key = node.attr
        elif isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Const) and isinstance(node.arg.value, str):
            key = node.arg.value
        else:
            return None
        parent = self._variable(node.node, scope)
        if parent is None:
            return None
        return parent.field(key)

    def _any_of(self, choices: list[nodes.Expr | None], scope: Scope) -> list[Segment]:
        return self._largest([self._expression(choice, scope) for choice in choices])

    def _largest(self, branches: list[list[Segment]]) -> list[Segment]:
        """Placeholders for the largest branch. Even its literal text is a placeholder, as it may not be written."""
        unbounded: list[Segment] = []
        for branch in branches:
            unbounded += unbounded_in(branch)
        if unbounded:
            return unbounded
        placeholders: list[Segment] = []
        for segment in max(branches, key=self.counter.upper_bound):
            if isinstance(segment, str):
                placeholders.append(Placeholder(input="", max_tokens=self.counter.count(segment)))
            else:
                placeholders.append(segment)
        return placeholders


def _constant_text(node: nodes.Const) -> str:
    try:
        return as_text(node.value)
    except InputError as error:  # such as 1e999, which is infinite
        raise TemplateError(str(error), "Correct the template.", line=node.lineno) from None


def _assigned_names(tree: nodes.Template) -> set[str]:
    """The names that a template assigns, each of which could hold anything, anywhere."""
    names = {macro.name for macro in tree.find_all(nodes.Macro)}
    assignments: Iterable[nodes.Assign | nodes.AssignBlock] = tree.find_all((nodes.Assign, nodes.AssignBlock))
    for assignment in assignments:
        names.update(_names_in(assignment.target))
    return names


def _keeps_bound(filter_name: str, subject: Variable) -> bool:
    """Whether a filter writes no more than printing its subject would."""
    if filter_name in ("tojson", "json"):
        return subject.schema.get("type") in ("object", "array")
    return filter_name in ("trim", "string")


def _unbounded_statement(kind: str, node: nodes.Node, scope: Scope) -> Placeholder:
    reason = f"the {kind} on line {node.lineno} of a template has no bound"
    return Placeholder(_first_input(node, scope), max_tokens=None, reason=reason)


def _unbounded_expression(description: str, node: nodes.Node, scope: Scope) -> Placeholder:
    name = _first_input(node, scope)
    if name:
        reason = f"{description} can enlarge `{name}`; apply it before the call instead"
    else:
        reason = f"the value on line {node.lineno} of a template has no bound"
    return Placeholder(name, max_tokens=None, reason=reason)


def _first_input(node: nodes.Node, scope: Scope) -> str:
    """The first input that a node uses, or "" if it uses none."""
    for name in _names_in(node):
        if name in scope:
            return scope[name].input
    return ""


def _names_in(node: nodes.Node) -> list[str]:
    if isinstance(node, nodes.Name):
        return [node.name]
    return [name.name for name in node.find_all(nodes.Name)]
