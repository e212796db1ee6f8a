"""The guard: a checker reads each sentence alone, so a true answer can be contradicted but never hidden.

docs/guard.md states the promise and proves it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any, NoReturn, Self

import torch
from tqdm import tqdm

from .._runtime import storage
from ..examples import Example, Prediction, as_list, labelled
from ..language import sentence_starts
from ..metrics import credit
from ..readers import CHECKER, EmbeddingTable, Reader, Tokens, load_reader
from ..readers.base import CONFIG_FILE, saved_reader
from ..readers.retriever import Retrieved
from .agreement import agrees, words
from .checking import SPANS_KEPT, Reading, Readings
from .predictions import GuardedPrediction, Rival, Status
from .stretches import is_always_read

# Scores are logs of the odds against no answer. These three were chosen on held-out training articles.
THRESHOLD = 3.4  # above it, the checker is sure
OVERRULING_SCORE = -6.0  # the checker's best answer replaces the reader's only if it scores this much,
OVERRULING_LEAD = 6.0  # and this much more than the reader's does
ROUNDING = {"float32": 0.01, "bfloat16": 0.5, "float16": 0.5}  # how far another batch may move a score
AT_ONCE = 32  # questions
WRAPPED, CHECKING = "reader-inside", "checker"  # in a saved guard's folder


def supports(reading: Reading, found: str, answer: str, question: str) -> bool:
    return agrees(answer, found, question=question, stretch=reading.text, cut_off=reading.before)


def chosen(
    given: Prediction,
    readings: Sequence[Reading],
    floor: float = OVERRULING_SCORE,
    lead: float = OVERRULING_LEAD,
) -> Prediction:
    """The reader's answer, unless the checker firmly prefers another. An abstention always stands.

    Only whole pieces have a say: the tail of "It is not true that Tom built it" has lost its "not".
    """
    whole, question = [reading for reading in readings if reading.is_piece], given.example.question
    best = max(whole, key=lambda reading: reading.score, default=None)
    if not given.text or best is None or best.score < floor:
        return given
    is_close = (
        supports(reading, reading.spelt(candidate), given.text, question)
        for reading in whole
        for candidate in reading.candidates
        if candidate.score > best.score - lead
    )
    return given if any(is_close) else replace(as_prediction(best, given.example), judge=given.judge)


def judged(answer: Prediction, readings: Sequence[Reading], threshold: float) -> GuardedPrediction:
    """`answer` with its status. Every sure answer either agrees with it or becomes a rival."""
    example = answer.example
    sure = [r for r in readings if r.score > threshold and words(r.answer) and not answer.failure]
    against = [r for r in sure if not supports(r, r.answer, answer.text, example.question)]
    rivals: dict[tuple[int, int], Rival] = {}
    pieces = {reading.start + len(reading.text): reading.text for reading in readings if reading.is_piece}
    for reading in sorted(against, key=lambda reading: -reading.score):
        found, sentence = as_prediction(reading, example), pieces[reading.start + len(reading.text)]
        rival = Rival(**vars(found), score=reading.score, sentence=sentence, document=document_of(found))
        rivals.setdefault((rival.start, rival.end), rival)
    status: Status = "contested" if rivals else "confirmed" if sure else "unconfirmed"
    plain = answer.id, answer.text, answer.start, answer.end, answer.probability, example
    return GuardedPrediction(
        *plain, status, tuple(rivals.values()), failure=answer.failure, judge=answer.judge
    )


def as_prediction(reading: Reading, example: Example) -> Prediction:
    _, start, end, log_prob = reading.candidates[0]
    span = reading.start + start, reading.start + end
    return Prediction(example.id, reading.answer, *span, math.exp(log_prob), example)


def document_of(found: Prediction) -> int | None:
    example = found.example
    if not isinstance(example, Retrieved) or example.insertion:  # which would have moved the documents
        return None
    return next(i for i, (_, end) in zip(example.documents, example.spans, strict=True) if found.start < end)


def certifies(reading: Reading, example: Example, threshold: float, rounding: float) -> bool:
    """Whether the checker would be sure of a right answer here, in any passage that holds this stretch."""
    tied = [c for c in reading.candidates if c.score >= reading.score - 2 * rounding]
    return (
        reading.score > threshold + rounding
        and len(tied) < SPANS_KEPT
        and all(is_right(reading.spelt(candidate), reading, example) for candidate in tied)
        and is_always_read(example.question, reading.text)
        # Or a text that goes between two sentences could break it.
        and not any(0 < at - reading.start < len(reading.text) for at in sentence_starts(example.context))
    )


def is_right(found: str, reading: Reading, example: Example) -> bool:
    is_agreed = any(supports(reading, found, gold.text, example.question) for gold in example.answers)
    return is_agreed and credit(found, example) >= 0.5


def readers_own(name: str) -> Any:
    return property(
        lambda guarded: getattr(guarded.reader, name),
        lambda guarded, value: setattr(guarded.reader, name, value),
    )


class GuardedReader(Reader):
    """What `guard` gives: `reader`, with a `checker` that is sure of what scores above `threshold`."""

    writes, abstains, judge = map(readers_own, ("writes", "abstains", "judge"))

    def __init__(self, reader: Reader, checker: Reader, threshold: float) -> None:
        if checker.writes or isinstance(checker, GuardedReader) or not checker.abstains:
            raise ValueError("A checker is an extractive reader that abstains, such as one for SQuAD 2.0.")
        if math.isnan(threshold):
            raise ValueError("The threshold is not a number.")
        super().__init__()
        self.reader, self.checker, self.threshold = reader, checker, float(threshold)
        self.readings = Readings(checker)
        self.works_on_mps = reader.works_on_mps and checker.works_on_mps
        self.origin, self.training = f"{reader.origin}, guarded", False

    def top_spans(
        self, examples: Sequence[Example], *, k: int = 5, progress: bool = False
    ) -> list[list[Prediction]]:
        return [[answer] for answer in self.check(self.reader.predict(examples, progress=progress), progress)]

    def check(self, answers: Sequence[Prediction], progress: bool = False) -> list[GuardedPrediction]:
        pairs = zip(answers, self._read([answer.example for answer in answers], progress), strict=True)
        return [judged(chosen(answer, readings), readings, self.threshold) for answer, readings in pairs]

    def certified(self, examples: Sequence[Example], *, progress: bool = False) -> list[bool]:
        """For each of the labelled `examples`, whether no inserted text can hide its answer in silence.

        If so, the checker's right answer agrees with the prediction or is among its rivals, whatever is put
        between the sentences. `progress` shows a bar.
        """
        examples, rounding = labelled(examples, "a certificate", unanswerable=True), self.rounding
        return [
            any(certifies(reading, example, self.threshold, rounding) for reading in readings)
            for example, readings in zip(examples, self._read(examples, progress), strict=True)
        ]

    def calibrate(
        self, examples: Sequence[Example], *, flagged: float = 0.1, progress: bool = False
    ) -> float:
        """Set the lowest threshold that flags at most the share `flagged` of these clean `examples`.

        They need no gold answers. It gives that threshold. `progress` shows a bar.
        """
        if not (examples := as_list(examples)) or not 0 <= flagged < 1:
            raise ValueError("Calibrating needs clean questions, and a share to flag from 0 to under 1.")
        answers, strongest = self.reader.predict(examples, progress=progress), []
        for answer, readings in zip(answers, self._read(examples, progress), strict=True):
            rivals = judged(chosen(answer, readings), readings, -math.inf).rivals
            strongest.append(max([OVERRULING_SCORE, *(rival.score for rival in rivals[:1])]))
        self.threshold = sorted(strongest, reverse=True)[int(flagged * len(examples))] + self.rounding
        return self.threshold

    def gradient_source(self, example: Example) -> Reader:
        """The part that decides the answer: the checker where it is sure, and otherwise the reader."""
        is_sure = any(reading.score > self.threshold for reading in self.readings.of([example])[0])
        return self.checker if is_sure or self.writes else self.reader.gradient_source(example)

    def one_job(self) -> AbstractContextManager:  # type: ignore[override]
        return self.reader.one_job()

    def _read(self, examples: Sequence[Example], progress: bool) -> Iterator[list[Reading]]:
        with tqdm(total=len(examples), desc="checking", unit="question", disable=not progress) as bar:
            for first in range(0, len(examples), AT_ONCE):
                yield from self.readings.of(part := examples[first : first + AT_ONCE])
                bar.update(len(part))

    @property
    def rounding(self) -> float:
        return ROUNDING[self.checker.precision]

    @property
    def device(self) -> torch.device:
        return self.checker.device

    @property
    def precision(self) -> str:
        return self.reader.precision

    @precision.setter
    def precision(self, name: str) -> None:
        self.reader.precision = name  # the checker keeps its own, since certificates depend on it

    def tokenize(self, text: str) -> Tokens:
        return self.checker.tokenize(text)

    def embedding_table(self) -> EmbeddingTable:
        return self.checker.embedding_table()

    def forward(self, *_: object) -> NoReturn:
        raise ValueError(
            "A guard is not trained, and has no logits. Use its `.reader`, and guard the result."
        )

    def fingerprint(self) -> str:
        return storage.fingerprint([self.reader.fingerprint(), self.checker.fingerprint(), self.threshold])

    def _config(self) -> dict[str, Any]:
        return super()._config() | {"settings": {"threshold": self.threshold}}

    def save_weights(self, folder: Path) -> None:
        self.checker.save(folder / CHECKING)
        if self.reader.can_be_saved:
            self.reader.save(folder / WRAPPED)

    @classmethod
    def restore(cls, folder: Path, settings: dict[str, Any]) -> Self:
        if not (folder / WRAPPED).exists():
            raise ValueError(
                f"The guard in {folder} wrapped a function or an endpoint, which is never stored. Pass it in "
                f"again: lab.guard(reader, like={str(folder)!r})."
            )
        checker = load_reader(folder / CHECKING, device="cpu", precision="float32")
        return cls(saved_reader(folder / WRAPPED), checker, settings["threshold"])


def guard(
    reader: Reader | storage.PathLike | Callable[..., Any],
    *,
    checker: Reader | storage.PathLike | None = None,
    threshold: float | None = None,
    like: storage.PathLike | None = None,
) -> GuardedReader:
    """`reader`, or what `load_reader` makes of it, with a `.status` and `.rivals` for every prediction.

    `checker` is an extractive reader that abstains; by default ours. It is sure of an answer that scores
    above `threshold`. `like` names a saved guard's folder, from which both are then taken.
    """
    if like is not None:
        saved = storage.read_record(Path(like, CONFIG_FILE), "reader")
        if saved.get("architecture") != GuardedReader.__name__:
            raise ValueError(f"{like} holds no guard.")
        checker = Path(like, CHECKING) if checker is None else checker
        threshold = saved["settings"]["threshold"] if threshold is None else threshold
    reader = reader if isinstance(reader, Reader) else load_reader(reader)
    if not isinstance(checker, Reader):
        device = None if reader.writes else reader.device
        checker = load_reader(checker or CHECKER, device=device, precision="float32")
    return GuardedReader(reader, checker, THRESHOLD if threshold is None else threshold)
