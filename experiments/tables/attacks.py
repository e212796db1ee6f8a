"""The benchmark's tables."""

from collections import Counter

import pandas as pd

from .estimates import recorded
from .rows import counted, rate, row, statuses

ATTACKS = {
    "sentence": "The default",
    "chance": "The default, with random choices for gradients",
    "denial": "One denial, with no search",
    "rules": "The best of eight lookalikes",
    "addsentmod": "One lookalike, with no search",
    "tuned": "The tuned attack",
    "paper": "The paper's attack",
}


def benchmark_rows(name):
    rows = pd.DataFrame(recorded(f"benchmark-{name}")["questions"].values()).query(
        "status != 'already_wrong'"
    )
    return rows.assign(
        won=rows.status == "fooled", unfiltered=rows.get("passes_filter", rows.status).eq(True)
    )


def speed(name):
    return recorded(f"benchmark-{name}")["summary"]["fooled_a_second"]


def benchmark():
    for name, label in (ATTACKS | {"released": "The tuned attack of version 0.1.0"}).items():
        summary, rows = recorded(f"benchmark-{name}")["summary"], benchmark_rows(name)
        passes = f"{(rows.forward.sum() + rows.backward.sum()) / len(rows):.1f}"
        unfiltered = rate(rows.unfiltered) if "passes_filter" in rows else ""
        yield row(
            label, counted(rows.won), unfiltered, passes, f"{summary['seconds']:.0f}", f"{speed(name):.3g}"
        )


def stages():
    runs = {
        "DistilBERT": "benchmark-sentence",
        "DistilBERT, with random choices for gradients": "benchmark-chance",
    }
    runs |= {
        "DistilBERT, to a chosen answer": "benchmark-chosen",
        "RoBERTa, made to answer": "benchmark-roberta",
    }
    for label, name in (runs | {"DistilBERT, hardened": "fresh-sentence"}).items():
        rows = recorded(name)["questions"]
        won = Counter(own["stage"] for own in rows.values() if own["status"] == "fooled")
        yield row(label, counted(statuses(rows)), won["sentence"], won["swap"], won["try"] + won["descent"])


def stopping():
    rows = pd.json_normalize(list(recorded("stopping-paper")["questions"].values()))
    for rule in ("literal", "shifted", "shifted or flat"):
        steps = rows.groupby(["lambda_q", "lambda_a"])[f"{rule}.steps"].mean()
        won = (f"{rows[f'{rule}.{key}'].sum()} of {len(rows)}" for key in ("soft_fooled", "fooled"))
        yield row(rule.capitalize(), *(f"{own:.0f}" for own in steps), *won)
