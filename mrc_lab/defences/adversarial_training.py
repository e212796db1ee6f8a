"""Adversarial training: the steps of Liu et al.'s Algorithm 1, resumable and shared among the processes."""

import random
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from torch import Tensor

from .._runtime.checkpoint import Checkpoint
from ..attacks import Attack, AttackResult
from ..attacks.rules import AddSentDiverse
from ..attacks.rules.counterparts import true_counterparts
from ..attacks.runner import run_attack
from ..data import subsample
from ..examples import Example
from ..language import question_overlap
from ..liu2020.retraining import Generated, algorithm_1, draw, how_many
from ..metrics import score
from ..readers import Reader
from ..readers.batch import Encoded
from ..training.fit import Row, Schedule, answers, fit
from .outcome import Broken, HardeningRun, broken
from .recipe import Recipe

HELD_OUT_COUNTERPARTS = 400
ANSWER_POOL = 1000  # questions


class Round(NamedTuple):
    row: Row  # of the history
    results: list[AttackResult]  # the reader's verdicts; empty if it was not asked
    is_new: bool  # False while a resumed run goes over what it had done


class Distractors(NamedTuple):
    """What an attack made of some questions."""

    attacked: int
    kept: dict[str, Example]  # by the original's id
    results: list[AttackResult]

    @property
    def loss(self) -> float | None:
        losses = [result.loss for result in self.results if result.loss is not None]
        return fmean(losses) if losses else None

    def summary(self) -> Row:
        statuses = [result.status for result in self.results]
        is_read = len(self.results) == self.attacked
        row: Row = {
            "attacked": self.attacked,
            "fooled": statuses.count("fooled") if is_read else None,
            "resisted": statuses.count("resisted") if is_read else None,
        }
        if "abstained" in statuses:
            row["abstained"] = statuses.count("abstained")
        passes = sum(result.cost.forward + result.cost.backward for result in self.results)
        return row | {"passes": passes, "attack_loss": self.loss, "kept": len(self.kept)}


class AdversarialTraining:
    """Retrains `reader` in place on gold spans, as the paper does. `run` is what has come of that so far.

    Self-distillation and the veto are subclasses, each with a loss of its own.
    """

    def __init__(
        self,
        reader: Reader,
        method: Attack | None,
        recipe: Recipe,
        examples: Sequence[Example],
        held_out: Sequence[Example],
        checkpoint: Checkpoint,
        *,
        seed: int,
        progress: bool = False,
    ) -> None:
        self.method = method.for_training() if method else None
        self.recipe = recipe
        self.examples = examples
        self.held_out = held_out
        self.checkpoint = checkpoint
        self.seed = seed
        self.progress = progress

        self.reader = self.trainable(reader)
        if weights := checkpoint.training().get("weights"):
            self.reader.load_state_dict(weights)
        self.run = HardeningRun(self.reader, [], [], [])
        self.measured: dict[str, list[Example]] = {}  # held out: "clean", "attacked" and "counterpart"
        self.first_answers: dict[str, str] = {}  # to those, before any retraining

    # What a kind of adversarial training may change

    def trainable(self, reader: Reader) -> Reader:
        return reader

    def loss(self, reader: Reader, encoded: Sequence[Encoded]) -> Tensor:
        return reader.loss(encoded)

    def schedule(self) -> Schedule:
        return self.recipe

    def training_form(self, example: Example) -> Example:
        return example

    def needs_verdicts(self, method: Attack) -> bool:
        return True

    def clean_held_out(self) -> list[Example]:
        return list(self.held_out)

    def measure_untrained(self) -> Row:
        return self.measure()

    def measure(self) -> Row:
        """F1 on the held-out questions, and under "broken" the honest ones whose answers got worse."""
        given = {name: answers(self.reader, group) for name, group in self.measured.items()}
        row: Row = {
            f"{name}_f1": score(self.measured[name], texts).f1 if texts else None
            for name, texts in given.items()
        }
        now = given["clean"] | given.get("counterpart", {})
        self.first_answers = self.first_answers or self.checkpoint.remember("first-answers", lambda: now)
        return row | {"broken": broken(self._honest().values(), self.first_answers, now)}

    def adopt(self, row: Row) -> None:
        """Take over whatever a measurement chose, in this start of the run or an earlier one."""

    # Algorithm 1

    def rounds(self) -> Iterator[Round]:
        """The reader as it was given, and then each iteration."""
        self._prepare_held_out()
        yield self._finish({"iteration": 0}, [], self.measure_untrained)
        for _ in algorithm_1(
            self,
            self.examples,
            iterations=self.recipe.iterations,
            attacked=self.recipe.attacked,
            epsilon=self.recipe.epsilon,
            seed=self.seed,
        ):
            yield self.round

    def original_data(self, rng: random.Random) -> Sequence[Example]:
        recipe = self.recipe
        clean = self.examples
        if recipe.clean is not None:
            clean = draw(self.examples, recipe.clean * recipe.clean_from, rng)
        if recipe.clean is not None and recipe.clean_from > 1:
            # Distractors repeat the question. Without true sentences that do, the reader distrusts them all.
            clean = sorted(clean, key=question_overlap, reverse=True)[: recipe.clean]

        # Never more counterparts than distractors, so that a small run stays small.
        count = min(recipe.counterparts, how_many(self.examples, recipe.attacked))
        self.counterparts = self._counterparts(draw(self.examples, count, rng))
        return clean

    def attack(self, targets: Sequence[Example], iteration: int, seed: int) -> Generated:
        self.distractors = self._distractors(targets, iteration, seed, keep_failed=self.recipe.keep_failed)
        return Generated(self.distractors.kept, self.distractors.loss)

    def retrain(self, data: Sequence[Example], iteration: int, seed: int) -> None:
        made = {example.id: example for example in (*self.run.adversarial, *self.distractors.kept.values())}
        self.run.adversarial[:] = made.values()

        def train_and_measure() -> Row:
            examples = [example if example.id in made else self.training_form(example) for example in data]
            examples += self.counterparts
            last = self.train(examples, seed)
            return {"examples": len(examples), "steps": last["step"], "loss": last["loss"]} | self.measure()

        row = {"iteration": iteration} | self.distractors.summary()
        self.round = self._finish(row, self.distractors.results, train_and_measure)

    def train(self, examples: Sequence[Example], seed: int) -> Row:
        watched = {example.id: example for example in (*self.held_out, *self.measured["attacked"])}
        can_stop_early = self.recipe.epochs > 1 or self.recipe.check_every
        with self.reader.one_job():
            *_, last = fit(
                self.reader,
                examples,
                list(watched.values()) if can_stop_early else [],
                self.schedule(),
                seed=seed,
                progress=self.progress,
                checkpoint=self.checkpoint,
                loss=self.loss,
            )
        return last

    def _prepare_held_out(self) -> None:
        """Once, so that every iteration is measured on the same texts."""
        targets = subsample(self.held_out, self.recipe.validation_size, seed=self.seed)
        attacked = self._distractors(targets, 0, self.seed, keep_failed=True).kept
        self.measured = {"clean": self.clean_held_out(), "attacked": list(attacked.values())}
        if self.recipe.counterparts:
            restated = subsample(self.held_out, HELD_OUT_COUNTERPARTS, seed=self.seed)
            self.measured["counterpart"] = self._counterparts(restated)

    def _counterparts(self, examples: Sequence[Example]) -> list[Example]:
        return list(true_counterparts([self.training_form(example) for example in examples], seed=self.seed))

    def _distractors(
        self, targets: Sequence[Example], iteration: int, seed: int, *, keep_failed: bool
    ) -> Distractors:
        method = self.method
        if method is None:
            return Distractors(0, {}, [])
        targets = [self.training_form(e) for e in targets if e.answers and not e.is_attacked]
        others = self._answer_pool(targets, seed) if isinstance(method, AddSentDiverse) else []
        if keep_failed and not self.needs_verdicts(method):
            prepared = method.prepared([*targets, *others], seed=seed) if others else method
            edits = prepared.edits(self.reader, targets, seed=seed)
            return Distractors(len(targets), {e.original.id: e.example for e in edits if e.example}, [])
        parts = self.checkpoint.within(f"attack-{iteration}")
        results = run_attack(
            self.reader, targets, method, seed=seed, others=others, checkpoint=parts, progress=self.progress
        )
        kept = [result for result in results if method.teaches(result) or (keep_failed and result.text)]
        return Distractors(len(targets), {result.original.id: result.example for result in kept}, results)

    def _answer_pool(self, targets: Sequence[Example], seed: int) -> list[Example]:
        """AddSentDiverse borrows other questions' answers. Among a few targets, often none fits."""
        attacked = {target.id for target in targets}
        others = [e for e in self.examples if e.answers and not e.is_attacked and e.id not in attacked]
        return draw(others, max(ANSWER_POOL - len(targets), 0), random.Random(seed))

    def _honest(self) -> dict[str, Example]:
        return {e.id: e for name in ("clean", "counterpart") for e in self.measured.get(name, ())}

    def _finish(self, row: Row, results: list[AttackResult], work: Callable[[], Row]) -> Round:
        name = f"row-{row['iteration']}"
        is_new = not self.checkpoint.holds(name)
        row = row | self.checkpoint.remember(name, work)

        honest = self._honest()
        self.run.broken[:] = [Broken(honest[key], *pair) for key, pair in row.pop("broken", {}).items()]
        if row["iteration"]:
            row["broken"] = [found.example.id for found in self.run.broken]  # a record holds no passage text
        self.run.history.append(row)
        self.adopt(row)
        return Round(row, results, is_new)
