"""One example's soft text while it is being optimised, and the losses of a batch of them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad

from ..examples import Example, random_for
from ..language import WIDE_FOCUS, answer_sentence, focus
from ..readers import Reader
from ..readers.batch import Candidates, Encoded, StartEnd
from ..readers.spans import gold_masks, token_mask
from . import losses, sampling
from .base import Cost, choose_position
from .sentences import as_sentence, echoes
from .start import Alteration, Draft
from .vocabulary import Lexicon, LocalVocabulary, Token

if TYPE_CHECKING:
    from .gradient import GradientAttack

PLACEHOLDER = "the"  # one token to any English reader, and no word at all to SQuAD's F1
START_LOGIT = 6.0  # two thirds of a slot's weight among 200 candidates: a lead that gradients can overturn
FIXED_LOGIT = 30.0
DRAFTS_FOR_A_TRY = 8  # when the similarity terms choose among them


def with_slots(reader: Reader, example: Example, vocabulary: LocalVocabulary) -> Encoded:
    """Encode an example whose inserted text only holds the place of soft tokens, one word for each."""
    assert example.insertion is not None
    encoded = reader.encode(example)
    slots = encoded.passage.covering(example.insertion.start, example.insertion.end)
    if len(slots) != len(example.insertion.text.split()):
        raise ValueError(f"Soft tokens need a reader to which each of {example.insertion.text!r} is a token.")
    return replace(encoded, slots=slots, candidates=Candidates(vocabulary.ids, vocabulary.spellings))


class Try(NamedTuple):
    """A text of real tokens and its place. It is read once, with no backward pass."""

    draft: Draft
    position: int


class Perturbation:
    """The trainable α of eq. 5, with all that was drawn at random for its example.

    It stays on the CPU, whatever the reader's device: a batch then crosses over once in each direction.
    """

    def __init__(self, attack: "GradientAttack", lexicon: Lexicon, example: Example, seed: int) -> None:
        self.attack, self.lexicon, self.reader, self.original = attack, lexicon, lexicon.reader, example
        self.rng, self.steps, self.cost = random_for(example, seed), 0, Cost()
        self.question_bag = lexicon.bag(example.question)
        self.answer_bag = lexicon.bag(example.context[slice(*answer_sentence(example))])
        self.position = choose_position(example, attack.position, self.rng)
        self.lambda_q, self.lambda_a = (
            self.rng.choice(setting) if isinstance(setting, Sequence) else setting
            for setting in (attack.lambda_q, attack.lambda_a)
        )
        self.echoes = bool(attack.answer_starts) and self.rng.random() < attack.answer_starts
        self.already_read: set[str] = set()
        self.restart()

    def restart(self) -> None:
        """Draw a start, and the texts to try before any descent."""
        attack, rng = self.attack, self.rng
        self.age, self.cropped = 0, attack.crop  # descents since this start
        self.bar = math.inf  # a text is checked only if its loss is under this
        self.width = rng.randint(1, min(4, attack.length))
        self.alteration = None
        if attack.start == "question" or attack.withhold:
            self.alteration = Alteration(self.lexicon, self.original, attack.withhold, rng)
        self.best: tuple[float, Try] | None = None
        self.untried: list[Try] = []
        self.trying: Try | None = None
        if attack.start == "random":
            return self.soften(None)
        drafts = self.choose_drafts(max(attack.tries, 1))
        tries = [Try(draft, choose_position(self.original, attack.position, rng)) for draft in drafts]
        if not attack.tries:
            return self.soften(tries[0])
        self.untried = tries
        self.try_next()

    def choose_drafts(self, count: int) -> list[Draft]:
        """A text can win before any descent, so the similarity terms get their say here too."""
        assert self.alteration is not None
        length = self.attack.length
        drafts = echoes(self.alteration, length) if self.echoes else self.alteration.drafts(length)
        if self.attack.sentence:
            drafts = (as_sentence(draft, self.lexicon, length) for draft in drafts)
        if not (self.lambda_q or self.lambda_a):
            return list(islice(drafts, count))

        def regulariser(draft: Draft) -> Tensor:
            vectors = self.lexicon.vectors[[token.id for token in draft.tokens]]
            to_question, to_answer = (
                losses.similarity(vectors, b) for b in (self.question_bag, self.answer_bag)
            )
            return self.lambda_q * to_question + self.lambda_a * to_answer

        return sorted(islice(drafts, count * DRAFTS_FOR_A_TRY), key=regulariser)[:count]

    def try_next(self) -> None:
        self.trying = self.untried.pop(0)
        draft, self.position = self.trying
        self.vocabulary = self.lexicon.vocabulary_of(dict.fromkeys(draft.tokens, "start"))
        self.alpha = FIXED_LOGIT * self.chosen(draft.tokens)
        self.look_at(cropped=self.cropped)

    def soften(self, start: Try | None) -> None:
        """Build the local vocabulary, and a first α that leans towards `start` or else is random."""
        attack, self.trying = self.attack, None
        tokens = start.draft.tokens if start else []
        allows = self.alteration.allows if self.alteration else None
        self.vocabulary = self.lexicon.local_vocabulary(
            self.original, size=attack.vocabulary_size, first=tokens, allows=allows
        )
        if not self.vocabulary:
            raise ValueError(f"The reader knows no word that could be used against {self.original.id!r}.")
        # Spare slots would let an echo offer an answer, and put words after a sentence's end.
        slots = len(tokens) if start and (attack.sentence or self.echoes) else attack.length
        generator = torch.Generator().manual_seed(self.rng.getrandbits(63))
        alpha = torch.randn(slots, len(self.vocabulary), generator=generator).to(self.lexicon.vectors)
        self.is_free = torch.ones(slots, 1, dtype=torch.bool)
        if start:
            self.position = start.position
            self.is_free[: len(tokens), 0] = torch.tensor([t not in start.draft.fixed for t in tokens])
            lead = torch.where(self.is_free, START_LOGIT, FIXED_LOGIT)
            alpha = 0.1 * alpha + lead * pad(self.chosen(tokens), (0, 0, 0, slots - len(tokens)))
        self.alpha = alpha.requires_grad_()  # (slots, candidates)
        if attack.optimizer == "adam":
            self.adam = torch.optim.Adam([self.alpha], attack.learning_rate, (attack.beta1, attack.beta2))
        self.look_at(cropped=self.cropped)

    def chosen(self, tokens: Sequence[Token]) -> Tensor:
        """One-hot rows for tokens of the vocabulary."""
        index = torch.tensor([self.vocabulary.tokens.index(token) for token in tokens])
        return one_hot(index, len(self.vocabulary)).to(self.lexicon.vectors)

    def look_at(self, *, cropped: bool) -> None:
        """Optimise against the answer sentence alone, which is cheap, or against the passage."""
        self.cropped = cropped
        holder = self.original.insert(" ".join([PLACEHOLDER] * len(self.alpha)), self.position)
        self.encoded = with_slots(self.reader, focus(holder, 0 if cropped else WIDE_FOCUS), self.vocabulary)

    def advance(self, loss: float, gradient: Tensor | None) -> None:
        """Go on from a step that did not end the attack. `gradient` is the weights'; a try has none."""
        if self.trying is None:
            assert gradient is not None
            self.age += 1
            if self.age == self.attack.restart_every:
                self.position = choose_position(self.original, self.attack.position, self.rng)
                return self.restart()
            return self.descend(gradient * self.is_free)
        if self.best is None or loss < self.best[0]:
            self.best = loss, self.trying
        if self.untried:
            return self.try_next()
        self.soften(self.best[1])

    def descend(self, gradient: Tensor) -> None:
        if self.attack.optimizer == "adam":
            (self.alpha.grad,) = torch.autograd.grad(self.alpha.softmax(-1), self.alpha, gradient)
            self.adam.step()
            return
        # Adam moves all candidates about equally far. This moves each by its merit, so the best lead at once.
        merit = gradient.mean(-1, keepdim=True) - gradient
        spread = merit.square().mean(-1).sqrt().mean().clamp(min=1e-30)
        self.alpha.data += self.attack.learning_rate * merit / spread

    def sample(self, weights: Tensor) -> Example:
        """Greedy sampling, and the text put into the whole passage."""
        if self.attack.sampling == "nearest":
            choices = sampling.nearest_embedding(weights, self.vocabulary.vectors)
        else:
            choices = sampling.largest_weight(weights)
        text = self.vocabulary.text(choices.tolist())
        return self.original.insert(text, self.position, attack=self.attack.name)

    @property
    def middle(self) -> range:
        """The slots of the paper's distractor span."""
        length, width = len(self.alpha), min(self.width, len(self.alpha))
        return range((length - width) // 2, (length + width) // 2)

    def distractor(self) -> tuple[Sequence[int], Sequence[int]]:
        """The tokens at which eq. 6 wants the answer to start, and to end."""
        slots = self.encoded.slots
        if self.attack.target == "any":
            return slots, slots
        return [slots[self.middle[0]]], [slots[self.middle[-1]]]


def loss_terms(
    batch: Sequence[Perturbation], weights: Sequence[Tensor] | None = None
) -> tuple[dict[str, Tensor], StartEnd]:
    """Eq. 3 to 10: each term as (examples,), and the log-probabilities that they came from."""
    attack, reader = batch[0].attack, batch[0].reader
    weights = weights or [p.alpha.softmax(-1) for p in batch]  # eq. 5
    widest = max(len(p.vocabulary) for p in batch)
    soft = torch.stack([pad(w, (0, widest - w.shape[1], 0, attack.length - len(w))) for w in weights])
    encoded = [p.encoded for p in batch]
    spans = StartEnd(*torch.stack(reader.log_probs(encoded, soft)).cpu())

    starts, ends = zip(*(p.distractor() for p in batch), strict=True)
    distractor = StartEnd(token_mask(starts, spans.start), token_mask(ends, spans.end))
    soft_tokens = torch.stack(
        [w[:, : len(p.vocabulary)] @ p.vocabulary.vectors for w, p in zip(soft, batch, strict=True)]
    )  # eq. 4
    terms = {
        "answer": losses.answer_loss(spans, distractor),
        "context": losses.context_loss(spans, gold_masks(encoded, spans.start)),
        "question_similarity": losses.similarity(soft_tokens, torch.stack([p.question_bag for p in batch])),
        "answer_similarity": losses.similarity(soft_tokens, torch.stack([p.answer_bag for p in batch])),
        "entropy": losses.entropy(soft),
    }
    lambda_q, lambda_a = soft.new_tensor([(p.lambda_q, p.lambda_a) for p in batch]).T
    regulariser = lambda_q * terms["question_similarity"] + lambda_a * terms["answer_similarity"]  # eq. 9
    terms["total"] = attack.answer_weight * terms["answer"] + attack.lambda_c * terms["context"] + regulariser
    if attack.shift_loss:  # a negative λ sim becomes |λ| (1 - sim): the same gradients, but never below 0
        terms["total"] = terms["total"] - lambda_q.clamp(max=0) - lambda_a.clamp(max=0)
    return terms, spans
