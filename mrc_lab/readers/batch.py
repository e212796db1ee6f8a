"""From examples to tensors: tokens, sliding windows, and the way back from windows to whole passages."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..examples import Example
from ..highlight import Span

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


def group_by_length(lengths: Sequence[int], budget: int) -> Iterator[list[int]]:
    """Indices in groups of like length, each of at most `budget` tokens once padded, or else of one item."""
    group: list[int] = []
    for index in sorted(range(len(lengths)), key=lambda i: -lengths[i]):
        longest = lengths[group[0]] if group else 0
        if longest * (len(group) + 1) > budget or lengths[index] < 0.8 * longest:
            yield group
            group = []
        group.append(index)
    if group:
        yield group


class Batch:
    """`windows` of passages on `device`, padded on the right. Readers take `question` and `passage`.

    Their masks are `question_mask` and `passage_mask`.
    `windows[i].source` has the text and offsets, for readers that need spellings or annotations.
    """

    def __init__(self, windows: Sequence[Window], device: torch.device) -> None:
        self.windows, self.device = windows, device
        questions = [w.source.question.ids for w in windows]
        passages = [w.ids for w in windows]
        self.question, self.question_mask = padded(questions, device)  # (windows, question tokens)
        self.passage, self.passage_mask = padded(passages, device)  # (windows, passage tokens)
        self.owner = torch.tensor([w.owner for w in windows], device=device)  # each window's example

    @property
    def candidates(self) -> Tensor:
        """(windows, candidates): the ids that each window's slots mix."""
        lists = [w.source.candidates.ids if w.source.candidates else [] for w in self.windows]
        return padded(lists, self.device)[0]

    def fill_slots(self, values: Tensor, candidate_values: Tensor, soft: Tensor) -> Tensor:
        """Eq. 3 and 4: put the weighted mean of the candidates' values at each slot.

        `values`: (windows, passage tokens, d); `candidate_values`: (windows, candidates, d);
        `soft`: (examples, slots, candidates). Call it for each channel: words, characters, features.
        """
        weights = soft[self.owner, :, : candidate_values.shape[1]].to(candidate_values.dtype)
        mixed = weights @ candidate_values  # (windows, slots, d)
        first = torch.tensor([[w.source.slots.start - w.tokens.start] for w in self.windows])
        slot = torch.arange(values.shape[1]) - first  # (windows, passage tokens)
        is_slot = (slot >= 0) & (slot < torch.tensor([[len(w.source.slots)] for w in self.windows]))
        index = slot.clamp(0, mixed.shape[1] - 1).to(self.device)[..., None].expand_as(values)
        return torch.where(is_slot.to(self.device)[..., None], mixed.gather(1, index), values)


def padded(rows: Sequence[Sequence[int]], device: torch.device, fill: int = 0) -> tuple[Tensor, Tensor]:
    """The rows padded with `fill`, and a mask that is True where they are real."""
    ids = pad_sequence(
        [torch.tensor(row, dtype=torch.long) for row in rows], batch_first=True, padding_value=fill
    )
    mask = torch.arange(ids.shape[1]) < torch.tensor([[len(row)] for row in rows])
    return ids.to(device), mask.to(device)


def join_windows(windows: Sequence[Window], logits: Sequence[Tensor]) -> Tensor:
    """Each window's logits -> (examples, tokens) log-probabilities, normalised over the whole passage."""
    examples, longest = windows[-1].owner + 1, max(len(w.source.passage.ids) for w in windows)
    places = torch.cat([torch.arange(w.owned.start, w.owned.stop) + w.owner * longest for w in windows])
    owned = torch.cat(
        [
            row[w.owned.start - w.tokens.start : w.owned.stop - w.tokens.start]
            for w, row in zip(windows, logits, strict=True)
        ]
    )
    owned = owned.to(torch.promote_types(owned.dtype, torch.float32))
    joined = owned.new_full((examples * longest,), IMPOSSIBLE).index_copy(0, places.to(owned.device), owned)
    return joined.view(examples, longest).log_softmax(-1)
