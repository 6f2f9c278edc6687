"""The example service, over HTTP and through the real SDK."""

import json
import runpy
from datetime import date
from itertools import cycle, islice, pairwise

import pytest
from fastapi.testclient import TestClient

from assembler.debug.cache.diff import diff
from assembler.debug.cache.prompts import read_request
from tests.conftest import ROOT
from tests.support.samples import assistant, prose, user
from tests.support.server import KEY, Server

FOLDER = ROOT / "examples" / "help_desk"
QUESTIONS = ["Where is my parcel?", "Can I return a tent?", "How do I wash a sleeping bag?", "Do you ship gas?"]


@pytest.fixture
def desk(hybrid, monkeypatch):
    answer = json.dumps({"reply": prose(120), "document_ids": ["late-parcels", "made-up"]})
    with Server(lambda body: answer, strict=True) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.syspath_prepend(FOLDER)
        yield TestClient(runpy.run_path(str(FOLDER / "service.py"))["app"]), server


def test_a_shop_gets_its_own_rules_and_documents_and_cites_only_what_was_sent(desk):
    client, server = desk

    answer = client.post("/camping/chat", json={"messages": [user("My parcel has not arrived.")]}).json()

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

    client.post("/camping/chat", json={"messages": [user("Water leaks through during storms.")]})

    assert "spray the flysheet" in str(server.received[0].body)


def test_a_conversation_of_forty_turns_keeps_nine_tenths_of_its_prefix(desk):
    client, server = desk
    messages = []
    for question in islice(cycle(QUESTIONS), 40):
        messages.append(user(question))
        messages.append(assistant(client.post("/camping/chat", json={"messages": messages}).json()["reply"]))

    prompts = [read_request(received.body) for received in server.received]
    changes = [diff(earlier, later) for earlier, later in pairwise(prompts)]
    assert sum(change.cached for change in changes) >= 0.9 * sum(change.tokens[0] for change in changes)
