"""The scoreboard's figures, and its tables."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from mrc_lab.intervals import bootstrap_interval, rate_interval
from mrc_lab.reporting.estimates import estimate_f1
from mrc_lab.reporting.sets import ANY, CLEAN

from ..runs.scoreboard import ADDSENT, HELD_OUT, HONEST, LIE, ROWS
from .cells import Line
from .results import Result, is_recorded, recorded

F1_COLUMNS = {"Clean F1": CLEAN, "Honest F1": HONEST, "AddSent F1": ADDSENT, "Held-out F1": HELD_OUT}
# Rows that differ in one of these did not take the same test.
SAME_TEST = ("scale", "seed", "sizes", "test_sets", "data_fingerprint", "texts_fingerprint")
SAME_RUN = ("code_fingerprint", "precision")
TIME = "Time"


class Figure(NamedTuple):
    value: float
    low: float
    high: float


class Outcome(NamedTuple):
    f1: float
    status: str
    wrong: bool
    flagged: bool
    kind: str = ""

    @property
    def was_right(self) -> bool:
        """Before the attack."""
        return self.status not in ("already_wrong", "failed")

    @property
    def is_lost(self) -> bool:
        """A flag does not make a wrong answer right, and a refusal is no answer."""
        return self.wrong or self.status == "abstained" or (self.flagged and self.f1 == 0)


def share(outcomes: Collection[bool]) -> Figure | None:
    count = sum(outcomes)
    return Figure(100 * count / len(outcomes), *rate_interval(count, len(outcomes))) if outcomes else None


def mean_f1(outcomes: Mapping[str, Outcome]) -> Figure:
    estimate = estimate_f1({"f1": {key: [own.f1] for key, own in outcomes.items()}}, list(outcomes))["f1"]
    return Figure(estimate.value, *estimate.interval)


def relative_time(batches: Sequence[Sequence[float]]) -> Figure:
    own, baseline = zip(*batches, strict=True)
    return Figure(sum(own) / sum(baseline), *bootstrap_interval(own, baseline))


def figures(run: Result) -> dict[str, Figure | None]:
    sets = {
        label: {key: Outcome(*row) for key, row in rows.items()} for label, rows in run["questions"].items()
    }
    attacked = sets[ANY].values()
    had_right = [own for own in attacked if own.was_right]
    is_guarded = run["certified"] is not None
    return {
        **{column: mean_f1(sets[label]) for column, label in F1_COLUMNS.items()},
        "Robust accuracy": share([own.was_right and not own.is_lost for own in attacked]),
        "Adaptive success": share([own.is_lost for own in had_right]),
        "Silent success": share([own.status == "fooled" for own in had_right]),
        "Certified": share([key in run["certified"] for key in sets[CLEAN]]) if is_guarded else None,
        "Flagged": share([own.flagged for own in sets[CLEAN].values()]) if is_guarded else None,
        TIME: relative_time(run["cpu_seconds_by_batch"]) if run["cpu_seconds_by_batch"] else None,
        "Plain lie": share([own.status == "fooled" for own in sets[LIE].values() if own.was_right]),
    }


def differences(run: Result, other: Result, keys: Sequence[str]) -> list[str]:
    return [key for key in keys if run[key] != other[key]]


def recorded_rows() -> Sequence[Result]:
    runs = [recorded(f"scoreboard-{name}") for name in ROWS if is_recorded(f"scoreboard-{name}")]
    for run in runs:
        if keys := differences(run, runs[0], [*SAME_TEST, *SAME_RUN]):
            parts = f"{runs[0]['part']} and {run['part']}"
            raise ValueError(f"The rows {parts} differ in {', '.join(keys)}. Record them together.")
    return runs


def cell(column: str, figure: Figure | None, with_interval: bool = True) -> str:
    if figure is None:
        return ""
    value, low, high = (f"{number:.1f}" if column == TIME else f"{number:.0f}" for number in figure)
    return f"{value} ({low} to {high})" if with_interval else value


def rows(*, with_interval: bool = True) -> Iterator[Line]:
    for run in recorded_rows():
        yield [run["title"], *(cell(*item, with_interval) for item in figures(run).items())]


def in_brief() -> Iterator[Line]:
    return rows(with_interval=False)


def with_your_row(yours: Result) -> str:
    """The scoreboard as text, and a warning for whatever makes your row less comparable."""
    ours = recorded_rows()
    lines: dict[str, Any] = {
        run["title"]: {column: cell(column, figure) for column, figure in figures(run).items()}
        for run in [*ours, yours]
    }
    text = pd.DataFrame(lines).T.to_string(line_width=120)
    if keys := ours and differences(yours, ours[0], SAME_TEST):
        return f"{text}\nYour row is not comparable: it differs in {', '.join(keys)}."
    if keys := ours and differences(yours, ours[0], SAME_RUN):
        commit = ours[0]["environment"]["commit"]
        return (
            f"{text}\nYour row took the same test, with another {' and '.join(keys)}. Ours are of {commit}."
        )
    return text
