"""The manual's examples run, its links lead somewhere, and its figures are the recorded ones."""

import ast
import json
import re
import shlex
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import pytest
import result_tables as figures
import tiny
import write_docs

import mrc_lab as lab
from mrc_lab import course
from mrc_lab._cli.main import build_parser, main
from mrc_lab.attacks import resolve
from mrc_lab.experiments.benchmark import BENCHMARK
from mrc_lab.experiments.classic import COMPARED
from mrc_lab.experiments.training_texts import TERMS
from mrc_lab.readers import DEFAULT_READER, HARDENED
from mrc_lab.training.classic import EQUAL_BUDGET

ROOT = Path(__file__).parent.parent
PAGES = {
    path: path.read_text(encoding="utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("d*/*.md")])
}
RESULTS = PAGES[ROOT / "docs" / "results.md"]
PERFORMANCE = " ".join(PAGES[ROOT / "docs" / "performance.md"].split())
PUBLIC = {name: thing for _, name, thing in write_docs.public_names()}
PLAIN = {key: value for key, value in asdict(lab.Recipe.plain()).items() if not key.startswith("budget")}
WITH_INTERVAL = r"[-+]?[\d.]+%? \([-+]?[\d.]+ to [-+]?[\d.]+%?\)"


def commands(text):
    return [
        shlex.split(line, comments=True) for line in re.findall(r"^ +python -m mrc_lab (.+)$", text, re.M)
    ]


@pytest.fixture
def workplace(tmp_path, monkeypatch, public_data, spacy_model):
    """An empty folder to work in, with tiny readers under the names of the default and the hardened one."""
    tiny.bert().save(tmp_path / "data" / "models" / DEFAULT_READER)
    (tmp_path / "data" / "addonesent.json.gz").write_bytes((public_data / "addonesent.json.gz").read_bytes())
    tiny.vetoed(tiny.bert()).save(tmp_path / HARDENED)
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


@pytest.mark.parametrize(("name", "thing"), PUBLIC.items(), ids=list(PUBLIC))
def test_a_public_name_has_a_docstring_that_names_its_arguments(name, thing):
    if name not in write_docs.CONSTANTS:
        # A subclass may leave its arguments to the class that its docstring names.
        bases = [base for base in getattr(thing, "__mro__", ())[1:] if f"`{base.__name__}`" in thing.__doc__]
        text = " ".join(own.__doc__ for own in (thing, *bases))
        assert not text.startswith(f"{name}(")  # what a dataclass makes up
        assert [a.name for a in write_docs.arguments(thing) if not re.search(rf"`{a.name}\b", text)] == []


def names_used(code):
    """The (module, name) pairs that some code takes from the package."""
    nodes, modules = list(ast.walk(ast.parse(code))), {"lab": "mrc_lab"}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("mrc_lab"):
            for name in (alias.name for alias in node.names):
                if f"{node.module}.{name}" in write_docs.PUBLIC_MODULES:
                    modules[name] = f"{node.module}.{name}"
                else:
                    yield node.module, name
    for node in nodes:
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in modules:
            yield modules[node.value.id], node.attr


def test_the_notebooks_and_the_manual_use_only_public_names():
    programs = ["\n".join(re.findall(r"```python\n(.*?)```", text, re.S)) for text in PAGES.values()]
    for path in (ROOT / "notebooks").glob("*.ipynb"):
        cells = json.loads(path.read_bytes())["cells"]
        programs.append("\n".join("".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"))
    used = {pair for code in programs for pair in names_used(code)}
    public = {
        (module, name) for module in write_docs.PUBLIC_MODULES for name in import_module(module).__all__
    }
    assert len(used) > 60 and used - public == set()


def test_the_generated_tables_and_the_reference_are_up_to_date():
    assert [path.name for path, text in write_docs.pages().items() if text != PAGES[path]] == []


def test_no_other_figure_with_an_interval_is_typed_in():
    tables = " ".join(table[0] for text in PAGES.values() for table in write_docs.TABLE.finditer(text))
    known = set(re.findall(WITH_INTERVAL, " ".join([tables, *figures.quoted()])))
    given = set(re.findall(WITH_INTERVAL, " ".join((RESULTS + PAGES[ROOT / "README.md"]).split())))
    assert given - known == set()


@pytest.mark.parametrize("part", [*figures.SEEDS, "paper", "copy", "addsentdiverse", "both"])
def test_the_recorded_retraining_is_the_plain_recipe_and_its_control_is_fair(part):
    untouched, control, run = (course.recorded(f"table2-{name}") for name in ("untouched", "control", part))
    seed = figures.SEEDS.index(part) if part in figures.SEEDS else 0
    assert run["settings"] == PLAIN | {"seed": seed}
    assert control["settings"] == PLAIN | {"seed": 0} and control["attack"] is None
    if part in figures.SEEDS:
        assert resolve(run["attack"]) == lab.GradientAttack.teaching()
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
    assert runs[-1]["settings"] == PLAIN | {"seed": 0}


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
    return course.recorded(f"benchmark-{name}")["summary"], figures.benchmark_rows(name)


@pytest.mark.parametrize("name", BENCHMARK)
def test_the_recorded_benchmark_has_todays_settings(name):
    assert resolve(course.recorded(f"benchmark-{name}")["attack"]) == BENCHMARK[name].method


def test_the_benchmarks_comparisons_are_the_recorded_ones():
    tuned, _ = benchmark("tuned")
    for name in ("paper", "addany", "gcg"):
        assert f"{tuned['fooled_a_second'] / benchmark(name)[0]['fooled_a_second']:.1f} times" in PERFORMANCE
    (few, _), (many, _) = benchmark("tuned-50"), benchmark("tuned-500")
    assert f"{many['seconds'] / few['seconds']:.1f} times as long" in PERFORMANCE
    assert f"{many['peak_gb'] / few['peak_gb']:.2f} times the peak memory" in PERFORMANCE
    _, rows = benchmark("diverse")
    assert all(figures.fooled(f"benchmark-{name}") in PERFORMANCE for name in ("roberta", "diverse"))
    for weight, similarity in (("lambda_q", "question_similarity"), ("lambda_a", "answer_similarity")):
        means = rows.groupby(weight)[similarity].mean()
        assert f"{(means[-10] - means[10]) / rows[similarity].std():.2f} " in PERFORMANCE
    labels = json.loads((ROOT / "data" / "results" / "tuned-labels.json").read_text())["texts"]
    assert f"{sum(row['answers_or_contradicts'] for row in labels)} of {len(labels)} " in PERFORMANCE
