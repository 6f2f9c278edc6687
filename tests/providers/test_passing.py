"""With room to spare, what a provider accepted comes out as it went in."""

import json

import pytest

from assembler import assemble
from assembler.tokens import find_model
from tests.support import APIS, rules
from tests.support.samples import HISTORY, spec, texts

MARKERS = ("cache_control", "prompt_cache_breakpoint")
IDS = ("id", "call_id", "tool_use_id")  # a reused one is renamed
SHAPE = ("role", "type")  # text may become a block, and a system message the system text


def said(value):
    """Every string that carries meaning."""
    if isinstance(value, dict):
        return [text for key, each in value.items() if key not in MARKERS + IDS + SHAPE for text in said(each)]
    if isinstance(value, list):
        return [text for each in value for text in said(each)]
    return [value.strip()] if isinstance(value, str) and value.strip() else []


def harmless(record):
    return record.action == "repaired" or record.reason.startswith(("it was empty", "it repeated"))


@pytest.mark.parametrize("api", APIS)
def test_every_billed_request_passes_through_and_loses_nothing(shared, api):
    rows = [json.loads(line) for line in (shared / "billed" / f"{api}.jsonl").read_bytes().splitlines()]
    faults = []
    for row in rows:
        request = row["request"]
        history, tools = request[HISTORY[api]], request.get("tools") or []
        options = {key: request[key] for key in ("thinking", "previous_response_id") if request.get(key)}
        keys = {"model": row["model"], "api": api, "reserve_output": None, "request": options}
        roomy = spec(
            find_model(row["model"]).window or 120_000,
            tools={"input": "tools"},
            history={"tool_results": {"cap": "90%"}},
            **keys,
        )
        roomy = {key: value for key, value in roomy.items() if value is not None} | {"threshold": 1}
        try:
            context = assemble(roomy, {"messages": history, "tools": tools})
        except Exception as error:
            faults.append((row["id"], repr(error)[:200]))
            continue
        sent = "\n".join(texts(context.request))
        faults += [(row["id"], text[:80]) for text in said([history, tools]) if text not in sent]
        faults += [(row["id"], each) for each in context.shed if not harmless(each)]
        faults += [(row["id"], each) for each in rules.violations(api, rules.wire(api, context.request)[0])]
    assert len(rows) > 800
    assert not faults, "\n".join(map(str, [len(faults), *faults[:25]]))
