"""What each provider answers with a 400, written from its documentation and held to recorded requests."""

import base64
import json

from . import anthropic, bedrock, gemini, media, openai
from .common import Disputed, camel

CHECKS = {
    "openai-chat": openai.chat,
    "openai-responses": openai.responses,
    "anthropic": anthropic.messages,
    "gemini": gemini.generate_content,
    "bedrock": bedrock.converse,
}


def violations(api, body, headers=None, *, strict=False):
    """Every reason to refuse this body. Without `headers`, the rules that depend on them are left out.

    `strict` adds the disputed rules, which a careful client keeps although a provider has let them be broken.
    Gemini names its model in the URL, so pass it as the body's `model`, as `wire` does.
    """
    check = CHECKS[api]
    try:
        json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
    except (TypeError, ValueError) as error:
        return [f"body: not JSON in UTF-8: {error}"]
    found = []
    try:
        for violation in check(body, None if headers is None else {k.lower(): v for k, v in headers.items()}):
            if strict or not isinstance(violation, Disputed):
                found.append(violation)
    except (AttributeError, KeyError, TypeError) as error:  # the checks read the body as if it had the right shape
        found.append(f"body: does not match the expected shape: {error!r}")
    return found + list(media.limits(api, body))


def wire(api, request):
    """The body and headers that the official SDK sends for these keyword arguments to its create call."""
    body = dict(request)
    if api == "gemini":
        return _gemini_wire(body)
    headers = {name.lower(): value for name, value in (body.pop("extra_headers", None) or {}).items()}
    if api == "anthropic":
        if refused := sorted(body.keys() & (anthropic.BETA_KEYS | anthropic.RETIRED_KEYS)):
            raise TypeError(f"Messages.create() got an unexpected keyword argument {refused[0]!r}")
        headers.setdefault("anthropic-version", anthropic.VERSION)
    extra = body.pop("extra_body", None) or {}
    return {key: value for key, value in body.items() if key not in ("timeout", "extra_query")} | extra, headers


def _gemini_wire(request):
    config = {camel(key): value for key, value in (request.pop("config", None) or {}).items() if value is not None}
    if refused := sorted(request.keys() - {"model", "contents"}):
        raise TypeError(f"Models.generate_content() got an unexpected keyword argument {refused[0]!r}")
    options = config.pop("httpOptions", {})
    config.pop("automaticFunctionCalling", None)
    body = {key: config.pop(key) for key in sorted(gemini.KEYS & config.keys())}
    if "systemInstruction" in body:
        body["systemInstruction"] = _gemini_content(body["systemInstruction"])
    contents = request["contents"] if isinstance(request["contents"], list) else [request["contents"]]
    body |= {"model": request["model"], "contents": [_gemini_content(c) for c in contents], "generationConfig": config}
    plain = json.dumps(body, default=lambda data: base64.urlsafe_b64encode(data).decode())
    return json.loads(plain), {name.lower(): value for name, value in options.get("headers", {}).items()}


def _gemini_content(content):
    if isinstance(content, str):
        return {"parts": [{"text": content}], "role": "user"}
    parts = [{camel(key): value for key, value in part.items() if value is not None} for part in content["parts"]]
    return content | {"parts": parts}
