"""Renders a spec's templates and evaluates its expressions. Each is compiled once.

Jinja is slow to import, so it and the sandbox are imported only by the functions that need them.
"""

from __future__ import annotations

import re
import traceback
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from assembler.caches import Cache, cached_property, estimate_bytes
from assembler.errors import InputError
from assembler.values import limits
from assembler.values.text import nearest

if TYPE_CHECKING:
    from jinja2 import Template, nodes

_TEMPLATE_OBJECTS = 20  # what a compiled template holds beside its nodes and their code
_RESULT = "result_"  # an expression is compiled as a template that assigns its value to this name
_USE_PYTHON = "Work the value out in Python, and pass it as an input."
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


class TemplateError(InputError):
    """A template that cannot be compiled or run. `line` counts from one, and `word` is the name at fault, if any."""

    def __init__(self, message: str, fix: str, line: int = 1, word: str = "") -> None:
        super().__init__(f"{message} {fix}")
        self.message = message
        self.fix = fix
        self.line = line
        self.word = word


@dataclass(frozen=True)
class Outline:
    """A template's syntax tree, which its readers share and must not change, and the variables that it needs."""

    tree: nodes.Template
    names: frozenset[str]
    source: str
    is_expression: bool

    @cached_property
    def compiled(self) -> Template:
        """The template, ready to run in the sandbox."""
        from jinja2 import Template

        from assembler.sources.sandbox import SANDBOX

        SANDBOX.start(self.source)
        # Guarding changes a tree, so it gets one of its own.
        code = SANDBOX.compile(SANDBOX.guard(_parse(self.source, expression=self.is_expression)))
        return Template.from_code(SANDBOX, code, globals=SANDBOX.make_globals(None))


def render(source: str, variables: Mapping[str, Any]) -> str:
    """The text of a template. Raises TemplateError."""
    text: str = _run(source, variables, expression=False)
    return text


def evaluate(expression: str, variables: Mapping[str, Any]) -> Any:
    """The value of an expression. Raises TemplateError."""
    return _run(expression, variables, expression=True)


def outline(source: str, *, expression: bool = False) -> Outline:
    """What a template is made of. Raises TemplateError."""
    key = (source, expression)
    known = _outlines.get(key)
    if known is not None:
        return known

    from jinja2 import nodes

    result = _read_outline(source, expression=expression)
    node_count = len(list(result.tree.find_all(nodes.Node)))
    # The text is held as the source, in the tree and in the code.
    size = estimate_bytes(source, source, source, objects=_TEMPLATE_OBJECTS + node_count)
    return _outlines.put(key, result, size)


def _read_outline(source: str, *, expression: bool) -> Outline:
    from jinja2 import TemplateSyntaxError, meta, nodes

    from assembler.sources.sandbox import FUNCTIONS, SANDBOX

    if len(source) > limits.TEMPLATE_CHARACTERS:
        message = f"The template has more than {limits.TEMPLATE_CHARACTERS:,} characters."
        raise TemplateError(message, "Move its fixed text to a plain file.")
    try:
        tree = _parse(source, expression=expression)
        _check_names(tree)
        # Jinja works out constant expressions as it looks for variables, and that work is charged for.
        SANDBOX.start(source)
        names = meta.find_undeclared_variables(tree)
    except TemplateSyntaxError as error:
        message = f"This is not valid Jinja: {str(error.message).rstrip('.')}."
        fix = "Correct it, or put text that is not Jinja between {% raw %} and {% endraw %}."
        if expression:
            fix = "Write one expression with no braces around it, such as `plan == 'pro'`."
        raise TemplateError(message, fix, line=error.lineno) from None
    except (RecursionError, ValueError):
        raise TemplateError("The template is nested too deeply, or holds too long a number.", "Simplify it.") from None

    called = {call.node.name for call in tree.find_all(nodes.Call) if isinstance(call.node, nodes.Name)}
    unknown = sorted((called & names) - FUNCTIONS.keys())
    if unknown:
        raise TemplateError(f"There is no function `{unknown[0]}`.", _USE_PYTHON, word=unknown[0])
    # Readers need only the syntax, and without the environment the tree's size is its own.
    for node in (tree, *tree.find_all(nodes.Node)):
        node.environment = None
    return Outline(tree, frozenset(names - called), source, is_expression=expression)


def _check_names(tree: nodes.Template) -> None:
    """Refuse other files, unknown filters and tests, and Python's internals."""
    from jinja2 import nodes

    from assembler.sources.sandbox import SANDBOX

    for node in tree.find_all(nodes.Node):
        if isinstance(node, nodes.Include | nodes.Import | nodes.FromImport | nodes.Extends):
            fix = "List the other file as a `file` entry of its own."
            raise TemplateError("A template cannot load another file.", fix, line=node.lineno)
        if isinstance(node, nodes.Filter):
            _check_known(node, kind="filter", known=SANDBOX.filters)
        if isinstance(node, nodes.Test):
            _check_known(node, kind="test", known=SANDBOX.tests)
        if isinstance(node, nodes.Getattr) and node.attr.startswith("__"):
            fix = f"If it is a key, write `['{node.attr}']`."
            raise TemplateError("A template cannot reach Python's internals.", fix, line=node.lineno, word=node.attr)


def _check_known(node: nodes.Filter | nodes.Test, *, kind: str, known: Mapping[str, Any]) -> None:
    public = [name for name in known if not name.startswith("_")]
    if node.name in public:
        return
    fix = _USE_PYTHON
    match = nearest(node.name, public, cutoff=0.75)
    if match:
        fix = f"Did you mean `{match}`?"
    raise TemplateError(f"There is no {kind} `{node.name}`.", fix, line=node.lineno, word=node.name)


def _parse(source: str, *, expression: bool) -> nodes.Template:
    from jinja2 import nodes
    from jinja2.parser import Parser

    from assembler.sources.sandbox import SANDBOX

    if not expression:
        return SANDBOX.parse(source)
    parser = Parser(SANDBOX, source, state="variable")
    assignment = nodes.Assign(nodes.Name(_RESULT, "store"), parser.parse_expression(), lineno=1)
    if not parser.stream.eos:
        parser.fail("there is more after the expression")
    tree = nodes.Template([assignment], lineno=1)
    tree.set_environment(SANDBOX)
    return tree


def _run(source: str, variables: Mapping[str, Any], *, expression: bool) -> Any:
    from jinja2.exceptions import SecurityError

    from assembler.sources.sandbox import FUNCTIONS, SANDBOX, ordered

    try:
        template = outline(source, expression=expression).compiled
        SANDBOX.start(source)
        visible = FUNCTIONS | {name: ordered(value) for name, value in variables.items()}
        if expression:
            return _value_of(template, visible)
        return template.render(visible)
    except Exception as error:  # A template can fail in any way that the operations in it can.
        failure = error

    # Only our own refusals are chained. Any other error may quote an input, so this is raised outside its handler.
    cause = None
    if isinstance(failure, SecurityError | TemplateError):
        cause = failure
    raise _run_error(source, failure, expression=expression) from cause


def _value_of(template: Template, variables: dict[str, Any]) -> Any:
    from jinja2 import Undefined

    value = getattr(template.make_module(variables), _RESULT)
    if isinstance(value, Undefined):
        str(value)  # This raises, except for an inline `if` with no `else`.
        return None
    return value


def _run_error(source: str, failure: Exception, *, expression: bool) -> TemplateError:
    kind = "template"
    if expression:
        kind = "expression"
    excerpt = source
    if len(source) > 60:
        excerpt = f"{source[:57]}..."
    frames = traceback.walk_tb(failure.__traceback__)
    lines = [line for frame, line in frames if "__jinja_exception__" in frame.f_globals]
    fix = f"Correct the {kind} or the inputs it uses."
    if not lines:
        return TemplateError(f"The {kind} {excerpt!r} failed: {_reason(failure)}.", fix)
    line = lines[-1]
    return TemplateError(f"The {kind} {excerpt!r} failed on line {line}: {_reason(failure)}.", fix, line=line)


def _reason(error: Exception) -> str:
    """Why a template failed, in words that hold no input."""
    from jinja2.exceptions import SecurityError, UndefinedError

    if isinstance(error, RecursionError):
        return "it calls itself without end"
    if isinstance(error, InputError | SecurityError | UndefinedError) or _QUOTES_NO_VALUE.fullmatch(str(error)):
        return str(error).rstrip(".")
    return f"an operation cannot take the value that it was given ({type(error).__name__})"
