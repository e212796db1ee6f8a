"""Eq. 3 to 5: slots for soft tokens in a passage, and a batch of them as the tensors that the losses need.

A soft token is a mixture of real tokens' embeddings. Unlike a word, it has a gradient.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from ..examples import Example
from ..language import WIDE_FOCUS, answer_sentence, focus
from ..readers import Reader
from ..readers.batch import Candidates, Encoded, StartEnd
from ..readers.spans import gold_masks, token_mask
from .settings import Lambda, Problem
from .vocabulary import Lexicon, LocalVocabulary

PLACEHOLDER = "the"  # one token to any English reader, and no word at all to SQuAD's F1


class Target(NamedTuple):
    """An example under attack, with its side of eq. 9: two sums of embeddings and their weights."""

    reader: Reader
    example: Example
    e_q: Tensor  # the question's
    e_a: Tensor  # the answer sentence's
    lambda_q: float
    lambda_a: float

    @classmethod
    def drawn(cls, problem: Problem, lexicon: Lexicon, example: Example, rng: random.Random) -> Self:
        def draw(values: Lambda) -> float:
            return rng.choice(values) if isinstance(values, tuple) else values

        start, end = answer_sentence(example)
        e_q = lexicon.summed_embeddings(example.question)
        e_a = lexicon.summed_embeddings(example.context[start:end])
        return cls(lexicon.reader, example, e_q, e_a, draw(problem.lambda_q), draw(problem.lambda_a))


@dataclass(frozen=True, eq=False)
class SoftText:
    """`slots` soft tokens, each a mixture of `vocabulary`, at character `position` of the passage."""

    target: Target
    vocabulary: LocalVocabulary
    position: int
    slots: int
    distractor: range | None  # the slots that should become the answer; None takes any of them
    radius: int = WIDE_FOCUS  # the characters that are read on each side of the slots and the answer

    @cached_property
    def encoded(self) -> Encoded:
        """Eq. 3: the passage with room for the slots."""
        placeholders = " ".join([PLACEHOLDER] * self.slots)
        example = self.target.example.insert(placeholders, self.position)
        return with_slots(self.target.reader, focus(example, self.radius), self.vocabulary)

    @cached_property
    def V(self) -> Tensor:
        return self.vocabulary.vectors.to(self.target.reader.device, non_blocking=True)

    def distractor_tokens(self) -> tuple[Sequence[int], Sequence[int]]:
        """The passage's tokens at which eq. 6 wants the answer to start, and to end."""
        slots = self.encoded.slots
        if self.distractor is None:
            return slots, slots
        return [slots[self.distractor[0]]], [slots[self.distractor[-1]]]


def middle(slots: int, width: int) -> range:
    """The paper's distractor span: `width` slots in the middle."""
    width = min(width, slots)
    return range((slots - width) // 2, (slots + width) // 2)


def with_slots(reader: Reader, example: Example, vocabulary: LocalVocabulary) -> Encoded:
    """`example` as `reader` encodes it, with a slot over `vocabulary` for each word of its inserted text."""
    assert example.insertion is not None
    encoded = reader.encode(example)
    slots = encoded.passage.covering(example.insertion.start, example.insertion.end)
    if len(slots) != len(example.insertion.text.split()):
        raise ValueError(f"Soft tokens need a reader to which each of {example.insertion.text!r} is a token.")
    return replace(encoded, slots=slots, candidates=Candidates(vocabulary.ids, vocabulary.spellings))


class SoftBatch:
    """All of some soft `texts` that stays the same from step to step, on the reader's device."""

    def __init__(self, texts: Sequence[SoftText]) -> None:
        targets = [text.target for text in texts]
        self.texts = texts
        self.encoded = targets[0].reader.lay_out([text.encoded for text in texts])
        self.V = pad_sequence([text.V for text in texts], batch_first=True)  # (B, |V|, d)

        self.e_q = torch.stack([target.e_q for target in targets]).to(self.V)  # (B, d)
        self.e_a = torch.stack([target.e_a for target in targets]).to(self.V)
        self.lambda_q = self.V.new_tensor([target.lambda_q for target in targets])  # (B,)
        self.lambda_a = self.V.new_tensor([target.lambda_a for target in targets])

        places = self.encoded.places  # (B, tokens)
        starts, ends = zip(*(text.distractor_tokens() for text in texts), strict=True)
        self.distractor = StartEnd(token_mask(starts, places), token_mask(ends, places))
        self.gold = gold_masks(self.encoded, places)

    def without(self, dropped: Sequence[bool]) -> "SoftBatch":
        return SoftBatch([text for text, is_gone in zip(self.texts, dropped, strict=True) if not is_gone])


def stacked(rows: Sequence[Tensor], slots: int, *, fill: float = 0.0) -> Tensor:
    """Each example's (own slots, own candidates) -> (B, `slots`, |V|)."""
    widest = max(row.shape[1] for row in rows)
    padded = [pad(row, (0, widest - row.shape[1], 0, slots - len(row)), value=fill) for row in rows]
    return torch.stack(padded)
