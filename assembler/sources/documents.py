"""Reads documents in the forms that callers pass: strings, mappings, objects and (document, score) pairs."""

from __future__ import annotations

import enum
import math
import numbers
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from assembler.errors import InputError
from assembler.values.plain import plain, type_and_size


class Document(NamedTuple):
    """A text, with what the caller said about it."""

    id: str
    text: str
    title: str = ""
    source: str = ""
    pin: bool = False
    score: float | None = None  # higher is better
    measure: str = ""  # the key that gave the score


def elements(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each element of an input, with the id that its position gives it."""
    if isinstance(value, list | tuple) and not is_scored(value):
        for index, element in enumerate(value):
            yield f"{name}[{index}]", element
    elif value is not None:
        yield name, value


def is_scored(value: Any) -> bool:
    """Whether it is a (document, score) pair, as vector stores return."""
    if not isinstance(value, tuple) or len(value) != 2:
        return False
    document, score = value
    return isinstance(score, numbers.Real) and not isinstance(document, numbers.Real)


def read_document(where: str, element: Any, *, rendered: str | None) -> Document:
    """The document for an element. `rendered` is the text that an `each` template made of it, if there is one."""
    if isinstance(element, str) and rendered is None:
        return Document(where, element)

    fields = _fields(where, element)
    text = rendered
    if text is None:
        text = fields.get("text")
    if not isinstance(text, str):
        raise InputError(
            f"{where} is {type_and_size(element)}, with no `text` string. "
            "Add one, or give its entry an `each` template."
        )

    title = ""
    source = ""
    # A template that writes nothing has chosen to leave the element out, and its title with it.
    if rendered is None or rendered.strip():
        if fields.get("title"):
            title = _label(where, fields["title"])
        if fields.get("source"):
            source = _label(where, fields["source"])

    measure, score = _score(where, fields)
    return Document(
        id=_label(where, fields.get("id")) or where,
        text=text,
        title=title,
        source=source,
        pin=bool(fields.get("pin")),
        score=score,
        measure=measure,
    )


def _fields(where: str, element: Any) -> Mapping[str, Any]:
    """An element of any form, as a mapping."""
    if type(element) is dict:
        return element
    if is_scored(element):
        document, score = element
        return {**_fields(where, document), "score": score, "distance": None}
    if isinstance(element, str):
        return {"text": element}
    if hasattr(element, "page_content"):
        return _langchain_fields(element)
    if isinstance(element, Mapping):
        return element

    data = plain(element, where)
    if isinstance(data, Mapping):
        return data
    return {}


def _langchain_fields(document: Any) -> Mapping[str, Any]:
    fields = {**document.metadata, "text": document.page_content}
    if document.id:
        fields["id"] = document.id
    return fields


def _label(where: str, value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, (int, enum.Enum)):
        # This unwraps an enum, and refuses an integer that is too long to write.
        value = plain(value, where)
    return str(value)


def _score(where: str, fields: Mapping[str, Any]) -> tuple[str, float | None]:
    """The key that ranks a document, and its score. Higher is better, so a distance changes its sign."""
    if fields.get("score") is not None:
        return "score", _rankable(where, "score", fields["score"])
    if fields.get("distance") is not None:
        return "distance", -_rankable(where, "distance", fields["distance"])
    return "", None


def _rankable(where: str, measure: str, value: Any) -> float:
    number = math.nan
    if isinstance(value, numbers.Real):
        with suppress(OverflowError):
            number = float(value)
    if math.isnan(number):
        raise InputError(
            f"The {measure} of {where} is {type_and_size(value)}, and cannot be ranked. "
            "Make it a number that fits a float, and not NaN."
        )
    return number
