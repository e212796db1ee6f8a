"""A defence is a reader around another reader."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch

from .._runtime import storage
from ..examples import Example, Prediction
from ..highlight import Span
from ..readers import BaseReader, Reader
from ..readers.base import forwarded, saved_reader
from .excerpts import Excerpt

WRAPPED = "reader-inside"  # in a saved defence's folder


class Defence(BaseReader):
    """A `BaseReader` around `reader`. A subclass writes `rank_answers`, and attacks are judged by that.

    Their gradients come from the wrapped reader. A subclass passes its other arguments on to this constructor
    as `settings`, and is rebuilt from them on loading.
    """

    writes = forwarded("reader", "writes")
    abstains = forwarded("reader", "abstains")
    judge = forwarded("reader", "judge")
    precision = forwarded("reader", "precision")
    can_be_saved = forwarded("reader", "can_be_saved")

    def __init__(self, reader: BaseReader, **settings: Any) -> None:
        if not isinstance(reader, BaseReader):
            raise TypeError(
                f"A defence wraps a reader, such as `load_reader` gives, and not a {type(reader).__name__}."
            )
        super().__init__(**settings)
        self.reader = reader
        self.works_on_mps = reader.works_on_mps
        self.origin = f"{reader.origin}, behind {type(self).__name__}"

    def answer_from(
        self, examples: Sequence[Example], kept: Sequence[Sequence[Span]], *, k: int, progress: bool
    ) -> list[list[Prediction]]:
        """The wrapped reader's `k` best answers to `examples`, from only the `kept` spans of each passage.

        Their own spans count in the whole passage. Where nothing is kept, there is no answer. `progress`
        shows a bar.
        """
        excerpts = [Excerpt(example.context, spans) for example, spans in zip(examples, kept, strict=True)]
        shortened = {i: replace(examples[i], context=own.text) for i, own in enumerate(excerpts) if own.text}
        answers = self.reader.top_spans(list(shortened.values()), k=k, progress=progress)
        certainty = None if self.writes else 1.0
        ranked = [[Prediction(example.id, "", 0, 0, certainty, example)] for example in examples]
        for i, predictions in zip(shortened, answers, strict=True):
            ranked[i] = [excerpts[i].in_passage(prediction) for prediction in predictions]
        return ranked

    def gradient_source(self, example: Example) -> Reader | None:
        return self.reader.gradient_source(example)

    @property
    def undefended(self) -> BaseReader:
        return self.reader.undefended

    @contextmanager
    def one_job(self) -> Iterator[None]:
        with self.reader.one_job():
            yield

    @property
    def device(self) -> torch.device:
        return self.reader.device

    def to(self, device: str | torch.device) -> Self:
        self.reader.to(device)
        return self

    def fingerprint(self) -> str:
        return storage.fingerprint([super().fingerprint(), self.reader.fingerprint()])

    def save_weights(self, folder: Path) -> None:
        self.reader.save(folder / WRAPPED)

    @classmethod
    def restore(cls, folder: Path, settings: dict[str, Any]) -> Self:
        return cls(saved_reader(folder / WRAPPED), **settings)


def setting(name: str) -> Any:
    """A property that lives in `settings`, so that a change to it is saved and alters the fingerprint."""
    return property(
        lambda defence: defence.settings[name],
        lambda defence, value: defence.settings.update({name: value}),
    )
