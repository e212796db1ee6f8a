import gzip
import json
import tracemalloc
import warnings
from dataclasses import replace

import pytest
from tiny import marked

import mrc_lab as lab
from mrc_lab.intervals import bootstrap_interval, rate_interval
from mrc_lab.metrics import contains_answer, exact_match, f1


@pytest.mark.parametrize(
    ("name", "em", "expected_f1", "missing"),
    [("bert-ensemble", 86.2062, 92.1956, 0), ("logistic-regression", 40.1419, 50.9815, 13)],
)
def test_published_predictions_get_the_official_scripts_scores(public_data, name, em, expected_f1, missing):
    path = public_data / f"pred-dev-{name}.json.gz"
    if not path.exists():
        pytest.skip(f"{path.name} is not in MRC_LAB_DATA")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        score = lab.score(lab.load_examples("squad-dev"), json.loads(gzip.decompress(path.read_bytes())))
    assert (round(score.em, 4), round(score.f1, 4), score.n) == (em, expected_f1, 10570)
    assert [str(w.message).split()[0] for w in caught] == [str(missing)] * bool(missing)


@pytest.mark.parametrize(
    ("text", "em", "expected"),
    [("Old  bridge!", 1, 1), ("a bridge", 0, 2 / 3), ("old old road", 0, 0.4), ("the", 0, 0), ("", 0, 0)],
)
def test_worked_scores(text, em, expected):
    example = marked("It is [the old bridge].")
    assert (exact_match(text, example), f1(text, example)) == (em, pytest.approx(expected))


def test_both_ways_of_scoring_addsent():
    clean = marked("It is [old stone].", id="a-1")
    rows = [clean, *(replace(clean, id=f"a-1-high-conf-turk{k}") for k in (0, 1)), replace(clean, id="a-2")]
    texts = dict(zip([row.id for row in rows], ["wrong", "old stone", "old", "old stone"], strict=True))
    mean, worst = (lab.score(rows, texts, aggregate=name) for name in ("mean", "worst"))
    assert (mean.em, mean.f1, mean.n) == (50, pytest.approx(100 * (0 + 1 + 2 / 3 + 1) / 4), 4)
    # The clean row of a-1 does not count; that of a-2 does, because it has no other.
    assert (worst.em, worst.f1, worst.n) == (50, pytest.approx(100 * (2 / 3 + 1) / 2), 2)


def test_scoring_refuses_what_it_would_get_wrong():
    example = marked("[Ida]")
    with pytest.raises(ValueError, match="id 'q' twice"):
        lab.score([example, example], {"q": "Ida"})
    with pytest.raises(ValueError, match="no gold answer"):
        lab.score([replace(example, answers=[])], {"q": "Ida"})
    with pytest.raises(ValueError, match="'mean' or 'worst'"):
        lab.score([example], {"q": "Ida"}, aggregate="min")


def test_intervals_match_the_textbook():
    # Newcombe (1998), "Two-sided confidence intervals for the single proportion": 81 of 263, and 0 of 20.
    assert rate_interval(81, 263) == pytest.approx((25.53, 36.62), abs=0.01)
    assert rate_interval(0, 20) == pytest.approx((0, 16.11), abs=0.01)
    # 400 fair coins have a standard error of 0.025, however many identical rows each coin has.
    assert bootstrap_interval([0, 1] * 200) == pytest.approx((0.451, 0.549), abs=0.006)
    assert bootstrap_interval([0, 5] * 200, [5] * 400) == pytest.approx((0.451, 0.549), abs=0.006)


def test_f1_says_when_it_cannot_give_partial_credit():
    example = lab.Example("q", "誰?", "設計者は山田太郎です。", [lab.Answer("山田太郎", 4)])
    with pytest.warns(UserWarning, match="splits on spaces"):
        assert lab.score([example], {"q": "山田"}).f1 == 0


def test_a_bootstraps_memory_does_not_grow_with_its_resamples():
    bootstrap_interval([0, 1])
    tracemalloc.start()
    bootstrap_interval([0, 1] * 10_000)  # all the resamples at once would take 320 MB
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120e6


@pytest.mark.parametrize(
    ("answer", "text", "expected"),
    [
        ("no", "the north pier", False),
        ("no", "No, it is.", True),
        ("Hindu", "Hinduism", True),
        ("4", "1945", False),
        ("the U.S.", "a US ship", True),
        ("Paris", "“Paris's”", True),
        ("山田", "設計者は山田です", True),
        ("A", "Grade A", True),
    ],
)
def test_when_a_text_contains_the_answer(answer, text, expected):
    assert contains_answer(text, marked(f"[{answer}]")) == expected
