"""What every attack shares: it makes edits, and a reader's verdict on an edit is a separate thing."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, ClassVar, Literal

from ..examples import Example, Prediction
from ..language import boundaries
from ..metrics import f1
from ..readers import Reader

Status = Literal["fooled", "resisted", "already_wrong", "skipped"]


@dataclass
class Cost:
    """Model passes spent on one example. `tokens` counts what they read, a backward pass included."""

    forward: int = 0
    backward: int = 0
    tokens: int = 0

    def add(self, tokens: int, *, backward: bool = False) -> None:
        self.forward += 1
        self.backward += backward
        self.tokens += tokens * (1 + backward)


@dataclass(frozen=True)
class Edit:
    """An attack's work on `original`. `example` is None where the attack does not apply."""

    original: Example
    example: Example | None
    cost: Cost = field(default_factory=Cost)
    prediction: Prediction | None = None  # set if the attack has already had `example` read
    loss: float | None = None
    soft_fooled: bool | None = None


@dataclass(frozen=True)
class AttackResult:
    """An edit and a reader's verdict on it. A skipped question's `example` is its `original`."""

    original: Example
    example: Example
    position: int | None  # where the text went, in the original passage
    clean_prediction: Prediction
    prediction: Prediction
    cost: Cost
    loss: float | None = None  # the gradient attack's last loss
    soft_fooled: bool | None = None  # whether its soft tokens fooled the reader before they became text
    trace: Sequence[Any] | None = field(default=None, repr=False, compare=False)

    @property
    def text(self) -> str:
        return self.example.insertion.text if self.position is not None and self.example.insertion else ""

    @property
    def status(self) -> Status:
        if self.position is None:
            return "skipped"
        if f1(self.clean_prediction.text, self.original) < 1:
            return "already_wrong"
        return "fooled" if f1(self.prediction.text, self.example) == 0 else "resisted"

    def _repr_html_(self) -> str:
        verdict = self.status.replace("_", " ")
        caption = f"{verdict}: “{self.clean_prediction.text}” before, “{self.prediction.text}” after"
        return self.example.html(predicted=(self.prediction.start, self.prediction.end), caption=caption)


def choose_position(example: Example, where: str, rng: random.Random) -> int:
    """The passage's "start" or "end", or a "random" sentence boundary."""
    return {"random": rng.choice(boundaries(example)), "start": 0, "end": len(example.context)}[where]


StepCallback = Callable[[Any], None]


class Attack(ABC):
    """Subclasses are frozen dataclasses whose fields are their settings."""

    name: ClassVar[str]

    @abstractmethod
    def edits(
        self, reader: Reader, examples: Sequence[Example], *, seed: int, on_step: StepCallback | None = None
    ) -> Iterator[Edit]:
        """One edit for each example, in any order. Steps passed to `on_step` name their `.original`."""

    @property
    def most_passes(self) -> int:
        """The most model passes that one example can take, for planning the work."""
        return 100

    def teaches(self, result: AttackResult) -> bool:
        """Whether retraining should use this result."""
        return result.status != "skipped"

    def settings(self) -> dict[str, Any]:
        """What a saved output records. `lab.attack` takes it back in place of the attack."""
        return {"name": self.name, **asdict(self)}  # type: ignore[call-overload]


class TextAttack(Attack):
    """An attack that never consults the reader, so that its edits are the same for all readers."""

    @property
    def most_passes(self) -> int:
        return 0

    @abstractmethod
    def write(self, examples: Sequence[Example], *, seed: int) -> Iterator[Example | None]:
        """Each example edited, in order, or None where the attack does not apply."""

    def edits(
        self, reader: Reader, examples: Sequence[Example], *, seed: int, on_step: StepCallback | None = None
    ) -> Iterator[Edit]:
        for original, edited in zip(examples, self.write(examples, seed=seed), strict=True):
            yield Edit(original, edited)
