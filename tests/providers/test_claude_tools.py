"""What each Claude model takes of tools, through the real SDK."""

import anthropic
import pytest

from assembler import InputError, assemble
from tests.support.samples import spec
from tests.support.server import Server

HELLO = {"role": "user", "content": "Hello."}
SCHEMA = {"type": "object", "properties": {}, "additionalProperties": False}


def test_a_tool_that_is_defined_in_a_message_gets_its_beta():
    tool = {"type": "tool_definition", "definition": {"name": "ping", "input_schema": SCHEMA}}
    addition = {"role": "system", "content": [{"type": "tool_addition", "tool": tool}]}
    request = assemble(spec(model="claude-opus-5-5"), {"messages": [HELLO, addition]}).request
    with Server(strict=True) as server:
        server.send("anthropic", request)
        with pytest.raises(anthropic.BadRequestError, match="inline-tools"):
            server.send("anthropic", request | {"extra_headers": {}})


@pytest.mark.parametrize(("model", "most"), [("claude-opus-5-5", 20), ("claude-sonnet-5-6", 256)])
def test_the_limit_on_strict_tools_is_the_models_own(model, most):
    source = spec(100_000, model=model, tools={"input": "tools"})
    tools = [{"name": f"tool_{n}", "strict": True, "input_schema": SCHEMA} for n in range(most + 1)]
    request = assemble(source, {"messages": [HELLO], "tools": tools[:most]}).request
    with Server(strict=True) as server:
        server.send("anthropic", request)
        with pytest.raises(anthropic.BadRequestError, match=f"at most {most}"):
            server.send("anthropic", request | {"tools": tools})
    with pytest.raises(InputError, match=f"takes {most}"):
        assemble(source, {"messages": [HELLO], "tools": tools})
