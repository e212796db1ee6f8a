"""Where a reader runs, and in what precision."""

import torch

PRECISIONS = ("float32", "bfloat16", "auto")


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device; by default CUDA if there is one, else the CPU."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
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
