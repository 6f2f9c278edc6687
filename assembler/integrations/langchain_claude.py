"""Gives Claude the cache markers and the thinking rule of a bare request, as each LangChain class takes them."""

from __future__ import annotations

from enum import Enum, auto
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, ToolMessage

from assembler.integrations.adapter import Fitted
from assembler.integrations.langchain_messages import M, has_cache_marker
from assembler.providers import provider_for
from assembler.providers.langchain import blocks_in
from assembler.providers.request import choose_cache_marks, with_cache_marker
from assembler.providers.wire import mapping
from assembler.tokens import find_model
from assembler.values.messages import Wire
from assembler.values.spec import Spec

Request = ModelRequest[Any]

_ANTHROPIC = provider_for("anthropic").requests
_CACHE_CONTROL = "cache_control"
_CACHE_POINT = "cachePoint"
_CONVERSE_FIELDS = "additional_model_request_fields"
_FIRST_CACHED_ON_BEDROCK = 3.7


class _Route(Enum):
    """How a LangChain class reaches Claude."""

    ANTHROPIC = auto()
    INVOKE = auto()  # Bedrock's InvokeModel
    CONVERSE = auto()
    LITELLM = auto()
    OPENAI = auto()  # a gateway that copies Chat Completions


_BEDROCK = (_Route.INVOKE, _Route.CONVERSE)
_GATEWAYS = (_Route.LITELLM, _Route.OPENAI)


def model_name(request: Request) -> str:
    """The name of the model that serves a request. After a fallback it is not the spec's."""
    for key in ("base_model_id", "model_id", "model_name", "model"):
        name = getattr(request.model, key, None)
        if name and isinstance(name, str):
            return name
    return ""


def for_claude(request: Request, fitted: Fitted) -> Request:
    """The fitted request with what Claude needs. A request for another model is left as it is."""
    route = _route(request)
    if route is None:
        return request
    # ChatOpenAI sends no thinking back, and ChatLiteLLM sends it only after the prefix that it was signed for.
    if route not in _GATEWAYS:
        request = _with_bound_thinking(request, fitted.context.spec, route)
    return _with_cache_markers(request, fitted, route)


def _route(request: Request) -> _Route | None:
    kind = request.model._llm_type
    if "anthropic" in kind:
        return _Route.ANTHROPIC
    if find_model(model_name(request)).family != "claude":
        return None
    if "converse" in kind or getattr(request.model, "beta_use_converse_api", False):
        return _Route.CONVERSE
    if "bedrock" in kind:
        return _Route.INVOKE
    if "litellm" in kind.lower():
        return _Route.LITELLM
    if kind == "openai-chat" and not getattr(request.model, "use_responses_api", False):
        return _Route.OPENAI
    return None


def all_settings(request: Request) -> dict[str, Any]:
    """The model's further arguments, and those of this call."""
    return {**(getattr(request.model, "model_kwargs", None) or {}), **request.model_settings}


def thinking_of(request: Request) -> Wire:
    """The model's `thinking` setting, wherever its class keeps it."""
    return mapping(getattr(request.model, "thinking", None) or _body_fields(request).get("thinking"))


def _body_fields(request: Request) -> dict[str, Any]:
    """The settings that reach Claude under its own names. Converse holds them apart."""
    given = all_settings(request)
    if _route(request) is not _Route.CONVERSE:
        return given
    model = getattr(request.model, "_as_converse", request.model)
    return {**(getattr(model, _CONVERSE_FIELDS) or {}), **request.model_settings.get(_CONVERSE_FIELDS, {})}


def _with_bound_thinking(request: Request, spec: Spec, route: _Route) -> Request:
    given = _body_fields(request)
    bound = _ANTHROPIC.bind_reasoning(spec, thinking_of(request))
    if bound is None:
        return request

    settings = dict(request.model_settings)
    if route is _Route.ANTHROPIC:
        settings["extra_body"] = {"thinking": bound.setting, **given.get("extra_body", {})}  # It outranks the model's.
        betas = given.get("betas") or getattr(request.model, "betas", None) or ()
        settings["betas"] = list(dict.fromkeys([*betas, bound.beta]))
        return request.override(model_settings=settings)

    # Bedrock takes beta features in the body.
    betas = given.get("anthropic_beta", ())
    fields = {"thinking": bound.setting, "anthropic_beta": list(dict.fromkeys([*betas, bound.beta]))}
    if route is _Route.CONVERSE:
        fields = {_CONVERSE_FIELDS: given | fields}
    return request.override(model_settings=settings | fields)


def _with_cache_markers(request: Request, fitted: Fitted, route: _Route) -> Request:
    cache_marker = _ANTHROPIC.cache_marker(fitted.context.spec)
    merged_turns = len(request.messages) != len(fitted.outgoing)  # That would have moved the marks.
    if not cache_marker or merged_turns or _has_own_cache_markers(request):
        return request
    if route in _BEDROCK and find_model(model_name(request)).version < _FIRST_CACHED_ON_BEDROCK:
        return request

    system = request.system_message
    if system is not None:
        system = _marked(system, cache_marker, route) or system
    messages = list(request.messages)
    if route is _Route.LITELLM:
        # It takes text that was in a marked block, and is a string again, for an edit, and drops the thinking after it.
        messages = [_in_blocks(message) for message in messages]
    settings = dict(request.model_settings)
    for mark in choose_cache_marks(fitted.cache_marks, max_cache_markers=_ANTHROPIC.max_cache_markers):
        if mark == len(messages) - 1 and route not in _GATEWAYS:
            settings.update(cache_marker)  # As a setting it marks the end, so the last message needs no copy.
            continue
        for index in range(mark, -1, -1):
            marked = _marked(request.messages[index], cache_marker, route)
            if marked is not None:
                messages[index] = marked
                break
    return request.override(system_message=system, messages=messages, model_settings=settings)


def _has_own_cache_markers(request: Request) -> bool:
    settings = all_settings(request)
    holders = [settings, settings.get("extra_body") or getattr(request.model, "extra_body", None) or {}]
    for tool in request.tools:
        if isinstance(tool, dict):
            holders.append(tool)
        elif tool.extras:
            holders.append(tool.extras)
    keys = {_CACHE_CONTROL, _CACHE_POINT, "cache_control_injection_points"}
    if any(keys & holder.keys() for holder in holders):
        return True
    return any(has_cache_marker(message, keys) for message in request.messages)


def _in_blocks(message: M) -> M:
    if isinstance(message, ToolMessage) or not message.content:
        return message
    return message.model_copy(update={"content": blocks_in(message)})


def _marked(message: M, cache_marker: Wire, route: _Route) -> M | None:
    """A copy with the marker, or None if the marker would not reach Claude from this message."""
    lifetime = cache_marker[_CACHE_CONTROL].get("ttl", "5m")
    if route not in (_Route.ANTHROPIC, _Route.CONVERSE) and isinstance(message, ToolMessage):
        return None  # The others may remove it, or leave it inside the result, where Claude refuses it.
    if route is _Route.OPENAI and isinstance(message, AIMessage):
        return None  # ChatOpenAI removes it.
    if route is _Route.INVOKE and lifetime != "5m":
        return None  # ChatBedrock removes a block's lifetime, and a short one may not come before a long one.
    content = with_cache_marker(message.content, cache_marker)
    if content is None:
        return None
    if route is _Route.CONVERSE:
        if _CACHE_CONTROL not in content[-1]:
            return None  # Bedrock refuses a cache point after most media.
        point = {"type": "default"}
        if lifetime != "5m":
            point["ttl"] = lifetime
        content = [*blocks_in(message), {_CACHE_POINT: point}]
    return message.model_copy(update={"content": content})
