"""The environment itself: what a template may look up and call, and the rewriting that makes it pay for its work."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from datetime import date, time
from decimal import Decimal
from typing import Any

from jinja2 import StrictUndefined, Undefined, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range
from jinja2.utils import Cycler, Joiner, Namespace
from jinja2.visitor import NodeTransformer

from assembler.sources.sandbox.filters import metered_filters, metered_loop
from assembler.sources.sandbox.printing import format_arguments, ordered, to_text
from assembler.sources.sandbox.quota import STEP, charge, check_growth, check_size, checked, measure, renew
from assembler.values.framing import quoted
from assembler.values.plain import type_and_size

FUNCTIONS = {"range": safe_range, "dict": dict, "namespace": Namespace, "cycler": Cycler, "joiner": Joiner}
_ALLOWED_METHODS = re.compile(
    r"capitalize|casefold|center|count|(ends|starts)with|r?find|format|r?index|is[a-z]+|join|[lr]just|lower|[lr]?strip"
    r"|r?partition|remove(prefix|suffix)|replace|r?split|splitlines|swapcase|title|upper|zfill"
    r"|get|items|keys|values|strftime|date|weekday|cycle|changed|next|reset"
)
_TYPES_WITH_METHODS = (str, Mapping, list, tuple, date, time, LoopContext, Cycler)
_CALL_COST = 10 * STEP  # a macro takes that much longer than a turn of a loop
_MAX_BITS = 4096

_current_source: ContextVar[str] = ContextVar("source", default="")


class _Undefined(StrictUndefined):
    """Names what is missing only if the template spells it out: in `prices[product]`, the key is the user's text."""

    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        name = self._undefined_name
        if name is None or re.search(rf"(?<!\w){re.escape(str(name))}(?!\w)", _current_source.get()):
            return super()._undefined_message
        return f"a {type(self._undefined_obj).__name__} has nothing under a key {type_and_size(name)}"


class Sandbox(ImmutableSandboxedEnvironment):
    """The environment that every template of a spec runs in."""

    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(undefined=_Undefined, keep_trailing_newline=True, optimized=False, finalize=_printed)
        # FUNCTIONS are passed as variables, so that an input may be called `namespace`.
        self.globals.clear()
        self.filters = metered_filters(self.filters)
        # Only a rewritten tree can use these, because a template may not name a filter that starts with `_`.
        self.filters |= {"_loop": metered_loop, "_checked": checked, "_text": to_text, "_method": self._call_method}

    def guard(self, tree: nodes.Template) -> nodes.Template:
        """Rewrite a tree in place, so that all of its work is charged for."""
        guarded: nodes.Template = _Guard().visit(tree)
        guarded.set_environment(self)
        return guarded

    def start(self, source: str) -> None:
        """Give this thread or task a full quota, for the template with this source."""
        _current_source.set(source)
        renew()

    def concat(self, parts: Iterable[str]) -> str:
        """Join a template's output, and stop as soon as it is too long."""
        kept = []
        size = 0
        for part in parts:
            kept.append(part)
            size += len(part)
            check_size(size)
        charge(size)
        return "".join(kept)

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Look up data. Anything that could be called is undefined."""
        value = super().getitem(obj, argument)
        if callable(value):
            return self.undefined(obj=obj, name=argument)
        return ordered(value)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """`order.items` is the key and never the method."""
        return self.getitem(obj, attribute)

    def is_safe_callable(self, obj: Any) -> bool:
        """Whether it is one of Jinja's own callables or of FUNCTIONS."""
        return isinstance(obj, Macro | LoopContext | Joiner | Undefined) or obj in FUNCTIONS.values()

    def call(self, context: Context, obj: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Call a macro or a function, and charge for the call and its arguments."""
        charge(_CALL_COST)
        if not self.is_safe_callable(obj):
            # Jinja's own refusal would quote the value.
            raise SecurityError(f"a {type(obj).__name__} cannot be called")
        if isinstance(obj, LoopContext):
            args = tuple(map(metered_loop, args))
        elif not isinstance(obj, Undefined):
            keyword_values = [value for key, value in kwargs.items() if key not in ("_loop_vars", "_block_vars")]
            checked([args, keyword_values])
        return super().call(context, obj, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """Apply an operator, unless its result would be too large."""
        if isinstance(left, int) and isinstance(right, int):
            _check_bits(operator, left, right)
        elif operator == "*" and isinstance(left, int):
            _check_repetition(right, times=left)
        elif operator == "*" and isinstance(right, int):
            _check_repetition(left, times=right)
        elif operator == "%" and isinstance(left, str):
            right = _percent_arguments(left, right)
        return checked(self.binop_table[operator](left, right))

    def _call_method(self, obj: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(obj, Undefined):
            obj._fail_with_undefined_error()
        if not (isinstance(obj, _TYPES_WITH_METHODS) and _ALLOWED_METHODS.fullmatch(name)):
            raise SecurityError(f"a template may not call `{name}` on a {type(obj).__name__}")
        method = getattr(obj, name)
        if name == "format":
            method = self.wrap_str_format(method)
            args = format_arguments(args)
            kwargs = format_arguments(kwargs)
        if isinstance(obj, str):
            arguments = [*args, *kwargs.values()]
            if name == "join" and arguments:
                # The method takes its subject and its separator the other way round from the filter.
                check_growth(name, subject=arguments[0], arguments=[obj])
            else:
                check_growth(name, subject=obj, arguments=arguments)
        result = method(*args, **kwargs)
        if name in ("items", "keys", "values"):
            result = list(result)
        return checked(result)


def _check_bits(operator: str, left: int, right: int) -> None:
    bits = left.bit_length() + right.bit_length()
    if operator == "**":
        bits = left.bit_length() * right
    if bits > _MAX_BITS:
        raise SecurityError(f"a number grows past {_MAX_BITS:,} bits")


def _check_repetition(value: Any, *, times: int) -> None:
    if not isinstance(value, float | Decimal):
        check_size(times * measure(value))


def _percent_arguments(pattern: str, given: Any) -> Any:
    """The right side of `pattern % given`, made printable and checked for size."""
    if isinstance(given, dict) and "%(" not in pattern:
        # With no keys in the pattern, a mapping is one value and not several.
        given = to_text(given)
    printable = format_arguments(given)
    values = [printable]
    if isinstance(printable, dict):
        values = list(printable.values())
    check_growth("format", pattern, values)
    return printable


class _Guard(NodeTransformer):
    """Sends loops, concatenations, method calls and literals through the sandbox's own filters."""

    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        node = self.generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _filtered(node.iter, "_loop")
        elif isinstance(node, nodes.Concat):
            node.nodes = [_filtered(part, "_text") for part in node.nodes]
        elif isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
            # Jinja's nodes take their fields by position only.
            arguments = [nodes.Const(node.node.attr), *node.args]
            return nodes.Filter(node.node.node, "_method", arguments, node.kwargs, node.dyn_args, node.dyn_kwargs)
        elif isinstance(node, nodes.List | nodes.Dict) or (isinstance(node, nodes.Tuple) and node.ctx == "load"):
            return _filtered(node, "_checked")
        return node


def _filtered(node: nodes.Node, filter_name: str) -> nodes.Filter:
    """The node for `node | filter_name`."""
    return nodes.Filter(node, filter_name, [], [], None, None, lineno=node.lineno)


def _printed(value: Any) -> str:
    """What a template prints may be a customer's text, in a turn with no tags round it."""
    return quoted(to_text(value))


SANDBOX = Sandbox()
