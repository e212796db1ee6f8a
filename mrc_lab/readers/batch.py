"""From examples to tensors: tokens, sliding windows, and the way back from windows to whole passages."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..examples import Example
from ..highlight import Span
from .blinding import blinded

IMPOSSIBLE = -1e9  # finite, so that masked entries give no NaN gradients


class Tokens(NamedTuple):
    """A text's rows in the embedding table (`ids`), and the characters that each token covers (`offsets`)."""

    ids: list[int]
    offsets: list[Span]

    def covering(self, start: int, end: int) -> range:
        """The tokens that overlap these characters; the nearest one if the tokenizer dropped them all."""
        first = min(bisect_right(self.offsets, start, key=lambda span: span[1]), len(self.ids) - 1)
        return range(first, max(bisect_left(self.offsets, end, key=lambda span: span[0]), first + 1))


class Candidates(NamedTuple):
    """The tokens that an example's soft slots mix. A spelling starts with a space if it starts a word."""

    ids: list[int]
    spellings: list[str]


class StartEnd(NamedTuple):
    """A tensor for where spans start and one for where they end: logits, log-probabilities or masks."""

    start: Tensor
    end: Tensor


@dataclass(frozen=True)
class Encoded:
    """A tokenised example. `slots` are the passage tokens that soft tokens replace."""

    example: Example
    question: Tokens
    passage: Tokens
    slots: range = range(0)
    candidates: Candidates | None = None

    def __len__(self) -> int:
        return len(self.question.ids) + len(self.passage.ids)

    def blinded(self) -> "Encoded":
        return replace(self, example=blinded(self.example))


@dataclass(frozen=True)
class Window:
    """A stretch of passage read in one pass. It speaks for `owned`: the tokens it sees in most context."""

    source: Encoded
    owner: int
    tokens: range
    owned: range

    @property
    def ids(self) -> list[int]:
        return self.source.passage.ids[self.tokens.start : self.tokens.stop]

    def __len__(self) -> int:
        return len(self.source.question.ids) + len(self.tokens)


def cut_windows(source: Encoded, owner: int, part: range, *, size: int, overlap: int) -> list[Window]:
    """Windows of at most `size` tokens, the question included, whose `owned` tokens tile `part`."""
    room = size - len(source.question.ids)
    overlap = min(overlap, room // 2)
    starts = range(part.start, max(part.stop - overlap, part.start + 1), room - overlap)
    seams = [part.start, *(start + overlap // 2 for start in starts[1:]), part.stop]
    return [
        Window(source, owner, range(start, min(start + room, part.stop)), range(*seam))
        for start, seam in zip(starts, pairwise(seams), strict=True)
    ]


def group_by_length(lengths: Sequence[int], budget: int, fewest: int = 0) -> Iterator[list[int]]:
    """Indices in groups of like length, each of at most `budget` tokens once padded, or else of one item.

    A group with under `fewest` tokens takes shorter items too.
    """
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        longest = lengths[group[0]] if group else 0
        is_unlike = lengths[index] < 0.8 * longest and longest * len(group) >= fewest
        if longest * (len(group) + 1) > budget or is_unlike:
            yield group
            group = []
        group.append(index)
    if group:
        yield group


class Batch:
    """`windows` of passages on `device`, padded on the right. Readers take `question` and `passage`.

    Their masks are `question_mask` and `passage_mask`.
    `windows[i].source` has the text and offsets, for readers that need spellings or annotations, and never
    a gold answer or an insertion. If it `abstains`, a reader's logits have one more column, for no answer.
    """

    def __init__(self, windows: Sequence[Window], device: torch.device, abstains: bool = False) -> None:
        self.windows = [replace(window, source=window.source.blinded()) for window in windows]
        self.device = device
        self.abstains = abstains
        questions = [w.source.question.ids for w in windows]
        passages = [w.ids for w in windows]
        self.question, self.question_mask = padded(questions, device)  # (windows, question tokens)
        self.passage, self.passage_mask = padded(passages, device)  # (windows, passage tokens)
        self.kept: dict[Any, Any] = {}  # what a reader has worked out, for an attack's next step

    @cached_property
    def candidates(self) -> Tensor:
        """(windows, candidates): the ids that each window's slots mix."""
        lists = [w.source.candidates.ids if w.source.candidates else [] for w in self.windows]
        return padded(lists, self.device)[0]

    @cached_property
    def _places(self) -> Tensor:
        """(4, windows, 1): each window's example, its first slot, its number of slots, and its length."""
        rows = [
            (w.owner, w.source.slots.start - w.tokens.start, len(w.source.slots), len(w.tokens))
            for w in self.windows
        ]
        return torch.tensor(rows, device=self.device).T[..., None]

    def slot_weights(self, soft: Tensor) -> tuple[Tensor, Tensor]:
        """Which tokens are no slots, (windows, tokens); and `soft` summed over each window's slots."""
        owner, first, count, length = self._places
        token = torch.arange(self.passage.shape[1], device=self.device)
        slot = torch.arange(soft.shape[1], device=self.device)
        is_seen = (slot < count) & (first + slot >= 0) & (first + slot < length)  # (windows, slots)
        weights = soft.index_select(0, owner[:, 0])[..., : self.candidates.shape[1]]
        return (token < first) | (token >= first + count), (weights * is_seen[..., None]).sum(1)

    def fill_slots(
        self, values: Tensor, candidate_values: Tensor, soft: Tensor, start: Tensor | int = 0
    ) -> Tensor:
        """Eq. 3 and 4: put the weighted mean of the candidates' values at each slot.

        `values`: (windows, tokens, d), with the passage from token `start`; `candidate_values`: (windows,
        candidates, d); `soft`: (examples, slots, candidates). Call it for each channel: words, characters,
        features.
        """
        owner, first, count, length = self._places
        weights = soft.index_select(0, owner[:, 0])[..., : candidate_values.shape[1]]
        mixed = weights.to(candidate_values.dtype) @ candidate_values  # (windows, slots, d)
        token = torch.arange(values.shape[1], device=self.device) - start
        slot = token - first  # (windows, tokens)
        is_slot = (slot >= 0) & (slot < count) & (token >= 0) & (token < length)
        index = slot.clamp(0, mixed.shape[1] - 1)[..., None].expand_as(values)
        return torch.where(is_slot[..., None], mixed.gather(1, index), values)


def padded(rows: Sequence[Sequence[int]], device: torch.device, fill: int = 0) -> tuple[Tensor, Tensor]:
    """The rows padded with `fill`, and a mask that is True where they are real."""
    lengths = np.array([len(row) for row in rows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.full(mask.shape, fill, np.int64)
    ids[mask] = np.fromiter(chain.from_iterable(rows), np.int64)
    return torch.from_numpy(ids).to(device), torch.from_numpy(mask).to(device)


class Layout(list[Encoded]):
    """Examples, with the `batches` that hold all their windows. An attack reads one layout at every step."""

    def __init__(self, encoded: Sequence[Encoded], batches: Sequence[Batch]) -> None:
        super().__init__(encoded)
        self.batches = batches
        self.abstains = batches[0].abstains
        # Where each token's logit will be, once all are in one row, and each window's for no answer.
        places = np.full((len(self), max(len(e.passage.ids) for e in self) + self.abstains), -1, np.int64)
        nulls: list[list[int]] = [[] for _ in self]
        first = 0  # of the next window's logits, in that row
        for batch in batches:
            for window in batch.windows:
                owned = window.owned
                shift = first - window.tokens.start
                places[window.owner, owned.start : owned.stop] = np.arange(owned.start, owned.stop) + shift
                first += batch.passage.shape[1] + self.abstains
                nulls[window.owner].append(first - 1)
        self.places = torch.from_numpy(places).to(batches[0].device)
        self.nulls = padded(nulls, batches[0].device) if self.abstains else None

    def join(self, starts: Sequence[Tensor], ends: Sequence[Tensor]) -> Tensor:
        """Each batch's logits -> (2, examples, tokens) log-probabilities, normalised over each passage."""
        widths = [batch.passage.shape[1] + self.abstains for batch in self.batches]
        sides = [torch.stack(pair)[..., :width] for *pair, width in zip(starts, ends, widths, strict=True)]
        row = torch.cat([side.flatten(1) for side in sides], 1)
        row = row.to(torch.promote_types(row.dtype, torch.float32))
        places = self.places
        if self.nulls:  # the last column is "no answer", from the window that believes in it least
            nulls, is_window = self.nulls
            least = row.sum(0)[nulls].masked_fill(~is_window, torch.inf).argmin(1, keepdim=True)
            places = torch.cat([places[:, :-1], nulls.gather(1, least)], 1)
        joined = row.index_select(1, places.clamp(min=0).flatten()).view(2, *places.shape)
        return joined.masked_fill(places < 0, IMPOSSIBLE).log_softmax(-1)
