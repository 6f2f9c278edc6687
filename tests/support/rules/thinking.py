"""Signed thinking, as the Claude models that check the prefix treat it.

A signature reads `signed.<text>`, or `signed.<text>.<prefix>.<previous thinking>` when it is bound to a conversation.
Each field is a hash, so checking needs no state. Any other signature is opaque, and passes.
"""

import hashlib
import json
import re

from .common import version

THINKING = frozenset({"thinking", "redacted_thinking"})


def blocks(content):
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return content or []


def sign(text, body=None):
    """A thinking block. With `body`, it is the reply to that request and is valid only after the same prefix."""
    fields = ["signed", _hash(text)]
    if body is not None:
        _, prefix, previous = _walk(body)
        fields += [prefix, previous]
    return {"type": "thinking", "thinking": text, "signature": ".".join(fields)}


def edited(block):
    fields = block["signature"].split(".")
    return fields[0] == "signed" and fields[1:2] != [_hash(block["thinking"])]


def drops_blocks(body):
    binding = (body.get("thinking") or {}).get("block_binding") or {}
    return binding.get("prefix_mismatch_behavior") == "drop_block"


def unbound(body):
    """Paths of the thinking blocks that no longer follow what they were produced after."""
    return _walk(body)[0] if _checks_prefix(body["model"]) else []


def _checks_prefix(model):
    return version(model) >= ((5, 1) if re.search("fable|mythos", model) else (5, 5))


def _walk(body):
    prefix = _hash([[_unmarked(item) for item in blocks(body.get(key))] for key in ("tools", "system")])
    invalid, previous = [], ""
    for i, message in enumerate(body["messages"]):
        for j, block in enumerate(blocks(message.get("content"))):
            if block["type"] not in THINKING:
                prefix = _hash([prefix, message["role"], _unmarked(block)])
            elif bound := re.fullmatch(r"signed\.\w+\.(\w+)\.(\w*)", block.get("signature", "")):
                if bound[1] == prefix and previous in ("", bound[2]):  # the oldest may be left out, but no gap
                    previous = _hash(block["signature"])
                else:
                    invalid.append(f"messages.{i}.content.{j}")
    return invalid, prefix, previous


def _unmarked(block):
    return {key: value for key, value in block.items() if key != "cache_control" and value is not None}


def _hash(value):
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
