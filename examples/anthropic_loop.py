"""A tool loop on Anthropic's SDK: python examples/anthropic_loop.py "How is history folded?" """

import sys

from anthropic import Anthropic
from reading import SPEC, TOOLS, run_tool, summary_request

from assembler import Assembler

client = Anthropic()


def summarize(previous, messages, max_tokens):
    request = summary_request(previous, messages)
    return client.messages.create(model="claude-haiku-4-5", max_tokens=max_tokens, messages=request).content[0].text


def answer(question):
    assembler = Assembler(SPEC, summarize=summarize)  # it remembers the summaries from turn to turn
    history, previous = [], None  # the history stays whole, and only each request is cut
    while True:
        context = assembler.assemble({"question": question, "tools": TOOLS, "messages": history})
        reply = client.messages.create(**context.request)
        print(context.check_usage(reply.usage, previous), file=sys.stderr)

        calls = [block for block in reply.content if block.type == "tool_use"]
        if not calls:
            return "".join(block.text for block in reply.content if block.type == "text")
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": run_tool(context, call.name, call.input)}
            for call in calls
        ]
        history += [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}]
        previous = context


if __name__ == "__main__":
    print(answer(sys.argv[1]))
