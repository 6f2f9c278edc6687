"""Shorter descriptions for `tools.shorten`. Names and parameter shapes never change."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial

from assembler.providers.tools import walk
from assembler.values.messages import Wire
from assembler.values.tools import Function

# What each level costs a tool.
SHORTENINGS = (
    "",
    "its examples",
    "all but one sentence of each description",
    "all but one sentence, and its parameters' descriptions",
)
_NO_EXAMPLES = 1
_ONE_SENTENCE = 2
_BOILERPLATE = 3  # a sentence that this many tools share tells none of them apart

_CUE = r"(?:e\.g\.|for example\b|for instance\b|such as\b|examples?:)"
_TO_STOP = r"(?:[^.\n]|\.(?=\S))*"  # the rest of a sentence
_EXAMPLES = re.compile(
    r"<examples?>.*?(?:</examples?>|\Z)|```.*?(?:```|\Z)"  # a block
    r"|^[^\w\n]{0,8}examples?\b[^\n:]{0,20}:[^\w\n]{0,8}\n.*?(?=\n\n|\Z)"  # a paragraph under a heading
    rf"| ?\({_CUE}[^()]*\)"  # an aside
    rf"|(?:^|(?<=[.!?]) ){_CUE}{_TO_STOP}\.?"  # a sentence
    rf"|,? {_CUE}(?:[^.()\n]|\.(?=\S)|\([^()]*\))*",  # the end of one
    re.IGNORECASE | re.MULTILINE | re.DOTALL,
)
_SENTENCE_BREAK = re.compile(r"(?<=[.!?])(?<!\bi\.e\.)(?<!\bvs\.)\s+|(?<=[。！？])|\n+")


def shortened(functions: Sequence[Function], level: int) -> list[Function]:
    """The functions at one of the levels in `SHORTENINGS`."""
    if not level:
        return list(functions)
    sentence_uses: Counter[str] = Counter()
    for function in functions:
        sentence_uses.update(set(_sentences(function.description or "")))
    return [_short_function(function, level, sentence_uses) for function in functions]


def _short_function(function: Function, level: int, sentence_uses: Counter[str]) -> Function:
    shorten_parameter = partial(_short_parameter, level=level)
    extras = {key: value for key, value in function.extras.items() if key != "input_examples"}
    if "parameters" in extras:
        extras["parameters"] = walk(extras["parameters"], shorten_parameter)
    return function._replace(
        description=function.description and _short_description(function.description, level, sentence_uses),
        schema=walk(function.schema, shorten_parameter),
        extras=extras,
    )


def _short_description(description: str, level: int, sentence_uses: Counter[str]) -> str:
    sentences = _sentences(description)
    if not sentences:
        return description
    if level == _NO_EXAMPLES:
        return _without_examples(description)
    return next((sentence for sentence in sentences if sentence_uses[sentence] < _BOILERPLATE), sentences[0])


def _short_parameter(schema: Wire, *, level: int) -> Wire:
    schema = {key: value for key, value in schema.items() if key not in ("examples", "example")}
    if not isinstance(schema.get("description"), str):
        return schema
    description = schema.pop("description")
    if level == _NO_EXAMPLES:
        description = _without_examples(description)
    elif level == _ONE_SENTENCE:
        description = "".join(_sentences(description)[:1])
    else:
        description = ""
    if description:
        schema["description"] = description
    return schema


def _without_examples(text: str) -> str:
    rest, found = _EXAMPLES.subn("", text)
    return rest.strip() if found else text


def _sentences(text: str) -> list[str]:
    pieces = _SENTENCE_BREAK.split(_without_examples(text))
    return [piece.strip() for piece in pieces if piece.strip()]
