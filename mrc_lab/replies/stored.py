"""Predictions in the forms that other tools store."""

from collections.abc import Mapping
from typing import Any

from .._runtime.storage import cell_text
from ..examples import Prediction


def given_texts(predictions: Any) -> tuple[dict[str, str], list[Prediction]]:
    """The answers by id, from any form that `score` takes; and those among them that are `Prediction`s."""
    if hasattr(predictions, "columns"):  # a DataFrame
        predictions = predictions.to_dict("records")
    if hasattr(predictions, "items"):
        return {as_text(key): as_text(value) for key, value in predictions.items()}, []
    listed = list(predictions)
    from_readers = [item for item in listed if isinstance(item, Prediction)]
    records = [item for item in listed if not isinstance(item, Prediction)]
    if not all(isinstance(record, Mapping) and "id" in record for record in records):
        raise ValueError(
            'Give predictions, an {id: text} mapping, or records with "id" and "prediction_text".'
        )
    texts = {p.id: p.text for p in from_readers} | {as_text(r["id"]): as_text(r) for r in records}
    return texts, from_readers


def as_text(value: Any) -> str:
    """A table turns "1874" into 1874 or 1874.0, and an empty answer into NaN."""
    if isinstance(value, Prediction):
        return value.text
    if isinstance(value, Mapping):
        keys = [key for key in ("prediction_text", "prediction", "answer", "text") if key in value]
        if not keys:
            raise ValueError(f'A prediction has no "prediction_text". It has: {", ".join(map(str, value))}.')
        return as_text(value[keys[0]])
    if isinstance(value, list | tuple):
        raise ValueError(f"A prediction must be one text, not a list such as {value!r:.60}.")
    return cell_text(value)
