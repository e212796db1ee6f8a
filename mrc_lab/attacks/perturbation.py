"""One example's soft text while it is being optimised, and the losses of a batch of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import pad

from ..examples import Example, random_for
from ..language import WIDE_FOCUS, answer_sentence, focus
from ..readers import Reader
from ..readers.batch import Candidates, Encoded, StartEnd
from ..readers.spans import gold_masks, token_mask
from . import losses, sampling
from .base import Cost, choose_position
from .start import key_words, question_start
from .vocabulary import Lexicon, LocalVocabulary

if TYPE_CHECKING:
    from .gradient import GradientAttack

PLACEHOLDER = "the"  # one token to any English reader, and no word at all to SQuAD's F1
START_LOGIT = 6.0  # two thirds of a slot's weight among 200 candidates: a lead that gradients can overturn


def with_slots(reader: Reader, example: Example, vocabulary: LocalVocabulary) -> Encoded:
    """Encode an example whose inserted text only holds the place of soft tokens, one word for each."""
    assert example.insertion is not None
    encoded = reader.encode(example)
    slots = encoded.passage.covering(example.insertion.start, example.insertion.end)
    if len(slots) != len(example.insertion.text.split()):
        raise ValueError(f"Soft tokens need a reader to which each of {example.insertion.text!r} is a token.")
    return replace(encoded, slots=slots, candidates=Candidates(vocabulary.ids, vocabulary.spellings))


class Perturbation:
    """The trainable α of eq. 5, with all that was drawn at random for its example."""

    def __init__(self, attack: "GradientAttack", lexicon: Lexicon, example: Example, seed: int) -> None:
        self.attack, self.lexicon, self.reader, self.original = attack, lexicon, lexicon.reader, example
        self.rng, self.steps, self.cost = random_for(example, seed), 0, Cost()
        self.restart()

    def restart(self) -> None:
        """Draw a position, the λs, a vocabulary and a first α."""
        attack, lexicon, example, rng = self.attack, self.lexicon, self.original, self.rng
        length = attack.length
        self.age = 0  # steps since this start
        self.position = choose_position(example, attack.position, rng)
        self.lambda_q, self.lambda_a = (
            rng.choice(setting) if isinstance(setting, Sequence) else setting
            for setting in (attack.lambda_q, attack.lambda_a)
        )
        width = rng.randint(1, min(4, length))
        self.middle = range((length - width) // 2, (length + width) // 2)

        withheld = key_words(lexicon, example, attack.withhold, rng)
        self.vocabulary = lexicon.local_vocabulary(example, size=attack.vocabulary_size, withheld=withheld)
        if not self.vocabulary:
            raise ValueError(f"The reader knows no word that could be used against {example.id!r}.")
        self.question_bag = lexicon.bag(example.question)
        self.answer_bag = lexicon.bag(example.context[slice(*answer_sentence(example))])

        generator = torch.Generator().manual_seed(rng.getrandbits(63))
        alpha = torch.randn(length, len(self.vocabulary), generator=generator)
        if attack.start == "question":
            alpha *= 0.1
            for slot, choice in enumerate(question_start(lexicon, example, self.vocabulary, length, rng)):
                alpha[slot, choice] = START_LOGIT
        self.alpha = alpha.to(lexicon.vectors).requires_grad_()  # (slots, candidates)
        betas = (attack.beta1, attack.beta2)
        self.optimizer = torch.optim.Adam([self.alpha], lr=attack.learning_rate, betas=betas)
        self.look_at(cropped=attack.crop)

    def look_at(self, *, cropped: bool) -> None:
        """Optimise against the answer sentence alone, which is cheap, or against the passage."""
        self.cropped = cropped
        holder = self.original.insert(" ".join([PLACEHOLDER] * self.attack.length), self.position)
        self.encoded = with_slots(self.reader, focus(holder, 0 if cropped else WIDE_FOCUS), self.vocabulary)

    def sample(self, weights: Tensor) -> Example:
        """Greedy sampling, and the text put into the whole passage."""
        if self.attack.sampling == "nearest":
            choices = sampling.nearest_embedding(weights, self.vocabulary.vectors)
        else:
            choices = sampling.largest_weight(weights)
        text = self.vocabulary.text(choices.tolist())
        return self.original.insert(text, self.position, attack=self.attack.name)

    def distractor(self) -> tuple[Sequence[int], Sequence[int]]:
        """The tokens at which eq. 6 wants the answer to start, and to end."""
        slots = self.encoded.slots
        if self.attack.target == "any":
            return slots, slots
        return [slots[self.middle[0]]], [slots[self.middle[-1]]]


def loss_terms(batch: Sequence[Perturbation]) -> tuple[dict[str, Tensor], StartEnd]:
    """Eq. 3 to 10: each term as (examples,), and the log-probabilities that they came from."""
    attack, reader = batch[0].attack, batch[0].reader
    weights = [p.alpha.softmax(-1) for p in batch]  # eq. 5
    widest = max(len(p.vocabulary) for p in batch)
    soft = torch.stack([pad(w, (0, widest - w.shape[1])) for w in weights])  # (examples, slots, candidates)
    encoded = [p.encoded for p in batch]
    spans = reader.log_probs(encoded, soft)

    starts, ends = zip(*(p.distractor() for p in batch), strict=True)
    distractor = StartEnd(token_mask(starts, spans.start), token_mask(ends, spans.end))
    soft_tokens = torch.stack(
        [w @ p.vocabulary.vectors for w, p in zip(weights, batch, strict=True)]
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
