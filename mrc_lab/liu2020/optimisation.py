"""Eq. 11: gradient descent on the soft tokens, against a reader whose weights stay as they are."""

import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..examples import Example, random_for
from ..language import choose_position
from ..metrics import is_fooled
from ..readers import Reader
from ..readers.batch import IMPOSSIBLE
from .losses import ForwardPass, loss_terms
from .settings import LONGEST_DISTRACTOR, PaperSettings, Problem
from .soft_tokens import SoftBatch, SoftText, Target, middle, stacked
from .vocabulary import Lexicon, LocalVocabulary


class BatchStep(NamedTuple):
    number: int  # from 0
    forward: ForwardPass  # of the examples that are still being optimised
    done: list[bool]  # which of those stop here


def random_start(settings: Problem, lexicon: Lexicon, example: Example, seed: int) -> tuple[SoftText, Tensor]:
    """Eq. 3's slots in the passage of `example`, and a first α: (l, |V|).

    The place, the λs, the distractor span and α are drawn by `seed` within `settings`; `lexicon` has the
    tokens.
    """
    rng = random_for(example, seed)
    position = choose_position(example, settings.position, rng)
    target = Target.drawn(settings, lexicon, example, rng)
    width = rng.randint(1, min(LONGEST_DISTRACTOR, settings.length))
    vocabulary = lexicon.local_vocabulary(example, size=settings.vocabulary_size)

    text = SoftText(target, vocabulary, position, settings.length, middle(settings.length, width))
    return text, random_alpha(settings.length, vocabulary, rng)


def random_alpha(slots: int, vocabulary: LocalVocabulary, rng: random.Random) -> Tensor:
    generator = torch.Generator().manual_seed(rng.getrandbits(63))
    return torch.randn(slots, len(vocabulary), generator=generator).to(vocabulary.vectors)


def optimise(
    reader: Reader, starts: Sequence[tuple[SoftText, Tensor]], settings: PaperSettings
) -> Iterator[BatchStep]:
    """Minimise eq. 8 over α. Each example leaves the batch when its own loss has converged."""
    texts, first_alphas = zip(*starts, strict=True)
    batch = SoftBatch(texts)
    alpha = stacked(first_alphas, settings.length, fill=IMPOSSIBLE).to(reader.device).requires_grad_()
    optimizer = torch.optim.Adam([alpha], settings.learning_rate, (settings.beta1, settings.beta2))
    active = torch.arange(len(texts), device=reader.device)  # the rows of α that are still in the batch
    last_L = alpha.new_full((len(texts),), torch.inf)

    for number in range(settings.max_steps):
        w = alpha[active].softmax(-1)  # eq. 5: (B, l, |V|)
        forward = loss_terms(reader, batch, w, settings)
        L = forward.terms["total"]
        (alpha.grad,) = torch.autograd.grad(L.sum(), alpha)  # the reader gets none
        optimizer.step()  # eq. 11

        L = L.detach()
        stops = has_converged(L, last_L, settings)
        if settings.answer_weight <= 0:
            stops &= is_successful(forward)  # without eq. 6, the loss can be low from the start
        stops |= number + 1 == settings.max_steps
        done = stops.tolist()  # a step's only wait for the device
        yield BatchStep(number, forward.detached(), done)

        last_L = L
        if all(done):
            return
        if any(done):
            active = active[~stops]
            last_L = L[~stops]
            batch = batch.without(done)


def has_converged(L: Tensor, last_L: Tensor, settings: Problem) -> Tensor:
    if settings.threshold is None:
        return torch.zeros_like(L, dtype=torch.bool)
    is_low = settings.threshold > L
    is_flat = (L - last_L).abs() < settings.tolerance
    return is_low | is_flat


def is_successful(forward: ForwardPass) -> Tensor:
    """Whether each example's soft tokens fool the reader."""
    fooled = [is_fooled(forward.prediction(row)) for row in range(len(forward.texts))]
    return torch.tensor(fooled, device=forward.w.device)
