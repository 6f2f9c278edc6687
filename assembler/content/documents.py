"""Documents as callers pass them, and the wrappers that keep their text apart from ours."""

from __future__ import annotations

import json
import math
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from assembler.errors import InputError
from assembler.items import free_tag
from assembler.plain import plain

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
        has = f"has the keys {', '.join(map(str, fields))}" if fields else f"is a {type(given).__name__}"
        raise InputError(f"{where} {has}, and no `text` string. Add one, or give its entry an `each` template.")

    measure = "score" if fields.get("score") is not None else "distance" if fields.get("distance") is not None else ""
    score = fields.get(measure)
    if measure and not (isinstance(score, float | numbers.Real) and not math.isnan(score)):
        raise InputError(f"The {measure} of {where} is {score!r:.40}. Make it a number.")
    # With a template, the author chooses what is sent.
    title, source = ("", "") if each else (str(fields.get("title") or ""), str(fields.get("source") or ""))
    return Document(
        where if fields.get("id") in (None, "") else str(fields["id"]),
        each(given) if each else fields["text"],
        title,
        source,
        bool(fields.get("pin")),
        None if score is None or not measure else float(score) if measure == "score" else -float(score),
        measure,
    )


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
