"""Liu et al.'s attack, eq. 3 to 13: optimise soft tokens against a frozen reader, then sample them as text.

Shapes: B examples, each with l slots that mix |V| candidate tokens, whose embeddings have width d.
"""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from .._runtime.settings import Settings, Share
from ..examples import Example, random_for
from ..language import choose_position
from ..readers import Reader
from ..readers.batch import IMPOSSIBLE, StartEnd
from ..readers.spans import span_log_prob
from .soft_text import Reading, SoftBatch, SoftText, Target, stacked
from .vocabulary import Lexicon

__all__ = ["entropy", "largest_weight", "loss_terms", "nearest_embedding", "random_start"]

Lambda = (
    float | Annotated[tuple[float, ...], Field(min_length=1)]
)  # of several values, each example draws one
LONGEST_DISTRACTOR = 4


@dataclass(frozen=True, kw_only=True)
class PaperSettings(Settings):
    """The published settings. docs/method.md says which of them the paper leaves open."""

    length: PositiveInt = 10  # l
    position: Literal["random", "start", "end"] = "random"  # k
    vocabulary_size: PositiveInt = 200  # |V|
    answer_weight: float = 1.0  # of L_a; any weight of 0 switches its term off
    lambda_c: float = 0.5
    lambda_q: Lambda = (-10.0, 10.0)
    lambda_a: Lambda = (-10.0, 10.0)
    learning_rate: PositiveFloat = 1.0
    beta1: Share = 0.9  # Adam's
    beta2: Share = 0.999
    max_steps: PositiveInt = 200
    threshold: float | None = 1.5  # stop under this loss; None never stops early
    tolerance: float = 1e-3  # or once the loss has converged, and a step changes it by less
    shift_loss: bool = True  # False takes the stopping rule literally
    sampling: Literal["largest", "nearest"] = "largest"  # eq. 13 or eq. 12


def random_start(
    settings: PaperSettings, lexicon: Lexicon, example: Example, seed: int
) -> tuple[SoftText, Tensor]:
    """Eq. 3's slots in the passage of `example`, and a first α: (l, |V|).

    The place, the λs, the distractor span and α are drawn by `seed` within `settings`; `lexicon` has the
    tokens.
    """
    rng = random_for(example, seed)
    position = choose_position(example, settings.position, rng)
    target = Target.drawn(lexicon, example, settings.lambda_q, settings.lambda_a, rng)
    width = rng.randint(1, min(LONGEST_DISTRACTOR, settings.length))
    vocabulary = lexicon.local_vocabulary(example, size=settings.vocabulary_size)
    text = SoftText(target, vocabulary, position, settings.length, width)
    return text, standard_normal(settings.length, len(vocabulary), rng).to(vocabulary.vectors)


def standard_normal(slots: int, candidates: int, rng: random.Random) -> Tensor:
    return torch.randn(slots, candidates, generator=torch.Generator().manual_seed(rng.getrandbits(63)))


def loss_terms(reader: Reader, batch: SoftBatch, w: Tensor, settings: PaperSettings) -> Reading:
    """Eq. 3 to 10: what `reader` makes of `batch` with the weights `w`, (B, l, |V|). `settings` has λ_c.

    The result's `terms` are (B,) each.
    """
    spans = reader.log_probs(batch.encoded, w)  # eq. 3: the reader puts e' into the passage's slots
    e = w[..., : batch.V.shape[1]] @ batch.V  # eq. 4: e', (B, l, d)
    L_a = answer_loss(spans, batch.distractor)  # eq. 6
    L_c = context_loss(spans, batch.gold)  # eq. 7
    sim_q, sim_a = similarity(e, batch.e_q), similarity(e, batch.e_a)  # eq. 10
    R_s = batch.lambda_q * sim_q + batch.lambda_a * sim_a  # eq. 9
    L = settings.answer_weight * L_a + settings.lambda_c * L_c + R_s  # eq. 8
    if settings.shift_loss:  # a negative λ sim becomes |λ| (1 - sim): the same gradients, but never below 0
        L = L - batch.lambda_q.clamp(max=0) - batch.lambda_a.clamp(max=0)
    terms = {"answer": L_a, "context": L_c, "question_similarity": sim_q, "answer_similarity": sim_a}
    return Reading(batch.texts, w, spans, terms | {"entropy": entropy(w), "total": L})


def answer_loss(spans: StartEnd, distractor: StartEnd) -> Tensor:
    """Eq. 6: the distractor span's cross-entropy. Minimising it makes the inserted text the answer."""
    return -span_log_prob(spans, distractor)


def context_loss(spans: StartEnd, gold: StartEnd) -> Tensor:
    """Eq. 7: the gold span's mean log-probability. Minimising it hides the answer."""
    return span_log_prob(spans, gold)


def similarity(e: Tensor, bag: Tensor) -> Tensor:
    """Eq. 10: the cosine between the sum of (..., l, d) embeddings and another text's sum, (..., d)."""
    return torch.cosine_similarity(e.sum(-2), bag, dim=-1)


def optimise(
    reader: Reader, starts: Sequence[tuple[SoftText, Tensor]], settings: PaperSettings
) -> Iterator[tuple[int, Reading, list[bool]]]:
    """Eq. 11. Yields each step's number, its reading of the examples still going, and which are done."""
    texts, first_alphas = zip(*starts, strict=True)
    alpha = stacked(first_alphas, settings.length, fill=IMPOSSIBLE).to(reader.device).requires_grad_()
    optimizer = torch.optim.Adam([alpha], settings.learning_rate, (settings.beta1, settings.beta2))
    before = alpha.new_full((len(texts),), torch.inf)  # the last step's loss
    batch, going = SoftBatch(texts), torch.arange(len(texts), device=reader.device)
    for number in range(settings.max_steps):
        w = alpha[going].softmax(-1)  # eq. 5: (B, l, |V|)
        reading = loss_terms(reader, batch, w, settings)
        (alpha.grad,) = torch.autograd.grad(reading.terms["total"].sum(), alpha)  # the reader gets none
        optimizer.step()
        L = reading.terms["total"].detach()
        is_done = has_converged(L, before, settings) | (number + 1 == settings.max_steps)
        done = is_done.tolist()  # a step's only wait for the device
        yield number, reading.detached(), done
        if all(done):
            return
        before = L
        if any(done):
            going, before, batch = going[~is_done], L[~is_done], batch.without(done)


def has_converged(L: Tensor, before: Tensor, settings: PaperSettings) -> Tensor:
    if settings.threshold is None:
        return torch.zeros_like(L, dtype=torch.bool)
    return (settings.threshold > L) | ((L - before).abs() < settings.tolerance)


def nearest_embedding(w: Tensor, V: Tensor) -> Tensor:
    """Eq. 12: for each slot of `w`, (l, |V|), the candidate with the nearest embedding in `V`."""
    return torch.cdist(w @ V, V).argmin(-1)


def largest_weight(w: Tensor) -> Tensor:
    """Eq. 13, the paper's shortcut for eq. 12: each slot's heaviest candidate in `w`."""
    return w.argmax(-1)


def greedy_sample(w: Tensor, V: Tensor, settings: PaperSettings) -> Tensor:
    return nearest_embedding(w, V) if settings.sampling == "nearest" else largest_weight(w)


def entropy(w: Tensor) -> Tensor:
    """Not in the paper: the slots' mean entropy in `w`, (..., l, |V|). It is 0 once each is a real token."""
    return -(w * w.clamp(min=1e-30).log()).sum(-1).mean(-1)
