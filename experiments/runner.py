"""Runs an experiment's parts. Each writes one result file, and a finished one is skipped."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mrc_lab._runtime import storage
from mrc_lab._runtime.checkpoint import resumable
from mrc_lab._runtime.meter import measured

from .runs import EXPERIMENTS, TAKE_A_MODEL
from .runs.setup import Setup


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
