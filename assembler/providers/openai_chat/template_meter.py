"""Open models, whose chat template is the prompt format itself."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from assembler.errors import InputError
from assembler.providers.billing.meter import listed, mapping
from assembler.providers.codec import text_of
from assembler.providers.openai_chat.meter import ChatMeter
from assembler.tokens.vocabularies import pretrained
from assembler.values.messages import Wire


class TemplateMeter(ChatMeter):
    """Single messages are sized as for any open model, which is enough to plan by. A request is rendered in full."""

    def request(self, request: Wire, *, tools: int | None = None, messages: Sequence[int | None] | None = None) -> int:
        from jinja2 import TemplateError

        tokenizer, history = pretrained(self.count.name.removeprefix("hf:")), listed(request.get("messages"))
        if not (tokenizer.chat_template and history):
            return super().request(request, tools=tools, messages=messages)
        options = mapping((request | mapping(request.get("extra_body"))).get("chat_template_kwargs"))
        options = {"add_generation_prompt": True, **options, "tools": request.get("tools"), "tokenize": False}
        try:
            prompt = tokenizer.apply_chat_template([_as_served(message) for message in history], **options)
        except (TemplateError, TypeError, ValueError) as error:
            # Only the template's own words are safe to repeat. Any others may quote the conversation.
            reason = str(error) if str(error) in str(tokenizer.chat_template) else type(error).__name__
        else:
            parts = (part for each in history if type(each.get("content")) is list for part in each["content"])
            return self.count(prompt) + round(sum(self._part(part) for part in parts if text_of([part])[1]))
        raise InputError(
            f"The chat template of {self.count.name} refuses this conversation ({reason}), so its server would too. "
            "Change the history or the tools to suit it."
        )


def _as_served(message: Wire) -> Wire:
    """A message as servers hand it to the template: its text in one string, and its calls' arguments parsed."""
    calls = [
        call | {"function": _parsed(call["function"])}
        for call in listed(message.get("tool_calls"))
        if "function" in call
    ]
    return message | {"content": text_of(message.get("content"))[0]} | ({"tool_calls": calls} if calls else {})


def _parsed(function: Wire) -> Any:
    with suppress(KeyError, TypeError, ValueError):
        return function | {"arguments": json.loads(function["arguments"])}
    return function
