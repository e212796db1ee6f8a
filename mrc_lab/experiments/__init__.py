"""Named runs that write the files of data/results. Each part is one file, and a finished one is skipped."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from .. import storage
from ..meter import measured
from ..readers.classic import ABLATION
from .ablation import TAUGHT, ablate
from .classic import LAPTOP_BUDGETS, compare_reader, retriever_recall, trained_reader, training_speed
from .setup import SCALES, Setup

__all__ = ["EXPERIMENTS", "SCALES", "Setup", "run_experiment", "trained_reader"]

EXPERIMENTS: dict[str, dict[str, Callable[[Setup], dict[str, Any]]]] = {
    "readers": {name: partial(compare_reader, name) for name in LAPTOP_BUDGETS},
    "ablation": {
        f"{preset}{'-taught' * taught}-{repeat}": partial(ablate, preset, repeat, taught=taught)
        for repeat in range(3)
        for taught, presets in ((False, ABLATION), (True, TAUGHT))
        for preset in presets
    },
    "retriever": {"dev": retriever_recall},
    "training-speed": {"drqa": training_speed},
}


def run_experiment(
    name: str, setup: Setup, out: storage.PathLike, *, only: Sequence[str] = (), overwrite: bool = False
) -> dict[str, Any]:
    """Run the parts that `out` does not hold yet, and give every part's summary."""
    parts = EXPERIMENTS[name]
    if unknown := [part for part in only if part not in parts]:
        raise ValueError(f"{name} has no part {unknown[0]!r}. It has: {', '.join(parts)}.")
    inputs = {"experiment": name, "scale": setup.scale, "seed": setup.seed}
    summaries = {}
    for part in only or parts:
        path = Path(out, f"{name}-{part}.json")
        if overwrite or not path.exists():
            storage.require_free(path, overwrite=overwrite)
            with measured() as cost:
                result = parts[part](setup)
            storage.write_record(path, "result", inputs | {"part": part} | cost | result, overwrite=overwrite)
        saved = storage.read_record(path, "result")
        for key, value in inputs.items():
            if saved.get(key) != value:
                raise ValueError(f"{path} has {key} {saved.get(key)!r}, not {value!r}. Choose another --out.")
        summaries[part] = saved["summary"]
    return summaries
