"""The README and the manual are run: their Python, their specs and their commands."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tomllib
from itertools import pairwise
from pathlib import Path
from typing import get_args

import pytest
import yaml
from anthropic import Anthropic
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

from assembler import ContextOverflowError, assemble, caches, compile_spec, handover
from assembler.integrations.langchain import AssemblerMiddleware
from assembler.values.shed import Action, Code
from tests.conftest import ROOT
from tests.support.samples import assistant, chat, loop, prose, texts, tool_round, user
from tests.support.server import KEY, Refusal, Reply, Server

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.MULTILINE)


@pytest.fixture
def server(tmp_path, monkeypatch):
    """A folder to run a page in, and a local server that its SDK clients talk to."""
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    with Server(strict=True) as local:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", local.url)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{local.url}/v1")
        monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield local
    assert not [request.violations for request in local.received if request.violations]


def run_page(page):
    """Run each block of a page, and give the names that its Python defined."""
    names = {"__name__": "page"}
    for fence, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if file := re.fullmatch(r'\w+ title="(\S+\.\w+)"', fence):  # a file that later blocks use
            Path(file[1]).write_text(code, encoding="utf-8")
        if fence.startswith("python"):
            program = compile(code, str(page), "exec")
            if "not run" not in fence:
                exec(program, names)
        elif fence.startswith("yaml") and re.match(r"(#.*\n)*version:", code):
            Path("block.yaml").write_text(code, encoding="utf-8")
            compile_spec("block.yaml")
        elif fence == "console":
            for command in re.findall(r"^\$ (assembler (?:.*\\\n)*.*)", code, re.MULTILINE):
                done = subprocess.run(command, shell=True, capture_output=True, text=True)
                assert done.returncode == 0, f"{command}\n{done.stderr}"
    return names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs(page, server):
    names = run_page(page)
    if "db" in names:
        names["db"].close()


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text(encoding="utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def test_the_spec_reference_has_the_schemas_keys_and_no_others():
    def keys(node):
        children = node.values() if isinstance(node, dict) else ()
        return {*(node.get("properties", ()) if children else ()), *(key for child in children for key in keys(child))}

    rows = re.findall(r"^\| `(?:\w+\.)?(\w+)` \|", (ROOT / "docs/spec.md").read_text(encoding="utf-8"), re.MULTILINE)
    assert set(rows) == keys(json.loads((ROOT / "schemas/spec.schema.json").read_bytes()))


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    listed = re.findall(r"^\| \[.*\]\(docs/(.*)\) \|", readme, re.MULTILINE)
    assert sorted(listed) == [page.name for page in PAGES[1:]]


def test_every_action_and_code_of_a_shed_record_is_described():
    page = (ROOT / "docs/logs.md").read_text(encoding="utf-8")
    assert {*get_args(Action), *get_args(Code)} <= set(re.findall(r"`([a-z-]+)`", page))


def test_the_changelog_opens_with_the_packages_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["version"]
    changelog = (ROOT / "CHANGELOG.md").read_text(encoding="utf-8")
    assert re.search(r"^## (.*)", changelog, re.MULTILINE)[1] == version


def test_the_readmes_first_request_sheds_nothing_and_is_accepted(server):
    context = run_page(ROOT / "README.md")["context"]
    assert not context.shed
    assert not server.received

    Anthropic().messages.create(**context.request)
    assert "Late parcels" in str(server.received[0].body)


def test_the_readmes_spec_sheds_as_its_comments_say(server):
    run_page(ROOT / "README.md")
    articles = [{"id": f"page-{number}", "text": prose(500, number), "score": number} for number in range(40)]
    messages = [{"role": "user", "content": "My order number is LO-88213."}, *chat(200, words=100)[1:]]
    inputs = {"ticket": "Where is my tent?", "articles": articles, "messages": messages}
    context = assemble("help.context.yaml", inputs)

    assert context.tokens <= context.limit == 24_640  # how-it-works.md works this figure out
    assert "Never refund more than $500" in context.text
    assert "Where is my tent?" in context.text
    assert context.tiers["retrieved"].tokens <= 8000
    sent = [document.id for document in context.documents]
    assert sent == [f"page-{39 - place}" for place in range(len(sent))]
    assert {"page-0", "messages[0]"} <= {record.id for record in context.shed}
    assert "LO-88213" in context.text

    with pytest.raises(ContextOverflowError):
        assemble("help.context.yaml", inputs | {"ticket": prose(30_000)})


def test_the_readmes_work_log_is_what_the_library_writes():
    source = "\n".join(f"shares_{number} = round(total * weights[{number}])" for number in range(180))
    failure = "FAILED tests/test_coupons.py::test_split - assert 999 == 1000\n1 failed, 41 passed\nexit status 1"
    edit = {"path": "billing/coupons.py", "old": "return shares", "new": "return with_remainder(shares, total)"}
    edited = tool_round(3, "Saved.", "edit_file", edit)
    edited[0]["content"] = "The cause is that `split_coupon` rounds each share before it sums them."
    history = [
        user("Totals are a cent off when a coupon is split. Fix it, and never touch the migrations."),
        *tool_round(1, failure, "bash", {"command": "pytest -q"}),
        *tool_round(2, source, "read_file", {"path": "billing/coupons.py"}),
        *edited,
        *tool_round(4, "42 passed\nexit status 0", "bash", {"command": "pytest -q"}),
        assistant("The last share now takes the remainder, and all 42 tests pass."),
    ]
    log = handover(history, max_tokens=400)
    assert log[log.index("<work_log>") :] in (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("api", ["anthropic", "openai-chat", "openai-responses", "gemini", "bedrock"])
def test_every_api_is_counted_and_folded_with_no_network(api, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("The network was used."))
    model = {"anthropic": "claude-sonnet-4-6", "bedrock": "claude-sonnet-4-6", "gemini": "gemini-3.5-flash"}
    spec = {"version": 1, "model": model.get(api, "gpt-5.4"), "api": api, "window": "8k"}
    spec["tiers"] = {"history": {"input": "messages"}}
    context = assemble(spec, {"messages": [*chat(200), {"role": "user", "content": "And then?"}]})
    assert context.step
    assert 0 < context.tokens <= context.limit


def test_of_hundreds_of_skills_the_best_is_sent_and_the_rest_load(tmp_path):
    for number in range(200):
        file = tmp_path / f"gate{number}" / "SKILL.md"
        file.parent.mkdir()
        file.write_text(f"---\nname: gate{number}\ndescription: Opens gate{number}.\n---\n{prose(300, number)}")
    tiers = {
        "task": {"content": [{"text": "Open gate171."}]},
        "skills": {"budget": "30k", "content": [{"file": f"{tmp_path}/*/SKILL.md"}]},
        "history": {"input": "messages"},
    }
    context = assemble({"version": 1, "model": "gpt-5.4", "tiers": tiers}, {"messages": []})
    assert prose(300, 171) in context.text
    assert prose(300, 99) not in context.text

    (waiting,) = [record.id for record in context.shed if "gate99" in record.id]
    assert prose(300, 99) in context.answer("fetch_context", {"id": waiting})


def test_in_a_langgraph_graph_the_request_is_cut_and_the_checkpoint_stays_whole(server):
    spec = {"version": 1, "model": "gpt-5.4", "window": "8k", "tiers": {"history": {"input": "messages"}}}
    agent = create_agent(ChatOpenAI(model="gpt-5.4"), middleware=[AssemblerMiddleware(spec)])
    builder = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent")
    graph = builder.compile(checkpointer=InMemorySaver())
    thread = {"configurable": {"thread_id": "one"}}
    history = [*chat(200), {"role": "user", "content": "And then?"}]

    graph.invoke({"messages": history}, thread)
    assert len(server.received[0].body["messages"]) < len(history) / 2
    assert len(graph.get_state(thread).values["messages"]) == len(history) + 1


def test_the_demo_explains_a_request_that_had_to_shed(server):
    makefile = (ROOT / "Makefile").read_text(encoding="utf-8")
    command = re.search(r"^demo:.*\n\t\$\(BIN\)/(.*)", makefile, re.MULTILINE)[1]
    done = subprocess.run(f"{command} --json", shell=True, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["shed"]


def test_the_readmes_margins_are_those_of_claude_and_gemini():
    margins = []
    for model in ("claude-sonnet-4-6", "claude-opus-4-8", "gemini-3.5-flash"):
        tiers = {"history": {"input": "messages"}}
        spec = compile_spec({"version": 1, "model": model, "window": "101k", "reserve_output": "1k", "tiers": tiers})
        margins.append(1 - spec.limit / 100_000)
    assert f"{min(margins):.0%} to {max(margins):.0%} of the limit" in (ROOT / "README.md").read_text(encoding="utf-8")


def test_the_readmes_four_specs_run_on_their_samples():
    paths = list((ROOT / "specs").glob("*.context.yaml"))
    assert len(paths) == 4
    for path in paths:
        sample = path.with_name(path.name.removesuffix(".context.yaml")) / "inputs.yaml"
        assert assemble(path, yaml.safe_load(sample.read_bytes())).request


@pytest.fixture
def recipes(server):
    names = run_page(ROOT / "docs/recipes.md")
    server.received.clear()
    yield names
    names["db"].close()


def test_the_recipes_specs_draw_no_warning(recipes):
    done = subprocess.run(["assembler", "validate", "--strict"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "coder.context.yaml" in done.stdout


def test_the_coding_recipe_cuts_long_output_and_fetches_it(recipes, server):
    log = [f"Compiled module_{number}.py in {number % 97} ms" for number in range(6000)]
    log[2999] = "ERROR: coupon.py is broken"
    Path("build.log").write_text("\n".join(log))
    fetch = ("fetch_context", {"id": "messages[1]", "range": "lines 1500-1501"})
    replies = [Reply(calls=[("bash", {"command": "cat build.log"})]), Reply(calls=[fetch]), "Fixed."]
    server.script = lambda body: replies.pop(0)
    assert recipes["work"]("Fix the build.") == "Fixed."
    *_, cut, _, fetched = server.received[-1].body["messages"]
    assert len(str(cut)) < Path("build.log").stat().st_size / 3
    assert "coupon.py is broken" in str(cut)
    assert "module_1500.py" in str(fetched)


def test_the_chat_recipe_remembers_an_early_fact(recipes, server):
    history = []
    recipes["chat"](history, "My booking code for the Vienna train is QX-7741.")
    for seed in range(60):
        history += [{"role": "user", "content": prose(30, seed)}, {"role": "assistant", "content": prose(400, seed)}]
    recipes["chat"](history, "What was my booking code?")
    messages = server.received[-1].body["messages"]
    assert len(messages) < len(history) / 2
    assert "QX-7741" in str(messages)
    assert "Today is" in str(messages[-1])


def test_the_subagent_starts_from_a_focused_handover_and_hands_one_back(recipes, server):
    job = "Find why the voucher rounding drifts."
    finding = "The voucher rounding drifts in ledger_v2"
    parent = [user("Audit the shop. Never touch the migrations.")]
    for number in range(300):
        output = finding if number == 40 else f"Shelf {number} is in order"
        parent += tool_round(number, output, "bash", {"command": f"./audit_{number}.sh"})
    assert finding not in handover(parent, max_tokens=2000)

    replies = [Reply(calls=[("read_file", {"path": "vouchers.py"})]), "Each share is rounded before the sum."]
    server.script = lambda body: replies.pop(0)
    tools = [{"name": "read_file", "description": "Read a file.", "inputSchema": {}}]
    report = recipes["delegate"](job, parent, tools, lambda *_: prose(2000))

    first, last = [str(request.body) for request in server.received]
    assert finding in first
    assert "Never touch the migrations." in first
    assert prose(2000) in last
    assert report.startswith("Each share is rounded before the sum.")
    assert "read_file(vouchers.py)" in report
    assert len(report) < len(prose(2000)) / 10


def test_the_sqlite_recipe_moves_its_start_in_blocks(recipes, server):
    blocks = []

    def recorded_handover(messages, **options):
        blocks.append(messages)
        return handover(messages, **options)

    recipes.update(BLOCK=10, handover=recorded_handover)
    history = [user("The till's code is QX-7741.")]
    recipes["save"]("bo", history[0])
    for number in range(30):
        for message in tool_round(number, f"Day {number} balances."):
            recipes["save"]("bo", message)
            history.append(message)
        history.append(recipes["respond"]("bo").model_dump(exclude_none=True))

    sent = [request.body["messages"] for request in server.received]
    misses = [after for before, after in pairwise(sent) if after[: len(before)] != before]
    assert len(misses) == len(blocks) > 5
    assert max(map(len, sent)) <= 20 + 2  # two blocks, the instructions and the handovers
    assert "QX-7741" in str(sent[-1])
    assert "March" not in str(sent)  # another chat's

    covered = [message for block in blocks for message in block]
    assert covered == history[: len(covered)]
    assert recipes["db"].execute("SELECT count(*) FROM handovers").fetchone() == (len(blocks),)
    assert any(len(block) > 10 for block in blocks)  # it would have ended between a call and its result
    assert all(block[0]["role"] != "tool" for block in blocks)


def test_the_sqlite_recipe_reads_a_long_history_a_little_at_a_time(recipes):
    for message in [user("Check each day."), *loop(1000, words=5)]:
        recipes["save"]("bo", message)
    recipes["respond"]("bo")

    rows = []
    recipes["db"].row_factory = lambda cursor, row: rows.append(row) or row
    recipes["respond"]("bo")
    assert 250 < len(rows) < 510


def test_the_room_recipe_leaves_the_cache_intact(recipes, server):
    history = []
    for seed in range(40):
        history.append(user(prose(900, seed)))
        history.append(recipes["research"](history))

    rooms = []
    prefixes = []
    for request in server.received:
        blocks = [*request.body["system"]]
        for message in request.body["messages"]:
            content = message["content"]
            blocks += [{"text": content}] if isinstance(content, str) else content
        marker = max(index for index, block in enumerate(blocks) if "cache_control" in block)
        cached = blocks[: marker + 1]
        *uncached, state = blocks[marker + 1 :]
        assert len(uncached) <= 2  # recalled passages, and the message that recalled them
        rooms.append(int(re.search(r"shortened: (\d+) tokens", state["text"])[1]))
        prefixes.append([block["text"] for block in cached])

    steps = [after > before for before, after in pairwise(rooms)]
    misses = [after[: len(before)] != before for before, after in pairwise(prefixes)]
    assert misses == steps
    assert 1 <= sum(steps) <= 3
    assert len(set(rooms)) == len(rooms)


def test_the_summary_recipe_pays_for_each_summary_once(recipes, server):
    prompts = []

    def script(body):
        if body["model"] == "gpt-5.4":
            return "Noted."
        prompts.append(body["messages"][0]["content"])
        return f"Summary number {len(prompts)}."

    server.script = script
    history = []
    for seed in range(40):
        history.append(user(prose(600, seed)))
        recipes["converse"](history, "3 May")
        history.append(assistant("Noted."))

    assert 2 <= len(prompts) <= 6
    assert sum(prose(600, 0) in prompt for prompt in prompts) == 1
    assert "<notes>Summary number 1.</notes>" in prompts[1]
    assert f"Summary number {len(prompts)}." in " ".join(texts(server.received[-1].body))


def test_the_rag_recipe_sends_the_best_hits(recipes, server):
    hits = [{"id": f"page-{number}", "text": prose(500, number), "score": number} for number in range(40)]
    _, sent = recipes["answer"]("What is covered?", hits)
    assert "page-39" in sent
    assert "page-0" not in sent
    assert hits[-1]["text"] in str(server.received[-1].body)


def test_the_tools_recipe_loads_what_the_model_searches_for(recipes, server):
    replies = [Reply(calls=[("search_tools", {"query": "gate 488"})]), Reply(calls=[("open_gate_488", {})]), "Open."]
    server.script = lambda body: replies.pop(0)
    assert recipes["operate"]("Let the lorry in.", recipes["gates"], lambda name, _: f"Ran {name}.") == "Open."
    first, *_, last = [request.body for request in server.received]
    assert "open_gate_488" not in str(first["tools"])
    assert "open_gate_488" in str(last["tools"])
    assert last["messages"][-1]["content"] == "Ran open_gate_488."


def test_the_erasure_recipe_leaves_nothing_of_one_user_and_all_of_another(recipes, server):
    def stored():
        return b"".join(bytes(path) + (path.read_bytes() if path.is_file() else b"") for path in Path().rglob("*"))

    histories = {name: [user(f"I am {name}."), *chat(60, words=300)[1:], user("Well?")] for name in ("zelda", "quinn")}
    for name, history in histories.items():
        server.script = lambda body, name=name: f"Summary of {name}."
        recipes["context_for"](name, history, "3 May").remember("name", f"Note on {name}.")
    before = recipes["context_for"]("quinn", histories["quinn"], "3 May")
    assert all(text in stored() for text in (b"I am zelda", b"Summary of zelda", b"Note on zelda"))
    Path("logs/calls.jsonl").rename("logs/calls.jsonl.1")
    server.received.clear()

    recipes["erase_user"]("zelda")

    assert b"zelda" not in stored()
    assert recipes["context_for"]("quinn", histories["quinn"], "3 May").request == before.request
    assert "Summary of quinn." in before.text
    assert not server.received


def test_the_snapshot_recipe_fails_once_the_request_changes(recipes, monkeypatch):
    snapshot_test = recipes["test_the_chat_request_is_unchanged"]
    monkeypatch.setenv("UPDATE_SNAPSHOTS", "1")
    snapshot_test()
    monkeypatch.delenv("UPDATE_SNAPSHOTS")
    snapshot_test()
    assert "<work_log>" in Path("chat.snapshot.json").read_text()

    spec = Path("chat.context.yaml")
    spec.write_text(spec.read_text().replace("their travels", "their holidays abroad"))
    caches.clear()
    with pytest.raises(AssertionError):
        snapshot_test()


def test_the_fallback_recipe_refits_and_changes_provider(recipes, server):
    history = []
    for seed in range(30):
        history += [{"role": "user", "content": prose(30, seed)}, {"role": "assistant", "content": prose(400, seed)}]
    too_long = Refusal(400, "prompt is too long: 20000 tokens > 16000 maximum")
    replies = [too_long, "Refitted.", Refusal(404, "The model is retired."), "From the backup.", "Back again."]
    server.script = lambda body: replies.pop(0)
    for _ in range(3):
        history.append({"role": "user", "content": "Where is my tent?"})
        history.append(recipes["ask"](history))

    refused, refitted, _, backup, last = server.received
    assert len(str(refitted.body)) < len(str(refused.body))
    assert (backup.api, last.api) == ("openai-chat", "anthropic")
    assert "Refitted." in str(backup.body)
    assert "From the backup." in str(last.body)
