"""Readers, and the two ways to get one."""

from pathlib import Path
from typing import Any

import torch

from .. import storage
from .base import CONFIG_FILE, LIMITS, EmbeddingTable, Reader, choose_device
from .batch import Batch, Tokens
from .huggingface import HuggingFaceReader

__all__ = ["DEFAULT_READER", "Batch", "EmbeddingTable", "Reader", "Tokens", "load_reader", "new_reader"]

DEFAULT_READER = "distilbert/distilbert-base-cased-distilled-squad"


def load_reader(
    source: storage.PathLike | torch.nn.Module = DEFAULT_READER,
    *,
    tokenizer: Any = None,
    device: str | torch.device | None = None,
) -> Reader:
    """A trained reader from a Hub name, a folder, or a Hugging Face model with its `tokenizer`."""
    if isinstance(source, torch.nn.Module):
        if tokenizer is None:
            raise ValueError("A model needs its tokenizer: load_reader(model, tokenizer=...).")
        wrapped = HuggingFaceReader(source, tokenizer)
        return wrapped.to(choose_device(device)) if device else wrapped
    if tokenizer is not None:
        raise ValueError("`tokenizer` goes with a model object; a name or a folder brings its own.")
    target, folder = choose_device(device), Path(source)
    if (folder / "reader" / CONFIG_FILE).exists():  # a run's folder
        folder /= "reader"
    if not (folder / CONFIG_FILE).exists():
        return HuggingFaceReader.from_pretrained(str(source)).to(target).eval()
    config = storage.read_record(folder / CONFIG_FILE, "reader")
    if config["architecture"] not in Reader.architectures:
        raise ValueError(f"{folder} holds a {config['architecture']}: define or import that class first.")
    reader = Reader.architectures[config["architecture"]].restore(folder, config["settings"])
    for name in LIMITS:
        setattr(reader, name, config["limits"][name])
    return reader.to(target).eval()


def new_reader(name: str, *, seed: int = 0, device: str | torch.device | None = None) -> Reader:
    """A reader to train: the Hugging Face encoder `name` under a fresh span head."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        return HuggingFaceReader.from_pretrained(name, new_head=True).to(choose_device(device)).eval()
