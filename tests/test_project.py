import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_two_dependency_lists_agree():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pip = {
        *project["dependencies"],
        *(d for extra in project["optional-dependencies"].values() for d in extra),
    }
    conda = re.findall(r"^ +- (\S+>=\S+)$", (ROOT / "environment.yml").read_text(), re.MULTILINE)
    assert {line.replace("pytorch", "torch").replace("-base", "") for line in conda} == pip


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, mrc_lab; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    heavy = {"transformers", "accelerate", "datasets", "nltk", "spacy", "pandas", "matplotlib", "ipywidgets"}
    assert "mrc_lab.reporting" in loaded.split() and not heavy & set(loaded.split())
