"""FusionNet (Huang et al. 2018), without its CoVe vectors."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ..._runtime.settings import Settings, Share
from ..batch import Batch
from . import features
from .annotation import ENTITIES, TAGS
from .base import WordReader
from .layers import (
    AlignedQuestion,
    BiRNN,
    OverQuestion,
    StackedBiLSTM,
    Summary,
    VariationalDropout,
    masked_softmax,
)
from .vectors import WordVectors

TAG_WIDTH, ENTITY_WIDTH = 12, 8


class FullyAware(nn.Module):
    """S[i, j] = relu(U x_i)ᵀ D relu(U y_j), where x and y are whole histories of words and D is diagonal."""

    def __init__(self, history: int, width: int) -> None:
        super().__init__()
        self.project = nn.Linear(history, width, bias=False)
        self.diagonal = nn.Parameter(torch.ones(width))

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        left = self.project(x).relu()
        return (left * self.diagonal) @ (left if y is x else self.project(y).relu()).mT


class FusionNet(WordReader):
    """Attend by a word's whole history, from its vector upwards, and fetch each level of the question."""

    @dataclass(frozen=True, kw_only=True)
    class Shape(Settings):
        hidden: PositiveInt = 125
        attention_width: PositiveInt = 250
        dropout: Share = 0.4

    SMALL: ClassVar = {"hidden": 48, "attention_width": 64, "dropout": 0.2}
    learning_rate = 4e-3  # as for DrQA

    def __init__(self, words: WordVectors, **changes: Any) -> None:
        super().__init__(words, **changes)
        width = self.vector_width
        hidden = self.shape.hidden
        level = 2 * hidden
        self.dropout = VariationalDropout(self.shape.dropout)
        self.tags = nn.Linear(len(TAGS) + 1, TAG_WIDTH)
        self.entities = nn.Linear(len(ENTITIES) + 1, ENTITY_WIDTH)
        self.align = AlignedQuestion(width, nn.ReLU())
        self.read_passage = StackedBiLSTM(2 * width + TAG_WIDTH + ENTITY_WIDTH + 2, hidden, 2, self.dropout)
        self.read_question = StackedBiLSTM(width, hidden, 2, self.dropout)
        self.understand_question = BiRNN(2 * level, hidden)
        self.fuse = nn.ModuleList(FullyAware(width + 2 * level, self.shape.attention_width) for _ in range(3))
        self.attend = OverQuestion()
        self.read_fused = BiRNN(5 * level, hidden)
        self.boost = FullyAware(width + 6 * level, self.shape.attention_width)
        self.understand_passage = BiRNN(2 * level, hidden)
        self.summarise = Summary(level)
        self.update = nn.GRUCell(level, level)
        self.start, self.end = nn.Linear(level, level), nn.Linear(level, level)

    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adamax(self.parameters(), lr=learning_rate)

    def forward(self, batch: Batch, soft: Tensor | None = None) -> tuple[Tensor, Tensor]:
        mask, question_mask = batch.passage_mask, batch.question_mask

        def joined(*parts: Tensor) -> Tensor:
            return self.dropout(torch.cat(parts, -1))

        passage, question = self.word_vectors(batch, soft)
        token_features = [
            self.align(passage, question, question_mask),
            self.tags(features.labels(batch, soft, "tag", len(TAGS)).to(passage)),
            self.entities(features.labels(batch, soft, "entity", len(ENTITIES)).to(passage)),
            features.flags(batch, soft, ["match_uncased"]),
            features.term_frequency(batch, soft),
        ]
        levels = self.read_passage(torch.cat([passage, *token_features], -1), mask)  # low and high
        question_levels = self.read_question(question, question_mask)
        understood = self.understand_question(joined(*question_levels), question_mask)

        histories = joined(passage, *levels), joined(question, *question_levels)
        for scores, level in zip(self.fuse, [*question_levels, understood], strict=True):
            levels.append(self.attend(scores(*histories), question_mask) @ level)
        fused = self.read_fused(joined(*levels), mask)

        history = joined(passage, *levels, fused)
        boosted = masked_softmax(self.boost(history, history), mask[:, None, :]) @ fused
        passage = self.dropout(self.understand_passage(joined(fused, boosted), mask))

        asked = self.summarise(understood, question_mask)  # (windows, level)
        start = (passage @ self.start(asked)[..., None])[..., 0]
        found = (masked_softmax(start, mask)[..., None] * passage).sum(1)
        return start, (passage @ self.end(self.update(found, asked))[..., None])[..., 0]
