"""How much of an attack's time is the model's."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn


@contextmanager
def time_inside(reader: nn.Module) -> Iterator[dict[str, float]]:
    """Yield a dict whose "seconds" adds up a reader's forward passes, and those back to its soft tokens."""
    total = {"seconds": 0.0}
    began = []

    def now() -> float:
        device = next(reader.parameters()).device
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter()

    def start(*_: object) -> None:
        began.append(now())

    def stop(*_: object) -> None:
        total["seconds"] += now() - began[0] if began else 0
        began.clear()

    def after_forward(_: nn.Module, inputs: tuple, logits: tuple[Tensor, Tensor]) -> None:
        stop()
        if logits[0].requires_grad and inputs[1] is not None:
            logits[0].register_hook(start)
            inputs[1].register_hook(stop)

    with reader.register_forward_pre_hook(start), reader.register_forward_hook(after_forward):
        yield total
