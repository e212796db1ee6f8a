"""The manual's examples run, its links lead somewhere, and its figures are the recorded ones."""

import re
import shlex
from pathlib import Path
from statistics import fmean

import pytest
import tiny

import mrc_lab as lab
from mrc_lab import course
from mrc_lab.__main__ import build_parser, main
from mrc_lab.readers import DEFAULT_READER

ROOT = Path(__file__).parent.parent
PAGES = {
    path: path.read_text(encoding="utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("d*/*.md")])
}
RESULTS = PAGES[ROOT / "docs" / "results.md"]


def commands(text):
    return [
        shlex.split(line, comments=True) for line in re.findall(r"^ +python -m mrc_lab (.+)$", text, re.M)
    ]


@pytest.fixture
def workplace(tmp_path, monkeypatch, public_data, spacy_model):
    """An empty folder to work in, with a tiny reader under the default one's name."""
    tiny.bert().save(tmp_path / "data" / "models" / DEFAULT_READER)
    (tmp_path / "data" / "addonesent.json.gz").write_bytes((public_data / "addonesent.json.gz").read_bytes())
    monkeypatch.setenv("MRC_LAB_DATA", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    "path", [p for p, text in PAGES.items() if "```python" in text], ids=lambda p: p.name
)
def test_the_python_examples_run(path, workplace, capsys):
    names = {"__name__": "example"}
    for block in re.findall(r"```python\n(.*?)```", PAGES[path], re.S):
        exec(block, names)
    assert capsys.readouterr().out


def test_the_command_line_examples_run(workplace):
    lines = commands(PAGES[ROOT / "docs" / "api.md"])
    assert len(lines) >= 5 and [main(line) for line in lines] == [0] * len(lines)


def test_the_long_commands_at_least_parse():
    lines = [line for text in PAGES.values() for line in commands(text)]
    assert len(lines) > 15 and all(build_parser().parse_args(line).run for line in lines)


def test_every_link_leads_to_a_file():
    links = [(p, link) for p, text in PAGES.items() for link in re.findall(r"\]\(([^)#:]+)[#)]", text)]
    assert links and not [link for path, link in links if not (path.parent / link).exists()]


def test_every_public_name_is_in_the_manual():
    manual = " ".join(PAGES.values())
    assert not [name for name in lab.__all__ if not re.search(rf"[`.]{name}\b", manual)]


@pytest.mark.parametrize("path", sorted(ROOT.glob("data/results/readers-*.json")), ids=lambda p: p.stem)
def test_a_readers_figures_follow_from_its_questions(path):
    run = course.recorded(path.stem)
    for label, questions in run["questions"].items():
        f1 = 100 * fmean(f1 for rows in questions.values() for _, f1 in rows)
        assert "{:.1f} ({:.1f} to {:.1f})".format(f1, *run["summary"][label]["f1_interval"]) in RESULTS


def test_the_hardening_figures_are_the_recorded_ones():
    summary = course.recorded("harden-report")["summary"]
    assert all("{f1:.1f} ({low:.1f} to {high:.1f})".format(**cell) in RESULTS for cell in summary["cells"])
    changes = {
        row["set"]: "{f1:+.1f} ({low:+.1f} to {high:+.1f})".format(**row) for row in summary["differences"]
    }
    assert all(change in RESULTS for change in changes.values())
    assert changes["DEV"] in PAGES[ROOT / "README.md"] and changes["AS worst"] in PAGES[ROOT / "README.md"]
