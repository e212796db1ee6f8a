"""The classic readers at their published sizes, and Liu et al.'s retraining of two of them. For a GPU."""

import sys
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from typing import Any

from mrc_lab import records
from mrc_lab.attacks import answered_correctly
from mrc_lab.attacks.gradient import GradientAttack
from mrc_lab.attacks.rules import AddSentDiverse
from mrc_lab.metrics import score
from mrc_lab.readers import Reader, new_reader
from mrc_lab.training.fit import Schedule
from mrc_lab.training.recipe import Recipe
from mrc_lab.training.run import with_validation

from .classic import shared_reader_folder
from .retraining import PAPER, Row, resumed
from .sets import clean_questions, honest_sets, score_sets, table_sets
from .setup import Setup
from .veto import outcomes

EPOCHS = {"drqa": 8, "qanet": 6, "bidaf": 4, "documentqa": 4, "fusionnet": 4}
BATCH = 128
# The paper's recipe, with one epoch in an iteration. A trained reader takes a smaller rate than a new one.
RECIPE = Recipe.paper(
    iterations=3, epochs=1, batch_size=BATCH, check_every=None, learning_rate=5e-4, validation_size=100
)
TEACHERS = {"control": None, "paper": PAPER, "addsentdiverse": AddSentDiverse()}
ADAPTIVE = 200  # questions


def trained(name: str, setup: Setup) -> dict[str, Any]:
    reader = new_reader(name, seed=setup.seed, device=setup.device, precision=setup.precision)
    kept, held_out = with_validation(setup.examples("squad-train"), None, size=2000, seed=setup.seed)
    schedule = Schedule(epochs=1 if setup.scale == "sample" else EPOCHS[name], batch_size=BATCH)
    history = [logged(row, setup) for row in setup.train(reader, kept, held_out, schedule, setup.seed)]
    reader.save(shared_reader_folder(f"full-size-{name}", setup), overwrite=True)
    return (
        {"shape": reader.settings, "parameters": sum(p.numel() for p in reader.parameters())}
        | {"settings": asdict(schedule), "history": history}
        | records.provenance(reader, kept, seed=setup.seed)
        | scores(reader, setup)
    )


def retrained(name: str, teacher: str, setup: Setup) -> dict[str, Any]:
    """Algorithm 1 with the `teacher`'s texts. Then the paper's attack is aimed at the result."""
    if not (folder := shared_reader_folder(f"full-size-{name}", setup)).exists():
        raise ValueError(f"Run the part {name} first, with the same --out: this one retrains its reader.")
    base, recipe, method = setup.reader(folder), RECIPE, TEACHERS[teacher]
    if setup.scale == "sample":
        recipe = replace(recipe, iterations=1, attacked=2, validation_size=2)
        method = replace(PAPER, max_steps=2) if method == PAPER else method
    made: dict[str, Any] = {
        "settings": asdict(recipe) | {"seed": setup.seed},
        "attack": method and method.settings(),
    }
    split = with_validation(setup.examples("squad-train"), None, size=500, seed=setup.seed)
    stages, rounds = resumed(base, Row(recipe, method), made, setup, split)
    history = [logged(done.row, setup) for done in rounds]
    made |= records.provenance(base, split[0], seed=setup.seed) | {"history": history}
    return made | scores(stages.reader, setup) | {"adaptive": adaptive(stages.reader, setup)}


def scores(reader: Reader, setup: Setup) -> dict[str, Any]:
    dev = setup.examples("squad-dev")
    whole = records.score_summary(score(dev, setup.answers("dev", reader, dev)))
    sets = table_sets(setup) | honest_sets(setup)
    return records.scores(score_sets(reader, sets, setup, "test")) | {"whole_dev": whole}


def adaptive(reader: Reader, setup: Setup) -> dict[str, Any]:
    questions = answered_correctly(reader, clean_questions(setup), setup.few(ADAPTIVE), seed=setup.seed)
    return outcomes(reader, questions, GradientAttack.paper(max_steps=setup.few(PAPER.max_steps)), setup)


def logged(row: dict[str, Any], setup: Setup) -> dict[str, Any]:
    if setup.progress:
        print(row, file=sys.stderr)
    return row


PARTS: dict[str, Callable[[Setup], dict[str, Any]]] = {name: partial(trained, name) for name in EPOCHS} | {
    f"{name}-{teacher}": partial(retrained, name, teacher)
    for name in ("drqa", "qanet")
    for teacher in TEACHERS
}
