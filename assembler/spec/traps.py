"""Catches text that YAML shortens without a word."""

from __future__ import annotations

import re

from assembler.spec.nodes import Node
from assembler.spec.problems import Problems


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
