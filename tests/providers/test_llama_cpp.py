"""A real llama.cpp server. Put `llama-server` on the path, and name any small chat model's GGUF file in LLAMA_MODEL."""

import os
import shutil
import socket
import subprocess
import time

import httpx2
import openai
import pytest

from assembler import assemble
from tests.support.samples import prose

pytestmark = pytest.mark.skipif(
    not (shutil.which("llama-server") and os.environ.get("LLAMA_MODEL")), reason="needs llama-server and LLAMA_MODEL"
)

WINDOW = 1024


@pytest.fixture(scope="module")
def client():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = ["llama-server", "--offline", "--model", os.environ["LLAMA_MODEL"], "--ctx-size", str(WINDOW)]
    command += ["--parallel", "1", "--threads", "1", "--host", "127.0.0.1", "--port", str(port)]
    http = httpx2.Client(trust_env=False, base_url=f"http://127.0.0.1:{port}", timeout=300)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while not is_ready(http):
                assert server.poll() is None, "llama-server stopped before it was ready"
                time.sleep(0.2)
            yield openai.OpenAI(base_url=f"http://127.0.0.1:{port}/v1", api_key="none", http_client=http, max_retries=0)
        finally:
            server.kill()


def is_ready(http):
    try:
        return http.get("/health").is_success
    except httpx2.ConnectError:
        return False


def test_a_spec_with_too_large_a_window_is_refitted_to_the_server(client):
    tiers = {"system": {"constraints": ["Answer briefly."]}, "history": {"input": "messages"}}
    spec = {"version": 1, "model": "local", "window": 8000, "reserve_output": 300, "tiers": tiers}
    messages = [{"role": ("user", "assistant")[n % 2], "content": prose(60, n)} for n in range(40)]
    messages.append({"role": "user", "content": "What is the capital of France?"})
    context = assemble(spec, {"messages": messages})

    with pytest.raises(openai.BadRequestError) as refused:
        client.chat.completions.create(**context.request)
    smaller = context.refit(refused.value)
    reply = client.chat.completions.create(**smaller.request, temperature=0)

    assert smaller.shed
    assert WINDOW / 4 < reply.usage.prompt_tokens <= WINDOW - 256
    assert reply.choices[0].message.content
