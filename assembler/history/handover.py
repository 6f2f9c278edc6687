"""The work log of any history, as text, with no spec."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from assembler.errors import InputError
from assembler.history.note import log_block
from assembler.history.reading import read_units
from assembler.history.work_log.story import story_of
from assembler.tokens import counter_for, find_model

_MODEL = "gpt-4o"  # Its tokenizer is public, so the size is exact for some models and near for the rest.
LEAST_TOKENS = 150


def handover(messages: Sequence[Any], *, max_tokens: int, focus: str | None = None) -> str:
    """What a model needs to carry on from a history in any format, in at most `max_tokens` of `o200k_base`.

    `focus` favours the moves that match it. No model is called, and a history with nothing in it gives no text.
    """
    if not isinstance(max_tokens, int) or max_tokens < LEAST_TOKENS:
        raise InputError(f"`max_tokens` is {max_tokens!r}. Pass a whole number, at least {LEAST_TOKENS}.")
    if not isinstance(focus, str | None):
        raise InputError(f"`focus` is a {type(focus).__name__}. Pass a text, such as 'the failing migration'.")
    model = find_model(_MODEL)
    units = read_units(messages, model)
    story = story_of(units, shed=units, read_only={})
    return log_block(story, max_tokens, counter_for(model.tokenizer, model), focus=focus or "")
