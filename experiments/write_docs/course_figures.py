"""The few recorded figures that the package carries for the notebooks, and the picture in results.md."""

import json
import math
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

from mrc_lab._runtime import storage
from mrc_lab.analysis import AXES
from mrc_lab.intervals import rate_interval
from mrc_lab.reporting.estimates import Estimate
from mrc_lab.views import plots

from .. import ROOT
from ..runs.classic import COMPARED, RECALL_AT
from ..runs.sets import FIVE
from ..tables import attacks, classic, liu
from ..tables import scoreboard as board
from ..tables.cells import MAIN_SETS
from ..tables.defence import DEFAULT_RUN, veto_change
from ..tables.kinds import KINDS
from ..tables.results import base_model, by_set, recorded, set_f1

FILE = ROOT / "data" / "recorded.json"
MOST_POINTS = 100  # of a test set, in Fig. 2
ARMS = {"control": "Control", "addsentdiverse": "AddSentDiverse", "paper": "The paper's method"}

Figures = dict[str, Any]


def rounded(numbers: Iterable[float]) -> list[float]:
    # A figure on a rounding's very edge must not depend on the order of a CPU's sums.
    return [round(number + 1e-9, 4) for number in numbers]


def triple(estimate: Estimate) -> list[float]:
    return rounded((estimate.value, *estimate.interval))


def triples(estimates: Mapping[str, Estimate], labels: Iterable[str] = ()) -> Figures:
    return {label: triple(estimates[label]) for label in labels or estimates}


def share(outcomes: Collection[bool]) -> list[float]:
    count = int(sum(outcomes))
    return [
        round(number, 3) for number in (100 * count / len(outcomes), *rate_interval(count, len(outcomes)))
    ]


def headline() -> Figures:
    run = recorded(DEFAULT_RUN)
    return {
        "untouched": triples(by_set(base_model(run)), MAIN_SETS),
        "hardened": triples(by_set(run), MAIN_SETS),
    }


def dev() -> Figures:
    return {
        "DrQA, one epoch from scratch": triple(set_f1(recorded("readers-drqa")["questions"]["DEV"])),
        "DistilBERT": triple(set_f1(recorded("distilbert-dev")["questions"])),
    }


def benchmark() -> Figures:
    found = {}
    for name, (label, _) in attacks.ATTACKS.items():
        questions = attacks.attacked_questions(name)
        found[label] = {
            "passes": round(attacks.mean_passes(questions), 1),
            "fooled": share(questions.fooled),
            "fooled by a text that passes the filter": share(questions.unfiltered),
        }
    return found


def harm() -> Figures:
    return {
        "ours": {label: triple(liu.harm(DEFAULT_RUN, label)) for label in FIVE},
        "paper": {label: round(theirs, 1) for label, theirs in liu.their_harm().items()},
    }


def gains() -> Figures:
    shown = ("DEV", *FIVE)
    theirs = {ARMS[part]: liu.their_gain(part) for part in ARMS if part in liu.THEIR_TABLE_2}
    return {
        "ours": {name: triples(liu.change(f"table2-{part}"), shown) for part, name in ARMS.items()},
        "paper": {name: {label: round(own[label], 1) for label in shown} for name, own in theirs.items()},
    }


def iterations() -> Figures:
    """Fig. 3, in the form of `harden`'s history."""
    history = recorded("table2-paper")["history"]
    rows = [{key: row.get(key) for key in ("iteration", "attack_loss", "kept")} for row in history]
    for iteration, f1 in liu.iterations().items():
        rows[iteration]["test_f1"] = {plots.SET_NAMES[label]: triple(f1[label]) for label in ("DEV", *FIVE)}
    return {ARMS["paper"]: rows}


def similarity() -> Figures:
    test_texts = recorded("table2-paper")["test_texts"]
    thinned = {label: points[:: math.ceil(len(points) / MOST_POINTS)] for label, points in test_texts.items()}
    return thinned | {"training": liu.training_texts()[AXES].to_numpy().tolist()}


def distances() -> Figures:
    successful = liu.training_texts().query("outcome == 'fooled'")
    return {
        "iterations 1 to 4": successful.query("iteration <= 4").distance.tolist(),
        "iterations 5 to 8": successful.query("iteration > 4").distance.tolist(),
    }


def readers() -> Figures:
    found = {}
    for name in COMPARED:
        run = recorded(f"readers-{name}")
        examples = run["training"]["examples"]
        curve = [
            [round(check["epoch"] * examples), round(check["validation_f1"], 1)] for check in run["history"]
        ]
        scores = {label: set_f1(run["questions"][label]) for label in classic.THEIR_SETS}
        found[name.removesuffix("-small")] = {"curve": curve} | triples(scores)
    return found


def retriever() -> Figures:
    return {str(k): share(classic.retrieved(k)) for k in RECALL_AT}


def ablation() -> Figures:
    theirs = classic.THEIR_ABLATION
    return {
        plots.SET_NAMES[label]: {
            "ours": {preset: triple(classic.preset_change(preset)[label]) for preset in theirs},
            "paper": {preset: changes[column] for preset, changes in theirs.items()},
        }
        for column, label in enumerate(classic.THEIR_SETS)
    }


def taught() -> Figures:
    names = plots.SET_NAMES
    return {
        preset: {
            "ours": {
                names[label]: triple(classic.taught_change(preset)[label]) for label in classic.TAUGHT_SETS
            },
            "paper": {names[label]: own for label, own in zip(classic.THEIR_SETS, theirs, strict=True)},
        }
        for preset, theirs in classic.THEIR_TAUGHT.items()
    }


def kinds() -> Figures:
    scores = {name: by_set(recorded(f"kinds-{part}")) for part, name in KINDS.items()}
    titles = {"AS one": "AddSent's sentence", "tuned": "ungrammatical tokens made on DistilBERT"}
    return {
        title: {name: triple(f1[label] - f1["DEV"]) for name, f1 in scores.items()}
        for label, title in titles.items()
    }


def scoreboard() -> Figures:
    return {
        run["title"]: {column: figure and rounded(figure) for column, figure in board.figures(run).items()}
        for run in board.recorded_rows()
    }


# `course.recorded` takes these names.
FIGURES = (
    headline,
    scoreboard,
    dev,
    benchmark,
    harm,
    gains,
    iterations,
    similarity,
    distances,
    readers,
    retriever,
    ablation,
    taught,
    kinds,
)


def text() -> str:
    figures = {make.__name__: make() for make in FIGURES}
    return json.dumps(storage.stamp("figures") | {"figures": figures}) + "\n"


def draw(path: Path) -> None:
    plots.use_style()
    _, (left, right) = plt.subplots(1, 2, figsize=(11.5, 3.2))
    passing = {name: own["fooled by a text that passes the filter"] for name, own in benchmark().items()}
    title = "Fooled, past a perplexity filter"
    plots.intervals(passing, label="% of questions, with a 95% interval", title=title, ax=left)
    gained = veto_change(recorded(DEFAULT_RUN))
    changes = {plots.SET_NAMES[label]: triple(gained[label]) for label in ("DEV", *FIVE)}
    plots.changes(changes, {}, ax=right, title="What hardening changes")
    plt.savefig(path, dpi=100)
