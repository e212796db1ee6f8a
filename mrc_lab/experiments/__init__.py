"""Named runs that write the files of data/results. Each part is one file, and a finished one is skipped."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from .._runtime import storage
from .._runtime.checkpoint import resumable
from .._runtime.meter import measured
from ..readers.classic import ABLATION
from ..training.classic import LARGER_BUDGETS
from . import full_size, guard
from .ablation import TAUGHT, ablate
from .benchmark import BENCHMARK, TUNING, run_entry
from .checker import train_checker
from .classic import COMPARED, compare_reader, retriever_recall, trained_reader, training_speed
from .kinds import KINDS, compare_kind, kept_abstention, tuned_texts
from .retraining import FIGURE_3, TABLE_2, TABLE_4, run_row
from .sets import SEARCHES, search_texts
from .setup import Setup
from .stopping import stopping_rules
from .veto import FRESH, TEXTS, compare_texts, fresh_attack

__all__ = ["EXPERIMENTS", "Setup", "run_experiment", "trained_reader"]

EXPERIMENTS: dict[str, dict[str, Callable[[Setup], dict[str, Any]]]] = {
    "benchmark": {name: partial(run_entry, entry, name) for name, entry in BENCHMARK.items()},
    "tuning": {name: partial(run_entry, entry, name) for name, entry in TUNING.items()},
    "stopping": {"paper": stopping_rules},
    "texts": {name: partial(compare_texts, name) for name in TEXTS},
    "fresh": {name: partial(fresh_attack, name) for name in FRESH},
    "kinds": {"texts": tuned_texts, "abstention": kept_abstention}
    | {name: partial(compare_kind, name) for name in KINDS},
    "searched": {method.name: partial(search_texts, label) for label, method in SEARCHES.items()}
    | {f"{m.name}-transfer": partial(search_texts, label, transfer=True) for label, m in SEARCHES.items()},
    **{
        table: {name: partial(run_row, row, name) for name, row in rows.items()}
        for table, rows in {"table2": TABLE_2, "figure3": FIGURE_3, "table4": TABLE_4}.items()
    },
    "readers": {name: partial(compare_reader, name) for name in (*LARGER_BUDGETS, *COMPARED)},
    "ablation": {
        f"{preset}{'-taught' * taught}-{repeat}": partial(ablate, preset, repeat, taught=taught)
        for repeat in range(3)
        for taught, presets in ((False, ABLATION), (True, TAUGHT))
        for preset in presets
    },
    "full-size": full_size.PARTS,
    "checker": {"training": train_checker},
    "guard": guard.PARTS,
    "retriever": {"dev": retriever_recall},
    "training-speed": {"drqa": training_speed},
}
TAKE_A_MODEL = ("texts", "fresh", "searched", "table2", "figure3", "table4")


def run_experiment(
    name: str, setup: Setup, out: storage.PathLike, *, only: Sequence[str] = (), overwrite: bool = False
) -> dict[str, Any]:
    """Run the parts that `out` does not hold yet, and give every part's summary."""
    parts = EXPERIMENTS[name]
    if unknown := [part for part in only if part not in parts]:
        raise ValueError(f"{name} has no part {unknown[0]!r}. It has: {', '.join(parts)}.")
    if setup.model and name not in TAKE_A_MODEL:
        raise ValueError(f"{name} has its own readers. --model is for {', '.join(TAKE_A_MODEL)}.")
    return {
        part: run_part(name, part, replace(setup, overwrite=overwrite), out)["summary"]
        for part in only or parts
    }


def run_part(
    name: str, part: str, setup: Setup, out: storage.PathLike, *, in_passing: bool = False
) -> dict[str, Any]:
    """One part's result. If it is only needed `in_passing`, it may have been made in another precision."""
    path, unfinished = Path(out, f"{name}-{part}.json"), Path(out, f"{name}-{part}.unfinished")
    inputs = {"experiment": name, "part": part, "scale": setup.scale, "seed": setup.seed}
    inputs |= {"chosen_model": setup.model} if name in TAKE_A_MODEL else {}
    is_resumed = unfinished.exists()
    if setup.overwrite or is_resumed or not path.exists():
        storage.require_free(path, overwrite=True)
        identity = inputs | {"precision": setup.precision}
        with resumable(unfinished, identity, overwrite=setup.overwrite):
            other_part = partial(run_part, setup=replace(setup, overwrite=False), out=out, in_passing=True)
            own = replace(setup, unfinished=unfinished, sources={}, needs=other_part)
            with measured() as cost:  # of this start alone
                result = EXPERIMENTS[name][part](own)
            record = inputs | cost | {"resumed": is_resumed, "sources": own.sources} | result
            storage.write_record(path, "result", record, overwrite=True)
    saved = storage.read_record(path, "result")
    if "precision" in saved and not in_passing and setup.precision != "auto":
        inputs["precision"] = setup.precision
    require_same(path, saved, inputs, setup)
    return saved


def require_same(path: Path, saved: dict[str, Any], inputs: dict[str, Any], setup: Setup) -> None:
    """A finished part counts only if it came from these settings and this data."""
    for key, value in inputs.items():
        if saved.get(key) != value:
            raise ValueError(f"{path} has {key} {saved.get(key)!r}, not {value!r}. Choose another --out.")
    for source, fingerprint in saved.get("sources", {}).items():
        if source not in setup.sources:
            setup.examples(source)
        if setup.sources[source] != fingerprint:
            raise ValueError(f"{path} came from another {source} than yours. Choose another --out.")
