"""What a word-level reader knows about a passage word besides its vector."""

from collections.abc import Callable, Sequence
from functools import lru_cache, wraps
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from ...language import FUNCTION_WORDS, related_words
from ..batch import Batch, Window
from .annotation import Word, annotate, annotate_alone
from .word_table import (
    CASED,
    ENTITY,
    LEMMA,
    LETTERS,
    TAG,
    UNCASED,
    as_table,
    number_of,
    padded_tables,
    tables,
)

RELATIONS = ("synonym", "antonym")

Kept = TypeVar("Kept")


def question_words(window: Window) -> list[Word]:
    return annotate(window.source.example.question.strip())[: len(window.source.question.ids)]


def passage_words(window: Window) -> list[Word]:
    return annotate(window.source.example.context)[window.tokens.start : window.tokens.stop]


def candidate_words(window: Window) -> list[Word]:
    assert window.source.candidates is not None
    return annotate_alone(window.source.candidates.spellings)


def once_for_a_batch(work: Callable[..., Kept]) -> Callable[..., Kept]:
    """An attack reads the same batch at every step."""

    @wraps(work)
    def kept(batch: Batch, *details: Any) -> Kept:
        if (work, *details) not in batch.kept:
            batch.kept[work, *details] = work(batch, *details)
        return batch.kept[work, *details]

    return kept


@lru_cache(maxsize=4096)
def candidate_table(spellings: tuple[str, ...]) -> np.ndarray:
    return as_table(annotate_alone(spellings))


@once_for_a_batch
def table(batch: Batch, part: str) -> np.ndarray:
    """(windows, words, columns), for each window's "question", "passage" or "candidates"."""

    def own(window: Window) -> np.ndarray:
        source = window.source
        if part == "question":
            return tables[source.example.question.strip()][: len(source.question.ids)]
        if part == "passage":
            return tables[source.example.context][window.tokens.start : window.tokens.stop]
        assert source.candidates is not None
        return candidate_table(tuple(source.candidates.spellings))

    return padded_tables(list(map(own, batch.windows)))


@once_for_a_batch
def column(batch: Batch, part: str, number: int) -> Tensor:
    return torch.from_numpy(table(batch, part)[..., number].astype(np.int64)).to(batch.device)


def passage_channel(batch: Batch, soft: Tensor | None, values: Callable[[str], Tensor]) -> Tensor:
    """`values` of the passage's words. A soft token gets the weighted mean of its candidates' values."""
    if soft is None:
        return values("passage")
    return batch.fill_slots(values("passage").to(soft), values("candidates").to(soft), soft)


def among(words: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Whether each of (windows, words) numbers is one of its window's (windows, wanted) numbers."""
    return (words[:, :, None] == wanted[:, None, :]).any(-1) & (words > 0)


def question_matches(name: str, words: np.ndarray, questions: np.ndarray) -> np.ndarray:
    form = {"match_cased": CASED, "match_lemma": LEMMA}.get(name, UNCASED)
    is_asked = among(words[..., form], questions[..., form])
    return (words[..., ENTITY] > 0) & ~is_asked if name == "new_entity" else is_asked


def relatives(name: str, words: np.ndarray, question: Sequence[Word]) -> np.ndarray:
    """Whether each of one table's `words` is a "synonym", or an "antonym", of a word of the question."""
    lemmas = [word.lemma for word in question if word.text.lower() not in FUNCTION_WORDS]
    related = [number_of[other.lower()] for lemma in lemmas for other in related_words(lemma)[name]]
    return np.isin(words[:, [LEMMA, UNCASED]], related).any(-1)


def flag(name: str, question: Sequence[Word]) -> Callable[[Word], bool]:
    """The test of a word against `question`, for the binary feature of this `name`."""
    if name in RELATIONS:
        return lambda word: bool(relatives(name, as_table([word]), question).item())
    return lambda word: bool(question_matches(name, as_table([word])[None], as_table(question)[None]).item())


@once_for_a_batch
def flags_of(batch: Batch, part: str, names: tuple[str, ...]) -> Tensor:
    words = table(batch, part)
    found = np.zeros((*words.shape[:2], len(names)), np.float32)
    for i, name in enumerate(names):
        if name in RELATIONS:
            pairs = zip(words, map(question_words, batch.windows), strict=True)
            found[..., i] = [relatives(name, own, question) for own, question in pairs]
        else:
            found[..., i] = question_matches(name, words, table(batch, "question"))
    return torch.from_numpy(found).to(batch.device)


def flags(batch: Batch, soft: Tensor | None, names: Sequence[str]) -> Tensor:
    """The features `names` of `batch`, with `soft` in its slots: (windows, passage tokens, len(names))."""
    return passage_channel(batch, soft, lambda part: flags_of(batch, part, tuple(names)))


def labels(batch: Batch, soft: Tensor | None, field: str, count: int) -> Tensor:
    """(windows, passage tokens, count + 1): each word's "tag" or "entity", one-hot."""
    one_hot = torch.eye(count + 1, device=batch.device)
    number = {"tag": TAG, "entity": ENTITY}[field]
    return passage_channel(batch, soft, lambda part: one_hot[column(batch, part, number)])


def term_frequency(batch: Batch, soft: Tensor | None) -> Tensor:
    """(windows, passage tokens, 1): a word's share of its window. A slot counts towards each candidate."""
    words = column(batch, "passage", UNCASED)
    weights = batch.passage_mask.float()
    length = weights.sum(1)[:, None, None]
    if soft is not None:
        is_real, candidate_weights = batch.slot_weights(soft)
        words = torch.cat([words, column(batch, "candidates", UNCASED)], 1)
        weights = torch.cat([weights * is_real, candidate_weights], 1)

    def frequency(part: str) -> Tensor:
        is_same = column(batch, part, UNCASED)[:, :, None] == words[:, None, :]
        return (is_same * weights[:, None, :]).sum(-1, keepdim=True) / length

    return passage_channel(batch, soft, frequency)


@once_for_a_batch
def spellings(batch: Batch, part: str) -> tuple[Tensor, Tensor]:
    """The bytes of each distinct word, (distinct, 16), and which of them each word is, (windows, words)."""
    words = table(batch, part)
    _, first, which = np.unique(words[..., CASED], return_index=True, return_inverse=True)
    order = first.argsort()  # as they appear: their numbers depend on what else has been read
    letters = words.reshape(-1, words.shape[-1])[first[order], LETTERS].copy().view(np.uint8)
    which = order.argsort()[which].reshape(words.shape[:2])
    return torch.from_numpy(letters).to(batch.device).long(), torch.from_numpy(which).to(batch.device).long()
