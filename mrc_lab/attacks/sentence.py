"""The default attack: try sentences, swap their words by the gradient, and only then write loose words."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from ..examples import Example
from ..language import boundaries, choose_position, content_words
from ..perplexity import ATTACKERS_MODEL
from .fairness import is_fair, same_word
from .gradient import GradientAttack
from .rules.parsing import Parsed, parse
from .rules.variants import Sentence, variants, whole
from .steps import Step
from .tuned import Proofread, Search, Story
from .vocabulary import Lexicon, Token, is_content, kind, spelt

LOOSE_WORDS = 10  # tokens, at most
ALTERNATIVES = 40  # near each word
SWAPS_READ = 3  # after each gradient
PATIENCE = 8  # further steps that look for a win that reads well, once one has been found that does not
PRONOUN = re.compile(r"\s*(He|She|It|They|His|Her|Its|Their|This|These)\b")


class Placed(NamedTuple):
    loss: float
    sentence: Sentence
    position: int


class SentenceSearch(Search):
    settings: "SentenceAttack"
    parsed: Parsed | None
    give_up_at = math.inf

    def run(self) -> Story:
        for number in range(self.settings.rounds if self.parsed else 0):
            if tried := (yield from self.try_sentences(at_the_start=number == 0)):
                best = min(tried)
                for _ in range(self.settings.swaps):
                    best = yield from self.swap_words(best)
        self.length = max(min(self.length, LOOSE_WORDS), len(self.chosen))
        if self.settings.gradients:
            yield from super().run()
        while True:  # descent by chance would go nowhere, so its passes go to fresh tries
            yield from self.best_of(self.restart())

    def try_sentences(self, *, at_the_start: bool) -> Story:
        assert self.parsed is not None
        self.stage, tried = "sentence", []
        for sentence in variants(self.parsed, self.rng, self.target.answer):
            if len(self.lexicon.tokens(sentence.text)) <= self.length:
                tried.append((yield from self.read_sentence(sentence, self.place(at_the_start))))
        return tried

    def place(self, at_the_start: bool) -> int:
        example = self.target.example
        if self.settings.position != "random":
            return choose_position(example, self.settings.position, self.rng)
        # A sentence in front of "He ..." would change who that is.
        places = [place for place in boundaries(example) if not PRONOUN.match(example.context, place)]
        return places[0] if at_the_start else self.rng.choice(places)

    def read_sentence(self, sentence: Sentence, position: int) -> Story:
        step, _ = yield from self.read_tokens(self.lexicon.tokens(sentence.text), position)
        return Placed(step.losses["total"], sentence, position)

    def swap_words(self, best: Placed) -> Story:
        """Read the sentence with the likeliest other stand-ins and wrong answers, and keep the best."""
        self.stage, sentence = "swap", best.sentence
        if not (choices := self.alternatives(sentence)):
            return best
        if self.settings.gradients:
            ranked, reads = (yield from self.by_gradient(best, choices)), SWAPS_READ
        else:  # the forward and the backward pass that this saves go to two more readings
            ranked, reads = {w: self.rng.sample(own, len(own)) for w, own in choices.items()}, SWAPS_READ + 2
        for rank in range(reads):
            swapped = sentence
            for word, own in ranked.items():
                unused = (new for token in own[rank:] if (new := spelt([token])) not in swapped.text)
                swapped = swapped.with_word(word, next(unused, word))
            if swapped != sentence and is_fair(swapped.text, self.target.example):
                best = min(best, (yield from self.read_sentence(swapped, best.position)))
        return best

    def by_gradient(self, placed: Placed, choices: dict[str, list[Token]]) -> Story:
        """Each word's choices, those first that a first-order estimate says lower the loss most."""
        text, ranked = placed.sentence.text, {}
        offered = [token for own in choices.values() for token in own]
        step, gradient = yield from self.read_tokens(self.lexicon.tokens(text), placed.position, offered)
        for word, own in choices.items():
            slot = len(self.lexicon.tokens(whole(word).split(text)[0].rstrip()))
            slope = dict(zip(step.vocabulary.tokens, gradient[slot].tolist(), strict=True))
            ranked[word] = sorted(own, key=slope.__getitem__)
        return ranked

    def alternatives(self, sentence: Sentence) -> dict[str, list[Token]]:
        """For the words that the sentence made up: tokens of their kind that the example does not have."""
        lexicon, example = self.lexicon, self.target.example
        allows, known = lexicon.gold_filter(example), content_words(f"{example.question} {example.context}")
        answer = [] if self.chosen else list(filter(is_content, lexicon.words(sentence.answer)))
        # An ordinary word's neighbours include the very word that it stands in for, in other letters.
        stand_in = [word for word in lexicon.words(sentence.stand_in) if kind(spelt(word)) != "word"]
        gold = [word[0] for word in lexicon.words(example.answers[0].text) if is_content(word)][:3]
        choices = {}
        for word in (*answer, *stand_in):
            text, like = spelt(word), [word[0], *(gold if word in answer else [])]
            own = [
                token
                for token in dict.fromkeys(t for near in lexicon.neighbours(like, ALTERNATIVES) for t in near)
                if kind(new := spelt([token])) == kind(text)
                and (kind(new) != "name" or lexicon.is_name(new))
                and is_content([token])
                and allows([token])
                and not any(same_word(new, other) for other in known)
            ]
            if own and len(whole(text).findall(sentence.text)) == 1:
                choices[text] = own
        return choices

    def is_worth_checking(self, step: Step) -> bool:
        if self.stage in ("sentence", "swap"):
            self.check_below = math.inf  # another sentence is another start
        return super().is_worth_checking(step)

    def check(self, step: Step) -> Story:
        yield from super().check(step)
        if step.fooled and self.stage in ("sentence", "swap"):
            model = self.settings.language_model
            step.surprise = (yield Proofread(step.text, model)) if model else self.settings.surprise_limit
            self.give_up_at = min(self.give_up_at, step.number + PATIENCE)

    def has_won(self, step: Step, best: Step) -> bool:
        reads_well = (best.surprise or 0) <= self.settings.surprise_limit
        return super().has_won(step, best) and (reads_well or step.number >= self.give_up_at)

    def is_last(self, step: Step) -> bool:
        """A backward pass counts as a step too, so that a search without them gets as many passes."""
        return step.number + 1 + self.cost.backward >= self.settings.max_steps or super().is_last(step)


@dataclass(frozen=True, kw_only=True)
class SentenceAttack(GradientAttack):
    """The default attack, which writes sentences of at most `length` tokens where it can.

    Each of `rounds` tries a sentence in every frame, and then `swaps` words by the gradient so many times.
    A win reads well if its surprise to `language_model` (None for no check) is within `surprise_limit`.
    Without `gradients`, chance takes their place. The other settings are `GradientAttack`'s, whose loose
    words are the last resort.
    """

    name: ClassVar[str] = "sentence"
    search: ClassVar[type[Search]] = SentenceSearch

    length: PositiveInt = 64
    max_steps: PositiveInt = 96
    rounds: NonNegativeInt = 3
    swaps: NonNegativeInt = 2
    gradients: bool = True
    language_model: str | None = ATTACKERS_MODEL
    surprise_limit: PositiveFloat = 5.6  # 99% of the sentences in training passages are within it

    def __post_init__(self) -> None:
        super().__post_init__()
        if not (self.gradients or (self.tries and self.start == "question")):
            raise ValueError(
                'Without gradients there must be tries: keep start="question" and tries above 0.'
            )

    def searches(self, lexicon: Lexicon, examples: Sequence[Example], seed: int) -> Iterator[Search]:
        for example, parsed in zip(examples, parse(examples), strict=True):
            search = SentenceSearch(self, lexicon, example, seed)
            search.parsed = parsed
            yield search
