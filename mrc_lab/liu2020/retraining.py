"""Algorithm 1: attack the reader, add the adversarial examples to its data, retrain, and go round again."""

import math
import random
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from ..examples import Example


class Generated(NamedTuple):
    """What the attack made of one iteration's questions."""

    examples: Mapping[str, Example]  # those that are kept, by the id of the original
    loss: float | None  # the mean of eq. 8 at the attack's last steps, if it has that loss


class Trainer(Protocol):
    """The slow steps, on one reader. `mrc_lab.defences.adversarial_training` carries them out."""

    def original_data(self, rng: random.Random) -> Sequence[Example]:
        """The clean training examples. In the paper, that is all of them."""

    def attack(self, targets: Sequence[Example], iteration: int, seed: int) -> Generated:
        """Eq. 3 to 13 on each of `targets`, against the reader as it is now."""

    def retrain(self, data: Sequence[Example], iteration: int, seed: int) -> None:
        """Go on training the reader, on `data`."""


def algorithm_1(
    trainer: Trainer,
    examples: Sequence[Example],
    *,
    iterations: int,
    attacked: int | float,
    epsilon: float | None,
    seed: int,
) -> Iterator[int]:
    """Yields each iteration's number once it has ended. The comments give the paper's line numbers."""
    rng = random.Random(seed)
    adversarial: list[Example] = []

    for iteration in range(1, iterations + 1):  # line 1
        targets = draw(examples, attacked, rng)  # line 2
        original = trainer.original_data(rng)
        generated = trainer.attack(targets, iteration, seed=rng.getrandbits(32))  # lines 3 to 5

        # A question whose attack is dropped goes in clean, so that every attack trains for as many steps.
        adversarial += [generated.examples.get(target.id, target) for target in targets]  # lines 6 and 8
        trainer.retrain([*original, *adversarial], iteration, seed=rng.getrandbits(32))  # line 7
        yield iteration

        if epsilon is not None and generated.loss is not None and generated.loss >= epsilon:  # line 1
            return  # the attack can no longer lower its loss


def draw(examples: Sequence[Example], size: int | float, rng: random.Random) -> list[Example]:
    return rng.sample(examples, how_many(examples, size))


def how_many(examples: Sequence[Example], size: int | float) -> int:
    """`size` is a count, or as a float a share of `examples`."""
    count = size if isinstance(size, int) else math.ceil(size * len(examples))
    return min(count, len(examples))
