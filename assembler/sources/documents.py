"""Documents as callers pass them, and the wrappers that keep their text apart from ours."""

from __future__ import annotations

import enum
import json
import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from assembler.errors import InputError
from assembler.values.plain import plain, type_and_size
from assembler.values.text import free_tag

_quoted = json.JSONEncoder(ensure_ascii=False).encode


class Document(NamedTuple):
    id: str
    text: str
    title: str = ""
    source: str = ""
    pin: bool = False
    score: float | None = None
    measure: str = ""  # the key that gave the score


def wrapper(tag: str, text: str, attributes: Mapping[str, str]) -> tuple[str, str]:
    """An opening and a closing that nothing in the text or the attributes can imitate."""
    listed = "".join([f" {key}={_quoted(value)}" for key, value in attributes.items() if value])
    tag = free_tag(tag, text, listed)
    return f"<{tag}{listed}>\n", f"\n</{tag}>"


def elements(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each element of an input, with the id that its position gives it."""
    if isinstance(value, list | tuple) and not is_scored(value):
        yield from ((f"{name}[{position}]", element) for position, element in enumerate(value))
    elif value is not None:
        yield name, value


def document(where: str, given: Any, each: Callable[[Any], str] | None) -> Document:
    if isinstance(given, str) and each is None:
        return Document(where, given)
    fields = given if type(given) is dict else _fields(where, given)
    if each is None and not isinstance(fields.get("text"), str):
        raise InputError(
            f"{where} is {type_and_size(given)}, with no `text` string. Add one, or give its entry an `each` template."
        )
    text = each(given) if each else fields["text"]
    # A template that writes nothing has chosen to leave the element out, and its title with it.
    labels = {} if each and not text.strip() else fields
    measure = next((key for key in ("score", "distance") if fields.get(key) is not None), "")
    return Document(
        id=_label(where, fields.get("id")) or where,
        text=text,
        title=_label(where, labels.get("title") or None),
        source=_label(where, labels.get("source") or None),
        pin=bool(fields.get("pin")),
        score=_score(where, measure, fields[measure]) if measure else None,
        measure=measure,
    )


def _label(where: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, int | enum.Enum):
        value = plain(value, where)
    return str(value)


def _score(where: str, measure: str, value: Any) -> float:
    """Higher is better, so a distance changes its sign."""
    score = math.nan
    if isinstance(value, numbers.Real):
        with suppress(OverflowError):
            score = float(value)
    if math.isnan(score):
        raise InputError(
            f"The {measure} of {where} is {type_and_size(value)}, and cannot be ranked. "
            "Make it a number that fits a float, and not NaN."
        )
    return score if measure == "score" else -score


def _fields(where: str, given: Any) -> Mapping[str, Any]:
    if is_scored(given):
        return {**_fields(where, given[0]), "score": given[1], "distance": None}
    if isinstance(given, str):
        return {"text": given}
    if hasattr(given, "page_content"):  # LangChain's Document
        return {**given.metadata, "text": given.page_content, **({"id": given.id} if given.id else {})}
    fields = given if isinstance(given, Mapping) else plain(given, where)
    return fields if isinstance(fields, Mapping) else {}


def is_scored(value: Any) -> bool:
    """Whether it is a (document, score) pair, as vector stores return."""
    is_pair = isinstance(value, tuple) and len(value) == 2
    return is_pair and isinstance(value[1], numbers.Real) and not isinstance(value[0], numbers.Real)
