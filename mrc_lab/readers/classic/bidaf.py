"""BiDAF (Seo et al. 2017)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ..._runtime.settings import Settings, Share
from ..batch import Batch
from .base import WordReader
from .layers import (
    AttentionFlow,
    BiRNN,
    CharacterCNN,
    Highway,
    QuickDropout,
    StackedBiLSTM,
    start_by_matching,
)
from .vectors import WordVectors


class BiDAF(WordReader):
    """Attend in both directions at every word, and let LSTMs read the result: nothing is summed up early."""

    @dataclass(frozen=True, kw_only=True)
    class Shape(Settings):
        hidden: PositiveInt = 100
        character_width: PositiveInt = 8
        character_filters: PositiveInt = 100
        dropout: Share = 0.2

    SMALL: ClassVar = {"hidden": 64, "character_filters": 32, "dropout": 0.1}

    def __init__(self, words: WordVectors, **changes: Any) -> None:
        super().__init__(words, **changes)
        hidden = self.shape.hidden
        filters = self.shape.character_filters
        self.dropout = QuickDropout(self.shape.dropout)
        self.characters = CharacterCNN(self.shape.character_width, filters)
        # The paper joins 100-d vectors to 100 filters. A projection gives that width from any vectors.
        self.embed = nn.Sequential(
            nn.Linear(self.vector_width + filters, 2 * hidden), Highway(2 * hidden), Highway(2 * hidden)
        )
        self.context = BiRNN(2 * hidden, hidden)
        self.flow = AttentionFlow(2 * hidden)
        self.model = StackedBiLSTM(8 * hidden, hidden, 3, self.dropout)  # two modelling layers, one for ends
        self.start, self.end = nn.Linear(10 * hidden, 1), nn.Linear(10 * hidden, 1)
        # PyTorch's own start shrinks the words at each layer, until attention cannot tell them apart.
        for name, weight in (*self.embed.named_parameters(), *self.context.named_parameters()):
            if name == "0.weight" or "weight_ih" in name:
                nn.init.kaiming_normal_(weight)
        start_by_matching(self.flow.similarity, sharpness=600)

    def forward(self, batch: Batch, soft: Tensor | None = None) -> tuple[Tensor, Tensor]:
        passage, question = self.spelt_vectors(batch, soft, self.characters)
        passage = self.context(self.dropout(self.embed(passage)), batch.passage_mask)
        question = self.context(self.dropout(self.embed(question)), batch.question_mask)
        aware = self.flow(passage, question, batch.passage_mask, batch.question_mask)  # G
        _, modelled, modelled_again = self.model(aware, batch.passage_mask)  # M, M2
        return (
            self.start(self.dropout(torch.cat([aware, modelled], -1)))[..., 0],
            self.end(self.dropout(torch.cat([aware, modelled_again], -1)))[..., 0],
        )
