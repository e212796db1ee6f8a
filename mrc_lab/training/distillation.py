"""Our two losses. With either, a reader learns to read as it did before, and past the inserted text."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..readers import Reader, VetoedReader
from ..readers.batch import IMPOSSIBLE, Encoded
from ..readers.spans import gold_loss, log_mass, token_mask

__all__ = ["veto_loss"]

TEMPERATURE = 3.0  # so that unlikely tokens count too, and a text is pushed far down
REFUSAL_WEIGHT = 2.0


def veto_loss(reader: VetoedReader, encoded: Sequence[Encoded]) -> Tensor:
    """For each of `encoded`: keep the untouched `reader`'s beliefs on the passage, and none on the text."""
    with reader.evaluating():  # dropout would move beliefs that are meant to stay
        readings = reader.both_readings(encoded) / TEMPERATURE  # (2 readers, 2 ends, examples, tokens)
    untouched, retrained = readings[0].detach(), readings[1]
    texts = [[t for span in e.example.inserted_spans for t in e.passage.covering(*span)] for e in encoded]
    inserted = token_mask(texts, untouched[0])
    old, new = (side.masked_fill(inserted, IMPOSSIBLE).log_softmax(-1) for side in (untouched, retrained))
    drift = (old.exp() * (old - new)).sum(-1)  # the KL divergence
    refusal = -log_mass(retrained.log_softmax(-1), ~inserted)
    return (TEMPERATURE**2 * drift + REFUSAL_WEIGHT * TEMPERATURE * refusal).mean(0)


@dataclass(frozen=True)
class Teacher:
    """`share` of the loss is the cross-entropy to this reader's beliefs, and the rest the gold span's."""

    reader: Reader
    share: float

    def beliefs(self, encoded: Sequence[Encoded]) -> Tensor:
        """(2, examples, tokens): P(start) and P(end) in each clean passage, moved to the attacked one."""
        cleaned = [source.example.without_insertions() for source in encoded]
        self.reader.prepare([example for example, _ in cleaned])
        clean = [self.reader.encode(example) for example, _ in cleaned]
        with self.reader.evaluating(), torch.no_grad():
            found = torch.stack(self.reader.log_probs(clean)).exp()
        moved = found.new_zeros(
            2, len(encoded), max(len(e.passage.ids) for e in encoded) + self.reader.abstains
        )
        for i, (source, own, (_, moved_to)) in enumerate(zip(encoded, clean, cleaned, strict=True)):
            starts = [moved_to[start] for start, _ in own.passage.offsets]
            places = torch.tensor([source.passage.covering(start, start + 1)[0] for start in starts])
            moved[:, i].index_add_(1, places.to(found.device), found[:, i, : len(places)])
        if self.reader.abstains:
            moved[..., -1] = found[..., -1]
        return moved

    def loss(self, student: Reader, encoded: Sequence[Encoded]) -> Tensor:
        spans = student.log_probs(encoded)
        imitation = -(self.beliefs(encoded) * torch.stack(spans)).sum(-1).mean(0)
        return self.share * imitation + (1 - self.share) * gold_loss(spans, encoded)
