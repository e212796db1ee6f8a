"""Liu et al.'s experiments, at sample scale and with tiny readers."""

import copy
import json
from dataclasses import replace
from functools import partial

import pytest
import tiny
from tiny import SAMPLE

import mrc_lab as lab
from mrc_lab import course
from mrc_lab._cli.main import main
from mrc_lab.analysis.estimates import FIVE
from mrc_lab.attacks.rules import AddAnsCtx
from mrc_lab.data import sample_split
from mrc_lab.experiments import Setup, classic, kinds, retraining, run_experiment, run_part
from mrc_lab.experiments.sets import table_sets, written
from mrc_lab.experiments.training_texts import WithDiverse

TRAIN, TEST = sample_split()


@pytest.fixture(scope="module")
def workshop(tmp_path_factory, spacy_model):
    """A folder with the searched texts, and a setup whose reader knows some test questions."""
    out = tmp_path_factory.mktemp("results")
    reader = lab.train(tiny.student(), TEST[:10], validation=[], epochs=60, batch_size=10).reader
    setup = Setup(scale="sample", keep=out / "kept")
    reader.save(out / "student")
    reader.save(classic.shared_reader_folder("bidaf", replace(setup, unfinished=out / "any")))
    run_experiment("searched", setup, out)
    return out, replace(setup, model=str(out / "student"))


def result(workshop, name, part):
    out, setup = workshop
    run_experiment(name, setup, out, only=[part])
    return json.loads((out / f"{name}-{part}.json").read_text())


def test_the_fixed_texts_come_back_as_they_were_searched(workshop):
    out, setup = workshop
    sets, reader = (
        table_sets(replace(setup, needs=partial(run_part, setup=setup, out=out))),
        lab.load_reader(setup.model),
    )
    for label, part in {"AA": "addany", "AAE": "addanyextend"}.items():
        found = json.loads((out / f"searched-{part}.json").read_text())["questions"]
        fooled = {
            p.example.question_id: lab.score([p.example], [p]).f1 == 0 for p in reader.predict(sets[label])
        }
        assert len(found) == 3 and fooled == {key: row["status"] == "fooled" for key, row in found.items()}


def test_every_row_has_the_same_questions_and_steps(workshop):
    rows = {
        part: result(workshop, "table2", part)
        for part in ("control", "copy", "addsentdiverse", "both", "paper")
    }
    rows["tuned"] = result(workshop, "table2", "tuned-0")
    control = rows.pop("control")
    for row in rows.values():
        assert [r.get("steps") for r in row["history"]] == [r.get("steps") for r in control["history"]]
        assert all(row["questions"][k].keys() == control["questions"][k].keys() for k in FIVE)
        assert row["reader_fingerprint"] == control["reader_fingerprint"] and any(row["texts"])
    assert not any(control["texts"])
    assert len({row["trained_fingerprint"] for row in (control, *rows.values())}) == 6
    spent = sum(row["passes"] for row in rows["tuned"]["history"][1:])
    assert 0 <= 2 * 8 * rows["paper"]["attack"]["max_steps"] - spent < 2 * 8  # for 8 questions


def test_a_row_scores_the_reader_that_it_trained(workshop):
    row, reader = result(workshop, "table2", "tuned-1"), lab.load_reader(workshop[0] / "kept" / "tuned-1")
    assert row["trained_fingerprint"] == reader.fingerprint() != row["reader_fingerprint"]
    assert row["summary"]["DEV"]["f1"] == pytest.approx(lab.score(TEST, reader.predict(TEST)).f1)
    assert {key for texts in row["texts"] for key in texts} <= {example.id for example in TRAIN}


def test_a_result_holds_no_passage(workshop):
    row = result(workshop, "table2", "untouched")
    assert row["sample_texts"]["paper"]["text"] and len(row["fresh"]) == 2
    assert len(row["test_texts"]["AAC"]) == row["summary"]["AAC"]["n"]
    assert not any(example.context[:40] in json.dumps(row) for example in SAMPLE)


def test_table_4_switches_one_term_off(workshop):
    whole, without = (result(workshop, "table4", part)["attack"] for part in ("whole", "no-context-loss"))
    assert {key for key in whole if whole[key] != without[key]} == {"lambda_c"} and without["lambda_c"] == 0


def test_figure_3_scores_each_iterations_own_weights_after_a_restart(workshop, monkeypatch):
    (out, setup), whole = workshop, result(workshop, "figure3", "tuned")
    seen, score_sets = [], retraining.score_sets

    def watched(reader, *rest):
        seen.append(reader.fingerprint())
        if len(seen) == 3:
            raise KeyboardInterrupt
        return score_sets(reader, *rest)

    monkeypatch.setattr(retraining, "score_sets", watched)
    with pytest.raises(KeyboardInterrupt):
        run_experiment("figure3", setup, out, overwrite=True)
    again = result(workshop, "figure3", "tuned")
    assert again["resumed"] and seen[2] == seen[3] and len(set(seen)) == len(seen) - 1 == 4
    assert all(again[key] == whole[key] for key in ("questions", "history", "trained_fingerprint"))


def test_two_kinds_of_text_share_the_questions(trained):
    texts = {e.id: e.insert("A rule made this.", attack="addsentdiverse") for e in SAMPLE[:40]}
    both = lab.attack(trained, SAMPLE[:50], WithDiverse(texts, lab.GradientAttack(max_steps=1)))
    by_rule = [r.example == texts.get(r.original.id) for r in both]
    assert 12 < sum(by_rule) < 28 and all(r.text for r in both[40:])
    alone = lab.attack(trained, SAMPLE[:50], WithDiverse(texts))
    assert [r.example for r in alone] == [*texts.values(), *SAMPLE[40:50]]


def test_another_model_is_refused_by_name(workshop, capsys):
    result(workshop, "table2", "control")
    line = ["experiment", "--scale", "sample", "--out", str(workshop[0]), "--model", "other"]
    assert main([*line, "table2", "--only", "control"]) == 1 and "chosen_model" in capsys.readouterr().err
    assert main([*line, "retriever"]) == 1 and "has its own readers" in capsys.readouterr().err


def test_a_vetos_record_gives_its_score_at_every_margin(workshop, monkeypatch):
    (out, setup), student = workshop, lab.load_reader(workshop[1].model)
    reader = lab.harden(student, TEST[:10], validation=[], epochs=8).reader
    reader.save(out / "vetoed")
    vetoed = out, replace(setup, model=str(out / "vetoed"))
    run = result(vetoed, "veto", "answer-sentence")
    monkeypatch.setattr(course, "recorded", lambda _: run)
    rows, found = written(AddAnsCtx(), TEST, 0), course.recorded_margins("veto-answer-sentence")
    readers = {"hardened": reader, "untouched": student, "retrained": reader.retrained()}
    readers["0.5"] = copy.deepcopy(reader)
    readers["0.5"].margin = 0.5
    expected = {name: lab.score(rows, own.predict(rows)).f1 for name, own in readers.items()}
    assert {name: found[name]["AAC"].value for name in readers} == pytest.approx(expected, abs=1e-3)
    assert len(set(expected.values())) > 1
    tries = result(vetoed, "fresh", "tries")["questions"].values()
    assert tries and not any(row["backward"] for row in tries)
    with pytest.raises(ValueError, match="has no veto"):
        result(workshop, "veto", "addsent")


def test_only_the_descent_arm_has_gradients_in_its_texts(workshop):
    arms = {part: result(workshop, "texts", part) for part in ("unread", "tries", "descent")}
    assert [arm["attack"]["max_steps"] > arm["attack"]["tries"] for arm in arms.values()] == [
        False,
        False,
        True,
    ]
    assert [arm["history"][1]["passes"] > 0 for arm in arms.values()] == [False, True, True]
    assert len({tuple(arm["questions"]["AS-gen"]) for arm in arms.values()}) == 1


def test_every_kind_of_reader_meets_the_same_texts(workshop, monkeypatch):
    out, setup = workshop
    gold = {example.question: example.answers[0].text for example in TEST}
    monkeypatch.setattr(kinds, "DEFAULT_READER", setup.model)
    monkeypatch.setitem(kinds.KINDS, "distilbert", setup.model)
    writer = lab.load_reader(lambda question, _: f"It is {gold[question]}.")
    monkeypatch.setattr(
        kinds, "load_reader", lambda m, **_: lab.load_reader(m) if m == setup.model else writer
    )
    spans, wordy = (result((out, replace(setup, model=None)), "kinds", p) for p in ("distilbert", "chat"))
    assert {label: list(rows) for label, rows in spans["questions"].items()} == {
        label: list(rows) for label, rows in wordy["questions"].items()
    }
    assert [row["f1"] for row in wordy["summary"].values()] == [100] * 4
    assert [row["answer"] for row in spans["planted"].values()] == [
        r["answer"] for r in wordy["planted"].values()
    ]
    assert not any(row["changed"] for row in wordy["planted"].values())
