"""A Jinja environment in which a template sees only data, does bounded work and always gives the same text.

Jinja's own sandbox hides Python's internals but bounds neither time nor memory. So each template's tree is rewritten:
every loop, call, filter and literal goes through a function here, which charges the render's allowance.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import wraps
from typing import Any

from jinja2 import StrictUndefined, Undefined, nodes
from jinja2.exceptions import SecurityError
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment, safe_range
from jinja2.utils import Cycler, Joiner, Namespace
from jinja2.visitor import NodeTransformer

from assembler.values import limits
from assembler.values.plain import type_and_size
from assembler.values.text import as_json, as_text

FUNCTIONS = {"range": safe_range, "dict": dict, "namespace": Namespace, "cycler": Cycler, "joiner": Joiner}
_METHODS = re.compile(
    r"capitalize|casefold|center|count|(ends|starts)with|r?find|format|r?index|is[a-z]+|join|[lr]just|lower|[lr]?strip"
    r"|r?partition|remove(prefix|suffix)|replace|r?split|splitlines|swapcase|title|upper|zfill"
    r"|get|items|keys|values|strftime|date|weekday|cycle|changed|next|reset"
)
_HAVE_METHODS = str, Mapping, list, tuple, date, time, LoopContext, Cycler
_TAKE_TEXT = re.compile(
    r"capitalize|center|e|escape|forceescape|format|indent|lower|replace|safe|string|striptags|title|trim|truncate"
    r"|upper|wordcount|wordwrap"
)
_ONLY_LOOK = {"count", "d", "default", "first", "last", "length"}
_LEFT_OUT = {"random", "pprint", "urlize", "urlencode", "xmlattr", "attr"}
_STEP = 256  # characters

_left: ContextVar[list[int]] = ContextVar("allowance")
_source: ContextVar[str] = ContextVar("source", default="")


class _Undefined(StrictUndefined):
    """Names what is missing only if the template spells it out: in `prices[product]`, the key is the user's text."""

    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        name = self._undefined_name
        if name is None or re.search(rf"(?<!\w){re.escape(str(name))}(?!\w)", _source.get()):
            return super()._undefined_message
        return f"a {type(self._undefined_obj).__name__} has nothing under a key {type_and_size(name)}"


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "*", "**", "%"})

    def __init__(self) -> None:
        super().__init__(undefined=_Undefined, keep_trailing_newline=True, optimized=False, finalize=_text)
        self.globals.clear()  # FUNCTIONS are passed as variables, so that an input may be called `namespace`
        join: Any = self.filters["join"]
        filters = {name: function for name, function in self.filters.items() if name not in _LEFT_OUT}
        filters |= {"tojson": _json, "json": _json, "join": _text_join(join)}
        self.filters = {name: _metered(name, function) for name, function in filters.items()}
        self.filters |= {"_loop": _loop, "_built": _built, "_text": _text, "_method": self._method}

    def guard(self, tree: nodes.Template) -> nodes.Template:
        guarded: nodes.Template = _Guard().visit(tree)
        guarded.set_environment(self)
        return guarded

    def start(self, source: str) -> None:
        """Gives this thread or task a full allowance, for the template with this source."""
        _source.set(source)
        _left.set([limits.TEMPLATE_STEPS * _STEP])

    def concat(self, parts: Iterable[str]) -> str:
        kept, size = [], 0
        for part in parts:
            kept.append(part)
            size += len(part)
            _check_size(size)
        _charge(size)
        return "".join(kept)

    def getitem(self, obj: Any, argument: Any) -> Any:
        value = super().getitem(obj, argument)
        return self.undefined(obj=obj, name=argument) if callable(value) else ordered(value)

    def getattr(self, obj: Any, attribute: str) -> Any:
        """`order.items` is the key and never the method."""
        return self.getitem(obj, attribute)

    def is_safe_callable(self, obj: Any) -> bool:
        return isinstance(obj, Macro | LoopContext | Joiner | Undefined) or obj in FUNCTIONS.values()

    def call(self, context: Context, obj: Any, /, *args: Any, **kwargs: Any) -> Any:
        _charge(10 * _STEP)  # a macro takes that much longer than a turn of a loop
        if not self.is_safe_callable(obj):  # Jinja's own refusal would quote the value
            raise SecurityError(f"a {type(obj).__name__} cannot be called")
        if isinstance(obj, LoopContext):
            args = tuple(map(_loop, args))
        elif not isinstance(obj, Undefined):
            _built([args, [value for key, value in kwargs.items() if key not in ("_loop_vars", "_block_vars")]])
        return super().call(context, obj, *args, **kwargs)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length() + right.bit_length()
            if bits > 4096:
                raise SecurityError("a number grows past 4,096 bits")
        elif operator == "*" and (isinstance(left, int) or isinstance(right, int)):
            times, value = (left, right) if isinstance(left, int) else (right, left)
            _check_size(0 if isinstance(value, float | Decimal) else times * _weigh(value))
        elif operator == "%" and isinstance(left, str):
            right = _printable(right, "%(" in left or isinstance(right, tuple))
            _foresee("format", left, list(right.values()) if isinstance(right, dict) else [right])
        return _built(self.binop_table[operator](left, right))

    def _method(self, obj: Any, name: str, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(obj, Undefined):
            obj._fail_with_undefined_error()
        if not (isinstance(obj, _HAVE_METHODS) and _METHODS.fullmatch(name)):
            raise SecurityError(f"a template may not call `{name}` on a {type(obj).__name__}")
        method = getattr(obj, name)
        if name == "format":
            method, args, kwargs = self.wrap_str_format(method), _printable(args), _printable(kwargs)
        if isinstance(obj, str):
            values = [*args, *kwargs.values()]
            _foresee(name, *((values[0], [obj]) if name == "join" and values else (obj, values)))
        result = method(*args, **kwargs)
        return _built(list(result) if name in ("items", "keys", "values") else result)


class _Guard(NodeTransformer):
    def visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> Any:
        node = self.generic_visit(node)
        if isinstance(node, nodes.For):
            node.iter = _through("_loop", node.iter)
        elif isinstance(node, nodes.Concat):
            node.nodes = [_through("_text", part) for part in node.nodes]
        elif isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
            arguments = [nodes.Const(node.node.attr), *node.args]
            return nodes.Filter(node.node.node, "_method", arguments, node.kwargs, node.dyn_args, node.dyn_kwargs)
        elif isinstance(node, nodes.List | nodes.Dict) or (isinstance(node, nodes.Tuple) and node.ctx == "load"):
            return _through("_built", node)
        return node


def _through(name: str, node: nodes.Node) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


def ordered(value: Any) -> Any:
    """A set's order differs between processes, so a template sees it as a sorted list."""
    return sorted(value, key=as_text) if isinstance(value, set | frozenset) else value


def _metered(name: str, function: Any) -> Callable[..., Any]:
    first = 1 if hasattr(function, "jinja_pass_arg") else 0  # Jinja passes some filters its own state first
    takes_text = _TAKE_TEXT.fullmatch(name)

    @wraps(function)
    def metered(*given: Any, **kwargs: Any) -> Any:
        state, subject, args = given[:first], given[first], given[first + 1 :]
        _charge(_STEP)
        if name in _ONLY_LOOK:
            return function(*given, **kwargs)
        if takes_text:
            subject, args, kwargs = _text(subject), _printable(args), _printable(kwargs)
        _weigh(subject)
        _foresee(name, subject, [*args, *kwargs.values()])
        result = function(*state, subject, *args, **kwargs)
        return _built(list(_loop(result)) if isinstance(result, Iterator) else result)

    return metered


def _text_join(join: Any) -> Callable[..., Any]:
    @wraps(join)
    def text_join(state: Any, values: Any, d: Any = "", attribute: Any = None) -> str:
        if attribute is not None:
            for part in str(attribute).split("."):
                values = [state.environment.getitem(value, int(part) if part.isdigit() else part) for value in values]
        return _text(d).join(map(_text, values))

    return text_join


def _foresee(name: str, subject: Any, args: list[Any]) -> None:
    """Refuses, before it runs, an operation whose result could be many times larger than its arguments."""
    if name in ("center", "ljust", "rjust", "zfill", "batch", "slice", "round", "join", "indent", "wordwrap"):
        widest = max(
            (len(arg) if isinstance(arg, str) else abs(arg) for arg in args if type(arg) in (str, int)), default=0
        )
        if name == "wordwrap":
            widest = max((len(arg) for arg in args if isinstance(arg, str)), default=0)
        places = len(subject) if name in ("join", "wordwrap") else len(subject.splitlines()) if name == "indent" else 1
        _check_size(places * widest * {"batch": _STEP, "slice": _STEP, "round": 100_000}.get(name, 1))
    elif name == "replace" and len(args) > 1:
        for old, new in (args[:2], args[1::-1]):  # as keywords they come in either order
            _check_size(subject.count(str(old)) * (len(str(new)) - len(str(old))))
    elif name == "sum" and any(isinstance(arg, list | tuple) for arg in args):
        _charge(len(subject) * _weigh(subject) // 64)
    elif name == "format":
        if re.search(r"%(\(.*?\))?[^a-zA-Z%]*(\*|[0-9]{5})|\{[^{}]*:[^{}]*(\{|[0-9]{5})", subject):
            raise SecurityError("a format's width must be written out, and under 10,000")
        _check_size((subject.count("%") + subject.count("{")) * (10_000 + max(map(_weigh, args), default=0)))


def _loop(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        _charge(_STEP)
        yield ordered(value)


def _built(value: Any) -> Any:
    _check_size(_weigh(value, 0))
    return value


def _weigh(value: Any, element: int = 8) -> int:
    """Charges for everything in a value, and returns its size in characters, with `element` for each of its parts."""
    total, pending = 0, [value]
    while pending:
        value = pending.pop()
        size = len(value) if isinstance(value, str) else 0
        if isinstance(value, dict):
            pending += (*value, *value.values())
        elif isinstance(value, list | tuple):
            pending += value
        _charge(size + _STEP // 4)
        total += size + element
    return total


def _printable(value: Any, top: bool = True) -> Any:
    """Arguments for a format, with text in place of each one that Python would show by its repr."""
    if top and isinstance(value, tuple):
        return tuple(_printable(part, False) for part in value)
    if top and isinstance(value, dict):
        return {key: _printable(part, False) for key, part in value.items()}
    if isinstance(value, Enum):
        return _printable(value.value, top=False)
    return value if isinstance(value, str | int | float | Decimal | date | time | None) else _text(value)


def _text(value: Any, write: Callable[[Any], str] = as_text) -> str:
    if isinstance(value, Undefined):
        return str(value)  # raises, except for an inline `if` with no `else`
    text = write(_defined(list(value) if isinstance(value, range) else value))
    _charge(len(text))
    return text


def _json(value: Any, indent: int | None = None) -> str:
    if indent is not None and not (isinstance(indent, int) and indent <= 16):
        raise SecurityError("JSON is indented by a number of spaces, at most 16")
    text = _text(value, write=as_json)
    return text if indent is None else json.dumps(json.loads(text), ensure_ascii=False, indent=indent)


def _defined(value: Any) -> Any:
    """The value, unless it holds something undefined, or one of Jinja's own objects."""
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if callable(value) or isinstance(value, Namespace | Cycler | Iterator):
        raise SecurityError(f"a {type(value).__name__} cannot be printed")
    if isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            _charge(8)
            _defined(part)
    return value


def _check_size(characters: int) -> None:
    if characters > limits.TEMPLATE_OUTPUT:
        raise SecurityError(f"it would make more than {limits.TEMPLATE_OUTPUT:,} characters")


def _charge(characters: int) -> None:
    left = _left.get()
    left[0] -= characters
    if left[0] < 0:
        raise SecurityError(f"it takes more than {limits.TEMPLATE_STEPS:,} steps")
