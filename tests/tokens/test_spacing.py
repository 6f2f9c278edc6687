import pytest

from assembler.tokens import counter_for, default_margin, find_model

ROWS = {
    "padded blank lines": "Offer {}\n  \n  \n\t\n",
    "the same from Windows": "Offer {}\r\n  \r\n\t\t\r\n \r\n",
    "non-breaking spaces": "Offer {}\n\xa0\n\xa0\n\xa0\n",
    "spaces among tabs": "{} \t \t \t open\n",
    "a light table": "│ job {:<9} │ done     │\n├───────────────┼──────────┤\n",
    "a heavy table": "┃ job {:<9} ┃ done     ┃\n┣━━━━━━━━━━━━━━━╋━━━━━━━━━━┫\n",
    "a double table": "║ job {:<9} ║ done     ║\n╠═══════════════╬══════════╣\n",
    "a tree": "│   ├── part{}.py\n",
    "a progress bar": "{}% ████████▌░░░░░░░░\n",
}


@pytest.mark.parametrize("name", ["claude-sonnet-4-5", "claude-opus-4-8"])
@pytest.mark.parametrize("kind", ROWS)
def test_the_margin_covers_text_that_is_mostly_layout(name, kind):
    pytest.importorskip("ctok")
    model = find_model(name)
    text = "".join(ROWS[kind].format(number) for number in range(50))
    ratio = counter_for(model.tokenizer)(text) / counter_for("ctok", model)(text)
    assert 1 - default_margin(model, model.tokenizer) <= ratio < 1.4
