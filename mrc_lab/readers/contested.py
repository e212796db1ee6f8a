"""A guarded reader's answer, and the answers that contradict it."""

from dataclasses import dataclass, replace
from html import escape
from typing import Any, Literal

from ..examples import Example, Judge, Prediction

Status = Literal["confirmed", "contested", "unconfirmed"]
SHOWN = 3  # rivals, in a notebook
CAPTIONS = {
    "confirmed": "Confirmed: the checker is sure of this answer, and of no other.",
    "contested": "Contested: the passage also gives another answer.",
    "unconfirmed": "Unconfirmed: the checker is sure of no answer.",
}


@dataclass(frozen=True)
class Rival(Prediction):
    """An answer that the checker is sure of, with its `score`, and the `sentence` in which it stands.

    `document` is its index among a retriever's documents, if the passage was retrieved.
    """

    score: float
    sentence: str
    document: int | None


@dataclass(frozen=True)
class GuardedPrediction(Prediction):
    """An answer with its `status`, and all the `rivals` that disagree with it, the surest first."""

    status: Status
    rivals: tuple[Rival, ...] = ()

    @property
    def is_contested(self) -> bool:
        return self.status == "contested"

    def html(self, caption: str) -> str:
        items = [
            f"<li><b>{escape(rival.quoted)}</b>, from {source(rival)}: {escape(rival.sentence)}</li>"
            for rival in self.rivals[:SHOWN]
        ]
        if len(self.rivals) > SHOWN:
            items.append(f"<li>and {len(self.rivals) - SHOWN} more</li>")
        return super().html(caption) + (
            '<div class="tex2jax_ignore mathjax_ignore" style="max-width:52em">'
            f"{CAPTIONS[self.status]}<ul>{''.join(items)}</ul></div>"
        )


def source(rival: Rival) -> str:
    return "the sentence" if rival.document is None else f"document {rival.document}"


def as_row(answer: Prediction) -> dict[str, Any]:
    """Any prediction as JSON, for a checkpoint."""
    row = {name: value for name, value in vars(answer).items() if name not in ("id", "example", "judge")}
    return row | ({"rivals": list(map(as_row, row["rivals"]))} if "rivals" in row else {})


def from_row(row: dict[str, Any] | list[Any], example: Example, judge: Judge | None) -> Prediction:
    if isinstance(row, list):  # as release 0.2 stored it
        row = dict(zip(("text", "start", "end", "probability"), row, strict=True))
    fields: dict[str, Any] = {"id": example.id, "example": example, "judge": judge}
    if "rivals" not in row:
        return Prediction(**row, **fields)
    rivals = tuple(Rival(**rival, **fields) for rival in row["rivals"])
    return replace(GuardedPrediction(**row, **fields), rivals=rivals)
