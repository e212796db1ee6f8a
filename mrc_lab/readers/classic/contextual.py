"""Frozen contextual embeddings. We could not get ELMo's weights, so any Hugging Face encoder serves."""

from collections.abc import Sequence
from contextlib import nullcontext
from itertools import accumulate, chain
from pathlib import Path
from typing import Self

import torch
from torch import Tensor, nn

from ..._runtime.hardware import fused_attention
from ..batch import Batch, padded
from ..pretrained import quiet_transformers
from .annotation import Word
from .features import candidate_words, passage_words, question_words

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


class FrozenEncoder(nn.Module):
    """Each word's first piece, as a learned mix of the encoder's layers, which is how ELMo is used."""

    def __init__(self, name: str, stored: Path | None = None) -> None:
        """With `stored`, only the shape and tokenizer are read from there: the reader loads the weights."""
        from transformers import AutoConfig, AutoModel, AutoTokenizer

        super().__init__()
        safely = {"trust_remote_code": False}
        try:
            with quiet_transformers():
                self.tokenizer = AutoTokenizer.from_pretrained(stored or name, **safely)
                self.model = (
                    AutoModel.from_config(AutoConfig.from_pretrained(stored, **safely), **safely)
                    if stored
                    else AutoModel.from_pretrained(name, **safely)
                )
        except (OSError, ValueError) as error:
            raise OSError(f"Could not load the encoder {name!r}: check its name and the network.") from error
        self.model.float().requires_grad_(False).eval()
        config = self.model.config
        probe = self.tokenizer("a")
        parts = probe.sequence_ids()
        self.opening = probe.input_ids[: parts.index(0)]  # special tokens
        self.closing = probe.input_ids[len(parts) - parts[::-1].index(0) :]
        self.width = config.hidden_size
        self.room = getattr(config, "max_position_embeddings", 512) - 4
        self.layer_weights = nn.Parameter(torch.zeros(config.num_hidden_layers + 1))
        self.known: dict[str, list[int]] = {}
        self.scale = nn.Parameter(torch.ones(()))

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.model.eval()
        return self

    def save_description(self, folder: Path) -> None:
        self.model.config.save_pretrained(folder)
        self.tokenizer.save_pretrained(folder)

    def pieces(self, words: Sequence[Word]) -> list[list[int]]:
        """Each word's piece ids: at least one."""
        if new := list({word.text for word in words} - self.known.keys()):
            found = self.tokenizer([f" {text}" for text in new], add_special_tokens=False, verbose=False)
            self.known.update(zip(new, found.input_ids, strict=True))
        return [self.known[word.text] or [self.tokenizer.unk_token_id or 0] for word in words]

    def forward(self, batch: Batch, soft: Tensor | None) -> tuple[Tensor, Tensor]:
        """The passage's and the question's words, each read on its own: (windows, tokens, width)."""
        return (
            self._read([passage_words(window) for window in batch.windows], batch, soft),
            self._read([question_words(window) for window in batch.windows], batch, None),
        )

    def _read(self, texts: list[list[Word]], batch: Batch, soft: Tensor | None) -> Tensor:
        embed = self.model.get_input_embeddings()
        rows, starts = [], []
        for words in texts:
            pieces = self.pieces(words)
            if sum(map(len, pieces)) > self.room:
                pieces = [word[: max(self.room // len(words), 1)] for word in pieces]
            rows.append([*self.opening, *chain(*pieces), *self.closing])
            starts.append(list(accumulate(map(len, pieces[:-1]), initial=len(self.opening))))
        ids, mask = padded(rows, batch.device)
        first = padded(starts, batch.device)[0][..., None]  # (windows, words, 1): each word's first piece
        inputs = embed(ids)
        if soft is not None:  # a slot is one piece, so a candidate of several enters as their mean
            offered = [self.pieces(candidate_words(window)) for window in batch.windows]
            piece_ids, is_piece = padded(list(chain(*offered)), batch.device)
            means = (embed(piece_ids) * is_piece[..., None]).sum(1) / is_piece.sum(1, keepdim=True)
            candidates = nn.utils.rnn.pad_sequence(means.split(list(map(len, offered))), batch_first=True)
            words_in = inputs.take_along_dim(first, 1)
            mixed = batch.fill_slots(words_in, candidates, soft)
            inputs = inputs.scatter_add(1, first.expand_as(mixed), mixed - words_in)
        with nullcontext() if inputs.requires_grad else fused_attention():
            output = self.model(inputs_embeds=inputs, attention_mask=mask.long(), output_hidden_states=True)
        layers = zip(self.scale * self.layer_weights.softmax(0), output.hidden_states, strict=True)
        return torch.stack([weight * layer for weight, layer in layers]).sum(0).take_along_dim(first, 1)
