"""Gemini generateContent, which takes each key in camelCase or snake_case."""

import re
from itertools import groupby

from .common import Disputed, camel, keys, tool_names, version, words

KEYS = words(
    "model contents systemInstruction tools toolConfig generationConfig safetySettings cachedContent labels "
    "serviceTier store"
)
DATA = words(
    "text inlineData fileData functionCall functionResponse executableCode codeExecutionResult toolCall toolResponse"
)
PART_KEYS = DATA | words("thought thoughtSignature videoMetadata mediaResolution partMetadata")
FUNCTION_KEYS = words("name description parameters parametersJsonSchema response responseJsonSchema behavior")
NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}")


def generate_content(body, headers):
    body = _fields(body)
    yield from keys("body", body, KEYS, "contents")
    yield from _tools(_listed(body.get("tools")))
    if "cachedContent" in body and body.keys() & words("systemInstruction tools toolConfig"):
        yield "cachedContent: exclusive with systemInstruction, tools and toolConfig"
    if "systemInstruction" in body:
        yield from _content("systemInstruction", body["systemInstruction"])
    contents = _listed(body["contents"])
    if not contents:
        yield "contents: at least one is required"
    for i, content in enumerate(contents):
        yield from _content(f"contents.{i}", content)
        if content.get("role") not in ("user", "model", "function", None):  # the last two are undocumented
            yield f"contents.{i}.role: must be user or model"
    turns = [("model" if content.get("role") == "model" else "user", _parts(content)) for content in contents]
    merged = [(role, [part for _, parts in run for part in parts]) for role, run in groupby(turns, lambda t: t[0])]
    # Neighbours of one role have been taken as one turn, so a fault that merging mends is disputed.
    mended = all(isinstance(violation, Disputed) for violation in _order(merged))
    yield from map(Disputed, _order(turns)) if mended else _order(turns)
    model = body.get("model", "")
    if version(model) >= (3, 0):
        yield from _signatures(turns)
    if turns and turns[-1][0] == "model" and version(model) >= ((3, 5) if "flash-lite" in model else (3, 6)):
        yield "contents: this model does not accept a trailing model turn"


def _fields(value):
    return {camel(key): field for key, field in value.items() if field is not None}


def _listed(value):
    return [value] if isinstance(value, dict) else value or []


def _parts(content):
    return [_fields(part) for part in _listed(content.get("parts"))]


def _tools(tools):
    functions = [_fields(function) for tool in tools for function in _listed(_fields(tool).get("functionDeclarations"))]
    yield from tool_names([function["name"] for function in functions], NAME)
    if len(functions) > 512:
        yield "tools: at most 512 function declarations"
    for function in functions:
        yield from keys(f"tools.{function['name']}", function, FUNCTION_KEYS)
        if "parameters" in function and "parametersJsonSchema" in function:
            yield f"tools.{function['name']}: parameters and parametersJsonSchema are exclusive"


def _content(path, content):
    yield from keys(path, content, {"role", "parts"})
    if not content.get("parts"):
        yield f"{path}.parts: must not be empty"
    for j, part in enumerate(_parts(content)):
        here = f"{path}.parts.{j}"
        yield from keys(here, part, PART_KEYS)
        if len(part.keys() & DATA) not in ((0, 1) if "thoughtSignature" in part else (1,)):
            yield f"{here}: must hold exactly one kind of data"
        if part.get("text") == "" and "thoughtSignature" not in part:
            yield Disputed(f"{here}.text: must not be empty")
        if not re.fullmatch(r"[\w+/-]*=*", part.get("thoughtSignature", "")):
            yield f"{here}.thoughtSignature: must be base64"
        if "functionCall" in part:
            yield from keys(f"{here}.functionCall", part["functionCall"], {"id", "name", "args"}, "name")
        if "functionResponse" in part:
            response = _fields(part["functionResponse"])
            yield from keys(f"{here}.functionResponse", response, {"id", "name", "response", "parts"}, "name")
            if not isinstance(response.get("response"), dict):
                yield f"{here}.functionResponse.response: must be an object"


def _order(turns):
    calls, before = [], "model"
    for i, (role, parts) in enumerate(turns):
        responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
        if len(responses) != len(calls):
            yield f"contents.{i}: {len(responses)} function responses follow {len(calls)} function calls"
        elif sorted(r["name"] for r in responses) != sorted(call["name"] for call in calls):
            yield Disputed(f"contents.{i}: the function responses do not name the calls")  # risks an empty reply
        calls = [part["functionCall"] for part in parts if "functionCall" in part]
        if calls and (role != "model" or before == "model"):
            yield f"contents.{i}: a function call turn must be the model's, and follow a user or response turn"
        before = role
    if calls:
        yield f"contents: no function responses follow the last {len(calls)} function calls"


def _signatures(turns):
    """In the current turn, which starts at the latest ordinary user content, each step's first call is signed."""
    asked = [i for i, (role, parts) in enumerate(turns) if role != "model" and any(map(_ordinary, parts))]
    for i in range(max(asked, default=0), len(turns)):
        first = next((part for part in turns[i][1] if "functionCall" in part), None)
        if first and not first.get("thoughtSignature"):
            yield f"contents.{i}: the first function call is missing its thought signature"


def _ordinary(part):
    return "functionResponse" not in part
