"""Yerukola and Kamath's readers and claims, and the checks against published scores."""

from statistics import fmean

from mrc_lab.readers.classic import ABLATION

from ..runs.ablation import TAUGHT
from ..runs.classic import COMPARED
from .estimates import estimate_f1, recorded
from .rows import as_run, claim, rate, row

FULLY_TRAINED = {  # Yerukola and Kamath's F1 on dev and AddSent
    "bidaf": "77.3, 49.7",
    "bidaf-all": "77.3, 49.7",
    "documentqa": "80.7, 51.4",
    "documentqa-contextual": "79.8, 48.9",
    "drqa": "78.9, 55.4",
}


def readers():
    for name in (*COMPARED, "bidaf-all", "drqa"):
        run = recorded(f"readers-{name}")
        cost = f"{run['training']['examples']:,}", round(run["training"]["cpu_seconds"] / 60)
        cells = (
            estimate_f1([run], label, among=run["questions"][label])
            for label in ("DEV", "AS mean", "AS worst")
        )
        yield row(f"`{name}`", *cost, *(f"{cell:.1f}" for cell in cells), FULLY_TRAINED.get(name, ""))


def three_seeds(name, label, among=None):
    return estimate_f1([recorded(f"ablation-{name}-{seed}") for seed in range(3)], label, among=among)


THEIR_ABLATION = (
    "from 64.6, 38.0",
    "+0.4, -1.3",
    "-2.4, -5.7",
    "+0.6, -2.2",
    "+0.6, -0.9",
    "+0.8, -0.4",
    "+0.2, +0.8",
    "+0.4, -0.4",
)


def ablation():
    for preset, theirs in zip(ABLATION, THEIR_ABLATION, strict=True):
        cells = []
        for label in ("DEV", "AS mean"):
            own, original = three_seeds(preset, label), three_seeds("drqa", label)
            cells += [f"{own:.1f}", "" if preset == "drqa" else f"{own - original:+.1f}"]
        yield row(f"`{preset}`", *cells, theirs)


def on_untaught_articles(name, label):
    return three_seeds(name, label, among=recorded("ablation-drqa-taught-0")["questions"]["DEV"])


def taught():
    for preset in TAUGHT:
        before, after = (
            [on_untaught_articles(name, label) for label in ("DEV", "AS mean", "AS-mod")]
            for name in (preset, f"{preset}-taught")
        )
        yield row(f"`{preset}`", *(f"{f1:.1f}" for f1 in before))
        yield row("with AddSent", *(f"{f1:.1f}" for f1 in after))
        yield row("change", *(f"{new - old:+.1f}" for old, new in zip(before, after, strict=True)))


def their_claims():
    def compared(name, label):
        run = recorded(f"readers-{name}")
        return estimate_f1([run], label, among=sorted(run["questions"]["AS mean"]))

    def lead(words, f1, better, other, theirs, label="AS mean"):
        return claim(words, f1(better, label) - f1(other, label), theirs)

    whole, half, modified = three_seeds, on_untaught_articles, "drqa-synonym-ner"
    least = min(
        (compared(name, "DEV") - compared(name, "AS mean") for name in COMPARED), key=lambda own: own.value
    )
    yield claim("AddSent hurts every reader: the least F1 lost", least, 23.5)
    yield lead("DrQA is above DocumentQA on AddSent", compared, "drqa-small", "documentqa", 4.0)
    yield lead("DocumentQA is above BiDAF", compared, "documentqa", "bidaf", 1.7)
    yield lead(
        "It is better without a contextual encoder", compared, "documentqa", "documentqa-contextual", 2.5
    )
    yield lead("The exact-match marks help on AddSent", whole, "drqa", "drqa-no-match", 5.7)
    yield lead("Term frequency helps on AddSent", whole, "drqa", "drqa-no-tf", 1.3)
    yield lead("The entity mark helps on clean passages", whole, "drqa-ner", "drqa", 0.8, "DEV")
    yield lead("The synonym mark helps on clean passages", whole, "drqa-synonym", "drqa", 0.6, "DEV")
    yield lead("The modified reader is better on AddSent", whole, modified, "drqa", 0.8)
    yield lead("Training on AddSent helps on AddSent", half, "drqa-taught", "drqa", 20.2)


def checks():
    for name, questions, card in (
        ("DistilBERT, dev", recorded("distilbert-dev")["questions"], "79.60, 87.00"),
        (
            "RoBERTa, AddOneSent, mean over rows",
            recorded("roberta-addonesent")["questions"]["mean"],
            "78.57, 84.47",
        ),
    ):
        ems, f1 = (
            [100 * em for rows in questions.values() for em, _ in rows],
            estimate_f1(as_run(DEV=questions), "DEV"),
        )
        yield row(name, f"{len(ems):,}", f"{fmean(ems):.2f}", f"{f1:.2f}", card)


def quoted():
    """The figures with an interval that the manual gives in its text, and not in a table."""
    ranks = recorded("retriever-dev")["questions"].values()
    yield from (rate([rank is not None and rank <= k for rank in ranks]) for k in (1, 5))
