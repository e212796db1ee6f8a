"""Seeded runs on a tiny reader, step by step. `python tests/traces.py` pins them in traces.json."""

import json
from dataclasses import replace
from pathlib import Path

import tiny

import mrc_lab as lab
from mrc_lab.attacks import resolve

PINNED = Path(__file__).with_suffix(".json")
ATTACKS = {
    "paper": {"name": "gradient-paper", "max_steps": 8, "threshold": 6.0},
    "paper, by eq. 12": {
        "name": "gradient-paper",
        "max_steps": 3,
        "sampling": "nearest",
        "shift_loss": False,
        "threshold": None,
    },
    "paper without eq. 6": {"name": "gradient-paper", "max_steps": 4, "answer_weight": 0},
    "paper on the crop": {"name": "gradient-paper", "max_steps": 5, "crop": True, "check_every": 2},
    "sharpened": {"name": "gradient-paper", "max_steps": 4, "start": "question", "entropy_weight": 0.5},
    "tuned": {"name": "gradient", "max_steps": 11, "tries": 2, "restart_every": 2, "length": 3},
    "steered": {"name": "gradient", "max_steps": 5, "tries": 2, "lambda_q": [-10, 10], "length": 3},
    "teaching": {"name": "gradient-teaching", "answer_starts": 0.5},
    "gcg": {"name": "gcg", "max_steps": 12, "tries": 1, "swaps": 2, "restart_every": 2, "length": 3},
    "gcg, shuffled": {"name": "gcg", "max_steps": 9, "tries": 1, "shuffle": True, "compound": False},
    "chosen answer": {"name": "gradient", "max_steps": 7, "tries": 2, "answer": "Ida Moss"},
}
NEEDING_SPACY = {
    "sentence": {"name": "sentence", "language_model": None, "max_steps": 24, "rounds": 1},
    "sentence by chance": {"name": "sentence", "language_model": None, "max_steps": 20, "gradients": False},
    "mixed": {"name": "mixed"},
    "mixed, searched": {"name": "mixed", "rules": 0.3, "max_steps": 6},
}
RECIPES = {
    "distilled": ("copy", {"distill": 1.0, "clean": 3}),
    "paper": (ATTACKS["paper"], {"distill": 0.0, "clean": None, "keep_failed": False, "epsilon": None}),
    "veto": ({"name": "mixed", "rules": 0}, {"clean": 2}),
}


def reader_and_questions():
    """The gold answers are the untrained reader's own, so that there is something to fool it out of."""
    reader = tiny.student().double()
    reader.dropout.p = 0
    found = reader.predict(tiny.SAMPLE[:30:5])
    return reader, [replace(p.example, answers=[lab.Answer(p.text, p.start)]) for p in found]


def attack_trace(name):
    results = lab.attack(
        *reader_and_questions(), resolve((ATTACKS | NEEDING_SPACY)[name]), seed=1, trace=True
    )
    return [[*map(step_row, r.trace), [r.text, r.status, r.cost.forward, r.cost.backward]] for r in results]


def step_row(step):
    return [step.text, step.example.insertion.start, round(step.losses["total"], 4), bool(step.prediction)]


def hardening_trace(name):
    method, settings = RECIPES[name]
    sizes = {"iterations": 2, "attacked": 3, "counterparts": 0, "batch_size": 2, "validation": []}
    run = lab.harden(*reader_and_questions(), attack=method, **sizes, **settings)
    return [[row["kept"], row["steps"], round(row["loss"], 4)] for row in run.history[1:]]


if __name__ == "__main__":
    traces = {f"attack: {name}": attack_trace(name) for name in ATTACKS | NEEDING_SPACY}
    traces |= {f"harden: {name}": hardening_trace(name) for name in RECIPES}
    PINNED.write_text(
        "{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in traces.items()) + "\n}\n"
    )
