"""Shorter descriptions for `tools.shorten`. Names and parameter shapes never change."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence

from assembler.providers.schemas import walk
from assembler.values.messages import Wire
from assembler.values.tools import Function

# What each level costs a tool.
SHORTENINGS = (
    "",
    "its examples",
    "all but one sentence of each description",
    "all but one sentence, and its parameters' descriptions",
)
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
_BREAK = re.compile(r"(?<=[.!?])(?<!\bi\.e\.)(?<!\bvs\.)\s+|(?<=[。！？])|\n+")


def shortened(functions: Sequence[Function], level: int) -> list[Function]:
    if not level:
        return list(functions)
    uses = Counter(sentence for function in functions for sentence in set(_sentences(function.description or "")))
    return [_shorter(function, level, uses) for function in functions]


def _shorter(function: Function, level: int, uses: Counter[str]) -> Function:
    def parameter(node: Wire) -> Wire:
        node = {key: value for key, value in node.items() if key not in ("examples", "example")}
        if isinstance(text := node.get("description"), str):
            del node["description"]
            if level < 3 and (text := _without_examples(text) if level == 1 else "".join(_sentences(text)[:1])):
                node["description"] = text
        return node

    description = function.description
    if description and (sentences := _sentences(description)):
        telling = next((each for each in sentences if uses[each] < _BOILERPLATE), sentences[0])
        description = _without_examples(description) if level == 1 else telling
    extras = {key: value for key, value in function.extras.items() if key != "input_examples"}
    if "parameters" in extras:
        extras["parameters"] = walk(extras["parameters"], parameter)
    return Function(function.name, description, walk(function.schema, parameter), extras)


def _without_examples(text: str) -> str:
    rest, found = _EXAMPLES.subn("", text)
    return rest.strip() if found else text


def _sentences(text: str) -> list[str]:
    return [sentence for piece in _BREAK.split(_without_examples(text)) if (sentence := piece.strip())]
