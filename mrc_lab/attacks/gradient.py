"""The gradient attack as users meet it: its three presets, and which loop runs which settings."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Self

from ..examples import Example, labelled
from ..metrics import f1, is_fooled
from ..readers import Reader, differentiable
from .base import Attack, AttackResult, Edit, StepCallback
from .batching import paper_steps, search_steps
from .fairness import is_fair
from .paper import PaperSettings
from .steps import Step
from .tuned import Search, TunedSettings
from .vocabulary import Lexicon

WITHOUT_OUR_ADDITIONS: dict[str, Any] = {
    "start": "random",
    "withhold": 0,
    "tries": 0,
    "target": "middle",
    "optimizer": "adam",
    "entropy_weight": 0.0,
    "crop": False,
    "check_every": 0,
    "restart_every": None,
}


@dataclass(frozen=True, kw_only=True)
class GradientAttack(TunedSettings, Attack):
    """Follows the reader's gradients. The defaults are tuned so that the text fools it; see also `paper()`.

    The paper's settings: `length`, `position`, `vocabulary_size`, `answer_weight`, `lambda_c`, `lambda_q`,
    `lambda_a`, `learning_rate`, `beta1`, `beta2`, `max_steps`, `threshold`, `tolerance`, `shift_loss` and
    `sampling`. Ours: `start`, `withhold`, `answer_starts`, `sentence`, `tries`, `target`, `optimizer`,
    `entropy_weight`, `crop`, `check_every`, `restart_every` and `answer`. docs/method.md explains them.
    """

    name: ClassVar[str] = "gradient"
    search: ClassVar[type[Search]] = Search

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        """The published attack. `changes` replace its settings."""
        return replace(cls(**asdict(PaperSettings()), **WITHOUT_OUR_ADDITIONS), **changes)

    @classmethod
    def teaching(cls, **changes: Any) -> Self:
        """For plain retraining: sentences, found briefly. `changes` replace its settings."""
        return replace(cls(length=32, sentence=True, answer_starts=0.27, max_steps=7), **changes)

    @property
    def most_passes(self) -> int:
        return 2 * self.max_steps  # forward, and backward or a check

    @property
    def is_the_papers(self) -> bool:
        """Whether the paper's plain loop can run these settings. The tuned loop can run any."""
        waits_for_a_win = self.answer_weight <= 0 and self.threshold is not None
        is_plain = all(getattr(self, name) == value for name, value in WITHOUT_OUR_ADDITIONS.items())
        return is_plain and self.search is Search and not waits_for_a_win

    def steps(self, reader: Reader, examples: Sequence[Example], *, seed: int = 0) -> Iterator[Step]:
        """Every step of the attack on `reader`, for each of `examples`. `seed` fixes the draws."""
        examples = list(filter(self.applies_to, labelled(examples, "an attack")))
        by_source: dict[Reader, list[Example]] = {}
        for example in examples:
            by_source.setdefault(differentiable(reader, example), []).append(example)
        for source, own in by_source.items():
            with source.one_job():
                if self.is_the_papers:
                    yield from paper_steps(self, source, own, seed, judge=reader)
                else:
                    searches = (search.run() for search in self.searches(Lexicon(source), own, seed))
                    yield from search_steps(source, searches, self, judge=reader)

    def searches(self, lexicon: Lexicon, examples: Sequence[Example], seed: int) -> Iterator[Search]:
        return (self.search(self, lexicon, example, seed) for example in examples)

    def applies_to(self, example: Example) -> bool:
        """A chosen answer must be wholly wrong."""
        answer = self.answer_for(example)
        return not answer or (f1(answer, example) == 0 and is_fair(answer, example))

    def edits(
        self, reader: Reader, examples: Sequence[Example], *, seed: int, on_step: StepCallback | None = None
    ) -> Iterator[Edit]:
        yield from (Edit(example, None) for example in examples if not self.applies_to(example))
        for step in self.steps(reader, examples, seed=seed):
            if on_step:
                on_step(step)
            if step.edit:
                yield step.edit

    def teaches(self, result: AttackResult) -> bool:
        """The paper keeps a `result` that won as soft tokens, and we keep one that won as text."""
        if not result.text:
            return False
        return is_fooled(result.prediction) if self.check_every else bool(result.soft_fooled)
