"""Liu et al.'s Algorithm 1: attack the reader, add the texts to its data, retrain, and go round again."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Any, Self

import torch

from .. import attacks, records, storage
from ..attacks import AttackResult, Method
from ..attacks.gradient import GradientAttack
from ..data import subsample
from ..examples import Example, labelled
from ..metrics import score
from ..readers import Reader
from ..settings import changed, check_settings
from .fit import RUN_FILE, Row, Run, Schedule, fit, with_validation, working_copy, write_run

# Retraining needs many texts, not one for every question, so a question that resists is not tried again.
ONE_TRY = GradientAttack(max_steps=14)


@dataclass(frozen=True, kw_only=True)
class Recipe(Schedule):
    """The sizes of Algorithm 1. The defaults suit a CPU; `paper()` gives the published ones."""

    iterations: int = 2  # T
    attacked: int | float = 300  # examples in each iteration: a count, or as a float a share of the data
    clean: int | None = 300  # clean examples in each iteration; None takes them all
    epsilon: float | None = 12.0  # stop once the attack's mean loss reaches this
    keep_failed: bool = False  # also train on texts that did not fool the reader
    validation_size: int = 40  # held-out questions to attack; also all that are used, if none are given
    epochs: int = 1  # in each iteration

    def __post_init__(self) -> None:
        super().__post_init__()
        check_settings(self, positive=("iterations", "attacked", "validation_size"), non_negative=("clean",))
        if isinstance(self.attacked, float) and self.attacked > 1:
            raise ValueError(f"attacked is a whole number, or a share of at most 1.0, not {self.attacked}.")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        published = cls(
            iterations=5,
            attacked=0.05,
            clean=None,
            epsilon=12.0,
            keep_failed=False,
            validation_size=500,
            epochs=2,
            batch_size=12,
            check_every=1000,
        )
        return replace(published, **changes)


@dataclass(frozen=True)
class HardeningRun(Run):
    """`adversarial` holds the attacked examples that the reader was trained on."""

    adversarial: list[Example]


def harden(
    reader: Reader,
    examples: Sequence[Example],
    *,
    attack: Method | None = ONE_TRY,
    recipe: Recipe | None = None,
    validation: Sequence[Example] | None = None,
    out: storage.PathLike | None = None,
    overwrite: bool = False,
    seed: int = 0,
    device: str | torch.device | None = None,
    callback: Callable[[Row], None] | None = None,
    progress: bool = False,
    **changes: Any,
) -> HardeningRun:
    """Retrain a copy of `reader` on texts that fool it. Other options change `recipe`'s settings.

    `attack=None` is the control: the same questions and as many steps, with nothing inserted.
    With `out`, the folder is brought up to date after each iteration.
    """
    recipe, examples = changed(recipe or Recipe(), changes), labelled(examples, "training")
    method = None if attack is None else attacks.resolve(attack)
    if out is not None:
        storage.require_free(out, overwrite=overwrite, marker=RUN_FILE)
    originals, held_out = with_validation(examples, validation, size=recipe.validation_size, seed=seed)
    run = HardeningRun(working_copy(reader, device), [], [])
    record = {"settings": asdict(recipe), "attack": method.settings() if method else None}
    record |= records.provenance(run.reader, examples, seed=seed) if out is not None else {}

    def run_attack(targets: Sequence[Example], attack_seed: int) -> list[AttackResult]:
        if method is None:
            return []
        return attacks.attack(run.reader, targets, method, seed=attack_seed, progress=progress)

    # The held-out texts are made once, so that every iteration is measured on the same ones.
    attackable = subsample(held_out, recipe.validation_size, seed=seed)
    held_out_attacked = [r.example for r in run_attack(attackable, seed) if r.status != "skipped"]
    watched = list({example.id: example for example in (*held_out, *held_out_attacked)}.values())

    def finish(row: Row) -> None:
        for name, group in (("clean_f1", held_out), ("attacked_f1", held_out_attacked)):
            row[name] = score(group, run.reader.predict(group)).f1 if group else None
        run.history.append(row)
        if callback:
            callback(row)

    finish({"iteration": 0})
    rng = random.Random(seed)
    count = (
        recipe.attacked if isinstance(recipe.attacked, int) else math.ceil(recipe.attacked * len(originals))
    )
    added: list[Example] = []
    for iteration in range(1, recipe.iterations + 1):
        targets = rng.sample(originals, min(count, len(originals)))  # line 2
        clean = (
            originals if recipe.clean is None else rng.sample(originals, min(recipe.clean, len(originals)))
        )
        results = run_attack(targets, rng.getrandbits(32))  # lines 3 to 5
        taught = {
            r.original.id: r.example
            for r in results
            if method and (method.teaches(r) or (recipe.keep_failed and r.status != "skipped"))
        }
        run.adversarial.extend(taught.values())
        # A question whose text is dropped goes in clean, so that every attack trains for as many steps.
        added += [taught.get(example.id, example) for example in targets]  # line 6
        data = [*clean, *added]
        checks = list(
            fit(run.reader, data, watched, recipe, seed=rng.getrandbits(32), progress=progress)
        )  # 7

        row = {"iteration": iteration, **attack_summary(results), "kept": len(taught), "examples": len(data)}
        finish(row | {"steps": checks[-1]["step"], "loss": checks[-1]["loss"]})
        if out is not None:
            write_run(run, out, record, run.adversarial)
        if (
            None not in (recipe.epsilon, row["attack_loss"]) and row["attack_loss"] >= recipe.epsilon
        ):  # line 1
            break
    return run


def attack_summary(results: Sequence[AttackResult]) -> Row:
    statuses = [result.status for result in results]
    losses = [result.loss for result in results if result.loss is not None]
    return {
        "attacked": len(results),
        "fooled": statuses.count("fooled"),
        "resisted": statuses.count("resisted"),
        "attack_loss": fmean(losses) if losses else None,
    }
