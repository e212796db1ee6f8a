"""Runs an experiment's parts. Each writes one result file, and a finished one is skipped."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mrc_lab._runtime import storage
from mrc_lab._runtime.checkpoint import resumable
from mrc_lab._runtime.meter import measured
from mrc_lab.attacks.catalogue import with_upgraded_attack

from .runs import EXPERIMENTS, TAKE_A_MODEL
from .runs.setup import Part, Setup


def run_experiment(
    name: str, setup: Setup, out: storage.PathLike, *, only: Sequence[str] = (), overwrite: bool = False
) -> dict[str, Any]:
    """Run the parts that `out` does not hold yet, and give every part's summary."""
    parts = EXPERIMENTS[name]
    if unknown := [part for part in only if part not in parts]:
        raise ValueError(f"{name} has no part {unknown[0]!r}. It has: {', '.join(parts)}.")
    if setup.model and name not in TAKE_A_MODEL:
        raise ValueError(f"{name} has its own readers. --model is for {', '.join(TAKE_A_MODEL)}.")
    setup = replace(setup, overwrite=overwrite)
    return {part: run_part(name, part, setup, out)["summary"] for part in only or parts}


def run_part(
    name: str, part: str, setup: Setup, out: storage.PathLike, *, is_needed: bool = False
) -> dict[str, Any]:
    """One part's result. One that `is_needed` by another part may have been made in another precision."""
    path = Path(out, f"{name}-{part}.json")
    options = {"experiment": name, "part": part, "scale": setup.scale, "seed": setup.seed}
    if name in TAKE_A_MODEL:
        options["chosen_model"] = setup.model
    if setup.overwrite or unfinished_folder(path).exists() or not path.exists():
        write_result(path, EXPERIMENTS[name][part], options, setup)
    saved = storage.read_record(path, "result")
    if "precision" in saved and not is_needed and setup.precision != "auto":
        options["precision"] = setup.precision
    require_same_options(path, saved, options)
    require_same_settings(path, saved, EXPERIMENTS[name][part].declare(setup))
    require_same_data(path, saved, setup)
    return saved


def unfinished_folder(path: Path) -> Path:
    return path.with_suffix(".unfinished")


def write_result(path: Path, part: Part, options: dict[str, Any], setup: Setup) -> None:
    storage.require_free(path, overwrite=True)
    unfinished = unfinished_folder(path)
    is_resumed = unfinished.exists()
    declared = part.declare(setup)
    identity = options | declared | {"precision": setup.precision}
    needs = partial(run_part, setup=replace(setup, overwrite=False), out=path.parent, is_needed=True)
    setup = replace(setup, unfinished=unfinished, sources={}, needs=needs)
    with resumable(unfinished, identity, overwrite=setup.overwrite):
        with measured() as cost:  # of this start alone
            result = part.run(setup)
        record = options | cost | {"resumed": is_resumed, "sources": setup.sources}
        record |= {"declared": list(declared)} | declared
        storage.write_record(path, "result", record | result, overwrite=True)


def require_same_options(path: Path, saved: dict[str, Any], options: dict[str, Any]) -> None:
    for key, value in options.items():
        if saved.get(key) != value:
            raise ValueError(f"{path} has {key} {saved.get(key)!r}, not {value!r}. Choose another --out.")


def require_same_settings(path: Path, saved: dict[str, Any], declared: dict[str, Any]) -> None:
    """A file of an earlier release declares nothing. It is compared on the settings that it does record."""
    is_declared = "declared" in saved
    stored = {key: saved[key] for key in saved["declared"]} if is_declared else with_upgraded_attack(saved)
    wanted = json.loads(json.dumps(declared))  # as a file holds them
    if changes := list(changed_settings(stored, wanted, shared_only=not is_declared)):
        raise ValueError(
            f"{path} came from other settings: {'; '.join(changes)}. Choose another --out, or run "
            f"`{saved['experiment']} --only {saved['part']} --overwrite`."
        )


def changed_settings(
    stored: dict[str, Any], wanted: dict[str, Any], *, shared_only: bool, prefix: str = ""
) -> Iterator[str]:
    keys = stored.keys() & wanted.keys() if shared_only else stored.keys() | wanted.keys()
    for key in sorted(keys):
        old = stored.get(key)
        new = wanted.get(key)
        if isinstance(old, dict) and isinstance(new, dict) and old.get("name") == new.get("name"):
            yield from changed_settings(old, new, shared_only=shared_only, prefix=f"{prefix}{key}.")
        elif old != new:
            yield f"{prefix}{key} was {in_brief(old)!r}, not {in_brief(new)!r}"


def in_brief(setting: Any) -> Any:
    """An attack goes by its name."""
    return setting.get("name", setting) if isinstance(setting, dict) else setting


def require_same_data(path: Path, saved: dict[str, Any], setup: Setup) -> None:
    for source, fingerprint in saved.get("sources", {}).items():
        if source not in setup.sources:
            setup.examples(source)
        if setup.sources[source] != fingerprint:
            raise ValueError(f"{path} came from another {source} than yours. Choose another --out.")
