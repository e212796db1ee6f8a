"""A search in the manner of HotFlip (Ebrahimi et al. 2018) and GCG (Zou et al. 2023)."""

from dataclasses import dataclass
from typing import ClassVar

from torch import Tensor

from ..examples import Example
from ..settings import check_settings
from .gradient import GradientAttack
from .perturbation import FIXED_LOGIT, Perturbation, Try
from .start import Draft
from .vocabulary import Lexicon, Token


@dataclass(frozen=True, kw_only=True)
class SwapSearch(GradientAttack):
    """Rank one-token swaps by the gradient, have the best of them read, and keep what lowers the loss.

    The first texts, vocabulary, loss, crop and batches are the tuned attack's. No token is ever soft.
    """

    name: ClassVar[str] = "gcg"

    swaps: int = 8  # read after each gradient
    top: int = 4  # of each slot's candidates, the best so many may be swapped in
    shuffle: bool = False  # draw the swaps from those at random, as GCG does; otherwise take the best
    compound: bool = True  # a swap that helps is kept at once, and the next one joins it
    max_steps: int = 200
    restart_every: int | None = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        check_settings(self, positive=("swaps", "top"))

    def perturbation(self, lexicon: Lexicon, example: Example, seed: int) -> Perturbation:
        return SwappedText(self, lexicon, example, seed)


class SwappedText(Perturbation):
    """Its α is always one-hot. `held` is the text that swaps are made in."""

    attack: SwapSearch

    def restart(self) -> None:
        self.is_swapping = False
        self.seen: set[str] = set()
        super().restart()

    def soften(self, start: Try | None) -> None:
        super().soften(start)
        self.is_swapping = True
        self.hold([self.vocabulary.tokens[i] for i in self.alpha.argmax(-1)])

    def hold(self, tokens: list[Token]) -> None:
        self.held, self.trying = tokens, None
        self.alpha = FIXED_LOGIT * self.chosen(tokens)

    def advance(self, loss: float, gradient: Tensor | None) -> None:
        if not self.is_swapping:  # still among the first texts
            return super().advance(loss, gradient)
        if gradient is not None:
            self.age += 1
            self.lowest, self.leader, self.moves = loss, self.held, self.ranked(gradient)
            self.left = self.attack.swaps
        elif loss < self.lowest:
            assert self.trying is not None
            self.lowest, self.leader = loss, self.trying.draft.tokens
        while self.left and self.moves:
            slot, token = self.moves.pop(0)
            base = self.leader if self.attack.compound else self.held
            draft = Draft([*base[:slot], token, *base[slot + 1 :]], [])
            if draft.text not in self.seen:
                self.seen.add(draft.text)
                self.left, self.trying = self.left - 1, Try(draft, self.position)
                self.alpha = FIXED_LOGIT * self.chosen(draft.tokens)
                return
        if self.age == self.attack.restart_every:
            return self.restart()
        self.hold(self.leader)

    def ranked(self, gradient: Tensor) -> list[tuple[int, Token]]:
        """(slot, token) pairs, by how much a first-order estimate says that each lowers the loss."""
        held = self.alpha.argmax(-1, keepdim=True)
        gain = (gradient.gather(1, held) - gradient).scatter(1, held, -float("inf"))
        gains, choices = (part.tolist() for part in gain.topk(min(self.attack.top, gain.shape[1])))
        free = [slot for slot in range(len(gain)) if self.is_free[slot]]
        moves = sorted(
            (-g, slot, i) for slot in free for g, i in zip(gains[slot], choices[slot], strict=True)
        )
        if self.attack.shuffle:
            self.rng.shuffle(moves)
        return [(slot, self.vocabulary.tokens[i]) for _, slot, i in moves]
