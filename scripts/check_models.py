"""Lists where the model table disagrees with litellm's and genai-prices'. It exits with 1 if it does.

Run it in the benchmarks' environment, after upgrading both. It reads the data that they ship, and uses no network.
A window under theirs is not reported, since the table keeps the lower figure where sources differ.
"""

import json
import sys
from collections.abc import Iterator
from importlib.metadata import distribution

from genai_prices.data import providers

from assembler.tokens.models import find_model, retirement

MAKERS = {"anthropic", "openai", "gemini", "google", "deepseek", "dashscope", "moonshot", "mistral", "xai", "x-ai"}
ROUNDING = 1.05  # genai-prices writes 1,048,576 as 1,000,000


def against_litellm() -> Iterator[str]:
    file = distribution("litellm").locate_file("litellm/model_prices_and_context_window_backup.json")
    for key, theirs in json.loads(file.read_text(encoding="utf-8")).items():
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


if __name__ == "__main__":
    differences = [*against_litellm(), *against_genai_prices()]
    print("\n".join(differences) or "The table agrees with both.")
    sys.exit(bool(differences))
