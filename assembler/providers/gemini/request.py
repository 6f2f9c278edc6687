"""Gemini's requests."""

from __future__ import annotations

from assembler.providers.request import Body, RequestFormat
from assembler.values.messages import Message, Wire
from assembler.values.plain import duplicate
from assembler.values.spec import Spec


class GeminiRequests(RequestFormat):
    """The arguments of `client.models.generate_content`. Its cache needs no markers."""

    options_key = "config"

    def write(self, spec: Spec, body: Body) -> Wire:
        """Everything but the model and the contents goes in `config`."""
        options = duplicate(dict(spec.request))
        config = options.pop("config", {}) | options
        if body.system:
            config["system_instruction"] = body.system
        if body.tools:
            config["tools"] = body.tools
        if spec.reserve_output:
            config["max_output_tokens"] = spec.reserve_output
        return {"model": spec.model.name, "contents": body.messages, "config": config}

    def keeps_system(self, spec: Spec, wire: Wire, *, before: Message | None, after: Message | None) -> bool:
        """The contents have no system role."""
        return False
