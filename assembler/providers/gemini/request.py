"""Gemini's requests."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from assembler.providers.gemini.parts import spelled
from assembler.providers.request import Body, RequestFormat
from assembler.values.messages import Message, Wire
from assembler.values.plain import duplicate
from assembler.values.spec import Spec


class GeminiRequests(RequestFormat):
    """The arguments of `client.models.generate_content`. Its cache needs no markers."""

    history_key = "contents"
    assembled_arguments: ClassVar[Mapping[str, str]] = {
        "model": "model",
        history_key: "history",
        "system_instruction": "system",
        "systemInstruction": "system",
        "tools": "tools",
        "max_output_tokens": "reserve_output",
        "maxOutputTokens": "reserve_output",
    }
    options_key = "config"

    def response_schema(self, model: Any) -> Wire:
        """The API takes JSON Schema as pydantic writes it."""
        return {"response_mime_type": "application/json", "response_json_schema": model.model_json_schema()}

    def write(self, spec: Spec, body: Body) -> Wire:
        """Everything but the model and the contents goes in `config`."""
        options = duplicate(dict(spec.request))
        config = options.pop(self.options_key, {}) | options
        if body.system:
            config["system_instruction"] = body.system
        if body.tools:
            config["tools"] = body.tools
        if spec.reserve_output:
            config["max_output_tokens"] = spec.reserve_output
        return {"model": spec.model.name, "contents": body.messages, self.options_key: config}

    def keeps_system(self, spec: Spec, wire: Wire, *, before: Message | None, after: Message | None) -> bool:
        """The contents have no system role."""
        return False

    def reasoning_budget(self, options: Wire) -> int:
        """The budget in its thinking config. A negative one leaves the choice to the model."""
        config = spelled(options, ("thinkingConfig", "thinking_config"))
        budget = spelled(config, ("thinkingBudget", "thinking_budget"))
        if isinstance(budget, int):
            return max(0, budget)
        return 0
