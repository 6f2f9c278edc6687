"""Where tools may be deferred to the provider's own search."""

from __future__ import annotations

from assembler.providers.registry import provider_for
from assembler.providers.tools import NativeSearch
from assembler.values.messages import Wire
from assembler.values.spec import Spec
from assembler.values.tools import DEFER_LOADING, Function


def accepts_deferral(spec: Spec) -> bool:
    """Whether the caller's `defer_loading` may be sent. Of a model that is not known, the caller knows best."""
    if provider_for(spec.api).tools.search is None:
        return False
    return spec.model.tool_search_api == spec.api or not spec.model.known


def native_search(spec: Spec) -> NativeSearch | None:
    """The provider's search, if the library may add it to a request."""
    if spec.tools.native_search and spec.model.tool_search_api == spec.api:
        return provider_for(spec.api).tools.search
    return None


def without_deferral(tool: Function | Wire) -> Function | Wire:
    """A tool without the flag, on itself or on the members of a namespace."""
    if isinstance(tool, Function):
        return tool.undeferred()
    tool = {key: value for key, value in tool.items() if key != DEFER_LOADING}
    if isinstance(tool.get("tools"), list):
        tool["tools"] = [without_deferral(inner) if isinstance(inner, dict) else inner for inner in tool["tools"]]
    return tool
