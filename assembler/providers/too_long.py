"""Reads a server's "too long" error. Gateways pass on one another's words, so no wording is tied to an API."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import NamedTuple

_NUMBER = r"(\d[\d,]*)"

_TOO_LONG = re.compile(
    r"(?:prompt|input)(?: is)? too long|context[_ ](?:length|window)[_ ]exceed|maximum (?:context|prompt) length"
    r"|exceed\w*[_ ][\w' ]{0,30}(?:context[_ ](?:size|window|length|limit)|model token limit|allowed input)"
    r"|(?:longer|greater) than the (?:model's )?(?:context|maximum model) length|input token count"
    r"|reduce the length of the messages|input tokens exceed|range of input length|`max_new_tokens` must be"
    r"|context length of only|cannot truncate prompt|context size has been exceeded|exceed model maximum"
    r"|prompt token count of|too many input tokens|prompt exceeds max length",
    re.IGNORECASE,
)
# A limit on tokens a minute uses some of the same words, and a shorter request is no remedy for it.
_RATE_LIMIT = re.compile(r"rate.?limit|throttl|per min", re.IGNORECASE)

# Each list is in order of trust. "#" stands for the number.
_PROMPT_SIZES = (
    r"n_prompt_tokens\W+#",
    r"# (?:tokens )?(?:in the messages|of text input|from the input|`inputs` tokens)",
    r"(?:has|contains|passed) # (?:input )?tokens",
    r"context limit: # \+",
    r"too long: #",
    r"resulted in #",
    r"(?:input token count|input length|input|request|prompt) (?:is |\(length |\()#",
    r"(?:prompt tokens \(|prompt token count of |keep the first |n_keep\W+)#",
    r"requested:? (?:about )?#",
)
_OUTPUT_SIZES = (
    r"# (?:tokens )?(?:in the completion|for the completion|in the output|output tokens|`max_new_tokens`)",
    r"context limit: [\d,]+ \+ #",
    r"is too large: #",
)
_INPUT_LIMITS = (
    r"> # maximum",
    r"(?:tokens allowed \(|supports up to |prompt length is |configured limit of |allowed input length of )#",
    r"should be \[1, #",
    r"prompt token count of [\d,]+ exceeds the limit of #",
)
_WINDOWS = (
    r"n_ctx\W+#",
    r"context limit: [\d, +]+> #",
    r"# maximum context length",
    r"(?:context (?:length|size|window)|model length|token limit):? (?:is |of only |of |\()?#",
    r"(?:must be <= |model maximum \()#",
)
_EXCESSES = (r"context length by #",)


class Refusal(NamedTuple):
    """The sizes that an error gives, by the server's own count. One that it does not give is zero."""

    prompt: int
    output: int  # what the server set aside for the reply
    input_limit: int
    window: int  # which the prompt and the reply share
    excess: int = 0


def read_refusal(error: BaseException) -> Refusal | None:
    """What an error says of a prompt that was too long, or None if it is about something else."""
    text = _words(error)
    if not _TOO_LONG.search(text) or _RATE_LIMIT.search(text):
        return None
    return Refusal(
        prompt=_first_number(_PROMPT_SIZES, text),
        output=_first_number(_OUTPUT_SIZES, text),
        input_limit=_first_number(_INPUT_LIMITS, text),
        window=_first_number(_WINDOWS, text),
        excess=_first_number(_EXCESSES, text),
    )


def _words(error: BaseException) -> str:
    """All that an error says. A framework wraps the SDK's error, and an HTTP client leaves the reason in the body."""
    words = []
    for each in filter(None, [error, error.__cause__]):
        response = getattr(each, "response", None)
        words += [str(each), str(getattr(each, "body", ""))]
        # A response that is still streaming has no text yet, and one that was closed unread raises for it.
        if getattr(response, "is_closed", True):
            with suppress(RuntimeError):
                words.append(str(getattr(response, "text", "")))
    return "\n".join(words)


def _first_number(patterns: tuple[str, ...], text: str) -> int:
    for pattern in patterns:
        found = re.search(pattern.replace("#", _NUMBER), text, re.IGNORECASE)
        if found:
            return int(found[1].replace(",", ""))
    return 0
