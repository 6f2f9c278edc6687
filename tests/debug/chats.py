"""A chat that is long enough to shed, with two early facts that a question can recall."""

from tests.support.samples import prose, user

KILN = "The kiln fires stoneware white hot."
KILN_QUESTION = "How hot does the kiln fire stoneware?"
FERRY = "The ferry to Inishmore leaves at dawn."
# The work log has no room for the facts, so only recall can bring them back.
SMALL_LOG = {"summary": "120 tokens"}


def long_chat(turns):
    facts = {5: KILN, 15: FERRY}
    messages = []
    for turn in range(turns):
        reply = f"{prose(40, turn)} {facts.get(turn, '')} {prose(40, 1000 + turn)}"
        messages += [user(prose(15, 2000 + turn)), {"role": "assistant", "content": reply}]
    return messages
