"""Reads messages as the texts that a digest quotes from: what the agent said, what it wrote, and what came back."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, Literal, NamedTuple

from assembler.select.excerpt import boundary
from assembler.select.words import names_in
from assembler.values.messages import Call, Message
from assembler.values.plain import parsed

_LINE_NUMBER = re.compile(r"\n(?:[\w./-]+[:-](?=\d))? *+\d+[:\t-](?!\d)")
_SENTENCE_END = re.compile(r"\n|(?<=[^\d\s][.!?]) (?=[^\sa-z])|(?<=[\u3002\uff01\uff1f])")
_ERROR = re.compile(
    r'\W{0,9}?((?:\w*(?:error|exception)|fail(?:ed|ure)|fatal)\b(?!"?: ?(?:null|false|""|0)).{,300})', re.I
)
_RAISED = re.compile(r"\n(?:[\w.]+\.)?(\w+(?:Error|Exception)\b.{,300})")
_LONGEST_FAILURE = 80
_MOST_READ = 20_000  # characters of one text
_LONGEST_HEADING = 300

Kind = Literal["said", "wrote", "returned"]


class Source(NamedTuple):
    """One text that the digest may quote from."""

    heading: str
    kind: Kind
    age: int  # in replies
    text: str
    lines: Sequence[str]  # those that may be quoted; for speech, its sentences
    labels: dict[str, str]  # for records in JSON: the key that each value came under
    failure: str = ""  # the words in which the call's result reported an error


def sources_of(messages: Sequence[Message]) -> Iterator[Source]:
    """Newest first."""
    age, read_call, failures = 0, cache(_call), dict[Call, str]()
    for message in reversed(messages):
        for result in reversed(message.results):
            failure = failures[result.call] = _failure(result.text)
            yield _read(read_call(result.call)[0], "returned", age, result.text)._replace(failure=failure)
        for call in reversed(message.calls):
            heading, text = read_call(call)
            yield Source(heading, "wrote", age, text, text.split("\n"), {}, failures.get(call, ""))
        if message.text:
            yield _read(f"the {message.role} said:", "said", age, message.text)
        age += message.role == "assistant"


def _failure(result: str) -> str:
    """An error that opens a result, or that ends a traceback in it."""
    found = _ERROR.match(result)
    if not found and (at := result.rfind("Traceback (most recent call last)")) >= 0:
        found = _RAISED.search(result, at)
    return found[1][: boundary(found[1], _LONGEST_FAILURE, _LONGEST_FAILURE // 3)].strip() if found else ""


def _read(heading: str, kind: Kind, age: int, text: str) -> Source:
    value = parsed(text) if len(text) < 5 * _MOST_READ else text
    if value is not text:
        leaves = list(_leaves(value))
        text = "\n".join(leaf for _, leaf in leaves)
        if all("\n" not in leaf for _, leaf in leaves):
            return Source(heading, kind, age, text, _fields(value), {leaf: key for key, leaf in reversed(leaves)})
    text = _LINE_NUMBER.sub("\n", "\n" + text[: boundary(text, _MOST_READ, 200)])[1:]
    return Source(heading, kind, age, text, _SENTENCE_END.split(text) if kind == "said" else text.split("\n"), {})


def _fields(record: Any) -> list[str]:
    """A record's own short fields, such as its status, a few to a line."""
    fields = record.items() if isinstance(record, dict) else ()
    pairs = [f"{key}: {value}" for key, value in fields if isinstance(value, str | int | float)]
    pairs = [pair for pair in pairs if len(pair) <= 48]
    return ["; ".join(pairs[at : at + 4]) for at in range(0, len(pairs), 4)]


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for name, child in value.items():
            if isinstance(child, dict) and any(map(str.isdigit, name)) and names_in(name):
                yield key, name  # a record, filed under its id
            yield from _leaves(child, name)
    elif isinstance(value, list):
        for child in value:
            yield from _leaves(child, key)
    elif value is not None:
        yield key, str(value)


def _call(call: Call) -> tuple[str, str]:
    """Its heading, and the text of its arguments."""
    leaves = list(_leaves(parsed(call.arguments)))
    listed = leaves[0][1] if len(leaves) == 1 else ", ".join([f"{key}={text}" for key, text in leaves])
    return f"{call.name}({listed[:_LONGEST_HEADING]})", "\n".join([text for _, text in leaves])[:_MOST_READ]
