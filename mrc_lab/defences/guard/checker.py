"""The guard's checker: TinyRoBERTa, with a LoRA adapter that was trained on single sentences."""

import json
from pathlib import Path
from typing import Any

import torch

from ..._runtime import storage
from ...readers import SHIPPED, stored_reader
from ...readers.huggingface import HuggingFaceReader
from ...readers.pretrained import merged
from ..adapter_file import other_weights, read_adapter, write_adapter

CHECKER = "tinyroberta-checker"
CHECKERS_BASE = "deepset/tinyroberta-squad2"
BASE_FILE = "base.json"
WEIGHTS_FILE = "adapter_model.safetensors"  # peft's name, so that peft opens the folder too
LORA_SETTINGS = ("peft_type", "base_model_name_or_path", "r", "lora_alpha", "target_modules")


def save_lora(adapted: Any, base_fingerprint: str, folder: Path) -> None:
    """Write the adapter of a `PeftModel`, and which weights it was made for."""
    from peft import get_peft_model_state_dict

    with storage.atomic(folder, overwrite=True, marker=WEIGHTS_FILE) as scratch:
        # peft's own file lists every option of its version, and an older one warns of those that it lacks.
        config = {name: getattr(adapted.active_peft_config, name) for name in LORA_SETTINGS}
        storage.write_text(scratch / "adapter_config.json", json.dumps(config, indent=1) + "\n")
        write_adapter(get_peft_model_state_dict(adapted, save_embedding_layers=False), scratch / WEIGHTS_FILE)
        storage.write_record(scratch / BASE_FILE, "adapter", {"base": base_fingerprint})


def with_lora(base: Any, folder: Path) -> HuggingFaceReader:
    """The reader `base`, with the adapter in `folder` merged into its weights."""
    from peft import LoraConfig, get_peft_model, get_peft_model_state_dict, set_peft_model_state_dict

    if storage.read_record(folder / BASE_FILE, "adapter")["base"] != base.fingerprint():
        raise other_weights(folder)
    config = LoraConfig.from_pretrained(str(folder))
    config.base_model_name_or_path = base.model.name_or_path  # which may be a local copy
    with torch.random.fork_rng([]):  # peft draws a start, and the caller's draws must go on as before
        adapted = get_peft_model(base.model, config)
    like = get_peft_model_state_dict(adapted, save_embedding_layers=False)
    set_peft_model_state_dict(adapted, read_adapter(folder / WEIGHTS_FILE, like))
    base.model = merged(adapted)
    return base


def shipped_checker() -> HuggingFaceReader:
    return with_lora(stored_reader(CHECKERS_BASE), storage.packaged(CHECKER))


SHIPPED[CHECKER] = shipped_checker
