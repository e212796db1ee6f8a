"""Where a reader runs, in what precision, and with which kernels."""

import os
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

HALF = ("bfloat16", "float16")
NATIVE_SINCE = {"bfloat16": 8, "float16": 7}  # a GPU's compute capability; a T4's is 7.5
PRECISIONS = ("auto", "float32", *HALF)
# All but cuDNN's, which builds a plan for each new shape. An epoch has thousands.
ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
OUT_OF_MEMORY = ("MPS backend out of memory", "Invalid buffer size")  # Apple's, which accelerate misses


def choose_device(name: str | torch.device | None, *, allow_mps: bool = False) -> torch.device:
    """The named device; by default the best there is. Launched processes get a GPU each."""
    if not name:
        name = best_device(allow_mps and "RANK" not in os.environ)
    if str(name) == "cuda" and "LOCAL_RANK" in os.environ:
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    if not works(name):
        raise ValueError(f"The device {name!r} is not available here. Try 'cpu'.")
    return torch.device(name)


def best_device(allow_mps: bool) -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if allow_mps and torch.backends.mps.is_available() and works("mps") else "cpu"


def works(device: str | torch.device) -> bool:
    """A virtual Mac reports a GPU that cannot hold a single number."""
    try:
        torch.ones(1, device=device)
    except (RuntimeError, AssertionError, ImportError):
        return False
    return True


def native_precisions(device: torch.device) -> tuple[str, ...]:
    """Those that are quicker than float32 on this device, best first. An emulated one is slower."""
    if device.type == "cuda":
        major, _ = torch.cuda.get_device_capability(device)
        return tuple(half for half in HALF if major >= NATIVE_SINCE[half])
    return ("bfloat16",) if device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16") else ()


def choose_precision(name: str, device: torch.device, suitable: Collection[str]) -> str:
    """The named precision. "auto" is the device's best among those `suitable` for a reader, or float32."""
    if name not in PRECISIONS:
        raise ValueError(f"precision is one of {', '.join(PRECISIONS)}, not {name!r}.")
    if name == "auto":
        return next((half for half in native_precisions(device) if half in suitable), "float32")
    if name == "bfloat16" and device.type == "cuda" and name not in native_precisions(device):
        raise ValueError("This GPU can only emulate bfloat16, slowly. Use the precision 'auto' or 'float16'.")
    return name


def tokens_in_a_pass(device: torch.device) -> int:
    """A CPU gains nothing from more, and is slowed by their memory. A Mac's GPU shares the system's."""
    if device.type == "cuda":  # BERT-base needs under half a megabyte for each, to go forward and back
        return min(torch.cuda.get_device_properties(device).total_memory // 2**20, 2**16)
    return 1536 if device.type == "cpu" else 4096


def is_out_of_memory(error: RuntimeError) -> bool:
    from accelerate.utils.memory import should_reduce_batch_size

    is_apples = any(words in str(error) for words in OUT_OF_MEMORY)
    return isinstance(error, torch.OutOfMemoryError) or is_apples or should_reduce_batch_size(error)


@contextmanager
def arithmetic(device: torch.device, precision: str) -> Iterator[None]:
    # oneDNN keeps a kernel for each shape, and these pin freed memory: gigabytes, in a long run. It reads
    # the limits when it first runs.
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "32")
    os.environ.setdefault("LRU_CACHE_CAPACITY", "8")
    with ExitStack() as stack:
        if device.type == "cuda":
            stack.enter_context(fused_attention())
        if precision in HALF:
            stack.enter_context(torch.autocast(device.type, getattr(torch, precision)))
            if device.type == "cpu" and torch.is_grad_enabled():  # the fused kernel's backward pass is slow
                stack.enter_context(sdpa_kernel(SDPBackend.MATH))
            if device.type == "cpu" and not torch.cpu.get_capabilities().get("avx512_f", False):
                stack.enter_context(without_onednn())  # its half-precision kernels fail on such a CPU
        yield


def fused_attention() -> AbstractContextManager:
    return sdpa_kernel(ATTENTION)


def frozen_weights(device: torch.device) -> AbstractContextManager:
    """Autocast keeps its copies of the weights until its outermost block ends, even an idle one."""
    return torch.autocast(device.type, enabled=torch.is_autocast_enabled(device.type))


@contextmanager
def without_onednn() -> Iterator[None]:
    before = torch.backends.mkldnn.enabled
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]
    try:
        yield
    finally:
        torch.backends.mkldnn.enabled = before


def release_files(model: Any) -> None:
    """Loaded weights stay mapped to their file, and Windows cannot replace a file that is mapped."""
    for tensor in (*model.parameters(), *model.buffers()):
        tensor.data = tensor.data.clone()
