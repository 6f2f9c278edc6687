"""What each API's request format does: it writes a whole request, and knows what one may hold."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from assembler.errors import InputError
from assembler.providers.options import EXTRA_BODY, sent_body
from assembler.tokens import Model
from assembler.values.messages import Message, Wire
from assembler.values.spec import Spec


class Body(NamedTuple):
    """The assembled parts of a request, in the API's format."""

    system: str
    messages: list[Wire]
    tools: list[Wire]
    opaque: Sequence[Wire]  # those of the messages that hold more than text and tool use


class BoundReasoning(NamedTuple):
    """What to send to a model whose reasoning is valid only after the very prefix that it was written for."""

    setting: Wire
    beta: str  # the beta feature that the setting needs


class RequestFormat(ABC):
    """One API's requests. The defaults suit an API that has none of these features."""

    history_key: ClassVar[str]  # the argument that holds the messages
    model_key: ClassVar[str] = "model"
    tools_key: ClassVar[str] = "tools"
    extra_body_key: ClassVar[str] = EXTRA_BODY  # the argument for what the SDK has no argument for
    assembled_arguments: ClassVar[Mapping[str, str]]  # the arguments that we write, each with its part of the spec
    options_key: ClassVar[str | None] = None  # the key under which the SDK nests its further arguments
    forced_call: ClassVar[Mapping[str, Any]] = {}  # the arguments that force a call, if they change what is billed
    answers_system_alone: ClassVar[bool] = False  # a request may hold nothing but system text
    prefill_may_end_in_space: ClassVar[bool] = True
    roles_alternate: ClassVar[bool] = False  # neighbours of one role must be sent as one message
    serves_chat_templates: ClassVar[bool] = False  # other servers copy the API, and render it with a model's template
    max_cache_markers: ClassVar[int] = 0  # how many cache markers a request may carry
    cache_lifetimes: ClassVar[tuple[str, ...]] = ()  # those that a spec may ask for

    @abstractmethod
    def write(self, spec: Spec, body: Body) -> Wire:
        """The SDK's keyword arguments. A system message may be added to the front of `body.messages`."""

    def tools_in(self, request: Wire) -> Any:
        """The tools that a request lists, or None."""
        return request.get(self.tools_key)

    def response_schema(self, model: Any) -> Wire:
        """The further arguments that ask for a reply in the shape of a pydantic class."""
        raise InputError("This API takes no pydantic class. Give its own argument for a schema in `request`.")

    def keeps_system(self, spec: Spec, wire: Wire, *, before: Message | None, after: Message | None) -> bool:
        """Whether a system message may stand between these two."""
        return spec.model.known

    def continues(self, spec: Spec) -> bool:
        """Whether the request continues a conversation that the server holds."""
        return False

    def server_edits(self, spec: Spec) -> bool:
        """Whether the request asks the server to clear or compact the history."""
        return "context_management" in sent_body(spec.request)

    def hosted_api(self, spec: Spec, *, responses: bool) -> str:
        """The API by which to count a framework's request. `responses` says that it prefers OpenAI's Responses."""
        return spec.api

    def lifetimes_for(self, model: Model) -> tuple[str, ...]:
        """The cache lifetimes that a spec for this model may ask for."""
        return self.cache_lifetimes

    def cache_marker(self, spec: Spec) -> Wire:
        """The keys that make a block the end of a cached prefix. There are none if the spec places no markers."""
        return {}

    def mark_cache(self, spec: Spec, wire: Wire) -> bool:
        """Put a cache marker on the last block of a message that takes one. False if there is none."""
        return False

    def reasoning_budget(self, options: Wire) -> int:
        """The tokens that a spec's further arguments let the model spend on reasoning, or 0 if they do not say."""
        return 0

    def bind_reasoning(self, spec: Spec, thinking: Wire | None) -> BoundReasoning | None:
        """The caller's reasoning setting, changed so that the history may be edited. None if it needs no change."""
        return None

    def strips_reasoning(self, spec: Spec) -> bool:
        """Whether an edit to the history must also remove the reasoning after it, since the server will not."""
        return False
