"""F1 with a 95% interval, which stays paired when one figure is taken from another or they are averaged."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

import numpy as np

from ..intervals import bootstrap_draws, central, with_unseen

Cell = TypeVar("Cell", bound=Hashable)

LOWEST_CHANGE = -100


@dataclass(frozen=True, eq=False)
class Estimate:
    """A `value` in percent, and its `draws` in bootstrap resamples of the `resampled` questions."""

    value: float
    draws: np.ndarray = field(repr=False)
    resampled: tuple[str, ...] = field(repr=False)
    covered: frozenset[str] = field(repr=False)  # those of them that have a score
    lowest: float = 0  # that the value could be

    @property
    def interval(self) -> tuple[float, float]:
        return with_unseen(self.value, central(self.draws), len(self.covered), self.lowest)

    def __sub__(self, other: Self) -> Self:
        require_paired([self, other])
        value = self.value - other.value
        return replace(self, value=value, draws=self.draws - other.draws, lowest=LOWEST_CHANGE)

    def __format__(self, spec: str) -> str:
        low, high = self.interval
        return f"{self.value:{spec}} ({low:{spec}} to {high:{spec}})"


def estimate_f1(
    cells: Mapping[Cell, Mapping[str, Sequence[float]]], questions: Sequence[str], *, seed: int = 0
) -> dict[Cell, Estimate]:
    """Each cell's mean F1 over the rows of these `questions`. A cell maps a question to its rows' F1s.

    All cells share the resamples, and so does another call with the same `questions` and `seed`.
    """
    rows = [[cell.get(question, ()) for cell in cells.values()] for question in questions]
    totals = np.array([[sum(f1s) for f1s in by_cell] for by_cell in rows])  # (questions, cells)
    counts = np.array([[len(f1s) for f1s in by_cell] for by_cell in rows])
    values = totals.sum(0) / counts.sum(0)
    draws = bootstrap_draws(totals, counts, seed=seed)  # (cells, resamples)
    return {
        key: Estimate(float(values[i]), draws[i], tuple(questions), frozenset(cell).intersection(questions))
        for i, (key, cell) in enumerate(cells.items())
    }


def average(parts: Sequence[Estimate]) -> Estimate:
    """Their mean, each with the same weight."""
    require_paired(parts)
    return replace(
        parts[0],
        value=float(np.mean([part.value for part in parts])),
        draws=np.mean([part.draws for part in parts], axis=0),
        covered=frozenset().union(*(part.covered for part in parts)),
    )


def require_paired(parts: Sequence[Estimate]) -> None:
    if any(part.resampled != parts[0].resampled for part in parts):
        raise ValueError("A paired figure needs the same questions on both sides.")
