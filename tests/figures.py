"""Our figures in docs/results.md and the README, written out afresh from the per-question scores."""

from statistics import fmean

from mrc_lab.analysis.estimates import estimate_f1
from mrc_lab.course import recorded
from mrc_lab.experiments.ablation import TAUGHT
from mrc_lab.metrics import rate_interval
from mrc_lab.readers.classic import ABLATION


def row(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def as_run(**sets):
    return [{"questions": sets, "reader_fingerprint": ""}]


def rate(outcomes):
    count, n = sum(outcomes), len(outcomes)
    return "{:.1f}% ({:.1f} to {:.1f})".format(100 * count / n, *rate_interval(count, n))


def fooled(name):
    statuses = [question["status"] for question in recorded(name)["questions"].values()]
    wins = [status == "fooled" for status in statuses if status != "already_wrong"]
    return f"{sum(wins)} of {len(wins)}, {rate(wins)}"


def checks():
    for questions in (
        recorded("distilbert-dev")["questions"],
        recorded("roberta-addonesent")["questions"]["mean"],
    ):
        ems = [100 * em for rows in questions.values() for em, _ in rows]
        yield row(f"{len(ems):,}", f"{fmean(ems):.2f}", f"{estimate_f1(as_run(DEV=questions), 'DEV'):.2f}")
    yield fooled("addany-dev")
    ranks = recorded("retriever-dev")["questions"].values()
    yield from (rate([rank is not None and rank <= k for rank in ranks]) for k in (1, 5))


def hardening():
    before, after = (as_run(**sets) for sets in recorded("harden-report")["questions"].values())
    found = {label: [estimate_f1(runs, label) for runs in (before, after)] for label in after[0]["questions"]}
    averaged = [found[label] for label in ("AS worst", "AAC", "ANA")]
    found["average"] = [(a + b + c) / 3 for a, b, c in zip(*averaged, strict=True)]
    for label, (old, new) in found.items():
        n = len(after[0]["questions"].get(label, old.questions))
        yield row(label, n, f"{old:.1f}", f"{new:.1f}", f"{new - old:+.1f}")


def readers():
    for name in ("drqa", "bidaf", "documentqa", "documentqa-contextual", "qanet", "fusionnet"):
        run = recorded(f"readers-{name}")
        cost = f"{run['training']['examples']:,}", round(run["training"]["cpu_seconds"] / 60)
        cells = (
            estimate_f1([run], label, among=run["questions"][label])
            for label in ("DEV", "AS mean", "AS worst")
        )
        yield row(f"`{name}`", *cost, *(f"{cell:.1f}" for cell in cells))


def searched():
    yield from (fooled(f"searched-{name}") for name in ("addany", "addanyextend"))


def three_seeds(name, label, among=None):
    return estimate_f1([recorded(f"ablation-{name}-{seed}") for seed in range(3)], label, among=among)


def ablation():
    for preset in ABLATION:
        cells = []
        for label in ("DEV", "AS mean"):
            own, original = three_seeds(preset, label), three_seeds("drqa", label)
            cells += [f"{own:.1f}", "" if preset == "drqa" else f"{own - original:+.1f}"]
        yield row(f"`{preset}`", *cells)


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


def claim(words, f1, better, other, label="AS mean", above=0):
    lead = f1(better, label) - f1(other, label)
    return row(words, f"{lead:+.1f}", lead.verdict(above=above))


def drqa_claims():
    whole, half, modified = three_seeds, on_untaught_articles, "drqa-synonym-ner"
    yield claim("The exact-match marks help on AddSent", whole, "drqa", "drqa-no-match")
    yield claim("Term frequency helps on AddSent", whole, "drqa", "drqa-no-tf")
    yield claim("The entity mark helps on AddSent", whole, "drqa-ner", "drqa")
    yield claim("The synonym mark helps on clean passages", whole, "drqa-synonym", "drqa", "DEV")
    yield claim("The modified reader is better on AddSent", whole, modified, "drqa")
    yield claim("It is better on clean passages too", whole, modified, "drqa", "DEV")
    yield claim("It is better on AddSent when both train on it", half, f"{modified}-taught", "drqa-taught")
    yield claim("Training on AddSent helps on AddSent", half, "drqa-taught", "drqa")
    yield claim(
        "It costs little on clean passages: we allow 1 point", half, "drqa-taught", "drqa", "DEV", above=-1
    )


SECTIONS = (checks, searched, hardening, readers, ablation, taught, drqa_claims)
