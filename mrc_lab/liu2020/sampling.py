"""Eq. 12 and 13: greedy sampling, which turns each soft token into one real token."""

import torch
from torch import Tensor

from .settings import Sampling
from .vocabulary import LocalVocabulary


def nearest_embedding(w: Tensor, V: Tensor) -> Tensor:
    """Eq. 12: for each slot of `w`, (l, |V|), the candidate with the nearest embedding in `V`."""
    return torch.cdist(w @ V, V).argmin(-1)


def largest_weight(w: Tensor) -> Tensor:
    """Eq. 13, the paper's shortcut for eq. 12: each slot's heaviest candidate in `w`."""
    return w.argmax(-1)


def greedy_sample(w: Tensor, vocabulary: LocalVocabulary, sampling: Sampling) -> str:
    choices = nearest_embedding(w, vocabulary.vectors) if sampling == "nearest" else largest_weight(w)
    return vocabulary.text(choices.tolist())
