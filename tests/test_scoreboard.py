"""The scoreboard's rows, at sample scale and with tiny readers, and the arithmetic of its table."""

import json
from functools import partial

import pytest
import tiny

import mrc_lab as lab
from experiments.__main__ import main
from experiments.runner import run_experiment
from experiments.runs import scoreboard
from experiments.runs.setup import Setup
from experiments.tables import results
from experiments.tables import scoreboard as table
from mrc_lab.attacks import queries, scheduling
from mrc_lab.data import sample_split
from mrc_lab.defences import perplexity_filter
from mrc_lab.defences.guard import GuardedReader

TEST = sample_split()[1]


@pytest.fixture
def recording(tmp_path, monkeypatch, spacy_model):
    """Records rows where the table finds them. Every model is one that knows the test questions."""
    lab.train(tiny.student(), TEST, validation=[], epochs=25, batch_size=10).reader.save(tmp_path / "student")

    def reader(_, model):
        return lab.load_reader(model if "kept" in str(model) else tmp_path / "student")

    monkeypatch.setattr(Setup, "reader", reader)
    monkeypatch.setattr(scoreboard, "guard", partial(lab.guard, checker=tiny.abstaining()))
    monkeypatch.setattr(GuardedReader, "gradient_source", lambda *_: None)
    for module in (queries, scheduling, perplexity_filter):
        monkeypatch.setattr(module, "surprise", lambda texts, *_, **__: [1.0] * len(texts))
    monkeypatch.setattr(results, "RESULTS", tmp_path / "results")
    monkeypatch.setattr(table, "recorded", results.recorded.__wrapped__)
    setup = Setup(scale="sample", keep=tmp_path / "kept")
    return lambda *rows, **options: run_experiment("scoreboard", setup, results.RESULTS, only=rows, **options)


def test_rows_share_one_test_and_a_user_adds_another(recording, tmp_path, monkeypatch, capsys):
    recording("distilbert", "filter", "addsentdiverse", "guard")
    runs = table.recorded_rows()
    assert [line[0] for line in table.rows()] == [
        "DistilBERT",
        "Perplexity filter",
        "AddSentDiverse",
        "The guard",
    ]
    assert [table.figures(run)["Certified"] is None for run in runs] == [True, True, True, False]
    assert runs[1]["reader_settings"]["threshold"] == 1 and "squad-train" in runs[1]["sources"]
    assert not any(example.context[:40] in json.dumps(runs) for example in tiny.SAMPLE)
    kept = lab.load_reader(tmp_path / "kept" / "addsentdiverse").fingerprint()
    assert runs[0]["reader_fingerprint"] != runs[2]["reader_fingerprint"] == kept

    (tmp_path / "mine.py").write_text("def first(question, passage):\n    return passage.split()[0]\n")
    line = f"your-row --model {tmp_path}/mine.py:first --scale sample --quiet --out {tmp_path}"
    assert main(f"{line}/same".split()) == 0
    printed = capsys.readouterr().out
    assert "Your reader" in printed and "The guard" in printed and "Your row" not in printed
    assert main(f"{line}/other --seed 1".split()) == 0 and "not comparable" in capsys.readouterr().out

    monkeypatch.setattr(scoreboard.storage, "code_fingerprint", lambda: "edited")
    monkeypatch.setattr(scoreboard.retraining, "retrained", lambda *_: pytest.fail("It trained again."))
    recording("addsentdiverse", overwrite=True)
    with pytest.raises(ValueError, match="distilbert and addsentdiverse differ in code_fingerprint"):
        table.recorded_rows()


@pytest.mark.parametrize("row", ["guard", "guarded-roberta"])
def test_no_recorded_silent_success_is_on_a_certified_question(row):
    run = results.recorded(f"scoreboard-{row}")
    outcomes = [item for rows in run["questions"].values() for item in rows.items()]
    silent = {key for key, own in outcomes if table.Outcome(*own).status == "fooled"}
    assert silent and run["certified"] and silent.isdisjoint(run["certified"])


def test_what_a_flag_and_a_refusal_count_as():
    worst_cases = [  # F1, status, wrong, flagged
        [100, "resisted", False, False],
        [100, "contested", False, True],
        [0, "contested", True, True],
        [0, "abstained", False, False],
        [0, "fooled", True, False],
        [50, "already_wrong", False, False],
    ]
    rows = dict(zip("abcdef", worst_cases, strict=True))
    run = {
        "questions": dict.fromkeys([*table.F1_COLUMNS.values(), "any", "lie"], rows),
        "certified": ["a", "b", "c"],
        "cpu_seconds_by_batch": [[3, 1], [9, 3]],
    }
    figures = {column: figure.value for column, figure in table.figures(run).items()}
    assert figures == pytest.approx(
        dict.fromkeys(table.F1_COLUMNS, 250 / 6)
        | {"Robust accuracy": 100 / 3, "Adaptive success": 60, "Silent success": 20, "Plain lie": 20}
        | {"Certified": 50, "Flagged": 100 / 3, "Time": 3}
    )
