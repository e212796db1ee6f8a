"""The site, built as `make site` builds it."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from bs4 import BeautifulSoup

ROOT = Path(__file__).parent.parent
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


def build(source, out):
    pytest.importorskip("myst_nb")
    [options] = re.findall(r"-m sphinx (.+)", (ROOT / "Makefile").read_text())
    arguments = [argument.replace("_site", str(out)) for argument in shlex.split(options)]
    command = [sys.executable, "-m", "sphinx", *arguments]
    return subprocess.run(command, cwd=source, capture_output=True, text=True)


def parsed(out):
    return {path: BeautifulSoup(path.read_bytes(), "html.parser") for path in out.glob("html/**/*.html")}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    out = tmp_path_factory.mktemp("site").resolve()
    done = build(ROOT, out)
    assert done.returncode == 0, done.stderr
    return out / "html", parsed(out)


def test_every_link_and_picture_leads_somewhere(site):
    folder, pages = site
    anchors = {path: {"", *(tag["id"] for tag in page.select("[id]"))} for path, page in pages.items()}
    broken = []
    for path, page in pages.items():
        for tag in page.select("[href], [src]"):
            link = urlsplit(tag.get("href", tag.get("src")))
            if link.scheme:
                continue
            target = (path.parent / unquote(link.path)).resolve() if link.path else path
            if not target.is_file() or unquote(link.fragment) not in anchors.get(target, {""}):
                broken.append((path.name, link.geturl()))
    assert broken == []
    offered = {link["href"] for link in pages[folder / "index.html"].select(".sidebar-tree a")}
    sources = [*NOTEBOOKS, *(ROOT / "docs").glob("*.md")]
    assert {f"{path.parent.name}/{path.stem}.html" for path in sources} <= offered
    assert "lighthous" in (folder / "searchindex.js").read_text("utf-8")  # the index holds stems


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_has_its_figures_equations_and_pictures_of_its_widgets(site, path):
    folder, pages = site
    page = pages[folder / "notebooks" / f"{path.stem}.html"].article
    cells = nbformat.read(path, as_version=4).cells
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", [])]
    figures = sum("image/png" in output for output in outputs)
    widgets = sum("run this cell in Jupyter" in output.get("text/plain", "") for output in outputs)
    assert len(page.select(".cell_output img")) == figures + widgets
    prose = " ".join(cell.source for cell in cells if cell.cell_type == "markdown")
    assert len(page.select(".math")) == len(re.findall(r"\$\$.+?\$\$|\$.+?\$", prose, re.S))
    assert "HIDDEN TESTS" not in page.text
    assert page.select("details.hide") and "pip" not in page.select_one(".cell_input").text


@pytest.fixture
def project(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "docs" / "site", source / "docs" / "site")
    (source / "docs" / "page.md").write_text("# Page\n\n## Part\n")
    settings = '[project]\nname = "name"\nurls.Repository = "https://github.com/owner/name.git"\n'
    (source / "pyproject.toml").write_text(settings)
    return source


def test_code_is_linked_to_the_repository_and_a_broken_link_fails_the_build(project, tmp_path):
    links = "[code](docs/site) [sound](docs/page.md#part) [page](docs/gone.md) [heading](docs/page.md#lost)"
    (project / "README.md").write_text(f"# Name\n\n{links}\n")
    done = build(project, tmp_path)
    assert done.returncode and len(done.stderr.splitlines()) == 2, done.stderr
    assert "gone" in done.stderr and "lost" in done.stderr
    front = parsed(tmp_path)[tmp_path / "html" / "index.html"]
    assert front.find("a", string="code")["href"] == "https://github.com/owner/name/blob/main/docs/site"
