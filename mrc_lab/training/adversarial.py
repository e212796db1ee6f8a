"""Liu et al.'s Algorithm 1: attack the reader, add the texts to its data, retrain, and go round again."""

import copy
import math
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple, Self

import torch

from .. import attacks, processes, records, storage
from ..attacks import Attack, AttackResult, Method
from ..attacks.campaign import attack_in_parts
from ..attacks.gradient import GradientAttack
from ..checkpoint import NO_CHECKPOINT, Checkpoint
from ..data import subsample
from ..examples import Example, labelled
from ..language import question_overlap
from ..readers import Reader
from ..settings import changed, check_settings
from .distillation import Teacher
from .fit import Row, Schedule, fit, validate
from .run import Run, open_run, with_validation, working_copy, write_run

TEACHING = GradientAttack.teaching()


@dataclass(frozen=True, kw_only=True)
class Recipe(Schedule):
    """The sizes of Algorithm 1, and our additions. `paper()` gives the published recipe."""

    iterations: int = 2  # T
    attacked: int | float = 500  # examples in each iteration: a count, or as a float a share of the data
    clean: int | None = 500  # clean examples in each iteration; None takes them all
    clean_from: int = 4  # draw this many times as many, and keep those that most repeat their question
    distill: float = 1.0  # the share of the loss that imitates the untouched reader on the clean passage
    epsilon: float | None = 12.0  # stop once the attack's mean loss reaches this
    keep_failed: bool = True  # also train on texts that did not fool the reader
    validation_size: int = 40  # held-out questions to attack; also all that are used, if none are given
    epochs: int = 1  # in each iteration

    def __post_init__(self) -> None:
        super().__post_init__()
        positive = ("iterations", "attacked", "clean_from", "validation_size")
        check_settings(self, positive=positive, non_negative=("clean",))
        if not 0 <= self.distill <= 1:
            raise ValueError(f"distill is a share from 0 to 1, not {self.distill}.")
        if isinstance(self.attacked, float) and self.attacked > 1:
            raise ValueError(f"attacked is a whole number, or a share of at most 1.0, not {self.attacked}.")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        published = cls(
            iterations=5,
            attacked=0.05,
            clean=None,
            clean_from=1,
            distill=0.0,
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


class Round(NamedTuple):
    row: Row  # of the history
    results: list[AttackResult]
    is_new: bool  # False while a resumed run goes over what it had done


def harden(
    reader: Reader,
    examples: Sequence[Example],
    *,
    attack: Method | None = TEACHING,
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
    """Retrain a copy of `reader` on texts made to fool it. Other options change `recipe`'s settings.

    `attack=None` is the control: the same questions and as many steps, with nothing inserted.
    With `out`, the folder is brought up to date after each iteration, and an unfinished run there is resumed.
    """
    recipe, examples = changed(recipe or Recipe(), changes), labelled(examples, "training")
    method = None if attack is None else attacks.resolve(attack)
    originals, held_out = with_validation(examples, validation, size=recipe.validation_size, seed=seed)
    run, checkpoint = HardeningRun(working_copy(reader, device), [], []), NO_CHECKPOINT
    if out is not None:
        record = {"settings": asdict(recipe), "attack": method.settings() if method else None}
        record |= records.provenance(run.reader, examples, seed=seed)
        checkpoint = open_run(out, record, held_out, overwrite=overwrite)
    progress = progress and processes.is_main()
    unsaved = False
    for row, _, is_new in iterate(
        run, originals, held_out, method, recipe, checkpoint, seed=seed, progress=progress
    ):
        if callback:
            callback(row)
        # While earlier iterations are replayed, the weights are already those of a later one.
        unsaved = not is_new
        if out is not None and is_new and row["iteration"]:
            write_run(run, out, record, run.adversarial)
    if out is not None and unsaved:
        write_run(run, out, record, run.adversarial)
    checkpoint.remove()
    return run


def iterate(
    run: HardeningRun,
    originals: Sequence[Example],
    held_out: Sequence[Example],
    method: Attack | None,
    recipe: Recipe,
    checkpoint: Checkpoint,
    *,
    seed: int,
    progress: bool,
) -> Iterator[Round]:
    """Algorithm 1, in place."""
    reader, rng = run.reader, random.Random(seed)
    teacher = Teacher(copy.deepcopy(reader), recipe.distill) if recipe.distill else None
    if weights := checkpoint.training().get("weights"):
        reader.load_state_dict(weights)
    del weights

    def run_attack(targets: Sequence[Example], iteration: int, attack_seed: int) -> list[AttackResult]:
        if method is None:
            return []
        kept = checkpoint.within(f"attack-{iteration}")
        return attack_in_parts(reader, targets, method, kept, seed=attack_seed, progress=progress)

    # The held-out texts are made once, so that every iteration is measured on the same ones.
    attackable = subsample(held_out, recipe.validation_size, seed=seed)
    held_out_attacked = [r.example for r in run_attack(attackable, 0, seed) if r.status != "skipped"]
    watched = list({example.id: example for example in (*held_out, *held_out_attacked)}.values())
    computed: set[int] = set()

    def retrain(row: Row, data: Sequence[Example], fit_seed: int) -> Row:
        computed.add(row["iteration"])
        if data:
            *_, last = fit(
                reader,
                data,
                watched,
                recipe,
                seed=fit_seed,
                progress=progress,
                checkpoint=checkpoint,
                teacher=teacher,
            )
            row = row | {"examples": len(data), "steps": last["step"], "loss": last["loss"]}
        groups = {"clean_f1": held_out, "attacked_f1": held_out_attacked}
        return row | {name: validate(reader, group).f1 if group else None for name, group in groups.items()}

    def finish(
        row: Row, results: list[AttackResult], data: Sequence[Example] = (), fit_seed: int = 0
    ) -> Round:
        run.history.append(
            checkpoint.remember(f"row-{row['iteration']}", lambda: retrain(row, data, fit_seed))
        )
        return Round(run.history[-1], results, row["iteration"] in computed)

    def draw(count: int | float) -> list[Example]:
        count = count if isinstance(count, int) else math.ceil(count * len(originals))
        return rng.sample(originals, min(count, len(originals)))

    yield finish({"iteration": 0}, [])
    added: list[Example] = []
    for iteration in range(1, recipe.iterations + 1):
        targets = draw(recipe.attacked)  # line 2
        clean = originals if recipe.clean is None else draw(recipe.clean * recipe.clean_from)
        if recipe.clean is not None and recipe.clean_from > 1:
            # The texts repeat the question. Without these, the reader learns to distrust all that does.
            clean = sorted(clean, key=question_overlap, reverse=True)[: recipe.clean]
        results = run_attack(targets, iteration, rng.getrandbits(32))  # lines 3 to 5
        taught = {
            r.original.id: r.example
            for r in results
            if method and (method.teaches(r) or (recipe.keep_failed and r.status != "skipped"))
        }
        run.adversarial.extend(taught.values())
        # A question whose text is dropped goes in clean, so that every attack trains for as many steps.
        added += [taught.get(example.id, example) for example in targets]  # line 6
        row = {"iteration": iteration, **attack_summary(results), "kept": len(taught)}
        yield finish(row, results, [*clean, *added], rng.getrandbits(32))  # line 7
        if None not in (recipe.epsilon, row["attack_loss"]) and row["attack_loss"] >= recipe.epsilon:
            break  # line 1


def attack_summary(results: Sequence[AttackResult]) -> Row:
    statuses = [result.status for result in results]
    losses = [result.loss for result in results if result.loss is not None]
    return {
        "attacked": len(results),
        "fooled": statuses.count("fooled"),
        "resisted": statuses.count("resisted"),
        "passes": sum(result.cost.forward + result.cost.backward for result in results),
        "attack_loss": fmean(losses) if losses else None,
    }
