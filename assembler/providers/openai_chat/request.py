"""The requests of Chat Completions, and what they share with those of Responses."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, ClassVar

from assembler.providers.cache_markers import add_cache_marker
from assembler.providers.openai_chat import claude
from assembler.providers.openai_chat.codec import BREAKPOINT
from assembler.providers.options import mapping_in, options_of, refused, sent_body
from assembler.providers.request import Body, RequestFormat
from assembler.tokens import Model
from assembler.values.messages import Wire
from assembler.values.spec import Spec

# These are what the SDK's two create calls take by name, other than what is assembled.
SHARED_ARGUMENTS = frozenset(
    {"metadata", "moderation", "parallel_tool_calls", "prompt_cache_key", "prompt_cache_options", "safety_identifier"}
    | {"prompt_cache_retention", "service_tier", "store", "stream", "stream_options", "temperature", "tool_choice"}
    | {"top_logprobs", "top_p", "user"}
)
SDK_ARGUMENTS = SHARED_ARGUMENTS | (
    {"audio", "frequency_penalty", "function_call", "logit_bias", "logprobs", "modalities", "n", "prediction", "seed"}
    | {"presence_penalty", "reasoning_effort", "response_format", "stop", "verbosity", "web_search_options"}
)

_MARKABLE = ("text", "image_url", "input_audio", "file")


class OpenAIRequests(RequestFormat):
    """What both of OpenAI's APIs take in the same form."""

    max_cache_markers = 3  # the server adds a fourth at the end

    def cache_marker(self, spec: Spec) -> Wire:
        """An explicit breakpoint, for the models that take one."""
        if spec.cache and spec.model.breakpoints:
            return {BREAKPOINT: {"mode": "explicit"}}
        return {}

    def add_options(self, spec: Spec, request: Wire, sdk_arguments: frozenset[str]) -> None:
        """Add the spec's further arguments and its cache settings."""
        request.update(options_of(spec, sdk_arguments))
        if not spec.model.breakpoints:
            return
        if not spec.cache:
            # Explicit mode with no markers is the only way not to pay for cache writes.
            cache_options = {"mode": "explicit"}
        elif spec.cache_ttl:
            cache_options = {"ttl": spec.cache_ttl}
        else:
            return
        request["prompt_cache_options"] = cache_options | mapping_in(spec, request, "prompt_cache_options")


class ChatRequests(OpenAIRequests):
    """The arguments of `client.chat.completions.create`."""

    history_key = "messages"
    assembled_arguments: ClassVar[Mapping[str, str]] = {
        "model": "model",
        history_key: "history",
        "tools": "tools",
        "functions": "tools",
        "max_tokens": "reserve_output",
        "max_completion_tokens": "reserve_output",
    }
    answers_system_alone = True
    serves_chat_templates = True
    cache_lifetimes = ("30m",)

    def response_schema(self, model: Any) -> Wire:
        """A strict `response_format`."""
        return {"response_format": {"type": "json_schema", "json_schema": strict_schema(model)}}

    def write(self, spec: Spec, body: Body) -> Wire:
        """The system text is the first message."""
        if body.system:
            system_message = {"role": "system", "content": body.system}
            self.mark_cache(spec, system_message)
            body.messages.insert(0, system_message)
        request: Wire = {"model": spec.model.name, "messages": body.messages}
        if spec.model.known:
            request["max_completion_tokens"] = spec.reserve_output
        else:
            # Compatible servers know only the older name of the output limit.
            request["max_tokens"] = spec.reserve_output

        if body.tools:
            if any("function" in tool for tool in body.tools):
                _check_takes_tools(spec)
            request["tools"] = body.tools
        self.add_options(spec, request, SDK_ARGUMENTS)
        if claude.is_claude(spec.model):
            claude.add_options(spec, request)
        if not body.tools and request.get("tool_choice") in (None, "auto", "none"):
            # The API takes neither of these without tools.
            request.pop("tool_choice", None)
            request.pop("parallel_tool_calls", None)
        return request

    def hosted_api(self, spec: Spec, *, responses: bool) -> str:
        """Only Responses has a place for the encrypted reasoning of OpenAI's models, which is billed."""
        if responses or spec.model.framing.startswith("harmony"):
            return "openai-responses"
        return spec.api

    def lifetimes_for(self, model: Model) -> tuple[str, ...]:
        """Claude keeps its own behind a gateway."""
        if claude.is_claude(model):
            return claude.NATIVE.cache_lifetimes
        return self.cache_lifetimes

    def strips_reasoning(self, spec: Spec) -> bool:
        """Only Claude checks what comes before its reasoning."""
        return claude.is_claude(spec.model) and claude.strips_reasoning(spec)

    def cache_marker(self, spec: Spec) -> Wire:
        """Gateways pass Claude's own marker on."""
        if claude.is_claude(spec.model):
            return claude.NATIVE.cache_marker(spec)
        return super().cache_marker(spec)

    def mark_cache(self, spec: Spec, wire: Wire) -> bool:
        """Text and media take a marker, but calls do not."""
        if claude.is_claude(spec.model):
            return claude.mark_cache(spec, wire)
        return add_cache_marker(
            wire, self.cache_marker(spec), takes_cache_marker=lambda block: block.get("type") in _MARKABLE
        )


def _check_takes_tools(spec: Spec) -> None:
    """Some models take function tools on Chat only with reasoning off, which is for the user to choose."""
    model = spec.model
    if "/" in model.name:
        return  # This is a gateway's name for the model, and a gateway may pass the request on to Responses.
    effort = sent_body(options_of(spec, SDK_ARGUMENTS)).get("reasoning_effort")
    reasons = model.always_thinks
    if effort is not None:
        reasons = effort != "none"
    if not model.tools_need_no_reasoning or not (reasons or model.must_think):
        return
    if model.must_think:
        message = f"{model.name} always reasons, and Chat Completions refuses its tools."
        fix = "Set `api: openai-responses`, and call `client.responses.create`."
    else:
        message = f"Chat Completions refuses tools while {model.name} reasons."
        fix = (
            "Set `api: openai-responses`, and call `client.responses.create`. "
            "Or turn reasoning off, with `request: {reasoning_effort: none}`."
        )
    raise refused(spec, "reasoning_effort", message=message, fix=fix)


def strict_schema(model: Any) -> Wire:
    """A pydantic class as a named schema, which the SDK makes strict."""
    from openai import pydantic_function_tool

    function = pydantic_function_tool(model)["function"]
    return {"name": re.sub(r"[^a-zA-Z0-9_-]", "_", function["name"]), "schema": function["parameters"], "strict": True}
