"""DrQA's reader (Chen et al. 2017), with the additions of Yerukola and Kamath."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from ..._runtime.settings import Settings, Share
from ..batch import Batch
from . import features
from .annotation import ENTITIES, TAGS
from .base import WordReader
from .layers import AlignedQuestion, QuickDropout, StackedBiLSTM, Summary
from .vectors import WordVectors

MATCHES = ("match_cased", "match_uncased", "match_lemma")
FLAGS = (*MATCHES, "antonym", "synonym", "new_entity")

# The rows of Yerukola and Kamath's ablation, in their order.
ABLATION: dict[str, dict[str, Any]] = {
    "drqa": {},
    "drqa-no-tf": {"term_frequency": False},
    "drqa-no-match": dict.fromkeys(MATCHES, False),
    "drqa-antonym": {"antonym": True},
    "drqa-synonym": {"synonym": True},
    "drqa-ner": {"new_entity": True},
    "drqa-synonym-ner": {"synonym": True, "new_entity": True},
    "drqa-tanh": {"attention": "tanh"},
}


class DrQA(WordReader):
    """Give each passage word its features, read it with LSTMs, and compare that with the whole question."""

    @dataclass(frozen=True, kw_only=True)
    class Shape(Settings):
        hidden: PositiveInt = 128
        layers: PositiveInt = 3
        dropout: Share = 0.4
        match_cased: bool = True  # the word is in the question as it stands,
        match_uncased: bool = True  # in lower case,
        match_lemma: bool = True  # or as a lemma
        term_frequency: bool = True
        tags: bool = True
        entities: bool = True
        aligned_question: bool = True
        antonym: bool = False  # of a question word, in WordNet
        synonym: bool = False
        new_entity: bool = False  # part of a named entity, and not in the question
        attention: Literal["relu", "tanh"] = "relu"  # in the aligned question embedding

    SMALL: ClassVar = {"hidden": 64, "layers": 2, "dropout": 0.2}
    learning_rate = 4e-3  # the peak of a linear schedule whose mean is the published 2e-3

    def __init__(self, words: WordVectors, **changes: Any) -> None:
        super().__init__(words, **changes)
        shape = self.shape
        width = self.vector_width
        self.flags = [name for name in FLAGS if getattr(shape, name)]
        optional = {
            "term_frequency": 1,
            "aligned_question": width,
            "tags": len(TAGS) + 1,
            "entities": len(ENTITIES) + 1,
        }
        inputs = (
            width + len(self.flags) + sum(size for name, size in optional.items() if getattr(shape, name))
        )
        outputs = 2 * shape.hidden * shape.layers
        self.dropout = QuickDropout(shape.dropout)
        if shape.aligned_question:
            self.align = AlignedQuestion(width, nn.Tanh() if shape.attention == "tanh" else nn.ReLU())
        self.read_passage = StackedBiLSTM(inputs, shape.hidden, shape.layers, self.dropout)
        self.read_question = StackedBiLSTM(width, shape.hidden, shape.layers, self.dropout)
        self.summarise = Summary(outputs)
        self.bilinear = nn.Linear(outputs, 2 * outputs)  # W_start and W_end

    def optimizer(self, learning_rate: float) -> torch.optim.Optimizer:
        return torch.optim.Adamax(self.parameters(), lr=learning_rate)

    def token_features(self, batch: Batch, soft: Tensor | None) -> list[Tensor]:
        """The hand-made features that are switched on: (windows, passage tokens, some) each."""
        channels = [features.flags(batch, soft, self.flags)]
        if self.shape.term_frequency:
            channels.append(features.term_frequency(batch, soft))
        if self.shape.tags:
            channels.append(features.labels(batch, soft, "tag", len(TAGS)))
        if self.shape.entities:
            channels.append(features.labels(batch, soft, "entity", len(ENTITIES)))
        return channels

    def forward(self, batch: Batch, soft: Tensor | None = None) -> tuple[Tensor, Tensor]:
        passage, question = self.word_vectors(batch, soft)
        inputs = [passage, *self.token_features(batch, soft)]
        if self.shape.aligned_question:
            inputs.append(self.align(passage, question, batch.question_mask))
        passage = torch.cat(self.read_passage(torch.cat(inputs, -1), batch.passage_mask), -1)
        question = torch.cat(self.read_question(question, batch.question_mask), -1)
        asked = self.summarise(self.dropout(question), batch.question_mask)  # (windows, outputs)
        start, end = (self.bilinear(asked).unflatten(-1, (2, -1)) @ self.dropout(passage).mT).unbind(1)
        return start, end
