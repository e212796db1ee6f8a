"""Span masks, their probability, and eq. 1: the best spans of a passage."""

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
    """The first and the last token of every gold answer."""
    spans = [[e.passage.covering(a.start, a.end) for a in e.example.answers] for e in encoded]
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


def best_spans(source: Encoded, start: Tensor, end: Tensor, *, k: int, longest: int) -> list[Prediction]:
    """Up to `k` spans of at most `longest` tokens with the highest P(start) P(end), best first."""
    offsets, example = source.passage.offsets, source.example
    blank = torch.tensor([low == high for low, high in offsets])  # byte-level tokenizers keep white space
    start, end = (side[: len(offsets)].detach().cpu().masked_fill(blank, IMPOSSIBLE) for side in (start, end))
    ends = torch.nn.functional.pad(end, (0, longest - 1), value=IMPOSSIBLE).unfold(0, longest, 1)
    scores = (start[:, None] + ends).flatten()  # (tokens * longest,)
    top = scores.topk(min(k, len(scores)))
    predictions = []
    for log_prob, index in zip(top.values, top.indices.tolist(), strict=True):
        if log_prob > IMPOSSIBLE / 2:
            first, extra = divmod(index, longest)
            low, high = offsets[first][0], offsets[first + extra][1]
            text = example.context[low:high]
            predictions.append(Prediction(example.id, text, low, high, float(log_prob.exp()), example))
    return predictions
