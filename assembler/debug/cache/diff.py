"""Where one request stops repeating another, what that costs, and the likely cause."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import zip_longest

from assembler.debug.cache.causes import EXPLANATIONS, Break, cause_of, explanation_of
from assembler.debug.cache.prefix import PromptCache, common_length
from assembler.debug.cache.prompts import Prompt
from assembler.providers.request import Block

_EXCERPT = 48  # This many characters are shown on each side of the difference.


@dataclass(frozen=True, slots=True)
class Diff:
    """How much of an earlier request a later one repeats. Sizes within a request are shares of its count."""

    cause: str
    explanation: str
    tokens: tuple[int, int]  # of the earlier request and the later one
    shared: int  # the tokens before the difference
    cached: int  # those of them that the provider can serve, given its markers and its minimum
    lost: int  # the tokens of the earlier request from the difference on
    path: str = ""  # where the later request first differs; empty when it does not
    offset: int = 0  # in UTF-8 bytes, within the value at `path`
    common: str = ""  # the text just before the difference
    before: str = ""  # how the earlier request goes on
    after: str = ""  # how the later one does

    def __str__(self) -> str:
        if not self.path:
            return self.explanation
        return f"{self.path} differs at byte {self.offset:,}, which loses {self.lost:,} tokens. {self.explanation}"


@dataclass(frozen=True, slots=True)
class Miss:
    """Why a request did not repeat the one before."""

    causes: tuple[str, ...]  # of the first break, and of one that it hides
    explanation: str


def cached(earlier: Prompt, later: Prompt) -> int:
    """The tokens that the later request should find in the cache."""
    cache = PromptCache(later.api, later.model)
    cache.send(earlier.request, earlier.blocks, earlier.tokens)
    read, _ = cache.send(later.request, later.blocks, later.tokens)
    return read


def diff(earlier: Prompt, later: Prompt) -> Diff:
    """Where the later request stops repeating the earlier one."""
    found = _first_break(earlier, later)
    if found is None:
        return _unbroken(earlier, later)

    whole_blocks = sum(block.tokens for block in earlier.blocks[: found.block_index])
    shared = round(whole_blocks + _shared_within(found.old, found.new))
    miss = _miss_at(found)
    common = found.new_text[: found.offset]
    return Diff(
        cause=miss.causes[0],
        explanation=miss.explanation,
        tokens=(earlier.tokens, later.tokens),
        shared=shared,
        cached=min(cached(earlier, later), shared),
        lost=earlier.tokens - shared,
        path=".".join(filter(None, (found.new.path, found.field))),
        offset=len(common.encode(errors="replace")),
        common=_end_of(common),
        before=_start_of(found.old_text[found.offset :]),
        after=_start_of(found.new_text[found.offset :]),
    )


def miss_between(earlier: Prompt, later: Prompt) -> Miss | None:
    """The causes and the explanation that `diff` gives, or None if neither request departs from the other."""
    found = _first_break(earlier, later)
    if found is None:
        return None
    return _miss_at(found)


def _miss_at(found: Break) -> Miss:
    """A break before the messages may hide one among them, which would be left once the first is mended."""
    cause = cause_of(found)
    first = Miss(causes=(cause,), explanation=explanation_of(found, cause))
    if found.sections == {"messages"} or cause == "model":
        return first
    hidden = _first_break(_messages_of(found.earlier), _messages_of(found.later))
    if hidden is None:
        return first
    hidden_cause = cause_of(hidden)
    if hidden_cause in (cause, "state"):
        return first
    explanation = f"{first.explanation} There is a second break further on. {explanation_of(hidden, hidden_cause)}"
    return Miss(causes=(cause, hidden_cause), explanation=explanation)


def _messages_of(prompt: Prompt) -> Prompt:
    return replace(prompt, blocks=[block for block in prompt.blocks if block.section == "messages"])


def _unbroken(earlier: Prompt, later: Prompt) -> Diff:
    """The result for two requests of which one begins with all of the other."""
    if len(earlier.blocks) == len(later.blocks):
        cause = "identical"
    elif len(earlier.blocks) < len(later.blocks):
        cause = "extended"
    else:
        cause = "shortened"
    shared = round(sum(block.tokens for block in earlier.blocks[: len(later.blocks)]))
    return Diff(
        cause=cause,
        explanation=EXPLANATIONS[cause],
        tokens=(earlier.tokens, later.tokens),
        shared=shared,
        cached=cached(earlier, later),
        lost=earlier.tokens - shared,
    )


def _first_break(earlier: Prompt, later: Prompt) -> Break | None:
    for index, (old, new) in enumerate(zip(earlier.blocks, later.blocks, strict=False)):
        if old.key != new.key:
            field, old_text, new_text = _first_difference(old, new)
            return Break(
                earlier=earlier,
                later=later,
                block_index=index,
                field=field,
                old_text=old_text,
                new_text=new_text,
                offset=common_length(old_text, new_text),
            )
    return None


def _first_difference(old: Block, new: Block) -> tuple[str, str, str]:
    """The path of the first value that differs, and its two texts. If no value does, the roles differ."""
    for (old_path, old_text), (new_path, new_text) in zip_longest(old.fields, new.fields, fillvalue=("", "")):
        if old_path != new_path or old_text != new_text:
            return new_path or old_path, old_text, new_text
    return "", f"[{old.role}] {old.text}", f"[{new.role}] {new.text}"


def _shared_within(old: Block, new: Block) -> float:
    if old.role != new.role or old.section != new.section:
        return 0
    return old.tokens * common_length(old.text, new.text) / (len(old.text) + 1)


def _start_of(text: str) -> str:
    if len(text) <= _EXCERPT:
        return text
    return f"{text[:_EXCERPT]}…"


def _end_of(text: str) -> str:
    if len(text) <= _EXCERPT:
        return text
    return f"…{text[-_EXCERPT:]}"
