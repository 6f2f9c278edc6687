"""Where one request stops repeating another, what that costs, and the likely cause."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from assembler.debug.prefix import HISTORY_KEYS, Block, PromptCache, blocks
from assembler.errors import InputError
from assembler.providers.billing import count_tokens, meter_for
from assembler.providers.registry import written_for
from assembler.tokens import Model, find_model
from assembler.values.messages import Wire

_AROUND = 48  # characters on each side of the difference

_CAUSES = {
    "identical": "The two requests have the same prompt.",
    "extended": "The second request repeats the first and adds to it, so the whole prefix holds.",
    "shortened": "The second request stops before the first one does. They may be in the wrong order.",
    "model": "The model changed, and each model has a cache of its own.",
    "setting": "A setting that shapes the prompt changed. Keep it the same for the whole conversation.",
    "tool-order": "The same tools came in another order. Sort them by name.",
    "tool-list": "Tools were added or removed, and they come first. Send the same tools on every turn.",
    "tool-definition": "A tool's definition changed, and tools come first. Keep changing values out of them.",
    "key-order": "The same JSON came with its keys in another order. Serialise it the same way each time.",
    "timestamp": "A date or time changed. Move it to the end of the prompt, or make it coarser.",
    "id": "A generated id changed. Leave it out, or move it to the end of the prompt.",
    "whitespace": "Only white space changed. Check the template, and the line endings of its files.",
    "history-step": "History took a step: old turns were cleared or summarised. The prefix holds until the next one.",
    "history-trimmed": "Older messages were dropped. Done on every turn, that misses every time: drop many at once.",
    "documents": "The retrieved documents changed or moved. Only what precedes them can be reused.",
    "inserted": "Content was inserted before the end. Add new content last.",
    "system": "The system text changed. Move what varies to the end of the prompt.",
    "message": "A message changed. All that follows it is read afresh.",
}
_VOLATILE = {
    "id": re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[a-z]{2,8}[_-](?=\w*\d)\w{12,}|[0-9a-f]{16,}", re.I),
    "timestamp": re.compile(
        r"\d{4}[-/]\d\d[-/]\d\d([T ]\d\d:\d\d(:\d\d([.,]\d+)?)?)?|\d\d?:\d\d(:\d\d([.,]\d+)?)?|\d\d?[/.]\d\d?[/.]\d{4}"
        r"|\b1\d{9}(\d{3}|\.\d+)?\b|\b(Mon|Tues?|Wed(nes)?|Thu(rs)?|Fri|Sat(ur)?|Sun)(day)?\b"
        r"|\b(\d\d? )?(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.? \d{1,4}(, \d{4})?"
    ),
}
_OUR_STEP = re.compile(r"left out to save space|\[[^\]\n]{0,200}\bcleared\b")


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
        where = f"{self.path} differs at byte {self.offset:,}, which loses {self.lost:,} tokens. " if self.path else ""
        return where + self.explanation


@dataclass(frozen=True, slots=True)
class Prompt:
    """A request, with what it takes to compare it."""

    request: Wire
    api: str
    model: Model
    tokens: int
    blocks: Sequence[Block]


def read_request(request: object, api: str | None = None, model: str | None = None) -> Prompt:
    """A request from anywhere. Its API is told from its shape, unless it is given."""
    if not isinstance(request, dict) or not any(key in request for key in HISTORY_KEYS):
        raise InputError("This is not a request: it has no `messages`, `input` or `contents`. Pass a request's body.")
    found = find_model(model or str(request.get("model") or ("gemini-2.5-flash" if "contents" in request else "")))
    try:
        api = api or _api(request, found)
        tokens = count_tokens(request, api=api, model=found.name or "unknown")
        row = blocks(request, api, meter_for(api, found, found.tokenizer), tokens)
    except (TypeError, AttributeError, LookupError, RecursionError):
        raise InputError("This request is malformed. Its messages and its tools must be lists of objects.") from None
    return Prompt(request, api, found, tokens, row)


def cached(earlier: Prompt, later: Prompt) -> int:
    """The tokens that the later request should find in the cache."""
    cache = PromptCache(later.api, later.model)
    cache.send(earlier.request, earlier.blocks)
    return cache.send(later.request, later.blocks)[0]


def diff(earlier: Prompt, later: Prompt) -> Diff:
    old, new = earlier.blocks, later.blocks
    at = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a.key != b.key), min(len(old), len(new)))
    sizes, shared = (earlier.tokens, later.tokens), sum(block.tokens for block in old[:at])
    if at in (len(old), len(new)):
        cause = "identical" if len(old) == len(new) else "extended" if at == len(old) else "shortened"
        return Diff(cause, _CAUSES[cause], sizes, round(shared), cached(earlier, later), sizes[0] - round(shared))

    a, b = old[at], new[at]
    pairs = zip_longest(a.fields, b.fields, fillvalue=("", ""))
    roles = ("", f"[{a.role}] {a.text}"), ("", f"[{b.role}] {b.text}")
    (name_a, text_a), (name_b, text_b) = next(((x, y) for x, y in pairs if x != y), roles)
    same = len(os.path.commonprefix([text_a, text_b]))
    if a.role == b.role and a.section == b.section:
        shared += a.tokens * len(os.path.commonprefix([a.text, b.text])) / (len(a.text) + 1)
    cause, lead = _cause(old, new, at, text_a, text_b, same), max(0, same - _AROUND)
    return Diff(
        cause,
        _CAUSES[cause],
        sizes,
        round(shared),
        min(cached(earlier, later), round(shared)),
        sizes[0] - round(shared),
        path=".".join(filter(None, (b.path, name_b or name_a))),
        offset=len(text_b[:same].encode(errors="replace")),
        common="…" * bool(lead) + text_b[lead:same],
        before=text_a[same : same + _AROUND] + "…" * (len(text_a) > same + _AROUND),
        after=text_b[same : same + _AROUND] + "…" * (len(text_b) > same + _AROUND),
    )


def _cause(old: Sequence[Block], new: Sequence[Block], at: int, text_a: str, text_b: str, same: int) -> str:
    a, b = old[at], new[at]
    sections = {a.section, b.section}
    if "model" in sections:
        return "model"
    if "tools" in sections:
        before, after = ([_name(block) for block in row if block.section == "tools"] for row in (old, new))
        if before != after:
            return "tool-order" if sorted(before) == sorted(after) else "tool-list"
    elif "settings" in sections:
        return "setting"
    if text_a.split() == text_b.split():
        return "whitespace"
    if _same_json(text_a, text_b):
        return "key-order"
    reworded = a.role == b.role == "user" and not _steps([b])  # which no step does, though one may follow
    if _steps(new[at:]) - _steps(old[at:]) and not ("system" in sections or reworded or _is_documents(a)):
        return "history-step"
    if _is_documents(a) or _is_documents(b):
        return "documents"
    # Several blocks must line up again, as one alone may be a message that recurs, such as "ok".
    if _resumes(new[at : at + 3], old[at + 1 :]) and a.section == "messages":
        return "history-trimmed"
    if _resumes(old[at : at + 3], new[at + 1 :]):
        return "inserted"
    for cause, pattern in _VOLATILE.items():
        if _within(pattern, text_a, same) and _within(pattern, text_b, same):
            return cause
    return "tool-definition" if "tools" in sections else "system" if "system" in sections else "message"


def _name(tool: Block) -> str:
    return next((text for path, text in tool.fields if path in ("name", "function.name")), tool.text)


def _steps(row: Sequence[Block]) -> set[tuple[str, str]]:
    """The blocks that a step of ours wrote."""
    return {(block.path, block.text) for block in row if _OUR_STEP.search(block.text)}


def _is_documents(block: Block) -> bool:
    return block.section == "messages" and block.text.startswith("<document")


def _resumes(start: Sequence[Block], row: Sequence[Block]) -> bool:
    """Whether the row holds these blocks in a run, or ends on the first of them."""
    return any(all(a.key == b.key for a, b in zip(start, row[at : at + 3], strict=False)) for at in range(len(row)))


def _same_json(first: str, second: str) -> bool:
    try:
        return bool(json.loads(first) == json.loads(second)) and sorted(first) == sorted(second)
    except (ValueError, RecursionError):
        return False


def _within(pattern: re.Pattern[str], text: str, at: int) -> bool:
    near = pattern.finditer(text, max(0, at - 80), at + 80)
    return any(found.start() <= at <= found.end() for found in near)


def _api(request: Wire, model: Model) -> str:
    if "messages" not in request:
        return "gemini" if "contents" in request else "openai-responses"
    messages, tools = request["messages"], request.get("tools") or ()
    if "system" in request or "anthropic_version" in request or any("input_schema" in tool for tool in tools):
        return "anthropic"
    if any("function" in tool for tool in tools) or any(m.get("role") in ("system", "developer") for m in messages[:1]):
        return "openai-chat"
    usual = "anthropic" if model.api == "anthropic" else "openai-chat"
    return next(filter(None, map(written_for, messages)), usual)
