"""Models that many servers run have a default window, and keep the most portable request."""

import pytest

from assembler import SpecError, compile_spec


def spec_for(model, **keys):
    return compile_spec({"version": 1, "model": model, "tiers": {}, **keys})


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("deepseek/deepseek-v4-pro", 1_000_000),
        ("qwen3-max", 258_048),
        ("moonshotai/Kimi-K2.5", 262_144),
        ("mistral-medium-latest", 256_000),
        ("grok-4.7", 500_000),
        ("us.amazon.nova-pro-v1:0", 300_000),
        ("amazon.nova-micro-v1:0", 128_000),
        ("global.amazon.nova-2-lite-v1:0", 1_000_000),
        ("openai/gpt-oss-120b", 131_072),
    ],
)
def test_a_family_has_a_default_window(model, window):
    spec = spec_for(model)

    assert spec.window == window
    assert not spec.model.known


def test_a_server_may_have_a_larger_window():
    assert spec_for("qwen3-32b", window=131_072).window == 131_072


@pytest.mark.parametrize("model", ["qwen3:8b", "gpt-oss:20b", "Qwen3-8B-Q4_K_M.gguf"])
def test_a_local_build_needs_its_window(model):
    with pytest.raises(SpecError, match="window"):
        spec_for(model)
