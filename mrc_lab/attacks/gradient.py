"""Liu et al.'s attack (eq. 11): optimise soft tokens against a frozen reader, then sample them as text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor

from ..examples import Example, Prediction, labelled
from ..language import focus
from ..metrics import contains_answer, f1
from ..readers import Reader
from ..settings import check_settings
from .base import Attack, AttackResult, Edit, StepCallback
from .perturbation import Perturbation, loss_terms
from .vocabulary import Lexicon, LocalVocabulary


@dataclass(frozen=True)
class Step:
    """One example's state at one step, before the update."""

    original: Example
    number: int  # from 0
    losses: dict[str, float]  # answer, context, question_similarity, answer_similarity, entropy, total
    weights: Tensor = field(repr=False)  # (slots, candidates)
    vocabulary: LocalVocabulary = field(repr=False)
    cropped: bool  # whether the losses and the soft prediction saw the answer sentence alone
    soft_prediction: Prediction  # its passage has a placeholder word for each soft token
    example: Example  # the sampled text in the whole passage
    prediction: Prediction | None = None  # the reader's answer to `example`, at the steps that ask for it
    edit: Edit | None = None  # set at the example's last step

    @property
    def text(self) -> str:
        assert self.example.insertion is not None
        return self.example.insertion.text

    @property
    def soft_fooled(self) -> bool:
        return f1(self.soft_prediction.text, self.original) == 0

    @property
    def fooled(self) -> bool:
        return self.prediction is not None and f1(self.prediction.text, self.original) == 0


@dataclass(frozen=True, kw_only=True)
class GradientAttack(Attack):
    """The defaults are tuned so that the text fools the reader. `paper()` gives the published settings."""

    name: ClassVar[str] = "gradient"

    length: int = 10
    position: Literal["random", "start", "end"] = "random"
    vocabulary_size: int = 200
    withhold: int = 1  # key words of the question that the text may not use
    start: Literal["question", "random"] = "question"
    target: Literal["any", "middle"] = "any"  # which spans of the text eq. 6 rewards

    # A weight of 0 switches its term off. Given several values, each example draws one.
    answer_weight: float = 1.0
    lambda_c: float = 0.5
    lambda_q: float | tuple[float, ...] = 0.0
    lambda_a: float | tuple[float, ...] = 0.0
    entropy_weight: float = 0.5  # starts at 0 and grows by this much at each step

    learning_rate: float = 1.0
    beta1: float = 0.5  # a short memory lets Adam follow the entropy penalty once the reader is fooled
    beta2: float = 0.7
    max_steps: int = 42
    restart_every: int | None = 14  # by then the slots have hardened and no longer move
    crop: bool = True  # see only the answer sentence, until the text wins there
    check_every: int = 2  # read the sampled text this often, and stop once it fools; 0 for never
    threshold: float | None = None  # stop under this loss
    shift_loss: bool = True  # False takes the paper's stopping rule literally
    sampling: Literal["largest", "nearest"] = "largest"  # eq. 13 or eq. 12

    def __post_init__(self) -> None:
        check_settings(
            self,
            positive=("length", "vocabulary_size", "learning_rate", "max_steps", "restart_every"),
            non_negative=("withhold", "check_every"),
        )
        if self.crop and not self.check_every:
            raise ValueError(
                "The crop ends when a check succeeds there: set crop=False, or check_every above 0."
            )

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        published = cls(
            withhold=0,
            start="random",
            target="middle",
            lambda_q=(-10.0, 10.0),
            lambda_a=(-10.0, 10.0),
            entropy_weight=0.0,
            learning_rate=1.0,
            beta1=0.9,
            beta2=0.999,
            max_steps=200,
            restart_every=None,
            crop=False,
            check_every=0,
            threshold=1.5,
        )
        return replace(published, **changes)

    def steps(self, reader: Reader, examples: Sequence[Example], *, seed: int = 0) -> Iterator[Step]:
        """Every step of every example. An example that stops makes room in the batch for the next."""
        lexicon, waiting = Lexicon(reader), labelled(examples, "an attack")[::-1]
        batch: list[Perturbation] = []
        while batch or waiting:
            while waiting and sum(len(p.encoded) for p in batch) < reader.batch_tokens:
                batch.append(Perturbation(self, lexicon, waiting.pop(), seed))
            with reader.evaluating(), torch.enable_grad():
                steps = self._check(reader, batch, self._descend(reader, batch))
            yield from steps
            batch = [p for p, step in zip(batch, steps, strict=True) if step.edit is None]

    def _descend(self, reader: Reader, batch: list[Perturbation]) -> list[Step]:
        terms, spans = loss_terms(batch)
        pressure = terms["entropy"].new_tensor([self.entropy_weight * p.age for p in batch])
        objective = (terms["total"] + pressure * terms["entropy"]).sum()
        gradients = torch.autograd.grad(objective, [p.alpha for p in batch])  # the reader gets none
        values = torch.stack(list(terms.values()), dim=1).tolist()
        answers = reader.decode([p.encoded for p in batch], spans)
        steps = []
        for p, gradient, row, (answer,) in zip(batch, gradients, values, answers, strict=True):
            weights, named = p.alpha.detach().softmax(-1), dict(zip(terms, row, strict=True))
            sampled = p.sample(weights)
            steps.append(Step(p.original, p.steps, named, weights, p.vocabulary, p.cropped, answer, sampled))
            p.alpha.grad = gradient
            p.optimizer.step()
            p.steps, p.age = p.steps + 1, p.age + 1
            p.cost.add(len(p.encoded), backward=True)
        return steps

    def _check(self, reader: Reader, batch: list[Perturbation], steps: list[Step]) -> list[Step]:
        """Have the sampled texts read where that is due, and end the examples that are done."""

        def read(examples: dict[int, Example]) -> dict[int, Prediction]:
            for i, example in examples.items():
                batch[i].cost.add(len(reader.encode(example)))
            return dict(zip(examples, reader.predict(list(examples.values())), strict=True))

        ending = {i for i, step in enumerate(steps) if self._is_last(step)}
        due = {i for i, step in enumerate(steps) if self._is_worth_reading(step, batch[i])} - ending
        # A text that cannot win against the answer sentence alone is not worth the whole passage.
        trial = read({i: focus(steps[i].example, 0) for i in sorted(due) if steps[i].cropped})
        due -= {i for i, answer in trial.items() if f1(answer.text, steps[i].original) > 0}
        predictions = read({i: steps[i].example for i in sorted(due | ending)})

        checked = []
        for i, (p, step) in enumerate(zip(batch, steps, strict=True)):
            step = replace(step, prediction=predictions.get(i))
            usable = not contains_answer(step.text, step.original)  # word pieces can spell it out
            if i in ending or (step.fooled and usable):
                soft_fooled = None if step.cropped else step.soft_fooled
                example = step.example if usable else None
                edit = Edit(p.original, example, p.cost, step.prediction, step.losses["total"], soft_fooled)
                step = replace(step, edit=edit)
            elif p.age == self.restart_every:
                p.restart()
            elif p.cropped and i in due:
                p.look_at(cropped=False)
            checked.append(step)
        return checked

    def _is_worth_reading(self, step: Step, p: Perturbation) -> bool:
        is_due = self.check_every > 0 and ((p.age - 1) % self.check_every == 0 or p.age == self.restart_every)
        return is_due and step.soft_fooled

    def _is_last(self, step: Step) -> bool:
        converged = self.threshold is not None and step.losses["total"] < self.threshold
        # Without eq. 6 the loss can start under the threshold, before anything has been learned.
        return step.number + 1 >= self.max_steps or (
            converged and (self.answer_weight > 0 or step.soft_fooled)
        )

    def edits(
        self, reader: Reader, examples: Sequence[Example], *, seed: int, on_step: StepCallback | None = None
    ) -> Iterator[Edit]:
        for step in self.steps(reader, examples, seed=seed):
            if on_step:
                on_step(step)
            if step.edit:
                yield step.edit

    def teaches(self, result: AttackResult) -> bool:
        """The paper keeps what fooled the reader as soft tokens; we keep what fooled it as text."""
        if result.status == "skipped":
            return False
        if not self.check_every:
            return bool(result.soft_fooled)
        return f1(result.prediction.text, result.example) == 0
