"""A search in the manner of HotFlip (Ebrahimi et al. 2018) and GCG (Zou et al. 2023)."""

from dataclasses import dataclass
from typing import ClassVar

from pydantic import PositiveInt
from torch import Tensor

from .gradient import GradientAttack
from .soft_text import SoftText
from .tuned import FIXED_LOGIT, Search, Story, rows_for
from .vocabulary import spelt


class Swaps(Search):
    """The tuned search with another descent, in which no token is ever soft."""

    settings: "SwapSearch"

    def descend(self, text: SoftText, alpha: Tensor, is_free: Tensor) -> Story:
        vocabulary, seen = text.vocabulary, set()
        leader = [vocabulary.tokens[i] for i in alpha.argmax(-1)]
        while self.descents != self.settings.restart_every:
            held, left = leader, self.settings.swaps
            step, gradient = yield from self.step(
                text, FIXED_LOGIT * rows_for(held, vocabulary), wants_gradient=True
            )
            lowest = step.losses["total"]
            for slot, choice in self.ranked(gradient, step.weights.argmax(-1, keepdim=True), is_free):
                base = leader if self.settings.compound else held
                swapped = [*base[:slot], vocabulary.tokens[choice], *base[slot + 1 :]]
                if left and spelt(swapped) not in seen:
                    seen.add(spelt(swapped))
                    left -= 1
                    step, _ = yield from self.step(text, FIXED_LOGIT * rows_for(swapped, vocabulary))
                    if step.losses["total"] < lowest:
                        lowest, leader = step.losses["total"], swapped

    def ranked(self, gradient: Tensor, held: Tensor, is_free: Tensor) -> list[tuple[int, int]]:
        """(slot, candidate) pairs, by how much a first-order estimate says that each lowers the loss."""
        gain = (gradient.gather(1, held) - gradient).scatter(1, held, -float("inf"))
        gains, choices = (part.tolist() for part in gain.topk(min(self.settings.top, gain.shape[1])))
        free = [slot for slot in range(len(gain)) if is_free[slot]]
        moves = sorted(
            (-g, slot, i) for slot in free for g, i in zip(gains[slot], choices[slot], strict=True)
        )
        if self.settings.shuffle:
            self.rng.shuffle(moves)
        return [(slot, choice) for _, slot, choice in moves]


@dataclass(frozen=True, kw_only=True)
class SwapSearch(GradientAttack):
    """Rank one-token swaps by the gradient, have the best of them read, and keep what lowers the loss."""

    name: ClassVar[str] = "gcg"
    search: ClassVar[type[Search]] = Swaps

    swaps: PositiveInt = 8  # read after each gradient
    top: PositiveInt = 4  # of each slot's candidates, the best so many may be swapped in
    shuffle: bool = False  # draw the swaps from those at random, as GCG does; otherwise take the best
    compound: bool = True  # a swap that helps is kept at once, and the next one joins it
    max_steps: PositiveInt = 200
    restart_every: PositiveInt | None = 3
