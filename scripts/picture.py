"""Draws docs/replay.png: the replay page for a generated agent run. It needs Chromium and the dev extra.

python -m scripts.picture
"""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from assembler import compile_spec
from assembler.debug.page import replay_page
from assembler.inspect import replay
from benchmarks import workloads

ROOT = Path(__file__).resolve().parent.parent

spec = compile_spec(ROOT / "specs/agent.context.yaml", model="gpt-5", window=24_000)
run = replay(spec, workloads.history(150), {"task": workloads.TASK})
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1080, "height": 836}, device_scale_factor=1.5)
    page.set_content(replay_page([(run.to_dict(), run.records())]))
    page.screenshot(path=ROOT / "docs/replay.png")
