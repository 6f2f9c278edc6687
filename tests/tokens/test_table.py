"""The model table agrees with the makers' SDKs, and the estimate for a model outside it is safe."""

import pytest

from assembler import assemble
from assembler.tokens.counters import counter_for
from assembler.tokens.estimates import MARGINS
from scripts import check_models
from tests.support.rules import violations
from tests.support.samples import user
from tests.support.server import Server


def test_apis_and_retirements_are_those_of_the_installed_sdks():
    assert {"o1-mini", "claude-opus-4-5"} <= check_models.sdk_retirements().keys()
    assert list(check_models.against_sdks()) == []


@pytest.mark.parametrize("model", ["gpt-6.2-cyber", "gpt-6.3-astra-law", "gpt-daybreak-red-latest"])
def test_a_model_that_chat_does_not_serve_goes_to_responses(model):
    given = {"version": 1, "model": model, "window": 100_000, "tiers": {"history": {"input": "m"}}}
    with Server(strict=True) as server:
        server.send("openai-responses", assemble(given, {"m": [user("Hello.")]}).request)

    assert violations("openai-chat", {"model": model, "messages": [user("Hello.")]})


@pytest.mark.parametrize(
    "text",
    ["明日の会議は午後三時に始まります。", "내일 회의는 오후 세 시에 시작합니다.", "Η συνάντηση αρχίζει στις τρεις."],
)
def test_the_margin_covers_a_tokenizer_with_few_words_of_a_script(text):
    assert counter_for("estimate")(text * 20) >= counter_for("cl100k_base")(text * 20) * (1 - MARGINS["estimate"])
