"""Jinja's filters, made to charge the quota and to print values as the rest of a template does."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import wraps
from typing import Any

from jinja2 import pass_eval_context
from jinja2.nodes import EvalContext

from assembler.sources.sandbox.printing import format_arguments, ordered, to_json, to_text
from assembler.sources.sandbox.quota import STEP, charge, check_growth, checked, measure

Filter = Callable[..., Any]

_TEXT_FILTERS = re.compile(
    r"capitalize|center|e|escape|forceescape|format|indent|lower|replace|safe|string|striptags|title|trim|truncate"
    r"|upper|wordcount|wordwrap"
)
_LOOKUP_FILTERS = {"count", "d", "default", "first", "last", "length"}  # these build nothing
_REMOVED_FILTERS = {"random", "pprint", "urlize", "urlencode", "xmlattr", "attr"}


def metered_filters(builtin: Mapping[str, Any]) -> dict[str, Filter]:
    """The filters that a template may use, by name."""
    filters = {name: function for name, function in builtin.items() if name not in _REMOVED_FILTERS}
    filters |= {"tojson": to_json, "json": to_json, "join": _join}
    return {name: _metered(name, function) for name, function in filters.items()}


def metered_loop(values: Iterable[Any]) -> Iterator[Any]:
    """The values, at the cost of one step each."""
    for value in values:
        charge(STEP)
        yield ordered(value)


def _metered(name: str, function: Filter) -> Filter:
    subject_index = 0
    if hasattr(function, "jinja_pass_arg"):
        subject_index = 1  # Jinja passes such a filter its own state first.
    takes_text = _TEXT_FILTERS.fullmatch(name)

    @wraps(function)
    def metered(*positional: Any, **kwargs: Any) -> Any:
        charge(STEP)
        if name in _LOOKUP_FILTERS:
            return function(*positional, **kwargs)
        state = positional[:subject_index]
        subject = positional[subject_index]
        args = positional[subject_index + 1 :]
        if takes_text:
            subject = to_text(subject)
            args = format_arguments(args)
            kwargs = format_arguments(kwargs)
        measure(subject)
        check_growth(name, subject, [*args, *kwargs.values()])
        result = function(*state, subject, *args, **kwargs)
        if isinstance(result, Iterator):
            result = list(metered_loop(result))
        return checked(result)

    return metered


@pass_eval_context
def _join(context: EvalContext, values: Any, d: Any = "", attribute: Any = None) -> str:
    """The `join` filter. Its separator is named `d`, as Jinja's is."""
    if attribute is not None:
        for part in str(attribute).split("."):
            key: str | int = part
            if part.isdigit():
                key = int(part)
            values = [context.environment.getitem(value, key) for value in values]
    return to_text(d).join(map(to_text, values))
