"""The example service, over HTTP and through the real SDK."""

import json
import re
import runpy
import shutil
import subprocess
import sys
import time
import tomllib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import date
from itertools import cycle, islice, pairwise

import httpx
import pytest
from fastapi.testclient import TestClient

from assembler.debug.cache.diff import diff
from assembler.debug.cache.prompts import read_request
from assembler.debug.logs.reading import Log
from tests.conftest import ROOT
from tests.support.desk_worker import MARKER
from tests.support.samples import assistant, prose, user
from tests.support.server import KEY, Server

FOLDER = ROOT / "examples" / "help_desk"
VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
QUESTIONS = ["Where is my parcel?", "Can I return a tent?", "How do I wash a sleeping bag?", "Do you ship gas?"]


@pytest.fixture
def folder(tmp_path):
    """A copy of the example, since it writes beside itself."""
    return shutil.copytree(FOLDER, tmp_path / "desk", ignore=shutil.ignore_patterns("data"))


@pytest.fixture
def server(hybrid, monkeypatch):
    answer = json.dumps({"reply": prose(120), "document_ids": ["late-parcels", "made-up"]})
    with Server(lambda body: answer, strict=True) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield server


@pytest.fixture
def desk(server, folder, monkeypatch):
    monkeypatch.syspath_prepend(folder)
    with TestClient(runpy.run_path(str(folder / "service.py"))["app"]) as client:
        yield client, server
    del sys.modules["customers"]  # It knows the folder that it was loaded from.


@pytest.fixture
def workers(server, folder):
    """The URLs of two processes that serve one folder, with a window that short chats outgrow."""
    spec = folder / "desk.context.yaml"
    spec.write_text(spec.read_text().replace("window: 32000", "window: 6000"))
    with ExitStack() as stack:
        processes = []
        for _ in range(2):
            command = [sys.executable, ROOT / "tests/support/desk_worker.py", folder]
            processes.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE)))
            stack.callback(processes[-1].terminate)
        yield [f"http://127.0.0.1:{int(process.stdout.readline())}" for process in processes]


def test_a_shop_gets_its_own_rules_and_documents_and_cites_only_what_was_sent(desk):
    client, server = desk

    answer = client.post(
        "/camping/chat", json={"customer": "ada", "messages": [user("My parcel has not arrived.")]}
    ).json()

    body = server.received[0].body
    assert [citation["id"] for citation in answer["citations"]] == ["late-parcels"]
    assert "ten working days" in answer["citations"][0]["text"]
    assert "$500" in str(body["system"])
    assert "novel" not in str(body)
    assert "three weeks" not in str(body)
    assert f"{date.today():%B %Y}" in str(body["messages"])
    assert "document_ids" in body["output_config"]["format"]["schema"]["properties"]


def test_a_question_with_no_keyword_finds_its_article_by_meaning(desk):
    client, server = desk

    client.post("/camping/chat", json={"customer": "ada", "messages": [user("Water leaks through during storms.")]})

    assert "spray the flysheet" in str(server.received[0].body)


def test_a_conversation_of_forty_turns_keeps_nine_tenths_of_its_prefix(desk):
    client, server = desk
    messages = []
    for question in islice(cycle(QUESTIONS), 40):
        messages.append(user(question))
        messages.append(
            assistant(client.post("/camping/chat", json={"customer": "ada", "messages": messages}).json()["reply"])
        )

    prompts = [read_request(received.body) for received in server.received]
    changes = [diff(earlier, later) for earlier, later in pairwise(prompts)]
    assert sum(change.cached for change in changes) >= 0.9 * sum(change.tokens[0] for change in changes)


def markers(value):
    return set(re.findall(MARKER, str(value)))


def post(url, **body):
    return httpx.post(url, json=body, trust_env=False, timeout=120).raise_for_status().json()


def held_by(worker):
    return {marker[::-1] for marker in post(f"{worker}/held")}


def on_disk(folder):
    return markers([(path, path.is_file() and path.read_bytes()) for path in folder.rglob("*")])


def echo(body):
    """A model whose summaries, replies and notes repeat every marker that it is shown."""
    seen = " ".join(sorted(markers(body)))
    if "haiku" in body["model"]:
        return f"Summary of {seen}."
    return json.dumps({"reply": f"Thank you, {seen}.", "document_ids": [], "note": f"Note on {seen}."})


class Customer:
    """One with a long chat. Their marker is in their id and in all that they say."""

    def __init__(self, shop, marker):
        self.shop = shop
        self.marker = marker
        self.calls = 0
        self.messages = []
        for number in range(36):
            self.messages += [user(f"Where is parcel {marker}ology {number}?"), assistant(prose(120, number))]

    def ask(self, worker):
        self.messages.append(user(f"What did you say of parcel {self.marker}ology {self.calls}?"))
        self.messages.append(assistant(self.send(worker, self.messages)))

    def send(self, worker, messages):
        self.calls += 1
        return post(f"{worker}/{self.shop}/chat", customer=self.marker, messages=messages)["reply"]


def test_one_customer_is_erased_from_two_busy_workers_and_the_others_stay_whole(workers, server, folder):
    server.script = echo
    ada = Customer("camping", "zqxada")
    others = [Customer("camping", "zqxbob"), Customer("books", "zqxcyd")]
    kept = {other.marker for other in others}

    def converse(customer):
        for worker in workers * 2:
            customer.ask(worker)

    with ThreadPoolExecutor() as pool:
        list(pool.map(converse, [ada, *others]))
        assert on_disk(folder / "data/customers/camping/zqxada/summaries") == {ada.marker}
        assert "Note on zqxada" in (folder / "data/customers/camping/zqxada/notes.md").read_text()
        assert list(folder.glob("data/customers/camping/zqxada/vectors/*"))
        assert len(list(folder.glob("data/vectors/*"))) == 9  # the articles, and nothing that a customer said
        assert [held_by(worker) for worker in workers] == [{ada.marker, *kept}] * 2
        summaries = {path: path.read_bytes() for path in folder.glob("data/customers/*/*/summaries/*")}

        # The same id in another shop is someone else.
        assert post(f"{workers[0]}/books/erase", customer=others[0].marker) == {"calls": 0}
        busy = pool.map(converse, others)
        ada.ask(workers[0])
        ada.ask(workers[1])
        assert post(f"{workers[0]}/camping/erase", customer=ada.marker) == {"calls": ada.calls}
        list(busy)

    for worker in workers:
        for _ in range(40):  # Each worker learns of the erasure by itself.
            if ada.marker not in held_by(worker):
                break
            time.sleep(0.25)
        assert ada.marker not in held_by(worker)
    assert on_disk(folder) == kept
    assert set(httpx.get(f"{workers[1]}/camping/cost", trust_env=False).json()) == {"zqxbob"}
    assert all(path.read_bytes() == text for path, text in summaries.items() if ada.marker not in path.parts)

    log = Log(folder / "data/calls.jsonl")
    records = [record for _, record in log]
    assert not log.skipped
    assert Counter(record["labels"]["customer"] for record in records) == {each.marker: each.calls for each in others}
    assert {record["library_version"] for record in records} == {VERSION}
    assert all(markers(record) == {record["labels"]["customer"]} for record in records)

    # Each of the others gets the very request of their last turn again, with no summary paid for twice.
    for other in others:
        last = [request.body for request in server.received if other.marker in markers(request.body)][-1]
        asked = len(server.received)
        other.send(workers[0], other.messages[:-1])
        assert [request.body for request in server.received[asked:]] == [last]
        assert f"Summary of {other.marker}" in str(last)
        assert f"Note on {other.marker}" in str(last)

    # Whoever gets the erased id next starts with nothing.
    for worker in workers:
        post(f"{worker}/camping/chat", customer=ada.marker, messages=[user("Who am I?")])
        assert not markers(server.received[-1].body)


def test_an_id_cannot_lead_an_erasure_out_of_its_folder(desk):
    client, _ = desk
    assert client.post("/camping/erase", json={"customer": ".."}).status_code == 422
    assert client.post("/garden/erase", json={"customer": "ada"}).status_code == 404
