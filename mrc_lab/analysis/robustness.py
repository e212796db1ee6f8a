"""From each row's score to a table's cells, with intervals that resample questions."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from ..examples import Example, Prediction
from ..language import WH_WORDS, WORD
from ..metrics import counted_rows, exact_match, f1, resamples
from .columns import Column

AVERAGE = "average"
QUESTION_TYPES = {word: word for word in WH_WORDS} | {"whom": "who", "whose": "who"}


def question_type(question: str) -> str:
    words = WORD.findall(question.lower())
    for word, following in zip(words, [*words[1:], ""], strict=False):
        if word in QUESTION_TYPES:
            return "how many" if word == "how" and following in ("many", "much") else QUESTION_TYPES[word]
    return "other"


def insertion_position(example: Example) -> str:
    if example.insertion is None:
        return "none"
    if not example.context[example.insertion.end :].strip():
        return "end"
    return "middle" if example.context[: example.insertion.start].strip() else "start"


def scored_rows(
    reader: str, column: Column, predictions: Mapping[str, Prediction]
) -> Iterator[dict[str, Any]]:
    texts = {example.id: predictions[example.id].text for example in column.examples}
    for example in counted_rows(column.examples, texts, column.aggregate):
        yield {
            "reader": reader,
            "set": column.label,
            "question_id": example.question_id,
            "id": example.id,
            "em": 100 * exact_match(texts[example.id], example),
            "f1": 100 * f1(texts[example.id], example),
            "question_type": question_type(example.question),
            "position": insertion_position(example),
        }


def estimate(scores: pd.DataFrame, *, seed: int) -> pd.DataFrame:
    """F1 for each (reader, set): as measured in the first row, and in the others on resampled questions.

    All cells share the resamples, so a difference or an average of columns has a paired interval.
    """
    cells = scores.groupby(["question_id", "reader", "set"], sort=False)["f1"].agg(["sum", "count"])
    totals, counts = (cells[name].unstack(["reader", "set"], fill_value=0) for name in ("sum", "count"))
    weights = np.vstack([np.ones(len(totals)), resamples(len(totals), seed=seed)])
    with np.errstate(invalid="ignore"):  # a resample may miss every question of a small set
        return pd.DataFrame(
            weights @ totals.to_numpy() / (weights @ counts.to_numpy()), columns=totals.columns
        )


def with_interval(draws: pd.Series) -> dict[str, float]:
    low, high = draws.iloc[1:].quantile([0.025, 0.975])
    return {"f1": draws.iloc[0], "low": low, "high": high}


def summarise(
    scores: pd.DataFrame, averaged: Sequence[str] = (), *, seed: int
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row for each cell, and a row for each difference between two readers' cells."""
    draws = estimate(scores, seed=seed)
    groups = dict(list(scores.groupby(["reader", "set"], sort=False)))
    for reader in scores["reader"].unique() if averaged else ():
        draws[reader, AVERAGE] = draws[reader][list(averaged)].mean(axis=1, skipna=False)
        groups[reader, AVERAGE] = scores[(scores["reader"] == reader) & scores["set"].isin(averaged)]
    cells = [
        {"reader": reader, "set": label, **with_interval(draws[reader, label])}
        | {"em": rows.groupby("set")["em"].mean().mean(), "n": len(rows)}
        | {"questions": rows["question_id"].nunique()}
        for (reader, label), rows in groups.items()
    ]
    differences = [
        {
            "reader": reader,
            "minus": other,
            "set": label,
            **with_interval(draws[reader, label] - draws[other, label]),
        }
        | {"questions": groups[reader, label]["question_id"].nunique()}
        for (other, other_label), (reader, label) in combinations(groups, 2)
        if label == other_label
    ]
    names = ["reader", "minus", "set", "f1", "low", "high", "questions"]
    return pd.DataFrame(cells), pd.DataFrame(differences, columns=names)


def breakdown(scores: pd.DataFrame, by: str, *, seed: int) -> pd.DataFrame:
    """The cells again, for each "question_type" or each "position" of the inserted text."""
    if by not in ("question_type", "position"):
        raise ValueError(f"A breakdown is by 'question_type' or 'position', not {by!r}.")
    parts = {kind: summarise(rows, seed=seed)[0] for kind, rows in scores.groupby(by)}
    return pd.concat(parts, names=[by]).reset_index(by).reset_index(drop=True)
