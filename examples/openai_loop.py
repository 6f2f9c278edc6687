"""A tool loop on OpenAI's SDK: python examples/openai_loop.py "How is history folded?" """

import json
import sys

from openai import OpenAI
from reading import SPEC, TOOLS, run_tool, summary_request

from assembler import Assembler, compile_spec

client = OpenAI()
spec = compile_spec(SPEC, model="gpt-5.4")


def summarize(previous, messages, max_tokens):
    request = summary_request(previous, messages)
    reply = client.chat.completions.create(model="gpt-5.4-mini", max_completion_tokens=max_tokens, messages=request)
    return reply.choices[0].message.content


def answer(question):
    assembler = Assembler(spec, summarize=summarize)  # it remembers the summaries from turn to turn
    history, previous = [], None  # the history stays whole, and only each request is cut
    while True:
        context = assembler.assemble({"question": question, "tools": TOOLS, "messages": history})
        reply = client.chat.completions.create(**context.request)
        print(context.check_usage(reply.usage, previous), file=sys.stderr)

        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        history.append(message)
        for call in message.tool_calls:
            result = run_tool(context, call.function.name, json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})
        previous = context


if __name__ == "__main__":
    print(answer(sys.argv[1]))
