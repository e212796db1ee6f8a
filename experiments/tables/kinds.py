"""Readers that abstain, write or retrieve."""

import pandas as pd

from .estimates import estimate_f1, recorded
from .rows import as_run, change, rate, row

KINDS = {
    "distilbert": "DistilBERT",
    "roberta": "RoBERTa, which may abstain",
    "flan-t5": "Flan-T5-base",
    "chat": "SmolLM2-135M-Instruct",
}
ATTACKED = ("AS one", "tuned")


def kinds():
    for part, name in KINDS.items():
        run = recorded(f"kinds-{part}")
        f1 = (estimate_f1([run], label, among=run["questions"][label]) for label in ("DEV", *ATTACKED))
        planted = {"DEV": {key: [[0, own["f1_after"] / 100]] for key, own in run["planted"].items()}}
        yield row(name, *(f"{own:.1f}" for own in (*f1, estimate_f1(as_run(**planted), "DEV"))))


def kinds_planted():
    for part, name in KINDS.items():
        rows = pd.DataFrame(recorded(f"kinds-{part}")["planted"].values())
        before = estimate_f1(as_run(DEV={i: [[0, f1 / 100]] for i, f1 in rows.f1_before.items()}), "DEV")
        yield row(name, f"{before:.1f}", *(rate(rows[key]) for key in ("retrieved", "changed", "became")))


def kinds_abstention():
    run = recorded("kinds-abstention")
    for label, name in {"unanswerable": "Unanswerable", "DEV": "Answerable"}.items():
        own = run["questions"][label]
        before, after = (
            estimate_f1(as_run(DEV=rows), "DEV") for rows in (own | run["otherwise"]["None"][label], own)
        )
        yield row(name, len(own), f"{before:.1f}", f"{after:.1f}", change(after - before))
