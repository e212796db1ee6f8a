"""One training loop for every reader."""

import copy
import math
import random
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from statistics import fmean
from typing import Any

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor
from tqdm import tqdm

from .._runtime import processes
from .._runtime.checkpoint import NO_CHECKPOINT, Checkpoint
from .._runtime.settings import Settings
from ..examples import Example
from ..language import WIDE_FOCUS, focus
from ..metrics import score
from ..readers import Reader
from ..readers.batch import Encoded

WARMUP = 0.1
MAX_GRADIENT_NORM = 1.0
FIRST_SCALE = 2.0**10  # from PyTorch's own start, a short run would skip most of its steps
SAVE_EVERY = 120  # seconds; when it saves has no effect on the result

Row = dict[str, Any]
Loss = Callable[[Any, Sequence[Encoded]], Tensor]  # of a reader, for each example


@dataclass(frozen=True, kw_only=True)
class Schedule(Settings):
    epochs: PositiveInt = 2
    batch_size: PositiveInt | None = None  # over all processes; None takes the reader's own
    learning_rate: PositiveFloat | None = None  # None takes the reader's own
    check_every: PositiveInt | None = None  # steps between checks; None checks after each epoch
    patience: PositiveInt = 2  # stop after this many checks without a better validation F1


@dataclass
class Progress:
    """How far training has come: with the weights and the optimiser's state, all that resuming needs."""

    step: int = 0
    losses: list[float] = field(default_factory=list)  # since the last check
    rows: list[Row] = field(default_factory=list)
    best_f1: float = -1.0
    best_weights: dict[str, Tensor] | None = None
    misses: int = 0


def fit(
    reader: Reader,
    examples: Sequence[Example],
    validation: Sequence[Example],
    plan: Schedule,
    *,
    seed: int,
    progress: bool,
    checkpoint: Checkpoint = NO_CHECKPOINT,
    loss: Loss | None = None,
) -> Iterator[Row]:
    """Train `reader` in place, yield a row at each check, and leave it with its best weights."""
    size = plan.batch_size or reader.batch_size
    per_epoch = math.ceil(len(examples) / size)
    total = plan.epochs * per_epoch
    warmup = math.ceil(WARMUP * total)

    optimizer = reader.optimizer(plan.learning_rate or reader.learning_rate)
    done = Progress()
    # Small gradients would be 0 in float16. The scaler also skips a step at which they overflow.
    scaler = torch.amp.GradScaler(reader.device.type, FIRST_SCALE, enabled=reader.precision == "float16")
    saved = checkpoint.training()
    if saved:
        reader.load_state_dict(saved["weights"])
    if saved.get("seed") == seed:  # otherwise those are the last weights of the round before
        done = Progress(**saved["progress"])
        optimizer.load_state_dict(saved["optimizer"])
        scaler.load_state_dict(saved.get("scaler", {}))
    del saved
    peaks = [group.setdefault("initial_lr", group["lr"]) for group in optimizer.param_groups]

    def save() -> float:
        state = {"weights": reader.state_dict(), "optimizer": optimizer.state_dict()}
        checkpoint.save_training(
            state | {"scaler": scaler.state_dict(), "seed": seed, "progress": vars(done)}
        )
        return time.monotonic()

    yield from list(done.rows)
    reader.prepare(examples, progress=progress)
    rng = random.Random(seed)
    saved_at = time.monotonic()
    batches = (batch for _ in range(plan.epochs) for batch in shuffled(examples, size, rng))
    reader.train()
    for step, batch in enumerate(tqdm(batches, "training", total, unit="step", disable=not progress), 1):
        dropout_seed = rng.getrandbits(63) + processes.rank()
        if done.misses >= plan.patience:
            break
        if step <= done.step:
            continue
        own = reader.within_memory(partial(backpropagate, reader, batch, dropout_seed, loss, scaler))
        mean = processes.sum_gradients(reader, own).item()
        if not math.isfinite(mean):
            raise ValueError("The loss is no longer finite. Lower learning_rate.")
        scaler.unscale_(optimizer)
        torch.nn.utils.clip_grad_norm_(reader.parameters(), MAX_GRADIENT_NORM)
        for group, rate in zip(optimizer.param_groups, peaks, strict=True):
            group["lr"] = rate * min(step / warmup, (total - step + 1) / (total - warmup + 1))
        scaler.step(optimizer)
        scaler.update()
        done.step = step
        done.losses.append(mean)
        if step % (plan.check_every or per_epoch) == 0 or step == total:
            yield check(reader, validation, done, epoch=step / per_epoch)
        if time.monotonic() - saved_at >= SAVE_EVERY:
            saved_at = save()
    if done.best_weights is not None:
        reader.load_state_dict(done.best_weights)
    reader.eval().zero_grad()
    done.best_weights = None
    optimizer.state.clear()
    save()


def backpropagate(
    reader: Reader,
    batch: Sequence[Example],
    dropout_seed: int,
    loss: Loss | None,
    scaler: torch.amp.GradScaler,
) -> Tensor:
    """Set the gradients of this process's part of the batch, and give its part of the mean loss."""
    reader.zero_grad()
    encoded = [reader.encode(focus(example, WIDE_FOCUS)) for example in processes.share(batch)]
    total = next(reader.parameters()).new_zeros(())
    scaler.scale(total)  # starts it, in a process whose part is empty too
    kind = reader.device.type
    gpus = [] if kind == "cpu" else [reader.device]
    with torch.random.fork_rng(gpus, device_type=kind), torch.enable_grad():  # the caller's draws go on
        torch.manual_seed(dropout_seed)
        for group in reader.passes([len(e) for e in encoded]):
            alike = [encoded[i] for i in group]
            share = (loss(reader, alike) if loss else reader.loss(alike)).sum() / len(batch)
            scaler.scale(share).backward()
            total += share.detach()
    return total


def check(reader: Reader, validation: Sequence[Example], done: Progress, *, epoch: float) -> Row:
    row = {"step": done.step, "epoch": epoch, "loss": fmean(done.losses)}
    if validation:
        result = score(validation, answers(reader, validation))
        row |= {"validation_em": result.em, "validation_f1": result.f1}
        done.misses = 0 if result.f1 > done.best_f1 else done.misses + 1
        if result.f1 > done.best_f1:
            done.best_f1 = result.f1
            done.best_weights = copy.deepcopy(reader.state_dict())
    done.losses = []
    done.rows.append(row)
    return row


def answers(reader: Reader, examples: Sequence[Example]) -> dict[str, str]:
    """By id, and the same in every process, so that all stop at the same step."""
    texts = processes.shared_out(lambda part: [p.text for p in reader.predict(part)], examples)
    return {example.id: text for example, text in zip(examples, texts, strict=True)}


def shuffled(examples: Sequence[Example], size: int, rng: random.Random) -> list[list[Example]]:
    """One epoch's batches. Sorting each pool of 20 batches by length saves padding."""
    order = rng.sample(examples, len(examples))
    pools = [order[i : i + 20 * size] for i in range(0, len(order), 20 * size)]
    order = [example for pool in pools for example in sorted(pool, key=lambda e: len(e.context))]
    batches = [order[i : i + size] for i in range(0, len(order), size)]
    return rng.sample(batches, len(batches))
