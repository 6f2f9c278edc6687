"""Anthropic's requests: their settings and beta headers, their tools, and their prompt cache."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, ClassVar

from assembler.providers.anthropic.codec import CACHE_MARKER, THINKING, blocks_of_type
from assembler.providers.request import (
    Block,
    Body,
    BoundReasoning,
    CacheRules,
    CacheSplitter,
    RequestFormat,
    add_cache_marker,
    mapping_in,
    marked_places,
    options_of,
    refused,
)
from assembler.providers.tools import NativeSearch, ToolDefinitionError, ToolFormat, Unpacked, declaration_of
from assembler.providers.wire import mapping
from assembler.values.messages import Message, Wire
from assembler.values.spec import Spec
from assembler.values.tools import DEFER_LOADING, Function

# These are what `client.messages.create` takes by name, other than what is assembled.
SDK_ARGUMENTS = frozenset(
    {"cache_control", "container", "diagnostics", "inference_geo", "metadata", "output_config", "service_tier"}
    | {"speed", "stop_sequences", "stream", "thinking", "tool_choice", "user_profile_id", "workspace_id"}
)

_UNMARKABLE = (*THINKING, "fallback", "mcp_tool_listing")
_TOKENS_AN_HOUR = 128_000  # the SDK's idea of how fast a model writes

_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_ON_DEMAND_COMPACTION_BETA = "compact-2026-09-04"
_TOOL_CHANGES_BETA = "mid-conversation-tool-changes-2026-07-01"
_INLINE_TOOLS_BETA = "inline-tools-2026-09-15"
_EDIT_BETAS = {"clear": "context-management-2025-06-27", "compact": "compact-2026-01-12"}
_SYSTEM_SETTING_BETAS = {
    "clear_at": "mid-conversation-system-clear-at-2026-08-21",
    "output_config": "mid-conversation-output-config-2026-07-01",
}

_PARAMETER_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")

_LOOK_BACK = 20  # The server searches this many positions from each marker.


class ClaudeRequests(RequestFormat):
    """The rules that Anthropic's API and Converse share."""

    prefill_may_end_in_space = False
    max_cache_markers = 4
    cache_lifetimes = ("5m", "1h")

    def strips_reasoning(self, spec: Spec) -> bool:
        """With thinking off, there is no setting in which to ask the server to drop invalid blocks."""
        thinking = spec.request.get("thinking") or mapping(spec.request.get(self.extra_body_key)).get("thinking")
        return spec.model.binds_thinking and not thinking_is_on(spec, thinking)


class AnthropicRequests(ClaudeRequests):
    """The arguments of `client.messages.create`."""

    history_key = "messages"
    assembled_arguments: ClassVar[Mapping[str, str]] = {
        "model": "model",
        history_key: "history",
        "system": "system",
        "tools": "tools",
        "max_tokens": "reserve_output",
    }
    unseen_state = ("thread",)
    forced_call: ClassVar[Mapping[str, Any]] = {"tool_choice": {"type": "any"}}  # it has a longer preamble

    def response_schema(self, model: Any) -> Wire:
        """The SDK knows which keywords the API refuses, and moves them into descriptions."""
        from anthropic import transform_schema

        return {"output_config": {"format": {"type": "json_schema", "schema": transform_schema(model)}}}

    def write(self, spec: Spec, body: Body) -> Wire:
        """The first marker goes on the system text or, if there is none, on the last tool that is loaded."""
        request: Wire = {"model": spec.model.name, "max_tokens": spec.reserve_output}
        if body.tools:
            request["tools"] = body.tools
        if body.system:
            request["system"] = [{"type": "text", "text": body.system, **self.cache_marker(spec)}]
        else:
            loaded = [tool for tool in body.tools if not tool.get(DEFER_LOADING)]
            if loaded:
                loaded[-1].update(self.cache_marker(spec))
        request["messages"] = body.messages
        return request | self._options(spec, body.opaque)

    def keeps_system(self, spec: Spec, wire: Wire, *, before: Message | None, after: Message | None) -> bool:
        """Models that take system messages take them only between the user's turn and the reply."""
        follows_user = before is not None and (before.role != "assistant" or before.paused)
        precedes_reply = after is None or after.role == "assistant"
        return spec.model.system_messages and follows_user and precedes_reply

    def cache_marker(self, spec: Spec) -> Wire:
        """A `cache_control` with the spec's lifetime."""
        if not spec.cache:
            return {}
        control = {"type": "ephemeral"}
        if spec.cache_ttl:
            control["ttl"] = spec.cache_ttl
        return {CACHE_MARKER: control}

    def mark_cache(self, spec: Spec, wire: Wire) -> bool:
        """Nearly any block takes a marker, but thinking does not. `plan.ordering.cache_marks` chooses the turns."""
        return add_cache_marker(
            wire, self.cache_marker(spec), takes_cache_marker=lambda block: block["type"] not in _UNMARKABLE
        )

    def reasoning_budget(self, options: Wire) -> int:
        """The `budget_tokens` of its thinking."""
        budget = mapping(options.get("thinking")).get("budget_tokens")
        if isinstance(budget, int):
            return budget
        return 0

    def bind_reasoning(self, spec: Spec, thinking: Wire | None) -> BoundReasoning | None:
        """Ask the server to drop the thinking that an edit has made invalid, since only it knows which that is."""
        if not (spec.model.binds_thinking and thinking_is_on(spec, thinking)):
            return None
        setting: Wire = {"type": "adaptive", "block_binding": {"prefix_mismatch_behavior": "drop_block"}}
        if thinking:
            setting.update(thinking)
        return BoundReasoning(setting=setting, beta=_BINDING_BETA)

    def _options(self, spec: Spec, opaque: Sequence[Wire]) -> Wire:
        """The spec's further arguments in the form that the SDK takes, with the beta headers that they need."""
        options = options_of(spec, SDK_ARGUMENTS)
        extra_body = options.pop("extra_body", {})
        thinking = mapping_in(spec, options, "thinking")
        headers = {name.lower(): value for name, value in mapping_in(spec, options, "extra_headers").items()}
        options.pop("extra_headers", None)
        if spec.request:
            _check_options(spec, options | extra_body, headers)
            _order_edits(spec, extra_body)
        if spec.cache:
            # It would be a fifth marker, in a place where we have already put one.
            options.pop(CACHE_MARKER, None)

        bound = self.bind_reasoning(spec, thinking)
        if bound:
            thinking = bound.setting
            options["thinking"] = thinking
        if _needs_timeout(spec) and not options.get("stream"):
            options.setdefault("timeout", max(600, 3600 * spec.reserve_output // _TOKENS_AN_HOUR))

        given_betas = f"{extra_body.pop('betas', '')} {headers.pop('anthropic-beta', '')}"
        betas = re.findall(r"[\w.-]+", given_betas)
        betas.extend(_option_betas(thinking, extra_body))
        betas.extend(_message_betas(opaque))
        if _INLINE_TOOLS_BETA in betas:  # It covers every change of tools.
            betas = [beta for beta in betas if beta != _TOOL_CHANGES_BETA]
        if betas:
            headers["anthropic-beta"] = ",".join(dict.fromkeys(betas))

        if extra_body:
            options["extra_body"] = extra_body
        if headers:
            options["extra_headers"] = headers
        return options


CLAUDE = AnthropicRequests()
"""The rules that still hold when Bedrock or a gateway, such as litellm, passes a request on to Claude."""


def thinking_is_on(spec: Spec, thinking: object) -> bool:
    """Whether Claude thinks, given the request's `thinking`."""
    if not (thinking and isinstance(thinking, dict)):
        return spec.model.always_thinks
    # "between_tools" is how Sonnet 5.5 says "off".
    return thinking.get("type") not in ("disabled", "between_tools")


def _needs_timeout(spec: Spec) -> bool:
    """Unless it has a timeout, the SDK refuses to wait for a reply that may take ten minutes."""
    if "opus" in spec.model.name and spec.model.version < 4.5:
        return spec.reserve_output > 8192
    return spec.reserve_output > _TOKENS_AN_HOUR // 6


def _check_options(spec: Spec, options: Wire, headers: Wire) -> None:
    sampling = options.keys() & {"temperature", "top_k", "top_p"}
    if sampling and spec.model.known and "anthropic-version" not in headers:
        key = min(sampling)
        raise refused(
            spec,
            key,
            message=f"The API version that Anthropic's SDK asks for refuses `{key}`.",
            fix="Remove it, or name an older `anthropic-version` under `extra_headers`.",
        )
    if "compaction" in options and "context_management" in options:
        message = "The API refuses `compaction` together with `context_management`."
        raise refused(spec, "compaction", message=message, fix="Remove one of them.")


def _order_edits(spec: Spec, extra_body: Wire) -> None:
    """The API wants the edit that clears thinking to come first."""
    edits = mapping_in(spec, extra_body, "context_management").get("edits", [])
    if not (isinstance(edits, list) and all(isinstance(edit, dict) for edit in edits)):
        message = "`edits` is not a list of mappings."
        raise refused(spec, "context_management", message=message, fix="Give each edit a `type`.")
    edits.sort(key=lambda edit: not str(edit.get("type")).startswith("clear_thinking"))


def _option_betas(thinking: Wire, extra_body: Wire) -> Iterator[str]:
    if "block_binding" in thinking:
        yield _BINDING_BETA
    for edit in extra_body.get("context_management", {}).get("edits", ()):
        verb = str(edit.get("type")).partition("_")[0]
        if verb in _EDIT_BETAS:
            yield _EDIT_BETAS[verb]
    if "compaction" in extra_body:
        yield _ON_DEMAND_COMPACTION_BETA


def _message_betas(opaque: Sequence[Wire]) -> Iterator[str]:
    for wire in opaque:
        for setting, beta in _SYSTEM_SETTING_BETAS.items():
            if wire.get(setting):
                yield beta
        for block in blocks_of_type(wire, "compaction", "tool_addition", "tool_removal"):
            if mapping(block.get("tool")).get("type") == "tool_definition":
                yield _INLINE_TOOLS_BETA
            elif block["type"] != "compaction":
                yield _TOOL_CHANGES_BETA
            elif block.get("signature"):
                yield _ON_DEMAND_COMPACTION_BETA
            else:
                yield _EDIT_BETAS["compact"]


class AnthropicTools(ToolFormat):
    """A function is a flat mapping with an `input_schema`."""

    strict_allows_optional = True
    refused_at_top = ("allOf", "anyOf", "oneOf")
    search = NativeSearch(
        tool={"name": "tool_search_tool_bm25", "type": "tool_search_tool_bm25_20251119"},
        max_tools=10_000,
        shows_names=False,
        is_required=False,
    )

    def recognises(self, tool: Wire) -> bool:
        """No other API spells the schema's key this way."""
        return "input_schema" in tool

    def unpack(self, tool: Wire) -> Unpacked:
        """The definition is itself the declaration."""
        return Unpacked([tool])

    def check(self, function: Function) -> None:
        """A parameter cannot be renamed, since the model would then call the tool with the wrong name."""
        for name in mapping(mapping(function.schema).get("properties")):
            if not _PARAMETER_NAME.fullmatch(str(name)):
                raise ToolDefinitionError(
                    f"Tool {function.name!r} has a parameter named {name!r}, which the API refuses.",
                    fix=f"Make the name match {_PARAMETER_NAME.pattern}.",
                )

    def write(self, functions: list[Function], builtin: list[Wire]) -> list[Wire]:
        """The provider's own tools have names too, so all are sorted together."""
        declared = []
        for function in functions:
            if not function.schema:
                # The API requires a schema, even of a function that has no parameters.
                function = function._replace(schema={"type": "object", "properties": {}})
            declared.append(declaration_of(function, schema_key="input_schema"))
        return sorted(declared + builtin, key=lambda tool: str(tool.get("name", "")))


class AnthropicCache(CacheRules):
    """The cache rules of Anthropic Messages."""

    system_keys = ("system",)
    setting_keys = ("tool_choice", "thinking", "output_config")
    write_prices: ClassVar[Mapping[str, float]] = {"1h": 2.0}
    splitter = CacheSplitter(cache_marker_key=CACHE_MARKER, verbatim_keys=("input", "input_schema", "schema"))

    def recognises(self, request: Wire) -> bool:
        """Its system text, its version and its tools give it away."""
        if "system" in request or "anthropic_version" in request:
            return True
        return any(map(AnthropicTools().recognises, request.get("tools") or ()))

    def tool_blocks(self, tools: list[Wire]) -> list[Block]:
        """A deferred tool is no part of the prefix. The server puts it in the history, where it is found."""
        return [
            self.splitter.block("tools", f"tools[{index}]", tool)
            for index, tool in enumerate(tools)
            if not tool.get(DEFER_LOADING)
        ]

    def marks(self, request: Wire, blocks: Sequence[Block], *, breakpoints: bool) -> Sequence[int]:
        """The marked blocks. A marker on the request itself marks the last one."""
        marks = marked_places(blocks)
        if request.get(CACHE_MARKER):
            marks.append(len(blocks) - 1)
        return marks

    def searched(self, blocks: Sequence[Block], marks: Sequence[int]) -> Iterator[int]:
        """The blocks that lie close enough before a marker."""
        positions = list(accumulate(map(_takes_a_position, blocks)))
        for mark in marks:
            for index in range(mark, -1, -1):
                if positions[mark] - positions[index] >= _LOOK_BACK:
                    break
                yield index


def _takes_a_position(block: Block) -> bool:
    """A run of calls, or of results, takes one position."""
    if block.role:
        return True
    return ("type", "tool_use") not in block.fields and ("type", "tool_result") not in block.fields
