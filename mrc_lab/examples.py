"""A question about a passage, the edit that inserts text into it, and a reader's answer to it."""

import hashlib
import random
import re
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

from .highlight import Span, passage_html

ADDSENT_SUFFIX = re.compile(r"-high-conf-turk\d+$")


@dataclass(frozen=True)
class Answer:
    """A gold answer: its text, and the character of the passage at which it starts."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True)
class Insertion:
    """What `attack` put into the example `source_id`. `start` counts in the edited passage."""

    source_id: str
    attack: str
    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclass(frozen=True)
class Example:
    """A question, its passage and its gold answers, if they are known."""

    id: str
    question: str
    context: str
    answers: Sequence[Answer] = ()
    _: KW_ONLY
    title: str = ""
    insertion: Insertion | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", str(self.id))
        object.__setattr__(self, "answers", tuple(self.answers))
        if not all(isinstance(answer, Answer) for answer in self.answers):
            raise TypeError("Each gold answer is an Answer(text, start).")
        if not self.question.strip() or not self.context.strip():
            raise ValueError(f"Example {self.id!r} has a blank question or passage.")
        spans: list[Answer | Insertion] = [*self.answers, *([self.insertion] if self.insertion else [])]
        for span in spans:
            if not span.text.strip() or span.start < 0 or self.context[span.start : span.end] != span.text:
                raise ValueError(f"Example {self.id!r} has no {span.text!r} at character {span.start}.")

    @property
    def question_id(self) -> str:
        """The id that a clean example shares with all its attacked versions."""
        return ADDSENT_SUFFIX.sub("", self.insertion.source_id if self.insertion else self.id)

    @property
    def is_attacked(self) -> bool:
        return self.insertion is not None or self.id != self.question_id

    @property
    def inserted_spans(self) -> list[Span]:
        return [(self.insertion.start, self.insertion.end)] if self.insertion else []

    def can_insert_at(self, position: int) -> bool:
        inside_answer = any(answer.start < position < answer.end for answer in self.answers)
        return 0 <= position <= len(self.context) and not inside_answer

    def insert(self, text: str, position: int | None = None, *, attack: str = "manual") -> "Example":
        """A new example with `text` at character `position` (by default the end) and the gold spans moved."""
        text = text.strip()
        position = len(self.context) if position is None else position
        if not text:
            raise ValueError("The text to insert is blank.")
        if not self.can_insert_at(position):
            raise ValueError(
                f"Position {position} is inside a gold answer of {self.id!r}, or outside its passage."
            )
        before, after = self.context[:position], self.context[position:]
        left = " " if before and not before[-1].isspace() else ""
        right = " " if after and not after[0].isspace() else ""
        added = left + text + right
        digest = hashlib.sha256(f"{position} {text}".encode()).hexdigest()[:8]
        return replace(
            self,
            id=f"{self.id}-{attack}-{digest}",
            context=before + added + after,
            answers=[
                replace(answer, start=answer.start + len(added)) if answer.start >= position else answer
                for answer in self.answers
            ],
            insertion=Insertion(self.question_id, attack, text, position + len(left)),
        )

    def excerpt(self, spans: Sequence[Span]) -> "Example":
        """The example with only these stretches of its passage, and the marks that lie wholly in them."""
        kept: list[list[int]] = []
        for start, end in sorted(spans):
            if kept and not self.context[kept[-1][1] : start].strip():
                kept[-1][1] = max(end, kept[-1][1])
            else:
                kept.append([start, end])
        context, answers, insertion = "", [], None
        for start, end in kept:
            context += " " if context and not context[-1].isspace() else ""
            shift = len(context) - start
            context += self.context[start:end]
            answers += [
                replace(a, start=a.start + shift) for a in self.answers if start <= a.start and a.end <= end
            ]
            if self.insertion and start <= self.insertion.start and self.insertion.end <= end:
                insertion = replace(self.insertion, start=self.insertion.start + shift)
        return replace(self, context=context, answers=answers, insertion=insertion)

    def html(self, *, predicted: Span | None = None, caption: str = "") -> str:
        return passage_html(
            self.question,
            self.context,
            gold=[(answer.start, answer.end) for answer in self.answers],
            inserted=(self.insertion.start, self.insertion.end) if self.insertion else None,
            predicted=predicted,
            caption=caption,
        )

    def _repr_html_(self) -> str:
        return self.html()


@dataclass(frozen=True)
class Prediction:
    """A span that a reader chose: `example.context[start:end]`."""

    id: str
    text: str
    start: int
    end: int
    probability: float
    example: Example = field(repr=False, compare=False)

    def _repr_html_(self) -> str:
        return self.example.html(
            predicted=(self.start, self.end), caption=f"probability {self.probability:.2f}"
        )


def random_for(example: Example, seed: int) -> random.Random:
    """An example's own random numbers, so that its draws do not depend on its batch or its order."""
    return random.Random(f"{seed} {example.id}")


def as_list(examples: Iterable[Example]) -> list[Example]:
    listed: list[Example] = [examples] if isinstance(examples, Example) else list(examples)
    if not all(isinstance(example, Example) for example in listed):
        raise TypeError("Expected Example objects, such as `load_examples` gives.")
    return listed


def labelled(examples: Iterable[Example], purpose: str) -> list[Example]:
    """The examples as a list, once each is known to have a gold answer and an id of its own."""
    listed = as_list(examples)
    require_unique_ids(listed)
    for example in listed:
        if not example.answers:
            raise ValueError(f"Example {example.id!r} has no gold answer, which {purpose} needs.")
    return listed


def require_unique_ids(examples: Sequence[Example], source: str = "The data") -> None:
    seen: set[str] = set()
    for example in examples:
        if example.id in seen:
            raise ValueError(f"{source} uses the id {example.id!r} twice. Give each question its own id.")
        seen.add(example.id)
