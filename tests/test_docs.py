"""The manual's examples run, its links lead somewhere, and its figures are the recorded ones."""

import json
import re
import shlex
from dataclasses import asdict
from pathlib import Path

import figures
import pandas as pd
import pytest
import tiny

import mrc_lab as lab
from mrc_lab import course
from mrc_lab.__main__ import build_parser, main
from mrc_lab.attacks import resolve
from mrc_lab.experiments.benchmark import BENCHMARK
from mrc_lab.experiments.classic import COMPARED, EQUAL_BUDGET
from mrc_lab.experiments.lessons import TERMS
from mrc_lab.metrics import rate_interval
from mrc_lab.readers import DEFAULT_READER
from mrc_lab.training.adversarial import TEACHING

ROOT = Path(__file__).parent.parent
PAGES = {
    path: path.read_text(encoding="utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("d*/*.md")])
}
RESULTS = PAGES[ROOT / "docs" / "results.md"]
PERFORMANCE = " ".join(PAGES[ROOT / "docs" / "performance.md"].split())
WITH_INTERVAL = r"[-+]?[\d.]+%? \([-+]?[\d.]+ to [-+]?[\d.]+%?\)"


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


def test_every_figure_with_an_interval_follows_from_the_per_question_scores():
    unexplained = " ".join(RESULTS.split())
    for figure in (" ".join(figure.split()) for section in figures.SECTIONS for figure in section()):
        assert figure in unexplained
        unexplained = unexplained.replace(figure, "")
    assert not re.findall(WITH_INTERVAL, unexplained)


def test_the_readme_only_repeats_figures():
    repeated = re.findall(WITH_INTERVAL, " ".join(PAGES[ROOT / "README.md"].split()))
    assert repeated and all(figure in RESULTS + PERFORMANCE for figure in repeated)


@pytest.mark.parametrize("part", [*figures.SEEDS, "paper", "copy", "addsentdiverse", "both"])
def test_the_recorded_retraining_is_todays_default_and_its_control_is_fair(part):
    untouched, control, run = (course.recorded(f"table2-{name}") for name in ("untouched", "control", part))
    seed = figures.SEEDS.index(part) if part in figures.SEEDS else 0
    assert run["settings"] == asdict(lab.Recipe()) | {"seed": seed}
    assert control["settings"] == asdict(lab.Recipe()) | {"seed": 0} and control["attack"] is None
    if part in figures.SEEDS:
        assert resolve(run["attack"]) == TEACHING
    assert [row.get("steps") for row in run["history"]] == [row.get("steps") for row in control["history"]]
    assert untouched["reader_fingerprint"] == control["reader_fingerprint"] == run["reader_fingerprint"]
    assert all(
        run["questions"][label].keys() == rows.keys() for label, rows in untouched["questions"].items()
    )


def test_the_papers_recorded_attack_had_its_own_settings_and_no_fewer_passes_than_ours():
    theirs, ours = (course.recorded(f"table2-{name}") for name in ("paper", "tuned-0"))
    assert resolve(theirs["attack"]) == lab.GradientAttack.paper(max_steps=5)
    passes = [sum(row.get("passes", 0) for row in run["history"]) for run in (theirs, ours)]
    assert passes[0] >= passes[1] > 0


@pytest.mark.parametrize(("name", "trained_as"), [("drqa", "drqa-small"), ("qanet", "qanet")])
def test_a_classic_reader_is_the_same_one_in_the_comparison_and_before_retraining(name, trained_as):
    runs = [course.recorded(n) for n in (f"readers-{trained_as}", f"table2-{name}", f"table2-{name}-tuned")]
    assert len({run["reader_fingerprint"] for run in runs}) == 1
    assert runs[-1]["settings"] == asdict(lab.Recipe()) | {"seed": 0}


def test_the_compared_readers_trained_on_the_same_questions():
    runs = [course.recorded(f"readers-{name}") for name in COMPARED]
    assert {(run["size"], run["training"]["examples"]) for run in runs} == {EQUAL_BUDGET}
    assert len({(run["data_fingerprint"], run["history"][-1]["step"]) for run in runs}) == 1


@pytest.mark.parametrize("part", [part for part in TERMS if TERMS[part]])
def test_a_row_of_table_4_differs_from_the_whole_only_in_its_term(part):
    whole, run = (course.recorded(f"table4-{name}") for name in ("whole", part))
    assert run["attack"] == whole["attack"] | TERMS[part] != whole["attack"]
    assert run["texts"][-1].keys() == whole["texts"][-1].keys() != set()
    assert all(run[key] == whole[key] for key in ("settings", "precision", "reader_fingerprint"))


def benchmark(name):
    run = course.recorded(f"benchmark-{name}")
    return run["summary"], pd.DataFrame(run["questions"].values()).query("status != 'already_wrong'")


def fooled(rows):
    count = (rows.status == "fooled").sum()
    return "{} of {}, {:.1f}% ({:.1f} to {:.1f})".format(
        count, len(rows), 100 * count / len(rows), *rate_interval(count, len(rows))
    )


@pytest.mark.parametrize("name", BENCHMARK)
def test_the_benchmarks_figures_follow_from_its_questions(name):
    (summary, rows), run = benchmark(name), course.recorded(f"benchmark-{name}")
    assert resolve(run["attack"]) == BENCHMARK[name].method  # today's settings
    assert fooled(rows) in PERFORMANCE
    if name not in ("diverse", "roberta"):  # those two were not timed alone
        speed = (rows.status == "fooled").sum() / summary["seconds"]
        passes = f"{rows.forward.sum():,} | {rows.backward.sum():,}"
        assert (
            f"| {summary['seconds']:,.0f} | {speed:.3g} | {passes} | {summary['peak_gb']:.1f} |"
            in PERFORMANCE
        )


def test_the_benchmarks_comparisons_are_the_recorded_ones():
    (tuned, rows), readme = benchmark("tuned"), " ".join(PAGES[ROOT / "README.md"].split())
    assert fooled(rows) in readme
    for name in ("paper", "addany", "gcg"):
        assert f"{tuned['fooled_a_second'] / benchmark(name)[0]['fooled_a_second']:.1f} times" in PERFORMANCE
    (few, _), (many, _) = benchmark("tuned-50"), benchmark("tuned-500")
    assert f"{many['seconds'] / few['seconds']:.1f} times as long" in PERFORMANCE
    assert f"{many['peak_gb'] / few['peak_gb']:.2f} times the peak memory" in PERFORMANCE
    _, rows = benchmark("diverse")
    assert all(fooled(part) in PERFORMANCE for _, part in rows.groupby(["lambda_q", "lambda_a"]))
    for weight, similarity in (("lambda_q", "question_similarity"), ("lambda_a", "answer_similarity")):
        means = rows.groupby(weight)[similarity].mean()
        assert f"{(means[-10] - means[10]) / rows[similarity].std():.2f} " in PERFORMANCE
    labels = json.loads((ROOT / "data" / "results" / "tuned-labels.json").read_text())["texts"]
    assert f"{sum(row['answers_or_contradicts'] for row in labels)} of {len(labels)} " in PERFORMANCE
