"""Catches text that YAML reads otherwise than its author meant, without a word."""

from __future__ import annotations

import re

from assembler.spec.loading.nodes import Node
from assembler.spec.problems import Problems

_QUOTES = "\"'`\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
_ENVIRONMENT_VARIABLE = re.compile(r"\$\{[^{]|\$\(|(^|[/:])\$[A-Z_]{2}|%[A-Z_]{3,}%|^os\.environ|^\$?env:")
_PLACEHOLDER = re.compile(r"[${}<>]")
_LOOKALIKE_DASH = re.compile("[\u2010-\u2015\u2212]")


def check_ending(node: Node, problems: Problems) -> None:
    """Reports unquoted text that ends at a ` #` or a comma which may have been meant as part of it."""
    if not node.bare or not node.span:
        return
    _, _, line, end = node.span
    rest = node.source.lines[line][end:]
    if rest.startswith(",") and " " in node.bare:
        at, fix = node.source.at(line, end, 1), "Put each text in quotes."
        message = "Inside brackets, YAML ends the text at this comma."
        if node.bare[-1].isdigit() and rest[1:2].isdigit():
            problems.add("cut-text", at, message, fix)
        elif node.bare[0].isupper() and re.match(r", *[a-z]\w*\b(?!:)", rest):
            problems.add("comma-in-text", at, message, fix)
    if not (match := re.match(r"([ \t]+)#(.*)", rest)):
        return
    at = node.source.at(line, end + match.end(1))
    message = f"YAML reads `#{match[2]:.40}` as a comment, so the text ends before it."
    fix = "Put the whole text in quotes. If it is a comment, move it to a line of its own."
    if match[2][:1].strip():
        problems.add("cut-text", at, message, fix)
    elif len(match[1]) == 1 and not node.bare.endswith((".", "!", "?", "。", "}")):
        problems.add("comment-in-text", at, message, fix)


def check_path(node: Node | None, problems: Problems) -> bool:
    """Reports text that is in stray quotes or waits for an environment variable. Returns whether it is sound."""
    if node is None or not isinstance(node.value, str) or not node.value:
        return True
    text = node.value
    if text[0] in _QUOTES or text[-1] in _QUOTES:
        message = f"The quotes in {text} are read as part of the name."
        fix = "Remove them. YAML takes only one pair of straight quotes, and editors often curl them."
    elif _ENVIRONMENT_VARIABLE.search(text):
        message = f"`{text}` is used as it stands, because a spec does not expand environment variables."
        fix = "Write the value itself, or pass it as an override to `compile_spec` or `--with`."
    else:
        return True
    problems.add("bad-name", node.location, message, fix)
    return False


def check_name(node: Node | None, problems: Problems) -> bool:
    """Reports a model's or a tool's name that no provider would know. Returns whether it is sound."""
    if node is None or not isinstance(node.value, str):
        return True
    if not check_path(node, problems):
        return False
    text = node.value
    if _PLACEHOLDER.search(text):
        message = f"`{text}` looks like a placeholder, and nothing fills it in."
        fix = "Write the name itself, or pass it as an override to `compile_spec` or `--with`."
    elif _LOOKALIKE_DASH.search(text) or not text.isprintable():
        message = f"The name {text!a} holds a typographic dash or an invisible character."
        fix = "Type it again, with plain hyphens."
    elif text != text.strip(" ,;"):
        message = f"The name {text!r} starts or ends with a space, a comma or a semicolon."
        fix = "Remove that character."
    else:
        return True
    problems.add("bad-name", node.location, message, fix)
    return False
