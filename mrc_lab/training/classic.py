"""How the course and the experiments train a classic reader, at each scale."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..data import subsample
from ..examples import Example
from ..readers import Reader, new_reader
from .fit import Schedule
from .run import with_validation

CHECKS = 8  # points on a learning curve
PAPER_EPOCHS = 12
EQUAL_BUDGET = ("small", 50_000)  # a size, and the training questions that are read once
LARGER_BUDGETS = {"drqa": ("published", None), "bidaf-all": ("small", None)}


class ClassicPlan(NamedTuple):
    reader: Reader  # untrained
    examples: Sequence[Example]
    held_out: Sequence[Example]
    schedule: Schedule
    size: str


def classic_budget(name: str, scale: str) -> tuple[str, int | None, int]:
    """The reader's size, a limit on its training questions, and its epochs."""
    return {
        "sample": ("small", None, 6),
        "laptop": (*LARGER_BUDGETS.get(name, EQUAL_BUDGET), 1),
        "paper": ("published", None, PAPER_EPOCHS),
    }[scale]


def classic_plan(name: str, scale: str, data: Sequence[Example], seed: int, **hardware: Any) -> ClassicPlan:
    size, limit, epochs = classic_budget(name, scale)
    kept, held_out = with_validation(data, None, size=500, seed=seed)
    examples = subsample(kept, limit, seed=seed)
    reader = new_reader(name.removesuffix("-small").removesuffix("-all"), size=size, seed=seed, **hardware)
    batch_size = 8 if scale == "sample" else reader.batch_size  # so few questions need more steps
    check_every = -(-epochs * len(examples) // (batch_size * CHECKS)) + 1
    schedule = Schedule(epochs=epochs, batch_size=batch_size, check_every=check_every, patience=CHECKS)
    return ClassicPlan(reader, examples, held_out, schedule, size)
