"""`train`, and what it shares with `harden`: held-out data, a working copy and the run's folder."""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from .. import records
from .._runtime import processes, storage
from .._runtime.checkpoint import IDENTITY_FILE, NO_CHECKPOINT, Checkpoint, Upgrade, resumable
from .._runtime.hardware import choose_device
from .._runtime.settings import changed
from ..data import save_examples, split_examples, subsample
from ..examples import Example, labelled
from ..readers import Reader, differentiable
from .fit import Row, Schedule, fit

RUN_FILE = "run.json"
TEXTS_FILE = "adversarial.json"
BROKEN_FILE = "broken-answers.json"
UNFINISHED = "unfinished"
MOST_HELD_OUT = 2000  # questions: about ten of SQuAD's articles


@dataclass(frozen=True)
class Run:
    """A trained reader, and a row for each check or iteration on the way: `pd.DataFrame(run.history)`."""

    reader: Reader
    history: list[Row]

    def example_files(self, record: Row) -> dict[str, tuple[list[Example], Row]]:
        return {}


def train(
    reader: Reader,
    examples: Sequence[Example],
    *,
    validation: Sequence[Example] | None = None,
    out: storage.PathLike | None = None,
    overwrite: bool = False,
    seed: int = 0,
    device: str | torch.device | None = None,
    callback: Callable[[Row], None] | None = None,
    progress: bool = False,
    **schedule: Any,
) -> Run:
    """Train a copy of `reader` on `examples`, and keep the weights with the best F1 on `validation`.

    Without that, some articles are held out; `validation=[]` trains on everything, to the end. The run is
    saved in the folder `out`, where an unfinished one is resumed and a finished one replaced only with
    `overwrite`. `seed` fixes the draws, and `device` is by default the reader's. `callback` gets each row of
    the history, and `progress` shows a bar. `schedule` takes epochs, batch_size, learning_rate, check_every
    and patience.
    """
    plan = changed(Schedule(), schedule)
    examples = labelled(examples, "training", unanswerable=reader.abstains)
    kept, held_out = with_validation(examples, validation, size=500, seed=seed)
    run = Run(working_copy(reader, device), [])
    progress = progress and processes.is_main()
    settle_abstention(run.reader, kept)
    record = {"settings": asdict(plan)} | records.provenance(run.reader, examples, seed=seed) if out else {}
    with open_run(out, record, held_out, overwrite=overwrite) as checkpoint, run.reader.one_job():
        for row in fit(run.reader, kept, held_out, plan, seed=seed, progress=progress, checkpoint=checkpoint):
            run.history.append(row)
            if callback:
                callback(row)
        write_run(run, out, record)
    return run


def with_validation(
    examples: Sequence[Example], validation: Sequence[Example] | None, *, size: int, seed: int
) -> tuple[Sequence[Example], Sequence[Example]]:
    """(training, validation): as given, or at most `size` questions from articles that are held out."""
    if not examples:
        raise ValueError("There are no examples to train on.")
    if validation is not None:
        return examples, labelled(validation, "validation", unanswerable=True)
    kept, held_out = split_examples(examples, held_out=min(0.1, MOST_HELD_OUT / len(examples)), seed=seed)
    return kept, subsample(held_out, size, seed=seed)


def settle_abstention(reader: Reader, examples: Sequence[Example]) -> None:
    """Gold spans alone teach a reader never to abstain. It must not go on as if it could."""
    if reader.abstains and not any(example.unanswerable for example in examples):
        reader.abstains = False
        warnings.warn(
            "The trained reader no longer abstains, since every question here has an answer. To keep that, "
            "add unanswerable ones (unanswerable=True), or use harden's default or Recipe.plain().",
            stacklevel=3,
        )


def working_copy(reader: Reader, device: str | torch.device | None) -> Reader:
    """In float32 at least: half precision would round small updates away."""
    reader = differentiable(reader)
    dtype = torch.promote_types(next(reader.parameters()).dtype, torch.float32)
    working = copy.deepcopy(reader).to(choose_device(device or reader.device), dtype)
    working.origin = f"{reader.origin}, retrained"
    processes.copy_weights_from_main(working)
    return working


@contextmanager
def open_run(
    folder: storage.PathLike | None,
    record: dict[str, Any],
    validation: Sequence[Example],
    *,
    overwrite: bool,
    upgrade: Upgrade = dict,
) -> Iterator[Checkpoint]:
    """The checkpoint of a run in `folder`, which is locked meanwhile. Without a folder it keeps nothing."""
    if folder is None:
        yield NO_CHECKPOINT
        return
    if not Path(folder, UNFINISHED, IDENTITY_FILE).exists():
        storage.require_free(folder, overwrite=overwrite, marker=RUN_FILE)
    earlier = Path(folder, RUN_FILE)
    if earlier.exists() and record["reader_fingerprint"] in trained_weights(earlier):
        raise ValueError(
            f"{folder} holds the reader that is to be trained, which would be lost. Choose another."
        )
    identity = records.identity(record)
    identity |= {"validation_fingerprint": storage.fingerprint(validation), "processes": processes.count()}
    with resumable(Path(folder, UNFINISHED), identity, overwrite=overwrite, upgrade=upgrade) as checkpoint:
        yield checkpoint


def trained_weights(run_file: Path) -> set[str]:
    try:
        run = storage.read_record(run_file, "run")
    except ValueError:  # a damaged record must not stand in the way of overwriting it
        return set()
    return {run["trained_fingerprint"]} - {run["reader_fingerprint"]}


def write_run(run: Run, folder: storage.PathLike | None, record: dict[str, Any]) -> None:
    """Each part is replaced on its own, so that whatever else a user keeps in the folder stays."""
    if folder is None or not processes.is_main():
        return
    record = record | {"history": run.history, "trained_fingerprint": run.reader.fingerprint()}
    record["processes"] = processes.count()
    run.reader.save(Path(folder, "reader"), overwrite=True)
    files = run.example_files(record)
    for name in (TEXTS_FILE, BROKEN_FILE):
        examples, about = files.get(name, ([], {}))
        if examples:
            save_examples(examples, Path(folder, name), overwrite=True, record=about)
        else:
            Path(folder, name).unlink(missing_ok=True)
    storage.write_record(Path(folder, RUN_FILE), "run", record, overwrite=True)
    storage.remove_scratch(folder)
