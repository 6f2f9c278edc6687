"""Renders a spec's templates and evaluates its expressions. Each is compiled once."""

from __future__ import annotations

import re
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from assembler.caches import Cache
from assembler.errors import InputError
from assembler.values import limits
from assembler.values.text import nearest

if TYPE_CHECKING:
    from jinja2 import Template, nodes

    from assembler.sources.sandbox import Sandbox

_BYTES_PER_CHARACTER = 40  # of a template's source, once it is a tree or code
# Python's messages for the usual mistakes, which name types and never values.
_QUOTES_NO_VALUE = re.compile(
    r"[a-z ]+ by zero"
    r"|unsupported operand type\(s\) for \S+: '[\w.]+' and '[\w.]+'"
    r"|'[<>]=?' not supported between instances of '[\w.]+' and '[\w.]+'"
    r'|can only concatenate \w+ \(not "[\w.]+"\) to \w+'
    r"|'[\w.]+' object is not iterable"
    r"|object of type '[\w.]+' has no len\(\)"
)
_outlines: Cache[Outline] = Cache()
_compiled: Cache[Template] = Cache()


class TemplateError(InputError):
    """A template that cannot be compiled. `line` counts from one, and `word` is the name at fault, if any."""

    def __init__(self, message: str, fix: str, line: int = 1, word: str = "") -> None:
        super().__init__(f"{message} {fix}")
        self.message, self.fix, self.line, self.word = message, fix, line, word


@dataclass(frozen=True, slots=True)
class Outline:
    tree: nodes.Template
    names: frozenset[str]  # the variables that it needs


def render(source: str, variables: Mapping[str, Any]) -> str:
    text: str = _run(source, variables, expression=False)
    return text


def evaluate(expression: str, variables: Mapping[str, Any]) -> Any:
    return _run(expression, variables, expression=True)


def outline(source: str, *, expression: bool = False) -> Outline:
    """What a template is made of. Raises TemplateError."""
    from jinja2 import TemplateSyntaxError, meta, nodes

    from assembler.sources.sandbox import FUNCTIONS

    if known := _outlines.get((source, expression)):
        return known
    if len(source) > limits.TEMPLATE_CHARACTERS:
        message = f"The template has more than {limits.TEMPLATE_CHARACTERS:,} characters."
        raise TemplateError(message, "Move its fixed text to a plain file.")
    try:
        tree = _parse(source, expression)
        _check_names(tree)
        _sandbox().start(source)  # Jinja works out constant expressions as it goes
        names = meta.find_undeclared_variables(tree)
    except TemplateSyntaxError as error:
        fix = "Correct it, or put text that is not Jinja between {% raw %} and {% endraw %}."
        if expression:
            fix = "Write one expression with no braces around it, such as `plan == 'pro'`."
        raise TemplateError(f"This is not valid Jinja: {str(error.message).rstrip('.')}.", fix, error.lineno) from None
    except (RecursionError, ValueError):
        raise TemplateError("The template is nested too deeply, or holds too long a number.", "Simplify it.") from None
    called = {call.node.name for call in tree.find_all(nodes.Call) if isinstance(call.node, nodes.Name)}
    if unknown := sorted((called & names) - FUNCTIONS.keys()):
        fix = "Work the value out in Python, and pass it as an input."
        raise TemplateError(f"There is no function `{unknown[0]}`.", fix, word=unknown[0])
    return _outlines.put((source, expression), Outline(tree, frozenset(names - called)), _size(source))


def _check_names(tree: nodes.Template) -> None:
    from jinja2 import nodes

    for node in tree.find_all(nodes.Node):
        if isinstance(node, nodes.Include | nodes.Import | nodes.FromImport | nodes.Extends):
            fix = "List the other file as a `file` entry of its own."
            raise TemplateError("A template cannot load another file.", fix, node.lineno)
        if isinstance(node, nodes.Filter | nodes.Test):
            kind, known = ("filter", _sandbox().filters) if type(node) is nodes.Filter else ("test", _sandbox().tests)
            if node.name not in known or node.name.startswith("_"):
                match = nearest(node.name, known, 0.75)
                fix = f"Did you mean `{match}`?" if match else "Work the value out in Python, and pass it as an input."
                raise TemplateError(f"There is no {kind} `{node.name}`.", fix, node.lineno, node.name)
        if isinstance(node, nodes.Getattr) and node.attr.startswith("__"):
            fix = f"If it is a key, write `['{node.attr}']`."
            raise TemplateError("A template cannot reach Python's internals.", fix, node.lineno, node.attr)


def _parse(source: str, expression: bool) -> nodes.Template:
    from jinja2 import nodes
    from jinja2.parser import Parser

    if not expression:
        return _sandbox().parse(source)
    parser = Parser(_sandbox(), source, state="variable")
    body = [nodes.Assign(nodes.Name("result_", "store"), parser.parse_expression(), lineno=1)]
    if not parser.stream.eos:
        parser.fail("there is more after the expression")
    tree = nodes.Template(body, lineno=1)
    tree.set_environment(_sandbox())
    return tree


def _run(source: str, variables: Mapping[str, Any], expression: bool) -> Any:
    from jinja2 import Undefined
    from jinja2.exceptions import SecurityError

    from assembler.sources.sandbox import FUNCTIONS, ordered

    sandbox = _sandbox()
    try:
        template = _compiled.get((source, expression))
        if template is None:
            outline(source, expression=expression)
            sandbox.start(source)
            template = sandbox.from_string(sandbox.guard(_parse(source, expression)))
            _compiled.put((source, expression), template, _size(source))
        sandbox.start(source)
        visible = FUNCTIONS | {name: ordered(value) for name, value in variables.items()}
        if not expression:
            return template.render(visible)
        result = template.make_module(visible).result_  # type: ignore[attr-defined]
        return str(result) or None if isinstance(result, Undefined) else result
    except Exception as error:  # a template can fail in any way that the operations in it can
        failure = error
    start = source if len(source) <= 60 else f"{source[:57]}..."
    kind = "expression" if expression else "template"
    message = (
        f"The {kind} {start!r} failed{_line(failure)}: {_cause(failure)}. Correct the {kind} or the inputs it uses."
    )
    # Only our own refusals are chained. Any other error may quote an input.
    raise InputError(message) from (failure if isinstance(failure, SecurityError | TemplateError) else None)


def _cause(error: Exception) -> str:
    """Why a template failed, in words that hold no input."""
    from jinja2.exceptions import SecurityError, UndefinedError

    if isinstance(error, RecursionError):
        return "it calls itself without end"
    if isinstance(error, InputError | SecurityError | UndefinedError) or _QUOTES_NO_VALUE.fullmatch(str(error)):
        return str(error).rstrip(".")
    return f"an operation cannot take the value that it was given ({type(error).__name__})"


def _line(error: Exception) -> str:
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if "__jinja_exception__" in frame.f_globals]
    return f" on line {lines[-1]}" if lines else ""


def _size(source: str) -> int:
    return 4096 + _BYTES_PER_CHARACTER * len(source)


@cache
def _sandbox() -> Sandbox:
    from assembler.sources.sandbox import Sandbox

    return Sandbox()
