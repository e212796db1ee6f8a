"""One training loop for every reader."""

import copy
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from tqdm import tqdm

from .. import records, storage
from ..data import save_examples, split_examples, subsample
from ..examples import Example, labelled
from ..language import WIDE_FOCUS, focus
from ..metrics import score
from ..readers import Reader
from ..readers.batch import group_by_length
from ..readers.hardware import choose_device
from ..settings import changed, check_settings

RUN_FILE = "run.json"
TEXTS_FILE = "adversarial.json"
MOST_HELD_OUT = 2000  # questions: about ten of SQuAD's articles
WARMUP = 0.1
MAX_GRADIENT_NORM = 1.0

Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Schedule:
    epochs: int = 2
    batch_size: int | None = None  # None takes the reader's own
    learning_rate: float | None = None  # likewise
    check_every: int | None = None  # steps between checks; None checks after each epoch
    patience: int = 2  # stop after this many checks without a better validation F1

    def __post_init__(self) -> None:
        check_settings(self, positive=("epochs", "batch_size", "learning_rate", "check_every", "patience"))


@dataclass(frozen=True)
class Run:
    """A trained reader, and a row for each check or iteration on the way: `pd.DataFrame(run.history)`."""

    reader: Reader
    history: list[Row]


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
    """Train a copy of `reader`, and keep the weights with the best validation F1.

    Without `validation`, some articles are held out; `validation=[]` trains on everything, to the
    end. The other options are `Schedule`'s.
    """
    plan, examples = changed(Schedule(), schedule), labelled(examples, "training")
    if out is not None:
        storage.require_free(out, overwrite=overwrite, marker=RUN_FILE)
    kept, held_out = with_validation(examples, validation, size=500, seed=seed)
    run = Run(working_copy(reader, device), [])
    origin = records.provenance(run.reader, examples, seed=seed) if out is not None else {}
    for row in fit(run.reader, kept, held_out, plan, seed=seed, progress=progress):
        run.history.append(row)
        if callback:
            callback(row)
    if out is not None:
        write_run(run, out, {"settings": asdict(plan)} | origin)
    return run


def with_validation(
    examples: Sequence[Example], validation: Sequence[Example] | None, *, size: int, seed: int
) -> tuple[Sequence[Example], Sequence[Example]]:
    """(training, validation): as given, or at most `size` questions from articles that are held out."""
    if not examples:
        raise ValueError("There are no examples to train on.")
    if validation is not None:
        return examples, labelled(validation, "validation")
    kept, held_out = split_examples(examples, held_out=min(0.1, MOST_HELD_OUT / len(examples)), seed=seed)
    return kept, subsample(held_out, size, seed=seed)


def working_copy(reader: Reader, device: str | torch.device | None) -> Reader:
    """In float32 at least: half precision would round small updates away."""
    dtype = torch.promote_types(next(reader.parameters()).dtype, torch.float32)
    return copy.deepcopy(reader).to(choose_device(device or reader.device), dtype)


def write_run(
    run: Run, folder: storage.PathLike, record: dict[str, Any], adversarial: Sequence[Example] = ()
) -> None:
    """Each part is replaced on its own, so that whatever else a user keeps in the folder stays."""
    record = record | {"history": run.history, "trained_fingerprint": run.reader.fingerprint()}
    run.reader.save(Path(folder, "reader"), overwrite=True)
    if adversarial:
        unique = list({example.id: example for example in adversarial}.values())
        save_examples(unique, Path(folder, TEXTS_FILE), overwrite=True, record=record)
    else:
        Path(folder, TEXTS_FILE).unlink(missing_ok=True)
    storage.write_record(Path(folder, RUN_FILE), "run", record, overwrite=True)


def fit(
    reader: Reader,
    examples: Sequence[Example],
    validation: Sequence[Example],
    plan: Schedule,
    *,
    seed: int,
    progress: bool,
) -> Iterator[Row]:
    """Train `reader` in place, yield a row at each check, and leave it with its best weights."""
    from accelerate import Accelerator

    # Accelerate's state is global and cannot change in a kernel, so it does not choose the device.
    accelerator = Accelerator(device_placement=False)
    accelerator.scaler = None  # another user of that state may have asked for float16; we train in float32
    if accelerator.num_processes > 1:
        raise ValueError("Training runs in one process. Start it with plain `python`.")
    optimizer = accelerator.prepare(reader.optimizer(plan.learning_rate or reader.learning_rate))
    reader.prepare(examples, progress=progress)
    size = plan.batch_size or reader.batch_size
    per_epoch = math.ceil(len(examples) / size)
    total = plan.epochs * per_epoch
    warmup = math.ceil(WARMUP * total)
    rate = torch.optim.lr_scheduler.LambdaLR(
        optimizer.optimizer, lambda step: min((step + 1) / warmup, (total - step) / (total - warmup + 1))
    )

    def learn(batch: list[Example]) -> float:
        encoded = [reader.encode(focus(example, WIDE_FOCUS)) for example in batch]
        batch_loss = 0.0
        for group in group_by_length([len(e) for e in encoded], reader.batch_tokens):
            loss = reader.loss([encoded[i] for i in group]).sum() / len(batch)
            accelerator.backward(loss)
            batch_loss += loss.item()
        if not math.isfinite(batch_loss):
            raise ValueError("The loss is no longer finite. Lower learning_rate.")
        accelerator.clip_grad_norm_(reader.parameters(), MAX_GRADIENT_NORM)
        optimizer.step()
        rate.step()
        optimizer.zero_grad()
        return batch_loss

    rng = random.Random(seed)
    batches = (batch for _ in range(plan.epochs) for batch in shuffled(examples, size, rng))
    best_f1, best_weights, misses, recent = -1.0, None, 0, []
    reader.train()
    for step, batch in enumerate(tqdm(batches, "training", total, unit="step", disable=not progress), 1):
        # Dropout gets its own seed at each step, and the caller's random numbers are left alone.
        with (
            torch.random.fork_rng([reader.device] if reader.device.type == "cuda" else []),
            torch.enable_grad(),
        ):
            torch.manual_seed(rng.getrandbits(63))
            recent.append(learn(batch))
        if step % (plan.check_every or per_epoch) and step < total:
            continue
        row = {"step": step, "epoch": step / per_epoch, "loss": fmean(recent)}
        recent = []
        if validation:
            result = score(validation, reader.predict(validation))
            row |= {"validation_em": result.em, "validation_f1": result.f1}
            misses = 0 if result.f1 > best_f1 else misses + 1
            if result.f1 > best_f1:
                best_f1, best_weights = result.f1, copy.deepcopy(reader.state_dict())
        yield row
        if misses >= plan.patience:
            break
    if best_weights is not None:
        reader.load_state_dict(best_weights)
    reader.eval()


def shuffled(examples: Sequence[Example], size: int, rng: random.Random) -> list[list[Example]]:
    """One epoch's batches. Sorting each pool of 20 batches by length saves padding."""
    order = rng.sample(examples, len(examples))
    pools = [order[i : i + 20 * size] for i in range(0, len(order), 20 * size)]
    order = [example for pool in pools for example in sorted(pool, key=lambda e: len(e.context))]
    batches = [order[i : i + size] for i in range(0, len(order), size)]
    return rng.sample(batches, len(batches))
