"""SQuAD v1.1's exact match and F1, the two ways to score an attacked set, and bootstrap intervals."""

import re
import string
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

import numpy as np

from .examples import Example, Prediction, labelled

Aggregate = Literal["mean", "worst"]

WITHOUT_PUNCTUATION = str.maketrans("", "", string.punctuation)
ARTICLES = re.compile(r"\b(a|an|the)\b")
# Thai, Lao, Tibetan, Burmese, Khmer, kana and Chinese characters.
UNSPACED = re.compile(r"[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


def answer_words(text: str) -> list[str]:
    """The words that SQuAD compares: lower case, without ASCII punctuation and English articles."""
    return ARTICLES.sub(" ", text.lower().translate(WITHOUT_PUNCTUATION)).split()


def exact_match(text: str, example: Example) -> float:
    """1 if `text` has the same words as any gold answer, else 0."""
    return float(any(answer_words(text) == answer_words(gold.text) for gold in example.answers))


def f1(text: str, example: Example) -> float:
    """Word overlap, from 0 to 1, with the gold answer that suits `text` best."""
    predicted = Counter(answer_words(text))
    golds = [Counter(answer_words(gold.text)) for gold in example.answers]
    return max(2 * (predicted & gold).total() / max(predicted.total() + gold.total(), 1) for gold in golds)


def plain_words(text: str) -> list[str]:
    """Words split at any punctuation, so that "Paris's" and “Paris” both hold "paris"."""
    return answer_words(re.sub(r"\W", " ", text))


def contains_answer(text: str, example: Example) -> bool:
    """Whether the words of a gold answer stand together in `text`."""
    return any(
        (not gold.text.isascii() and gold.text in text)  # some scripts have no spaces
        or (split(gold.text) and f" {' '.join(split(gold.text))} " in f" {' '.join(split(text))} ")
        for gold in example.answers
        for split in (answer_words, plain_words)
    )


def without_answer_words(words: Iterable[str], example: Example) -> list[str]:
    gold = {word for a in example.answers for word in answer_words(a.text) + plain_words(a.text)}
    return [word for word in words if gold.isdisjoint(answer_words(word) + plain_words(word))]


@dataclass(frozen=True)
class Score:
    """EM and F1 in percent over `n` rows. `rows` maps each question to the (EM, F1) pairs that counted."""

    em: float
    f1: float
    n: int
    rows: dict[str, list[tuple[float, float]]] = field(repr=False)

    def f1_interval(self, *, seed: int = 0) -> tuple[float, float]:
        """A 95% bootstrap interval for F1, resampling questions."""
        totals = [100 * sum(row_f1 for _, row_f1 in rows) for rows in self.rows.values()]
        return bootstrap_interval(totals, [len(rows) for rows in self.rows.values()], seed=seed)


def score(
    examples: Sequence[Example],
    predictions: Iterable[Prediction] | Mapping[str, str],
    *,
    aggregate: Aggregate = "mean",
) -> Score:
    """Score predictions, or an `{id: text}` mapping. A missing prediction scores 0.

    "mean" averages over all rows. "worst" keeps, for each question, its attacked row with the lowest F1,
    or its clean row if it has no attacked one.
    """
    if aggregate not in ("mean", "worst"):
        raise ValueError(f"aggregate is 'mean' or 'worst', not {aggregate!r}.")
    if not (examples := labelled(examples, "scoring")):
        raise ValueError("There are no examples to score.")
    texts = predictions if isinstance(predictions, Mapping) else {p.id: p.text for p in predictions}
    if missing := [example.id for example in examples if example.id not in texts]:
        warnings.warn(f"{len(missing)} examples, such as {missing[0]!r}, have no prediction.", stacklevel=2)
    if sum(bool(UNSPACED.search(example.answers[0].text)) for example in examples) > len(examples) / 10:
        warnings.warn(
            "SQuAD's F1 splits on spaces, so without them it gives no partial credit.", stacklevel=2
        )

    rows = defaultdict(list)
    for example in counted_rows(examples, texts, aggregate):
        text = texts.get(example.id)
        marks = (0.0, 0.0) if text is None else (exact_match(text, example), f1(text, example))
        rows[example.question_id].append(marks)
    ems, f1s = zip(*(pair for pairs in rows.values() for pair in pairs), strict=True)
    return Score(100 * fmean(ems), 100 * fmean(f1s), len(f1s), dict(rows))


def counted_rows(
    examples: Sequence[Example], texts: Mapping[str, str], aggregate: Aggregate
) -> list[Example]:
    if aggregate == "mean":
        return list(examples)
    groups = defaultdict(list)
    for example in examples:
        groups[example.question_id].append(example)
    attacked = ([example for example in group if example.is_attacked] or group for group in groups.values())
    return [min(group, key=lambda e: f1(texts.get(e.id, ""), e)) for group in attacked]


def resamples(questions: int, *, seed: int = 0) -> np.ndarray:
    """(2,000, questions): how often each bootstrap resample holds each question."""
    rng = np.random.default_rng(seed)
    draws = (rng.integers(questions, size=questions) for _ in range(2000))
    return np.stack([np.bincount(draw, minlength=questions) for draw in draws])


def bootstrap_interval(
    totals: Sequence[float], counts: Sequence[float] | None = None, *, seed: int = 0
) -> tuple[float, float]:
    """A 95% percentile interval for sum(totals) / sum(counts), with one entry for each question."""
    weights = resamples(len(totals), seed=seed)
    means = weights @ np.asarray(totals) / (len(totals) if counts is None else weights @ np.asarray(counts))
    low, high = np.percentile(means, [2.5, 97.5])
    return float(low), float(high)


def rate_interval(successes: int, n: int) -> tuple[float, float]:
    """Wilson's 95% interval for a rate, in percent. Unlike the bootstrap's, it has width at 0 and at n."""
    z = 1.959964
    centre = (successes + z**2 / 2) / (n + z**2)
    half = z * (successes * (n - successes) / n + z**2 / 4) ** 0.5 / (n + z**2)
    return 100 * max(centre - half, 0), 100 * min(centre + half, 1)
