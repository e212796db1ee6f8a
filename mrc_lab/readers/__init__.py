"""Readers, and the two ways to get one."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from .._runtime import storage
from .._runtime.hardware import choose_device
from .base import CONFIG_FILE, EmbeddingTable, Reader, saved_reader
from .batch import Batch, Tokens
from .classic import PRESETS, classic_reader
from .huggingface import HuggingFaceReader
from .veto import VetoedReader

__all__ = [
    "DEFAULT_READER",
    "HARDENED",
    "Batch",
    "EmbeddingTable",
    "Reader",
    "Tokens",
    "VetoedReader",
    "load_reader",
    "new_reader",
]

DEFAULT_READER = "distilbert/distilbert-base-cased-distilled-squad"
HARDENED = "distilbert-hardened"  # the default reader with the adapter that comes with the package
ENCODERS = {  # Liu et al.'s, and RoBERTa
    "bert-base": "google-bert/bert-base-uncased",
    "bert-large": "google-bert/bert-large-uncased",
    "roberta": "FacebookAI/roberta-base",
    "ernie": "nghuyong/ernie-2.0-base-en",
}
UNTRAINED = (*PRESETS, *ENCODERS)


def load_reader(
    source: storage.PathLike | torch.nn.Module = DEFAULT_READER,
    *,
    tokenizer: Any = None,
    device: str | torch.device | None = None,
    precision: str = "auto",
) -> Reader:
    """A trained reader from `source`: a Hub name, a folder, or a Hugging Face model with its `tokenizer`.

    `device` is by default the best on which the reader works. `precision` is "float32", "bfloat16", "float16"
    or "auto", the quickest that is right for the device and the reader.
    """
    if isinstance(source, torch.nn.Module):
        if tokenizer is None:
            raise ValueError("A model needs its tokenizer: load_reader(model, tokenizer=...).")
        wrapped = HuggingFaceReader(source, tokenizer)
        wrapped.origin = f"a {type(source).__name__}"
        return placed(wrapped, device or wrapped.device, precision)
    if tokenizer is not None:
        raise ValueError("`tokenizer` goes with a model object; a name or a folder brings its own.")
    choose_device(device)  # a wrong name is found before the download
    try:
        reader = stored_reader(source)
    except SafetensorError as error:
        raise ValueError(
            f"The weights in {source} are damaged or cut off ({error}). Copy them again."
        ) from error
    reader.origin = Path(source).name if Path(source).is_absolute() else str(source)
    return placed(reader, device, precision).eval()


def new_reader(
    name: str,
    *,
    seed: int = 0,
    device: str | torch.device | None = None,
    precision: str = "auto",
    **settings: Any,
) -> Reader:
    """A reader to train, by `name`: a classic one such as "drqa", or a Hugging Face encoder with a new head.

    `seed` draws its weights, and `device` and `precision` are as in `load_reader`. A classic reader's
    `settings` are `size="small"`, `vectors=` a GloVe text file, and the fields of its `Shape`.
    """
    name = str(name)
    if settings and name not in PRESETS:
        raise ValueError(
            f"{next(iter(settings))!r} is a setting only of these readers: {', '.join(PRESETS)}."
        )
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        reader = (
            classic_reader(name, **settings)
            if name in PRESETS
            else HuggingFaceReader.from_pretrained(ENCODERS.get(name, name), new_head=True)
        )
    reader.origin = name
    return placed(reader, device, precision).eval()


def placed(reader: Reader, device: str | torch.device | None, precision: str) -> Reader:
    reader.to(choose_device(device, allow_mps=reader.works_on_mps)).precision = precision
    return reader


def stored_reader(source: storage.PathLike) -> Reader:
    folder = Path(source)
    if source in UNTRAINED and not folder.exists():
        raise ValueError(
            f"{source} comes with no trained weights: train it first (`train --model {source}`)."
        )
    if source == HARDENED and not folder.exists():
        return VetoedReader.from_adapter(stored_reader(DEFAULT_READER), storage.packaged(HARDENED))
    if not folder.exists() and (prepared := storage.data_folder() / "models" / source).exists():
        folder = prepared
    if (folder / "reader" / CONFIG_FILE).exists():  # a run's folder
        folder /= "reader"
    if not (folder / CONFIG_FILE).exists():
        return HuggingFaceReader.from_pretrained(str(folder if folder.exists() else source))
    return saved_reader(folder)
