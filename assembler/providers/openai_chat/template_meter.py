"""Open models, whose chat template is the prompt format itself."""

from __future__ import annotations

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from assembler.errors import InputError
from assembler.providers.openai_chat.meter import ChatMeter
from assembler.providers.wire import block_text, listed, mapping, text_of
from assembler.tokens.vocabularies import pretrained
from assembler.values.messages import Wire


class TemplateMeter(ChatMeter):
    """Single messages are sized as for any open model, which is enough to plan by. A request is rendered in full."""

    def request(self, request: Wire, *, tools: int | None = None, messages: Sequence[int | None] | None = None) -> int:
        """The size of the prompt that the model's chat template makes of a request."""
        tokenizer = pretrained(self.count.name.removeprefix("hf:"))
        history = listed(request.get("messages"))
        if not (tokenizer.chat_template and history):
            return super().request(request, tools=tools, messages=messages)
        return self.count(self._render(tokenizer, request, history)) + round(self._media(history))

    def _render(self, tokenizer: Any, request: Wire, history: list[Wire]) -> str:
        from jinja2 import TemplateError

        given = mapping(self._body(request).get("chat_template_kwargs"))
        options = {"add_generation_prompt": True, **given, "tools": request.get("tools"), "tokenize": False}
        try:
            return str(tokenizer.apply_chat_template([_as_served(message) for message in history], **options))
        except (TemplateError, TypeError, ValueError) as error:
            # Only the template's own words are safe to repeat. Any others may quote the conversation.
            reason = str(error)
            if reason not in str(tokenizer.chat_template):
                reason = type(error).__name__
        raise InputError(
            f"The chat template of {self.count.name} refuses this conversation ({reason}), so its server would too. "
            "Change the history or the tools to suit it."
        )

    def _media(self, history: list[Wire]) -> float:
        """The parts that are not text, which the template is not shown."""
        tokens = 0.0
        for message in history:
            if type(message.get("content")) is list:
                tokens += sum([self._part(part) for part in message["content"] if block_text(part) is None])
        return tokens


def _as_served(message: Wire) -> Wire:
    """A message as servers hand it to the template: its text in one string, and its calls' arguments parsed."""
    text, _ = text_of(message.get("content"))
    served = message | {"content": text}
    calls = [call for call in listed(message.get("tool_calls")) if "function" in call]
    if calls:
        served["tool_calls"] = [call | {"function": _parsed(call["function"])} for call in calls]
    return served


def _parsed(function: Wire) -> Any:
    with suppress(KeyError, TypeError, ValueError):
        return function | {"arguments": json.loads(function["arguments"])}
    return function
