"""A capability for pydantic-ai."""

from __future__ import annotations

import copy
from collections.abc import MutableMapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import groupby
from typing import Any, cast

from pydantic_ai import FunctionToolset, RunContext, Tool, ToolDefinition
from pydantic_ai import messages as m
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import ModelRequestContext, ModelRequestParameters
from pydantic_ai.settings import ModelSettings

from assembler.context import Context
from assembler.integrations.adapter import Adapter, Fitted, Inputs, Offer, OnContext, answer
from assembler.integrations.hosting import Host
from assembler.integrations.pieces import Change, Kept, Media, Piece, mended
from assembler.items import FETCH_TOOL, SEPARATOR, Said
from assembler.providers.dialect import NO_RESULT, Wire, dumps
from assembler.shedding.editing import parsed
from assembler.spec import SpecSource
from assembler.pipeline.summaries import Summarize

__all__ = ["AssemblerCapability"]

Source = tuple[m.ModelMessage, Any]  # a part, and the message that holds it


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
        sources, pieces = _described(request.messages)
        system = SEPARATOR.join([part.content for part in given.instruction_parts or ()])
        as_tool = given.output_mode in ("tool", "auto") and bool(given.output_tools)
        host = Host(shortens=as_tool or not given.output_object, forces_call=as_tool and not given.allow_text_output)
        offer = Offer(pieces, system, _tools(given, as_tool), host)
        fitted = await self._adapter.fit_async(offer, await self._adapter.values_async(ctx))
        self._latest, spec, shortened = fitted.context, fitted.context.spec, fitted.shortened

        settings: Wire = {**(request.model.settings or {}), **(request.model_settings or {})}
        ours: Wire = {"max_tokens": fitted.output_limit(settings.get("max_tokens"))}
        caches = spec.cache and request.model.profile.get("supports_cache") and not any("cache" in k for k in settings)
        if caches:
            ours["cache"] = spec.cache_ttl or True
        parameters = replace(
            given,
            instruction_parts=_instructions(fitted.context.layout.system, system, given.instruction_parts or []),
            function_tools=[_shorter(tool, shortened) for tool in given.function_tools],
            output_tools=[_shorter(tool, shortened) for tool in given.output_tools],
        )
        return replace(
            request,
            messages=_rebuilt(fitted, sources, marks=bool(caches) and spec.api == "anthropic"),
            model_settings=cast(ModelSettings, {**(request.model_settings or {}), **ours}),
            model_request_parameters=parameters,
        )

    async def _answer(self, ctx: RunContext[Any], /, **arguments: Any) -> str:
        context = self._latest
        if context is None:  # the run resumed at this call
            pieces = _described(ctx.messages)[1] if ctx.tool_name == FETCH_TOOL else []
            context = self._adapter.recall(pieces, await self._adapter.values_async(ctx))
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
    """The system text around the agent's own parts, which know whether they may be cached and how they change."""
    before, found, after = system.partition(prompt) if prompt else (system, "", "")
    ours = [[m.InstructionPart(text.strip("\n"))] if text.strip() else [] for text in (before, after)]
    return m.InstructionPart.sorted([*ours[0], *(theirs if found else ()), *ours[1]])


def _described(messages: Sequence[m.ModelMessage]) -> tuple[list[Source], list[Piece]]:
    sources: list[Source] = []
    pieces: list[Piece] = []
    for message in messages:
        parts: Sequence[Any] = message.parts
        pinned, is_reply = bool(message.metadata and message.metadata.get("pin")), message.kind == "response"
        if not is_reply and len(parts) > 1:
            parts = sorted(parts, key=lambda part: not _is_result(part))  # as they are sent
        for at, part in enumerate(parts):
            piece = _replied(part, at > 0) if is_reply else _requested(part, len(pieces))
            pieces.append(piece._replace(pinned=True) if pinned else piece)
            sources.append((message, part))
    return sources, pieces


def _is_result(part: Any) -> bool:
    return isinstance(part, m.ToolReturnPart) or (part.part_kind == "retry-prompt" and part.tool_name is not None)


def _replied(part: Any, joins: bool) -> Piece:
    if isinstance(part, m.ToolCallPart):
        return Piece("assistant", "", [(part.tool_call_id, part.tool_name, part.args or {})], joins=joins)
    if isinstance(part, m.ThinkingPart):
        return Piece("assistant", thoughts=[(part.content, part.signature or "")], joins=joins)
    text, media = _content(part)
    return Piece("assistant", text, (), media, (), isinstance(part, m.CompactionPart), joins)


def _requested(part: Any, place: int) -> Piece:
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


def _rebuilt(fitted: Fitted, sources: list[Source], marks: bool) -> list[m.ModelMessage]:
    ttl: Any = fitted.context.spec.cache_ttl or "5m"
    sent: list[tuple[m.ModelMessage | None, Any]] = []
    for at, step in enumerate(fitted.steps):
        if isinstance(step, Kept):
            message, part = sources[step.place]
            if step.change is None or step.change.keeps_reasoning:  # reasoning is a part of its own
                sent.append((message, _changed(part, step.change) if step.change else part))
        elif isinstance(step, Said):
            # The `cache` setting marks only the end, which a later request does not repeat once this turn changes.
            marked = marks and at - 1 in fitted.marks[:1] and at > 0
            sent.append((None, m.UserPromptPart([m.CachePoint(ttl=ttl), step.text] if marked else step.text)))
        else:
            sent.append((None, m.ToolReturnPart(step.name, NO_RESULT, step.id, outcome="interrupted")))

    messages: list[m.ModelMessage] = []
    for _, group in groupby(sent, lambda each: id(each[0])):
        (holder, *_), parts = zip(*group, strict=True)
        if holder is None:
            messages.append(m.ModelRequest(list(parts)))
        else:
            is_whole = set(map(id, parts)) == set(map(id, holder.parts))
            messages.append(holder if is_whole else replace(holder, parts=list(parts)))
    return messages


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
