"""The HTML page, in headless Chromium."""

import json
import shutil

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from assembler import assemble
from assembler.cli import main
from tests.debug.chats import KILN, KILN_QUESTION, SMALL_LOG, long_chat
from tests.support import runs
from tests.support.samples import prose, spec, user

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium: apt-get install chromium")
HOSTILE = "</script><img src=x onerror=\"document.title='run'\"><b>bold</b> $data"


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
        yield page
    assert faults == []


def written(folder, command, given, data):
    (folder / "spec.yaml").write_text(yaml.safe_dump(given))
    (folder / "data.json").write_text(json.dumps(data))
    assert (
        main([command, *(str(folder / name) for name in ("spec.yaml", "data.json")), "--html", str(folder / "p.html")])
        == 0
    )
    return folder / "p.html"


INPUTS = {
    "task": "Go.",
    "retrieved": [{"id": HOSTILE, "text": HOSTILE}, {"id": "lost", "text": f"{prose(900)} A needle."}],
}


def test_explain_shows_every_item_and_is_searched_by_keyboard(page, tmp_path):
    page.goto(written(tmp_path, "explain", spec(name="demo", retrieved={"budget": "85 tokens"}), INPUTS).as_uri())
    expect(page.locator("#window")).to_contain_text("trigger 3,200")
    expect(page.locator("details")).to_have_count(3)
    page.keyboard.press("/")
    page.keyboard.type("a NEEDLE")
    expect(page.locator("#count")).to_have_text("Sent in 0 items, and shed from 1 item.")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("details[open]")).to_contain_text("ceiling of 85 tokens")


def test_users_text_stays_text(page, tmp_path):
    page.goto(written(tmp_path, "explain", spec(name=HOSTILE), INPUTS).as_uri())
    page.locator("summary").nth(1).click()
    expect(page.locator("pre").first).to_contain_text(HOSTILE)
    assert (page.locator("img").count(), page.title()) == (0, HOSTILE)


def test_it_follows_the_system_theme_and_can_be_switched(page, tmp_path):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    page.goto(written(tmp_path, "explain", spec(), INPUTS).as_uri())
    light = background()
    page.emulate_media(color_scheme="dark")
    assert background() != light
    page.locator("#theme").press("Enter")
    assert background() == light


def test_choosing_a_turn_of_a_replay_shows_its_context(page, tmp_path):
    data = {"task": runs.TASK, "messages": runs.synthetic("openai-chat", 30)}
    page.goto(written(tmp_path, "replay", spec(), data).as_uri())
    expect(page.locator("#chart g")).to_have_count(31)
    assert page.locator("#chart .step").count() > 2
    page.locator("#turn").press("Home")
    expect(page.locator("details")).to_have_count(1)
    page.locator("#chart g").nth(2).click()
    context = assemble(spec(), data | {"messages": list(runs.turns(data["messages"]))[2]})
    expect(page.locator("#size")).to_have_text(f"Turn 3: {context.tokens:,} tokens")


def test_the_longest_recorded_run_makes_a_small_page(page, tmp_path, shared):
    run = max(runs.recorded(shared), key=lambda run: len(run.history))
    path = written(tmp_path, "replay", spec(16_000), {"system": run.system, "task": run.task, "messages": run.history})
    assert len(run.history) > 325 and path.stat().st_size < 2_000_000
    page.goto(path.as_uri())
    assert page.locator("details").count() > 325


def test_a_context_displays_itself_in_a_notebook(page):
    page.set_content(assemble(spec(name="demo"), INPUTS)._repr_html_())
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("demo")


def test_explain_shows_what_was_recalled(page, tmp_path):
    inputs = {"messages": [*long_chat(60), user(KILN_QUESTION)]}
    page.goto(written(tmp_path, "explain", spec(4000, history=SMALL_LOG), inputs).as_uri())
    page.locator("summary", has_text="recall").first.click()
    expect(page.locator("details[open]")).to_contain_text(KILN)
