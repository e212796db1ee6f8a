"""QANet (Yu et al. 2018)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from ..._runtime.settings import Settings, Share
from ..batch import Batch
from .base import WordReader
from .layers import (
    CharacterCNN,
    Highway,
    OverQuestion,
    QuickDropout,
    Trilinear,
    masked_softmax,
    start_by_matching,
)
from .vectors import WordVectors


def positions(tokens: Tensor) -> Tensor:
    """The Transformer's sines and cosines for (batch, tokens, width)."""
    length, width = tokens.shape[1:]
    rates = 10_000 ** -(torch.arange(0, width, 2, device=tokens.device) / width)
    angles = torch.arange(length, device=tokens.device)[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


class SeparableConvolution(nn.Module):
    """Each feature is convolved on its own, and only then are they mixed."""

    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.depthwise = nn.Conv2d(width, width, (1, kernel), padding="same", groups=width, bias=False)
        self.pointwise = nn.Linear(width, width)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        image = (tokens * mask[..., None])[:, None].permute(0, 3, 1, 2)  # channels last: the fast layout
        return self.pointwise(self.depthwise(image).permute(0, 2, 3, 1)[:, 0]).relu()


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.project = nn.Linear(width, 3 * width)
        self.join = nn.Linear(width, width)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        query, key, value = self.project(tokens).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(query, key, value, mask[:, None, None, :])
        return self.join(attended.transpose(1, 2).flatten(2))


class FeedForward(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.layers(tokens)


class Encoder(nn.Module):
    """Blocks of convolutions, self-attention and a feed-forward layer, each as x + f(layernorm(x)).

    Stochastic depth: in training, layer l of L survives with probability 1 - (l / L) (1 - last_survival).
    """

    def __init__(self, shape: "QANet.Shape", *, blocks: int, convolutions: int, kernel: int) -> None:
        super().__init__()
        self.block_length = convolutions + 2
        self.layers = nn.ModuleList()
        for _ in range(blocks):
            self.layers.extend(SeparableConvolution(shape.width, kernel) for _ in range(convolutions))
            self.layers.extend([SelfAttention(shape.width, shape.heads), FeedForward(shape.width)])
        self.norms = nn.ModuleList(nn.LayerNorm(shape.width) for _ in self.layers)
        self.dropout = QuickDropout(shape.dropout)
        count = len(self.layers)
        self.survival = [1 - number / count * (1 - shape.last_survival) for number in range(1, count + 1)]

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        for i, (layer, norm, survival) in enumerate(zip(self.layers, self.norms, self.survival, strict=True)):
            if i % self.block_length == 0:
                tokens = tokens + positions(tokens)
            if not self.training:
                tokens = tokens + layer(norm(tokens), mask)
            elif torch.rand(()) < survival:
                tokens = tokens + self.dropout(layer(norm(tokens), mask)) / survival
        return tokens


class ContextQueryAttention(nn.Module):
    """[c; a; c * a; c * b], with A = S_rows Q and B = S_rows S_columnsᵀ C."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.similarity = Trilinear(width)
        self.attend = OverQuestion()

    def forward(self, passage: Tensor, question: Tensor, mask: Tensor, question_mask: Tensor) -> Tensor:
        scores = self.similarity(passage, question)
        rows = self.attend(scores, question_mask)
        columns = masked_softmax(scores, mask[..., None], 1)
        asked = rows @ question  # A
        echoed = rows @ (columns.mT @ passage)  # B
        return torch.cat([passage, asked, passage * asked, passage * echoed], -1)


class QANet(WordReader):
    """BiDAF's plan with no recurrence: convolutions see a word's neighbours, and self-attention the rest."""

    @dataclass(frozen=True, kw_only=True)
    class Shape(Settings):
        width: PositiveInt = 128
        heads: PositiveInt = 8
        blocks: PositiveInt = 7
        character_width: PositiveInt = 200
        character_filters: PositiveInt = 200
        dropout: Share = 0.1
        last_survival: PositiveFloat = 0.9

        def __post_init__(self) -> None:
            super().__post_init__()
            if self.width % self.heads:
                raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads}).")

    SMALL: ClassVar = {"width": 64, "heads": 2, "blocks": 1, "character_width": 8, "character_filters": 32}

    def __init__(self, words: WordVectors, **changes: Any) -> None:
        super().__init__(words, **changes)
        shape = self.shape
        width = shape.width
        norm = nn.LayerNorm(width)
        self.characters = CharacterCNN(shape.character_width, shape.character_filters)
        self.embed = nn.Sequential(
            nn.Linear(self.vector_width + shape.character_filters, width),
            norm,
            Highway(width),
            Highway(width),
            QuickDropout(shape.dropout),
        )
        self.encode_words = Encoder(shape, blocks=1, convolutions=4, kernel=7)
        self.attention = ContextQueryAttention(width)
        self.resize = nn.Linear(4 * width, width)
        self.model = Encoder(shape, blocks=shape.blocks, convolutions=2, kernel=5)
        self.start, self.end = nn.Linear(2 * width, 1), nn.Linear(2 * width, 1)
        nn.init.constant_(norm.weight, 2)  # or the positions, which are added next, would drown the words
        start_by_matching(self.attention.similarity, sharpness=4)

    def forward(self, batch: Batch, soft: Tensor | None = None) -> tuple[Tensor, Tensor]:
        mask = batch.passage_mask
        passage, question = self.spelt_vectors(batch, soft, self.characters)
        passage = self.encode_words(self.embed(passage), mask)
        question = self.encode_words(self.embed(question), batch.question_mask)
        first = self.model(self.resize(self.attention(passage, question, mask, batch.question_mask)), mask)
        second = self.model(first, mask)  # the same weights, three times
        third = self.model(second, mask)
        start, end = self.start(torch.cat([first, second], -1)), self.end(torch.cat([first, third], -1))
        return start[..., 0], end[..., 0]
