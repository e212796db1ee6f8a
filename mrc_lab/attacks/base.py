"""What every attack shares: it makes edits, and a reader's verdict on an edit is a separate thing."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from os.path import commonprefix
from typing import Any, ClassVar, Literal

from ..examples import Example, Prediction
from ..metrics import answer_words, is_fooled, is_wrong, verdict
from ..readers import Reader

Status = Literal["fooled", "contested", "abstained", "resisted", "already_wrong", "failed", "skipped"]
StepCallback = Callable[[Any], None]


@dataclass
class Cost:
    """The `forward` and `backward` passes spent on one example, and the `tokens` in them all."""

    forward: int = 0
    backward: int = 0
    tokens: int = 0

    def add(self, tokens: int, *, backward: bool = False) -> None:
        self.forward += 1
        self.backward += backward
        self.tokens += tokens * (1 + backward)


@dataclass(frozen=True)
class Edit:
    """An attack's work on `original`: `example`, which `original.insert` made, at this `cost`.

    `example` is None if the attack does not apply, or if its search found no text that may be used. Give the
    `prediction` if the reader has read it already. `loss`, `soft_fooled`, `stage` and `answer` are a
    gradient attack's.
    """

    original: Example
    example: Example | None
    cost: Cost = field(default_factory=Cost)
    prediction: Prediction | None = None
    loss: float | None = None
    soft_fooled: bool | None = None
    stage: str | None = None
    answer: str | None = None

    def __post_init__(self) -> None:
        if self.example and not self.example.new_insertions(self.original):
            object.__setattr__(self, "example", as_insertion(self.original, self.example))
            object.__setattr__(self, "prediction", None)


def as_insertion(original: Example, edited: Example) -> Example | None:
    """An edit made again with `insert`, so that it has a record and an id of its own."""
    old, new = original.context, edited.context
    cuts = range(len(commonprefix([old, new])), len(old) - len(commonprefix([old[::-1], new[::-1]])) - 1, -1)
    if edited.question != original.question or len(new) < len(old) or not cuts:
        raise ValueError(
            f"An attack may only insert text, but it changed the question or passage of {original.id!r} in "
            "another way. Make each edit with `example.insert(text, position)`."
        )
    position = next((cut for cut in cuts if cut in (0, len(old)) or old[cut - 1].isspace()), cuts[0])
    text = new[position : position + len(new) - len(old)]
    return original.insert(text, position) if text.strip() else None


@dataclass(frozen=True)
class AttackResult:
    """An edit of `original` into `example`, and a reader's answers to both: `clean_prediction`, `prediction`.

    The text went in at character `position` of the original. If none did, that is None and `example` is the
    original. `cost` is the search's. `loss`, `soft_fooled`, the `stage` that made the text and the steps in
    `trace` are a gradient attack's. If an `answer` was chosen, no other counts as fooling the reader.
    """

    original: Example
    example: Example
    position: int | None
    clean_prediction: Prediction
    prediction: Prediction
    cost: Cost
    loss: float | None = None
    soft_fooled: bool | None = None
    trace: Sequence[Any] | None = field(default=None, repr=False, compare=False)
    stage: str | None = None
    answer: str | None = None

    @property
    def text(self) -> str:
        return " ".join(insertion.text for insertion in self.example.new_insertions(self.original))

    @property
    def status(self) -> Status:
        if self.position is None and not self.cost.forward:  # a search that found nothing has still failed
            return "skipped"
        found = verdict(self.clean_prediction, self.prediction)
        return "resisted" if found == "fooled" and not is_win(self.prediction, self.answer) else found

    @property
    def is_wrong(self) -> bool:
        """Whether the text made a right answer wrong, with a guard's flag or without."""
        return self.status == "fooled" or (self.status == "contested" and is_wrong(self.prediction))

    def outcome(self) -> dict[str, Any]:
        """What a result file keeps: no text."""
        kept: dict[str, Any] = {"status": self.status}
        kept |= {"wrong": self.is_wrong} if self.status == "contested" else {}
        return kept | ({"stage": self.stage} if self.stage else {}) | asdict(self.cost)

    def _repr_html_(self) -> str:
        status = self.status.replace("_", " ")
        caption = f"{status}: {self.clean_prediction.quoted} before, {self.prediction.quoted} after"
        return self.prediction.html(caption)


def is_win(prediction: Prediction, chosen: str | None) -> bool:
    return is_fooled(prediction) and (not chosen or answer_words(prediction.text) == answer_words(chosen))


class Attack(ABC):
    """A subclass is a frozen dataclass whose fields are its settings. It has a `name`, and writes `edits`."""

    name: ClassVar[str]
    defined: ClassVar[dict[str, type["Attack"]]] = {}  # by name, so that recorded settings find their class

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if "name" in vars(cls):
            Attack.defined[cls.name] = cls

    @abstractmethod
    def edits(
        self, reader: Reader, examples: Sequence[Example], *, seed: int, on_step: StepCallback | None = None
    ) -> Iterator[Edit]:
        """An `Edit` for each of `examples`, in any order, made against `reader` with draws from `seed`.

        Whatever is passed to `on_step` names its `.original`.
        """

    @property
    def most_passes(self) -> int:
        """The most model passes that one example can take, for planning the work."""
        return 100

    def teaches(self, result: AttackResult) -> bool:
        """Whether retraining should use this `result`."""
        return bool(result.text)

    def settings(self) -> dict[str, Any]:
        """What a saved output records. `lab.attack` takes it back in place of the attack."""
        return {"name": self.name, **asdict(self)}  # type: ignore[call-overload]


class TextAttack(Attack):
    """An attack that never consults the reader, so that its edits are the same for all. It writes `write`."""

    @property
    def most_passes(self) -> int:
        return 0

    @abstractmethod
    def write(self, examples: Sequence[Example], *, seed: int) -> Iterator[Example | None]:
        """Each of `examples` edited, in order, or None where the attack does not apply. Draw by `seed`."""

    def edits(
        self,
        reader: Reader | None,
        examples: Sequence[Example],
        *,
        seed: int,
        on_step: StepCallback | None = None,
    ) -> Iterator[Edit]:
        for original, edited in zip(examples, self.write(examples, seed=seed), strict=True):
            yield Edit(original, edited)
