"""Each notebook's first code cell, which installs the package on a hosted service, and its Colab badge.

Both follow from `Repository` in pyproject.toml.
"""

import re
import tomllib
from pathlib import Path

import nbformat

from .. import ROOT

CELL_ID = "install"
BADGE = re.compile(r"\n\n\[!\[Open in Colab\].*")
CELL = """# On Colab or another hosted Jupyter, this installs what is missing. Elsewhere it does nothing.
import subprocess
import sys
from importlib.util import find_spec
{imports}
if not find_spec("mrc_lab"):
    {source}
    widgets = ["ipywidgets", "plotly", "anywidget"]
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", source, *widgets], check=True)"""
UPLOADED = '''source = max(Path().glob("mrc_lab-*.whl"), default=None)
    assert source, "Upload mrc_lab's wheel beside this notebook first. docs/teaching.md says how."'''


def address() -> str | None:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return project.get("urls", {}).get("Repository")


def install_cell(repository: str | None) -> str:
    if repository:
        return CELL.format(imports="", source=f'source = "git+{repository}"')
    return CELL.format(imports="from pathlib import Path\n", source=UPLOADED)


def badge(repository: str | None, notebook: Path) -> str:
    """Colab opens notebooks from GitHub alone."""
    found = re.fullmatch(r"https://github\.com/(.+?)(\.git|/)?", repository or "")
    if not found:
        return ""
    link = f"https://colab.research.google.com/github/{found[1]}/blob/main/notebooks/{notebook.name}"
    return f"\n\n[![Open in Colab](https://colab.research.google.com/assets/colab-badge.svg)]({link})"


def hosted(path: Path, repository: str | None) -> str:
    """The notebook's file as it should be."""
    notebook = nbformat.read(path, as_version=4)
    opening, *rest = (cell for cell in notebook.cells if cell.id != CELL_ID)
    title, blank, text = BADGE.sub("", opening.source).partition("\n\n")
    opening.source = title + badge(repository, path) + blank + text
    notebook.cells = [opening, nbformat.v4.new_code_cell(install_cell(repository), id=CELL_ID), *rest]
    for count, cell in enumerate((cell for cell in notebook.cells if cell.cell_type == "code"), 1):
        for part in (cell, *(output for output in cell.outputs if "execution_count" in output)):
            part.execution_count = count
    return nbformat.writes(notebook) + "\n"


def notebooks() -> dict[Path, str]:
    return {path: hosted(path, address()) for path in sorted((ROOT / "notebooks").glob("*.ipynb"))}
