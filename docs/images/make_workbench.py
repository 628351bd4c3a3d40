"""Take the picture of the workbench: `PYTHONPATH=tests python docs/images/make_workbench.py`. It needs Chromium."""

import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright
from workbench_driver import CHROMIUM_FLAGS, Server, Tab

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    server = Server(Path(folder), "purcell-swimmer")
    try:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS)
        tab = Tab(browser.new_page(viewport={"width": 1440, "height": 680}), server)
        tab.go_to("Gait")
        tab.click("Design by hand")
        tab.click("Optimise")
        tab.sees("gait-note", "best for efficiency")
        tab.click("Cross-check")
        tab.sees("verdict", "Agree")
        time.sleep(3)
        tab.page.screenshot(path=Path(__file__).parent / "workbench.png")
    finally:
        server.kill()
