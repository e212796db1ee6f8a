"""A question about a passage, the edit that inserts text into it, and a reader's answer to it."""

import hashlib
import random
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace

from .highlight import Span, passage_html

ADDSENT_SUFFIX = re.compile(r"-high-conf-turk\d+$")


@dataclass(frozen=True)
class Answer:
    """A gold answer: its `text`, and the character of the passage that is its `start`."""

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
    earlier: tuple["Insertion", ...] = field(default=(), repr=False)  # the passage's other inserted texts

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    def around(self, position: int, added: int) -> list["Insertion"]:
        """This text once `added` characters have gone in at `position`: in two parts, if need be."""
        cut = min(max(position - self.start, 0), len(self.text))
        parts = (self.text[:cut], self.start), (self.text[cut:], self.start + cut + added)
        return [
            replace(self, text=text.strip(), start=start + text.index(text.strip()))
            for text, start in parts
            if text.strip()
        ]


@dataclass(frozen=True)
class Example:
    """A `question` with an `id` of its own, its passage (`context`) and its gold `answers`, if known.

    `title` names its article. `insertion` records the text that an attack last put in. To an `unanswerable`
    question, the right answer is none. `aliases` are other right answers, which need not be in the passage.
    """

    id: str
    question: str
    context: str
    answers: Sequence[Answer] = ()
    _: KW_ONLY
    title: str = ""
    insertion: Insertion | None = None
    unanswerable: bool = field(default=False, repr=False)
    aliases: Sequence[str] = field(default=(), repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "id", str(self.id))
        object.__setattr__(self, "answers", tuple(self.answers))
        object.__setattr__(self, "aliases", tuple(self.aliases))
        if not all(isinstance(answer, Answer) for answer in self.answers):
            raise TypeError("Each gold answer is an Answer(text, start).")
        if not self.question.strip() or not self.context.strip():
            raise ValueError(f"Example {self.id!r} has a blank question or passage.")
        if self.unanswerable and self.answers:
            raise ValueError(f"Example {self.id!r} is unanswerable, and has a gold answer.")
        spans: list[Answer | Insertion] = [*self.answers, *self.insertions]
        for span in spans:
            if not span.text.strip() or span.start < 0 or self.context[span.start : span.end] != span.text:
                raise ValueError(f"Example {self.id!r} has no {span.text!r} at character {span.start}.")

    @property
    def gold_texts(self) -> list[str]:
        return [*(answer.text for answer in self.answers), *self.aliases]

    @property
    def question_id(self) -> str:
        """The id that a clean example shares with all its attacked versions."""
        return ADDSENT_SUFFIX.sub("", self.insertion.source_id if self.insertion else self.id)

    @property
    def is_attacked(self) -> bool:
        return self.insertion is not None or self.id != self.question_id

    @property
    def insertions(self) -> list[Insertion]:
        """Every text that was inserted, in reading order."""
        found = [replace(self.insertion, earlier=()), *self.insertion.earlier] if self.insertion else []
        return sorted(found, key=lambda insertion: insertion.start)

    @property
    def inserted_spans(self) -> list[Span]:
        return [(insertion.start, insertion.end) for insertion in self.insertions]

    def new_insertions(self, original: "Example") -> list[Insertion]:
        """Those that were made in `original` to get this example."""
        old = [insertion.text for insertion in original.insertions]
        last = self.insertion if self.id != original.id else None
        return [
            i
            for i in self.insertions
            if last and (i.start == last.start or not any(i.text in t for t in old))
        ]

    def can_insert_at(self, position: int) -> bool:
        inside_answer = any(answer.start < position < answer.end for answer in self.answers)
        return 0 <= position <= len(self.context) and not inside_answer

    def insert(self, text: str, position: int | None = None, *, attack: str = "manual") -> "Example":
        """A new example with `text` at character `position` (by default the end), recorded as `attack`'s."""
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
        earlier = tuple(part for old in self.insertions for part in old.around(position, len(added)))
        return replace(
            self,
            id=f"{self.id}-{attack}-{digest}",
            context=before + added + after,
            answers=[
                replace(answer, start=answer.start + len(added)) if answer.start >= position else answer
                for answer in self.answers
            ],
            insertion=Insertion(self.question_id, attack, text, position + len(left), earlier),
        )

    def without_insertions(self) -> tuple["Example", list[int]]:
        """The question and its clean passage, without answers; and where each character stood."""
        text, places = self.context, list(range(len(self.context)))
        for start, end in reversed(self.inserted_spans):
            if text[end : end + 1].isspace():
                end += 1
            elif text[start - 1 : start].isspace():
                start -= 1
            text, places = text[:start] + text[end:], places[:start] + places[end:]
        clean = replace(self, id=self.question_id, context=text, answers=(), aliases=(), insertion=None)
        return clean, [*places, len(self.context)]

    def excerpt(self, spans: Sequence[Span]) -> "Example":
        """The example with only these `spans` of its passage, and the marks that lie wholly in them."""
        kept: list[list[int]] = []
        for start, end in sorted(spans):
            if kept and not self.context[kept[-1][1] : start].strip():
                kept[-1][1] = max(end, kept[-1][1])
            else:
                kept.append([start, end])
        context, answers, insertions = "", [], []
        last = self.insertion.start if self.insertion else None
        for start, end in kept:
            context += " " if context and not context[-1].isspace() else ""
            shift = len(context) - start
            context += self.context[start:end]
            answers += [
                replace(a, start=a.start + shift) for a in self.answers if start <= a.start and a.end <= end
            ]
            inside = [i for i in self.insertions if start <= i.start and i.end <= end]
            insertions += [(i.start == last, replace(i, start=i.start + shift)) for i in inside]
        ordered = [insertion for _, insertion in sorted(insertions, key=lambda pair: pair[0])]
        insertion = replace(ordered[-1], earlier=tuple(ordered[:-1])) if ordered else None
        return replace(self, context=context, answers=answers, insertion=insertion)

    def html(self, *, predicted: Span | None = None, caption: str = "") -> str:
        return passage_html(
            self.question,
            self.context,
            gold=[(answer.start, answer.end) for answer in self.answers],
            inserted=self.inserted_spans,
            predicted=predicted,
            caption=caption,
        )

    def _repr_html_(self) -> str:
        return self.html()


Judge = Callable[[str, Example], float]  # an answer's score, from 0 to 1


@dataclass(frozen=True)
class Prediction:
    """The `text` that a reader chose for `example`, whose `id` it has. It is empty if the reader abstains.

    A span is characters `start` to `end`, with their `probability`. A reader that writes its answers gives
    no probability, and 0 for both ends unless its text is in the passage. Its `failure` says why no whole
    reply came, and its `judge` is the user's own measure.
    """

    id: str
    text: str
    start: int
    end: int
    probability: float | None
    example: Example = field(repr=False, compare=False)
    failure: str | None = field(default=None, repr=False, kw_only=True)
    judge: Judge | None = field(default=None, repr=False, compare=False, kw_only=True)

    @property
    def is_written(self) -> bool:
        return self.probability is None

    @property
    def is_contested(self) -> bool:
        """Whether a guard has flagged it."""
        return False

    @property
    def quoted(self) -> str:
        return f"“{self.text}”" if self.text else f"failed: {self.failure}" if self.failure else "no answer"

    def _repr_html_(self) -> str:
        parts = [self.quoted] * (self.is_written or not self.text)
        parts += [] if self.is_written else [f"probability {self.probability:.2f}"]
        return self.html(", ".join(parts))

    def html(self, caption: str) -> str:
        return self.example.html(predicted=(self.start, self.end), caption=caption)


def named_failures(failed: Sequence[Prediction]) -> str:
    ids = ", ".join(repr(prediction.id) for prediction in failed[:5]) + ", ..." * (len(failed) > 5)
    count = f"{len(failed)} question{'s' * (len(failed) > 1)}"
    return f"{count}, left out of every score ({ids}). The first: {(failed[0].failure or '').rstrip('.')}."


def random_for(example: Example, seed: int) -> random.Random:
    """An example's own random numbers, so that its draws do not depend on its batch or its order."""
    return random.Random(f"{seed} {example.id}")


def as_list(examples: Iterable[Example]) -> list[Example]:
    listed: list[Example] = [examples] if isinstance(examples, Example) else list(examples)
    if not all(isinstance(example, Example) for example in listed):
        raise TypeError("Expected Example objects, such as `load_examples` gives.")
    return listed


def labelled(examples: Iterable[Example], purpose: str, *, unanswerable: bool = False) -> list[Example]:
    """The examples as a list, once each is known to have an id of its own and a gold answer.

    With `unanswerable`, that may be that there is none.
    """
    listed = as_list(examples)
    require_unique_ids(listed)
    for example in listed:
        if not (example.answers or (unanswerable and example.unanswerable)):
            raise ValueError(f"Example {example.id!r} has no gold answer, which {purpose} needs.")
    return listed


def require_unique_ids(examples: Sequence[Example], source: str = "The data") -> None:
    seen: set[str] = set()
    for example in examples:
        if example.id in seen:
            raise ValueError(f"{source} uses the id {example.id!r} twice. Give each question its own id.")
        seen.add(example.id)
