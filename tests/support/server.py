"""The five APIs on a loopback port, for the official SDKs to talk to.

with Server(lambda body: Reply(calls=[("read_file", {"path": "a.py"})])) as server:
    reply = server.send("anthropic", context.request)  # raises the SDK's own error on a 400
    server.received[-1].body
"""

import json
import os
import re
import threading
import traceback
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from .replies import Reply, response
from .rules import violations

__all__ = ["Received", "Refusal", "Reply", "Server"]

ROUTES = {
    "openai-chat": r"/v1/chat/completions",
    "openai-responses": r"/v1/responses",
    "anthropic": r"/v1/messages(\?beta=true)?",
    "gemini": r"/v1(beta)?/models/(?P<model>[^:]+):generateContent",
    "bedrock": r"/model/(?P<modelId>.+)/converse",
}
KEY = "not-a-key"


@dataclass(frozen=True)
class Received:
    api: str
    body: dict  # for Gemini, with the URL's model added as `model`
    headers: dict  # names in lower case
    violations: list[str]


@dataclass(frozen=True)
class Refusal:
    status: int
    message: str


class Server:
    """`script` maps a valid body to text, a `Reply` or a `Refusal`, and may be replaced. Nothing is streamed."""

    def __init__(self, script=None, *, strict=False):
        self.script = script or (lambda body: "Done.")
        self.strict = strict  # as for `violations`
        self.received = []
        self._clients = {}
        self._lock = threading.Lock()

    def __enter__(self):
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.answer = self._answer
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        for client in self._clients.values():
            client.close()
        self._http.shutdown()
        self._http.server_close()

    def client(self, api):
        """The official SDK's client, aimed at this server, with no retries and no proxy."""
        if api not in self._clients:
            self._clients[api] = self._connect(api)
        return self._clients[api]

    def send(self, api, request):
        client = self.client(api)
        match api:
            case "anthropic":
                return client.messages.create(**request)
            case "bedrock":
                return client.converse(**request)
            case "openai-chat":
                return client.chat.completions.create(**request)
            case "openai-responses":
                return client.responses.create(**request)
        return client.models.generate_content(**request)

    def _connect(self, api):
        if api == "bedrock":
            os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
            import boto3
            from botocore.config import Config

            session = boto3.Session(aws_access_key_id=KEY, aws_secret_access_key=KEY, region_name="us-east-1")
            config = Config(proxies={}, retries={"total_max_attempts": 1}, defaults_mode="legacy")
            return session.client("bedrock-runtime", endpoint_url=self.url, config=config)
        if api == "gemini":
            from google import genai

            options = {
                "base_url": self.url,
                "retry_options": {"attempts": 1},
                "client_args": {"trust_env": False},
                "async_client_args": {"trust_env": False},
            }
            return genai.Client(api_key=KEY, vertexai=False, http_options=options)
        import httpx2

        options = {"api_key": KEY, "max_retries": 0, "http_client": httpx2.Client(trust_env=False)}
        if api == "anthropic":
            import anthropic

            return anthropic.Anthropic(base_url=self.url, **options)
        import openai

        return openai.OpenAI(base_url=f"{self.url}/v1", **options)

    def _answer(self, path, headers, payload):
        found = [(api, match) for api, route in ROUTES.items() if (match := re.fullmatch(route, unquote(path)))]
        if not found:
            return _error(404, f"{path} is not served")
        [(api, match)] = found
        body = json.loads(payload) | match.groupdict()
        problems = violations(api, body, headers, strict=self.strict)
        with self._lock:
            self.received.append(Received(api, body, headers, problems))
            number = len(self.received)
        if problems:
            return _error(400, "; ".join(problems))
        if body.get("stream"):
            return _error(501, "streaming is not served")
        reply = self.script(body)
        if isinstance(reply, Refusal):
            return _error(reply.status, reply.message)
        return 200, response(api, body, Reply(reply) if isinstance(reply, str) else reply, number)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # keeps connections open
    disable_nagle_algorithm = True  # or each reply waits 40 ms for an ACK

    def do_POST(self):
        headers = {name.lower(): ",".join(self.headers.get_all(name)) for name in self.headers}
        payload = self.rfile.read(int(headers["content-length"]))
        try:
            status, answer = self.server.answer(self.path, headers, payload)
        except Exception:  # a failing script must show in the test that called it
            status, answer = _error(500, traceback.format_exc())
        data = json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *args):
        pass


def _error(status, message):
    """One error body that all the SDKs can read."""
    error = {"type": "invalid_request_error", "code": status, "message": message}
    return status, {"type": "error", "error": error, "message": message}
