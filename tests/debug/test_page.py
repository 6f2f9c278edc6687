"""The HTML page, in headless Chromium."""

import json
import re
import shutil
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect, sync_playwright

from assembler import assemble
from assembler.cli import main
from assembler.debug.page import replay_page
from assembler.inspect import replay
from tests.debug.chats import KILN, KILN_QUESTION, SMALL_LOG, long_chat
from tests.debug.spellings import FOUND, NOT_FOUND, SPANS
from tests.support import runs
from tests.support.samples import assistant, chat, loop, prose, spec, tool_round, user

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium: apt-get install chromium")
HOSTILE = "</script><img src=x onerror=\"document.title='run'\"><b>bold</b> $data"


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    page = browser.new_page()
    faults = []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith("file:") or faults.append(request.url))
    yield page
    page.close()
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
    expect(page.locator("#verdict")).to_have_text("Not sent. Shed from 1 item.")
    expect(page.locator("details[open]")).to_contain_text("ceiling of 85 tokens")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("details[open]")).to_have_count(0)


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
    expect(page.locator(".item")).to_have_count(1)
    page.locator("#chart g").nth(2).click()
    context = assemble(spec(), data | {"messages": list(runs.turns(data["messages"]))[2]})
    expect(page.locator("#size")).to_have_text(f"Turn 3: {context.tokens:,} tokens")


def test_the_longest_recorded_run_makes_a_small_page(page, tmp_path, shared):
    run = max(runs.recorded(shared), key=lambda run: len(run.history))
    path = written(tmp_path, "replay", spec(16_000), {"system": run.system, "task": run.task, "messages": run.history})
    assert len(run.history) > 325 and path.stat().st_size < 2_000_000
    page.goto(path.as_uri())
    assert page.locator(".item").count() < 100
    page.locator(".folded > summary").first.click()
    assert page.locator(".item").count() > 200


def test_a_context_displays_itself_in_a_notebook(page):
    page.set_content(assemble(spec(name="demo"), INPUTS)._repr_html_())
    expect(page.frame_locator("iframe").locator("h1")).to_have_text("demo")


def test_explain_shows_what_was_recalled(page, tmp_path):
    inputs = {"messages": [*long_chat(60), user(KILN_QUESTION)]}
    page.goto(written(tmp_path, "explain", spec(4000, history=SMALL_LOG), inputs).as_uri())
    page.locator("summary", has_text="recall").first.click()
    expect(page.locator("details[open]")).to_contain_text(KILN)


def explained(page, folder, given, inputs):
    page.goto(written(folder, "explain", given, inputs).as_uri())


def answer(page, phrase):
    page.fill("#search", phrase)
    return page.inner_text("#verdict")


def is_visible(locator):
    """Whether a reader sees it: it is on the screen, and neither the bar nor the edge of a panel covers it."""
    return locator.evaluate("""node => {
        const box = node.getClientRects()[0];
        const y = box.top + Math.min(8, box.height / 2);
        return node.contains(document.elementFromPoint(box.left + box.width / 2, y));
    }""")


def test_it_matches_as_find_does(page, tmp_path):
    explained(page, tmp_path, spec(), {"task": "Go."})
    matches = "cases => cases.map(([text, phrase]) => new Normalised(text).holds(new Normalised(phrase)))"
    assert page.evaluate(matches, [list(case) for case in FOUND]) == [True] * len(FOUND)
    assert page.evaluate(matches, [list(case) for case in NOT_FOUND]) == [False] * len(NOT_FOUND)
    marked = "([text, phrase]) => text.slice(...new Normalised(text).span(new Normalised(phrase)))"
    assert [page.evaluate(marked, list(case)) for case in SPANS] == [spelt for _, _, spelt in SPANS]


def test_without_content_it_says_that_it_cannot_know(page, tmp_path):
    log = tmp_path / "calls.jsonl"
    assemble(spec(log=str(log)), INPUTS)
    assert main(["explain", str(log), "--html", str(tmp_path / "p.html")]) == 0
    page.goto((tmp_path / "p.html").as_uri())
    assert answer(page, "needle").startswith("Cannot know.")
    assert answer(page, "lost").startswith("Cannot know.")
    expect(page.locator(".item .id")).to_have_text("lost")


def test_a_log_of_the_first_release_opens(page, tmp_path):
    log = Path(__file__).parent / "released/log.jsonl"
    records = [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]
    line = next(number for number, record in enumerate(records, start=1) if record.get("shed"))
    assert main(["explain", f"{log}:{line}", "--html", str(tmp_path / "p.html")]) == 0
    page.goto((tmp_path / "p.html").as_uri())
    expect(page.locator("#size")).to_have_text(f"{records[line - 1]['tokens']:,} tokens")


def test_it_searches_schemas_documents_and_what_a_tool_lost(page, tmp_path):
    schema = {"type": "object", "properties": {"mood": {"type": "string", "enum": ["lukewarm"]}}}
    given = spec(
        model="claude-sonnet-4-5",
        request={"output_config": {"format": {"type": "json_schema", "schema": schema}}},
        tools={"input": "tools", "shorten": True, "budget": "900 tokens"},
    )
    tool = {"name": "read", "description": f"Reads. {prose(900)} An egret.", "inputSchema": {"type": "object"}}
    document = {
        "type": "document",
        "source": {"type": "text", "media_type": "text/plain", "data": "A heron of 75 days."},
    }
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    inputs = {"tools": [tool], "messages": [user([document])]}
    explained(page, tmp_path, given, inputs)
    page.get_by_label("Shed", exact=True).check()
    assert answer(page, "lukewarm") == "Sent."
    assert answer(page, "a heron") == "Sent in 1 item."
    expect(page.locator("pre mark")).to_have_text("A heron")
    assert answer(page, "an egret") == "Not sent. Shed from 1 item."
    assert answer(page, "a stork") == "Not sent. No item held it."
    assert answer(page, "of 7") == "Sent only as part of a longer number."

    explained(page, tmp_path, given, inputs | {"messages": [user([document, image])]})
    assert "1 image or file, which cannot be searched" in answer(page, "a stork")


def test_it_scrolls_to_each_match_in_turn(page, tmp_path):
    lines = "\n".join(f"Line {number}." for number in range(300))
    documents = [{"id": name, "text": f"{lines}\nThe {name} needle.\n{lines}"} for name in ("first", "second")]
    explained(page, tmp_path, spec(20_000), {"task": "Go.", "retrieved": documents})
    page.fill("#search", "needle")
    for name in ("first", "second", "first"):
        expect(page.locator("details[open] .id")).to_have_text(name)
        assert is_visible(page.locator("details[open] pre mark"))
        page.keyboard.press("Enter")


def test_a_long_list_is_folded_and_still_adds_up_and_is_searched(page, tmp_path):
    explained(page, tmp_path, spec(90_000), {"task": "Go.", "messages": loop(200, words=10)})
    history = page.locator("[data-name=history]")
    assert history.locator(".item").count() < 100
    expect(history.locator(".item").last).to_contain_text("messages[399]")
    assert [sum(numbers(history.locator(".tokens")))] == numbers(history.locator(".total"))

    assert answer(page, "read(") == "Sent in 200 items."
    page.keyboard.press("Shift+Enter")
    expect(page.locator(".item[open] .id")).to_contain_text("messages[398]")
    assert is_visible(page.locator(".item[open] pre mark"))


def test_a_dropped_document_shows_its_score_and_its_text_at_full_width(page, tmp_path):
    documents = [{"id": "near", "text": "Near.", "score": 0.9}, {"id": "far", "text": prose(200), "score": 0.125}]
    explained(page, tmp_path, spec(retrieved={"budget": "20 tokens"}), {"task": "Go.", "retrieved": documents})
    row = page.locator(".item", has=page.locator(".dropped"))
    expect(row).to_contain_text("far score 0.125")
    row.locator("summary").click()
    assert row.locator("pre").bounding_box()["width"] > 0.95 * row.bounding_box()["width"]


SECRET = "src/vault/key_7731.pem"


@pytest.fixture(scope="module")
def long_run(tmp_path_factory):
    """Two replays of a run whose last call needs what its second result held, and the address of their page."""
    history = [*loop(1), *tool_round(1, f"{prose(200)} {SECRET} {prose(200, 1)}"), *loop(50, words=200, start=2)]
    history += [*tool_round(99, "Done.", arguments={"path": SECRET}), assistant("Done.")]
    specs = {"small": spec(4000, model="gpt-5", history={"summary": "80 tokens"}), "large": spec(90_000, model="gpt-5")}
    replays = [replay(given, history, {"task": "Go."}, expect=[SECRET], name=name) for name, given in specs.items()]
    path = tmp_path_factory.mktemp("page") / "run.html"
    path.write_text(replay_page((each.to_dict(), each.records()) for each in replays), encoding="utf-8")
    return replays[0], path.as_uri()


def expect_turn(page, number):
    expect(page.locator("#link b")).to_have_text(f"Turn {number}")
    expect(page.locator("#size")).to_contain_text(f"Turn {number}:")


def test_it_goes_from_step_to_step_and_says_what_each_shed(page, long_run):
    run, address = long_run
    first, second, *_ = [turn for turn in run.turns if turn.stepped]
    page.goto(f"{address}#turn=1")
    page.click("#next-step")
    expect_turn(page, first.number)
    page.keyboard.press("]")
    expect_turn(page, second.number)
    expect(page.locator("#events")).to_contain_text(second.step_reason.replace("`", ""))
    expect(page.locator("#events")).to_contain_text(second.miss.explanation)

    page.locator("#events li", has_text="newly shed").get_by_role("button").click()
    ids = [text.split()[0] for text in page.locator(".item .id").all_inner_texts()]
    assert ids and set(ids) == {record.id for record in second.shed}
    page.click("#next-turn")
    expect(page.locator(".item")).to_have_count(0)
    page.keyboard.press("[")
    page.keyboard.press("[")
    page.keyboard.press("[")
    expect_turn(page, first.number)


def test_the_summary_is_one_click_away_and_the_turn_stays_in_view(page, long_run):
    run, address = long_run
    page.goto(address)
    page.fill("#search", "something else")
    page.click("#summary")
    summary = next(item for item in run.context(len(run.turns)).items if item.id == "summary")
    assert page.locator("details[open] pre").text_content() == summary.sent
    assert is_visible(page.locator("details[open] pre"))
    assert page.evaluate("scrollY") > 500
    assert is_visible(page.locator("#link"))


def test_a_link_opens_its_spec_and_its_turn(page, long_run):
    _, address = long_run
    page.goto(address)
    page.get_by_label("large").check()
    page.click("#previous-turn")
    page.click("#link")
    expect(page).to_have_url(f"{address}#turn=53&spec=2")
    page.reload()
    expect_turn(page, 53)
    expect(page.locator("h1")).to_have_text("large")
    page.goto(f"{address}#turn=9999&spec=x")
    expect_turn(page, 54)


def test_search_names_its_turn_and_the_turns_that_sent_the_text(page, long_run):
    run, address = long_run
    lost_at = run.expectations[0].lost_at
    page.goto(f"{address}#turn=40")
    sent_on = f"It was sent on turns 3\u2013{lost_at - 1}, 54."
    assert answer(page, SECRET) == f"Turn 40: Not sent. Shed from 1 item. {sent_on}"
    page.locator("#verdict a").first.click()
    expect(page.locator("#verdict")).to_contain_text("Turn 3: Sent in 1 item.")
    assert is_visible(page.locator("pre mark"))


def test_loss_is_beside_cost_and_leads_to_the_text(page, long_run):
    run, address = long_run
    totals = run.totals
    page.goto(address)
    row = page.locator("#runs tbody tr").first
    shown_cost = float(row.locator("[data-label=Cost]").inner_text().removeprefix("$"))
    assert shown_cost == pytest.approx(totals["dollars"], rel=0.05)
    expect(row.locator("[data-label=Lost]")).to_have_text(f"{totals['lost']} of {totals['used']}")
    expect(page.locator("#expectations")).to_contain_text(f"was not sent on turn {run.expectations[0].lost_at}")
    page.click("#misses summary")
    expect(page.locator("#misses li")).to_have_count(totals["misses"])

    page.click("#losses summary")
    page.locator("#losses li", has_text=SECRET).get_by_role("link").click()
    expect_turn(page, 53)
    page.locator("#events").get_by_role("button", name=SECRET).click()
    expect(page.locator("#verdict")).to_contain_text("Turn 53: Not sent.")
    assert is_visible(page.locator("pre mark"))


def test_a_miss_names_both_of_its_breaks(page, tmp_path):
    specs = Path(__file__).parents[2] / "specs"
    files = [str(specs / "support.context.yaml"), str(specs / "support/inputs.yaml")]
    assert main(["replay", *files, "--html", str(tmp_path / "p.html")]) == 0
    page.goto(f"{(tmp_path / 'p.html').as_uri()}#turn=4")
    expect(page.locator("#events")).to_contain_text("shed and documents")
    expect(page.locator("#chart g").nth(3)).to_contain_text("cache miss: shed and documents")


def test_a_step_has_one_number_though_its_call_counts_otherwise(page, tmp_path):
    history = [*chat(60), user(prose(2200))]
    run = replay(spec(4000), history, {"task": "Go."})
    last = run.turns[-1]
    assert run.context(last.number).step != last.step
    assert {record.reason.partition(":")[0] for record in last.shed} == {f"step {last.step}"}
    page.goto(written(tmp_path, "replay", spec(4000), {"task": "Go.", "messages": history}).as_uri())
    expect(page.locator("#events .step")).to_have_text(f"step {last.step}")
    page.get_by_label("Newly shed").check()
    assert set(re.findall(r"step \d+", page.inner_text("#items"))) == {f"step {last.step}"}

    page.fill("#search", "messages[0]")
    expect(page.locator(".item .gist").first).to_contain_text("step 1:")


def test_a_turn_that_overflowed_says_so(page, tmp_path):
    data = {"messages": [user("Hello."), assistant("Hello."), user(prose(9000))]}
    page.goto(written(tmp_path, "replay", spec(), data).as_uri())
    expect(page.locator("#size")).to_have_text("Turn 2: overflow")
    assert answer(page, "hello") == "Turn 2: Not sent. The turn overflowed, and made no request. It was sent on turn 1."


def numbers(locator):
    return [int(text.replace(",", "").replace("\u2212", "-")) for text in locator.all_inner_texts()]


@pytest.mark.parametrize("name", ["support", "agent"])
def test_rows_add_up_to_their_tier_and_tiers_to_the_request(page, tmp_path, name):
    specs = Path(__file__).parents[2] / "specs"
    files = [str(specs / f"{name}.context.yaml"), str(specs / name / "inputs.yaml")]
    assert main(["explain", *files, "--html", str(tmp_path / "p.html")]) == 0
    page.goto((tmp_path / "p.html").as_uri())
    assert page.locator(".rows .id", has_text="framing").count() > 0
    for tier in page.locator(".tier").all():
        assert [sum(numbers(tier.locator(".tokens")))] == numbers(tier.locator(".total"))
    total = sum(numbers(page.locator("#tiers td:nth-child(2)")))
    expect(page.locator("#size")).to_have_text(f"{total:,} tokens")


def test_cost_and_loss_are_on_a_phones_screen(page, long_run):
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(long_run[1])
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    for cell in page.locator("[data-label=Cost], [data-label=Lost]").all():
        assert is_visible(cell)


@pytest.mark.parametrize("width", [375, 1200])
def test_the_focus_is_never_under_the_bar(page, long_run, width):
    page.set_viewport_size({"width": width, "height": 500})
    page.goto(long_run[1])
    page.locator(".item summary").last.focus()
    for _ in range(page.locator("summary").count() + 5):
        page.keyboard.press("Shift+Tab")
        assert is_visible(page.locator(":focus"))


def test_the_focus_outlives_a_redraw(page, long_run):
    page.goto(long_run[1])
    page.locator(".item summary", has_text="task").press("Enter")
    page.keyboard.press("ArrowLeft")
    expect_turn(page, 53)
    expect(page.locator("details[open] > :focus")).to_contain_text("task")

    # The newest message is not in the turn before.
    page.locator(".item summary").last.press("ArrowLeft")
    expect(page.locator("#count")).to_be_focused()
    assert is_visible(page.locator("#count"))

    page.locator("#next-turn").focus()
    for _ in range(4):
        page.keyboard.press("Enter")
    expect_turn(page, 54)
    expect(page.locator("#next-turn")).to_be_focused()


def paste(page, text):
    page.locator("#search").select_text()
    page.keyboard.insert_text(text)
    return page.inner_text("#verdict")


def test_what_the_log_quotes_is_sent_as_it_was_first_written(page, tmp_path):
    error = "Error: no oven\nin bay 12"
    arguments = {"baker": "Ann Lee", "trays": [100, 200]}
    failures = [
        *tool_round(0, "Error: unknown", arguments=arguments),
        *tool_round(1, error, arguments={"command": "bake"}),
    ]
    inputs = {"task": "Go.", "messages": [*failures, *loop(12, words=300, start=2)]}
    context = assemble(spec(), inputs)
    explained(page, tmp_path, spec(), inputs)
    for phrase in (error, '"baker": "Ann Lee"', json.dumps(arguments, separators=(",", ":"))):
        assert [match.id for match in context.find(phrase).matches if match.sent] == ["summary"]
        assert paste(page, phrase) == "Sent in 1 item. Shed from 1 item."


def test_a_part_of_a_number_that_was_sent_is_not_called_unsent(page, tmp_path):
    inputs = {"task": "Refund $500.", "retrieved": [f"{prose(200)} Order 88213 cost $50."]}
    explained(page, tmp_path, spec(retrieved={"budget": "5 tokens"}), inputs)
    assert answer(page, "$50") == "Sent only as part of a longer number. Shed from 1 item."
    assert answer(page, "8821") == "Not sent. Shed from 1 item."


def test_a_long_paste_is_answered(page, tmp_path):
    text = prose(3000)
    assert len(text) > 15_000
    explained(page, tmp_path, spec(20_000), {"task": text})
    assert paste(page, text) == "Sent in 1 item."
    assert page.locator(".hit-line").bounding_box()["height"] < 100
    assert paste(page, f"{text} Or not.") == "Not sent. No item held it."


def left_edges(locator, *words):
    """Where the first letter of each word is drawn."""
    script = """(node, words) => words.map(word => {
        const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT);
        while (!walker.nextNode().data.includes(word));
        const range = new Range();
        const start = walker.currentNode.data.indexOf(word);
        range.setStart(walker.currentNode, start);
        range.setEnd(walker.currentNode, start + 1);
        return range.getBoundingClientRect().left;
    })"""
    return locator.evaluate(script, list(words))


def test_text_runs_in_its_own_direction_and_our_labels_in_ours(page, tmp_path):
    documents = [{"id": "\u2069a\u202eb", "text": "שלום API עולם!", "score": 0.5}]
    explained(page, tmp_path, spec(), {"task": "Go.", "retrieved": documents})
    row = page.locator("[data-name=retrieved] .item")
    row.locator("summary").click()
    for place in (".gist", "pre"):
        first, second, third = left_edges(row.locator(place), "שלום", "API", "עולם")
        assert first > second > third
    edges = left_edges(row.locator(".id"), "a", "score", "0.5")
    assert edges == sorted(edges)


def test_the_arrows_change_the_turn_whatever_was_clicked(page, long_run):
    page.goto(long_run[1])
    page.click("#losses summary")
    clicked = ["#runs label >> nth=1", "#runs label >> nth=0", "#filter label >> nth=1", "#losses a >> nth=0"]
    for selector in (*clicked, "#expectations button", "#verdict a >> nth=0", "#chart"):
        page.click(selector)
        page.wait_for_function("() => location.hash === addressOf(state.turn)")
        number, variant = int(page.input_value("#turn")), page.inner_text("#variant")
        page.keyboard.press("ArrowLeft")
        expect_turn(page, number - 1)
        expect(page.locator("#variant")).to_have_text(variant)


def test_the_variant_stays_in_view_and_back_returns(page, long_run):
    run, address = long_run
    page.goto(address)
    page.click("#expectations a")
    expect_turn(page, run.expectations[0].lost_at)
    page.mouse.wheel(0, 2000)
    expect(page.locator("#variant")).to_have_text("small")
    assert is_visible(page.locator("#variant"))
    page.get_by_label("large").check()
    expect(page.locator("#variant")).to_have_text("large")
    page.go_back()
    expect(page.locator("#variant")).to_have_text("small")
    expect_turn(page, run.expectations[0].lost_at)
    page.go_back()
    expect_turn(page, 54)


def test_it_opens_on_a_variant_that_shed(page):
    replays = [replay(spec(window), chat(40), name=str(window)) for window in (90_000, 2000)]
    page.set_content(replay_page((each.to_dict(), each.records()) for each in replays))
    expect(page.locator("h1")).to_have_text("2000")
    expect(page.get_by_label("2000")).to_be_checked()


def test_it_says_what_lost_counts_and_names_the_message_of_each_loss(page, long_run):
    run, address = long_run
    page.goto(f"{address}#turn=53")
    lost, used = run.totals["lost"], run.totals["used"]
    expect(page.locator("#lost")).to_contain_text(f"Lost {lost} of {used}: the recorded replies used {used} thing")
    page.click("#losses summary")
    for place in ("#events", "#losses"):
        expect(page.locator(place)).to_contain_text(f"{SECRET} from messages[3], the result of read")


def test_a_thumb_can_hit_each_button_on_a_phone(page, long_run):
    page.set_viewport_size({"width": 375, "height": 667})
    page.goto(f"{long_run[1]}#turn=53")
    page.click("#losses summary")
    sides = page.locator("button, summary, label, a, #search, #turn").evaluate_all(
        "nodes => nodes.map(node => Math.min(node.offsetWidth, node.offsetHeight))"
    )
    assert len(sides) > 20 and min(sides) >= 44
    assert page.locator("#bar").bounding_box()["height"] < 120
