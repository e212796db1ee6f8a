"""Where one example's search starts, and starts again."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from ..examples import Example, random_for
from ..language import WIDE_FOCUS, choose_position
from ..liu2020.losses import similarity
from ..liu2020.optimisation import random_alpha
from ..liu2020.settings import LONGEST_DISTRACTOR
from ..liu2020.soft_tokens import SoftText, Target, middle
from ..liu2020.vocabulary import Lexicon, LocalVocabulary, Token
from .altered_question import AlteredQuestion
from .chosen_answer import answer_for
from .initialisation import Initialisation, as_sentence, from_answer_sentence, from_question
from .search_settings import SearchSettings

START_LOGIT = 6.0  # two thirds of a slot's weight among 200 candidates: a lead that gradients can overturn
FIXED_LOGIT = 30.0
DRAWS_FOR_A_TRY = 8  # when the similarity terms choose among them


class Start(NamedTuple):
    initialisation: Initialisation
    position: int


class Slots(NamedTuple):
    """Soft tokens in a passage, and which of them hold the chosen answer, if any do."""

    text: SoftText
    answer: range | None


class Relaxation(NamedTuple):
    """A start as soft tokens."""

    slots: Slots
    alpha: Tensor  # (slots, candidates)
    is_free: Tensor  # (slots, 1): which of them may change


class Starts:
    """All of a search's random draws."""

    def __init__(self, settings: SearchSettings, lexicon: Lexicon, example: Example, seed: int) -> None:
        self.settings = settings
        self.lexicon = lexicon
        self.example = example
        self.answer = answer_for(settings.answer, example)
        self.answer_tokens = lexicon.tokens(self.answer) if self.answer else []
        self.length = max(settings.length, len(self.answer_tokens))

        self.rng = random_for(example, seed)
        self.position = self.draw_position()  # for a random start
        self.target = Target.drawn(settings, lexicon, example, self.rng)
        self.uses_answer_sentence = settings.answer_starts > 0 and self.rng.random() < settings.answer_starts
        self.width: int | None = None  # of the distractor span
        self.altered: AlteredQuestion | None = None

    def draw_position(self) -> int:
        return choose_position(self.example, self.settings.position, self.rng)

    def draw(self) -> list[Start]:
        """Alter the question anew, and write the texts to try. A random start has none."""
        settings = self.settings
        width = self.rng.randint(1, min(LONGEST_DISTRACTOR, self.length))
        self.width = width if settings.target == "middle" else None
        if settings.start == "random" and not settings.withhold:
            return []
        self.altered = AlteredQuestion(self.lexicon, self.example, settings.withhold, self.rng, self.answer)
        if settings.start == "random":
            return []
        initialisations = self._initialisations(self.altered, max(settings.tries, 1))
        return [Start(initialisation, self.draw_position()) for initialisation in initialisations]

    def _initialisations(self, altered: AlteredQuestion, count: int) -> list[Initialisation]:
        write = from_answer_sentence if self.uses_answer_sentence else from_question
        written = write(altered, self.length)
        if self.settings.sentence:
            written = (as_sentence(one, self.lexicon, self.length) for one in written)
        if not (self.target.lambda_q or self.target.lambda_a):
            return list(islice(written, count))
        # A text can succeed before any descent, so the λs get their say here too.
        return sorted(islice(written, count * DRAWS_FOR_A_TRY), key=self._eq_9)[:count]

    def _eq_9(self, initialisation: Initialisation) -> Tensor:
        target = self.target
        e = self.lexicon.vectors[[token.id for token in initialisation.tokens]]
        return target.lambda_q * similarity(e, target.e_q) + target.lambda_a * similarity(e, target.e_a)

    def relaxed(self, start: Start | None) -> Relaxation:
        """With an α that leans towards `start`, or else is random."""
        tokens = start.initialisation.tokens if start else []
        vocabulary = self.lexicon.local_vocabulary(
            self.example,
            size=self.settings.vocabulary_size,
            first=tokens,
            allows=self.altered.allows if self.altered else None,
        )
        # Spare slots would let the answer sentence offer an answer, and put words after a sentence's end.
        is_exact = start and (self.settings.sentence or self.uses_answer_sentence)
        count = len(tokens) if is_exact else self.length
        alpha = random_alpha(count, vocabulary, self.rng)
        is_free = torch.ones(count, 1, dtype=torch.bool)
        if start:
            self.position = start.position
            is_free[: len(tokens), 0] = torch.tensor([t not in start.initialisation.fixed for t in tokens])
            lead = torch.where(is_free, START_LOGIT, FIXED_LOGIT)
            alpha = 0.1 * alpha + lead * pad(one_hot_rows(tokens, vocabulary), (0, 0, 0, count - len(tokens)))
        return Relaxation(self.slots(vocabulary, self.position, count, tokens), alpha, is_free)

    def slots(self, vocabulary: LocalVocabulary, position: int, count: int, tokens: list[Token]) -> Slots:
        answer = find(self.answer_tokens, tokens)
        distractor = answer or (middle(count, self.width) if self.width else None)
        radius = 0 if self.settings.crop else WIDE_FOCUS
        return Slots(SoftText(self.target, vocabulary, position, count, distractor, radius), answer)


def find(wanted: list[Token], tokens: list[Token]) -> range | None:
    spans = (range(first, first + len(wanted)) for first in range(len(tokens)))
    return next((span for span in spans if span and tokens[span.start : span.stop] == wanted), None)


def one_hot_rows(tokens: Sequence[Token], vocabulary: LocalVocabulary) -> Tensor:
    index = torch.tensor([vocabulary.tokens.index(token) for token in tokens])
    return one_hot(index, len(vocabulary)).to(vocabulary.vectors)


def exactly(tokens: Sequence[Token], vocabulary: LocalVocabulary) -> Tensor:
    """An α whose soft tokens are these real ones."""
    return FIXED_LOGIT * one_hot_rows(tokens, vocabulary)
