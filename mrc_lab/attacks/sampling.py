"""Greedy sampling: from (slots, candidates) weights to one candidate for each slot."""

import torch
from torch import Tensor


def nearest_embedding(weights: Tensor, vectors: Tensor) -> Tensor:
    """Eq. 12: the candidate whose embedding is closest to the slot's."""
    return torch.cdist(weights @ vectors, vectors).argmin(-1)


def largest_weight(weights: Tensor) -> Tensor:
    """Eq. 13: the paper's shortcut for eq. 12."""
    return weights.argmax(-1)
