"""The texts that `harden` trains a veto on: many kinds, so that no one look gives them away."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import ClassVar

from pydantic import NonNegativeInt, PositiveInt

from .._runtime.settings import Share
from ..examples import Example, random_for
from ..readers import Reader
from .base import AttackResult, Edit, StepCallback
from .fairness import is_fair
from .gradient import GradientAttack
from .rules import AddSentDiverse
from .rules.variants import denials_to_train_on
from .tuned import Search
from .vocabulary import Lexicon


@dataclass(frozen=True, kw_only=True)
class MixedAttack(GradientAttack):
    """Rule-made sentences, and the tuned attack's texts both as sentences and as loose words.

    The share `rules` of the questions get a rule-made sentence, where there is one: for the share
    `denials` of them one that denies a wrong answer, and else AddSentDiverse's. Of the others, the share
    `loose` get at most ten words, with no capital or full stop. The other settings are `GradientAttack`'s.
    With `max_steps=0` the reader is never asked: each text is one of the attack's tries, drawn at random.
    """

    name: ClassVar[str] = "mixed"

    rules: Share = 0.55
    denials: Share = 0.27
    loose: Share = 0.3
    length: PositiveInt = 32
    sentence: bool = True
    answer_starts: Share = 0.5
    max_steps: NonNegativeInt = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.answer:
            raise ValueError("Training texts take no chosen answer.")
        if self.start == "random" and not self.max_steps:
            raise ValueError("A random start needs steps: set max_steps above 0.")

    def kinds(self) -> tuple[GradientAttack, GradientAttack]:
        """For sentences, and for loose words."""
        settings = {field.name: getattr(self, field.name) for field in fields(GradientAttack)}
        settings["max_steps"] = max(self.max_steps, 1)
        sentences = GradientAttack(**settings)
        return sentences, replace(sentences, length=min(self.length, 10), sentence=False, answer_starts=0.0)

    def edits(
        self, reader: Reader, examples: Sequence[Example], *, seed: int, on_step: StepCallback | None = None
    ) -> Iterator[Edit]:
        by_rule = [example for example in examples if random_for(example, seed + 1).random() < self.rules]
        done: dict[str, Edit] = {}
        for denies, write in enumerate((AddSentDiverse().write, denials_to_train_on)):
            own = [e for e in by_rule if (random_for(e, seed + 3).random() < self.denials) == denies]
            written = zip(own, write(own, seed=seed), strict=True)
            done |= {example.id: Edit(example, edited) for example, edited in written if edited}
        yield from done.values()
        rest = [example for example in examples if example.id not in done]
        for is_loose, search in enumerate(self.kinds()):
            own = [e for e in rest if (random_for(e, seed + 2).random() < self.loose) == is_loose]
            if self.max_steps:
                yield from search.edits(reader, own, seed=seed, on_step=on_step)
            else:
                lexicon = Lexicon(reader)
                yield from (Edit(example, unread_try(search, lexicon, example, seed)) for example in own)

    def teaches(self, result: AttackResult) -> bool:
        return super().teaches(result) if result.cost.forward else bool(result.text)


def unread_try(attack: GradientAttack, lexicon: Lexicon, example: Example, seed: int) -> Example | None:
    search = Search(attack, lexicon, example, seed)
    draft, position = search.rng.choice(search.restart())
    return example.insert(draft.text, position, attack=attack.name) if is_fair(draft.text, example) else None
