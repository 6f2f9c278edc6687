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

_MEDIA_BLOCKS = ("image", "image_url", "input_image", "document", "file", "input_file")
_OUR_KEYS = ("id", "score", "distance", "pin")
_MEDIA_KEYS = ("source", "image_url", "file", "file_id", "file_data", "base64", "url")


class Document(NamedTuple):
    """A text, with what the caller said about it."""

    id: str
    text: str
    title: str = ""
    source: str = ""
    pin: bool = False
    score: float | None = None  # higher is better
    measure: str = ""  # the key that gave the score
    block: dict[str, Any] | None = None  # an image or a file, in a provider's format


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
    block = None
    if rendered is None and not text and _is_media_block(fields):
        block = {key: value for key, value in fields.items() if key not in _OUR_KEYS}
        text = f"[This document is the file that is attached below as {_label(where, fields.get('id')) or where}.]"
    elif rendered is None and not text and _holds_media(element):
        raise InputError(f"{where} is an image or a file. Pass it as a provider's block, or pass its text.")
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
        if fields.get("source") and block is None:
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
        block=block,
    )


def _fields(where: str, element: Any) -> Mapping[str, Any]:
    """An element of any form, as a mapping."""
    if type(element) is dict:
        return _mapping_fields(where, element)
    if is_scored(element):
        document, score = element
        return {**_fields(where, document), "score": score, "distance": None}
    if isinstance(element, str):
        return {"text": element}
    if hasattr(element, "page_content"):
        return _langchain_fields(element)
    if isinstance(element, Mapping):
        return _mapping_fields(where, element)
    if hasattr(element, "node") and hasattr(element, "get_score"):
        # This is LlamaIndex's NodeWithScore.
        return {**_fields(where, element.node), "score": element.score}
    if hasattr(element, "node_id") and hasattr(element, "get_content"):
        return _llama_index_fields(element)
    if all(hasattr(element, name) for name in ("id", "content", "meta", "score", "blob")):
        return _haystack_fields(element)

    data = plain(element, where)
    if isinstance(data, Mapping):
        return _mapping_fields(where, data)
    return {}


def _mapping_fields(where: str, fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """Anthropic's `search_result` holds its text in blocks. Any other mapping is read as it is."""
    if fields.get("type") != "search_result" or not isinstance(fields.get("content"), list | tuple):
        return fields
    texts = [_fields(where, block).get("text") for block in fields["content"]]
    if not all(isinstance(text, str) for text in texts):
        raise InputError(f"{where} is a search result with a block that has no `text`. Give it only text blocks.")
    return {**fields, "text": "\n\n".join(map(str, texts))}


def _llama_index_fields(node: Any) -> Mapping[str, Any]:
    """Metadata that the node hides from the model stays hidden."""
    hidden = node.excluded_llm_metadata_keys
    metadata = {key: value for key, value in node.metadata.items() if key not in hidden}
    text = node.get_content(metadata_mode="none")
    return {**metadata, "id": node.node_id, "text": text}


def _haystack_fields(document: Any) -> Mapping[str, Any]:
    fields = {**document.meta, "id": document.id, "text": document.content}
    if document.score is not None:
        fields["score"] = document.score
    return fields


def _is_media_block(fields: Mapping[str, Any]) -> bool:
    return fields.get("type") in _MEDIA_BLOCKS and any(key in fields for key in _MEDIA_KEYS)


def _holds_media(element: Any) -> bool:
    """Whether it is a framework's document that holds an image or a file."""
    holder = getattr(element, "node", element)
    return any(getattr(holder, name, None) for name in ("blob", "image", "image_path", "image_url", "image_resource"))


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
