"""The three scales at which a notebook runs."""

from typing import TypeVar

import torch

from .data import load_examples, split_examples, subsample
from .examples import Example

Size = TypeVar("Size")


def at_scale(scale: str, *, sample: Size, laptop: Size, paper: Size, paper_cost: str) -> Size:
    """The size given for `scale`. Without a GPU, "paper" stops here and says what it would cost."""
    sizes = {"sample": sample, "laptop": laptop, "paper": paper}
    if scale not in sizes:
        raise ValueError(f"SCALE is 'sample', 'laptop' or 'paper', not {scale!r}.")
    if scale == "paper" and not torch.cuda.is_available():
        raise RuntimeError(f"Paper scale needs a GPU, because {paper_cost}. Try SCALE = 'laptop'.")
    return sizes[scale]


def train_and_test(scale: str, *, train: int | None, test: int | None) -> tuple[list[Example], list[Example]]:
    """At most this many questions each (None for all), from articles that the two do not share."""
    if scale != "sample":
        return load_examples("squad-train", limit=train), load_examples("squad-dev", limit=test)
    kept, held_out = split_examples(load_examples("sample"), held_out=0.25)
    return subsample(kept, train), subsample(held_out, test)
