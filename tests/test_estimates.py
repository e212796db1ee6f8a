"""The manual's intervals and averages, against `report`, the normal approximation and worked cases."""

import numpy as np
import pytest
from tiny import SAMPLE

import mrc_lab as lab
from experiments.tables import liu
from experiments.tables.cells import UNTESTABLE, verdict
from experiments.tables.results import averaged_sets, by_set, over_seeds, recorded, set_f1, with_average
from mrc_lab import records


def scored(f1s):
    return {f"q{i}": [[0, f1] for f1 in np.atleast_1d(own)] for i, own in enumerate(f1s)}


def test_one_runs_interval_is_the_normal_one():
    found = set_f1(scored([0.0, 1.0] * 200))
    half = 1.96 * 50 / 400**0.5
    assert found.value == 50 and found.interval == pytest.approx((50 - half, 50 + half), abs=0.4)


def test_a_set_is_a_mean_over_its_rows_and_may_lack_questions():
    run = {"questions": {"DEV": scored([1.0] * 60), "AS": scored([[1.0, 0.0, 0.0], [1.0]] * 20)}}
    assert by_set(run)["AS"].value == 50 and len(by_set(run)["AS"].covered) == 40
    assert by_set(run, among=["q0", "q2"])["AS"].value == pytest.approx(100 / 3)


def test_pairing_removes_what_the_questions_share_but_not_what_they_missed():
    f1s = np.linspace(0, 0.9, 400)
    better = set_f1(scored(f1s + 0.02))
    worse = set_f1(scored(f1s))
    assert better.interval[0] < worse.value
    unseen = 1 - 0.025 ** (1 / 400)  # such questions may change by anything from -100 to 100
    assert (better - worse).interval == pytest.approx((2 - 102 * unseen, 2 + 98 * unseen))
    assert [verdict(better - worse), verdict(worse - better)] == ["held", "failed"]


def test_a_published_interval_is_the_one_that_a_report_and_a_score_give(trained):
    examples = SAMPLE[:20]
    copied = [result.example for result in lab.attack(trained, examples, "copy")]
    readers = {"trained": trained, "first word": lab.load_reader(lambda _, context: context.split()[0])}
    report = lab.report(readers, examples, sets=["copy"], cache=False)
    published = {}
    for name, reader in readers.items():
        sets = {"DEV": examples, "copy": copied}
        scores = {label: lab.score(rows, reader.predict(rows), lenient=True) for label, rows in sets.items()}
        published[name] = by_set(records.scores(scores))
        assert published[name]["DEV"].interval == pytest.approx(scores["DEV"].f1_interval(), abs=1e-3)
    assert (len(report.cells), len(report.differences)) == (4, 2)
    for cell in report.cells.itertuples():
        assert published[cell.reader][cell.set].interval == pytest.approx((cell.low, cell.high), abs=1e-3)
    for cell in report.differences.itertuples():
        change = published[cell.reader][cell.set] - published[cell.minus][cell.set]
        assert change.interval == pytest.approx((cell.low, cell.high), abs=1e-3)


def test_the_published_average_leaves_out_what_was_searched_against_the_base_model():
    run = recorded("table2-paper")
    unsearched = ["AS worst", "AAC", "ANA"]
    assert averaged_sets(run) == unsearched
    assert len(averaged_sets(recorded("table2-roberta-tuned"))) == 5  # for it, the searched words transfer
    expected = np.mean([run["summary"][label]["f1"] for label in unsearched])
    assert with_average(run)["average"].value == pytest.approx(expected, abs=1e-3)


def test_the_papers_average_is_taken_over_the_same_sets():
    assert liu.their_gain("paper")["average"] == pytest.approx((7.3 + 2.5 + 7.0) / 3)
    printed = {"base": 59.0, "paper": 73.0, "addsentdiverse": 75.4, "both": 79.1}  # their averages of five
    assert {name: np.mean(f1[1:]) for name, f1 in liu.THEIR_TABLE_2.items()} == pytest.approx(
        printed, abs=0.05
    )


@pytest.mark.parametrize(
    ("gains", "theirs", "expected"),
    [
        ([0.03, 0.04], 40.6, "failed"),
        ([0.3, 0.4], 40.6, "held"),
        ([0.0, 0.4], 42, UNTESTABLE),
        ([-0.1, 0.1], 2, UNTESTABLE),
    ],
)
def test_a_claim_needs_its_size_and_not_only_its_sign(gains, theirs, expected):
    gain = set_f1(scored(0.5 + np.array(gains * 20))) - set_f1(scored([0.5] * 40))
    assert verdict(gain, theirs) == expected


def test_seeds_that_disagree_widen_the_interval_and_are_not_paired_across_readers():
    repeats = [set_f1(scored([f1] * 1000)) for f1 in (0.4, 0.5, 0.6)]
    first = over_seeds(repeats, "one")
    # One seed thrice is 1 draw in 27, which is over 2.5%.
    assert first.interval == pytest.approx((40, 60), abs=0.01)
    difference = first - over_seeds(repeats, "other")
    assert difference.draws.std() == pytest.approx((2 * (200 / 3) / 3) ** 0.5, rel=0.05)
    assert verdict(difference) == UNTESTABLE


def test_other_questions_are_refused():
    with pytest.raises(ValueError, match="same questions"):
        set_f1(scored([1.0] * 3)) - set_f1(scored([1.0] * 4))
