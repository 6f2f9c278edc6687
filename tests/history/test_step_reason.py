"""The sentence that names the limit which forced the latest step."""

import re

import pytest

from assembler import assemble, caches
from tests.history.test_media_limits import claude_round, fit, image, pdf, png, replies, says
from tests.support.samples import assistant, chat, loop, prose, spec, tool_round, user


def reason(rules, history, **inputs):
    return assemble(rules, {"messages": history, **inputs}).step_reason


def test_a_history_with_no_step_has_no_reason():
    assert reason(spec(), loop(2)) == ""
    assert reason(spec(), [], task="Go.") == ""


def test_the_trigger_is_named_with_what_it_leaves_for_history():
    context = assemble(spec(threshold="75%"), {"messages": loop(60), "system": prose(500)})
    allowance = re.search(r"passed its ([\d,]+) tokens", context.shed[0].reason)[1]
    assert context.step_reason == (
        f"History passed the {allowance} tokens that are left for it under the trigger of 3,000 tokens (`threshold`)."
    )


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"history": {"budget": 2000}}, "History passed its budget of 2,000 tokens (`tiers.history.budget`)."),
        ({"history": {"budget": 3500}, "threshold": "50%"}, "under the trigger of 2,000 tokens (`threshold`)."),
        ({"history": {"budget": {"min": 2500}}, "threshold": "50%"}, "of 2,500 tokens (`tiers.history.budget.min`)"),
        ({"threshold": "100%", "margin": 100}, "under the hard limit of 3,800 tokens (`window`,"),
        ({"history": {"every": 5}}, "limit of 5 on turns between steps (`tiers.history.every`)."),
        ({"history": {"every": 500}}, "(`threshold`)."),
        (
            {"window": 50_000, "history": {"tool_results": {"budget": 1000}}},
            "Tool results passed their budget of 1,000 tokens (`tiers.history.tool_results.budget`).",
        ),
    ],
)
def test_the_limit_that_binds_is_named_cold_and_warm(keys, words):
    rules = spec(**keys)
    history = loop(60)
    warm = [reason(rules, history[:end]) for end in range(2, len(history) + 1, 2)]
    caches.clear()
    assert reason(rules, history) == warm[-1]
    assert words in warm[-1]


def test_only_the_latest_step_is_explained():
    rules = spec(history={"tool_results": {"budget": 1000}})
    assert reason(rules, loop(12)).startswith("Tool results passed")
    assert reason(rules, [*loop(12), *chat(60), user("Well?")]).endswith("(`threshold`).")


@pytest.mark.parametrize(
    ("keys", "words", "bound"),
    [
        ({"threshold": "75%"}, 2000, "the trigger of 3,000 tokens"),
        ({"history": {"budget": 2000}}, 1300, "its budget of 2,000 tokens"),
        ({"history": {"budget": {"min": 3000}}, "threshold": "75%"}, 2900, "the hard limit of"),
    ],
)
def test_an_allowance_that_was_lowered_says_for_which_limit(keys, words, bound):
    history = [*loop(60), *tool_round(60, "Done."), assistant("Done."), user(prose(words))]
    assert re.match(
        rf"History's allowance was lowered to [\d,]+ tokens, to meet {bound}", reason(spec(**keys), history)
    )


@pytest.mark.parametrize(
    ("media", "rounds", "words"),
    [
        (lambda: image(png(100, 100)), 101, "100 images in a request ("),
        (lambda: image(png(2001, 100)), 21, "20 images in a request if one is over 2,000 pixels"),
        (lambda: image(png(8001, 100)), 1, "8,000 pixels on an image's side"),
        (lambda: image(png(size=4_000_000)), 1, "5,242,880 bytes of base64 in an image"),
        (lambda: image(png(size=3_000_000)), 8, "their share of the provider's limit of 32,000,000 bytes in a request"),
    ],
)
def test_a_limit_on_images_is_named(media, rounds, words):
    block = media()
    history = [user("Look."), *[message for number in range(rounds) for message in claude_round(number, block)]]
    sentence = fit("anthropic", history).step_reason
    assert words in sentence
    assert sentence.endswith("(`model`).")


def test_a_limit_on_pages_is_named():
    history = [says("anthropic", "One.", pdf(51)), replies("anthropic"), says("anthropic", "Two.", pdf(50))]
    assert "100 pages of PDF in a request" in fit("anthropic", history).step_reason


def test_a_floor_of_zero_is_not_blamed():
    rules = spec(history={"budget": {"min": 0}}, threshold="50%")
    sentence = reason(rules, loop(20), system=prose(2000))
    assert sentence.startswith("History passed the 0 tokens that are left for it under the trigger")
