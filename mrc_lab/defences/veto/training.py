"""Training a veto: its loss, and how it differs from retraining the reader itself."""

from collections.abc import Sequence

from torch import Tensor

from ..._runtime.settings import changed
from ...attacks import Attack
from ...data import subsample
from ...examples import Example, random_for
from ...language import shortened
from ...readers import Reader
from ...readers.batch import IMPOSSIBLE, Encoded, StartEnd
from ...readers.spans import gold_loss, log_mass, token_mask
from ...training.fit import Row, Schedule
from ..adversarial_training import AdversarialTraining
from . import budget
from .adapter import LEARNING_RATE
from .reader import VetoedReader

TEMPERATURE = 3.0  # so that unlikely tokens count too, and a distractor is pushed far down
REFUSAL_WEIGHT = 2.0


def veto_loss(reader: VetoedReader, encoded: Sequence[Encoded]) -> Tensor:
    """A distillation loss for each of `encoded`: match `reader`'s base model, less the insertion's tokens."""
    with reader.evaluating():  # dropout would move beliefs that are meant to stay
        both = reader.both_readings(encoded) / TEMPERATURE  # (2 readers, 2 ends, examples, tokens)
    untouched = both[0].detach()
    retrained = both[1]
    inserted = token_mask([inserted_tokens(source) for source in encoded], untouched[0])

    old = untouched.masked_fill(inserted, IMPOSSIBLE).log_softmax(-1)
    new = retrained.masked_fill(inserted, IMPOSSIBLE).log_softmax(-1)
    kl_divergence = (old.exp() * (old - new)).sum(-1)
    refusal = -log_mass(retrained.log_softmax(-1), ~inserted)
    return (TEMPERATURE**2 * kl_divergence + REFUSAL_WEIGHT * TEMPERATURE * refusal).mean(0)


def inserted_tokens(source: Encoded) -> list[int]:
    return [token for span in source.example.inserted_spans for token in source.passage.covering(*span)]


def control_loss(reader: VetoedReader, encoded: Sequence[Encoded]) -> Tensor:
    """With no distractor to refuse, `veto_loss` is 0 from the start. So a control learns the gold spans."""
    with reader.evaluating():
        _, retrained = reader.both_readings(encoded)
    return gold_loss(StartEnd(*retrained), encoded)


class VetoTraining(AdversarialTraining):
    reader: VetoedReader

    def trainable(self, reader: Reader) -> Reader:
        self.is_control = self.method is None and not any(example.is_attacked for example in self.examples)
        return reader if isinstance(reader, VetoedReader) else VetoedReader(reader, seed=self.seed)

    def loss(self, reader: Reader, encoded: Sequence[Encoded]) -> Tensor:
        return (control_loss if self.is_control else veto_loss)(self.reader, encoded)

    def schedule(self) -> Schedule:
        if self.reader.has_adapter and self.recipe.learning_rate is None:
            return changed(self.recipe, {"learning_rate": LEARNING_RATE})
        return self.recipe

    def training_form(self, example: Example) -> Example:
        """A veto learns from short passages, at half the cost."""
        return shortened(example, random_for(example, self.seed))

    def needs_verdicts(self, method: Attack) -> bool:
        """For texts that took no search, they would cost more than training does."""
        return method.most_passes > 0

    def train(self, examples: Sequence[Example], seed: int) -> Row:
        frozen = [weight for weight in self.reader.untouched.parameters() if weight.requires_grad]
        for weight in frozen:
            weight.requires_grad_(False)
        try:
            return super().train(examples, seed)
        finally:
            for weight in frozen:
                weight.requires_grad_(True)

    def clean_held_out(self) -> list[Example]:
        """Whole passages: in a short one the veto has no other sentence to prefer, and its cost is hidden."""
        clean = [example for example in self.held_out if not example.is_attacked]
        return subsample(clean, self.recipe.budget_questions, seed=self.seed)

    def measure_untrained(self) -> Row:
        return {}  # every measurement scores the base model too, so `adopt` fills this row in

    def measure(self) -> Row:
        return budget.calibrate(self.reader, self.measured, self.recipe, self.progress)

    def adopt(self, row: Row) -> None:
        if row["iteration"]:
            self.reader.margin = row["margin"]
            no_veto = row["curve"][-1]
            self.run.history[0] |= {key: value for key, value in no_veto.items() if key.endswith("_f1")}
