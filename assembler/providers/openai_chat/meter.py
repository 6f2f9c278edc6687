"""What OpenAI's Chat Completions bills."""

from __future__ import annotations

from pathlib import Path

from assembler.providers.metering import media
from assembler.providers.metering.meter import Meter
from assembler.providers.metering.usage import Usage, lookup
from assembler.providers.openai_chat.base_meter import OpenAIMeter, inclusive_usage, leading_system
from assembler.providers.openai_chat.codec import REASONING_KEYS, signed_reasoning
from assembler.providers.openai_chat.request import ChatRequests
from assembler.providers.wire import listed, mapping
from assembler.tokens import Counter, Model
from assembler.values.messages import Wire

_PLAIN_KEYS = {"role", "content", "tool_call_id"}
_CALLING_KEYS = {"role", "content", "tool_calls"}


class ChatMeter(OpenAIMeter):
    """Counts Chat Completions."""

    requests = ChatRequests
    fees_file = Path(__file__).with_name("fees.json")

    @classmethod
    def for_model(cls, model: Model, count: Counter, *, exact: bool) -> Meter:
        """A Hugging Face tokenizer brings the model's chat template, which is better than any fees."""
        from assembler.providers.openai_chat.template_meter import TemplateMeter  # It extends this class.

        if count.name.startswith("hf:") and cls is not TemplateMeter:
            return TemplateMeter.for_model(model, count, exact=exact)
        return super().for_model(model, count, exact=exact)

    @staticmethod
    def read_usage(reply: object) -> Usage | None:
        """The usage that names `prompt_tokens`."""
        usage = lookup(reply, "usage") or reply
        if lookup(usage, "prompt_tokens") is None:
            return None
        return inclusive_usage(usage, total_key="prompt_tokens")

    def hides_estimate(self, reply: Wire) -> bool:
        """Recordings and signed reasoning have keys of their own, so a reply of words and calls hides nothing."""
        return not reply.keys() <= _CALLING_KEYS

    def _message(self, message: Wire) -> float:
        is_result = message.get("role") in ("tool", "function")
        tokens = self.fees["result" if is_result else "message"] + self._content(message.get("content"))
        if message.keys() <= _PLAIN_KEYS:
            return tokens
        tokens += self._calls(message)
        if message.keys() <= _CALLING_KEYS:
            return tokens
        if message.get("name") and not is_result:
            tokens += self.fees["name"] + self._text(message["name"])
        if message.get("audio"):
            tokens += self._estimate(media.UNSEEN_RECORDING)
        return tokens + self._text(message.get("refusal")) + self._reasoning(message)

    def _reasoning(self, message: Wire) -> float:
        signed = signed_reasoning(message)
        if signed:  # The readable text may be only a summary of what is sealed.
            return sum([max(self._text(part.text), self._sealed(part.sealed)) for part in signed])
        return sum([self._text(message.get(key)) for key in REASONING_KEYS])

    def _calls(self, message: Wire) -> float:
        entries = map(mapping, listed(message.get("tool_calls")))
        calls = [entry.get("function") or entry.get("custom") for entry in entries]
        calls += listed(message.get("function_call"))
        tokens = sum([self._call(mapping(call)) for call in calls])
        if calls and message.get("content"):
            tokens += self.fees["aside"]
        if len(calls) > 1:
            tokens += self.fees["parallel"] + self.fees["parallel_call"] * len(calls)
        return tokens

    def _lapsed(self, body: Wire, history: list[Wire]) -> float:
        return 0  # Nothing lapses here, so the history need not be searched.

    def _frame(self, body: Wire, history: list[Wire]) -> float:
        response_format = mapping(mapping(body.get("response_format")).get("json_schema"))
        return self._settings(body, system=leading_system(history), response_format=response_format)
