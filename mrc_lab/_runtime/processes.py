"""Work shared among the processes of `accelerate launch` or `torchrun`. One process does it all."""

import atexit
import os
from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import distributed

Item = TypeVar("Item")
Result = TypeVar("Result")


def count() -> int:
    """How many processes were launched. The first call joins the others."""
    if os.environ.get("WORLD_SIZE", "1") == "1" or "RANK" not in os.environ:
        return 1
    if not distributed.is_initialized():
        has_nccl = torch.cuda.is_available() and distributed.is_nccl_available()
        distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo")
        atexit.register(lambda: distributed.is_initialized() and distributed.destroy_process_group())
    return distributed.get_world_size()


def rank() -> int:
    return distributed.get_rank() if count() > 1 else 0


def is_main() -> bool:
    return rank() == 0


def share(items: Sequence[Item]) -> Sequence[Item]:
    """This process's part."""
    return items[rank() :: count()]


def from_each(value: Result) -> list[Result]:
    """Every process's `value`, by rank. No process goes on before all are here."""
    values = [value] * count()
    if len(values) > 1:
        distributed.all_gather_object(values, value)
    return values


def shared_out(work: Callable[[Sequence[Item]], list[Result]], items: Sequence[Item]) -> list[Result]:
    """`work(items)`, which gives one result for each item, with each process doing its part."""
    parts = from_each(work(share(items)))
    return [parts[i % len(parts)][i // len(parts)] for i in range(len(items))]


def copy_weights_from_main(module: torch.nn.Module) -> None:
    if count() > 1:
        for tensor in module.state_dict().values():
            distributed.broadcast(tensor, 0)


def sum_gradients(module: torch.nn.Module, loss: torch.Tensor) -> torch.Tensor:
    """Give every process the sum of all their gradients, and of their `loss`.

    DistributedDataParallel wants as many passes in each process, and here their lengths decide that.
    """
    if count() == 1:
        return loss
    trained = [parameter for parameter in module.parameters() if parameter.requires_grad]
    own = [torch.zeros_like(p) if p.grad is None else p.grad for p in trained]
    total = torch.cat([tensor.flatten() for tensor in (loss, *own)])
    distributed.all_reduce(total)
    for parameter, gradient in zip(trained, total[1:].split([p.numel() for p in trained]), strict=True):
        parameter.grad = gradient.view_as(parameter)
    return total[0]
