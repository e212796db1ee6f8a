"""What the notebooks share: their three scales, trained readers and recorded runs."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import torch

from ._runtime import storage
from .analysis.distance import LOCATION, band
from .analysis.estimates import FIVE, Estimate, estimate_f1
from .data import load_examples, sample_split, subsample
from .examples import Example
from .readers import Reader, load_reader
from .training.classic import classic_plan
from .training.fit import fit

__all__ = [
    "at_scale",
    "precision",
    "recorded",
    "recorded_f1",
    "recorded_iterations",
    "recorded_margins",
    "recorded_texts",
    "train_and_test",
    "trained",
]

SCALES = ("sample", "laptop", "paper")
Size = TypeVar("Size")


def at_scale(scale: str, *, sample: Size, laptop: Size, paper: Size, paper_cost: str) -> Size:
    """`sample`, `laptop` or `paper`, by `scale`. Without a GPU, "paper" stops here and gives `paper_cost`."""
    sizes = {"sample": sample, "laptop": laptop, "paper": paper}
    if scale not in sizes:
        raise ValueError(f"SCALE is 'sample', 'laptop' or 'paper', not {scale!r}.")
    if scale == "paper" and not torch.cuda.is_available():
        raise RuntimeError(f"Paper scale needs a GPU, because {paper_cost}. Try SCALE = 'laptop'.")
    return sizes[scale]


def precision(scale: str) -> str:
    """float32 if `scale` is the sample, whose stored outputs must repeat on any CPU; otherwise "auto"."""
    return "float32" if scale == "sample" else "auto"


def train_and_test(scale: str, *, train: int | None, test: int | None) -> tuple[list[Example], list[Example]]:
    """At most `train` and `test` questions (None for all) at this `scale`, from different articles."""
    if scale != "sample":
        return load_examples("squad-train", limit=train), load_examples("squad-dev", limit=test)
    kept, held_out = sample_split()
    return subsample(kept, train), subsample(held_out, test)


def reader_folder(folder: storage.PathLike, scale: str, name: str) -> Path:
    return Path(folder, "readers", scale, name)


def trained(name: str) -> Reader:
    """The classic reader of this `name`: from `prepare`'s folder, or else trained briefly now."""
    for scale in reversed(SCALES):
        if (folder := reader_folder(storage.data_folder(), scale, name)).exists():
            print(f"{name}: prepared at {scale} scale.")
            return load_reader(folder)
    print(f"{name}: not prepared, so trained briefly on the sample. Expect a weak reader.")
    reader, examples, held_out, schedule, _ = classic_plan(name, "sample", sample_split()[0], seed=0)
    list(fit(reader, examples, held_out, schedule, seed=0, progress=False))
    return reader


def recorded(name: str) -> dict[str, Any]:
    """The result file of this `name` that comes with the package. docs/results.md has its command."""
    return storage.read_record(storage.packaged("results") / f"{name}.json", "result")


def recorded_f1(*names: str, among: Sequence[str] | None = None) -> dict[str, Estimate]:
    """Each set's F1 on DEV's questions or those `among`, in runs (`names`) that differ only in their seed."""
    return _f1_by_set([recorded(name) for name in names], among)


def recorded_iterations(name: str) -> list[dict[str, Estimate]]:
    """Each set's F1 before retraining and after each iteration, in the run of Fig. 3 with this `name`."""
    run = recorded(name)
    asked = sorted(set().union(*run["questions"][0].values()))  # AA and AAE have their own questions
    return [_f1_by_set([run | {"questions": sets}], asked) for sets in run["questions"]]


def recorded_margins(name: str) -> dict[str, dict[str, Estimate]]:
    """Each set's F1 in the run `name` of a veto: "hardened", "untouched", "retrained" and by margin."""
    run = recorded(name)
    own, asked = run["questions"], sorted(set().union(*run["questions"].values()))
    settings = {"hardened": {label: {} for label in own}} | run["otherwise"]
    found = {
        setting: _f1_by_set(
            [run | {"questions": {label: own[label] | others[label] for label in own}}], asked
        )
        for setting, others in settings.items()
    }
    return {"untouched": found.pop("None")} | found


def _f1_by_set(runs: Sequence[dict[str, Any]], among: Sequence[str] | None) -> dict[str, Estimate]:
    labels = [
        label for label in runs[0]["questions"] if label != "all of DEV" or len(runs[0]["questions"]) == 1
    ]
    found = {label: estimate_f1(runs, label, among=among) for label in labels}
    if all(label in found for label in FIVE):
        found["average"] = reduce(add, (found[label] for label in FIVE)) / len(FIVE)
    return found


def recorded_texts(name: str) -> pd.DataFrame:
    """Each text's place in Fig. 2 and 4, for Table 2's row `name`. A stage is "iteration N" or "fresh"."""
    run = recorded(name)
    stages = {f"iteration {i}": texts for i, texts in enumerate(run.get("texts", []))}
    stages["fresh"] = run["fresh"]
    rows = [(stage, *row) for stage, texts in stages.items() for row in texts.values()]
    table = pd.DataFrame(rows, columns=["stage", *LOCATION])
    return table.assign(band=band(table["distance"]))
