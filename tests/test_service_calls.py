"""What one call of a service may add to a shared spec: arguments, labels, a store for notes, and a span."""

import json
import subprocess
import sys

import pydantic
import pytest

from assembler import Assembler, AssemblerError, InputError, SpecError, assemble
from assembler.debug.record import LIBRARY_VERSION
from tests.support.samples import MODELS
from tests.support.server import Server

SPEC = {"version": 1, "model": "gpt-4o", "tiers": {"task": {"content": [{"input": "question"}]}}}
INPUTS = {"question": "Where is my tent?"}
WITH_MEMORY = {
    "version": 1,
    "model": "gpt-4o",
    "tools": {"remember": True},
    "tiers": {"task": {"content": [{"text": "Help."}]}, "skills": {"content": [{"memory": "notes/{{ user }}.md"}]}},
}


class Answer(pydantic.BaseModel):
    reply: str
    sources: list[str] = []


def test_a_calls_arguments_join_the_specs_and_do_not_outlast_it():
    assembler = Assembler(SPEC | {"request": {"seed": 1, "temperature": 1}})

    request = assembler.assemble(INPUTS, request={"temperature": 0}).request

    assert (request["seed"], request["temperature"]) == (1, 0)
    assert assembler.assemble(INPUTS).request["temperature"] == 1


def test_a_call_cannot_set_what_is_assembled():
    with pytest.raises(SpecError, match="cannot set `messages`"):
        assemble(SPEC, INPUTS, request={"messages": []})


@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai-responses", "gemini"])
def test_a_pydantic_class_is_the_response_schema(api):
    spec = SPEC | {"model": MODELS[api], "api": api}

    context = assemble(spec, INPUTS, request={"response_format": Answer})

    with Server(strict=True) as server:
        server.send(api, context.request)
    assert "sources" in json.dumps(server.received[0].body)
    if api != "gemini":  # It bills nothing for a schema.
        assert context.tokens > assemble(spec, INPUTS).tokens


def test_a_refit_keeps_the_calls_arguments_and_labels():
    spec = SPEC | {"tiers": SPEC["tiers"] | {"background": {"content": [{"text": "Tents are green. " * 200}]}}}
    context = assemble(spec, INPUTS, request={"seed": 7}, labels={"tenant": "acme"})

    smaller = context.refit(RuntimeError("Input is too long for requested model."))

    assert (smaller.request["seed"], smaller.labels) == (7, {"tenant": "acme"})


def test_labels_go_on_the_log_line_and_the_logging_record(tmp_path, caplog):
    tiers = SPEC["tiers"] | {"background": {"budget": "20 tokens", "content": [{"text": "Tents are green. " * 200}]}}

    with caplog.at_level("INFO", logger="assembler"):
        assemble(SPEC | {"tiers": tiers, "log": str(tmp_path / "log.jsonl")}, INPUTS, labels={"tenant": "acme"})

    assert json.loads((tmp_path / "log.jsonl").read_text())["labels"] == {"tenant": "acme"}
    assert caplog.records[-1].labels == {"tenant": "acme"}


def test_labels_that_are_not_ids_are_refused():
    with pytest.raises(InputError, match="labels"):
        assemble(SPEC, INPUTS, labels={"tenant": ["acme"]})


@pytest.mark.parametrize("store", [None, {}])
def test_notes_are_kept_apart_and_forgotten_in_files_and_in_a_mapping(tmp_path, monkeypatch, store):
    monkeypatch.chdir(tmp_path)
    assembler = Assembler(WITH_MEMORY, memory=store)
    context = assembler.assemble({"user": "ada"})

    context.remember("currency", "Euros.")
    context.remember("size", "Large.")
    answer = context.answer("remember", {"key": "size", "value": ""})

    text = assembler.assemble({"user": "ada"}).text
    assert answer == "[The note was forgotten.]"
    assert "Euros." in text
    assert "Large." not in text
    assert "Euros." not in assembler.assemble({"user": "bob"}).text
    assert "No note" in context.forget("size")
    assert (tmp_path / "notes").exists() == (store is None)


def test_notes_are_never_written_inside_an_installed_package(tmp_path):
    file = tmp_path / "site-packages" / "shop" / "agent.context.yaml"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps(WITH_MEMORY))

    with pytest.raises(AssemblerError, match="installed package"):
        assemble(file, {"user": "ada"}).remember("currency", "Euros.")

    assert list(file.parent.iterdir()) == [file]


# A tracer provider can be set only once in a process.
TRACED = """
import json
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from assembler import InputError, assemble

exporter = InMemorySpanExporter()
provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
tiers = {"task": {"content": [{"input": "q"}]}, "background": {"budget": "20 tokens", "content": [{"input": "b"}]}}
spec = {"version": 1, "model": "gpt-4o", "tiers": tiers}
with trace.get_tracer("shop").start_as_current_span("request"):
    assemble(spec, {"q": "A secret.", "b": "More secrets. " * 200}, labels={"tenant": "acme"})
    try:
        assemble(spec, {})
    except InputError:
        pass
print(json.dumps([json.loads(span.to_json()) for span in exporter.get_finished_spans()]))
"""


def test_each_call_is_a_span_with_sizes_and_no_content():
    environment = {"PYTHONPATH": ":".join(sys.path)}
    output = subprocess.run([sys.executable, "-c", TRACED], capture_output=True, text=True, check=True, env=environment)

    served, failed, request = json.loads(output.stdout)
    attributes = served["attributes"]
    assert served["parent_id"] == request["context"]["span_id"]
    assert attributes["assembler.label.tenant"] == "acme"
    assert attributes["assembler.tier.background.tokens_before"] > 20 >= attributes["assembler.tier.background.tokens"]
    assert any(name.startswith("assembler.shed.background.") for name in attributes)
    assert attributes["assembler.step"] == 0
    assert attributes["assembler.version"] == failed["attributes"]["assembler.version"] == LIBRARY_VERSION
    assert failed["attributes"]["error.type"] == "InputError"
    assert "secret" not in output.stdout
