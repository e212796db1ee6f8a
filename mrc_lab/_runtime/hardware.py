"""Where a reader runs, and in what precision."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

PRECISIONS = ("float32", "bfloat16", "auto")


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device; by default CUDA if there is one, else the CPU. Launched processes get a GPU each."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        if device == torch.device("cuda") and "LOCAL_RANK" in os.environ:
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.empty(0, device=device)
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"The device {name!r} is not available here. Try 'cpu'.") from error
    return device


def choose_precision(name: str, device: torch.device) -> str:
    """The named precision. "auto" is bfloat16 where the hardware has it: emulated, it is the slower one."""
    if name not in PRECISIONS:
        raise ValueError(f"precision is one of {', '.join(PRECISIONS)}, not {name!r}.")
    if name != "auto":
        return name
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return "bfloat16" if native else "float32"


@contextmanager
def arithmetic(device: torch.device, precision: str) -> Iterator[None]:
    with ExitStack() as stack:
        if precision == "bfloat16":
            stack.enter_context(torch.autocast(device.type, torch.bfloat16))
            if device.type == "cpu" and torch.is_grad_enabled():  # the fused kernel's backward pass is slow
                stack.enter_context(sdpa_kernel(SDPBackend.MATH))
            if device.type == "cpu" and not torch.cpu.get_capabilities().get("avx512_f", False):
                stack.enter_context(without_onednn())  # its bfloat16 LSTM fails on such a CPU
        yield


def fused_attention() -> AbstractContextManager:
    """Allow again the kernels that `arithmetic` rules out, for a frozen part with no backward pass."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def frozen_weights(device: torch.device) -> AbstractContextManager:
    """Autocast keeps its bfloat16 copies of the weights until its outermost block ends, even an idle one."""
    return torch.autocast(device.type, enabled=torch.is_autocast_enabled(device.type))


@contextmanager
def without_onednn() -> Iterator[None]:
    """oneDNN keeps a kernel for each shape that it meets. They pin freed memory, so a long run grows."""
    before = torch.backends.mkldnn.enabled
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = before
