"""The terms of Liu et al.'s loss (eq. 6 to 10), and our entropy penalty. One value for each example."""

import torch
from torch import Tensor

from ..readers.batch import StartEnd
from ..readers.spans import span_log_prob


def answer_loss(spans: StartEnd, distractor: StartEnd) -> Tensor:
    """Eq. 6: the distractor span's cross-entropy. Minimising it makes the inserted text the answer."""
    return -span_log_prob(spans, distractor)


def context_loss(spans: StartEnd, gold: StartEnd) -> Tensor:
    """Eq. 7: the gold span's mean log-probability. Minimising it hides the answer."""
    return span_log_prob(spans, gold)


def similarity(soft_tokens: Tensor, bag: Tensor) -> Tensor:
    """Eq. 10: the cosine between the sum of (..., slots, d) embeddings and another text's sum, (..., d)."""
    return torch.cosine_similarity(soft_tokens.sum(-2), bag, dim=-1)


def entropy(weights: Tensor) -> Tensor:
    """The mean entropy of (..., slots, candidates) weights: 0 when every slot is one real token."""
    return -(weights * weights.clamp(min=1e-30).log()).sum(-1).mean(-1)
