"""The time to put a history into another API's format, beside the converters of litellm and LangChain."""

from functools import partial

from langchain_core.messages import convert_to_openai_messages

from assembler import assemble
from assembler.providers.conversion import convert
from assembler.providers.intake import Foreign, prepare
from assembler.providers.registry import codec_for
from benchmarks import peers, workloads
from benchmarks.timing import figure, fresh, row, table
from tests.support import runs

WINDOW = 32_000


def history_in(form, rounds):
    messages = [{"role": "user", "content": workloads.TASK}, *workloads.history(rounds)]
    if form == "LangChain":
        return peers.as_langchain(messages)
    return runs.convert(messages, form)


def converted(codec, history):
    """The conversion alone, which `assemble` does as it reads a history."""
    wires = []
    waiting = []
    for position, given in enumerate(history):
        read = prepare(codec, given, "a message")
        if isinstance(read, Foreign):
            wires += convert(read.message, codec, waiting=waiting, position=position).wires
            waiting = read.message.calls
        else:
            wires.append(read.wire)
    return wires


def first_call(form, api, rounds):
    spec = workloads.spec(WINDOW, api)
    make = partial(history_in, form, rounds)
    return fresh(lambda messages: assemble(spec, {"messages": messages}), make, times=3)


def main():
    pairs = [
        ("openai-chat", "anthropic", "litellm", peers.lite_for_anthropic),
        ("openai-chat", "gemini", "litellm", peers.lite_for_gemini),
        ("openai-chat", "bedrock", "litellm", peers.lite_for_bedrock),
        ("openai-chat", "openai-responses", "litellm", peers.lite_for_responses),
        ("anthropic", "openai-chat", "litellm", peers.lite_from_anthropic),
        ("LangChain", "openai-chat", "LangChain", convert_to_openai_messages),
    ]
    headings = ["Conversion alone", "Peer", "Its time", "Times faster", "A first call", "With no conversion"]
    table("Converting a 200k-token history", "From", "To", *headings)
    rounds = workloads.LONG_RUN
    for form, api, peer, converter in pairs:
        make = partial(history_in, form, rounds)
        ours = fresh(partial(converted, codec_for(workloads.spec(WINDOW, api))), make, times=5)
        theirs = fresh(converter, make, times=5)
        calls = [first_call(form, api, rounds), first_call(api, api, rounds)]
        row(form, api, figure(ours), peer, figure(theirs), f"{theirs / ours:.1f}", *map(figure, calls))
    print("\nThe peers convert the whole history again on every turn. We convert only the messages that are new.")
