"""What stands for shed history once the first task is done, or its state has moved on."""

import pytest

from assembler import assemble
from tests.support.samples import assistant, prose, sent, spec, tool_round, user


def reads(first, last):
    files = {number: "\n".join(prose(10, f"{number}.{line}") for line in range(20)) for number in range(first, last)}
    return [message for number, text in files.items() for message in tool_round(number, text)]


def long_run():
    found = "\n".join([*(prose(10, line) for line in range(20)), "The kiln thermostat is wired to relay nine."])
    return [user("Survey the workshop."), *tool_round(0, found), *reads(1, 80), assistant("Done.")]


QUESTION = user("Which relay is the kiln thermostat on?")


def test_the_first_follow_up_after_a_long_run_gets_recall():
    context = assemble(spec(8000), {"messages": [*long_run(), QUESTION]})
    assert "wired to relay nine" in context.request["messages"][-2]["content"] and not context.over_threshold


@pytest.mark.parametrize("switch", [False, "off", "no"])
def test_recall_may_be_switched_off_as_people_write_it(switch):
    assert "relay nine" not in sent(
        assemble(spec(8000, history={"recall": switch}), {"messages": [*long_run(), QUESTION]})
    )


def test_nothing_is_recalled_around_a_match_that_the_note_already_shows():
    history = [user("Our kiln thermostat is on relay nine."), assistant("Noted.")]
    for number in range(80):
        history += [user(f"{prose(8, number)[:-1]}?"), assistant(prose(60, f"a{number}"))]
    text = sent(assemble(spec(4000), {"messages": [*history, QUESTION]}))
    assert "on relay nine" in text and "<recalled>" not in text


def test_no_part_of_a_replaced_to_do_list_is_shown():
    history = [user("Tidy up.")]
    for version, status in enumerate(["open"] * 5 + ["done"]):
        todos = [
            {"task": f"Mend the {thing} in shed_{version}", "status": status} for thing in ("gate", "roof", "pump")
        ]
        history += tool_round(1000 + version, "Saved.", name="plan", arguments={"todos": todos})
        history += reads(10 * version, 10 * version + 10)
    text = sent(assemble(spec(8000), {"messages": [*history, *reads(100, 130)]}))
    assert "pump in shed_5" in text and '"open"' not in text
