"""Layers that several readers share. Masks are (batch, tokens), and True where a token is real."""

import torch
from torch import Tensor, nn


def masked_softmax(scores: Tensor, mask: Tensor, dim: int = -1) -> Tensor:
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(dim)


class OverQuestion(nn.Module):
    """Attention weights from (batch, passage, question) scores. A module, so that a hook can watch them."""

    def forward(self, scores: Tensor, question_mask: Tensor) -> Tensor:
        return masked_softmax(scores, question_mask[:, None, :])


class QuickDropout(nn.Dropout):
    """Dropout with four choices from each random number. A CPU makes those slowly, on one thread."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and 0 < self.p < 1):
            return super().forward(values)
        draws = values.new_empty(values.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None)
        uniform = draws.view(torch.int16)[: values.numel()].view(values.shape)
        kept = uniform >= int(self.p * 2**16) - 2**15
        return values * kept.to(values.dtype).div_(1 - self.p)


class VariationalDropout(nn.Dropout1d):
    """Drop the same features at every token of a text."""

    def forward(self, tokens: Tensor) -> Tensor:
        return super().forward(tokens.mT).mT


class BiRNN(nn.Module):
    """One bidirectional layer: (batch, tokens, inputs) -> (batch, tokens, 2 * hidden).

    The backward half reads each text reversed within its own length, so padding never reaches a real
    token. Packed sequences would do the same, at several times the cost on a CPU.
    """

    def __init__(self, inputs: int, hidden: int, cell: type[nn.LSTM | nn.GRU] = nn.LSTM) -> None:
        super().__init__()
        self.rightward, self.leftward = (cell(inputs, hidden, batch_first=True) for _ in range(2))

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        for half in (self.rightward, self.leftward):
            # cuDNN differentiates only in training mode. They have no dropout, so nothing else changes.
            half.train(torch.is_grad_enabled())
            half.flatten_parameters()
        index = torch.arange(mask.numel(), device=mask.device).view_as(mask)
        mirrored = torch.where(mask, 2 * index[:, :1] + mask.sum(1, keepdim=True) - 1 - index, index)

        def reverse(values: Tensor) -> Tensor:
            return values.flatten(0, 1).index_select(0, mirrored.flatten()).view(values.shape)

        # Never in half precision: cuDNN would take float16 whichever was asked for, and a CPU is slower.
        with torch.autocast(tokens.device.type, enabled=False):
            tokens = tokens.to(next(self.parameters()).dtype)
            return torch.cat([self.rightward(tokens)[0], reverse(self.leftward(reverse(tokens))[0])], -1)


class StackedBiLSTM(nn.Module):
    """Every layer's output, lowest first, with `dropout` on every layer's input."""

    def __init__(self, inputs: int, hidden: int, layers: int, dropout: nn.Module) -> None:
        super().__init__()
        self.layers = nn.ModuleList(BiRNN(2 * hidden if i else inputs, hidden) for i in range(layers))
        self.dropout = dropout

    def forward(self, tokens: Tensor, mask: Tensor) -> list[Tensor]:
        outputs = []
        for layer in self.layers:
            tokens = layer(self.dropout(tokens), mask)
            outputs.append(tokens)
        return outputs


class CharacterCNN(nn.Module):
    """A vector for each word from its first 16 bytes: a convolution of width 5, and the maximum over it."""

    def __init__(self, character_width: int, filters: int) -> None:
        super().__init__()
        self.embed = nn.Embedding(256, character_width, padding_idx=0)
        self.filters = nn.Linear(5 * character_width, filters)

    def forward(self, letters: Tensor, which: Tensor) -> Tensor:
        """(distinct words, 16) bytes, and `which` of those each word is -> (texts, words, filters)."""
        vectors = self.filters(self.embed(letters).unfold(1, 5, 1).flatten(2)).amax(1).relu()
        return nn.functional.embedding(which, vectors)


class Highway(nn.Module):
    """y = t * relu(W x) + (1 - t) * x, with the gate t = sigmoid(G x)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.transform, self.gate = nn.Linear(width, width), nn.Linear(width, width)
        nn.init.constant_(self.gate.bias, -2)  # at first it lets a word through nearly as it is

    def forward(self, x: Tensor) -> Tensor:
        gate = self.gate(x).sigmoid()
        return gate * self.transform(x).relu() + (1 - gate) * x


class Trilinear(nn.Module):
    """S[i, j] = w · [a_i; b_j; a_i * b_j], for vectors of this `width`, with no concatenation built."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3, width) / width**0.5)
        self.weight.data[2].abs_()  # like words attend to each other from the first step

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        for_a, for_b, for_both = self.weight
        return (a @ for_a)[:, :, None] + (b @ for_b)[:, None, :] + (a * for_both) @ b.mT


def start_by_matching(similarity: Trilinear, sharpness: float) -> None:
    """Start as a plain dot product. Otherwise most of an epoch goes by before the question is noticed."""
    nn.init.zeros_(similarity.weight)
    nn.init.constant_(similarity.weight[2], sharpness / similarity.weight.shape[1])


class AttentionFlow(nn.Module):
    """BiDAF's attention in both directions: (batch, passage, width) -> (batch, passage, 4 * width)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.similarity = Trilinear(width)
        self.attend = OverQuestion()

    def forward(self, passage: Tensor, question: Tensor, mask: Tensor, question_mask: Tensor) -> Tensor:
        scores = self.similarity(passage, question)
        asked = self.attend(scores, question_mask) @ question  # what each word finds in the question
        best = scores.masked_fill(~question_mask[:, None, :], -torch.inf).amax(-1)
        salient = masked_softmax(best, mask)[:, None, :] @ passage  # one vector: the words that match most
        return torch.cat([passage, asked, passage * asked, passage * salient], -1)


class AlignedQuestion(nn.Module):
    """For each passage word, the question's vectors weighted by softmax(f(p) · f(q))."""

    def __init__(self, width: int, activation: nn.Module) -> None:
        super().__init__()
        self.project = nn.Sequential(nn.Linear(width, width), activation)
        self.attend = OverQuestion()

    def forward(self, passage: Tensor, question: Tensor, question_mask: Tensor) -> Tensor:
        return self.attend(self.project(passage) @ self.project(question).mT, question_mask) @ question


class Summary(nn.Module):
    """A text as one vector: its tokens weighted by softmax(w · token)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.score = nn.Linear(width, 1, bias=False)

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return (masked_softmax(self.score(tokens), mask[..., None], 1) * tokens).sum(1)
