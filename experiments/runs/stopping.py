"""Where the paper's attack would stop under each reading of its rule, for all four signs of the λs."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any

from mrc_lab import records
from mrc_lab.attacks import answered_correctly, attack
from mrc_lab.attacks.gradient import PaperAttack
from mrc_lab.attacks.steps import Step
from mrc_lab.language import focus
from mrc_lab.metrics import is_fooled
from mrc_lab.readers import DEFAULT_READER

from .setup import Part, Setup

FLAT = 1e-3  # the paper calls a loss stable once it moves by less
THRESHOLD = 1.5
QUESTIONS = 32


def stops(trace: Sequence[Step], shift: float) -> dict[str, Step]:
    losses = [step.losses["total"] for step in trace]
    is_flat = [False, *(abs(after - before) < FLAT for before, after in pairwise(losses))]
    readings = {
        "shifted": [loss < THRESHOLD for loss in losses],
        "shifted or flat": [loss < THRESHOLD or flat for loss, flat in zip(losses, is_flat, strict=True)],
        "literal": [loss - shift < THRESHOLD for loss in losses],
    }
    return {name: trace[met.index(True) if any(met) else -1] for name, met in readings.items()}


def unstopped_attack(setup: Setup) -> PaperAttack:
    return PaperAttack(max_steps=setup.few(200), threshold=None)


def declare(setup: Setup) -> dict[str, Any]:
    return {
        "attack": unstopped_attack(setup).settings(),
        "rule": {"threshold": THRESHOLD, "flat": FLAT},
        "sizes": {"questions": setup.few(QUESTIONS)},
    }


def stopping_rules(setup: Setup) -> dict[str, Any]:
    """On the answer sentences of training questions. Each attack runs to its last step."""
    reader = setup.reader(DEFAULT_READER)
    method = unstopped_attack(setup)
    short = [focus(example, 0) for example in setup.examples("squad-train")]
    questions = answered_correctly(reader, short, setup.few(QUESTIONS), seed=setup.seed)
    rows = {}
    for first, (lambda_q, lambda_a) in enumerate(product((-10.0, 10.0), repeat=2)):
        signed = method.settings() | {"lambda_q": lambda_q, "lambda_a": lambda_a}
        for result in attack(reader, questions[first::4], signed, seed=setup.seed, trace=True):
            found = stops(result.trace or [], shift=-min(lambda_q, 0) - min(lambda_a, 0))
            answers = reader.predict([step.example for step in found.values()])
            rows[result.original.id] = {"lambda_q": lambda_q, "lambda_a": lambda_a} | {
                name: {
                    "steps": step.number + 1,
                    "loss": round(step.losses["total"], 2),
                    "soft_fooled": step.soft_fooled,
                    "fooled": step.is_valid and is_fooled(answer),
                }
                for (name, step), answer in zip(found.items(), answers, strict=True)
            }
    record = records.provenance(reader, questions, seed=setup.seed)
    return record | {"summary": {"n": len(rows)}, "questions": rows}


PARTS = {"paper": Part(stopping_rules, declare)}
