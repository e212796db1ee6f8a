"""The few recorded figures that the package carries for the notebooks, and the picture in results.md."""

import json

import matplotlib.pyplot as plt

from mrc_lab._runtime import storage
from mrc_lab.analysis import AXES
from mrc_lab.intervals import rate_interval
from mrc_lab.readers.classic import ABLATION
from mrc_lab.views import plots

from .. import ROOT
from ..runs.classic import COMPARED
from ..runs.sets import FIVE
from ..tables import attacks, classic, defence, liu
from ..tables.estimates import by_set, estimate_f1, recorded
from ..tables.kinds import KINDS
from ..tables.rows import as_run

FILE = ROOT / "data" / "recorded.json"


def triples(estimates, labels=None):
    return {label: estimates[label].triple for label in labels or estimates}


def share(outcomes):
    count, n = int(sum(outcomes)), len(outcomes)
    return [round(number, 3) for number in (100 * count / n, *rate_interval(count, n))]


def benchmark():
    for name, label in attacks.ATTACKS.items():
        rows = attacks.benchmark_rows(name)
        seconds = round(recorded(f"benchmark-{name}")["summary"]["seconds"] / len(rows), 2)
        yield (
            label,
            {
                "seconds": seconds,
                "fooled": share(rows.won),
                "fooled by a text that passes the filter": share(rows.unfiltered),
            },
        )


def readers():
    for name in COMPARED:
        run = recorded(f"readers-{name}")
        curve = [
            [round(r["epoch"] * run["training"]["examples"]), round(r["validation_f1"], 1)]
            for r in run["history"]
        ]
        scores = {own: estimate_f1([run], own, among=run["questions"][own]) for own in ("DEV", "AS mean")}
        yield name.removesuffix("-small"), {"curve": curve} | triples(scores)


def ablation():
    presets = list(ABLATION)[1:]
    for column, label in enumerate(("DEV", "AS mean")):
        ours = {
            preset: classic.three_seeds(preset, label) - classic.three_seeds("drqa", label)
            for preset in presets
        }
        theirs = [float(pair.split(",")[column]) for pair in classic.THEIR_ABLATION[1:]]
        yield (
            plots.SET_NAMES[label],
            {"ours": triples(ours), "paper": dict(zip(presets, theirs, strict=True))},
        )


def taught():
    f1, names = (
        classic.on_untaught_articles,
        {own: plots.SET_NAMES[own] for own in ("DEV", "AS mean", "AS-mod")},
    )
    for preset, theirs in {"drqa": (0.4, 20.2), "drqa-synonym-ner": (-0.8, 17.3)}.items():
        ours = {name: f1(f"{preset}-taught", label) - f1(preset, label) for label, name in names.items()}
        yield preset, {"ours": triples(ours), "paper": dict(zip(names.values(), theirs, strict=False))}


def kinds():
    scores = {name: by_set(recorded(f"kinds-{part}")) for part, name in KINDS.items()}
    for label, title in {"AS one": "AddSent's sentence", "tuned": "loose words made on DistilBERT"}.items():
        yield title, triples({name: f1[label] - f1["DEV"] for name, f1 in scores.items()})


def figures():
    texts, shown = liu.papers_texts(), ("DEV", *FIVE)
    wins = texts.query("outcome == 'fooled'")
    dev = {"DrQA, one epoch from scratch": recorded("readers-drqa")["questions"]["DEV"]}
    dev["DistilBERT"] = recorded("distilbert-dev")["questions"]
    gains = {
        "A clean control": liu.retrained("table2-control"),
        "The paper's method": liu.retrained("table2-paper"),
    }
    gains["Our veto"] = defence.veto_change("table2-tuned-0")
    searches = {
        "unread": "640 random tries, untested",
        "tries": "150, each the best of seven tries",
        "descent": "120, from tries and then descent",
    }
    ranks = recorded("retriever-dev")["questions"].values()
    return {
        "headline": {
            "untouched": triples(defence.untouched(), shown[:2]),
            "hardened": triples(by_set(recorded("table2-tuned-0")), shown[:2]),
        },
        "dev": triples({name: estimate_f1(as_run(DEV=rows), "DEV") for name, rows in dev.items()}),
        "benchmark": dict(benchmark()),
        "harm": {
            "ours": triples(liu.harm()),
            "paper": {label: round(liu.THEIR_F1[label] - liu.THEIR_F1["DEV"], 1) for label in FIVE},
        },
        "gains": {
            "ours": {name: triples(own, shown) for name, own in gains.items()},
            "paper": {label: liu.THEIR_GAIN[label] for label in shown},
        },
        "texts": triples(
            {name: defence.veto_change(f"texts-{part}")["AS-gen"] for part, name in searches.items()}
        ),
        "similarity": {
            label: rows[:: -(-len(rows) // 100)]
            for label, rows in recorded("table2-paper")["test_texts"].items()
        }
        | {"training": texts[AXES].to_numpy().tolist()},
        "distances": {
            "iterations 1 to 4": wins.distance[wins["round"] <= 4].tolist(),
            "iterations 5 to 8": wins.distance[wins["round"] > 4].tolist(),
        },
        "readers": dict(readers()),
        "retriever": {k: share([rank is not None and rank <= k for rank in ranks]) for k in (1, 5)},
        "ablation": dict(ablation()),
        "taught": dict(taught()),
        "kinds": dict(kinds()),
    }


def text():
    return json.dumps(storage.stamp("figures") | {"figures": figures()}) + "\n"


def draw(path):
    plots.use_style()
    found = json.loads(FILE.read_bytes())["figures"]
    _, (left, right) = plt.subplots(1, 2, figsize=(11.5, 3.2))
    passing = {
        name: row["fooled by a text that passes the filter"] for name, row in found["benchmark"].items()
    }
    plots.intervals(
        passing,
        label="% of questions, with a 95% interval",
        title="Fooled, past a perplexity filter",
        ax=left,
    )
    gains = {plots.SET_NAMES[label]: own for label, own in found["gains"]["ours"]["Our veto"].items()}
    plots.changes(gains, {}, ax=right, title="What hardening changes")
    plt.savefig(path, dpi=100)
