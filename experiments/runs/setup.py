"""The scale, seed and hardware of an experiment, and the steps that its parts can resume."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from mrc_lab import records
from mrc_lab._runtime import storage
from mrc_lab._runtime.checkpoint import NO_CHECKPOINT, Checkpoint
from mrc_lab.data import load_examples, sample_split
from mrc_lab.examples import Example
from mrc_lab.readers import DEFAULT_READER, BaseReader, Reader, load_reader
from mrc_lab.training.fit import Loss, Schedule, fit

READ_AT_ONCE = 500


def outside_a_run(name: str, part: str) -> dict[str, Any]:
    raise ValueError(f"{name} {part} can be had only inside `run_experiment`.")


@dataclass(frozen=True, kw_only=True)
class Setup:
    """What all parts of a run share, and where the current part keeps its unfinished work."""

    scale: str = "laptop"
    seed: int = 0
    device: str | None = None
    precision: str = "auto"
    model: str | None = None  # the reader of Liu et al.'s experiments; None takes the scale's
    keep: storage.PathLike | None = None  # a folder for trained readers and attacked examples
    progress: bool = False
    unfinished: Path | None = None  # beside the results
    overwrite: bool = False  # unfinished work that came from other inputs
    sources: dict[str, str] = field(default_factory=dict, compare=False)  # a fingerprint for each set used
    # The result of another experiment's part, which is run first if it is not beside this one.
    needs: Callable[[str, str], dict[str, Any]] = field(default=outside_a_run, compare=False)

    @property
    def base_model(self) -> str:
        return self.model or ("bert-base" if self.scale == "paper" else DEFAULT_READER)

    def examples(self, name: str) -> list[Example]:
        """The named set, or at sample scale the part of the sample that stands in for it."""
        if self.scale == "sample":
            training, test = sample_split()
            examples = training if name == "squad-train" else test
        else:
            examples = load_examples(name)
        self.sources[name] = storage.fingerprint(examples)
        return examples

    def reader(self, model: storage.PathLike, *, abstains: bool | None = False) -> Reader:
        """By default it must answer, as the papers' readers do."""
        return load_reader(model, device=self.device, precision=self.precision, abstains=abstains)

    def few(self, count: int) -> int:
        """`count`, or a handful at sample scale."""
        return 4 if self.scale == "sample" else count

    def save(self, reader: Reader, name: str) -> None:
        if self.keep:
            reader.save(Path(self.keep, name), overwrite=True)

    def checkpoint(
        self, name: str, reader: BaseReader, examples: Sequence[Example], **more: object
    ) -> Checkpoint:
        if self.unfinished is None:
            return NO_CHECKPOINT
        identity = records.identity(records.provenance(reader, examples, seed=self.seed)) | more
        return Checkpoint.open(self.unfinished / name, identity, overwrite=self.overwrite)

    def train(
        self,
        reader: Reader,
        examples: Sequence[Example],
        held_out: Sequence[Example],
        plan: Schedule,
        seed: int,
        loss: Loss | None = None,
    ) -> list[dict[str, Any]]:
        """Train `reader` in place, and give the history of its checks."""
        checkpoint = self.checkpoint("training", reader, examples, settings=asdict(plan))
        checks = fit(
            reader,
            examples,
            held_out,
            plan,
            seed=seed,
            progress=self.progress,
            checkpoint=checkpoint,
            loss=loss,
        )
        return [self.logged(check) for check in checks]

    def logged(self, figures: dict[str, Any]) -> dict[str, Any]:
        if self.progress:
            print(figures, file=sys.stderr)
        return figures

    def answers(self, name: str, reader: BaseReader, examples: Sequence[Example]) -> dict[str, str]:
        def read(batch: Sequence[Example]) -> dict[str, str]:
            return {p.id: p.text for p in reader.predict(batch, progress=self.progress) if not p.failure}

        checkpoint = self.checkpoint(name, reader, examples)
        texts: dict[str, str] = {}
        for first in range(0, len(examples), READ_AT_ONCE):
            batch = examples[first : first + READ_AT_ONCE]
            texts |= checkpoint.remember(f"from-{first}", partial(read, batch))
        return texts


@dataclass(frozen=True)
class Part:
    """One run, which gives one result file.

    `declare` gives the settings that decide the result, without doing the work. They are written into the
    file, and a stored result with others is refused.
    """

    run: Callable[[Setup], dict[str, Any]]
    declare: Callable[[Setup], dict[str, Any]]


def packaged_weights(name: str) -> str:
    """A fingerprint of an adapter that comes with the package, which keeps its name when it is retrained."""
    files = sorted(storage.packaged(name).iterdir())
    return storage.fingerprint([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])
