"""What is left of a passage once a defence has dropped parts of it, and the way back to the whole."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from ..examples import Prediction
from ..highlight import Span
from ..readers.contested import GuardedPrediction

AnyPrediction = TypeVar("AnyPrediction", bound=Prediction)


class Part(NamedTuple):
    """Characters `start` to `end` of an excerpt, which stand `shift` further on in the passage."""

    start: int
    end: int
    shift: int


class Excerpt:
    """The `text` of the `kept` spans of `passage`. It is empty if they hold only white space."""

    def __init__(self, passage: str, kept: Sequence[Span]) -> None:
        self.passage = passage
        self.text = ""
        self.parts: list[Part] = []
        last_end = 0
        for start, end in merged(passage, kept):
            if self.text:
                self.text += separator(passage[last_end:start], after=self.text)
            offset = len(self.text)
            self.text += passage[start:end]
            self.parts.append(Part(offset, len(self.text), shift=start - offset))
            last_end = end

    def in_passage(self, prediction: AnyPrediction) -> AnyPrediction:
        """A prediction from `text`, with its span counted in the passage, and any rivals' too."""
        moved = self._moved(prediction)
        if isinstance(moved, GuardedPrediction):
            return replace(moved, rivals=tuple(map(self._moved, moved.rivals)))
        return moved

    def _moved(self, prediction: AnyPrediction) -> AnyPrediction:
        """A span that runs across dropped text is no span of the passage, so it keeps its longest part."""
        if prediction.start == prediction.end:
            return prediction
        overlaps = [
            Part(max(part.start, prediction.start), min(part.end, prediction.end), part.shift)
            for part in self.parts
        ]
        start, end, shift = max(overlaps, key=lambda part: part.end - part.start)
        if (start, end) == (prediction.start, prediction.end):
            return replace(prediction, start=start + shift, end=end + shift)
        if prediction.is_written:  # its text is its own, and is just not in the passage
            return replace(prediction, start=0, end=0)
        text = self.text[start:end].strip()
        start = self.text.index(text, start) + shift
        return replace(prediction, text=text, start=start, end=start + len(text))


def merged(passage: str, spans: Sequence[Span]) -> list[Span]:
    """In order, without blank ones, and joined wherever only white space lies between two."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if not 0 <= start <= end <= len(passage):
            raise ValueError(f"{(start, end)} is no span of a passage with {len(passage)} characters.")
        if not passage[start:end].strip():
            continue
        if joined and not passage[joined[-1][1] : start].strip():
            first, last = joined.pop()
            joined.append((first, max(last, end)))
        else:
            joined.append((start, end))
    return joined


def separator(dropped: str, *, after: str) -> str:
    """What stands in for `dropped` text. Paragraphs and lines stay apart, since some readers go by them."""
    return next((gap for gap in ("\n\n", "\n") if gap in dropped), "" if after[-1].isspace() else " ")
