"""A reader whose network runs on this machine: how much goes into a pass, and what if memory runs out."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import torch

from .._runtime import hardware
from .base import BaseReader
from .batch import group_by_length

FEWEST_TOKENS = 128  # a pass always takes one window, however small its budget
WORTH_A_PASS = 4096  # tokens that a large GPU reads in the time that it takes to start a pass
WORTH_A_KERNEL = 512  # and a CPU in half precision, which builds its kernels anew for each shape

Result = TypeVar("Result")


class LocalReader(BaseReader):
    can_be_saved = True
    halvings = 0  # of `batch_tokens`, after memory ran out

    @property
    def batch_tokens(self) -> int:
        return hardware.tokens_in_a_pass(self.device) >> self.halvings

    def passes(self, lengths: Sequence[int]) -> Iterator[list[int]]:
        """The indices of texts of these `lengths`, a pass at a time."""
        budget = self.batch_tokens
        if budget > 2 * WORTH_A_PASS:
            return group_by_length(lengths, budget, fewest=WORTH_A_PASS)
        if self.precision != "float32":
            return group_by_length(lengths, budget, fewest=WORTH_A_KERNEL)
        return group_by_length(lengths, budget)

    def within_memory(self, work: Callable[[], Result]) -> Result:
        """`work()`, begun again with passes half as large whenever memory runs out."""
        from accelerate.utils.memory import clear_device_cache

        while True:
            try:
                return work()
            except RuntimeError as error:
                if not hardware.is_out_of_memory(error):
                    raise
            if self.batch_tokens < FEWEST_TOKENS:
                raise MemoryError(
                    f"{self.device} runs out of memory on a single passage. Free some, or try a smaller "
                    "reader or another device."
                )
            self.halvings += 1
            clear_device_cache(garbage_collection=True)
            warnings.warn(f"Memory ran out, so a pass now takes {self.batch_tokens} tokens.", stacklevel=2)

    @contextmanager
    def one_job(self) -> Iterator[None]:
        """Passes that a shortage of memory made smaller stay so until the job ends, and no longer."""
        halvings = self.halvings
        try:
            yield
        finally:
            self.halvings = halvings


@contextmanager
def evaluating(network: torch.nn.Module, device: torch.device) -> Iterator[None]:
    """Switch dropout off for a while, and leave every module in the mode it had."""
    modes = {module: module.training for module in network.modules()}
    if any(modes.values()):
        network.eval()
    try:
        with hardware.frozen_weights(device):
            yield
    finally:
        for module, mode in modes.items():
            if module.training != mode:
                module.training = mode
