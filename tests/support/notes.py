"""Reads the blocks that stand for shed history, and makes the filler that pushes things into them."""

import re

from .samples import assistant, prose, sent, tool_round, user


def block(context, tag):
    """The text between a pair of our tags, or no text if the request has none."""
    found = re.search(rf"^<({tag}[^>\n]*)>\n(.*?)\n</\1>$", sent(context), re.DOTALL | re.MULTILINE)
    return found[2] if found else ""


def entries(text):
    """The entries of a block, each with its indented lines."""
    return re.split(r"\n(?=\S)", text)


def entry_with(text, words):
    """The one entry that holds these words."""
    (entry,) = [entry for entry in entries(text) if words in entry]
    return entry


def reads(count, start=0):
    """Routine reads of source files, some with a remark that says nothing."""
    history = []
    for number in range(start, start + count):
        code = "\n".join(f"value_{number}_{line} = lookup(table_{line}, {number})" for line in range(14))
        call, result = tool_round(number, code, "shell", {"command": f"cat src/module_{number}.py"})
        if number % 3 == 0:
            call["content"] = f"Let me look at module {number} next."
        history += [call, result]
    return history


def small_talk(count, start=0, asks=("What is a good word for {}?", "Write a short poem about {}.")):
    """Passing questions and requests, with their answers."""
    history = []
    for number in range(start, start + count):
        subject = " ".join(prose(3, number).rstrip(".").split()[2:])
        history += [user(asks[number % len(asks)].format(subject)), assistant(prose(40, number))]
    return history


def shop_talk(count, start=0):
    """Questions that each stand alone, with general answers."""
    asks = ["How do I clean {}?", "Is {} hard to store?", "Would {} suit a beginner?", "Why is {} so popular?"]
    history = []
    for number in range(start, start + count):
        thing = " ".join(prose(2, number).rstrip(".").split()[2:])
        history += [user(asks[number % len(asks)].format(f"a {thing}")), assistant(prose(45, number).split(": ")[1])]
    return history
