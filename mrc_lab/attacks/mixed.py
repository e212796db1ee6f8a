"""The texts that `harden` trains a veto on: many kinds, so that no one look gives them away."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import ClassVar

from ..examples import Example, random_for
from ..metrics import contains_answer
from ..readers import Reader
from ..settings import check_settings
from .base import AttackResult, Edit, StepCallback
from .gradient import GradientAttack
from .rules import AddSentDiverse
from .vocabulary import Lexicon


@dataclass(frozen=True, kw_only=True)
class MixedAttack(GradientAttack):
    """Rule-made sentences, and the tuned attack's texts both as sentences and as loose words.

    With `max_steps=0` the reader is never asked: each text is one of the attack's tries, drawn at random.
    """

    name: ClassVar[str] = "mixed"

    rules: float = 0.4  # this share of the questions get AddSentDiverse's sentence, where it has one
    loose: float = 0.3  # of the others, this share get at most ten words, with no capital or full stop
    length: int = 32
    sentence: bool = True
    answer_starts: float = 0.5
    max_steps: int = 0

    def __post_init__(self) -> None:
        check_settings(self, non_negative=("max_steps",))
        if not (0 <= self.rules <= 1 and 0 <= self.loose <= 1):
            raise ValueError(f"rules and loose are shares from 0 to 1, not {self.rules} and {self.loose}.")
        self.searches()  # which check the other settings

    def searches(self) -> tuple[GradientAttack, GradientAttack]:
        """For sentences, and for loose words."""
        settings = {field.name: getattr(self, field.name) for field in fields(GradientAttack)}
        sentences = GradientAttack(**settings | {"max_steps": max(self.max_steps, 1)})
        return sentences, replace(sentences, length=min(self.length, 10), sentence=False, answer_starts=0.0)

    def edits(
        self, reader: Reader, examples: Sequence[Example], *, seed: int, on_step: StepCallback | None = None
    ) -> Iterator[Edit]:
        by_rule = [example for example in examples if random_for(example, seed + 1).random() < self.rules]
        written = zip(by_rule, AddSentDiverse().write(by_rule, seed=seed), strict=True)
        done = {example.id: Edit(example, edited) for example, edited in written if edited}
        yield from done.values()
        rest = [example for example in examples if example.id not in done]
        for is_loose, search in enumerate(self.searches()):
            own = [e for e in rest if (random_for(e, seed + 2).random() < self.loose) == is_loose]
            if self.max_steps:
                yield from search.edits(reader, own, seed=seed, on_step=on_step)
            else:
                lexicon = Lexicon(reader)
                yield from (Edit(example, unread_try(search, lexicon, example, seed)) for example in own)

    def teaches(self, result: AttackResult) -> bool:
        return super().teaches(result) if result.cost.forward else result.status != "skipped"


def unread_try(search: GradientAttack, lexicon: Lexicon, example: Example, seed: int) -> Example | None:
    start = replace(search, tries=max(search.tries, 1)).perturbation(lexicon, example, seed)
    if start.trying is None:  # a random start
        return start.sample(start.alpha.softmax(-1))
    draft, position = start.rng.choice([start.trying, *start.untried])
    is_usable = not contains_answer(draft.text, example)
    return example.insert(draft.text, position, attack=search.name) if is_usable else None
