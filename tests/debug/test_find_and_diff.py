import pytest

from assembler import InputError, assemble
from assembler.debug.cache.diff import diff
from assembler.debug.cache.prompts import read_record, read_request
from tests.support import runs
from tests.support.samples import HISTORY, MODELS, prose, spec, tool_round, user

each_api = pytest.mark.parametrize("api", MODELS)


def fitted(api, steps=2, **inputs):
    given = {"system": prose(2500), "task": runs.TASK, "tools": runs.TOOLS, "messages": runs.synthetic(api, steps)}
    return assemble(spec(9000, model=MODELS[api], api=api, tools={"input": "tools"}), given | inputs)


@each_api
@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ({}, {}, "identical"),
        ({}, {"steps": 3}, "extended"),
        ({}, {"steps": 30}, "history-step"),
        ({}, {"steps": 30, "task": "Something else."}, "message"),
        ({"system": "It is 2027-01-02 10:41 now."}, {"system": "It is 2027-01-02 10:42 now."}, "timestamp"),
        ({"system": "Trace 9f86d081884c7d659a2f"}, {"system": "Trace 60303ae22b998861bce3"}, "id"),
        ({}, {"tools": runs.TOOLS[1:]}, "tool-list"),
        ({"retrieved": ["One passage."]}, {"retrieved": ["Another passage."]}, "documents"),
    ],
)
def test_diff_names_the_cause(api, before, after, cause):
    found = fitted(api, **after).diff(fitted(api, **before))
    assert found.cause == cause
    assert (found.lost == 0) == (cause in ("identical", "extended"))


def test_diff_gives_the_bytes_around_the_break():
    found = fitted("anthropic", system="Née at 10:42 today.").diff(fitted("anthropic", system="Née at 10:41 today."))
    assert (found.path, found.offset) == ("system[0]", len("Née at 10:4".encode()))
    assert (found.common, found.before, found.after) == ("Née at 10:4", "1 today.", "2 today.")


def test_diff_takes_a_request_that_we_did_not_make():
    context = fitted("openai-chat")
    foreign = context.request | {"tools": context.request["tools"][::-1]}
    assert context.diff(foreign).cause == "tool-order"
    with pytest.raises(InputError, match="not a request"):
        context.diff(user("Hello."))


def said(api, *texts):
    messages = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]
    return runs.convert(messages, api)


def cause_between_bodies(before, after, api):
    earlier = read_request({"model": MODELS[api], HISTORY[api]: before})
    later = read_request({"model": MODELS[api], HISTORY[api]: after})
    assert earlier.api == api
    return diff(earlier, later).cause


@each_api
@pytest.mark.parametrize("reply", ["Your cheque [has cleared].", "It was left out to save space.", "<document> it is."])
def test_words_that_look_like_ours_are_only_words(api, reply):
    before = said(api, "Any news?", "Not yet.", "Thanks.")
    after = said(api, "Any news?", reply, "Thanks.")
    assert cause_between_bodies(before, after, api) == "message"

    earlier = fitted(api, messages=before)
    later = fitted(api, messages=after)
    assert later.diff(earlier).cause == "message"
    assert later.diff(earlier.request).cause == "message"


@each_api
def test_a_step_in_bare_bodies_is_told_by_its_structure(api):
    whole = [user("Go."), *tool_round(0, prose(300)), *tool_round(1, "Done.")]
    cleared = [user("Go."), *tool_round(0, "(weg)"), *tool_round(1, "Done.")]
    assert cause_between_bodies(runs.convert(whole, api), runs.convert(cleared, api), api) == "history-step"

    chat = said(api, *(f"Message {number}." for number in range(9)))
    assert cause_between_bodies(chat, [*said(api, "Bisher: nichts."), *chat[5:]], api) == "history-step"
    assert cause_between_bodies(chat, chat[4:], api) == "history-trimmed"
    assert cause_between_bodies(chat, [*said(api, "Reworded."), *chat[1:]], api) == "message"


@each_api
@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ({}, {"steps": 30}, "history-step"),
        ({}, {"steps": 30, "task": "Something else."}, "message"),
        ({"retrieved": ["One passage."]}, {"retrieved": ["Another passage."]}, "documents"),
    ],
)
def test_log_records_know_what_the_library_wrote(api, before, after, cause):
    earlier = read_record(fitted(api, **before).to_dict(content=True))
    later = read_record(fitted(api, **after).to_dict(content=True))
    assert diff(earlier, later).cause == cause
