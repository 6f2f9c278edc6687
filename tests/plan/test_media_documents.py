"""Images and PDFs as retrieved documents."""

import json

import pytest

from assembler import ContextOverflowError, InputError, assemble
from tests.history.test_media_limits import MODELS, image, pdf, png
from tests.integrations.frameworks import LangChain, run
from tests.support.server import Server


def spec_for(api, tier="retrieved", **keys):
    tiers = {"task": {"content": [{"text": "Compare the charts."}]}, tier: {"content": [{"input": "found"}], **keys}}
    return {"version": 1, "model": MODELS[api], "api": api, "tiers": tiers}


@pytest.mark.parametrize("api", MODELS)
def test_an_image_and_a_pdf_are_sent_and_counted(api):
    found = ["Sales rose.", image(png(), "openai-chat") | {"id": "chart"}, pdf(2)]

    context = assemble(spec_for(api), {"found": found})

    with Server(strict=True) as server:
        server.send(api, context.request)
    assert png() in json.dumps(context.request)
    assert pdf(2)["source"]["data"] in json.dumps(context.request)
    assert [document.id for document in context.documents] == ["found[0]", "chart", "found[2]"]
    assert context.tiers["retrieved"].tokens > 250


def test_the_image_with_the_lower_score_goes_whole():
    worse = png(size=101)
    found = [image(worse) | {"score": 0.1}, image(png()) | {"score": 0.9}]

    context = assemble(spec_for("anthropic", budget=2000), {"found": found})

    assert png() in json.dumps(context.request)
    assert worse not in json.dumps(context.request)
    assert "found[0]" not in context.text
    assert [(record.id, record.action) for record in context.shed] == [("found[0]", "dropped")]


def test_more_images_than_the_provider_takes_is_an_error():
    with pytest.raises(ContextOverflowError, match="documents"):
        assemble(spec_for("anthropic"), {"found": [image(png(32, 32))] * 101})


def test_a_file_is_never_lost_in_silence_where_it_cannot_be_sent():
    found = {"found": [image(png())]}

    with pytest.raises(InputError, match="only the retrieved tier"):
        assemble(spec_for("anthropic", tier="background"), found)
    with pytest.raises(InputError, match="only as text"):
        run(LangChain, spec_for("openai-chat"), [], inputs=found)
