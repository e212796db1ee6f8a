"""The notebooks as files, the copies for students, and a room with no network. nbval runs the notebooks."""

import os
import re
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import hosting
import nbformat
import pytest
import tiny
import torch
from jupyter_client.manager import start_new_kernel

import mrc_lab as lab
from mrc_lab import course
from mrc_lab._cli import preparation
from mrc_lab._cli.main import main
from mrc_lab.training.run import Run

ROOT = Path(__file__).parent.parent
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))

OFFLINE = """
import socket, nltk, mrc_lab as lab

def refuse(*_):
    raise AssertionError("the network was used")

socket.socket.connect = socket.getaddrinfo = refuse
nltk.data.path.clear()
reader, examples = lab.load_reader(), lab.load_examples("sample")[:1]
[result] = lab.attack(reader, examples, lab.GradientAttack(max_steps=1))
print(result.clean_prediction.text, len(lab.load_examples("addonesent")))
"""


def is_solution(cell):
    return "solution" in cell.metadata.get("tags", [])


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_reads_well_on_github(path):
    notebook = nbformat.read(path, as_version=4)
    nbformat.validate(notebook)
    assert path.stat().st_size < 1_000_000 and "widgets" not in notebook.metadata
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    outputs = [output for cell in code for output in cell.outputs]
    assert not [
        output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"
    ]
    assert sum(map(is_solution, code)) >= 2


def test_the_notebooks_first_cells_follow_from_the_one_address():
    assert [path.name for path, text in hosting.notebooks().items() if text != path.read_text("utf-8")] == []


def test_a_notebook_has_a_badge_once_there_is_an_address(tmp_path):
    copy = tmp_path / NOTEBOOKS[0].name
    copy.write_text(hosting.hosted(NOTEBOOKS[0], "https://github.com/owner/name.git"), "utf-8")
    opening, first, *_ = nbformat.read(copy, as_version=4).cells
    assert (
        f"(https://colab.research.google.com/github/owner/name/blob/main/notebooks/{copy.name})"
        in opening.source
    )
    assert '"git+https://github.com/owner/name.git"' in first.source
    assert "colab.research" not in hosting.hosted(copy, None)


def test_make_test_runs_the_notebooks_on_a_gpu():
    [startup] = re.findall(r'PYTHONSTARTUP="\$\(CURDIR\)/(\S+)"', (ROOT / "Makefile").read_text())
    manager, client = start_new_kernel(env=os.environ | {"PYTHONSTARTUP": str(ROOT / startup)})
    reply = client.execute_interactive("import torch; assert torch.ones(1).cuda().is_cuda", timeout=120)
    manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok"


def test_student_copies_have_stubs_and_keep_the_checks(tmp_path):
    command = [sys.executable, ROOT / "scripts" / "student_copies.py", tmp_path]
    subprocess.run(command, check=True)
    for path in NOTEBOOKS:
        original, copy = (nbformat.read(p, as_version=4).cells for p in (path, tmp_path / path.name))
        by_id = {cell.id: cell for cell in copy}
        for cell, following in pairwise(original):
            if not is_solution(cell):
                assert by_id[cell.id] == cell
            elif cell.cell_type == "code":
                assert "= ...  # your code" in by_id[cell.id].source and not by_id[cell.id].outputs
                assert "assert" in by_id[following.id].source
            else:
                assert cell.id not in by_id
    again = subprocess.run(command, capture_output=True, text=True)
    assert again.returncode == 1 and "may hold someone's work" in again.stderr


def test_paper_scale_without_a_gpu_says_what_it_would_cost(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    sizes = {"sample": 1, "laptop": 2, "paper": 3, "paper_cost": "it takes a week"}
    assert course.at_scale("laptop", **sizes) == 2
    with pytest.raises(RuntimeError, match="it takes a week"):
        course.at_scale("paper", **sizes)


def test_prepared_readers_are_built_once_and_found(tmp_path, monkeypatch, capsys):
    built = []
    monkeypatch.setenv("MRC_LAB_DATA", str(tmp_path / "course"))
    monkeypatch.setattr(preparation, "load_reader", lambda **_: tiny.bert())
    monkeypatch.setattr(
        preparation, "trained_reader", lambda name, _: built.append(name) or [Run(tiny.student(), [])]
    )
    for readers in (["drqa"], ["hardened", "drqa", "qanet"]):
        assert main(["prepare", "--scale", "sample", "--readers", *readers]) == 0
    assert built == ["drqa", "qanet"]
    assert course.trained("drqa").fingerprint() == tiny.student().fingerprint()
    assert "drqa: prepared at sample scale" in capsys.readouterr().out


def test_after_prepare_nothing_needs_the_network(tmp_path, public_data, distilbert, monkeypatch):
    monkeypatch.setattr(preparation, "SQUAD", {})  # slow to copy, and found in the same way as AddSent
    assert main(["prepare", "--out", str(tmp_path / "course"), "--readers"]) == 0
    empty = {name: str(tmp_path / name) for name in ("HF_HOME", "HF_HUB_CACHE", "MRC_LAB_CACHE")}
    env = os.environ | empty | {"MRC_LAB_DATA": str(tmp_path / "course")}
    done = subprocess.run([sys.executable, "-c", OFFLINE], env=env, capture_output=True, text=True)
    assert done.stdout == f"Martha Quill {len(lab.load_examples('addonesent'))}\n", done.stderr
