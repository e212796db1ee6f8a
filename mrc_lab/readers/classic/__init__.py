"""The word-level readers of the two papers, by name."""

from typing import Any

from ..._runtime import storage
from .annotation import annotate
from .base import WordReader
from .bidaf import BiDAF
from .contextual import MINILM
from .documentqa import DocumentQA
from .drqa import ABLATION, DrQA
from .features import flag, flags
from .fusionnet import FusionNet
from .layers import OverQuestion, Trilinear
from .qanet import QANet
from .vectors import glove_vectors, spacy_vectors

__all__ = ["ABLATION", "OverQuestion", "Trilinear", "annotate", "flag", "flags"]

PRESETS: dict[str, tuple[type[WordReader], dict[str, Any]]] = {
    **{name: (DrQA, changes) for name, changes in ABLATION.items()},
    "drqa-final": (DrQA, ABLATION["drqa-synonym-ner"]),  # the paper does not say; this is its best row
    "bidaf": (BiDAF, {}),
    "documentqa": (DocumentQA, {}),
    "documentqa-contextual": (DocumentQA, {"encoder": MINILM}),
    "qanet": (QANet, {}),
    "fusionnet": (FusionNet, {}),
}


def classic_reader(
    name: str, *, size: str = "published", vectors: storage.PathLike | None = None, **changes: Any
) -> WordReader:
    if size not in ("published", "small"):
        raise ValueError(f"size is 'published' or 'small', not {size!r}.")
    kind, preset = PRESETS[name]
    settings = (kind.SMALL if size == "small" else {}) | preset | changes
    return kind(spacy_vectors() if vectors is None else glove_vectors(vectors), **settings)
