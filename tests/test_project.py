import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import tiny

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


FROM_THE_WHEEL = """
import sys
sys.modules["spacy"] = None  # Hugging Face readers must not need it
import mrc_lab as lab
from mrc_lab import course, demo

demo.demo(lab.load_reader("reader"), attacked=4, tested=10)
print(lab.__file__, course.recorded("addany-dev")["command"])
"""


def test_the_wheel_runs_the_demos_job_outside_the_checkout(tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
    [wheel] = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", wheel], check=True)
    tiny.bert().save(tmp_path / "reader")
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    command = [sys.executable, "-c", FROM_THE_WHEEL]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, errors="replace")
    assert "after minus before" in done.stdout, done.stderr
    assert done.stdout.endswith(f"{tmp_path / 'site' / 'mrc_lab' / '__init__.py'} attack\n")
