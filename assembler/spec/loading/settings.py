"""The top-level keys of a spec: the model, the limits that follow from it, and the log."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

from assembler.providers.registry import thinking_budget
from assembler.providers.request import reasons
from assembler.spec.loading.amounts import PLAUSIBLE_ALLOWANCE, SizeReader
from assembler.spec.loading.api_settings import read_cache_lifetime, read_request
from assembler.spec.loading.nodes import Node
from assembler.spec.loading.slips import check_name, check_path
from assembler.spec.loading.snapshot import absolute
from assembler.spec.problems import WARNINGS, Problems, suggest
from assembler.tokens import Model, Tokenizer, default_margin, find_model, model_names, tokenizer_names
from assembler.tokens.models import served_on
from assembler.values.spec import Spec
from assembler.values.text import nearest

DEFAULT_THRESHOLD = Fraction(80, 100)
DEFAULT_RESERVE_SHARE = Fraction(1, 8)
MAX_DEFAULT_RESERVE = 8192
# Reasoning counts as output, and a model that runs out while it reasons returns nothing. OpenAI advises this much.
REASONING_RESERVE = 25_000
REASONING_RESERVE_SHARE = Fraction(1, 4)
# This stands in after an error, so that the rest can be checked without false alarms.
UNKNOWN_WINDOW = 10**9


def read_settings(root: Node, problems: Problems, *, default_name: str, own_tokenizer: Tokenizer | None) -> Spec:
    """A spec with no content yet. `own_tokenizer` is one that the caller gave as a function."""
    model = _read_model(root, problems)
    api = root.get("api", default=model.api)
    model = served_on(model, api)
    tokenizer = own_tokenizer or _read_tokenizer(root, model, problems)
    window = _read_window(root, model, problems)
    request = read_request(root, api, problems)
    reserve = _read_reserve(root, model, problems, window=window, request=request)
    margin_share = Fraction(str(default_margin(model, tokenizer)))
    limit = _read_limit(root, model, problems, window=window, reserve=reserve, margin_share=margin_share)
    trigger = _read_trigger(root, window, problems)
    _check_ignored_codes(root, problems)
    log = _read_log_path(root, problems)
    return Spec(
        name=root.get("name", default=default_name),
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
        cache_ttl=read_cache_lifetime(root, api, model, problems),
        request=request,
        log=log,
        log_content=root.get("log", "content", default=False),
    )


def _read_model(root: Node, problems: Problems) -> Model:
    if check_name(root.find("model"), problems):
        return find_model(root.get("model", default=""))
    return find_model("")


def _read_tokenizer(root: Node, model: Model, problems: Problems) -> str:
    node = root.find("tokenizer")
    if node is None or not check_path(node, problems):
        return model.tokenizer
    name: str = node.value
    library, _, vocabulary = name.partition(":")
    if library == "hf" and vocabulary.startswith(("./", "../")):
        return f"hf:{absolute(node.source.folder, vocabulary)}"
    if name in tokenizer_names() or (library in ("tiktoken", "hf") and vocabulary):
        return name
    fix = suggest(name, (*tokenizer_names(), "tiktoken:<encoding>", "hf:<repo or path>"))
    problems.add("unknown-tokenizer", node.location, message=f"There is no tokenizer called `{name}`.", fix=fix)
    return model.tokenizer


def _read_window(root: Node, model: Model, problems: Problems) -> int:
    sizes = SizeReader(whole=0, problems=problems)
    window = sizes.read(root.find("window"), min_tokens=1, plausible=_plausible_window(model))
    if model.name and not model.family:
        _report_unknown_model(root, model, problems)
    elif model.family and not window and not model.window:
        message = f"The window of `{model.name}` is not known."
        problems.add("unknown-model", root.closest("model").location, message=message, fix="Give its `window`.")
    if model.known and window and model.window and window > model.window:
        message = f"The window of {model.name} is {model.window:,} tokens, not {window:,}."
        fix = f"Lower `window` to {model.window} or less, or leave it out."
        problems.add("window-too-large", root.closest("window").location, message=message, fix=fix)
    return window or model.window or UNKNOWN_WINDOW


def _plausible_window(model: Model) -> int:
    """A window under this has probably lost its `k`: it is tiny, or the model takes that many thousand tokens."""
    thousands = (model.window or 0) // 1000
    return min(max(thousands, 256) + 1, 1000)


def _report_unknown_model(root: Node, model: Model, problems: Problems) -> None:
    """With a `window`, an unknown model is the user's own, and is only questioned when it looks like a typo."""
    location = root.closest("model").location
    message = f"The model `{model.name}` is not known."
    match = nearest(model.name, model_names(), 0.8)
    opening = "For a model of your own,"
    if match:
        opening = f"Did you mean `{match}`? If not,"
    if not root.find("window"):
        fix = f"{opening} give its `window`, such as `window: 32k`."
        problems.add("unknown-model", location, message=message, fix=fix)
    elif match:
        fix = f"{opening} its tokens are counted as an estimate."
        problems.add("unfamiliar-model", location, message=message, fix=fix)


def default_reserve(model: Model, *, window: int, budget: int, is_reasoning: bool) -> int:
    """The reserve of a spec that sets none. `budget` is the thinking budget, or zero if there is none."""
    if is_reasoning and not budget:
        reply = min(int(window * REASONING_RESERVE_SHARE), REASONING_RESERVE)
    else:
        reply = min(int(window * DEFAULT_RESERVE_SHARE), MAX_DEFAULT_RESERVE)
    return min(budget + max(1, reply), model.output_limit or UNKNOWN_WINDOW)


def _read_reserve(root: Node, model: Model, problems: Problems, *, window: int, request: dict[str, Any]) -> int:
    node = root.find("reserve_output")
    thinking = thinking_budget(request)
    max_output = model.output_limit or UNKNOWN_WINDOW
    reserve = SizeReader(window, problems).read(node, min_tokens=1, plausible=PLAUSIBLE_ALLOWANCE)
    if reserve is None:
        is_reasoning = reasons(model, request)
        reserve = default_reserve(model, window=window, budget=thinking, is_reasoning=is_reasoning)
        if is_reasoning and not thinking and reserve < min(REASONING_RESERVE, max_output):
            message = f"{model.name} may spend all {reserve:,} reserved tokens on reasoning, and return nothing."
            fix = f"Raise `window` to {REASONING_RESERVE / REASONING_RESERVE_SHARE}, or set `reserve_output` yourself."
            problems.add("small-reserve", root.closest("window").location, message=message, fix=fix)

    location = (node or root.closest("request")).location
    if reserve <= thinking:
        message = f"The output reserve of {reserve:,} tokens does not exceed the thinking budget of {thinking:,}."
        fix = "Thinking counts as output: raise the reserve or lower the budget."
        problems.add("bad-reserve", location, message=message, fix=fix)
    elif max_output < reserve < window:
        message = f"{model.name} writes at most {max_output:,} tokens, and refuses an output limit of {reserve:,}."
        fix = f"Lower `reserve_output` to {max_output} or less."
        problems.add("bad-reserve", location, message=message, fix=fix)
    return reserve


def input_room(model: Model, *, window: int, reserve: int) -> int:
    """The tokens that are left for input, before the margin."""
    return min(window - reserve, model.input_limit or window)


def _read_limit(
    root: Node, model: Model, problems: Problems, *, window: int, reserve: int, margin_share: Fraction
) -> int:
    """The hard limit on input: the window, less the reserve and the margin. `margin_share` is the default margin."""
    room = input_room(model, window=window, reserve=reserve)
    cause = f"A reserve of {reserve:,}"
    if room <= 0:
        limit = 0
        culprit = root.find("reserve_output")
    else:
        culprit = root.find("margin")
        margin = SizeReader(room, problems).read(culprit, plausible=PLAUSIBLE_ALLOWANCE)
        if margin is None:
            limit = int(room * (1 - margin_share))
        else:
            limit = room - margin
            cause = f"A margin of {margin:,}"

    if limit <= 0:
        location = (culprit or root.closest("window")).location
        message = f"{cause} tokens leaves no room for input in a window of {window:,}."
        problems.add("no-room", location, message=message, fix="Lower it, or raise `window`.")
    return limit


def _read_trigger(root: Node, window: int, problems: Problems) -> int:
    threshold = root.find("threshold")
    if threshold and threshold.value in (1, "1"):
        threshold.bare = "100%"  # A threshold is a share, so 1 is the whole window and not one token.
    trigger = SizeReader(window, problems).read(threshold, min_tokens=1)
    if trigger is None:
        return int(window * DEFAULT_THRESHOLD)
    return trigger


def _check_ignored_codes(root: Node, problems: Problems) -> None:
    for code in root.children("ignore"):
        if code.value not in WARNINGS:
            message = f"`{code.value}` is not the code of a warning, and only warnings can be ignored."
            problems.add("bad-value", code.location, message=message, fix=suggest(code.value, sorted(WARNINGS)))


def _read_log_path(root: Node, problems: Problems) -> str | None:
    node = root.find("log", "path") or root.find("log")
    if node is None or not isinstance(node.value, str):
        return None
    check_path(node, problems)
    return absolute(node.source.folder, node.value)
