"""Draw each SVG of this folder as the PNG that `plots.diagram` shows. It needs chromium.

Usage: python docs/diagrams/draw.py
"""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

from mrc_lab.views.plots import DIAGRAMS

if __name__ == "__main__":
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(device_scale_factor=2)
        for source in sorted(Path(__file__).parent.glob("*.svg")):
            page.set_content(source.read_text(encoding="utf-8"))
            page.locator("svg").screenshot(path=DIAGRAMS / f"{source.stem}.png")
