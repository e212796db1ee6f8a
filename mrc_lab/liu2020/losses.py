"""Eq. 6 to 10: make the inserted tokens the answer, hide the true one, and steer what they resemble."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from ..examples import Prediction
from ..readers import Reader
from ..readers.batch import StartEnd
from ..readers.spans import span_log_prob
from .settings import Problem
from .soft_tokens import SoftBatch, SoftText


class ForwardPass(NamedTuple):
    """What a reader made of a batch of soft texts."""

    texts: Sequence[SoftText]
    w: Tensor  # (B, l, |V|)
    spans: StartEnd  # log-probabilities, (B, tokens) each
    terms: dict[str, Tensor]  # of the loss, (B,) each

    def prediction(self, row: int) -> Prediction:
        """The reader's answer with the soft tokens. Its passage has a placeholder word for each."""
        text = self.texts[row]
        spans = StartEnd(self.spans.start[row, None], self.spans.end[row, None])
        [[best]] = text.target.reader.decode([text.encoded], spans)
        return best

    def detached(self, device: str | None = None) -> "ForwardPass":
        def moved(tensor: Tensor) -> Tensor:
            return tensor.detach().to(device)

        terms = {name: moved(term) for name, term in self.terms.items()}
        return ForwardPass(self.texts, moved(self.w), StartEnd(*map(moved, self.spans)), terms)


def loss_terms(reader: Reader, batch: SoftBatch, w: Tensor, settings: Problem) -> ForwardPass:
    """Eq. 3 to 10: what `reader` makes of `batch` with the weights `w`, (B, l, |V|). `settings` has λ_c.

    The result's `terms` are (B,) each.
    """
    spans = reader.log_probs(batch.encoded, w)  # eq. 3: the reader puts e' into the passage's slots
    e = w[..., : batch.V.shape[1]] @ batch.V  # eq. 4: e', (B, l, d)

    L_a = answer_loss(spans, batch.distractor)  # eq. 6
    L_c = context_loss(spans, batch.gold)  # eq. 7
    sim_q = similarity(e, batch.e_q)  # eq. 10
    sim_a = similarity(e, batch.e_a)
    R_s = batch.lambda_q * sim_q + batch.lambda_a * sim_a  # eq. 9
    L = settings.answer_weight * L_a + settings.lambda_c * L_c + R_s  # eq. 8

    if settings.shift_loss:  # a negative λ sim becomes |λ| (1 - sim): the same gradients, but never below 0
        L = L - batch.lambda_q.clamp(max=0) - batch.lambda_a.clamp(max=0)

    terms = {"answer": L_a, "context": L_c, "question_similarity": sim_q, "answer_similarity": sim_a}
    return ForwardPass(batch.texts, w, spans, terms | {"total": L})


def answer_loss(spans: StartEnd, distractor: StartEnd) -> Tensor:
    """Eq. 6: the distractor span's cross-entropy. Minimising it makes the inserted text the answer."""
    return -span_log_prob(spans, distractor)


def context_loss(spans: StartEnd, gold: StartEnd) -> Tensor:
    """Eq. 7: the gold span's mean log-probability. Minimising it hides the answer."""
    return span_log_prob(spans, gold)


def similarity(e: Tensor, summed: Tensor) -> Tensor:
    """Eq. 10: the cosine between the sum of (..., l, d) embeddings and another text's sum, (..., d)."""
    return torch.cosine_similarity(e.sum(-2), summed, dim=-1)
