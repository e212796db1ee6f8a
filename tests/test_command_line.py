import json
import os
import subprocess
import sys

import pytest
from tiny import SAMPLE, bert

import mrc_lab as lab
from mrc_lab.__main__ import main
from mrc_lab.demo import demo


@pytest.fixture
def run(trained, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    trained.save("model")
    lab.save_examples(SAMPLE[:20], "data.json")

    def call(line):
        command, *options = line.split()
        assert main([command, "--model", "model", "--data", "data.json", *options]) == 0
        printed = capsys.readouterr().out
        return json.loads(printed) if "--json" in options else printed

    return call


def test_evaluate(run, trained, tmp_path):
    expected = lab.score(SAMPLE[:20], trained.predict(SAMPLE[:20]))
    assert f"F1 {expected.f1:.2f}" in run("evaluate --out predictions.json --record result.json")
    assert lab.score(SAMPLE[:20], json.loads((tmp_path / "predictions.json").read_text())) == expected
    record = json.loads((tmp_path / "result.json").read_text())
    rows = [f1 for ((_, f1),) in record["questions"]["mean"].values()]
    assert 100 * sum(rows) / 20 == pytest.approx(record["summary"]["mean"]["f1"], abs=1e-3)


def test_attack_records_settings_that_repeat_it(run):
    summary = run("attack --correct 6 --set max_steps=3 --set position=end --out a.json --json")
    assert (summary["fooled"] + summary["resisted"], summary["already_wrong"]) == (6, 0)
    assert "of 6 correctly answered" in run("attack --correct 6 --like a.json --out b.json")
    edited = lab.load_examples("a.json")
    assert edited == lab.load_examples("b.json")
    assert all(example.insertion.end == len(example.context) for example in edited)
    assert set(run("evaluate --data a.json --json")) == {"mean", "worst"}


def test_train_and_harden(run):
    assert [row["epoch"] for row in run("train --epochs 2 --out t --json")["history"]] == [1, 2]
    assert "attacked_f1" in run("harden --iterations 1 --attacked 4 --attack-set max_steps=2 --out h")
    assert len(run("train --like h/adversarial.json --out u --json")["history"]) == 1
    control = run("harden --attack none --attacked 0.5 --set clean=2 --out c --json")["history"]
    assert [(row["kept"], row["examples"]) for row in control[1:]] == [(0, 10), (0, 18)]
    assert run("harden --like c/run.json --out d --json")["history"] == control
    assert lab.load_reader("c").fingerprint() == lab.load_reader("d").fingerprint()


def test_report(run, tmp_path):
    line = "report --model again=model --sets copy addany --source again --queries 5 --search-limit 2"
    summary = run(f"{line} --out r.html --out r.tex --out r.csv --record r.json --json")
    assert [(c["set"], c["n"]) for c in summary["cells"]] == [("DEV", 20), ("copy", 20), ("AA", 2)] * 2
    assert [row["f1"] for row in summary["differences"]] == [0, 0, 0]
    assert "Worst examples" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert json.loads((tmp_path / "r.json").read_text())["sets"][1]["queries"] == 5


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("evaluate --data absent.json", "absent.json is not a file"),
        ("evaluate --out data.json", "data.json exists"),
        ("evaluate --limit 0", "at least 1"),
        ("attack --attack addall", "no attack 'addall'"),
        ("attack --out a.txt", "must end in .json"),
        ("attack --like data.json", "records no settings"),
        ("train --out model --overwrite", "did not write"),
        ("harden --out h --set epochs=0", "epochs must be above 0"),
        ("train --out data.json --overwrite", "a folder is needed"),
        ("train --out data.json/run", "cannot be written"),
        ("attack --out a.json --record a.json --overwrite", "different names"),
        ("attack --correct 0", "at least 1"),
        ("attack --set check_every=0", "crop=False"),
        ("harden --out h --attack none --attack-set length=3", "no attack whose"),
        ("report --sets addany --queries 0", "queries must be above 0"),
        ("report --sets copy copy", "only one column"),
        ("report --out r.pdf", "not as r.pdf"),
    ],
)
def test_mistakes_get_one_line_and_a_failing_status(run, capsys, line, message):
    command, *options = line.split()
    assert main([command, "--model", "model", *options]) == 1
    printed = capsys.readouterr()
    assert printed.out == "" and message in printed.err and printed.err.count("\n") == 1


def test_a_seed_fixes_the_result_across_processes(tmp_path):
    bert().save(tmp_path / "model")
    options = "--model model --limit 30 --iterations 1 --attacked 3 --attack-set max_steps=3 --set clean=3"
    for name in "12":
        command = [sys.executable, "-m", "mrc_lab", "harden", *options.split(), "--out", name, "--json"]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | {"PYTHONHASHSEED": name}, capture_output=True
        )
        assert json.loads(done.stdout)["history"][1]["kept"] > 0 and b"100%" in done.stderr
    assert lab.load_reader(tmp_path / "1").fingerprint() == lab.load_reader(tmp_path / "2").fingerprint()


def test_the_demo(trained, capsys):
    demo(trained, attacked=6, tested=10)
    printed = capsys.readouterr().out
    assert "after minus before" in printed and "n = 10" in printed and "00_tour" in printed


def test_a_classic_reader_trains_by_name(run, tmp_path, spacy_model):
    (tmp_path / "glove.txt").write_text("the 1 0 0\nlighthouse 0 1 0\n")
    run("train --model drqa --size small --vectors glove.txt --reader-set hidden=4 --epochs 1 --out d")
    reader = lab.load_reader("d")
    assert (type(reader).__name__, reader.shape.hidden, reader.vector_width) == ("DrQA", 4, 3)


def test_a_finished_experiment_is_not_run_again(tmp_path, capsys):
    line = ["experiment", "retriever", "--scale", "sample", "--out", str(tmp_path), "--json"]
    assert main(line) == 0
    summary, written = json.loads(capsys.readouterr().out)["dev"], (tmp_path / "retriever-dev.json").stat()
    assert summary["paragraphs"] == 10 and 50 < summary["top_1"]["percent"] <= summary["top_5"]["percent"]
    assert main(line) == 0 and (tmp_path / "retriever-dev.json").stat().st_mtime_ns == written.st_mtime_ns
    assert main([*line, "--seed", "1"]) == 1 and "has seed 0, not 1" in capsys.readouterr().err
