"""A sentence that was wrapped over several lines is kept or left whole."""

from assembler.select.sentences import unwrapped_sentences


def test_a_sentence_goes_on_over_a_capital_or_a_number():
    sentence = (
        "The tenant may end this lease by writing, at any time, to the\n"
        "Harbour Office or to any agent named for it by the Northern\n"
        "Ports Authority, on the terms that are set out in Section 12\n"
        "of the schedule.\n"
    )

    assert unwrapped_sentences(sentence) == [sentence]


def test_the_entries_of_a_list_stay_apart():
    entries = [
        "Paint the fence on the north side of the garden before May\n",
        "Order twelve sacks of gravel for the path behind the shed\n",
        "Ask the neighbours whether the hedge may be cut back a bit\n",
    ]

    assert unwrapped_sentences("".join(entries)) == entries
