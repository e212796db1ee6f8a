"""What the checker makes of each stretch of a passage, read alone."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch

from ...examples import Example
from ...highlight import Span
from ...readers import Reader
from ...readers.batch import Encoded, StartEnd
from ...readers.spans import likeliest_spans
from .stretches import pieces, tails

SPANS_KEPT = 8  # of each stretch
CUT_OFF_KEPT = 100  # characters before a tail
REMEMBERED = 20_000  # stretches: an attack has the same passage read again and again


class Candidate(NamedTuple):
    """Characters `start` to `end` of a stretch. `score` is the log of its odds against no answer."""

    score: float
    start: int
    end: int
    log_prob: float


class ScoredStretch(NamedTuple):
    """A stretch, its place in the passage, and its likeliest answers, best first."""

    text: str
    start: int
    is_piece: bool  # otherwise it starts in the middle of one
    candidates: Sequence[Candidate]
    before: str  # the last of what a tail has lost

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def score(self) -> float:
        return self.candidates[0].score

    @property
    def answer(self) -> str:
        return self.spelt(self.candidates[0])

    def spelt(self, candidate: Candidate) -> str:
        return self.text[candidate.start : candidate.end]


def stretches_of(example: Example) -> dict[Span, bool]:
    """Those that are read, each with whether it is a whole piece."""
    whole = pieces(example.context)
    parts = (tail for piece in whole for tail in tails(example.question, example.context, piece))
    return dict.fromkeys(parts, False) | dict.fromkeys(whole, True)


class StretchScorer:
    """Has the `checker` read stretches, and remembers the latest. It sees no text around a stretch."""

    def __init__(self, checker: Reader) -> None:
        self.checker = checker
        self.known: dict[tuple[str, str, str], list[Candidate]] = {}  # by question, stretch and precision

    def score(self, examples: Sequence[Example]) -> list[list[ScoredStretch]]:
        if len(self.known) > REMEMBERED:
            self.known = {}
        known = self.known  # another thread may start a new one meanwhile
        precision = self.checker.precision
        stretches = [stretches_of(example) for example in examples]

        unread = {}
        for example, spans in zip(examples, stretches, strict=True):
            for start, end in spans:
                text = example.context[start:end]
                key = example.question, text, precision
                if key not in known:
                    unread[key] = Example(example.question_id, example.question, text)
        known.update(
            zip(unread, self.checker.read_each(list(unread.values()), self._candidates), strict=True)
        )

        def scored(example: Example, spans: dict[Span, bool]) -> Iterator[ScoredStretch]:
            for (start, end), is_piece in spans.items():
                text = example.context[start:end]
                before = "" if is_piece else example.context[max(start - CUT_OFF_KEPT, 0) : start]
                if candidates := known[example.question, text, precision]:
                    yield ScoredStretch(text, start, is_piece, candidates, before)

        return [list(scored(example, spans)) for example, spans in zip(examples, stretches, strict=True)]

    def _candidates(self, encoded: Sequence[Encoded], spans: StartEnd) -> list[list[Candidate]]:
        found = []
        for source, start, end in zip(encoded, *torch.stack(spans).cpu(), strict=True):
            no_answer = float(start[-1] + end[-1])
            best = likeliest_spans(source, start, end, k=SPANS_KEPT, longest=self.checker.max_answer_tokens)
            found.append([Candidate(log_p - no_answer, low, high, log_p) for log_p, low, high in best])
        return found
