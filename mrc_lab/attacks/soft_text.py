"""Slots for soft tokens in a passage, and a batch of them as the tensors that the losses need."""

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
    answer: str | None = None  # the only wrong answer that wins, if one was chosen

    @classmethod
    def drawn(
        cls,
        lexicon: Lexicon,
        example: Example,
        lambda_q: float | Sequence[float],
        lambda_a: float | Sequence[float],
        rng: random.Random,
    ) -> Self:
        bags = lexicon.bag(example.question), lexicon.bag(example.context[slice(*answer_sentence(example))])
        q, a = (rng.choice(given) if isinstance(given, Sequence) else given for given in (lambda_q, lambda_a))
        return cls(lexicon.reader, example, *bags, q, a)


@dataclass(frozen=True, eq=False)
class SoftText:
    """`slots` soft tokens, each a mixture of `vocabulary`, at character `position` of the passage."""

    target: Target
    vocabulary: LocalVocabulary
    position: int
    slots: int
    width: int | None  # of the distractor span in the middle; None rewards any span of the slots
    cropped: bool = False  # whether the reader sees the answer sentence alone, which is cheap
    aim: range | None = None  # the slots of a chosen answer, which is then the distractor span

    @cached_property
    def encoded(self) -> Encoded:
        holder = self.target.example.insert(" ".join([PLACEHOLDER] * self.slots), self.position)
        return with_slots(
            self.target.reader, focus(holder, 0 if self.cropped else WIDE_FOCUS), self.vocabulary
        )

    @cached_property
    def V(self) -> Tensor:
        return self.vocabulary.vectors.to(self.target.reader.device, non_blocking=True)

    @property
    def middle(self) -> range:
        """The slots of the distractor span."""
        width = min(self.width or self.slots, self.slots)
        return range((self.slots - width) // 2, (self.slots + width) // 2)

    def distractor(self) -> tuple[Sequence[int], Sequence[int]]:
        """The passage's tokens at which eq. 6 wants the answer to start, and to end."""
        slots = self.aim or self.middle
        span = self.encoded.slots[slots.start : slots.stop]
        return (span, span) if self.width is None and not self.aim else (span[:1], span[-1:])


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
        self.texts, targets = texts, [text.target for text in texts]
        self.encoded = targets[0].reader.lay_out([text.encoded for text in texts])
        self.V = pad_sequence([text.V for text in texts], batch_first=True)  # (B, |V|, d)
        self.e_q = torch.stack([target.e_q for target in targets]).to(self.V)  # (B, d)
        self.e_a = torch.stack([target.e_a for target in targets]).to(self.V)
        self.lambda_q, self.lambda_a = self.V.new_tensor([(t.lambda_q, t.lambda_a) for t in targets]).T
        sides = zip(*(text.distractor() for text in texts), strict=True)
        self.distractor = StartEnd(*(token_mask(side, self.encoded.places) for side in sides))  # (B, tokens)
        self.gold = gold_masks(self.encoded, self.encoded.places)

    def without(self, dropped: Sequence[bool]) -> "SoftBatch":
        return SoftBatch([text for text, is_gone in zip(self.texts, dropped, strict=True) if not is_gone])


def stacked(rows: Sequence[Tensor], slots: int, *, fill: float = 0.0) -> Tensor:
    """Each example's (own slots, own candidates) -> (B, `slots`, |V|)."""
    widest = max(row.shape[1] for row in rows)
    return torch.stack(
        [pad(row, (0, widest - row.shape[1], 0, slots - len(row)), value=fill) for row in rows]
    )


class Reading(NamedTuple):
    """One pass of the reader over a batch of soft texts."""

    texts: Sequence[SoftText]
    w: Tensor
    spans: StartEnd
    terms: dict[str, Tensor]

    def detached(self, device: str | None = None) -> "Reading":
        w, start, end, *terms = (
            tensor.detach().to(device) for tensor in (self.w, *self.spans, *self.terms.values())
        )
        return Reading(self.texts, w, StartEnd(start, end), dict(zip(self.terms, terms, strict=True)))
