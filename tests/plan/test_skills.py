"""Skills: what is sent of them, how the model loads one, and which files it can read."""

import pytest

from assembler import assemble, compile_spec
from tests.support.samples import loop, prose, sent, spec, tool_round, user

FETCH = "fetch_context"
OPENING = [user("Where are my parcels?")]


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def skill(tmp_path):
    def write(name, words=300, head=None):
        folder = tmp_path / "s" / name
        folder.mkdir(parents=True)
        head = head or f"name: {name}\ndescription: Handles {name}."
        (folder / "SKILL.md").write_text(f"---\n{head}\n---\n{prose(words, name)}")
        return prose(words, name)

    return write


def with_skills(budget=None, tools=None, **entry):
    tier = {"content": [{"file": "s/*/SKILL.md", **entry}], "budget": budget}
    return compile_spec(spec(6000, skills=tier, tools=tools))


def fetched(context, number, item_id):
    arguments = {"id": item_id}
    return tool_round(number, context.answer(FETCH, arguments), FETCH, arguments)


@pytest.mark.parametrize("keys", [{"cite": True}, {"budget": "700 tokens"}])
def test_a_loaded_skill_is_sent_once_on_every_turn_and_misses_the_cache_only_at_a_step(skill, keys):
    skill("parcels")
    body = skill("refunds")
    compiled = with_skills(**keys)
    before = assemble(compiled, {"messages": OPENING})
    assert body not in sent(before)
    history = OPENING + fetched(before, "load", "s/refunds/SKILL.md")
    for turn in range(60):
        context = assemble(compiled, {"messages": history})
        assert sent(context).count(body) == 1
        assert context.request["tools"] == before.request["tools"]
        if context.step == before.step:
            assert context.layout.system == before.layout.system
        history += loop(1, words=200, start=turn)
        if turn in (1, 50):
            history += fetched(context, f"again{turn}", "s/refunds/SKILL.md")
        before = context
    assert body in context.layout.system


@pytest.mark.parametrize("budget", [None, "1000 tokens"])
def test_an_oversized_skill_blocks_neither_later_skills_nor_history(skill, budget):
    skill("parcels", words=9000)
    body = skill("refunds")
    context = assemble(with_skills(budget), {"messages": OPENING + loop(10)})
    assert body in sent(context)
    assert "Handles parcels." in sent(context)
    assert context.step == 0
    assert "page 1 of" in context.fetch("s/parcels/SKILL.md")


def test_a_large_skill_leaves_its_room_to_smaller_ones(skill):
    skill("parcels", words=2000)
    body = skill("refunds")
    assert body in sent(assemble(with_skills("1000 tokens"), {"messages": OPENING}))


def test_the_first_user_message_chooses_among_skills(skill):
    other = skill("invoices")
    best = skill("parcels")
    text = sent(assemble(with_skills("600 tokens"), {"messages": OPENING}))
    assert best in text
    assert other not in text


def test_no_tool_is_named_when_fetch_is_off(skill):
    skill("parcels")
    skill("refunds")
    context = assemble(with_skills("600 tokens", tools={"fetch": False}), {"messages": OPENING})
    assert "Its instructions were left out" in sent(context)
    assert FETCH not in sent(context)


def test_only_the_files_in_a_skills_folder_can_be_read(skill, tmp_path):
    skill("parcels")
    folder = tmp_path / "s/parcels"
    (folder / "rates.md").write_bytes(b"\xef\xbb\xbfFive\r\neuros")
    (folder / "logo.png").write_bytes(b"\x89PNG")
    outside = tmp_path / "s/parcels-private.md"
    for path in (outside, folder / ".env"):
        path.write_text("Confidential")
    (folder / "link.md").symlink_to(outside)
    context = assemble(with_skills(), {"messages": OPENING})
    assert 'folder="s/parcels"' in sent(context)
    assert context.fetch("s/parcels/rates.md") == "Five\neuros"
    assert "not UTF-8" in context.fetch("s/parcels/logo.png")
    for name in ("../parcels-private.md", outside, "link.md", ".env", "missing.md", ""):
        assert context.fetch(f"s/parcels/{name}").endswith("Its files are: s/parcels/logo.png, s/parcels/rates.md]")
    for item_id in (str(outside), "s/parcels-private.md", "s/parcels/\0"):
        assert "Confidential" not in context.fetch(item_id)


def test_a_skill_beside_the_spec_does_not_open_the_project(tmp_path):
    (tmp_path / "SKILL.md").write_text("---\nname: a\ndescription: b\n---\nBody")
    (tmp_path / "notes.md").write_text("Confidential")
    context = assemble(spec(skills={"content": [{"file": "SKILL.md"}]}), {"messages": OPENING})
    assert "no item" in context.fetch("./notes.md")


def test_a_manual_only_skill_is_sent_only_when_the_spec_invokes_it(skill):
    body = skill("wipe", head="name: wipe\ndescription: Use when: told\ndisable-model-invocation: true # careful")
    context = assemble(with_skills(), {"messages": OPENING})
    assert "wipe" not in sent(context)
    assert "no item" in context.fetch("s/wipe/SKILL.md")
    invoked = spec(skills={"content": [{"file": "s/wipe/SKILL.md", "pin": True}]})
    assert body in sent(assemble(invoked, {"messages": OPENING}))


@pytest.mark.parametrize(
    ("lines", "description"),
    [
        ("description: Use when: reports are long", "Use when: reports are long"),
        ("description: Use when: reports\n  are long\nlicense: MIT", "Use when: reports are long"),
        ('description: "Tidy: all"\nargument-hint: [file] [format]', "Tidy: all"),
        ("argument-hint: [file] [format]\ndescription: >\n  Tidy\n  all", "Tidy all"),
        ("description: [Beta] Tidy", "[Beta] Tidy"),
        ("description: Posts to #general", "Posts to #general"),
    ],
)
def test_front_matter_loads_as_people_write_it(skill, lines, description):
    skill("folder", head=f"name: tidy\n{lines}")
    (entry,) = with_skills().tiers["skills"].entries
    assert (entry.name, entry.description) == ("tidy", description)
