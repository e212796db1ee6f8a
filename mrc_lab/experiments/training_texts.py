"""What each retrained reader of Liu et al.'s tables is trained on."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from ..attacks.base import Attack, AttackResult, Edit, StepCallback
from ..attacks.controls import CopyQuestion
from ..attacks.gradient import GradientAttack
from ..attacks.rules import AddSentDiverse
from ..examples import Example, random_for
from ..readers import Reader
from .sets import written
from .setup import Setup

TEACHING = GradientAttack.teaching()
TERMS: dict[str, dict[str, Any]] = {  # Table 4
    "whole": {},
    "no-answer-loss": {"answer_weight": 0.0},
    "no-context-loss": {"lambda_c": 0.0},
    "no-similarity": {"lambda_q": 0.0, "lambda_a": 0.0},
}
STEPS_ON_THE_CROP = {"sample": 2, "laptop": 16}


@dataclass(frozen=True)
class WithDiverse(Attack):
    """AddSentDiverse's texts, written beforehand so that their fake answers come from a large pool.

    With an `other` attack, half of the questions go to that, as do those for which the rules gave up.
    """

    name: ClassVar[str] = AddSentDiverse.name

    texts: Mapping[str, Example]
    other: Attack | None = None

    @property
    def most_passes(self) -> int:
        return self.other.most_passes if self.other else 0

    def edits(
        self, reader: Reader, examples: Sequence[Example], *, seed: int, on_step: StepCallback | None = None
    ) -> Iterator[Edit]:
        rest = []
        for example in examples:
            if self.other and (example.id not in self.texts or random_for(example, seed + 1).random() < 0.5):
                rest.append(example)
            else:
                yield Edit(example, self.texts.get(example.id))
        if self.other:
            yield from self.other.edits(reader, rest, seed=seed, on_step=on_step)

    def teaches(self, result: AttackResult) -> bool:
        if self.other and result.example != self.texts.get(result.original.id):
            return self.other.teaches(result)
        return super().teaches(result)

    def settings(self) -> dict[str, Any]:
        return {"name": self.name, "with": self.other and self.other.settings()}


def attack_for(name: str, pool: list[Example], setup: Setup) -> Attack | None:
    """The attack behind a row of Table 2 or Table 4. The control has none."""
    paper = GradientAttack.paper(**TERMS.get(name, {}))
    if name in ("addsentdiverse", "both"):
        texts = {example.question_id: example for example in written(AddSentDiverse(), pool, setup.seed)}
        return WithDiverse(texts, TEACHING if name == "both" else None)
    if name in ("control", "copy", "tuned"):
        return {"control": None, "copy": CopyQuestion(), "tuned": TEACHING}[name]
    if setup.scale == "paper":
        return paper
    if name in TERMS:
        steps = STEPS_ON_THE_CROP[setup.scale]
        return replace(paper, max_steps=steps, crop=True, check_every=steps)
    # As many passes as the tuned attack spent, rounded up: each step goes forward and backward.
    spent = setup.needs("table2", "tuned-0")["history"][1:]
    passes, attacked = (sum(row[key] for row in spent) for key in ("passes", "attacked"))
    return replace(paper, max_steps=-(-passes // (2 * attacked)))
