"""Catches text that YAML reads otherwise than its author meant, without a word."""

from __future__ import annotations

import re

from assembler.errors import Location
from assembler.spec.loading.nodes import Node
from assembler.spec.problems import Problems

_QUOTES = "\"'`\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
_ENVIRONMENT_VARIABLE = re.compile(r"\$\{[^{]|\$\(|(^|[/:])\$[A-Z_]{2}|%[A-Z_]{3,}%|^os\.environ|^\$?env:")
_COMMENT = re.compile(r"(?P<gap>[ \t]+)#(?P<text>.*)")
_SENTENCE_GOES_ON = re.compile(r", *[a-z]\w*\b(?!:)")  # A word in lower case that is not a key.
_PLACEHOLDER = re.compile(r"[${}<>]")
_LOOKALIKE_DASH = re.compile("[\u2010-\u2015\u2212]")


def check_ending(node: Node, problems: Problems) -> None:
    """Report unquoted text that ends at a ` #` or a comma which may have been meant as part of it."""
    if not node.bare or not node.span:
        return
    line = node.span.end_line
    column = node.span.end_column
    rest = node.source.lines[line][column:]
    if rest.startswith(","):
        _check_comma(node.bare, rest, location=node.source.at(line, column, width=1), problems=problems)
        return
    comment = _COMMENT.match(rest)
    if comment:
        location = node.source.at(line, column + len(comment["gap"]))
        _check_comment(node.bare, comment, location=location, problems=problems)


def _check_comma(text: str, rest: str, *, location: Location, problems: Problems) -> None:
    if " " not in text:
        return  # Single words between commas are an ordinary list.
    message = "Inside brackets, YAML ends the text at this comma."
    fix = "Put each text in quotes."
    splits_number = text[-1].isdigit() and rest[1:2].isdigit()
    if splits_number:
        problems.add("cut-text", location, message=message, fix=fix)
    elif text[0].isupper() and _SENTENCE_GOES_ON.match(rest):
        problems.add("comma-in-text", location, message=message, fix=fix)


def _check_comment(text: str, comment: re.Match[str], *, location: Location, problems: Problems) -> None:
    """A real comment has a space after its `#`, and usually a finished sentence or a wide gap before it."""
    message = f"YAML reads `#{comment['text']:.40}` as a comment, so the text ends before it."
    fix = "Put the whole text in quotes. If it is a comment, move it to a line of its own."
    if re.match(r"\S", comment["text"]):
        problems.add("cut-text", location, message=message, fix=fix)
    elif len(comment["gap"]) == 1 and not text.endswith((".", "!", "?", "。", "}")):
        problems.add("comment-in-text", location, message=message, fix=fix)


def check_path(node: Node | None, problems: Problems) -> bool:
    """Report text that is in stray quotes or waits for an environment variable. Return whether it is sound."""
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
    problems.add("bad-name", node.location, message=message, fix=fix)
    return False


def check_name(node: Node | None, problems: Problems) -> bool:
    """Report a model's or a tool's name that no provider would know. Return whether it is sound."""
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
    problems.add("bad-name", node.location, message=message, fix=fix)
    return False
