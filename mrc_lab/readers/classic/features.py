"""What a word-level reader knows about a passage word besides its vector."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ...language import FUNCTION_WORDS, related_words
from ..batch import Batch, Window
from .annotation import Word, annotate, annotate_alone


def question_words(window: Window) -> list[Word]:
    return annotate(window.source.example.question.strip())[: len(window.source.question.ids)]


def passage_words(window: Window) -> list[Word]:
    return annotate(window.source.example.context)[window.tokens.start : window.tokens.stop]


def candidate_words(window: Window) -> list[Word]:
    assert window.source.candidates is not None
    return annotate_alone(window.source.candidates.spellings)


def flag(name: str, question: Sequence[Word]) -> Callable[[Word], bool]:
    """The test of a word against `question`, for the binary feature of this `name`."""
    if name in ("synonym", "antonym"):
        lemmas = [word.lemma for word in question if word.text.lower() not in FUNCTION_WORDS]
        related = {other.lower() for lemma in lemmas for other in related_words(lemma)[name]}
        return lambda word: word.lemma in related or word.text.lower() in related
    form = {"match_cased": lambda w: w.text, "match_lemma": lambda w: w.lemma}.get(name, lower)
    asked = set(map(form, question))
    if name == "new_entity":
        return lambda word: word.entity > 0 and form(word) not in asked
    return lambda word: form(word) in asked


def lower(word: Word) -> str:
    return word.text.lower()


def passage_channel(
    batch: Batch, soft: Tensor | None, values: Callable[[list[list[Word]]], Tensor]
) -> Tensor:
    """`values` of each window's words. A soft token gets the weighted mean of its candidates' values."""
    real = values([passage_words(window) for window in batch.windows])
    if soft is None:
        return real
    offered = values([candidate_words(window) for window in batch.windows])
    return batch.fill_slots(real.to(soft), offered.to(soft), soft)


def flags(batch: Batch, soft: Tensor | None, names: Sequence[str]) -> Tensor:
    """The features `names` of `batch`, with `soft` in its slots: (windows, passage tokens, len(names))."""
    tests = [[flag(name, question_words(window)) for name in names] for window in batch.windows]

    def values(texts: list[list[Word]]) -> Tensor:
        rows = [
            torch.tensor([list(map(test, words)) for test in own]).view(len(own), len(words)).T
            for own, words in zip(tests, texts, strict=True)
        ]
        return pad_sequence(rows, batch_first=True).float().to(batch.device)

    return passage_channel(batch, soft, values)


def labels(batch: Batch, soft: Tensor | None, field: str, count: int) -> Tensor:
    """(windows, passage tokens, count + 1): each word's "tag" or "entity", one-hot."""

    def values(texts: list[list[Word]]) -> Tensor:
        rows = [torch.tensor([getattr(word, field) for word in words]) for words in texts]
        return torch.eye(count + 1, device=batch.device)[pad_sequence(rows, batch_first=True)]

    return passage_channel(batch, soft, values)


def term_frequency(batch: Batch, soft: Tensor | None) -> Tensor:
    """(windows, passage tokens, 1): a word's share of its window. A slot counts towards each candidate."""
    real, mixed = [], []
    on_host = None if soft is None else soft.cpu()  # one copy, and not one for each window
    for window in batch.windows:
        words, slots = passage_words(window), window.source.slots if soft is not None else range(0)
        kinds: dict[str, int] = {}
        own, offered = (
            torch.tensor([kinds.setdefault(lower(w), len(kinds)) for w in text], dtype=torch.long)
            for text in (words, candidate_words(window) if slots else [])
        )
        is_real = torch.tensor([token not in slots for token in window.tokens])
        counts = own[is_real].bincount(minlength=len(kinds)).float()
        if on_host is not None:
            seen = [token - slots.start for token in slots if token in window.tokens]
            weights = on_host[window.owner, seen, : len(offered)].sum(0)
            counts = counts.to(on_host).index_add(0, offered, weights)
        real.append(counts[own, None] / len(words))
        mixed.append(counts[offered, None] / len(words))
    values, candidates = (pad_sequence(rows, batch_first=True).to(batch.device) for rows in (real, mixed))
    return values if soft is None else batch.fill_slots(values, candidates, soft)
