"""Opening and saving a Hugging Face checkpoint, which may be a PEFT adapter on another."""

import copy
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch

from .._runtime import storage


def adapter_config(name: str) -> dict[str, Any] | None:
    path = Path(name, "adapter_config.json") if Path(name).is_dir() else downloaded_adapter_config(name)
    return storage.read_json(path) if path and Path(path).exists() else None


@cache
def downloaded_adapter_config(name: str) -> str | None:
    from transformers.utils import find_adapter_config_file

    return find_adapter_config_file(name)


def base_of(name: str) -> str:
    """Where the weights are: an adapter's own folder if it has them, and else the model that it names."""
    config = None if Path(name, "config.json").exists() else adapter_config(name)
    if config and not config.get("base_model_name_or_path"):
        raise ValueError("its adapter_config.json names no base model")
    return storage.prepared(config["base_model_name_or_path"]) if config else name


@contextmanager
def without_adapter(name: str) -> Iterator[str]:
    """transformers would attach an adapter that lies beside the weights, in a form that cannot be trained."""
    if not Path(name, "adapter_config.json").exists():
        yield name
        return
    with tempfile.TemporaryDirectory() as scratch:
        for file in Path(name).absolute().iterdir():
            if file.is_file() and not file.name.startswith("adapter_"):
                (shutil.copy if os.name == "nt" else os.symlink)(file, Path(scratch, file.name))
        yield scratch


def open_checkpoint(kind: Any, name: str) -> tuple[Any, Any, set[str]]:
    """The model as the Auto class `kind`, with any adapter merged; its tokenizer; the weights it lacks."""
    from transformers import AutoTokenizer

    base = base_of(name)
    with quiet_transformers(), without_adapter(base) as weights:
        options = {"dtype": torch.float32, "output_loading_info": True, "trust_remote_code": False}
        model, report = kind.from_pretrained(weights, **options)
        missing = set(report["missing_keys"])
        if config := adapter_config(name):
            from peft import PeftModel

            model = merged(PeftModel.from_pretrained(model, name))
            trained = config.get("modules_to_save") or ()
            missing = {key for key in missing if not any(part in trained for part in key.split("."))}
        has_tokenizer = Path(name, "tokenizer_config.json").exists()
        tokenizer = AutoTokenizer.from_pretrained(name if has_tokenizer else base, trust_remote_code=False)
    return model, tokenizer, missing


def save_checkpoint(model: Any, tokenizer: Any, folder: Path) -> None:
    """In transformers' own layout, so that other tools open it too."""
    with quiet_transformers():
        model.save_pretrained(folder)
        tokenizer.save_pretrained(folder)


def merged(adapted: Any) -> Any:
    """A `PeftModel` as an ordinary model, all of which can be trained."""
    if adapted.active_peft_config.is_prompt_learning:
        raise ValueError(
            "a PEFT adapter must be one that can be merged, such as LoRA, and not a learned prompt"
        )
    return adapted.merge_and_unload().requires_grad_()


def plain_model(model: Any) -> Any:
    """The user's own `PeftModel` stays as it is."""
    return merged(copy.deepcopy(model)) if hasattr(model, "active_peft_config") else model


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hide the bars and reports of loading and saving; we raise for what matters in them."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(lambda bar, args, kwargs: bar(*args, **kwargs | {"disable": True}))
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
