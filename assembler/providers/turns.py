"""Merges user turns that stand side by side, which the chat templates of many open models refuse."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from typing import Any, TypeVar

from assembler.values.spec import Spec
from assembler.values.text import SEPARATOR

T = TypeVar("T")
Content = str | Sequence[Any]


def must_alternate(spec: Spec) -> bool:
    """Whether the model may refuse two user turns in a row. Every model that we know accepts them."""
    return not spec.model.known


def join_contents(contents: Iterable[Content]) -> str | list[Any]:
    """The texts and blocks of several turns, in order. If they are all texts, they become one string."""
    pieces: list[Any] = []
    for content in contents:
        if isinstance(content, str):
            pieces.append(content)
        else:
            pieces.extend(content)
    if all(isinstance(piece, str) for piece in pieces):
        return SEPARATOR.join(pieces)
    return pieces


def merge_user_turns(
    spec: Spec,
    messages: list[T],
    *,
    content_of: Callable[[T], Content | None],
    user_turn: Callable[[str | list[Any]], T],
) -> list[T]:
    """Messages of any type, with each run of user turns made into one if the model needs that.

    `content_of` gives the content of a user's message, and None for any other. `user_turn` makes a message from one
    text, or from a list of texts and blocks.
    """
    if not must_alternate(spec):
        return messages
    merged: list[T] = []
    for _, group in groupby(messages, key=lambda message: content_of(message) is None):
        run = list(group)
        contents = [content for content in map(content_of, run) if content is not None]
        if len(contents) > 1:
            merged.append(user_turn(join_contents(contents)))
        else:
            merged.extend(run)
    return merged
