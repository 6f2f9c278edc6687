"""The top-level keys of a spec: the model, the limits that follow from it, the cache, the log and the request."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from assembler.spec.loading.files import absolute
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.sizes import PLAUSIBLE_ALLOWANCE, Sizes
from assembler.spec.loading.traps import check_name, check_path
from assembler.spec.problems import WARNINGS, Problems, suggest
from assembler.tokens import Model, Tokenizer, default_margin, find_model, model_names, tokenizer_names
from assembler.values.spec import Spec
from assembler.values.text import nearest

THRESHOLD = Fraction(80, 100)
RESERVE_SHARE, RESERVE_MOST = Fraction(1, 8), 8192
UNKNOWN_WINDOW = 10**9  # stands in after an error, so that the rest can be checked without false alarms

_LIFETIMES = {"anthropic": ("5m", "1h"), "openai-chat": ("30m",), "openai-responses": ("30m", "12h"), "gemini": ()}
_OWNED = {
    "model": "Set the top-level `model`.",
    **dict.fromkeys(("messages", "input", "contents"), "Pass the conversation through `tiers.history.input`."),
    **dict.fromkeys(("system", "instructions", "system_instruction", "systemInstruction"), "Use `tiers.system`."),
    **dict.fromkeys(("tools", "functions"), "Use the top-level `tools`."),
    **dict.fromkeys(
        ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens"), "Set `reserve_output`."
    ),
}


def read_settings(root: Node, name: str, function: Tokenizer | None, problems: Problems) -> Spec:
    """A spec with no content yet. `function` is a tokenizer that the caller gave as a callable."""
    model = find_model("")
    if check_name(root.find("model"), problems):
        model = find_model(root.get("model", default=""))
    api = root.get("api", default=model.api)
    tokenizer = function or _tokenizer(root, model, problems)
    window = _window(root, model, problems)
    request = _request(root, api, problems)
    reserve = _reserve(root, model, window, request, problems)
    room = max(0, min(window - reserve, model.input_limit or window))
    margin = Sizes(room, problems)(root.find("margin"), plausible=PLAUSIBLE_ALLOWANCE) if room else 0
    limit = int(room * (1 - Fraction(str(default_margin(model, tokenizer))))) if margin is None else room - margin
    if limit <= 0:
        at = root.find("margin" if room else "reserve_output") or root.closest("window")
        taken = f"A margin of {margin:,}" if room and margin else f"A reserve of {reserve:,}"
        message = f"{taken} tokens leaves no room for input in a window of {window:,}."
        problems.add("no-room", at.location, message, "Lower it, or raise `window`.")
    threshold = root.find("threshold")
    if threshold and threshold.value in (1, "1"):
        threshold.bare = "100%"
    trigger = Sizes(window, problems)(threshold, least=1) or int(window * THRESHOLD)
    for code in root.children("ignore"):
        if code.value not in WARNINGS:
            message = f"`{code.value}` is not the code of a warning, and only warnings can be ignored."
            problems.add("bad-value", code.location, message, suggest(code.value, sorted(WARNINGS)))
    log = root.find("log", "path") or root.find("log")
    check_path(log, problems)
    return Spec(
        name=root.get("name", default=name),
        model=model,
        api=api,
        tokenizer=tokenizer,
        window=window,
        reserve_output=reserve,
        limit=limit,
        trigger=min(trigger, limit),
        inputs={},
        tiers={},
        cache=root.get("cache") not in (False, "off"),
        cache_ttl=_lifetime(root, api, problems),
        request=request,
        log=absolute(log.source.folder, log.value) if log and isinstance(log.value, str) else None,
        log_content=root.get("log", "content", default=False),
    )


def _tokenizer(root: Node, model: Model, problems: Problems) -> str:
    node = root.find("tokenizer")
    if node is None or not check_path(node, problems):
        return model.tokenizer
    name: str = node.value
    kind, _, source = name.partition(":")
    if kind == "hf" and source.startswith(("./", "../")):
        return f"hf:{absolute(node.source.folder, source)}"
    if name in tokenizer_names() or (kind in ("tiktoken", "hf") and source):
        return name
    fix = suggest(name, (*tokenizer_names(), "tiktoken:<encoding>", "hf:<repo or path>"))
    problems.add("unknown-tokenizer", node.location, f"There is no tokenizer called `{name}`.", fix)
    return model.tokenizer


def _plausible_window(model: Model) -> int:
    """A window under this has probably lost its `k`: it is tiny, or the model takes that many thousand tokens."""
    thousands = (model.window or 0) // 1000
    return min(max(thousands, 256) + 1, 1000)


def _window(root: Node, model: Model, problems: Problems) -> int:
    window = Sizes(0, problems)(root.find("window"), least=1, plausible=_plausible_window(model))
    at = root.closest("model").location
    if model.name and not model.known and (match := nearest(model.name, model_names(), 0.8) or not root.find("window")):
        guess = f"Did you mean `{match}`? If not, " if isinstance(match, str) else "For a model of your own, "
        message = f"The model `{model.name}` is not known."
        if root.find("window"):
            problems.add("unfamiliar-model", at, message, f"{guess}its tokens are counted as an estimate.")
        else:
            problems.add("unknown-model", at, message, f"{guess}give its `window`, such as `window: 32k`.")
    elif model.known and not (window or model.window):
        problems.add("unknown-model", at, f"The window of `{model.name}` is not known.", "Give its `window`.")
    if window and model.window and window > model.window:
        message = f"The window of {model.name} is {model.window:,} tokens, not {window:,}."
        fix = f"Lower `window` to {model.window} or less, or leave it out."
        problems.add("window-too-large", root.closest("window").location, message, fix)
    return window or model.window or UNKNOWN_WINDOW


def _reserve(root: Node, model: Model, window: int, request: dict[str, Any], problems: Problems) -> int:
    thinking = _thinking_budget(request)
    most = model.output_limit or UNKNOWN_WINDOW
    reserve = Sizes(window, problems)(root.find("reserve_output"), least=1, plausible=PLAUSIBLE_ALLOWANCE)
    reserve = reserve or min(thinking + max(1, min(int(window * RESERVE_SHARE), RESERVE_MOST)), most)
    at = (root.find("reserve_output") or root.closest("request")).location
    if reserve <= thinking:
        message = f"The output reserve of {reserve:,} tokens does not exceed the thinking budget of {thinking:,}."
        problems.add("bad-reserve", at, message, "Thinking counts as output: raise the reserve or lower the budget.")
    elif most < reserve < window:
        message = f"{model.name} writes at most {most:,} tokens, and refuses an output limit of {reserve:,}."
        problems.add("bad-reserve", at, message, f"Lower `reserve_output` to {most} or less.")
    return reserve


def _thinking_budget(request: dict[str, Any]) -> int:
    sections = [request.get(key) for key in ("thinking", "thinking_config", "thinkingConfig")]
    keys = "budget_tokens", "thinking_budget", "thinkingBudget"
    budgets = [section.get(key) for section in sections if isinstance(section, dict) for key in keys]
    return max([0, *(budget for budget in budgets if isinstance(budget, int))])


def _request(root: Node, api: str, problems: Problems) -> dict[str, Any]:
    """The further arguments. For Gemini they are the keys of `config`, whether or not the spec nests them so."""
    arguments = dict(root.items("request"))
    if api == "gemini" and isinstance(root.get("request", "config"), dict):
        arguments |= arguments.pop("config").value
    for key, node in [*arguments.items(), *root.items("request", "extra_body")]:
        if key in _OWNED:
            message = f"`request` cannot set `{key}`, which is assembled from the rest of the spec."
            problems.add("reserved-request-key", node.heading, message, _OWNED[key])
    return {key: node.data() for key, node in arguments.items() if key not in _OWNED}


def _lifetime(root: Node, api: str, problems: Problems) -> str | None:
    node = root.find("cache", "ttl") or root.find("cache")
    if node is None or not isinstance(node.value, str) or node.value in ("on", "off"):
        return None
    if node.value not in _LIFETIMES[api]:
        fix = f"Use {' or '.join(_LIFETIMES[api])}." if _LIFETIMES[api] else "Leave it out."
        problems.add("bad-value", node.location, f"The {api} API has no cache lifetime of {node.value}.", fix)
    return node.value
