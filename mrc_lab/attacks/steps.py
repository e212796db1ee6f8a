"""One step of a gradient attack. Nothing is decoded, or leaves the device, until it is asked for."""

from dataclasses import dataclass, field
from functools import cached_property

import torch
from torch import Tensor

from ..examples import Example, Prediction
from ..metrics import is_fooled
from ..readers.batch import StartEnd
from .base import Cost, Edit, is_win
from .fairness import is_fair
from .paper import PaperSettings, greedy_sample
from .soft_text import Reading, SoftText
from .vocabulary import LocalVocabulary


@dataclass(eq=False)
class Step:
    """One example's state at one step, before the update."""

    number: int  # from 0
    settings: PaperSettings = field(repr=False)
    reading: Reading = field(repr=False)
    row: int = field(repr=False)  # of the reading's batch
    prediction: Prediction | None = None  # the reader's answer to `example`, at the steps that ask for it
    edit: Edit | None = None  # set at the example's last step
    stage: str = "descent"  # or "try"; in the default attack also "sentence" or "swap"
    surprise: float | None = None  # a language model's, at a winning sentence

    @property
    def soft_text(self) -> SoftText:
        return self.reading.texts[self.row]

    @property
    def original(self) -> Example:
        return self.soft_text.target.example

    @property
    def vocabulary(self) -> LocalVocabulary:
        return self.soft_text.vocabulary

    @property
    def cropped(self) -> bool:
        """Whether the losses and the soft prediction saw the answer sentence alone."""
        return self.soft_text.cropped

    @cached_property
    def losses(self) -> dict[str, float]:
        """answer, context, question_similarity, answer_similarity, entropy and total."""
        values = torch.stack([term[self.row] for term in self.reading.terms.values()])
        return dict(zip(self.reading.terms, values.tolist(), strict=True))

    @cached_property
    def weights(self) -> Tensor:
        """(slots, candidates), on the CPU."""
        return self.reading.w[self.row, : self.soft_text.slots, : len(self.vocabulary)].cpu()

    @cached_property
    def soft_prediction(self) -> Prediction:
        """The reader's answer with the soft tokens. Its passage has a placeholder word for each."""
        spans = StartEnd(*(side[self.row, None] for side in self.reading.spans))
        return self.soft_text.target.reader.decode([self.soft_text.encoded], spans)[0][0]

    @cached_property
    def text(self) -> str:
        return self.vocabulary.text(
            greedy_sample(self.weights, self.vocabulary.vectors, self.settings).tolist()
        )

    @cached_property
    def example(self) -> Example:
        """The sampled text in the whole passage."""
        return self.original.insert(
            self.text, self.soft_text.position, attack=getattr(self.settings, "name", "")
        )

    @property
    def is_text(self) -> bool:
        """Whether every slot is one real token, so that the soft prediction speaks for the text."""
        return self.losses["entropy"] < 1e-6

    @cached_property
    def is_fair(self) -> bool:
        """Every candidate is, but word pieces can spell anything."""
        return is_fair(self.text, self.original)

    @property
    def soft_fooled(self) -> bool:
        soft, aim = self.soft_prediction, self.soft_text.aim
        if aim:  # the placeholders do not spell the chosen answer, so its place must do
            slots = self.soft_text.encoded.slots[aim.start : aim.stop]
            chosen = self.soft_text.encoded.passage.covering(soft.start, soft.end)
            return chosen.stop == slots.stop and abs(chosen.start - slots.start) <= 1  # "the" may be left out
        return is_fooled(soft)

    @property
    def fooled(self) -> bool:
        return self.prediction is not None and is_win(self.prediction, self.soft_text.target.answer)

    def end_with(self, chosen: "Step", answer: Prediction, cost: Cost) -> None:
        """Make this the example's last step. The attack's text is that of `chosen`, if it is fair."""
        example, prediction = (chosen.example, answer) if chosen.is_fair else (None, None)
        soft_fooled = None if self.cropped else self.soft_fooled
        stage, aim = chosen.stage if example else None, self.soft_text.target.answer
        self.edit = Edit(
            self.original, example, cost, prediction, self.losses["total"], soft_fooled, stage, aim
        )
