"""Intervals from recorded runs, against the normal approximation and cases worked by hand."""

import numpy as np
import pytest

from experiments.tables.estimates import UNTESTABLE, estimate_f1


def run(name="reader", **sets):
    questions = {
        label: {f"q{i}": [[0, f1] for f1 in np.atleast_1d(own)] for i, own in enumerate(scores)}
        for label, scores in sets.items()
    }
    return {"reader_fingerprint": name, "questions": questions}


def test_one_runs_interval_is_the_normal_one():
    found = estimate_f1([run(DEV=[0.0, 1.0] * 200)], "DEV")
    half = 1.96 * 50 / 400**0.5
    assert found.value == 50 and found.interval == pytest.approx((50 - half, 50 + half), abs=0.4)


def test_a_set_is_a_mean_over_its_rows_and_may_lack_questions():
    runs = [run(DEV=[1.0] * 60, AS=[[1.0, 0.0, 0.0], [1.0]] * 20)]
    assert estimate_f1(runs, "AS").value == 50
    assert estimate_f1(runs, "AS", among=["q0", "q2"]).value == pytest.approx(100 / 3)


def test_pairing_removes_what_the_questions_share():
    scores = np.linspace(0, 0.9, 50)
    better, worse = (estimate_f1([run(DEV=scores + gain)], "DEV") for gain in (0.02, 0))
    assert better.interval[0] < worse.value
    assert f"{better - worse:+.1f}" == "+2.0 (+2.0 to +2.0)"
    assert [(better - worse).verdict(), (worse - better).verdict()] == ["held", "failed"]


@pytest.mark.parametrize(
    ("gains", "theirs", "verdict"),
    [
        ([0.03, 0.04], 40.6, "failed"),
        ([0.3, 0.4], 40.6, "held"),
        ([0.0, 0.4], 42, UNTESTABLE),
        ([-0.5, 0.6], 2, UNTESTABLE),
    ],
)
def test_a_claim_needs_its_size_and_not_only_its_sign(gains, theirs, verdict):
    assert estimate_f1([run(DEV=gains * 20)], "DEV").verdict(theirs) == verdict


def test_seeds_that_disagree_widen_the_interval_and_are_not_paired_across_readers():
    first, second = (
        estimate_f1([run(name, DEV=[f1] * 20) for f1 in (0.4, 0.5, 0.6)], "DEV") for name in ("one", "other")
    )
    assert first.interval == pytest.approx((40, 60))  # one seed thrice is 1 draw in 27, which is over 2.5%
    difference = first - second
    assert difference.draws.std() == pytest.approx((2 * (200 / 3) / 3) ** 0.5, rel=0.05)
    assert difference.verdict() == UNTESTABLE


def test_other_questions_are_refused():
    with pytest.raises(ValueError, match="same questions"):
        estimate_f1([run(DEV=[1.0] * 3)], "DEV") - estimate_f1([run(DEV=[1.0] * 4)], "DEV")
