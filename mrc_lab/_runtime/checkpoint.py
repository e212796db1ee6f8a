"""What a long run keeps on disk, so that it can be killed and started again.

A run that starts again goes through its code from the top, and finds the slow steps' results here.
"""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import torch

from . import processes, storage

IDENTITY_FILE = "checkpoint.json"
TRAINING_FILE = "training.pt"
UNRECORDED = {"counterparts": 0}  # what a run from before this setting had


@dataclass(frozen=True)
class Checkpoint:
    """Without a folder it keeps nothing. Every process reads it, and the main one writes."""

    folder: Path | None = None

    @classmethod
    def open(cls, folder: Path, identity: Mapping[str, Any], *, overwrite: bool) -> Self:
        """Go on with the run in `folder` if `identity`, all that decides its result, is the same."""
        identity = json.loads(json.dumps(identity))
        is_started, damaged = (folder / IDENTITY_FILE).exists(), next(damaged_files(folder), None)
        if damaged and not overwrite:
            raise ValueError(
                f"{damaged} is damaged, so the run cannot go on. Use the overwrite option to begin again."
            )
        is_started = is_started and not damaged
        saved = storage.read_record(folder / IDENTITY_FILE, "checkpoint")["run"] if is_started else identity
        if (changes := list(differences(saved, identity))) and not overwrite:
            raise ValueError(
                f"{folder} holds an unfinished run, but {'; '.join(changes)}. Start it as before to go on, "
                "or use the overwrite option to begin again."
            )
        if len(set(map(storage.fingerprint, processes.from_each(identity)))) > 1:
            raise ValueError("Every process must be given the same data and settings.")
        if processes.is_main() and (changes or not is_started):
            with storage.atomic(folder, overwrite=True, marker=IDENTITY_FILE) as scratch:
                storage.write_record(scratch / IDENTITY_FILE, "checkpoint", {"run": identity})
        processes.from_each(None)
        return cls(folder)

    def within(self, name: str) -> Self:
        """A checkpoint of its own for one part of the run."""
        return type(self)(self.folder and self.folder / name)

    def holds(self, name: str) -> bool:
        return self.folder is not None and all(processes.from_each((self.folder / f"{name}.json").exists()))

    def remember(self, name: str, compute: Callable[[], Any]) -> Any:
        """The JSON value that `compute` gave, in this start of the run or in an earlier one."""
        if self.folder is None:
            return compute()
        path = self.folder / f"{name}.json"
        if self.holds(name):
            return storage.read_record(path, "checkpoint")["value"]
        value = compute()
        if processes.is_main():
            storage.write_record(path, "checkpoint", {"value": value}, overwrite=True)
        return value

    def save_training(self, state: dict[str, Any]) -> None:
        if self.folder and processes.is_main():
            with storage.atomic(self.folder / TRAINING_FILE, overwrite=True) as scratch:
                torch.save(state, scratch)

    def training(self) -> dict[str, Any]:
        """What was last given to `save_training`. Only tensors and plain values are loaded, never code."""
        if self.folder is None:
            return {}
        path = self.folder / TRAINING_FILE
        if len(set(found := processes.from_each(path.exists()))) > 1:
            raise ValueError(f"To resume on several machines, {self.folder} must be on a disk they share.")
        return torch.load(path, map_location="cpu", weights_only=True) if found[0] else {}

    def remove(self) -> None:
        """Call it once the run's results are whole on disk."""
        processes.from_each(None)
        if self.folder and processes.is_main():
            storage.discard(self.folder)
        processes.from_each(None)


NO_CHECKPOINT = Checkpoint()


@contextmanager
def resumable(folder: Path | None, identity: Mapping[str, Any], *, overwrite: bool) -> Iterator[Checkpoint]:
    """A checkpoint that no other run can use meanwhile. It is removed if the block ends without an error."""
    with storage.locked(folder) if folder and processes.is_main() else nullcontext():
        checkpoint = Checkpoint.open(folder, identity, overwrite=overwrite) if folder else NO_CHECKPOINT
        yield checkpoint
        checkpoint.remove()


def damaged_files(folder: Path) -> Iterator[Path]:
    """Those that a full disk or a broken copy has cut off."""
    yield from (file for file in folder.rglob(TRAINING_FILE) if not zipfile.is_zipfile(file))
    yield from (file for file in folder.rglob("*.json") if not file.read_bytes().endswith(b"\n}\n"))


def differences(before: Mapping[str, Any], now: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    before = {key: value for key, value in UNRECORDED.items() if key in now} | dict(before)
    for key in before:  # any other setting that a later release has added cannot have mattered to this run
        old, new = before.get(key), now.get(key)
        if isinstance(old, dict) and isinstance(new, dict) and old.get("name") == new.get("name"):
            yield from differences(old, new, "" if key == "settings" else f"the {key}'s ")
        elif old != new and key.endswith("_fingerprint"):
            yield f"the {key.removesuffix('_fingerprint')} was not the same"
        elif old != new:
            old, new = (side.get("name") if isinstance(side, dict) else side for side in (old, new))
            yield f"{prefix}{key} was {old!r}, not {new!r}"
