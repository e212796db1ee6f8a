"""An adapter's weights on disk. A damaged one would load, and its defence would be lost in silence."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor


def digest(weights: Mapping[str, Tensor]) -> str:
    return hashlib.sha256(b"".join(weights[name].numpy().tobytes() for name in sorted(weights))).hexdigest()


def write_adapter(weights: Mapping[str, Tensor], path: Path) -> None:
    copies = {name: tensor.detach().cpu().float().contiguous() for name, tensor in weights.items()}
    save_file(copies, path, metadata={"sha256": digest(copies)})


def read_adapter(path: Path, like: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The weights in `path`, which must have the names and shapes of `like`."""
    with safe_open(path, "pt") as file:
        weights = {name: file.get_tensor(name).float().clone() for name in file.keys()}  # noqa: SIM118
        recorded = (file.metadata() or {}).get("sha256")
    if fault := damage(weights, like, recorded):
        raise ValueError(f"The adapter {path} is damaged: {fault}. Copy it again.")
    return weights


def other_weights(folder: Path) -> ValueError:
    return ValueError(f"The adapter in {folder} was made for other weights than this reader's.")


def damage(weights: Mapping[str, Tensor], like: Mapping[str, Tensor], recorded: str | None) -> str | None:
    if unknown := set(weights) - set(like):
        return f"{min(unknown)} has no place in the model"
    for name, expected in like.items():
        if name not in weights or weights[name].shape != expected.shape:
            return f"{name} is missing or has the wrong shape"
        if not weights[name].isfinite().all():
            return f"{name} holds a value that is not a number"
    if recorded:
        return "its weights do not match their checksum" if digest(weights) != recorded else None
    # Release 0.2 wrote no checksum. Its files end in an `up`, which is 0 only while they all are.
    is_trained = any(tensor.any() for name, tensor in weights.items() if name.endswith("up"))
    return "it ends in zeros" if is_trained and weights[max(weights)].flatten()[-1] == 0 else None
