"""Liu et al.'s attack (eq. 11): optimise soft tokens against a frozen reader, then sample them as text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor

from ..examples import Example, Prediction, labelled
from ..language import focus
from ..metrics import contains_answer, f1
from ..readers import Reader
from ..readers.batch import group_by_length
from ..settings import check_settings
from .base import Attack, AttackResult, Edit, StepCallback
from .perturbation import Perturbation, loss_terms
from .vocabulary import Lexicon, LocalVocabulary

POOL_PASSES = 4  # examples enough for this many passes are under way, so that like lengths meet
MARGIN = 0.5  # by which the loss must fall, after a win on the crop has failed in the passage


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
    def is_text(self) -> bool:
        """Whether every slot is one real token, so that the soft prediction speaks for the text."""
        return self.losses["entropy"] < 1e-6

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
    withhold: int = 1  # key words or names of the question that the text must replace with others
    start: Literal["question", "random"] = "question"
    answer_starts: float = 0.0  # this share of the examples start from the answer sentence instead
    sentence: bool = False  # a text is no longer than its start, and has a capital and a full stop
    tries: int = 4  # texts made from the question that are read first; descent starts from the best
    target: Literal["any", "middle"] = "any"  # which spans of the text eq. 6 rewards

    # A weight of 0 switches its term off. Given several values, each example draws one.
    answer_weight: float = 1.0
    lambda_c: float = 0.5
    lambda_q: float | tuple[float, ...] = 0.0
    lambda_a: float | tuple[float, ...] = 0.0
    entropy_weight: float = 0.0  # starts at 0 and grows by this much at each step

    optimizer: Literal["mirror", "adam"] = "mirror"
    learning_rate: float = 1.0
    beta1: float = 0.9  # Adam's
    beta2: float = 0.999
    max_steps: int = 96  # tries and descents together
    restart_every: int | None = 8  # descents
    crop: bool = True  # optimise against the answer sentence alone; a win is checked in the whole passage
    check_every: int = 1  # read the sampled text this often, and stop once it fools; 0 for never
    threshold: float | None = None  # stop under this loss
    shift_loss: bool = True  # False takes the paper's stopping rule literally
    sampling: Literal["largest", "nearest"] = "largest"  # eq. 13 or eq. 12

    def __post_init__(self) -> None:
        check_settings(
            self,
            positive=("length", "vocabulary_size", "learning_rate", "max_steps", "restart_every"),
            non_negative=("withhold", "tries", "check_every"),
        )
        if not 0 <= self.answer_starts <= 1:
            raise ValueError(f"answer_starts is a share from 0 to 1, not {self.answer_starts}.")
        if self.start == "random" and (self.sentence or self.answer_starts):
            raise ValueError(
                'sentence and answer_starts shape the first texts, so they need start="question".'
            )
        if self.crop and not self.check_every:
            raise ValueError("A text made on the crop needs checks: set crop=False, or check_every above 0.")

    @classmethod
    def paper(cls, **changes: Any) -> Self:
        published = cls(
            withhold=0,
            start="random",
            target="middle",
            lambda_q=(-10.0, 10.0),
            lambda_a=(-10.0, 10.0),
            tries=0,
            optimizer="adam",
            learning_rate=1.0,
            max_steps=200,
            restart_every=None,
            crop=False,
            check_every=0,
            threshold=1.5,
        )
        return replace(published, **changes)

    @classmethod
    def teaching(cls, **changes: Any) -> Self:
        """For retraining, which needs many texts that look like sentences, and not a win every time."""
        return replace(cls(length=32, sentence=True, answer_starts=0.27, max_steps=7), **changes)

    @property
    def most_passes(self) -> int:
        return 2 * self.max_steps  # forward, and backward or a check

    def perturbation(self, lexicon: Lexicon, example: Example, seed: int) -> Perturbation:
        return Perturbation(self, lexicon, example, seed)

    def steps(self, reader: Reader, examples: Sequence[Example], *, seed: int = 0) -> Iterator[Step]:
        """Every step of every example. An example that stops makes room in the pool for the next."""
        lexicon, waiting = Lexicon(reader), labelled(examples, "an attack")[::-1]
        pool: list[Perturbation] = []
        while pool or waiting:
            while waiting and sum(len(p.encoded) for p in pool) < POOL_PASSES * reader.batch_tokens:
                pool.append(self.perturbation(lexicon, waiting.pop(), seed))
            with reader.evaluating():
                steps, gradients = reader.within_memory(partial(self._measure, reader, pool))
                steps = self._check(reader, pool, steps)
            yield from steps
            for p, step, gradient in zip(pool, steps, gradients, strict=True):
                if step.edit is None:
                    with torch.enable_grad():
                        p.advance(step.losses["total"], gradient)
            pool = [p for p, step in zip(pool, steps, strict=True) if step.edit is None]

    def _measure(self, reader: Reader, pool: list[Perturbation]) -> tuple[list[Step], list[Tensor | None]]:
        """Each example's step and gradient, from passes over examples of like length."""
        found: dict[Perturbation, tuple[Step, Tensor | None]] = {}
        for descending in (False, True):
            alike = [p for p in pool if (p.trying is None) == descending]
            for group in group_by_length([len(p.encoded) for p in alike], reader.batch_tokens):
                batch = [alike[i] for i in group]
                with torch.set_grad_enabled(descending):
                    found.update(zip(batch, self._one_pass(reader, batch), strict=True))
        return [found[p][0] for p in pool], [found[p][1] for p in pool]

    def _one_pass(self, reader: Reader, batch: list[Perturbation]) -> Iterator[tuple[Step, Tensor | None]]:
        weights = [p.alpha.detach().softmax(-1).requires_grad_() for p in batch]
        terms, spans = loss_terms(batch, weights)
        gradients: Sequence[Tensor | None] = [None] * len(batch)
        if torch.is_grad_enabled():
            pressure = terms["entropy"].new_tensor([self.entropy_weight * p.age for p in batch])
            objective = (terms["total"] + pressure * terms["entropy"]).sum()
            gradients = torch.autograd.grad(objective, weights)  # the reader gets none
        values = torch.stack(list(terms.values()), dim=1).tolist()
        answers = reader.decode([p.encoded for p in batch], spans)
        for p, w, gradient, row, (answer,) in zip(batch, weights, gradients, values, answers, strict=True):
            w, named = w.detach(), dict(zip(terms, row, strict=True))
            yield Step(p.original, p.steps, named, w, p.vocabulary, p.cropped, answer, p.sample(w)), gradient

    def _check(self, reader: Reader, pool: list[Perturbation], steps: list[Step]) -> list[Step]:
        """Have the sampled texts read where that is due, and end the examples that are done."""

        def read(examples: dict[int, Example]) -> dict[int, Prediction]:
            for i, example in examples.items():
                pool[i].cost.add(len(reader.encode(example)))
            return dict(zip(examples, reader.predict(list(examples.values())), strict=True))

        ending = {i for i, step in enumerate(steps) if self._is_last(step)}
        due = {i for i, step in enumerate(steps) if self._is_worth_reading(step, pool[i])} - ending
        for i in due:
            pool[i].already_read.add(steps[i].example.id)
        # A text that cannot win against the answer sentence alone is not worth the whole passage.
        unsure = [i for i in sorted(due) if steps[i].cropped and not steps[i].is_text]
        trial = read({i: focus(steps[i].example, 0) for i in unsure})
        due -= {i for i, answer in trial.items() if f1(answer.text, steps[i].original) > 0}
        predictions = read({i: steps[i].example for i in sorted(due | ending)})

        checked = []
        for i, (p, step) in enumerate(zip(pool, steps, strict=True)):
            p.steps += 1
            p.cost.add(len(p.encoded), backward=p.trying is None)
            step = replace(step, prediction=predictions.get(i))
            usable = not contains_answer(step.text, step.original)  # word pieces can spell it out
            if i in ending or (step.fooled and usable):
                soft_fooled = None if step.cropped else step.soft_fooled
                example = step.example if usable else None
                edit = Edit(p.original, example, p.cost, step.prediction, step.losses["total"], soft_fooled)
                step = replace(step, edit=edit)
            elif i in due and step.cropped:  # it won on the crop, and not in the passage
                p.bar = step.losses["total"] - MARGIN
            checked.append(step)
        return checked

    def _is_worth_reading(self, step: Step, p: Perturbation) -> bool:
        is_due = self.check_every > 0 and (step.is_text or p.age % self.check_every == 0)
        is_promising = step.soft_fooled and step.losses["total"] < p.bar
        return is_due and is_promising and step.example.id not in p.already_read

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
