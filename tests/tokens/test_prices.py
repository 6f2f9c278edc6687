import pytest

from assembler.tokens.models import find_model, model_names


@pytest.mark.parametrize(
    ("name", "price"),
    [
        ("claude-sonnet-4-6", 3.0),
        ("claude-haiku-4-5-20251001", 1.0),
        ("openai/gpt-4o-2024-08-06", 2.5),
        ("gpt-4o-2024-05-13", 5.0),
        ("models/gemini-3.5-flash", 1.5),
    ],
)
def test_a_listed_model_has_its_price_under_a_date_or_its_makers_prefix(name, price):
    assert find_model(name).input_price == price


@pytest.mark.parametrize(
    "name",
    [
        "claude-opus-9",
        "gpt-5.4-turbo",
        "gpt-4o-realtime-preview",
        "ft:gpt-4o-mini:shop::abc",
        "eu.anthropic.claude-sonnet-4-6",
        "deepseek-chat",
        "qwen3:8b",
        "my-model",
    ],
)
def test_a_price_is_never_inherited_from_a_family(name):
    assert find_model(name).input_price is None
    assert find_model(name).input_price_at(500_000) is None


def test_a_long_request_pays_the_higher_price_only_where_there_is_one():
    assert find_model("gpt-5.4").input_price_at(272_000) == 2.5
    assert find_model("gpt-5.4").input_price_at(272_001) == 5.0
    assert find_model("claude-sonnet-4-6").input_price_at(900_000) == 3.0


def test_every_suggested_model_has_a_price_unless_the_sources_disagree():
    assert [name for name in model_names() if find_model(name).input_price is None] == ["gemini-2.5-pro"]
