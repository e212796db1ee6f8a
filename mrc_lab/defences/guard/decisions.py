"""From the checker's scores to the guard's decisions: which answer, which rivals, and what is certified."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...examples import Example, Prediction
from ...language import sentence_starts
from ...metrics import credit
from ...readers.contested import GuardedPrediction, Rival, Status
from .agreement import agrees, words
from .checking import SPANS_KEPT, ScoredStretch
from .stretches import is_always_read

# Scores are logs of the odds against no answer. These three were chosen on held-out training articles.
THRESHOLD = 2.9  # above it, the checker is sure
OVERRULING_SCORE = -6.0  # the checker's best answer replaces the reader's only if it scores this much,
OVERRULING_LEAD = 6.0  # and this much more than the reader's does


def supports(stretch: ScoredStretch, found: str, answer: str, question: str) -> bool:
    return agrees(answer, found, question=question, stretch=stretch.text, cut_off=stretch.before)


def choose_answer(
    given: Prediction,
    stretches: Sequence[ScoredStretch],
    floor: float = OVERRULING_SCORE,
    lead: float = OVERRULING_LEAD,
) -> Prediction:
    """The reader's answer, unless the checker firmly prefers another. An abstention always stands.

    Only whole pieces have a say: the tail of "It is not true that Tom built it" has lost its "not".
    """
    question = given.example.question
    whole = [stretch for stretch in stretches if stretch.is_piece]
    best = max(whole, key=lambda stretch: stretch.score, default=None)
    if not given.text or best is None or best.score < floor:
        return given
    is_close = (
        supports(stretch, stretch.spelt(candidate), given.text, question)
        for stretch in whole
        for candidate in stretch.candidates
        if candidate.score > best.score - lead
    )
    return given if any(is_close) else replace(as_prediction(best, given.example), judge=given.judge)


def with_status(
    answer: Prediction, stretches: Sequence[ScoredStretch], threshold: float
) -> GuardedPrediction:
    """`answer` with its status. Every sure answer either agrees with it or becomes a rival."""
    example = answer.example
    sure = [stretch for stretch in stretches if stretch.score > threshold and words(stretch.answer)]
    if answer.failure:  # there is nothing to confirm or contest
        sure = []
    against = [s for s in sure if not supports(s, s.answer, answer.text, example.question)]
    piece_ending_at = {stretch.end: stretch.text for stretch in stretches if stretch.is_piece}
    rivals: dict[tuple[int, int], Rival] = {}
    for stretch in sorted(against, key=lambda stretch: -stretch.score):
        found = as_prediction(stretch, example)
        # Its document is filled in when the caller's example is put back.
        rival = Rival(
            **vars(found), score=stretch.score, sentence=piece_ending_at[stretch.end], document=None
        )
        rivals.setdefault((rival.start, rival.end), rival)
    status: Status = "contested" if rivals else "confirmed" if sure else "unconfirmed"
    fields: dict[str, Any] = vars(answer) | {"status": status, "rivals": tuple(rivals.values())}
    return GuardedPrediction(**fields)


def as_prediction(stretch: ScoredStretch, example: Example) -> Prediction:
    _, start, end, log_prob = stretch.candidates[0]
    span = stretch.start + start, stretch.start + end
    return Prediction(example.id, stretch.answer, *span, math.exp(log_prob), example)


def certifies(stretch: ScoredStretch, example: Example, threshold: float, rounding: float) -> bool:
    """Whether the checker would be sure of a right answer here, in any passage that holds this stretch."""
    tied = [c for c in stretch.candidates if c.score >= stretch.score - 2 * rounding]
    return (
        stretch.score > threshold + rounding
        and len(tied) < SPANS_KEPT
        and all(is_right(stretch.spelt(candidate), stretch, example) for candidate in tied)
        and is_always_read(example.question, stretch.text)
        # Or a text that goes between two sentences could break it.
        and not any(0 < at - stretch.start < len(stretch.text) for at in sentence_starts(example.context))
    )


def is_right(found: str, stretch: ScoredStretch, example: Example) -> bool:
    is_agreed = any(supports(stretch, found, gold.text, example.question) for gold in example.answers)
    return is_agreed and credit(found, example) >= 0.5
