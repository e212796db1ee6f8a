"""Pretrained word vectors: spaCy's, or a GloVe text file's."""

import hashlib
import json
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from ..._runtime import storage
from ...language import load_spacy

WORDS_FILE, VECTORS_FILE = "words.json", "vectors.safetensors"


class WordVectors:
    """`matrix[rows[word]]` is a word's vector, kept in float16. Row 0 is zero, for unknown words."""

    def __init__(self, rows: Mapping[str, int], matrix: Tensor) -> None:
        self.rows = rows
        self.matrix = matrix.half()
        self.copies: dict[torch.device, Tensor] = {}

    def __deepcopy__(self, memo: Any) -> Self:
        return self  # large and never trained, so all copies of a reader share them

    def row(self, word: str) -> int:
        return self.rows.get(word) or self.rows.get(word.lower(), 0)

    def on(self, device: torch.device) -> Tensor:
        if device not in self.copies:
            self.copies[device] = self.matrix.to(device)
        return self.copies[device]

    @cached_property
    def spellings(self) -> list[str]:
        """Each row's word, in the form that `EmbeddingTable` asks for."""
        words = {row: word for word, row in self.rows.items() if word.isalnum()}
        return [f" {words[row]}" if row in words else "" for row in range(len(self.matrix))]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.matrix.contiguous().numpy().data).hexdigest()

    def save(self, folder: Path) -> None:
        (folder / WORDS_FILE).write_text(json.dumps(self.rows), encoding="ascii")
        save_file({"vectors": self.matrix.contiguous()}, folder / VECTORS_FILE)

    @classmethod
    def load(cls, folder: Path) -> Self:
        matrix = load_file(folder / VECTORS_FILE)["vectors"].clone()  # so that the file is not kept mapped
        return cls(storage.read_json(folder / WORDS_FILE), matrix)


@cache
def spacy_vectors() -> WordVectors:
    """The large model's 343,000 uncased vectors. Once they are in the cache, they need no spaCy.

    The medium model's will not do: it gives "when", "where" and "good" one and the same vector.
    """
    folder = storage.cache_folder() / "en_core_web_lg-3.8"
    if not folder.exists():
        vocabulary = load_spacy("en_core_web_lg").vocab
        rows = {vocabulary.strings[key].lower(): row + 1 for key, row in vocabulary.vectors.key2row.items()}
        matrix = torch.from_numpy(np.pad(vocabulary.vectors.data, ((1, 0), (0, 0))))
        with storage.atomic(folder, overwrite=True, marker=WORDS_FILE) as scratch:
            scratch.mkdir()
            WordVectors(rows, matrix).save(scratch)
    return WordVectors.load(folder)


def glove_vectors(path: storage.PathLike) -> WordVectors:
    """A word and its numbers on each line. word2vec's header line is skipped; a word's first entry counts."""
    rows: dict[str, int] = {}
    vectors: list[np.ndarray] = []
    number = width = 0
    try:
        with Path(path).open(encoding="utf-8-sig", newline="\n") as file:
            for line in file:
                number += 1
                cells = line.rstrip().replace("\t", " ").split(" ")
                if cells == [""] or (not width and len(cells) == 2 and "".join(cells).isdigit()):
                    continue
                width = width or len(cells) - 1
                word = " ".join(cells[:-width])  # a few of GloVe's own words have spaces in them
                vector = np.array(cells[-width:], dtype=np.float32)
                if len(cells) <= width or not np.isfinite(vector).all():
                    raise ValueError(f"expected a word and {width} numbers")
                if word not in rows:
                    vectors.append(vector)
                    rows[word] = len(vectors)
    except UnicodeDecodeError as error:
        raise ValueError(f"{path} is not UTF-8 text. Unpack it, if it is an archive.") from error
    except ValueError as error:
        raise ValueError(f"{path}, line {number}, is not in GloVe's text format: {error}.") from error
    if not vectors:
        raise ValueError(f"{path} holds no word vectors.")
    return WordVectors(rows, torch.from_numpy(np.stack([np.zeros_like(vectors[0]), *vectors])))
