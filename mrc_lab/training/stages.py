"""The slow steps of Algorithm 1. Each can be resumed, and is shared among the processes."""

import copy
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from statistics import fmean
from typing import NamedTuple

from .._runtime.checkpoint import Checkpoint
from .._runtime.settings import changed
from ..attacks import Attack, AttackResult
from ..attacks.campaign import attack_in_parts
from ..attacks.rules.counterparts import true_counterparts
from ..data import subsample
from ..examples import Example, random_for
from ..language import shortened
from ..metrics import score
from ..readers import Reader, VetoedReader
from ..readers.adapter import LEARNING_RATE
from . import budget
from .distillation import Teacher, veto_loss
from .fit import Loss, Row, answers, fit
from .outcome import Broken, HardeningRun, broken
from .recipe import Recipe

HELD_OUT_COUNTERPARTS = 400


class Texts(NamedTuple):
    """What an attack made of one iteration's questions."""

    attacked: int
    kept: dict[str, Example]  # to train on, by the original's id
    results: list[AttackResult]  # the reader's verdicts; empty if it was not asked

    @property
    def loss(self) -> float | None:
        losses = [result.loss for result in self.results if result.loss is not None]
        return fmean(losses) if losses else None

    def summary(self) -> Row:
        statuses: list[str] = [result.status for result in self.results]
        is_read = len(self.results) == self.attacked
        return {
            "attacked": self.attacked,
            **{status: statuses.count(status) if is_read else None for status in ("fooled", "resisted")},
            **({"abstained": statuses.count("abstained")} if "abstained" in statuses else {}),
            "passes": sum(result.cost.forward + result.cost.backward for result in self.results),
            "attack_loss": self.loss,
            "kept": len(self.kept),
        }


class Round(NamedTuple):
    row: Row  # of the history
    results: list[AttackResult]
    is_new: bool  # False while a resumed run goes over what it had done


class Stages:
    """Attacks and trains `reader` in place. `run` is what has come of that so far."""

    def __init__(
        self,
        reader: Reader,
        method: Attack | None,
        recipe: Recipe,
        held_out: Sequence[Example],
        checkpoint: Checkpoint,
        *,
        seed: int,
        progress: bool = False,
    ) -> None:
        self.method, self.recipe, self.checkpoint = method, recipe, checkpoint
        self.held_out, self.seed, self.progress = held_out, seed, progress
        self.loss: Loss | None = None  # the gold span's
        if recipe.vetoes:
            reader = reader if isinstance(reader, VetoedReader) else VetoedReader(reader, seed=seed)
            self.loss = veto_loss
            if reader.is_forked and recipe.learning_rate is None:
                self.recipe = changed(recipe, {"learning_rate": LEARNING_RATE})
        elif recipe.distill:
            self.loss = Teacher(copy.deepcopy(reader), recipe.distill).loss
        if weights := checkpoint.training().get("weights"):
            reader.load_state_dict(weights)
        self.reader, self.run = reader, HardeningRun(reader, [], [], [])
        self.counterparts: list[Example] = []
        self.first_answers: dict[str, str] = {}  # to the held-out questions, before any retraining

    def before_training(self) -> Round:
        # The held-out texts are made once, so that every iteration is measured on the same ones.
        attackable = subsample(self.held_out, self.recipe.validation_size, seed=self.seed)
        texts = self.attack(attackable, 0, seed=self.seed, keep_all=True)
        self.measured = {"clean": list(self.held_out), "attacked": list(texts.kept.values())}
        if self.recipe.vetoes:
            # Whole passages: in a short one the veto has no other sentence to prefer, and its cost is hidden.
            clean = [example for example in self.held_out if not example.is_attacked]
            self.measured["clean"] = subsample(clean, self.recipe.budget_questions, seed=self.seed)
        if self.recipe.counterparts:
            self.restate(subsample(self.held_out, HELD_OUT_COUNTERPARTS, seed=self.seed))
            self.measured["counterpart"] = self.counterparts
        # A veto's first measurement reads with the untouched reader too, and fills this row in.
        return self._finish({"iteration": 0}, [], dict if self.recipe.vetoes else self._measure)

    def restate(self, examples: Sequence[Example]) -> None:
        """Make the true counterparts for the next retraining."""
        self.counterparts = list(true_counterparts(list(map(self._cut, examples)), seed=self.seed))

    def attack(
        self, targets: Sequence[Example], iteration: int, *, seed: int, keep_all: bool = False
    ) -> Texts:
        method, targets = self.method, [self._cut(e) for e in targets if e.answers and not e.is_attacked]
        if method is None:
            return Texts(0, {}, [])
        if self.recipe.vetoes and not method.most_passes:  # verdicts would cost more than training does
            edits = method.edits(self.reader, targets, seed=seed)
            return Texts(len(targets), {edit.original.id: edit.example for edit in edits if edit.example}, [])
        parts = self.checkpoint.within(f"attack-{iteration}")
        results = attack_in_parts(self.reader, targets, method, parts, seed=seed, progress=self.progress)
        keep_all = keep_all or self.recipe.keep_failed
        kept = [r for r in results if method.teaches(r) or (keep_all and r.text)]
        return Texts(len(targets), {result.original.id: result.example for result in kept}, results)

    def retrain(self, data: Sequence[Example], texts: Texts, iteration: int, *, seed: int) -> Round:
        def train_and_measure() -> Row:
            watched = {example.id: example for example in (*self.held_out, *self.measured["attacked"])}
            examples = [e if e.id in made else self._cut(e) for e in data] + self.counterparts
            can_stop_early = self.recipe.epochs > 1 or self.recipe.check_every
            with self.reader.one_job(), self._untouched_frozen():
                *_, last = fit(
                    self.reader,
                    examples,
                    list(watched.values()) if can_stop_early else [],
                    self.recipe,
                    seed=seed,
                    progress=self.progress,
                    checkpoint=self.checkpoint,
                    loss=self.loss,
                )
            return {"examples": len(examples), "steps": last["step"], "loss": last["loss"]} | self._measure()

        made = {example.id: example for example in (*self.run.adversarial, *texts.kept.values())}
        self.run.adversarial[:] = made.values()
        return self._finish({"iteration": iteration} | texts.summary(), texts.results, train_and_measure)

    def _cut(self, example: Example) -> Example:
        """A veto learns from short passages, at half the cost."""
        return shortened(example, random_for(example, self.seed)) if self.recipe.vetoes else example

    def _measure(self) -> Row:
        if self.recipe.vetoes and isinstance(self.reader, VetoedReader):
            return budget.calibrate(self.reader, self.measured, self.recipe, self.progress)
        given = {name: answers(self.reader, group) for name, group in self.measured.items()}
        row = {
            f"{name}_f1": score(self.measured[name], texts).f1 if texts else None
            for name, texts in given.items()
        }
        after = given["clean"] | given.get("counterpart", {})
        self.first_answers = self.first_answers or self.checkpoint.remember("first-answers", lambda: after)
        return row | {"broken": broken(self._honest().values(), self.first_answers, after)}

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
        if isinstance(self.reader, VetoedReader) and "margin" in row:
            self.reader.margin = row["margin"]
            self.run.history[0] |= {key: f1 for key, f1 in row["curve"][-1].items() if key.endswith("_f1")}
        return Round(row, results, is_new)

    @contextmanager
    def _untouched_frozen(self) -> Iterator[None]:
        untouched = self.reader.get_submodule("untouched").parameters() if self.recipe.vetoes else ()
        frozen = [parameter.requires_grad_(False) for parameter in untouched if parameter.requires_grad]
        try:
            yield
        finally:
            for parameter in frozen:
                parameter.requires_grad_(True)
