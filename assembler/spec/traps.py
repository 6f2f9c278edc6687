"""Catches text that YAML shortens without a word."""

from __future__ import annotations

import re

from assembler.spec.nodes import Node
from assembler.spec.problems import Problems


def check_comment(node: Node, problems: Problems) -> None:
    """Reports unquoted text that ends at a ` #` which may have been meant as part of it."""
    if not node.bare or not node.span:
        return
    _, _, line, end = node.span
    match = re.match(r"([ \t]+)#(.*)", node.source.lines[line][end:])
    if not match:
        return
    at = node.source.at(line, end + match.end(1))
    message = f"YAML reads `#{match[2]:.40}` as a comment, so the text ends before it."
    fix = "Put the whole text in quotes. If it is a comment, move it to a line of its own."
    if match[2][:1].strip():
        problems.add("cut-text", at, message, fix)
    elif len(match[1]) == 1 and not node.bare.endswith((".", "!", "?", "。", "}")):
        problems.add("comment-in-text", at, message, fix)
