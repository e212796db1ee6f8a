"""The manual's examples run, its links lead somewhere, and its figures are the recorded ones."""

import ast
import json
import re
import shlex
from dataclasses import asdict
from importlib import import_module
from pathlib import Path

import pytest
import tiny

import mrc_lab as lab
from experiments import __main__ as experiments_command
from experiments.runs import EXPERIMENTS, validity
from experiments.runs.benchmark import BENCHMARK
from experiments.runs.classic import COMPARED
from experiments.runs.retraining import SMALL
from experiments.runs.setup import Setup
from experiments.tables import attacks, classic, liu
from experiments.tables.results import recorded
from experiments.write_docs import manual
from mrc_lab._cli.main import build_parser, main
from mrc_lab.attacks import resolve
from mrc_lab.defences.guard.checker import CHECKER
from mrc_lab.defences.veto.reader import HARDENED
from mrc_lab.readers import DEFAULT_READER
from mrc_lab.training.classic import EQUAL_BUDGET

ROOT = Path(__file__).parent.parent
PAGES = {
    path: path.read_text(encoding="utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("d*/*.md")])
}
RESULTS = PAGES[ROOT / "docs" / "results.md"]
METHOD = " ".join(PAGES[ROOT / "docs" / "method.md"].split())
PUBLIC = {name: thing for _, name, thing in manual.public_names()}
WITH_INTERVAL = r"[-+]?[\d.]+%? \([-+]?[\d.]+ to [-+]?[\d.]+%?\)"


def commands(text, module="mrc_lab"):
    return [
        shlex.split(line, comments=True) for line in re.findall(rf"^ +python -m {module} (.+)$", text, re.M)
    ]


@pytest.fixture
def workplace(tmp_path, monkeypatch, public_data, spacy_model):
    """An empty folder to work in, with tiny readers under the names of those that the manual loads."""
    tiny.bert().save(tmp_path / "data" / "models" / DEFAULT_READER)
    (tmp_path / "data" / "addonesent.json.gz").write_bytes((public_data / "addonesent.json.gz").read_bytes())
    tiny.vetoed(tiny.bert()).save(tmp_path / HARDENED)
    tiny.abstaining().save(tmp_path / CHECKER)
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
    assert len(lines) > 5 and all(build_parser().parse_args(line).run for line in lines)


def test_the_manual_names_only_experiments_and_parts_that_exist():
    lines = [line for text in PAGES.values() for line in commands(text, "experiments")]
    assert len(lines) > 15
    for line in lines:
        args = experiments_command.build_parser().parse_args(line)
        assert set(args.only) <= set(EXPERIMENTS[args.name]), line


def test_every_link_leads_to_a_file():
    links = [(p, link) for p, text in PAGES.items() for link in re.findall(r"\]\(([^)#:]+)[#)]", text)]
    assert links and not [link for path, link in links if not (path.parent / link).exists()]


def test_the_manual_stays_short():
    pages = [text for path, text in PAGES.items() if path.parent == manual.DOCS and path.stem != "reference"]
    assert 0 < len(pages) <= 11
    assert sum(len(text.encode()) for text in pages) <= 85_000


def test_troubleshooting_quotes_messages_that_the_package_has():
    trees = [ast.parse(path.read_bytes()) for path in (ROOT / "mrc_lab").rglob("*.py")]
    texts = [str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    first_cells = re.findall(r"^\| (`.+?`) \|", PAGES[manual.DOCS / "troubleshooting.md"], re.M)
    messages = re.findall(r"`(.+?)`", " ".join(first_cells))
    assert messages and [own for own in messages if not any(own in text for text in texts)] == []


@pytest.mark.parametrize(("name", "thing"), PUBLIC.items(), ids=list(PUBLIC))
def test_a_public_name_has_a_docstring_that_names_its_arguments(name, thing):
    if name not in manual.CONSTANTS:
        # A subclass may leave its arguments to the class that its docstring names.
        bases = [base for base in getattr(thing, "__mro__", ())[1:] if f"`{base.__name__}`" in thing.__doc__]
        text = " ".join(own.__doc__ for own in (thing, *bases))
        assert not text.startswith(f"{name}(")  # what a dataclass makes up
        assert [a.name for a in manual.arguments(thing) if not re.search(rf"`{a.name}\b", text)] == []


def names_used(code):
    """The (module, name) pairs that some code takes from the package."""
    nodes, modules = list(ast.walk(ast.parse(code))), {"lab": "mrc_lab"}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module.startswith("mrc_lab"):
            for name in (alias.name for alias in node.names):
                if f"{node.module}.{name}" in manual.PUBLIC_MODULES:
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
    public = {(module, name) for module in manual.PUBLIC_MODULES for name in import_module(module).__all__}
    assert len(used) > 60 and used - public == set()


def test_the_generated_tables_and_the_reference_are_up_to_date():
    assert [path.name for path, text in manual.pages().items() if text != path.read_text("utf-8")] == []


def test_no_other_figure_with_an_interval_is_typed_in():
    tables = " ".join(table[0] for text in PAGES.values() for table in manual.TABLE.finditer(text))
    known = set(re.findall(WITH_INTERVAL, " ".join([tables, *classic.quoted(), *liu.quoted()])))
    given = set(re.findall(WITH_INTERVAL, " ".join((RESULTS + PAGES[ROOT / "README.md"]).split())))
    assert given - known == set()


def test_the_recorded_run_of_the_papers_method_is_whole_and_its_control_is_fair():
    run, control = recorded("table2-paper"), recorded("table2-control")
    assert resolve(run["attack"]) == lab.GradientAttack.paper() and control["attack"] is None
    assert run["settings"] == control["settings"]
    ours = {key: value for key, value in (asdict(SMALL) | {"seed": 0}).items() if "budget" not in key}
    assert ours.items() <= ({"counterparts": 0} | run["settings"]).items()  # only a veto has budgets
    assert sum(map(len, run["texts"])) >= 500
    assert [row.get("steps") for row in run["history"]] == [row.get("steps") for row in control["history"]]
    assert (
        run["reader_fingerprint"]
        == control["reader_fingerprint"]
        == recorded("table2-tuned-0")["reader_fingerprint"]
    )


def test_the_compared_readers_trained_on_the_same_questions():
    runs = [recorded(f"readers-{name}") for name in COMPARED]
    assert {(run["size"], run["training"]["examples"]) for run in runs} == {EQUAL_BUDGET}
    assert len({(run["data_fingerprint"], run["history"][-1]["step"]) for run in runs}) == 1


@pytest.mark.parametrize("name", BENCHMARK)
def test_the_recorded_benchmark_has_todays_settings(name):
    assert resolve(recorded(f"benchmark-{name}")["attack"]) == BENCHMARK[name].method


def test_the_quoted_speed_is_the_benchmarks():
    assert attacks.times_the_papers_speed() in METHOD


def test_the_validity_checks_score_is_the_recorded_one_and_todays(spacy_model):
    run = recorded("validity-check")
    right, wrong, unsure = (run["summary"][key]["count"] for key in ("right", "wrong", "cannot_tell"))
    assert re.search(rf"right on {right} \(.*\), wrong on {wrong} and could not tell on {unsure}\.", METHOD)
    assert validity.agreement(Setup())["texts"] == run["texts"]


def test_the_count_of_invalid_insertions_is_the_labelled_one():
    labels = json.loads((ROOT / "data" / "results" / "sentence-labels.json").read_text("utf-8"))["texts"]
    assert f"{sum(row['label'] != 'valid' for row in labels)} of {len(labels)} " in METHOD
    grammatical = sum(row["wording"] != "ungrammatical" for row in labels)
    plausible = sum(row["wording"] == "plausible" for row in labels)
    assert f"{grammatical} are grammatical, and {plausible} (" in METHOD
    questions = {example.id: example.question for example in (*tiny.SAMPLE, *lab.load_examples("honest"))}
    assert all(questions[row["id"]] == row["question"] for row in labels)
