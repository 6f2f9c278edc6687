"""Reads, edits and writes Converse's messages."""

from __future__ import annotations

import re
from collections.abc import Iterable

from assembler.providers.anthropic.codec import checked_role
from assembler.providers.bedrock.blocks import (
    CACHE_POINT,
    REASONING,
    bodies,
    decode_block,
    encode_part,
    encode_result,
    is_words,
    mend_empty_failure,
)
from assembler.providers.bedrock.models import is_claude, is_nova
from assembler.providers.bedrock.tools import BedrockTools
from assembler.providers.calls import repair_input, repair_name
from assembler.providers.codec import Codec, unanswered
from assembler.providers.wire import Malformed, apply_cut, blocks_of, field
from assembler.tokens import Model
from assembler.values.messages import Call, Cut, Media, Message, Role, Wire


class BedrockCodec(Codec):
    """A message is a list of blocks with no `type`, and one user message holds all the results of a round."""

    api = "bedrock"
    call_id = re.compile(r"[a-zA-Z0-9_.:-]{1,64}")
    groups_results = True
    flags_failures = True
    media_types = r"image/(?:png|jpeg|gif|webp)|application/pdf"

    def fetches(self, media: Media) -> bool:
        """It reads files only from S3."""
        return False

    def for_model(self, model: Model) -> Codec:
        """Only Claude and Nova take a status or an image in a result."""
        if is_claude(model) or is_nova(model):
            return self
        return _PLAIN_RESULTS

    def recognises(self, wire: Wire) -> bool:
        """No other API has `content` whose blocks lack a type."""
        content = wire.get("content")
        if "role" not in wire or not isinstance(content, list) or not content:
            return False
        return all(isinstance(block, dict) and len(block) == 1 and "type" not in block for block in content)

    def accepts(self, wire: Wire) -> bool:
        """It takes no string for content, so a message that is not surely its own is converted."""
        return False

    def tidy(self, wire: Wire) -> str | None:
        """Remove cache points and blank text."""
        had_blank = _tidy_blocks(wire)
        for result in bodies(wire, "toolResult"):
            if isinstance(result, dict) and isinstance(result.get("content"), list):
                had_blank |= _tidy_blocks(result)
                had_blank |= mend_empty_failure(result)
        if had_blank:
            return "it held blank text, which the API refuses"
        return None

    def repair_calls(self, wire: Wire) -> list[str]:
        """The API holds an old call to the rule for tools' names, and takes only an object as its input."""
        reasons = []
        for call in bodies(wire, "toolUse"):
            if not BedrockTools.name_pattern.fullmatch(field(call, "name")):
                reasons += repair_name(call)
            reasons += repair_input(call)
        return reasons

    def decode(self, wire: Wire) -> Message | None:
        """A user message that holds nothing but results has the role `tool`."""
        role: Role = wire.get("role", "")
        if role not in ("user", "assistant", "system"):
            raise Malformed("its role is not one that this API has. Use user, assistant or system")
        parts = [decode_block(block) for block in blocks_of(wire)]
        if not parts:
            return None
        return Message(checked_role(role, parts), tuple(parts))

    def encode(self, message: Message) -> list[Wire]:
        """Always one message, with a block for each part."""
        role = message.role
        if role == "tool":
            role = "user"
        blocks = list(filter(None, map(encode_part, message.parts)))
        if any("document" in block for block in blocks) and not message.text.strip():
            # The API refuses a document that has no text beside it.
            blocks.append(self.text_block("[A document is attached.]"))
        return [{"role": role, "content": blocks}]

    def text_block(self, text: str) -> Wire:
        """Its blocks have no type."""
        return {"text": text}

    def say(self, text: str) -> Wire:
        """Even plain text is a list of blocks."""
        return {"role": "user", "content": [self.text_block(text)]}

    def close(self, wire: Wire | None, calls: Iterable[Call]) -> Wire:
        """The new results go after those that are there, since results must lead their message."""
        if wire is None:
            wire = {"role": "user", "content": []}
        index = len(bodies(wire, "toolResult"))
        results = [unanswered(call)._replace(failed=self.flags_failures) for call in calls]
        wire["content"][index:index] = map(encode_result, results)
        return wire

    def results_in(self, wire: Wire) -> list[Wire]:
        """The bodies of its `toolResult` blocks."""
        return bodies(wire, "toolResult")

    def set_result(self, result: Wire, text: Cut, *, keep_media: bool) -> None:
        """Replace the text and the JSON of one result, since JSON that was cut is only text."""
        others = [block for block in result["content"] if keep_media and not is_words(block)]
        words, blocks = apply_cut(text, others)
        if words.strip():
            blocks.insert(0, self.text_block(words))
        result["content"] = blocks

    def set_ids(self, wire: Wire, message: Message) -> None:
        """Rename the calls and the results, in order."""
        for body, call in zip(bodies(wire, "toolUse"), message.calls, strict=True):
            body["toolUseId"] = call.id
        for body, result in zip(bodies(wire, "toolResult"), message.results, strict=False):
            body["toolUseId"] = result.id

    def drop_reasoning(self, wire: Wire) -> None:
        """The API refuses an empty message, so one that held only reasoning gets a note."""
        wire["content"] = [block for block in blocks_of(wire) if REASONING not in block]
        if not wire["content"]:
            wire["content"] = [self.text_block("[Only reasoning was here, and it was cleared.]")]


class _PlainResultsCodec(BedrockCodec):
    """For a model whose results hold only text."""

    flags_failures = False

    @property
    def has_media_results(self) -> bool:
        return False


_PLAIN_RESULTS = _PlainResultsCodec()


def _tidy_blocks(holder: Wire) -> bool:
    """Remove cache points and blank text. True if there was blank text."""
    if not isinstance(holder.get("content"), list):
        raise Malformed('its `content` is not a list of blocks. Write it as [{"text": ...}]')
    given = [block for block in blocks_of(holder) if CACHE_POINT not in block]
    if len(blocks_of(holder)) < len(holder["content"]):
        raise Malformed('it has a bare string among its blocks. Write it as {"text": ...}')
    holder["content"] = [block for block in given if "text" not in block or field(block, "text").strip()]
    return len(holder["content"]) < len(given)
