"""The files of data/results, and their scores as `report` would estimate them."""

import zlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from mrc_lab._runtime import storage
from mrc_lab.reporting.estimates import Estimate, average, estimate_f1
from mrc_lab.reporting.selection import choose_averaged
from mrc_lab.reporting.sets import AVERAGE, Column

from .. import ROOT
from ..runs.sets import FIVE, SEARCHES

RESULTS = ROOT / "data" / "results"
OWN_QUESTIONS = ("Honest", "Counterparts")  # sets that are not made of DEV's

Result = Mapping[str, Any]
Scored = Mapping[str, Sequence[Sequence[float]]]  # each question's [EM, F1] rows, from 0 to 1
BySet = dict[str, Estimate]


@cache
def recorded(name: str) -> dict[str, Any]:
    return storage.read_record(RESULTS / f"{name}.json", "result")


def is_recorded(name: str) -> bool:
    return (RESULTS / f"{name}.json").exists()


def read_as(run: Result, reading: str) -> Result:
    """A veto's run as it would have been at another margin, or as its "retrained" part alone."""
    otherwise = run["otherwise"][reading]
    return {**run, "questions": {label: own | otherwise[label] for label, own in run["questions"].items()}}


def base_model(run: Result) -> Result:
    """A veto's run with the veto off."""
    return read_as(run, "None")


def in_percent(scored: Scored) -> dict[str, list[float]]:
    return {question: [100 * f1 for _, f1 in rows] for question, rows in scored.items()}


def set_f1(scored: Scored, among: Iterable[str] | None = None) -> Estimate:
    """One set's F1, on its own questions or those `among`."""
    return estimate_f1({"set": in_percent(scored)}, list(scored if among is None else among))["set"]


def by_set(run: Result, among: Iterable[str] | None = None) -> BySet:
    """Each set's F1, on DEV's questions or those `among`."""
    sets = {label: in_percent(own) for label, own in run["questions"].items() if label not in OWN_QUESTIONS}
    return estimate_f1(sets, list(sets["DEV"] if among is None else among))


def averaged_sets(run: Result) -> list[str]:
    """Those of Table 2's that `report` would average beside this run's base model."""
    sources = {
        label: recorded(f"searched-{way.name}")["reader_fingerprint"] for label, way in SEARCHES.items()
    }
    columns = [Column(label, "", "", [], 0, source=sources.get(label), in_table_2=True) for label in FIVE]
    return choose_averaged(columns, {"the base model": run["reader_fingerprint"]}, notes=[])


def with_average(run: Result, among: Iterable[str] | None = None) -> BySet:
    f1 = by_set(run, among)
    return f1 | {AVERAGE: average([f1[label] for label in averaged_sets(run)])}


def minus(one: BySet, other: BySet) -> BySet:
    return {label: own - other[label] for label, own in one.items() if label in other}


def over_seeds(repeats: Sequence[Estimate], reader: str) -> Estimate:
    """The mean of a reader's repeated runs. They are resampled too (Sellam et al. 2022), for their noise."""
    by_repeat = np.stack([repeat.draws for repeat in repeats], axis=1)  # (resamples, repeats)
    # Each reader has its own draw of seeds, and keeps it on every set.
    rng = np.random.default_rng(zlib.crc32(reader.encode()))
    drawn = np.take_along_axis(by_repeat, rng.integers(len(repeats), size=by_repeat.shape), axis=1)
    return replace(average(repeats), draws=drawn.mean(1))


def unpaired(one: Sequence[float], other: Sequence[float]) -> Estimate:
    """The difference between the means of two separate samples, each from 0 to 100."""

    def mean(sample: Sequence[float], seed: int) -> Estimate:
        values = {str(number): [value] for number, value in enumerate(sample)}
        return replace(estimate_f1({"sample": values}, list(values), seed=seed)["sample"], resampled=())

    return mean(one, seed=0) - mean(other, seed=1)
