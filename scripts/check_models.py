"""Lists where the model table disagrees with the SDKs, litellm and genai-prices. It exits with 1 if it does.

Run it in the benchmarks' environment, after upgrading them. It reads the data that they ship, and uses no network.
A window under theirs is not reported, since the table keeps the lower figure where sources differ.
A price is checked against genai-prices, which dates its changes, and against litellm unless that has an earlier price.
"""

import datetime
import inspect
import json
import re
import sys
import tomllib
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, get_args

from anthropic.resources.messages.messages import DEPRECATED_MODELS
from anthropic.types import Model as ClaudeModel
from genai_prices import Usage, calc_price
from genai_prices.data import providers
from openai.types.shared import ResponsesModel, chat_model

from assembler.tokens import models
from assembler.tokens.models import find_model, retirement, table_date

MAKERS = {"anthropic", "openai", "gemini", "google", "deepseek", "dashscope", "moonshot", "mistral", "xai", "x-ai"}
ROUNDING = 1.05  # genai-prices writes 1,048,576 as 1,000,000
REQUEST_SIZES = (1000, 99_000, 101_000, 199_000, 201_000, 271_000, 273_000, 900_000)  # on each side of every price tier


def litellm_table() -> dict[str, Any]:
    file = distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    return dict(json.loads(file.read_text(encoding="utf-8")))


def listed_names(alias: Any) -> set[str]:
    """The names in a type that is made of unions and literals."""
    if isinstance(alias, str):
        return {alias}
    return {name for member in get_args(alias) for name in listed_names(member)}


def sdk_retirements() -> dict[str, datetime.date]:
    """Anthropic's SDK has a mapping, and OpenAI's has a list in a docstring."""
    dates = {}
    for name, day in DEPRECATED_MODELS.items():
        dates[name] = datetime.datetime.strptime(re.sub(r"(?<=\d)[a-z]+", "", day), "%B %d, %Y").date()
    for entry in inspect.getsource(chat_model).split("\n- ")[1:]:
        if day_found := re.search(r"date:\s+([\d-]+)", entry):
            dates |= dict.fromkeys(re.findall(r'"([\w.-]+)"', entry), datetime.date.fromisoformat(day_found[1]))
    return dates


def against_sdks() -> Iterator[str]:
    responses_only = listed_names(ResponsesModel) - listed_names(chat_model.ChatModel)
    for api, names in ("openai-responses", responses_only), ("anthropic", listed_names(ClaudeModel)):
        for name in sorted(names):
            if find_model(name).api != api:
                yield f"{name}: defaults to {find_model(name).api}, and its SDK lists it only for {api}"
    for name, day in sdk_retirements().items():
        if retirement(name) != day:
            yield f"{name}: retires on {retirement(name)}, and its SDK has {day}"


def against_litellm() -> Iterator[str]:
    settled = sdk_retirements()  # A maker's own date outranks litellm's.
    for key, theirs in litellm_table().items():
        model = find_model(key.rpartition("/")[2])
        is_chat = theirs.get("mode") in ("chat", "responses")
        if not (is_chat and model.family and theirs.get("litellm_provider") in MAKERS) or key.startswith("ft:"):
            continue
        ours = model.input_limit or model.window or 0
        if ours > theirs.get("max_input_tokens", ours):
            yield f"{key}: input of {ours:,}, and litellm has {theirs['max_input_tokens']:,}"
        if model.output_limit and model.output_limit > theirs.get("max_output_tokens", model.output_limit):
            yield f"{key}: output of {model.output_limit:,}, and litellm has {theirs['max_output_tokens']:,}"
        retires = theirs.get("deprecation_date")
        if model.known and retires and model.name not in settled and retires != str(retirement(model.name)):
            yield f"{key}: retires on {retirement(model.name)}, and litellm has {retires}"


def against_genai_prices() -> Iterator[str]:
    for provider in providers:
        if provider.id not in MAKERS:
            continue
        for theirs in provider.models:
            window = find_model(theirs.id).window or 0
            if theirs.context_window and window > theirs.context_window * ROUNDING:
                yield f"{theirs.id}: window of {window:,}, and genai-prices has {theirs.context_window:,}"


def price_differences() -> Iterator[str]:
    table = tomllib.loads(Path(models.__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    litellm = litellm_table()
    today = datetime.datetime.combine(table_date(), datetime.time(12), datetime.UTC)
    last_month = today - datetime.timedelta(days=30)
    for name in [name for entry in table["prices"] for name in entry["names"]]:
        model = find_model(name)
        for tokens in [size for size in REQUEST_SIZES if size <= (model.window or 0)]:
            theirs = {
                "genai-prices": genai_price(name, tokens, today),
                "litellm": litellm_price(litellm.get(f"gemini/{name}") or litellm.get(name), tokens),
            }
            if theirs["litellm"] == genai_price(name, tokens, last_month) != theirs["genai-prices"]:
                del theirs["litellm"]
            ours = model.input_price_at(tokens)
            if set(theirs.values()) - {None} != {ours}:
                yield f"{name}: ${ours} a million at {tokens:,} tokens, and they have {theirs}"


def genai_price(name: str, tokens: int, when: datetime.datetime) -> float | None:
    try:
        price = calc_price(Usage(input_tokens=tokens), name, genai_request_timestamp=when)
    except LookupError:
        return None
    return round(float(price.input_price) / tokens * 1e6, 4)


def litellm_price(entry: dict[str, Any] | None, tokens: int) -> float | None:
    if entry is None:
        return None
    price: float = entry["input_cost_per_token"]
    for thousands in range(tokens // 1000):
        price = entry.get(f"input_cost_per_token_above_{thousands}k_tokens", price)
    return round(price * 1e6, 4)


if __name__ == "__main__":
    differences = [*against_sdks(), *against_litellm(), *against_genai_prices(), *price_differences()]
    print("\n".join(differences) or "The table agrees with them all.")
    sys.exit(bool(differences))
