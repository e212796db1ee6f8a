"""Self-distillation: the reader learns to read an attacked passage as it used to read the clean one."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from ..readers import Reader
from ..readers.batch import Encoded
from ..readers.spans import gold_loss
from .adversarial_training import AdversarialTraining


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

        columns = max(len(source.passage.ids) for source in encoded) + self.reader.abstains
        moved = found.new_zeros(2, len(encoded), columns)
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


class SelfDistillation(AdversarialTraining):
    def trainable(self, reader: Reader) -> Reader:
        assert self.recipe.distill is not None
        self.teacher = Teacher(copy.deepcopy(reader), self.recipe.distill)
        return reader

    def loss(self, reader: Reader, encoded: Sequence[Encoded]) -> Tensor:
        return self.teacher.loss(reader, encoded)
