import ast
import os
import re
import subprocess
import sys
import tomllib
import zipfile
from dataclasses import dataclass
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest
import tiny
from packaging.requirements import Requirement
from pydantic import PositiveInt

from experiments.write_docs import hosting
from mrc_lab._runtime.settings import Settings

ROOT = Path(__file__).parent.parent


def test_the_two_dependency_lists_agree():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    pip = {
        *project["dependencies"],
        *(d for extra in project["optional-dependencies"].values() for d in extra),
    }
    conda = re.findall(r"^ +- (\S+>=\S+)$", (ROOT / "environment.yml").read_text(), re.MULTILINE)
    assert {line.replace("pytorch", "torch").replace("-base", "") for line in conda} == pip


def test_installing_on_colab_replaces_nothing():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = map(Requirement, [*project["dependencies"], *project["optional-dependencies"]["course"]])
    colab = dict(re.findall(r"^(\S+)==(\S+)$", (ROOT / "tests" / "colab.txt").read_text(), re.MULTILINE))
    allowed = [colab[need.name] in need.specifier for need in wanted if need.name in colab]
    assert len(allowed) >= 8 and all(allowed)


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, mrc_lab; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    heavy = {"transformers", "accelerate", "datasets", "nltk", "spacy", "pandas", "matplotlib", "ipywidgets"}
    assert "mrc_lab.reporting.report" in loaded.split() and not heavy & set(loaded.split())


FROM_THE_WHEEL = """
import sys
sys.modules["spacy"] = None  # Hugging Face readers must not need it
import mrc_lab as lab
from mrc_lab import course, demo

demo.demo(lab.load_reader("reader"), lab.load_reader("reader"), lab.guard("reader"), method="copy")
assert len(lab.load_examples("honest")) >= 200
print(lab.load_reader("distilbert-hardened").predict(lab.load_examples("sample")[:1])[0].text)
print(lab.__file__, *course.recorded("headline"))
"""


def test_the_wheel_runs_the_demos_job_outside_the_checkout(tmp_path, distilbert):
    subprocess.run(
        [sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True
    )
    [wheel] = tmp_path.glob("*.whl")
    assert sum(file.file_size for file in zipfile.ZipFile(wheel).infolist()) < 8e6  # 6.2 MB of it adapters
    # A notebook's first cell installs it, as on a hosted service that lacks it.
    hosted = f"import sys; sys.modules['mrc_lab'] = None\n{hosting.install_cell(None)}"
    apart = os.environ | {"PIP_TARGET": str(tmp_path / "site"), "PIP_NO_DEPS": "1"}
    subprocess.run([sys.executable, "-c", hosted], cwd=tmp_path, env=apart, check=True)
    tiny.bert().save(tmp_path / "reader")
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    command = [sys.executable, "-c", FROM_THE_WHEEL]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True, errors="replace")
    assert "00_tour.ipynb.\nMartha Quill" in done.stdout, done.stderr
    assert done.stdout.endswith(f"{tmp_path / 'site' / 'mrc_lab' / '__init__.py'} untouched hardened\n")


def imports():
    """Each module's imports from the package, those inside functions included."""
    files = {".".join(p.relative_to(ROOT).with_suffix("").parts): p for p in (ROOT / "mrc_lab").rglob("*.py")}
    known, found = {name.removesuffix(".__init__") for name in files}, {}
    for name, path in files.items():
        own = found[name.removesuffix(".__init__")] = set()
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level:
                source = resolve_name("." * node.level + (node.module or ""), name.rpartition(".")[0])
                own |= {f"{source}.{a.name}" if f"{source}.{a.name}" in known else source for a in node.names}
    return found


def test_no_import_goes_in_a_circle():
    parts = {}
    for module, used in imports().items():
        own = module.split(".")[1:2]
        parts.setdefault(*own or [""], set()).update({name.split(".")[1] for name in used} - {*own})
    for graph in (imports(), parts):
        TopologicalSorter(graph).prepare()
    assert not parts["_runtime"]
    edge = {"mrc_lab.readers.free_form", "mrc_lab.readers.generative", "mrc_lab.readers.endpoint"}
    assert {module for module, used in imports().items() if used & edge} - edge == {"mrc_lab.readers"}


def test_the_package_imports_no_experiment():
    sources = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "mrc_lab").rglob("*.py")}
    statement = re.compile(r"^ *(from|import) experiments\b", re.MULTILINE)
    assert [name for name, source in sources.items() if statement.search(source)] == []


LAYERS = ["readers", "training", "liu2020", "attacks", "defences", "reporting", "_cli"]


def test_imports_point_only_upward():
    wrong = [
        (module, used)
        for module, found in imports().items()
        for used in found
        for own, other in [(module.partition(".")[2].split(".")[0], used.split(".")[1])]
        if own in LAYERS and other in LAYERS and LAYERS.index(other) > LAYERS.index(own)
    ]
    assert wrong == [] and "mrc_lab.liu2020.retraining" in imports()["mrc_lab.defences.adversarial_training"]


def test_the_papers_method_reads_in_one_sitting():
    files = (ROOT / "mrc_lab" / "liu2020").glob("*.py")
    assert 0 < sum(len(path.read_text(encoding="utf-8").splitlines()) for path in files) <= 900


def test_settings_are_checked_under_postponed_annotations():
    @dataclass(frozen=True)
    class Mine(Settings):
        size: "PositiveInt | None" = None

    assert Mine(3).size == 3
    with pytest.raises(ValueError, match="size should be greater than 0"):
        Mine(0)
