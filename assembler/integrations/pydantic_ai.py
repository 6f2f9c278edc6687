"""A capability for pydantic-ai."""

from __future__ import annotations

import copy
from collections.abc import MutableMapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import groupby, takewhile
from typing import Any, cast

from assembler.context import Context
from assembler.integrations import extra
from assembler.integrations.adapter import Adapter, Fitted, Inputs, Offer, OnContext, answer
from assembler.integrations.hosting import Host
from assembler.integrations.pieces import Change, Kept, Media, Piece, mended
from assembler.integrations.transcript import Messages
from assembler.providers import provider_for
from assembler.providers.codec import NO_RESULT
from assembler.providers.wire import dumps
from assembler.summaries import Summarize
from assembler.values.layout import GeneratedTurn
from assembler.values.messages import Wire
from assembler.values.plain import parsed
from assembler.values.spec import SpecSource
from assembler.values.text import SEPARATOR

with extra("pydantic-ai"):
    from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition
    from pydantic_ai import messages as m
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
    from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
    from pydantic_ai.settings import ModelSettings

__all__ = ["AssemblerCapability"]

_UNSENT = {"metadata": None}  # a tool may leave anything there


@dataclass
class AssemblerCapability(AbstractCapability[Any]):
    """Fits each model call to a spec: `Agent(model, capabilities=[AssemblerCapability(spec)])`.

    `inputs` is a mapping, or a function of the RunContext. `on_context` gets each call's Context.
    """

    spec: SpecSource
    inputs: Inputs = None
    _: KW_ONLY
    summarize: Summarize | None = None
    summaries: MutableMapping[str, str] | None = None
    on_context: OnContext | None = None
    _latest: Context | None = field(default=None, init=False, repr=False, compare=False)  # of one run's own copy

    def __post_init__(self) -> None:
        self._adapter = Adapter(self.spec, self.inputs, self.summarize, self.summaries, self.on_context)

    @classmethod
    def from_spec(cls, spec: str | dict[str, Any], inputs: dict[str, Any] | None = None) -> AssemblerCapability:
        """What an agent's own YAML file may set."""
        return cls(spec, inputs)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")  # so that it sees the final request

    async def for_run(self, ctx: RunContext[Any]) -> AssemblerCapability:
        return copy.copy(self)

    def get_toolset(self) -> FunctionToolset[Any] | None:
        tools = [
            Tool.from_schema(self._answer, name, tool["description"], tool["parameters"], takes_ctx=True)
            for name, tool in self._adapter.tools.items()
        ]
        return FunctionToolset(tools) if tools else None

    async def prepare_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        request, given = request_context, request_context.model_request_parameters
        prompts, messages = _parted(request.messages)
        instructions = [*prompts, *(given.instruction_parts or ())]
        system = SEPARATOR.join([part.content for part in instructions])
        as_tool = given.output_mode in ("tool", "auto") and bool(given.output_tools)
        responses = "Responses" in type(request.model).__name__  # importing the class would need the OpenAI SDK
        host = Host(responses, as_tool or not given.output_object, as_tool and not given.allow_text_output)
        offer = Offer(_history(messages), system, _tools(given, as_tool), host)
        fitted = await self._adapter.fit_async(offer, await self._adapter.values_async(ctx))
        self._latest, spec, shortened = fitted.context, fitted.context.spec, fitted.shortened

        settings: Wire = {**(request.model.settings or {}), **(request.model_settings or {})}
        ours: Wire = {"max_tokens": fitted.output_limit(settings.get("max_tokens"))}
        caches = spec.cache and request.model.profile.get("supports_cache") and not any("cache" in k for k in settings)
        if caches:
            ours["cache"] = spec.cache_ttl or True
        unified = {"type": "adaptive", "display": "summarized"} if given.thinking else None  # as pydantic-ai sends it
        own = settings.get("anthropic_thinking")
        bound = provider_for("anthropic").requests.bind_reasoning(spec, own or unified)
        if (own or given.thinking is not False) and bound:
            ours["anthropic_thinking"] = bound.setting
        parameters = replace(
            given,
            instruction_parts=_instructions(fitted.context.layout.system, system, instructions),
            function_tools=[_shorter(tool, shortened) for tool in sorted(given.function_tools, key=lambda t: t.name)],
            output_tools=[_shorter(tool, shortened) for tool in given.output_tools],
        )
        return replace(
            request,
            messages=_rebuilt(fitted, messages, marks=bool(caches) and spec.api == "anthropic"),
            model_settings=cast(ModelSettings, {**(request.model_settings or {}), **ours}),
            model_request_parameters=parameters,
        )

    async def _answer(self, ctx: RunContext[Any], /, **arguments: Any) -> str:
        context = self._latest
        if context is None:  # the run resumed at this call
            context = self._adapter.recall(await self._adapter.values_async(ctx), _history(_parted(ctx.messages)[1]))
        return answer(context, ctx.tool_name or "", arguments)


def _tools(given: ModelRequestParameters, as_tool: bool) -> list[Wire]:
    tools: list[Wire] = []
    for tool in [*given.function_tools, *(given.output_tools if as_tool else ())]:
        returns = f"\n\n{dumps(tool.return_schema)}" if tool.include_return_schema and tool.return_schema else ""
        description = (tool.description or "") + returns or None
        tools.append({"name": tool.name, "description": description, "parameters": tool.parameters_json_schema})
    if given.output_object and not as_tool:  # the schema is sent as a response format, or in the instructions
        text = given.prompted_output_instructions or dumps(given.output_object.json_schema)
        tools.append({"name": "final_output", "description": text})
    return tools + [{"type": tool.kind, "name": tool.kind} for tool in given.native_tools]


def _shorter(tool: ToolDefinition, shortened: dict[str, Wire]) -> ToolDefinition:
    if not (short := shortened.get(tool.name)):
        return tool
    schema = short["parameters"]
    return replace(tool, description=short.get("description"), parameters_json_schema=schema, return_schema=None)


def _instructions(system: str, prompt: str, theirs: list[m.InstructionPart]) -> list[m.InstructionPart]:
    """The system text as one part, and then those of the agent's own parts that may change."""
    before, found, after = system.partition(prompt) if prompt else (system, "", "")
    changing = [part for part in theirs if found and (part.dynamic or part.on_change != "rewrite")]
    if changing:
        steady = [before.strip("\n"), *(part.content for part in theirs if part not in changing), after.strip("\n")]
        system = SEPARATOR.join(filter(None, steady))
    return [m.InstructionPart(system), *changing] if system else changing


def _parted(messages: Sequence[m.ModelMessage]) -> tuple[list[m.InstructionPart], Sequence[m.ModelMessage]]:
    """An agent's `system_prompt`, which the framework stores in the first message, and the history without it."""
    parts: Any = messages[0].parts if messages else ()
    prompts = list(takewhile(lambda part: isinstance(part, m.SystemPromptPart), parts))
    if not prompts:
        return [], messages
    first = [replace(messages[0], parts=rest)] if (rest := parts[len(prompts) :]) else []
    instructions = [m.InstructionPart(part.content, dynamic=bool(part.dynamic_ref)) for part in prompts]
    return instructions, [*first, *messages[1:]]


def _history(messages: Sequence[m.ModelMessage]) -> Messages:
    def describe(at: int) -> list[Piece]:
        message = messages[at]
        is_reply, parts = message.kind == "response", _parts(message)
        pieces = [_replied(part, n > 0) if is_reply else _requested(part, f"{at}.{n}") for n, part in enumerate(parts)]
        return [piece._replace(pinned=True) for piece in pieces] if (message.metadata or {}).get("pin") else pieces

    states = [[message.metadata, [part.__dict__ | _UNSENT for part in message.parts]] for message in messages]
    return Messages((messages[0].run_id, messages[0].timestamp) if messages else None, states, describe)


def _parts(message: m.ModelMessage) -> Sequence[Any]:
    """In the order in which they are sent."""
    parts: Sequence[Any] = message.parts
    return sorted(parts, key=lambda part: not _is_result(part)) if len(parts) > 1 else parts


def _is_result(part: Any) -> bool:
    return isinstance(part, m.ToolReturnPart) or (part.part_kind == "retry-prompt" and part.tool_name is not None)


def _replied(part: Any, joins: bool) -> Piece:
    if isinstance(part, m.ToolCallPart):
        return Piece("assistant", "", [(part.tool_call_id, part.tool_name, part.args or {})], joins=joins)
    if isinstance(part, m.ThinkingPart):
        return Piece("assistant", thoughts=[(part.content, part.signature or "")], joins=joins)
    text, media = _content(part)
    return Piece("assistant", text, (), media, (), isinstance(part, m.CompactionPart), joins)


def _requested(part: Any, place: str) -> Piece:
    text, media = _content(part)
    if _is_result(part):
        return Piece("tool", text, [(part.tool_call_id, part.tool_name, None)], media)
    if isinstance(part, m.SystemPromptPart):
        return Piece("system", text)
    is_record = part.part_kind.endswith(("-delta", "-baseline", "compaction"))
    if is_record or isinstance(part, m.StatePart | m.InstructionCapabilityPart):
        # Later turns depend on it. Its place keeps it from being taken for a repeat.
        return Piece("system", f"[{part.part_kind} {place}] {text}", (), media, pinned=True)
    return Piece("user", text, (), media)


def _content(part: Any) -> tuple[str, Sequence[Media]]:
    """The text and the media that the model gets from a part of any kind."""
    content = part.model_content() if isinstance(part, m.CapabilityPart) else getattr(part, "content", None)
    if isinstance(part, m.BaseToolReturnPart):
        if type(content) is str and part.outcome == "success":
            return content, ()
        content = [part.model_response_str(), *part.files]
    elif isinstance(part, m.BaseToolCallPart):
        content = [part.tool_name, part.args_as_json_str()]
    elif part.part_kind in ("retry-feedback", "retry-prompt"):
        content = part.model_response()
    elif isinstance(part, m.SpeechPart):
        content = [part.transcript, part.audio]
    elif isinstance(part, m.CompactionPart):
        content = [part.content, part.encrypted_content]
    if type(content) is str:
        return content, ()
    texts, media = [], []
    for item in content if isinstance(content, list | tuple) else [content]:
        if isinstance(item, str | m.TextContent):
            texts.append(item if isinstance(item, str) else item.content)
        elif isinstance(item, m.BinaryContent):
            media.append(Media(item.media_type, item.data))
        elif m.is_multi_modal_content(item):
            mime = _MIMES.get(item.kind) or item.media_type
            media.append(Media(mime, url=getattr(item, "url", None) or getattr(item, "file_id", "")))
    return "\n".join(texts), media


# Asking a URL for its type raises when its name does not say.
_MIMES = {
    "image-url": "image/png",
    "audio-url": "audio/wav",
    "video-url": "video/mp4",
    "document-url": "application/pdf",
}


def _rebuilt(fitted: Fitted, given: Sequence[m.ModelMessage], marks: bool) -> list[m.ModelMessage]:
    ttl: Any = fitted.context.spec.cache_ttl or "5m"
    sent: list[tuple[m.ModelMessage | None, Any]] = []
    for at, step in enumerate(fitted.steps):
        if isinstance(step, Kept):
            message = given[step.message]
            part = _parts(message)[step.part]
            if step.change is None or step.change.keeps_reasoning:  # reasoning is a part of its own
                sent.append((message, _changed(part, step.change) if step.change else part))
        elif isinstance(step, GeneratedTurn):
            # The `cache` setting marks only the end, which a later request does not repeat once this turn changes.
            marked = marks and at - 1 in fitted.marks[:1] and at > 0
            sent.append((None, m.UserPromptPart([m.CachePoint(ttl=ttl), step.text] if marked else step.text)))
        else:
            sent.append((None, m.ToolReturnPart(step.name, NO_RESULT, step.id, outcome="interrupted")))

    messages: list[m.ModelMessage] = []
    for _, group in groupby(fitted.alternating(sent, _said, _say), lambda each: id(each[0])):
        (holder, *_), parts = zip(*group, strict=True)
        if holder is None:
            messages.append(m.ModelRequest(list(parts)))
        else:
            is_whole = set(map(id, parts)) == set(map(id, holder.parts))
            messages.append(holder if is_whole else replace(holder, parts=list(parts)))
    return messages


def _said(sent: tuple[m.ModelMessage | None, Any]) -> str | Sequence[Any] | None:
    return sent[1].content if isinstance(sent[1], m.UserPromptPart) else None


def _say(parts: list[Any]) -> tuple[m.ModelMessage | None, Any]:
    return None, m.UserPromptPart(parts[0] if len(parts) == 1 else parts)


def _changed(part: Any, change: Change) -> Any:
    fields: Wire = {"tool_call_id": change.ids[0]} if change.ids and change.ids[0] != part.tool_call_id else {}
    if change.result is not None:
        files = getattr(part, "files", ()) if change.keeps_media else ()
        fields["content"] = [change.result, *files] if files else change.result
    if change.arguments:
        fields["args"] = change.arguments[0] if isinstance(part.args, str) else parsed(change.arguments[0])
    if fields:
        part = copy.copy(part)
        vars(part).update(fields)
    return mended(part)
