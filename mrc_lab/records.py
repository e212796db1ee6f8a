"""What a saved output says about how it was made. A record never holds passage text."""

from collections.abc import Mapping, Sequence
from typing import Any

from ._runtime import storage
from .examples import Example
from .metrics import Score
from .readers import BaseReader


def provenance(reader: BaseReader, examples: Sequence[Example], *, seed: int) -> dict[str, Any]:
    return {
        "seed": seed,
        "reader_fingerprint": reader.fingerprint(),
        "data_fingerprint": storage.fingerprint(list(examples)),
        "device": str(reader.device),
        "precision": reader.precision,
        "abstains": reader.abstains,
        "environment": storage.environment(),
    }


def identity(record: Mapping[str, Any]) -> dict[str, Any]:
    """The part of a record that must stay the same when a run is resumed."""
    kind_of_device = record["device"].partition(":")[0]
    return {key: value for key, value in record.items() if key != "environment"} | {"device": kind_of_device}


def score_summary(score: Score) -> dict[str, Any]:
    return {"em": score.em, "f1": score.f1, "f1_interval": score.f1_interval(), "n": score.n} | (
        {"lenient": True} if score.lenient else {}
    )


def score_rows(score: Score) -> dict[str, list[list[float]]]:
    """Each question's [EM, F1] rows, from which the summary can be recomputed."""
    return {key: [[int(em), round(f1, 6)] for em, f1 in rows] for key, rows in score.rows.items()}


def scores(by_set: Mapping[str, Score]) -> dict[str, Any]:
    return {
        "summary": {label: score_summary(score) for label, score in by_set.items()},
        "questions": {label: score_rows(score) for label, score in by_set.items()},
    }
