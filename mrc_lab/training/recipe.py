"""The sizes of Algorithm 1, and what the retrained reader learns."""

from dataclasses import dataclass, replace
from typing import Any, Self

from ..attacks import Attack
from ..attacks.gradient import GradientAttack
from ..attacks.mixed import MixedAttack
from ..settings import check_settings
from .fit import Schedule


@dataclass(frozen=True, kw_only=True)
class Recipe(Schedule):
    """The defaults train a veto. `plain()` retrains the reader itself, and `paper()` does so as published."""

    iterations: int = 1  # T
    attacked: int | float = 1800  # examples in each iteration: a count, or as a float a share of the data
    clean: int | None = 400  # clean examples in each iteration; None takes them all
    clean_from: int = 4  # draw this many times as many, and keep those that most repeat their question
    # None trains a veto. A number retrains the reader itself: that share of the loss imitates the untouched
    # reader on the clean passage, and the rest is the gold span's.
    distill: float | None = None
    epsilon: float | None = 12.0  # stop once the attack's mean loss reaches this
    keep_failed: bool = True  # also train on texts that did not fool the reader
    validation_size: int = 100  # held-out questions to attack
    epochs: int = 1  # in each iteration
    budget: float = 0.5  # the points of clean F1 that a veto may cost
    budget_questions: int = 400  # held-out questions on which that is measured

    def __post_init__(self) -> None:
        super().__post_init__()
        positive = ("iterations", "attacked", "clean_from", "validation_size", "budget", "budget_questions")
        check_settings(self, positive=positive, non_negative=("clean",))
        if not 0 <= (self.distill or 0) <= 1:
            raise ValueError(f"distill is a share from 0 to 1, not {self.distill}.")
        if isinstance(self.attacked, float) and self.attacked > 1:
            raise ValueError(f"attacked is a whole number, or a share of at most 1.0, not {self.attacked}.")

    @property
    def vetoes(self) -> bool:
        return self.distill is None

    @property
    def default_attack(self) -> Attack:
        return MixedAttack() if self.vetoes else GradientAttack.teaching()

    @classmethod
    def plain(cls, **changes: Any) -> Self:
        """One ordinary checkpoint, by self-distillation on whole passages. `changes` replace its fields."""
        return replace(cls(iterations=2, attacked=500, clean=500, distill=1.0, validation_size=40), **changes)

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """Liu et al.'s sizes, with gold spans and all the clean data. `changes` replace its fields."""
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
