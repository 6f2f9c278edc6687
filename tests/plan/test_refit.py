"""After a "too long" error, `refit` gives a context that the server takes."""

import asyncio
import pickle

import httpx
import pytest

from assembler import Assembler, ContextOverflowError, InputError, assemble
from assembler.providers.too_long import Refusal, read_refusal
from tests.support.samples import prose

RULE = "Never alter a page."
SPEC = {
    "version": 1,
    "model": "gpt-4.1",
    "window": 32000,
    "reserve_output": 1000,
    "tiers": {"system": {"constraints": [RULE]}, "history": {"input": "messages"}},
}
INPUTS = {"messages": [{"role": ("user", "assistant")[n % 2], "content": prose(150, n)} for n in range(61)]}

ERRORS = {
    "anthropic": ("prompt is too long: 213462 tokens > 200000 maximum", (213462, 0, 200000, 0)),
    "anthropic, with output": (
        "input length and `max_tokens` exceed context limit: 188240 + 21333 > 200000",
        (188240, 21333, 0, 200000),
    ),
    "openai": (
        "This model's maximum context length is 8192 tokens. However, your messages resulted in 9000 tokens.",
        (9000, 0, 0, 8192),
    ),
    "openai, with output": (
        "This model's maximum context length is 8192 tokens. However, you requested 9500 tokens "
        "(8500 in the messages, 1000 in the completion).",
        (8500, 1000, 0, 8192),
    ),
    "openai, input limit": (
        "Input tokens exceed the configured limit of 272,000 tokens. Your messages resulted in 300,123 tokens.",
        (300123, 0, 272000, 0),
    ),
    "responses": ("Your input exceeds the context window of this model.", (0, 0, 0, 0)),
    "gemini": (
        "The input token count (1196265) exceeds the maximum number of tokens allowed (1048575).",
        (1196265, 0, 1048575, 0),
    ),
    "vertex": ("the input token count is 106244 but model only supports up to 65536.", (106244, 0, 65536, 0)),
    "bedrock": ("Input is too long for requested model.", (0, 0, 0, 0)),
    "xai": (
        "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
        (537812, 0, 131072, 0),
    ),
    "mistral": (
        "Prompt contains 140000 tokens and 0 draft tokens, too large for model with 131072 maximum context length",
        (140000, 0, 0, 131072),
    ),
    "vllm": (
        "'max_tokens' is too large: 2000. This model's maximum context length is 4096 tokens and your request has "
        "2104 input tokens (2000 > 4096 - 2104).",
        (2104, 2000, 0, 4096),
    ),
    "sglang": (
        "The input (300000 tokens) is longer than the model's context length (262144 tokens).",
        (300000, 0, 0, 262144),
    ),
    "llama.cpp": ("request (4476 tokens) exceeds the available context size (4096 tokens)", (4476, 0, 0, 4096)),
    "lm studio": ("Cannot truncate prompt with n_keep (15028) >= n_ctx (7424)", (15028, 0, 0, 7424)),
    "lm studio, no size": ("Context size has been exceeded.", (0, 0, 0, 0)),
    "kimi on bedrock": ("prompt tokens (30000) exceed model maximum (16000)", (30000, 0, 0, 16000)),
    "copilot": ("prompt token count of 30000 exceeds the limit of 16000", (30000, 0, 16000, 0)),
    "ollama": ("prompt too long; exceeded max context length by 1024 tokens", (0, 0, 0, 0, 1024)),
}


@pytest.mark.parametrize("server", ERRORS)
def test_the_sizes_are_read_from_each_servers_words(server):
    words, sizes = ERRORS[server]

    assert read_refusal(RuntimeError(words)) == Refusal(*sizes)


@pytest.mark.parametrize("words", ["Invalid API key", "Rate limit reached: input token count per minute", "Overloaded"])
def test_any_other_error_is_raised_again(words):
    error = RuntimeError(words)

    with pytest.raises(RuntimeError) as raised:
        assemble(SPEC, INPUTS).refit(error)

    assert raised.value is error


def test_a_server_that_counts_more_than_we_do_takes_the_new_context_and_later_ones():
    first = assemble(SPEC, INPUTS)

    smaller = first.refit(RuntimeError(f"prompt is too long: {2 * first.tokens} tokens > 8000 maximum"))
    later = assemble(SPEC, INPUTS, limit=smaller.limit)

    assert 7000 < 2 * smaller.limit <= 8000
    assert smaller.tokens <= smaller.limit
    assert RULE in smaller.text
    assert smaller.shed
    assert later.request == smaller.request


@pytest.mark.parametrize("ratio", [0.85, 1, 1.2, 1.5])
@pytest.mark.parametrize("window", [3000, 8000])
@pytest.mark.parametrize(
    "words",
    [
        "prompt too long; exceeded max context length by {excess} tokens",
        "prompt token count of {prompt} exceeds the limit of {window}",
    ],
)
def test_one_refit_is_enough_when_the_error_gives_the_limit_or_the_excess(words, window, ratio):
    first = assemble(SPEC, INPUTS)
    prompt = int(first.tokens * ratio)

    smaller = first.refit(RuntimeError(words.format(prompt=prompt, window=window, excess=prompt - window)))

    assert window / 4 < smaller.limit * ratio <= window
    assert ratio > 1.2 or smaller.limit * ratio > window / 2


def test_a_few_refits_reach_a_tiny_window_when_the_error_gives_only_the_excess():
    context = assemble(SPEC, INPUTS)
    for _ in range(3):
        if context.tokens > 600:
            context = context.refit(RuntimeError(f"exceeded max context length by {context.tokens - 600} tokens"))

    assert context.tokens <= 600


def test_an_error_whose_streamed_body_was_never_read_is_raised_again():
    transport = httpx.MockTransport(lambda request: httpx.Response(500, content=iter([b"Overloaded"])))
    with (
        pytest.raises(httpx.HTTPStatusError) as refused,
        httpx.Client(transport=transport) as client,
        client.stream("POST", "http://127.0.0.1/") as response,
    ):
        response.raise_for_status()

    with pytest.raises(httpx.HTTPStatusError):
        assemble(SPEC, INPUTS).refit(refused.value)


def test_a_size_of_only_a_part_of_the_prompt_does_not_raise_the_limit_over_the_window():
    error = RuntimeError("Cannot truncate prompt with n_keep (4200) >= n_ctx (4096)")

    assert assemble(SPEC, INPUTS).refit(error).limit <= 4096 - SPEC["reserve_output"]


def test_all_of_the_excess_comes_from_what_we_send_when_the_server_holds_the_rest():
    first = assemble(SPEC | {"api": "openai-responses"}, INPUTS, request={"previous_response_id": "resp_1"})

    assert first.refit(RuntimeError("prompt is too long: 104000 tokens > 100000 maximum")).limit <= first.tokens - 4000
    with pytest.raises(InputError, match="the server holds"):
        first.refit(RuntimeError("prompt is too long: 150000 tokens > 100000 maximum"))


def test_with_no_size_each_refit_takes_a_step_down():
    error = RuntimeError(ERRORS["bedrock"][0])
    first = assemble(SPEC, INPUTS)
    second = first.refit(error)
    third = asyncio.run(second.refit_async(error))

    assert second.limit == int(0.75 * first.tokens)
    assert third.tokens < second.tokens < first.tokens


def test_protected_content_is_never_cut_to_suit_the_server():
    with pytest.raises(ContextOverflowError):
        assemble(SPEC, INPUTS).refit(RuntimeError("prompt is too long: 9000 tokens > 20 maximum"))


def test_an_output_limit_that_fills_the_servers_window_is_named():
    words = "'max_tokens' is too large: 1000. This model's maximum context length is 512 tokens"

    with pytest.raises(InputError, match="reserve_output"):
        assemble(SPEC, INPUTS).refit(RuntimeError(words))


@pytest.mark.parametrize("limit", [0, "8k", 0.5, True])
def test_a_bad_limit_is_refused(limit):
    with pytest.raises(InputError, match="limit"):
        assemble(SPEC, INPUTS, limit=limit)


def test_a_context_pickles_without_its_summariser():
    context = Assembler(SPEC, summarize=lambda *given: "Nothing yet.").assemble(INPUTS)

    assert pickle.loads(pickle.dumps(context)).request == context.request
