"""The requests, tools and prompt cache of Chat Completions, and what they share with those of Responses."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from assembler.providers.anthropic.codec import CACHE_MARKER
from assembler.providers.anthropic.request import CLAUDE
from assembler.providers.codec import THINKING_BLOCKS
from assembler.providers.openai_chat.codec import BREAKPOINT, SYSTEM_ROLES
from assembler.providers.request import (
    EXTRA_BODY,
    Block,
    Body,
    CacheRules,
    CacheSplitter,
    RequestFormat,
    add_cache_marker,
    mapping_in,
    marked_places,
    options_of,
    refused,
    sent_body,
)
from assembler.providers.tools import (
    ToolDefinitionError,
    ToolFormat,
    Unpacked,
    declaration_of,
    has_open_object,
    has_optional,
    sort_keywords,
)
from assembler.providers.wire import listed, mapping
from assembler.tokens import Model, find_model
from assembler.values.messages import Wire
from assembler.values.spec import Spec
from assembler.values.tools import Function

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
        if spec.model.is_claude:
            _add_claude_options(spec, request)
        if not body.tools and request.get("tool_choice") in (None, "auto", "none"):
            # The API takes neither of these without tools.
            request.pop("tool_choice", None)
            request.pop("parallel_tool_calls", None)
        return request

    def apart_from_results(self, model: Model, wire: Wire, *, before: Wire, reply: Wire) -> list[Wire]:
        """Such a model takes no user's message after a tool's."""
        if before["role"] == "tool" and wire["role"] == "user":
            return [reply, wire]
        return [wire]

    def hosted_api(self, spec: Spec, *, responses: bool) -> str:
        """Only Responses has a place for the encrypted reasoning of OpenAI's models, which is billed."""
        if responses or spec.model.framing.startswith("harmony"):
            return "openai-responses"
        return spec.api

    def lifetimes_for(self, model: Model) -> tuple[str, ...]:
        """Claude keeps its own behind a gateway."""
        if model.is_claude:
            return CLAUDE.cache_lifetimes
        return self.cache_lifetimes

    def strips_reasoning(self, spec: Spec) -> bool:
        """Only Claude checks what comes before its reasoning."""
        return spec.model.is_claude and _strips_claude_reasoning(spec)

    def cache_marker(self, spec: Spec) -> Wire:
        """Gateways pass Claude's own marker on."""
        if spec.model.is_claude:
            return CLAUDE.cache_marker(spec)
        return super().cache_marker(spec)

    def mark_cache(self, spec: Spec, wire: Wire) -> bool:
        """Text and media take a marker, but calls do not."""
        if spec.model.is_claude:
            return _mark_claude_cache(spec, wire)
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


def _mark_claude_cache(spec: Spec, wire: Wire) -> bool:
    """A result is marked as a whole, since litellm leaves a marker on its text where Claude refuses it."""
    cache_marker = CLAUDE.cache_marker(spec)
    if cache_marker and wire.get("role") == "tool":
        wire.update(cache_marker)
        return True
    return add_cache_marker(wire, cache_marker, takes_cache_marker=_takes_claude_marker)


def _strips_claude_reasoning(spec: Spec) -> bool:
    """Only a spec that sets `thinking` is known to use a gateway that passes the thinking rule on."""
    if sent_body(spec.request).get("thinking"):
        return CLAUDE.strips_reasoning(spec)
    return spec.model.binds_thinking


def _add_claude_options(spec: Spec, request: Wire) -> None:
    """Add the thinking rule where the gateway is known to be litellm, which adds the rule's beta header itself."""
    extra_body = request.get(EXTRA_BODY, {})
    if spec.cache:
        extra_body.pop(CACHE_MARKER, None)  # It would be a fifth marker.
    thinking = extra_body.get("thinking")
    if thinking or any(message.get(THINKING_BLOCKS) for message in request["messages"]):
        bound = CLAUDE.bind_reasoning(spec, thinking)
        if bound:
            request[EXTRA_BODY] = extra_body | {"thinking": bound.setting}


def _takes_claude_marker(block: Wire) -> bool:
    if block.get("type") == "text":
        return bool(str(block.get("text", "")).strip())
    return block.get("type") in ("image_url", "file")


class OpenAITools(ToolFormat):
    """The rules for schemas that both of OpenAI's APIs have."""

    refused_at_top = ("allOf", "anyOf", "oneOf", "enum", "not")
    arrays_need_items = True

    def check(self, function: Function) -> None:
        """Strict mode takes only closed objects whose properties are all required."""
        if function.extras.get("strict") and (has_optional(function.schema) or has_open_object(function.schema)):
            raise ToolDefinitionError(
                f"Tool {function.name!r} is strict, but has an optional parameter or an open object.",
                fix="Require every property and set `additionalProperties: false`, or turn `strict` off.",
            )

    def adopt(self, function: Function, source: ToolFormat | None) -> Function:
        """OpenAI refuses an object that has no `properties`, and a strict function with optional parameters."""
        if isinstance(source, OpenAITools):
            return function
        schema = function.schema
        if schema is not None and "properties" not in schema and "$ref" not in schema:
            schema = sort_keywords(schema | {"properties": {}})
        extras = function.extras
        is_lenient = source is not None and source.strict_allows_optional
        if is_lenient and extras.get("strict") and (has_optional(schema) or has_open_object(schema)):
            extras = extras | {"strict": False}
        return function._replace(schema=schema, extras=extras)


class ChatTools(OpenAITools):
    """A function is declared under the key `function`."""

    max_functions = 128

    def recognises(self, tool: Wire) -> bool:
        """No other API nests the declaration."""
        return "function" in tool

    def unpack(self, tool: Wire) -> Unpacked:
        """Take the declaration out of its wrapping."""
        return Unpacked([tool["function"]])

    def write(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        """The functions come first."""
        declared = [{"type": "function", "function": declaration_of(function)} for function in functions]
        return [*declared, *builtin]


class OpenAICache(CacheRules):
    """What the cache rules of OpenAI's two APIs share."""

    splitter = CacheSplitter(cache_marker_key=BREAKPOINT, verbatim_keys=("parameters", "schema"))

    def marks(self, request: Wire, blocks: Sequence[Block], *, breakpoints: bool) -> Sequence[int]:
        """The marked blocks, and the last unless the mode is explicit. Without breakpoints, any prefix is kept."""
        if not breakpoints:
            return range(len(blocks))
        marks = marked_places(blocks)
        if mapping(request.get("prompt_cache_options")).get("mode") != "explicit":
            marks.append(len(blocks) - 1)
        return marks


class ChatCache(OpenAICache):
    """The cache rules of Chat Completions."""

    setting_keys = ("response_format", "reasoning", "reasoning_effort", "verbosity", "parallel_tool_calls")
    write_prices: ClassVar[Mapping[str, float]] = {"1h": 2.0}  # Only Claude takes this lifetime here.
    _claude_splitter = replace(OpenAICache.splitter, cache_marker_key=CACHE_MARKER)

    def marks(self, request: Wire, blocks: Sequence[Block], *, breakpoints: bool) -> Sequence[int]:
        """Behind a gateway too, Claude keeps a prefix only at a marker."""
        if find_model(str(request.get("model"))).is_claude:
            return marked_places(blocks)
        return super().marks(request, blocks, breakpoints=breakpoints)

    def recognises(self, request: Wire) -> bool:
        """Its tools give it away, and so does system text that is the first message and has no key of its own."""
        if "system" in request:
            return False
        if any(map(ChatTools().recognises, request.get("tools") or ())):
            return True
        return any(message.get("role") in SYSTEM_ROLES for message in request[ChatRequests.history_key][:1])

    def message_blocks(self, path: str, message: Wire) -> list[Block]:
        """Calls follow their message's text, while anything else heads it."""
        splitter = self.splitter
        if any(CACHE_MARKER in mapping(part) for part in listed(message.get("content"))):
            splitter = self._claude_splitter
        blocks = splitter.message(
            path,
            {key: value for key, value in message.items() if key != CACHE_MARKER},
            content_key="content",
            is_system=message.get("role") in SYSTEM_ROLES,
            rest_last=message.get("tool_calls") is not None,
        )
        if message.get(CACHE_MARKER):
            blocks[-1] = blocks[-1]._replace(marked=True)
        return blocks
