"""Liu et al.'s experiments: Table 2 with its figures, Fig. 3 and Table 4."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from .. import records
from ..analysis.distance import LOCATION, outcomes
from ..analysis.estimates import FIVE
from ..analysis.similarity import similarities
from ..attacks import AttackResult, answered_correctly, attack
from ..attacks.campaign import attack_in_parts
from ..attacks.gradient import GradientAttack
from ..data import load_examples, subsample
from ..readers import DEFAULT_READER, Reader
from ..training.harden import algorithm_1
from ..training.recipe import Recipe
from ..training.run import with_validation, working_copy
from ..training.stages import Round, Stages
from .classic import base_reader
from .sets import Sets, score_sets, table_sets
from .setup import Setup
from .training_texts import attack_for


@dataclass(frozen=True)
class Sizes:
    model: str
    pool: int | None  # training questions to draw from
    table_2: Recipe
    figure_3: Recipe
    table_4: Recipe
    few: int | None  # test questions for Table 4 and the large readers
    each_iteration: int | None  # and for Fig. 3
    fresh: int  # questions attacked afresh


SIZES = {
    "sample": Sizes(
        DEFAULT_READER,
        pool=None,
        table_2=Recipe.plain(attacked=4, clean=4),
        figure_3=Recipe.plain(iterations=3, attacked=2, clean=2, epsilon=None),
        table_4=Recipe.plain(iterations=1, attacked=4, clean=4),
        few=8,
        each_iteration=4,
        fresh=2,
    ),
    "laptop": Sizes(
        DEFAULT_READER,
        pool=8000,
        table_2=Recipe.plain(),
        figure_3=Recipe.plain(iterations=8, attacked=50, clean=50, epsilon=None),
        table_4=Recipe.plain(iterations=1, attacked=300, clean=300),
        few=200,
        each_iteration=100,
        fresh=50,
    ),
    "paper": Sizes(
        "bert-base",
        pool=None,
        table_2=Recipe.paper(),
        figure_3=Recipe.paper(iterations=14, epsilon=None),
        table_4=Recipe.paper(),
        few=None,
        each_iteration=None,
        fresh=1000,
    ),
}


@dataclass(frozen=True)
class Entry:
    """A row of Table 2."""

    texts: str | None = None  # what it is retrained on; None leaves the reader untouched
    repeat: int = 0  # draws other questions and texts
    model: str | None = None
    few: bool = False
    all_of_dev: bool = False


TABLE_2 = {
    "untouched": Entry(),
    "control": Entry("control"),
    **{f"tuned-{repeat}": Entry("tuned", repeat, all_of_dev=repeat == 2) for repeat in range(3)},
    **{name: Entry(name) for name in ("copy", "addsentdiverse", "both", "paper")},
    "roberta": Entry(model="deepset/roberta-base-squad2", few=True),
    "bert-large": Entry(model="google-bert/bert-large-uncased-whole-word-masking-finetuned-squad", few=True),
    "drqa": Entry(model="drqa-small"),
    "drqa-tuned": Entry("tuned", model="drqa-small"),
    "qanet": Entry(model="qanet"),
    "qanet-tuned": Entry("tuned", model="qanet"),
}


class Retraining:
    """A reader on its way through Algorithm 1, and the record of that so far."""

    def __init__(self, model: str | None, setup: Setup) -> None:
        self.setup, model = setup, model or setup.model or SIZES[setup.scale].model
        self.untouched = self.reader = base_reader(model, setup)
        self.record: dict[str, Any] = {"model": model}
        self.record |= records.provenance(self.untouched, [], seed=setup.seed)

    def rounds(self, name: str, recipe: Recipe, repeat: int = 0) -> Iterator[Round]:
        setup, seed = self.setup, self.setup.seed + repeat
        kept, held_out = with_validation(setup.examples("squad-train"), None, size=500, seed=setup.seed)
        pool = subsample(kept, SIZES[setup.scale].pool, seed=setup.seed)
        held_out = held_out if recipe.check_every else []  # with one check, there is no early stop
        method, self.reader = attack_for(name, pool, setup), working_copy(self.untouched, None)
        made = {"settings": asdict(recipe) | {"seed": seed}, "attack": method and method.settings()}
        checkpoint = setup.checkpoint("hardening", self.untouched, pool, **made)
        self.record |= records.provenance(self.untouched, pool, seed=setup.seed) | made
        stages = Stages(self.reader, method, recipe, held_out, checkpoint, seed=seed, progress=setup.progress)
        self.record |= {"history": stages.run.history, "texts": []}
        for done in algorithm_1(stages, pool, recipe, seed):
            self.record["texts"].append(self.located(done.results))
            yield done
        self.record["trained_fingerprint"] = self.reader.fingerprint()

    def located(self, results: Sequence[AttackResult]) -> dict[str, list[Any]]:
        """Each text's outcome, its distance in Fig. 4, and its two similarities in Fig. 2."""
        table = outcomes({("", ""): results}, self.untouched)
        rows = table[LOCATION].round(3).to_numpy().tolist()
        return {result.original.id: row for result, row in zip(table["result"], rows, strict=True)}

    def attacked_afresh(self, sets: Sets) -> dict[str, list[Any]]:
        setup = self.setup
        method = GradientAttack(max_steps=8) if setup.scale == "sample" else GradientAttack()
        questions = answered_correctly(self.reader, sets["DEV"], SIZES[setup.scale].fresh, seed=setup.seed)
        kept = setup.checkpoint("fresh", self.reader, questions, attack=method.settings())
        return self.located(
            attack_in_parts(self.reader, questions, method, kept, seed=setup.seed, progress=setup.progress)
        )

    def scores(self, sets: Sets, name: str = "test") -> dict[str, Any]:
        return records.scores(score_sets(self.reader, sets, self.setup, name))


def table_2(entry: Entry, name: str, setup: Setup) -> dict[str, Any]:
    sizes, run = SIZES[setup.scale], Retraining(entry.model, setup)
    if entry.texts:
        list(run.rounds(entry.texts, sizes.table_2, entry.repeat))
        setup.save(run.reader, name)
    else:
        run.record["sample_texts"] = table_3(run.reader, setup)
    sets = table_sets(setup, sizes.few if entry.few else None)
    if name == "untouched":
        run.record["test_texts"] = figure_2(run.reader, sets)
    if not entry.few:
        run.record["fresh"] = run.attacked_afresh(sets)
    if entry.all_of_dev:
        sets["all of DEV"] = setup.examples("squad-dev")
    return run.record | run.scores(sets)


def figure_2(reader: Reader, sets: Sets) -> dict[str, list[list[float]]]:
    return {label: similarities(reader, sets[label]).round(3).to_numpy().tolist() for label in FIVE}


def table_3(reader: Reader, setup: Setup) -> dict[str, dict[str, str]]:
    """Each attack's text for the first question of the project's own sample."""
    texts = {}
    for name, method in {"paper": GradientAttack.paper(), "tuned": GradientAttack()}.items():
        method = replace(method, max_steps=2) if setup.scale == "sample" else method
        (result,) = attack(reader, load_examples("sample")[:1], method, seed=setup.seed)
        texts[name] = {"text": result.text, "answer": result.prediction.text, "status": result.status}
    return texts


def figure_3(name: str, setup: Setup) -> dict[str, Any]:
    """The five sets and clean F1 after each iteration."""
    sizes = SIZES[setup.scale]
    sets, run = table_sets(setup, sizes.each_iteration), Retraining(None, setup)
    sets = {label: sets[label] for label in ("DEV", *FIVE)}
    # When a run is resumed, the reader already has later weights, so the earlier scores must be remembered.
    kept, steps = setup.checkpoint("scores", run.untouched, []), []
    for done in run.rounds("paper" if setup.scale == "paper" else name, sizes.figure_3):
        label = f"iteration-{done.row['iteration']}"
        steps.append(kept.remember(label, partial(run.scores, sets, label)))
    return run.record | {key: [step[key] for step in steps] for key in ("summary", "questions")}


def table_4(name: str, setup: Setup) -> dict[str, Any]:
    sizes = SIZES[setup.scale]
    sets, run = table_sets(setup, sizes.few), Retraining(None, setup)
    list(run.rounds(name, sizes.table_4))
    return run.record | run.scores({label: sets[label] for label in ("DEV", *FIVE)})
