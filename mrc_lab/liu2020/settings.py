"""The attack's settings, at their published values."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt

from .._runtime.settings import Settings, Share

# One value, or several, of which each example draws one.
Lambda = float | Annotated[tuple[float, ...], Field(min_length=1)]
Sampling = Literal["largest", "nearest"]  # eq. 13 or eq. 12

LONGEST_DISTRACTOR = 4  # tokens


@dataclass(frozen=True, kw_only=True)
class Problem(Settings):
    """The slots, the loss on them, and when that counts as minimised."""

    length: PositiveInt = 10  # l
    position: Literal["random", "start", "end"] = "random"  # k
    vocabulary_size: PositiveInt = 200  # |V|

    answer_weight: float = 1.0  # of L_a; any weight of 0 switches its term off
    lambda_c: float = 0.5
    lambda_q: Lambda = (-10.0, 10.0)
    lambda_a: Lambda = (-10.0, 10.0)
    shift_loss: bool = True  # False takes the stopping rule literally

    max_steps: PositiveInt = 200
    threshold: float | None = 1.5  # stop under this loss; None never stops early
    tolerance: float = 1e-3  # or once a step changes the loss by less

    def unused(self) -> dict[str, str]:
        return {"tolerance": "without a threshold"} if self.threshold is None else {}


@dataclass(frozen=True, kw_only=True)
class PaperSettings(Problem):
    """The problem, and how the paper solves it."""

    learning_rate: PositiveFloat = 1.0
    beta1: Share = 0.9  # Adam's
    beta2: Share = 0.999
    sampling: Sampling = "largest"
