"""What the checker makes of each stretch of a passage, read alone."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from ..examples import Example
from ..highlight import Span
from ..readers import Reader
from ..readers.batch import Encoded, StartEnd
from ..readers.spans import likeliest_spans
from .stretches import pieces, tails

SPANS_KEPT = 8  # of each stretch
REMEMBERED = 20_000  # stretches: an attack has the same passage read again and again


class Candidate(NamedTuple):
    """Characters `start` to `end` of a stretch. `score` is the log of its odds against no answer."""

    score: float
    start: int
    end: int
    log_prob: float


class Reading(NamedTuple):
    """A stretch, its place in the passage, and its likeliest answers, best first."""

    text: str
    start: int
    is_piece: bool  # otherwise it starts in the middle of one
    candidates: Sequence[Candidate]
    before: str  # the last of what a tail has lost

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


class Readings:
    """Has the `checker` read stretches, and remembers the latest. It sees no text around a stretch."""

    def __init__(self, checker: Reader) -> None:
        self.checker = checker
        self.known: dict[tuple[str, str, str], list[Candidate]] = {}

    def of(self, examples: Sequence[Example]) -> list[list[Reading]]:
        known, precision = self.known, self.checker.precision
        if len(known) > REMEMBERED:
            known = self.known = {}
        wanted = [
            {(span, is_piece): e.context[slice(*span)] for span, is_piece in stretches_of(e).items()}
            for e in examples
        ]
        new = {
            (e.question, text, precision): Example(e.id, e.question, text)
            for e, own in zip(examples, wanted, strict=True)
            for text in own.values()
            if (e.question, text, precision) not in known
        }
        known.update(zip(new, self.checker.read_each(list(new.values()), self._candidates), strict=True))
        return [
            [
                Reading(
                    text, start, is_piece, candidates, e.context[max(start - 100, 0) : start] * (not is_piece)
                )
                for ((start, _), is_piece), text in own.items()
                if (candidates := known[e.question, text, precision])
            ]
            for e, own in zip(examples, wanted, strict=True)
        ]

    def _candidates(self, encoded: Sequence[Encoded], spans: StartEnd) -> list[list[Candidate]]:
        found = []
        for source, start, end in zip(encoded, *torch.stack(spans).cpu(), strict=True):
            no_answer = float(start[-1] + end[-1])
            best = likeliest_spans(source, start, end, k=SPANS_KEPT, longest=self.checker.max_answer_tokens)
            found.append([Candidate(log_p - no_answer, low, high, log_p) for log_p, low, high in best])
        return found
