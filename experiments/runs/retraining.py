"""Liu et al.'s Table 2, Fig. 3 and Table 4: their method and ours, each beside a clean control."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from mrc_lab import records
from mrc_lab.analysis.distance import LOCATION, outcomes
from mrc_lab.analysis.similarity import similarities
from mrc_lab.attacks import AttackResult, resolve
from mrc_lab.attacks.catalogue import Method
from mrc_lab.attacks.gradient import GradientAttack
from mrc_lab.attacks.mixed import MixedAttack
from mrc_lab.data import subsample
from mrc_lab.examples import Example, random_for
from mrc_lab.language import shortened
from mrc_lab.readers import Reader
from mrc_lab.training.harden import algorithm_1
from mrc_lab.training.recipe import Recipe
from mrc_lab.training.run import with_validation, working_copy
from mrc_lab.training.stages import Round, Stages

from .classic import base_reader
from .sets import FIVE, Sets, clean_questions, honest_sets, score_sets, table_sets
from .setup import Setup
from .veto import scores_by_margin

PAPER = GradientAttack.paper()
BERT, ROBERTA = "deepset/bert-base-cased-squad2", "deepset/roberta-base-squad2"
BERT_LARGE = "google-bert/bert-large-uncased-whole-word-masking-finetuned-squad"
# Their recipe at a laptop's size: short passages, two clean ones for each that is attacked, and one epoch.
SMALL = Recipe.paper(iterations=8, attacked=72, clean=144, epochs=1, check_every=None)
ONCE = replace(SMALL, iterations=1, attacked=120, clean=240)
CURVE_QUESTIONS = 100
TERMS: dict[str, dict[str, Any]] = {  # Table 4
    "whole": {},
    "no-answer-loss": {"answer_weight": 0.0},
    "no-context-loss": {"lambda_c": 0.0},
    "no-similarity": {"lambda_q": 0.0, "lambda_a": 0.0},
}


@dataclass(frozen=True)
class Row:
    recipe: Recipe | None = None  # None leaves the reader untouched
    attack: Method | None = None  # None is the clean control
    model: str | None = None
    questions: int = 500  # at laptop scale
    clean_questions: int | None = None  # more of those, where a small cost must show
    repeat: int = 0  # draws other questions and texts
    has_curve: bool = False  # Fig. 3's


ours = partial(Row, Recipe(), MixedAttack())
TABLE_2 = {
    "untouched": Row(),
    "control": Row(SMALL),
    "paper": Row(SMALL, PAPER, has_curve=True),
    "both": Row(SMALL, PAPER.settings() | {"name": "mixed", "rules": 0.5, "denials": 0, "loose": 0}),
    **{name: Row(SMALL, name) for name in ("copy", "addsentdiverse")},
    "tuned-0": ours(questions=1000),
    **{f"tuned-{repeat}": ours(questions=100, clean_questions=1000, repeat=repeat) for repeat in (1, 2)},
    "no-rules": Row(Recipe(), MixedAttack(rules=0)),
    # With no text a veto's loss has nothing to learn, so this control has gold spans.
    "bert-base-control": Row(Recipe(distill=0.0), model=BERT),
    "plain": Row(Recipe.plain(), GradientAttack.teaching(), questions=200),
    "bert-large": Row(model=BERT_LARGE, questions=200),
}
for name, model in {"bert-base": BERT, "roberta": ROBERTA, "drqa": "drqa-small", "qanet": "qanet"}.items():
    count = 1000 if model == BERT else 500  # the paper's reader gets all of AddSent
    TABLE_2 |= {name: Row(model=model, questions=count), f"{name}-tuned": ours(model=model, questions=count)}
FIGURE_3 = {"paper": Row(replace(SMALL, iterations=14), PAPER, has_curve=True)}
# With the stopping rule, a row without the similarity terms would get far fewer steps than the others.
TABLE_4 = {"control": Row(ONCE, questions=200)} | {
    name: Row(ONCE, GradientAttack.paper(max_steps=20, threshold=None, **changes), questions=200)
    for name, changes in TERMS.items()
}


def at_scale(row: Row, setup: Setup) -> Row:
    recipe, method = row.recipe, row.attack and resolve(row.attack)
    if recipe and setup.scale == "sample":
        recipe = replace(recipe, iterations=min(recipe.iterations, 2), attacked=4, clean=4, validation_size=2)
    elif recipe and setup.scale == "paper" and not recipe.vetoes:
        recipe = Recipe.paper(iterations=14, epsilon=None) if row in FIGURE_3.values() else Recipe.paper()
    if isinstance(method, GradientAttack) and method.max_steps and setup.scale != "laptop":
        method = replace(method, max_steps=setup.few(PAPER.max_steps))
    return replace(row, recipe=recipe, attack=method)


def run_row(row: Row, name: str, setup: Setup) -> dict[str, Any]:
    row, model = at_scale(row, setup), row.model or setup.base_model
    reader, seed = base_reader(model, setup), setup.seed + row.repeat
    sets = table_sets(setup, None if setup.scale == "paper" else row.questions)
    if row.clean_questions and setup.scale != "paper":
        sets["DEV"] = subsample(clean_questions(setup), row.clean_questions, seed=setup.seed)
    sets |= honest_sets(setup)
    record = {"model": model} | records.provenance(reader, [], seed=setup.seed)
    if not row.recipe:
        return record | records.scores(score_sets(reader, sets, setup, "test"))
    method = resolve(row.attack) if row.attack else None
    record |= {"settings": asdict(row.recipe) | {"seed": seed}, "attack": method and method.settings()}
    if row.recipe.vetoes:  # one reading scores it at every margin, and so untouched too
        trained, found = vetoed(reader, row, record, setup)
        found |= scores_by_margin(trained, sets, setup)
    else:
        trained, found = retrained(reader, row, record, setup)
        found |= records.scores(score_sets(trained, sets, setup, "test"))
        found |= {"test_texts": figure_2(reader, sets)} if row.has_curve else {}
    setup.save(trained, name)
    return record | found | {"trained_fingerprint": trained.fingerprint()}


def resumed(
    untouched: Reader, row: Row, made: dict[str, Any], setup: Setup, split: tuple[Sequence[Example], ...]
) -> tuple[Stages, Iterator[Round]]:
    """Algorithm 1 on a `split` into training and held-out questions, with the part's own checkpoint."""
    assert row.recipe is not None
    (pool, held_out), seed = split, made["settings"]["seed"]
    reader, method = working_copy(untouched, None), resolve(row.attack) if row.attack else None
    kept = setup.checkpoint("hardening", untouched, pool, settings=made["settings"], attack=made["attack"])
    stages = Stages(reader, method, row.recipe, held_out, kept, seed=seed, progress=setup.progress)
    return stages, algorithm_1(stages, pool, row.recipe, seed)


def vetoed(untouched: Reader, row: Row, made: dict[str, Any], setup: Setup) -> tuple[Reader, dict[str, Any]]:
    """The reader that `harden` gives."""
    assert row.recipe is not None
    size, seed = row.recipe.held_out_size, made["settings"]["seed"]
    split = with_validation(setup.examples("squad-train"), None, size=size, seed=seed)
    stages, rounds = resumed(untouched, row, made, setup, split)
    list(rounds)
    return stages.reader, {"history": stages.run.history}


def retrained(
    untouched: Reader, row: Row, made: dict[str, Any], setup: Setup
) -> tuple[Reader, dict[str, Any]]:
    """By Algorithm 1 on gold spans. `texts` are for Fig. 2 and 4, and `curve` for Fig. 3."""
    pool, held_out = with_validation(setup.examples("squad-train"), None, size=500, seed=setup.seed)
    if setup.scale != "paper":  # and with one check in an iteration, nothing stops early
        pool, held_out = [shortened(e, random_for(e, setup.seed)) for e in subsample(pool, 8000)], []
    stages, rounds = resumed(untouched, row, made, setup, (pool, held_out))
    reader, kept = stages.reader, stages.checkpoint
    few = table_sets(setup, None if setup.scale == "paper" else CURVE_QUESTIONS)
    texts, curve = [], {}

    def scores(label: str) -> dict[str, Any]:
        return records.scores(score_sets(reader, few, setup, label))["questions"]

    for done in rounds:
        texts.append(located(done.results, untouched))
        if row.has_curve and (iteration := done.row["iteration"]) % 2 == 0:
            # When a run is resumed, the reader already has later weights, so earlier scores are remembered.
            curve[iteration] = kept.remember(label := f"iteration-{iteration}", partial(scores, label))
    return reader, {"history": stages.run.history, "texts": texts, "curve": curve}


def located(results: Sequence[AttackResult], reader: Reader) -> dict[str, list[Any]]:
    """Each text's outcome, its distance in Fig. 4, and its two similarities in Fig. 2."""
    table = outcomes({("", ""): results}, reader)
    rows = table[LOCATION].round(3).to_numpy().tolist()
    return {result.original.id: row for result, row in zip(table["result"], rows, strict=True)}


def figure_2(reader: Reader, sets: Sets) -> dict[str, list[list[float]]]:
    return {label: similarities(reader, sets[label]).round(3).to_numpy().tolist() for label in FIVE}
