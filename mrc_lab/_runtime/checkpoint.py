"""What a long run keeps on disk, so that it can be killed and started again.

A run that starts again goes through its code from the top, and finds the slow steps' results here.
"""

import json
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self, TypeVar

import torch

from . import processes, storage

IDENTITY_FILE = "checkpoint.json"
TRAINING_FILE = "training.pt"
UNRECORDED = {"counterparts": 0}  # what a run from before this setting had
SET_UP_FILES = {IDENTITY_FILE, "correct.json"}  # a run that has only these has done no work yet

Item = TypeVar("Item")
Result = TypeVar("Result")
Upgrade = Callable[[dict[str, Any]], dict[str, Any]]  # of what an earlier release stored about a run


@dataclass(frozen=True)
class Checkpoint:
    """Without a folder it keeps nothing. If `is_shared`, every process reads it, and the main one writes."""

    folder: Path | None = None
    is_shared: bool = True

    @classmethod
    def open(
        cls, folder: Path, identity: Mapping[str, Any], *, overwrite: bool, upgrade: Upgrade = dict
    ) -> Self:
        """Go on with the run in `folder` if `identity`, all that decides its result, is the same."""
        damaged = next(damaged_files(folder), None)
        if damaged and not overwrite:
            raise ValueError(
                f"{damaged} is damaged, so the run cannot go on. Use the overwrite option to begin again."
            )
        is_started = (folder / IDENTITY_FILE).exists() and not damaged
        changes = []
        if is_started:
            saved = upgrade(storage.read_record(folder / IDENTITY_FILE, "checkpoint")["run"])
            changes = list(differences(as_json(saved), as_json(identity)))
        if changes and not overwrite:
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
        return type(self)(self.folder and self.folder / name, self.is_shared)

    @property
    def processes(self) -> int:
        return processes.count() if self.is_shared else 1

    def shared_out(
        self, work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]
    ) -> list[Result]:
        return processes.shared_out(work, items) if self.is_shared else work(items)

    def holds(self, name: str) -> bool:
        if self.folder is None:
            return False
        exists = (self.folder / f"{name}.json").exists()
        return all(processes.from_each(exists)) if self.is_shared else exists

    def remember(self, name: str, compute: Callable[[], Any]) -> Any:
        """The JSON value that `compute` gave, in this start of the run or in an earlier one."""
        if self.folder is None:
            return compute()
        path = self.folder / f"{name}.json"
        if self.holds(name):
            return storage.read_record(path, "checkpoint")["value"]
        value = compute()
        if not self.is_shared or processes.is_main():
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
def resumable(
    folder: Path | None, identity: Mapping[str, Any], *, overwrite: bool, upgrade: Upgrade = dict
) -> Iterator[Checkpoint]:
    """A checkpoint that no other run can use meanwhile. It is removed if the block ends without an error."""
    if folder is None:
        yield NO_CHECKPOINT
        return
    with storage.locked(folder) if processes.is_main() else nullcontext():
        checkpoint = Checkpoint.open(folder, identity, overwrite=overwrite, upgrade=upgrade)
        try:
            yield checkpoint
        except Exception:
            # A run that was refused has nothing to resume, and must not stand in the corrected one's way.
            if processes.is_main() and {path.name for path in folder.iterdir()} <= SET_UP_FILES:
                storage.discard(folder)
            raise
        checkpoint.remove()


def as_json(value: Any) -> Any:
    return json.loads(json.dumps(value))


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
