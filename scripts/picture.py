"""Draws docs/replay.png: the replay page for a generated agent run. It needs Chromium and the dev extra.

python -m scripts.picture
"""

import shutil
from pathlib import Path

from playwright.sync_api import FloatRect, sync_playwright

from assembler import compile_spec
from assembler.debug.page import replay_page
from assembler.inspect import replay
from benchmarks import workloads

ROOT = Path(__file__).resolve().parent.parent

history = workloads.history(150)
replays = []
for window in ("24k", "48k", "96k"):
    spec = compile_spec(ROOT / "specs/agent.context.yaml", model="gpt-5", window=window)
    replays.append(replay(spec, history, {"task": workloads.TASK}, name=f"window={window}"))

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1080, "height": 1200}, device_scale_factor=1.5)
    page.set_content(replay_page((run.to_dict(), run.records()) for run in replays))
    page.keyboard.press("[")
    card = page.locator("#call").bounding_box()
    assert card
    clip = FloatRect(x=0, y=0, width=1080, height=card["y"] + card["height"] + 14)
    page.screenshot(path=ROOT / "docs/replay.png", clip=clip)
