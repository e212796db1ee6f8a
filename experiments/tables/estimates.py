"""F1 from recorded runs, with intervals that stay paired when one figure is taken from another."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, reduce
from operator import add
from typing import Any

import numpy as np

from mrc_lab._runtime import storage
from mrc_lab.intervals import bootstrap_draws, central

from .. import ROOT
from ..runs.sets import FIVE

RESULTS = ROOT / "data" / "results"
OWN_QUESTIONS = ("Honest", "Counterparts")  # sets that are not made of DEV's
UNTESTABLE = "not testable at our size"


@dataclass(frozen=True, eq=False)
class Estimate:
    """A `value`, and its `draws` in bootstrap resamples of `questions`. Sums and differences stay paired."""

    value: float
    draws: np.ndarray = field(repr=False)
    questions: tuple[str, ...] = field(repr=False)

    def __add__(self, other: "Estimate") -> "Estimate":
        if self.questions != other.questions:
            raise ValueError("A paired figure needs the same questions on both sides.")
        return Estimate(self.value + other.value, self.draws + other.draws, self.questions)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return self + other / -1

    def __truediv__(self, divisor: float) -> "Estimate":
        return Estimate(self.value / divisor, self.draws / divisor, self.questions)

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.interval[0]:{spec}} to {self.interval[1]:{spec}})"

    @property
    def interval(self) -> tuple[float, float]:
        return central(self.draws)

    @property
    def triple(self) -> list[float]:
        # A figure on a rounding's very edge must not depend on the order of a CPU's sums.
        return [round(number + 1e-9, 4) for number in (self.value, *self.interval)]

    def verdict(self, theirs: float = 0.0) -> str:
        """On a claim of an effect as large as `theirs`. Half of that will do."""
        low, high = self.interval
        if low > 0 and self.value >= theirs / 2:
            return "held"
        return "failed" if high < theirs / 2 else UNTESTABLE


def estimate_f1(
    runs: Sequence[Mapping[str, Any]], label: str, *, among: Iterable[str] | None = None
) -> Estimate:
    """One set's F1, as the mean of runs that differ in their seed, on DEV's questions or those `among`.

    Both the questions and the runs are resampled (Sellam et al. 2022), so the interval has the seeds' noise.
    """
    questions = tuple(runs[0]["questions"]["DEV"] if among is None else among)
    rows = [[run["questions"][label].get(question, []) for question in questions] for run in runs]
    totals = 100 * np.array([[sum(f1 for _, f1 in own) for own in run] for run in rows])
    counts = np.array([[len(own) for own in run] for run in rows])
    by_run = bootstrap_draws(totals.T, counts.T).T  # (resamples, runs)
    # Each reader has its own draw of seeds, and keeps it on every set.
    rng = np.random.default_rng(zlib.crc32(runs[0]["reader_fingerprint"].encode()))
    drawn = np.take_along_axis(by_run, rng.integers(len(runs), size=by_run.shape), axis=1)
    return Estimate(float(np.mean(totals.sum(1) / counts.sum(1))), drawn.mean(1), questions)


@cache
def recorded(name: str) -> dict[str, Any]:
    return storage.read_record(RESULTS / f"{name}.json", "result")


def is_recorded(name: str) -> bool:
    return (RESULTS / f"{name}.json").exists()


def at_setting(run: dict[str, Any], setting: str) -> dict[str, Any]:
    """A veto's run as it would have been at another margin: "None" is untouched, and "retrained" no veto."""
    own = run["questions"]
    return run | {"questions": {label: own[label] | run["otherwise"][setting][label] for label in own}}


def by_set(*runs: Mapping[str, Any], among: Iterable[str] | None = None) -> dict[str, Estimate]:
    """Each set's F1, and their average if Liu et al.'s five are there."""
    among = None if among is None else list(among)
    labels = (label for label in runs[0]["questions"] if label not in OWN_QUESTIONS)
    found = {label: estimate_f1(runs, label, among=among) for label in labels}
    if all(label in found for label in FIVE):
        found["average"] = reduce(add, (found[label] for label in FIVE)) / len(FIVE)
    return found


def minus(one: Mapping[str, Estimate], other: Mapping[str, Estimate]) -> dict[str, Estimate]:
    return {label: own - other[label] for label, own in one.items() if label in other}


def unpaired(one: Sequence[float], other: Sequence[float]) -> Estimate:
    """The difference between the means of two separate samples."""
    draws = [bootstrap_draws(own, np.ones(len(own)), seed=seed) for seed, own in enumerate((one, other))]
    return Estimate(float(np.mean(one) - np.mean(other)), draws[0] - draws[1], ())
