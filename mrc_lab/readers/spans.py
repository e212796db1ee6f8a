"""Span masks, their probability, and eq. 1: the best spans of a passage."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor

from ..examples import Prediction
from .batch import IMPOSSIBLE, Encoded, StartEnd


def token_mask(positions: Sequence[Iterable[int]], like: Tensor) -> Tensor:
    """(examples, tokens): True at each example's positions."""
    mask = np.zeros(like.shape, bool)
    for row, marked in zip(mask, positions, strict=True):
        row[list(marked)] = True
    return torch.from_numpy(mask).to(like.device)


def gold_masks(encoded: Sequence[Encoded], like: Tensor) -> StartEnd:
    """The first and the last token of every gold answer; or the last column, which is for no answer."""
    spans = [
        [e.passage.covering(a.start, a.end) for a in e.example.answers] or [range(-1, 0)] for e in encoded
    ]
    return StartEnd(
        token_mask([[span[0] for span in golds] for golds in spans], like),
        token_mask([[span[-1] for span in golds] for golds in spans], like),
    )


def log_mass(log_probs: Tensor, mask: Tensor) -> Tensor:
    """The log of the total probability under a mask: (examples, tokens) -> (examples,)."""
    return log_probs.masked_fill(~mask, IMPOSSIBLE).logsumexp(-1)


def span_log_prob(spans: StartEnd, masks: StartEnd) -> Tensor:
    """The mean of a span's start and end log-probabilities: (examples,)."""
    return (log_mass(spans.start, masks.start) + log_mass(spans.end, masks.end)) / 2


def gold_loss(spans: StartEnd, encoded: Sequence[Encoded]) -> Tensor:
    return -span_log_prob(spans, gold_masks(encoded, spans.start))


def likeliest_spans(
    source: Encoded, start: Tensor, end: Tensor, *, k: int, longest: int
) -> list[tuple[float, int, int]]:
    """Up to `k` spans of at most `longest` tokens, best first: log P(start) P(end), and their characters."""
    offsets = source.passage.offsets
    blank = torch.tensor([low == high for low, high in offsets])  # byte-level tokenizers keep white space
    start, end = (side[: len(offsets)].detach().cpu().masked_fill(blank, IMPOSSIBLE) for side in (start, end))
    ends = torch.nn.functional.pad(end, (0, longest - 1), value=IMPOSSIBLE).unfold(0, longest, 1)
    scores = (start[:, None] + ends).flatten()  # (tokens * longest,)
    top = scores.topk(min(k, len(scores)))
    found = []
    for log_prob, index in zip(top.values.tolist(), top.indices.tolist(), strict=True):
        if log_prob > IMPOSSIBLE / 2:
            first, extra = divmod(index, longest)
            found.append((log_prob, offsets[first][0], offsets[first + extra][1]))
    return found


def best_spans(
    source: Encoded, start: Tensor, end: Tensor, *, k: int, longest: int, abstains: bool = False
) -> list[Prediction]:
    """The `k` likeliest. If the reader `abstains`, no answer competes with them, as in SQuAD 2.0."""
    example = source.example
    found = [(float(start[-1] + end[-1]), 0, 0)] if abstains else []
    found += likeliest_spans(source, start, end, k=k, longest=longest)
    return [
        Prediction(example.id, example.context[low:high], low, high, math.exp(log_prob), example)
        for log_prob, low, high in sorted(found, key=lambda span: -span[0])[:k]
    ]
