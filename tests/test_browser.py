"""The widgets in a real JupyterLab page. MRC_LAB_SCREENSHOT names a file for the README's picture."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import pytest

CELLS = [
    """import mrc_lab as lab
from mrc_lab.analysis.distance import outcomes
from mrc_lab.views.attack_lab import AttackLab
from mrc_lab.views.explorer import Explorer
from mrc_lab.views.fool_it import FoolIt

reader = lab.load_reader()
AttackLab(reader)""",
    "FoolIt({'DistilBERT': reader})",
    """results = lab.attack(reader, lab.load_examples('sample')[:5], 'copy')
Explorer(outcomes({('DistilBERT', 'copy'): results}, reader))""",
]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
PATIENCE = 300_000  # milliseconds: a limit for a hung page, and no measure of speed


@pytest.fixture
def address(tmp_path, distilbert):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "widgets.ipynb")
    private = {f"JUPYTER_{part}_DIR": str(tmp_path / part) for part in ("CONFIG", "DATA", "RUNTIME")}
    token = secrets.token_hex()
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--expose-app-in-browser"),
        "--LabApp.news_url=None",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options],
        cwd=tmp_path,
        env=os.environ | private | {"JUPYTER_TOKEN": token},
    )
    try:
        deadline = time.monotonic() + PATIENCE / 1000
        while not (started := [f for f in tmp_path.glob("RUNTIME/jpserver-*.json") if f.stat().st_size]):
            assert server.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
            time.sleep(0.2)
        port = json.loads(started[0].read_text())["port"]
        yield f"http://127.0.0.1:{port}/lab/tree/widgets.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait()


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    playwright.expect.set_options(timeout=PATIENCE)
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(viewport={"width": 1350, "height": 2600})
        page.set_default_timeout(PATIENCE)
        yield page
        browser.close()


def test_a_learner_works_all_three_widgets(page, address):
    from playwright.sync_api import expect

    page.goto(address)
    expect(page.get_by_text("Python 3 (ipykernel) | Idle")).to_be_visible()
    page.evaluate("void jupyterapp.commands.execute('notebook:run-all-cells')")
    attack_lab, fool_it, explorer = (page.locator(".jp-OutputArea").nth(i) for i in range(3))
    expect(explorer.get_by_role("status")).to_contain_text("5 of 5 texts")
    status = attack_lab.get_by_role("status")

    def slide(label, key):
        attack_lab.locator(".widget-slider", has_text=label).locator(".noUi-handle").press(key)

    attack_lab.get_by_role("button", name="Run").click()
    expect(status).to_contain_text("Finished at step")
    first_run = attack_lab.locator("img").get_attribute("src")

    slide("λ_a", "Home")
    slide("Steps", "End")
    attack_lab.get_by_label("End early on a win").uncheck()
    attack_lab.get_by_role("button", name="Run").click()
    expect(status).to_contain_text(re.compile(r"Running: step \d\d\."))
    expect(attack_lab.locator("img")).not_to_have_attribute("src", first_run)
    attack_lab.get_by_role("button", name="Stop").click()
    expect(status).to_contain_text("Stopped at step")
    expect(attack_lab.get_by_label("Show")).to_have_value(re.compile("run 2: paper, λ_q -10, λ_a -10"))
    expect(attack_lab.get_by_role("button", name="Run")).to_be_enabled()
    if picture := os.environ.get("MRC_LAB_SCREENSHOT"):
        attack_lab.locator(".jp-OutputArea-output").screenshot(path=picture)

    fool_it.locator(".noUi-handle").press("ArrowRight")
    fool_it.get_by_label("Insert").fill("The Skerrow Point harbour was designed by Edwin Marsh.")
    fool_it.get_by_label("Insert").press("Enter")
    expect(fool_it).to_contain_text("DistilBERT: wrong")

    explorer.get_by_title(re.compile("^Distance")).first.click()
    expect(explorer.get_by_role("status")).to_contain_text("Distance")
    page.evaluate("void jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    time.sleep(6)
