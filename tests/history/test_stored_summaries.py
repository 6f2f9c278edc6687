"""A store that an earlier release filled is still used, wherever the steps now fall.

The code of commit 9eb0f6f wrote `stored_summaries.json`, replaying these histories turn by turn at a window of 4,000.
Each summary lists the messages that it covers. Today's code cannot make that file again, so leave it as it is.
"""

import json
import re
from pathlib import Path

import pytest

from assembler import assemble
from tests.support import runs
from tests.support.samples import chat, loop, spec, user

STORES = json.loads(Path(__file__).with_name("stored_summaries.json").read_bytes())
HISTORIES = {
    "loop": loop(90),
    "agent": runs.synthetic("openai-chat", 60, lines=12, user_every=5),
    "chat": [*chat(90), user("Well?")],
}


def covered_by(summary):
    return {n for first, last in re.findall(r"(\d+)-(\d+)", summary) for n in range(int(first), int(last) + 1)}


@pytest.mark.parametrize("name", HISTORIES)
@pytest.mark.parametrize("window", [3000, 4000, 5000])
@pytest.mark.parametrize("share", [0.75, 1])
def test_the_summariser_gets_only_what_the_longest_stored_summary_lacks(name, window, share):
    turns = list(runs.turns(HISTORIES[name]))
    history = turns[int(len(turns) * share) - 1]
    store, calls = dict(STORES[name]), []

    def summarize(previous, messages, max_tokens):
        calls.append((previous, messages))
        return f"{previous} And more."

    summarize.__module__, summarize.__qualname__ = "app", "summarize"
    context = assemble(spec(window), {"task": "Fix it.", "messages": history}, summarize=summarize, summaries=store)

    shed = {int(record.id[9:-1]) for record in context.shed if record.action == "summarised"}
    usable = [summary for summary in STORES[name].values() if covered_by(summary) <= shed]
    longest = max(usable, key=lambda summary: len(covered_by(summary)))
    assert longest in context.text
    given = [message for _, messages in calls for message in messages]
    assert given == [history[n] for n in sorted(shed - covered_by(longest))]
    assert STORES[name].items() <= store.items()
