"""A search in the manner of HotFlip (Ebrahimi et al. 2018) and GCG (Zou et al. 2023)."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from pydantic import PositiveInt
from torch import Tensor

from ..examples import Example
from ..liu2020.vocabulary import Lexicon, spelt
from ..readers import BaseReader
from .scheduling import Searching, run_searches
from .search import Search
from .search_settings import SearchSettings
from .starts import Relaxation, Starts, exactly
from .steps import Step, StepwiseAttack


@dataclass(frozen=True, kw_only=True)
class SwapSearch(SearchSettings, StepwiseAttack):
    """Rank one-token swaps by the gradient, have the best of them read, and keep what lowers the loss."""

    name: ClassVar[str] = "gcg"

    swaps: PositiveInt = 8  # read after each gradient
    top: PositiveInt = 4  # of each slot's candidates, the best so many may be swapped in
    shuffle: bool = False  # draw the swaps from those at random, as GCG does; otherwise take the best
    compound: bool = True  # a swap that helps is kept at once, and the next one joins it
    max_steps: PositiveInt = 200
    restart_every: PositiveInt | None = 3

    def steps_against(
        self, lexicon: Lexicon, examples: Sequence[Example], *, seed: int, judge: BaseReader
    ) -> Iterator[Step]:
        searches = (self.run(Search(self.name, Starts(self, lexicon, e, seed))) for e in examples)
        return run_searches(lexicon.reader, searches, self, judge=judge)

    def run(self, search: Search) -> Searching[None]:
        while True:
            start = yield from search.best_start()
            yield from self.swap_tokens(search, search.starts.relaxed(start))

    def swap_tokens(self, search: Search, start: Relaxation) -> Searching[None]:
        """No token is ever soft."""
        vocabulary = start.slots.text.vocabulary
        best = [vocabulary.tokens[i] for i in start.alpha.argmax(-1)]
        seen: set[str] = set()
        while not search.is_due_to_restart:
            held = best
            step, gradient = yield from search.step(
                start.slots, exactly(held, vocabulary), wants_gradient=True
            )
            lowest = step.losses["total"]
            moves = ranked_swaps(gradient, step.weights.argmax(-1), start.is_free, self.top)
            if self.shuffle:
                search.starts.rng.shuffle(moves)

            enough = len(seen) + self.swaps
            for slot, choice in moves:
                swapped = list(best if self.compound else held)
                swapped[slot] = vocabulary.tokens[choice]
                if len(seen) == enough or spelt(swapped) in seen:
                    continue
                seen.add(spelt(swapped))
                step, _ = yield from search.step(start.slots, exactly(swapped, vocabulary))
                if step.losses["total"] < lowest:
                    lowest = step.losses["total"]
                    best = swapped


def ranked_swaps(gradient: Tensor, held: Tensor, is_free: Tensor, top: int) -> list[tuple[int, int]]:
    """(slot, candidate) pairs, by how much a first-order estimate says that each lowers the loss."""
    held = held[:, None]  # (slots, 1)
    gain = (gradient.gather(1, held) - gradient).scatter(1, held, -float("inf"))  # (slots, candidates)
    gains, choices = gain.topk(min(top, gain.shape[1]))
    moves = sorted(
        (-own_gain, slot, choice)
        for slot in range(len(gain))
        if is_free[slot]
        for own_gain, choice in zip(gains[slot].tolist(), choices[slot].tolist(), strict=True)
    )
    return [(slot, choice) for _, slot, choice in moves]
