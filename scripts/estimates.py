"""F1 from recorded runs, with intervals that stay paired when one figure is taken from another."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from mrc_lab.intervals import bootstrap_draws, central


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

    def verdict(self, above: float = 0.0) -> str:
        """On the claim that the true figure is above this one."""
        low, high = self.interval
        return "held" if low > above else "failed" if high < above else "too close to call"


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
