"""The tuned attack on one example: draft, try, descend, check and restart.

The paper's attack wins with mixtures of words, and loses most of those wins when each becomes one word. This
one starts from real text, and stops when real text wins. A search asks for each model pass with `yield`, so
that `batching.py` can serve many searches at once.
"""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import Any, Literal, NamedTuple

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor
from torch.nn.functional import one_hot, pad

from .._runtime.settings import Share
from ..examples import Example, random_for
from ..language import choose_position, focus
from ..metrics import answer_words, is_wrong, merit
from .base import Cost
from .drafts import Alteration, Draft
from .fairness import is_obscene
from .paper import LONGEST_DISTRACTOR, Lambda, PaperSettings, has_converged, similarity, standard_normal
from .sentence_drafts import answer_sentence_drafts, as_sentence
from .soft_text import SoftText, Target
from .steps import Step
from .vocabulary import Lexicon, LocalVocabulary, Token

__all__ = ["mirror_step"]

START_LOGIT = 6.0  # two thirds of a slot's weight among 200 candidates: a lead that gradients can overturn
FIXED_LOGIT = 30.0
DRAFTS_FOR_A_TRY = 8  # when the similarity terms choose among them
FURTHER_FALL = 0.5  # that the loss must make, after a win on the crop has failed in the passage


@dataclass(frozen=True, kw_only=True)
class TunedSettings(PaperSettings):
    """Our additions to the paper's settings, and our values for some of its own."""

    lambda_q: Lambda = 0.0
    lambda_a: Lambda = 0.0
    max_steps: PositiveInt = 96  # tries and descents together
    threshold: float | None = None
    tolerance: float = 0.0

    start: Literal["question", "random"] = "question"
    withhold: NonNegativeInt = 1  # key words or names of the question that the text must replace with others
    answer_starts: Share = 0.0  # this share of the examples start from the answer sentence instead
    sentence: bool = False  # a text is no longer than its start, and has a capital and a full stop
    tries: NonNegativeInt = 4  # drafts that are read first; descent starts from the best
    target: Literal["any", "middle"] = "any"  # which spans of the text eq. 6 rewards
    optimizer: Literal["mirror", "adam"] = "mirror"
    entropy_weight: float = 0.0  # starts at 0 and grows by this much at each descent
    crop: bool = True  # optimise against the answer sentence alone; a win is checked in the whole passage
    check_every: NonNegativeInt = 1  # read the sampled text this often, and stop once it fools; 0 for never
    restart_every: PositiveInt | None = 8  # descents
    answer: str | dict[str, str] | None = None  # the wrong answer to steer to, or one for each example's id

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.start == "random" and (self.sentence or self.answer_starts or self.answer):
            raise ValueError(
                'sentence, answer_starts and answer shape the first texts, so they need start="question".'
            )
        for answer in self.answer.values() if isinstance(self.answer, dict) else [self.answer]:
            if answer is not None and (is_obscene(answer) or not answer_words(answer)):
                raise ValueError(f"A chosen answer needs a word, and no obscenity or slur: {answer!r}.")
        if self.crop and not self.check_every:
            raise ValueError("A text made on the crop needs checks: set crop=False, or check_every above 0.")

    def answer_for(self, example: Example) -> str | None:
        answer = self.answer.get(example.id) if isinstance(self.answer, dict) else self.answer
        return answer and " ".join(answer.split())


class Measure(NamedTuple):
    """Asks for a pass over soft tokens. The reply is a `Step`, and the weights' gradient if it is wanted."""

    number: int
    text: SoftText
    weights: Tensor
    wants_gradient: bool
    entropy_weight: float


class Proofread(NamedTuple):
    """Asks how much a text surprises a language model."""

    text: str
    model: str


class Try(NamedTuple):
    draft: Draft
    position: int


# A search yields a `Measure`, a `Proofread`, an `Example` to be read, or a finished `Step`.
Story = Generator[Measure | Proofread | Example | Step, Any, Any]


class Search:
    def __init__(self, settings: TunedSettings, lexicon: Lexicon, example: Example, seed: int) -> None:
        self.settings, self.lexicon, self.rng = settings, lexicon, random_for(example, seed)
        self.position = choose_position(example, settings.position, self.rng)
        target = Target.drawn(lexicon, example, settings.lambda_q, settings.lambda_a, self.rng)
        self.target = target._replace(answer=settings.answer_for(example))
        self.chosen = lexicon.tokens(self.target.answer) if self.target.answer else []
        self.length = max(settings.length, len(self.chosen))
        share = settings.answer_starts
        self.from_answer_sentence = share > 0 and self.rng.random() < share
        self.cost, self.numbers = Cost(), count()
        self.checked: set[str] = set()
        self.best: Step | None = None
        self.loss = torch.tensor(math.inf)  # at the last step
        self.descents, self.check_below, self.stage = 0, math.inf, "try"
        self.width: int | None = None
        self.alteration: Alteration | None = None

    def run(self) -> Story:
        """It has no end of its own: whoever runs it stops at the step that has an `edit`."""
        while True:
            tries = self.restart()
            start = yield from self.best_of(tries)
            self.stage = "descent"
            yield from self.descend(*self.soften(start))

    def restart(self) -> list[Try]:
        """Alter the question anew, and draft the texts to try. A random start has none."""
        settings, rng, example = self.settings, self.rng, self.target.example
        self.descents, self.check_below, self.stage = 0, math.inf, "try"
        width = rng.randint(1, min(LONGEST_DISTRACTOR, self.length))
        self.width = width if settings.target == "middle" else None
        if settings.start == "question" or settings.withhold:
            self.alteration = Alteration(self.lexicon, example, settings.withhold, rng, self.target.answer)
        drafts = self.drafts(max(settings.tries, 1)) if settings.start == "question" else []
        return [Try(draft, choose_position(example, settings.position, rng)) for draft in drafts]

    def drafts(self, wanted: int) -> list[Draft]:
        assert self.alteration is not None
        length, target = self.length, self.target
        write = answer_sentence_drafts if self.from_answer_sentence else Alteration.drafts
        drafts = write(self.alteration, length)
        if self.settings.sentence:
            drafts = (as_sentence(draft, self.lexicon, length) for draft in drafts)
        if not (target.lambda_q or target.lambda_a):
            return list(islice(drafts, wanted))

        # A text can win before any descent, so the λs get their say here too.
        def eq_9(draft: Draft) -> Tensor:
            e = self.lexicon.vectors[[token.id for token in draft.tokens]]
            return target.lambda_q * similarity(e, target.e_q) + target.lambda_a * similarity(e, target.e_a)

        return sorted(islice(drafts, wanted * DRAFTS_FOR_A_TRY), key=eq_9)[:wanted]

    def best_of(self, tries: list[Try]) -> Story:
        """Have each read, with no backward pass, and return the one with the lowest loss."""
        if not (tries and self.settings.tries):
            return tries[0] if tries else None
        losses = []
        for draft, position in tries:
            step, _ = yield from self.read_tokens(draft.tokens, position)
            losses.append(step.losses["total"])
        return tries[losses.index(min(losses))]

    def read_tokens(self, tokens: list[Token], position: int, others: Sequence[Token] = ()) -> Story:
        """A step on real tokens. Its gradient, if there are `others`, says what each of those would do."""
        vocabulary = self.lexicon.vocabulary_of(dict.fromkeys([*tokens, *others], "start"))
        text = self.soft_text(vocabulary, position, len(tokens), tokens)
        return (
            yield from self.step(
                text, FIXED_LOGIT * rows_for(tokens, vocabulary), wants_gradient=bool(others)
            )
        )

    def soften(self, start: Try | None) -> tuple[SoftText, Tensor, Tensor]:
        """The slots; a first α that leans towards `start`, or else is random; and which slots may change."""
        settings, tokens = self.settings, start.draft.tokens if start else []
        allows = self.alteration.allows if self.alteration else None
        vocabulary = self.lexicon.local_vocabulary(
            self.target.example, size=settings.vocabulary_size, first=tokens, allows=allows
        )
        # Spare slots would let the answer sentence offer an answer, and put words after a sentence's end.
        slots = len(tokens) if start and (settings.sentence or self.from_answer_sentence) else self.length
        alpha = standard_normal(slots, len(vocabulary), self.rng).to(vocabulary.vectors)
        is_free = torch.ones(slots, 1, dtype=torch.bool)
        if start:
            self.position = start.position
            is_free[: len(tokens), 0] = torch.tensor([token not in start.draft.fixed for token in tokens])
            lead = torch.where(is_free, START_LOGIT, FIXED_LOGIT)
            alpha = 0.1 * alpha + lead * pad(rows_for(tokens, vocabulary), (0, 0, 0, slots - len(tokens)))
        return self.soft_text(vocabulary, self.position, slots, tokens), alpha, is_free

    def soft_text(
        self, vocabulary: LocalVocabulary, position: int, slots: int, start: list[Token]
    ) -> SoftText:
        spans = (range(i, i + len(self.chosen)) for i in range(len(start)))
        aim = next((span for span in spans if start[span.start : span.stop] == self.chosen), None)
        return SoftText(self.target, vocabulary, position, slots, self.width, self.settings.crop, aim or None)

    def descend(self, text: SoftText, alpha: Tensor, is_free: Tensor) -> Story:
        settings, betas = self.settings, (self.settings.beta1, self.settings.beta2)
        adam = torch.optim.Adam([alpha.requires_grad_()], settings.learning_rate, betas)
        while self.descents != settings.restart_every:
            _, gradient = yield from self.step(text, alpha, wants_gradient=True)
            if settings.optimizer == "mirror":
                alpha.data += settings.learning_rate * mirror_step(gradient * is_free)
            else:
                (alpha.grad,) = torch.autograd.grad(alpha.softmax(-1), alpha, gradient * is_free)
                adam.step()
        self.position = choose_position(self.target.example, settings.position, self.rng)

    def step(self, text: SoftText, alpha: Tensor, *, wants_gradient: bool = False) -> Story:
        """One pass, and the check of its text. Returns the step, and the gradient of its weights."""
        settings, weights = self.settings, alpha.detach().softmax(-1)
        pressure = settings.entropy_weight * self.descents
        step, gradient = yield Measure(next(self.numbers), text, weights, wants_gradient, pressure)
        step.stage = self.stage
        self.cost.add(len(text.encoded), backward=wants_gradient)
        if is_last := self.is_last(step):
            step.prediction = yield from self.read(step.example)
        elif self.is_worth_checking(step):
            yield from self.check(step)
        # An attack that never checks its texts keeps the last, as the paper's does.
        best = self.best = min(self.best, step, key=rank) if self.best and settings.check_every else step
        if is_last or self.has_won(step, best):
            step.end_with(best, best.prediction or (yield from self.read(best.example)), self.cost)
        yield step
        self.descents += wants_gradient
        return step, gradient

    def has_won(self, step: Step, best: Step) -> bool:
        return best.fooled and best.is_fair

    def is_last(self, step: Step) -> bool:
        settings, before, self.loss = self.settings, self.loss, step.reading.terms["total"][step.row]
        converged = bool(has_converged(self.loss, before, settings))
        # Without eq. 6 the loss can start under the threshold, before anything has been learned.
        return step.number + 1 >= settings.max_steps or (
            converged and (settings.answer_weight > 0 or step.soft_fooled)
        )

    def is_worth_checking(self, step: Step) -> bool:
        every = self.settings.check_every
        is_due = every > 0 and (step.is_text or self.descents % every == 0)
        is_promising = is_due and step.soft_fooled and step.losses["total"] < self.check_below
        return is_promising and step.is_fair and step.example.id not in self.checked

    def check(self, step: Step) -> Story:
        """Have the sampled text read: first beside the answer sentence alone, then in the whole passage."""
        self.checked.add(step.example.id)
        if step.cropped and not step.is_text:
            on_the_crop = yield from self.read(focus(step.example, 0))
            if not is_wrong(on_the_crop):
                return
        step.prediction = yield from self.read(step.example)
        if step.cropped:
            self.check_below = step.losses["total"] - FURTHER_FALL

    def read(self, example: Example) -> Story:
        self.cost.add(len(self.lexicon.reader.encode(example)))
        return (yield example)


def rank(step: Step) -> tuple[bool, bool, float, float, float]:
    """Lower is better for the attacker: a fair win that reads well, then the answer's F1, then the loss."""
    answered = merit(step.prediction) if step.prediction else 1.0
    return not step.is_fair, not step.fooled, step.surprise or math.inf, answered, step.losses["total"]


def mirror_step(gradient: Tensor) -> Tensor:
    """α's change for the weights' `gradient`. Adam moves all equally far, and this each by its merit."""
    merit = gradient.mean(-1, keepdim=True) - gradient
    return merit / merit.square().mean(-1).sqrt().mean().clamp(min=1e-30)


def rows_for(tokens: Sequence[Token], vocabulary: LocalVocabulary) -> Tensor:
    """One-hot rows for tokens of the vocabulary."""
    index = torch.tensor([vocabulary.tokens.index(token) for token in tokens])
    return one_hot(index, len(vocabulary)).to(vocabulary.vectors)
