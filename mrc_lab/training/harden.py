"""Liu et al.'s Algorithm 1: attack the reader, add the texts to its data, retrain, and go round again."""

import math
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from typing import Literal

import torch

from .. import attacks, records
from .._runtime import processes, storage
from .._runtime.settings import changed
from ..attacks.catalogue import Method
from ..examples import Example, labelled
from ..language import question_overlap
from ..readers import Reader
from .fit import Row
from .outcome import ENOUGH_TEXTS, TOO_FEW, HardeningRun
from .recipe import Recipe
from .run import open_run, settle_abstention, with_validation, working_copy, write_run
from .stages import Round, Stages


def algorithm_1(stages: Stages, examples: Sequence[Example], recipe: Recipe, seed: int) -> Iterator[Round]:
    """The comments give the paper's line numbers. `stages` attacks and trains the reader, in place."""
    rng = random.Random(seed)
    added: list[Example] = []
    yield stages.before_training()
    for iteration in range(1, recipe.iterations + 1):  # line 1
        targets = draw(examples, recipe.attacked, rng)  # line 2
        clean = clean_examples(examples, recipe, rng)
        stages.restate(draw(examples, counterpart_count(examples, recipe), rng))  # the paper draws none
        texts = stages.attack(targets, iteration, seed=rng.getrandbits(32))  # lines 3 to 5
        # A question whose text is dropped goes in clean, so that every attack trains for as many steps.
        added += [texts.kept.get(example.id, example) for example in targets]  # lines 6 and 8
        yield stages.retrain([*clean, *added], texts, iteration, seed=rng.getrandbits(32))  # line 7
        if texts.loss is not None and recipe.epsilon is not None and texts.loss >= recipe.epsilon:  # line 1
            break


def draw(examples: Sequence[Example], size: int | float, rng: random.Random) -> list[Example]:
    count = size if isinstance(size, int) else math.ceil(size * len(examples))
    return rng.sample(examples, min(count, len(examples)))


def counterpart_count(examples: Sequence[Example], recipe: Recipe) -> int:
    """Never more than there are texts, so that a small run stays small."""
    attacked = recipe.attacked if isinstance(recipe.attacked, int) else recipe.attacked * len(examples)
    return min(recipe.counterparts, math.ceil(attacked))


def clean_examples(examples: Sequence[Example], recipe: Recipe, rng: random.Random) -> Sequence[Example]:
    if recipe.clean is None:  # as in the paper
        return examples
    drawn = draw(examples, recipe.clean * recipe.clean_from, rng)
    # The texts repeat the question. Without true sentences that do, the reader learns to distrust them all.
    return (
        sorted(drawn, key=question_overlap, reverse=True)[: recipe.clean] if recipe.clean_from > 1 else drawn
    )


def harden(
    reader: Reader,
    examples: Sequence[Example],
    *,
    attack: Method | Literal["default"] | None = "default",
    recipe: Recipe | None = None,
    validation: Sequence[Example] | None = None,
    out: storage.PathLike | None = None,
    overwrite: bool = False,
    seed: int = 0,
    device: str | torch.device | None = None,
    callback: Callable[[Row], None] | None = None,
    progress: bool = False,
    **changes: object,
) -> HardeningRun:
    """Retrain a copy of `reader` on `examples` with texts made to fool it. `changes` alter the `recipe`.

    `attack` is by default the recipe's. None is the control: the same questions and steps, and no text.
    Without `validation`, some articles are held out. `callback` gets each row of the history.
    The folder `out` is brought up to date after each iteration, and an unfinished run there is resumed.
    `overwrite`, `seed`, `device` and `progress` are as in `train`.
    """
    recipe = changed(recipe or Recipe(), changes)
    attack = recipe.default_attack if attack == "default" else attack
    method = None if attack is None else attacks.resolve(attack)
    examples = teachable(labelled(examples, "training", unanswerable=reader.abstains), recipe)
    originals, held_out = with_validation(examples, validation, size=recipe.held_out_size, seed=seed)
    if method and len(originals) < min(ENOUGH_TEXTS, recipe.attacked):
        warnings.warn(f"There are only {len(originals)} questions to train on. {TOO_FEW}", stacklevel=2)
    reader, progress = working_copy(reader, device), progress and processes.is_main()
    if recipe.distill is not None and recipe.distill < 1:
        settle_abstention(reader, originals)
    record = {"settings": asdict(recipe), "attack": method.settings() if method else None}
    record |= records.provenance(reader, examples, seed=seed) if out else {}
    with open_run(out, record, held_out, overwrite=overwrite) as checkpoint:
        stages = Stages(reader, method, recipe, held_out, checkpoint, seed=seed, progress=progress)
        for row, _, is_new in algorithm_1(stages, originals, recipe, seed):
            if callback:
                callback(row)
            if is_new and row["iteration"]:
                write_run(stages.run, out, record)
        if not is_new:  # it was killed after its last iteration, perhaps while writing
            write_run(stages.run, out, record)
    return stages.run


def teachable(examples: list[Example], recipe: Recipe) -> list[Example]:
    """A reader that imitates itself would learn to fall for a text whose place is not known."""
    unmarked = {e.id for e in examples if e.is_attacked and not e.insertion and recipe.distill != 0}
    if unmarked:
        warnings.warn(
            f"{len(unmarked)} attacked rows, such as {min(unmarked)!r}, are left out: they do not say where "
            "their text is. Load their clean rows with them, or train on gold spans (distill=0).",
            stacklevel=3,
        )
    return [example for example in examples if example.id not in unmarked]
