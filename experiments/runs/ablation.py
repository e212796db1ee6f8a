"""Yerukola and Kamath's DrQA ablation, and their adversarial training."""

from dataclasses import asdict
from functools import partial
from typing import Any

from mrc_lab import records
from mrc_lab.attacks.rules import AddSentMod
from mrc_lab.data import split_examples, subsample
from mrc_lab.metrics import score
from mrc_lab.readers import new_reader
from mrc_lab.readers.classic import ABLATION
from mrc_lab.training.fit import Schedule

from .sets import addsent_rows, written
from .setup import Part, Setup

TAUGHT = ("drqa", "drqa-synonym-ner")  # their original reader, and their modified one
BUDGETS = {"sample": ("small", 60), "laptop": ("small", 10_000), "paper": ("published", None)}
REPEATS = 3


def schedule(setup: Setup) -> Schedule:
    return Schedule(epochs=1, batch_size=32 if setup.scale == "paper" else 16)


def declare(preset: str, repeat: int, setup: Setup, *, taught: bool) -> dict[str, Any]:
    size, limit = BUDGETS[setup.scale]
    return {
        "size": size,
        "learns_addsent": taught,
        "preset": ABLATION[preset],
        "settings": asdict(schedule(setup)) | {"seed": setup.seed + repeat},
        "sizes": {"questions": limit},
        "test_sets": {"AS-mod": AddSentMod().settings()},
    }


def ablate(preset: str, repeat: int, setup: Setup, *, taught: bool) -> dict[str, Any]:
    """One pass over the same questions. A repeat draws other first weights and another order.

    A `taught` reader also learns AddSent's rows from half of its articles, and is scored on the other half.
    """
    size, limit = BUDGETS[setup.scale]
    examples = subsample(setup.examples("squad-train"), limit, seed=setup.seed)
    rows = addsent_rows(setup)
    if taught:
        taught_rows, rows = split_examples(rows, held_out=0.5, seed=setup.seed)
        examples += [row for row in taught_rows if row.is_attacked]
    seed = setup.seed + repeat
    reader = new_reader(preset, size=size, seed=seed, device=setup.device, precision=setup.precision)
    setup.train(reader, examples, [], schedule(setup), seed)

    clean = [row for row in rows if not row.is_attacked]
    in_front = written(AddSentMod(), clean, setup.seed)
    answers = setup.answers("test", reader, rows + in_front)
    scores = {
        "DEV": score(clean, answers),
        "AS mean": score(rows, answers),
        "AS worst": score(rows, answers, aggregate="worst"),
        "AS-mod": score(in_front, answers),
    }
    return records.provenance(reader, examples, seed=setup.seed) | {
        "shape": reader.settings,
        "training": {"examples": len(examples)},
        **records.scores(scores),
    }


def part(preset: str, repeat: int, *, taught: bool) -> Part:
    return Part(
        partial(ablate, preset, repeat, taught=taught), partial(declare, preset, repeat, taught=taught)
    )


PARTS: dict[str, Part] = {}
for repeat in range(REPEATS):
    PARTS |= {f"{preset}-{repeat}": part(preset, repeat, taught=False) for preset in ABLATION}
    PARTS |= {f"{preset}-taught-{repeat}": part(preset, repeat, taught=True) for preset in TAUGHT}
