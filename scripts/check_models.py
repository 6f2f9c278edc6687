"""Lists where the model table disagrees with litellm's and genai-prices'. It exits with 1 if it does.

Run it in the benchmarks' environment, after upgrading both. It reads the data that they ship, and uses no network.
A window under theirs is not reported, since the table keeps the lower figure where sources differ.
A price is checked against genai-prices, which dates its changes, and against litellm unless that has an earlier price.
"""

import datetime
import json
import sys
import tomllib
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from genai_prices import Usage, calc_price
from genai_prices.data import providers

from assembler.tokens import models
from assembler.tokens.models import find_model, retirement, table_date

MAKERS = {"anthropic", "openai", "gemini", "google", "deepseek", "dashscope", "moonshot", "mistral", "xai", "x-ai"}
ROUNDING = 1.05  # genai-prices writes 1,048,576 as 1,000,000
REQUEST_SIZES = (1000, 99_000, 101_000, 199_000, 201_000, 271_000, 273_000, 900_000)  # on each side of every price tier


def litellm_table() -> dict[str, Any]:
    file = distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    return dict(json.loads(file.read_text(encoding="utf-8")))


def against_litellm() -> Iterator[str]:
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
        if model.known and retires and retires != str(retirement(model.name)):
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
    differences = [*against_litellm(), *against_genai_prices(), *price_differences()]
    print("\n".join(differences) or "The table agrees with both.")
    sys.exit(bool(differences))
