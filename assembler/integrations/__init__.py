"""Adapters for agent frameworks. Each is imported on request: `langchain`, `pydantic_ai` or `openai_agents`.

An adapter for a new framework is a module named after it. If reading and editing the framework's messages takes much
code, that goes in a second one, such as langchain_messages.py. On each model call, the adapter does four things:

1. It puts the framework's messages in a `FrameworkHistory` (history/frameworks.py), with a function that describes
   each as `Message` values.
2. It hands that to `Adapter.fit` with the system prompt and the tools (adapter.py), to be assembled like any history.
3. It makes each of `FittedCall.outgoing` (outgoing.py) from the framework's own objects, so that nothing which a
   description leaves out is lost.
4. It sets the system text and `output_limit`. If the framework lets it change tools, it says so in its `Host`
   (hosting.py), and sends `FittedCall.shortened_tools` in place of the originals.

It also registers `Adapter.tools`, our tools for fetching and remembering, with the framework, and replies to their
calls with `answer` (adapter.py).
"""

from collections.abc import Iterator
from contextlib import contextmanager

from assembler.errors import AssemblerError


class MissingExtraError(AssemblerError, ImportError):
    """An adapter's framework is not installed, or is too old."""


@contextmanager
def extra(name: str) -> Iterator[None]:
    """Surround the imports of a framework, so that a failure names the extra to install."""
    try:
        yield
    except ImportError as error:
        remedy = f"pip install --upgrade 'context-assembler[{name}]'"
        raise MissingExtraError(f"The {name} adapter could not load its framework ({error}). Run: {remedy}") from error
