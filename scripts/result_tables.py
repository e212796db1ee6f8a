"""The rows of the manual's tables, worked out from the per-question scores in data/results."""

from collections import Counter
from statistics import fmean

import pandas as pd
from estimates import UNTESTABLE, at_setting, by_set, estimate_f1, is_recorded, minus, recorded

from mrc_lab.analysis.distance import LOCATION
from mrc_lab.experiments.ablation import TAUGHT
from mrc_lab.experiments.classic import COMPARED
from mrc_lab.experiments.retraining import TERMS
from mrc_lab.experiments.sets import FIVE
from mrc_lab.intervals import rate_interval, with_unseen
from mrc_lab.readers.classic import ABLATION
from mrc_lab.views.plots import SET_NAMES

NAMES = SET_NAMES | {"average": "Liu et al.'s average of five"}
SETS = ("DEV", *FIVE, "average")
# Liu et al.'s Table 2 for BERT-base: F1 untouched, and its change by their retraining.
THEIR_F1 = dict(zip(SETS, (88.4, 49.9, 47.8, 52.8, 74.4, 69.9, 59.0), strict=True))
THEIR_GAIN = dict(zip(SETS, (-0.5, 7.3, 35.7, 17.9, 2.5, 7.0, 14.0), strict=True))


def row(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def as_run(**sets):
    return [{"questions": sets, "reader_fingerprint": ""}]


def rate(outcomes):
    count, n = sum(outcomes), len(outcomes)
    return "{:.1f}% ({:.1f} to {:.1f})".format(100 * count / n, *rate_interval(count, n))


def counted(outcomes):
    return f"{sum(outcomes)} of {len(outcomes)}, {rate(outcomes)}"


def statuses(rows):
    return [row["status"] == "fooled" for row in rows.values() if row["status"] != "already_wrong"]


def claim(words, lead, theirs=None):
    return row(words, "" if theirs is None else f"{theirs:+.1f}", f"{lead:+.1f}", lead.verdict(theirs or 0))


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


# The attacks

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
    runs = {"DistilBERT": "benchmark-sentence", "DistilBERT, with random choices for gradients": "benchmark-chance"}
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


# The defences


def untouched(part="tuned-0", among=None):
    return by_set(at_setting(recorded(f"table2-{part}"), "None"), among=among)


def veto_change(*names, setting=None):
    """From the untouched reader, on the questions that all these runs share."""
    runs = list(map(recorded, names))
    among = min((run["questions"]["DEV"] for run in runs), key=len)
    changed = [at_setting(run, setting) if setting else run for run in runs]
    return minus(by_set(*changed, among=among), by_set(at_setting(runs[0], "None"), among=among))


def defence():
    before, asked = untouched(), recorded("table2-tuned-0")["questions"]
    changes = [veto_change("table2-tuned-0", setting=setting) for setting in (None, "retrained")]
    for label in (*SETS[:2], "AS mean", *SETS[2:]):
        n = f"{len(asked[label]):,}" if label in asked else ""
        yield row(NAMES[label], n, f"{before[label]:.1f}", *(f"{own[label]:+.1f}" for own in changes))


OTHER_RUNS = {
    **{f"table2-tuned-{seed}": f"DistilBERT, seed {seed}" for seed in (1, 2)},
    "table2-bert-base-tuned": "BERT-base",
    "table2-bert-base-control": "BERT-base, the clean control",
    "table2-roberta-tuned": "RoBERTa",
    "table2-drqa-tuned": "DrQA",
    "table2-no-rules": "DistilBERT, with no rule-made text",
    "veto-addsent-no-rules": "DistilBERT, with no rule-made text",
}


def other_runs():
    for name, label in OTHER_RUNS.items():
        if is_recorded(name):
            before, change = by_set(at_setting(recorded(name), "None")), veto_change(name)
            cells = [(f"{before[own].value:.1f}", f"{change[own]:+.1f}") for own in SETS[:2]]
            yield row(label, f"{len(before['DEV'].questions):,}", *cells[0], *cells[1])


def veto_curve():
    for point in recorded("table2-tuned-0")["history"][-1]["curve"][:-1]:
        held_out = f"{point['clean_change']:+.1f}", point["clean_changed"]
        tested = veto_change("table2-tuned-0", setting=str(point["margin"]))
        yield row(f"{point['margin']:g}", *held_out, *(f"{tested[label]:+.1f}" for label in SETS[:2]))


def veto_texts():
    for part in ("unread", "tries", "descent"):
        run, change = recorded(f"texts-{part}"), veto_change(f"texts-{part}")
        cost = run["settings"]["attacked"], f"{run['hardening']['cpu_seconds'] / 60:.1f}"
        changes = (f"{change[label]:+.1f}" for label in ("DEV", "AS-gen"))
        yield row(f"`{part}`", *cost, *changes, counted(statuses(run["fresh"])))


# Liu et al.


def harm(part="tuned-0"):
    """What each set costs an untouched reader, on the questions that it covers."""
    run = at_setting(recorded(f"table2-{part}"), "None")
    own = {label: list(run["questions"][label]) for label in FIVE}
    return {
        label: estimate_f1([run], label, among=asked) - estimate_f1([run], "DEV", among=asked)
        for label, asked in own.items()
    }


def retrained(part):
    """The change from the untouched reader."""
    after = by_set(recorded(part))
    return minus(after, untouched(among=after["DEV"].questions))


def their_method():
    paper, control = retrained("table2-paper"), retrained("table2-control")
    asked = recorded("table2-paper")["questions"]
    for label in SETS:
        changes = control[label], paper[label], paper[label] - control[label]
        n = len(asked[label]) if label in asked else ""
        yield row(NAMES[label], n, *(f"{own:+.1f}" for own in changes), f"{THEIR_GAIN[label]:+.1f}")


def iterations():
    curve = recorded("table2-paper")["curve"]
    return {int(iteration): by_set(*as_run(**sets)) for iteration, sets in curve.items()}


def figure_3():
    history = recorded("table2-paper")["history"]
    for iteration, f1 in iterations().items():
        loss = f"{history[iteration]['attack_loss']:.1f}" if iteration else ""
        kept = sum(own.get("kept", 0) for own in history[: iteration + 1])
        yield row(iteration, kept, f"{f1['DEV']:.1f}", f"{f1['average']:.1f}", loss)


def papers_texts():
    rounds = enumerate(recorded("table2-paper")["texts"])
    return pd.DataFrame(
        [(i, *own) for i, texts in rounds for own in texts.values()], columns=["round", *LOCATION]
    )


def liu_claims():
    for reader, part in {"DistilBERT": "tuned-0", "BERT-base": "bert-base-tuned"}.items():
        for label, change in harm(part).items() if is_recorded(f"table2-{part}") else ():
            if part == "tuned-0" or label not in ("AA", "AAE"):  # those were searched against DistilBERT
                yield claim(
                    f"{reader} loses to: {NAMES[label]}", change / -1, THEIR_F1["DEV"] - THEIR_F1[label]
                )
    paper, control = retrained("table2-paper"), retrained("table2-control")
    for label in SETS[1:]:
        gain = paper[label] - control[label] if control[label].value > 0 else paper[label]
        yield claim(f"Their method gains on: {NAMES[label]}", gain, THEIR_GAIN[label])
    low, high = paper["DEV"].interval
    verdict = "held" if low > -1 else "failed" if high < -1 else UNTESTABLE
    yield row("It costs little on clean passages: we allow 1 point", "-0.5", f"{paper['DEV']:+.1f}", verdict)
    start, middle, end = (iterations()[iteration]["average"] for iteration in (0, 4, 8))
    yield claim("The first four iterations gain more than the next four", (middle - start) - (end - middle))
    inside = papers_texts().query("outcome == 'fooled'").distance == 0
    low, high = rate_interval(inside.sum(), len(inside))
    verdict = "held" if low > 200 / 3 else "failed" if high < 200 / 3 else UNTESTABLE
    yield row("Most wrong answers lie in the text", "over 2/3", counted(inside), verdict)
    for part, name, theirs in zip(list(TERMS)[1:], ("L_a", "L_c", "R_s"), (8.9, 2.1, 3.3), strict=True):
        if is_recorded(f"table4-{part}"):
            whole, without = (retrained(f"table4-{own}")["average"] for own in ("whole", part))
            yield claim(f"{name} adds to the average", whole - without, theirs)


# Yerukola and Kamath

FULLY_TRAINED = {  # Yerukola and Kamath's F1 on dev and AddSent
    "bidaf": "77.3, 49.7",
    "documentqa": "80.7, 51.4",
    "documentqa-contextual": "79.8, 48.9",
    "drqa": "78.9, 55.4",
}


def readers():
    for name in (*COMPARED, "drqa"):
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


# Other kinds of reader

KINDS = {
    "distilbert": "DistilBERT",
    "hardened": "DistilBERT, hardened",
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
        change = after - before
        interval = with_unseen(change.value, change.interval, len(own), -100)
        changed = "{:+.1f} ({:+.1f} to {:+.1f})".format(change.value, *interval)
        yield row(name, len(own), f"{before:.1f}", f"{after:.1f}", changed)


def quoted():
    """The figures with an interval that the manual gives in its text, and not in a table."""
    ranks = recorded("retriever-dev")["questions"].values()
    yield from (rate([rank is not None and rank <= k for rank in ranks]) for k in (1, 5))
    transfer = by_set(recorded("searched-transfer"))
    yield f"{transfer['AA'] - transfer['DEV']:+.1f}"
