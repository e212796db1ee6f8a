"""The rows of the manual's tables, worked out from the per-question scores in data/results."""

from functools import cache
from statistics import fmean

import pandas as pd

from mrc_lab import course
from mrc_lab.analysis.estimates import FIVE, estimate_f1
from mrc_lab.analysis.similarity import AXES, covered
from mrc_lab.course import _f1_by_set, recorded_f1, recorded_iterations, recorded_texts
from mrc_lab.experiments.ablation import TAUGHT
from mrc_lab.experiments.classic import COMPARED
from mrc_lab.experiments.training_texts import TERMS
from mrc_lab.intervals import rate_interval, with_unseen
from mrc_lab.readers.classic import ABLATION

recorded, recorded_margins = cache(course.recorded), cache(course.recorded_margins)


def row(*cells):
    return "| " + " | ".join(map(str, cells)) + " |"


def as_run(**sets):
    return [{"questions": sets, "reader_fingerprint": ""}]


def rate(outcomes):
    count, n = sum(outcomes), len(outcomes)
    return "{:.1f}% ({:.1f} to {:.1f})".format(100 * count / n, *rate_interval(count, n))


def counted(outcomes):
    return f"{sum(outcomes)} of {len(outcomes)}, {rate(outcomes)}"


def fooled(name):
    statuses = [question["status"] for question in recorded(name)["questions"].values()]
    return counted([status == "fooled" for status in statuses if status != "already_wrong"])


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


BERT_BASE = {  # Liu et al.'s Table 2: F1 before and after their retraining
    "DEV": (88.4, 87.9),
    "AS worst": (49.9, 57.2),
    "AA": (47.8, 83.5),
    "AAE": (52.8, 70.7),
    "AAC": (74.4, 76.9),
    "ANA": (69.9, 76.9),
    "average": (59.0, 73.0),
}


def harm():
    for label in FIVE:
        asked = list(recorded("table2-untouched")["questions"][label])
        f1 = recorded_f1("table2-untouched", among=asked)
        loss, theirs = f1["DEV"] - f1[label], BERT_BASE["DEV"][0] - BERT_BASE[label][0]
        yield row(label, f"{f1['DEV']:.1f}", f"{loss:.1f}", f"{theirs:.1f}", loss.verdict())


LARGER = ("roberta", "bert-large")


def larger_readers():
    runs = [recorded(f"table2-{name}") for name in ("untouched", *LARGER)]
    asked = runs[-1]["questions"]
    for label in ("DEV", *FIVE, "AS-mod"):
        cells = (estimate_f1([run], label, among=asked[label]) for run in runs)
        yield row(label, len(asked[label]), *(f"{cell:.1f}" for cell in cells))


def larger_readers_harm():
    asked = recorded("table2-bert-large")["questions"]
    for label in ("AS worst", "AAC", "ANA"):
        scores = (recorded_f1(f"table2-{name}", among=list(asked[label])) for name in LARGER)
        losses = (f1["DEV"] - f1[label] for f1 in scores)
        yield row(label, *(f"{loss:.1f}, {loss.verdict()}" for loss in losses))


SEEDS = ("tuned-0", "tuned-1", "tuned-2")


def table_2(name):
    return recorded_f1(*(f"table2-{part}" for part in (SEEDS if name == "tuned" else [name])))


def gains(name):
    untouched, control = table_2("untouched"), table_2("control")
    return {
        label: f1 - max(untouched[label], control[label], key=lambda baseline: baseline.value)
        for label, f1 in table_2(name).items()
    }


def liu_claim(label, gain):
    """Their gain for BERT-base, and our verdict. On DEV they claim to lose little, and we allow 1 point."""
    if label not in BERT_BASE:
        return ["", ""]
    before, after = BERT_BASE[label]
    return [f"{after - before:+.1f}", gain.verdict(above=-1 if label == "DEV" else 0)]


def hardening():
    readers = [table_2(name) for name in ("untouched", "control", "tuned")]
    asked = recorded("table2-untouched")["questions"]
    for label, gain in gains("tuned").items():
        cells = [f"{reader[label]:.1f}" for reader in readers] + [f"{gain:+.1f}", *liu_claim(label, gain)]
        yield row(label, f"{len(asked.get(label, asked['DEV'])):,}", *cells)


def seeds():
    for part in SEEDS:
        own = gains(part)
        cells = (f"{own[label]:+.1f}" for label in ("DEV", "AS worst", "AAC", "ANA"))
        yield row(f"`{part}`", recorded(f"table2-{part}")["precision"], *cells)


def plain_on_all_of_dev():
    untouched = recorded("distilbert-dev")["questions"]
    before, after = (
        estimate_f1(as_run(DEV=questions), "DEV", among=untouched)
        for questions in (untouched, recorded("table2-tuned-2")["questions"]["all of DEV"])
    )
    yield f"{after:.1f}, a change of {after - before:+.1f}"


def precision():
    exact = table_2("untouched")["AS worst"]
    rounded = estimate_f1([recorded("distilbert-addsent")], "worst", among=exact.questions)
    yield f"by {rounded - exact:+.1f}"


def papers_attack():
    theirs, ours = table_2("paper"), table_2("tuned")
    for label, gain in gains("paper").items():
        yield row(label, f"{gain:+.1f}", *liu_claim(label, gain), f"{ours[label] - theirs[label]:+.1f}")


def other_texts():
    columns = [gains(name) for name in ("copy", "addsentdiverse", "both")]
    for label in columns[0]:
        yield row(label, *(f"{column[label]:+.1f}" for column in columns))


def text_claims():
    def f1(name, label):
        own = table_2(name)
        return (own["AAE"] + own["AAC"] + own["ANA"]) / 3 if label == "unlike questions" else own[label]

    rules = "addsentdiverse"
    yield claim("AddSentDiverse helps on AddSent", f1, rules, "untouched", "AS worst")
    yield claim("It helps on AA", f1, rules, "untouched", "AA")
    yield claim("It gains more on AddSent than the attack's texts do", f1, rules, "tuned", "AS worst")
    yield claim("The attack's texts gain more on AAE, AAC and ANA", f1, "tuned", rules, "unlike questions")
    yield claim("With both kinds, the average is above AddSentDiverse's", f1, "both", rules, "average")


QANET_GAINS = dict(zip(BERT_BASE, (-1.2, 1.2, 12.1, 3.6, -0.9, -0.5, 3.1), strict=True))  # Liu et al.'s


def classic_retraining():
    pairs = [(table_2(name), table_2(f"{name}-tuned")) for name in ("drqa", "qanet")]
    for label in pairs[0][0]:
        cells = [(f"{old[label]:.1f}", f"{new[label] - old[label]:+.1f}") for old, new in pairs]
        yield row(label, *cells[0], *cells[1], f"{QANET_GAINS[label]:+.1f}" if label in QANET_GAINS else "")


def classic_retraining_claims():
    def f1(name, label):
        return table_2(name)[label]

    def gain(name, label):
        return gains("tuned")[label] if name == "tuned" else f1(f"{name}-tuned", label) - f1(name, label)

    def lost(name, label):
        return f1(name, "DEV") - f1(name, label)

    yield claim("Retraining raises DrQA's average", f1, "drqa-tuned", "drqa", "average")
    yield claim("It raises QANet's", f1, "qanet-tuned", "qanet", "average")
    yield claim("The transformer gains more than QANet", gain, "tuned", "qanet", "average")
    yield claim("Untouched, QANet has the higher average", f1, "qanet", "untouched", "average")
    yield claim("The transformer loses more to AddSent than QANet", lost, "untouched", "qanet", "AS worst")


def wins(attack, reader, name, stage):
    texts = recorded_texts(f"table2-{name}")
    tried = texts[(texts.stage == stage) & (texts.outcome != "already_wrong")]
    won = tried.outcome == "fooled"
    return row(attack, reader, counted(won), counted(tried.distance[won] == 0))


def attacks_on_the_way():
    for name, attack in {"tuned-0": "`teaching()`", "paper": "`paper()` with 5 steps"}.items():
        for i, reader in {1: "untouched", 2: "after one iteration"}.items():
            yield wins(f"{attack}, on training questions", reader, name, f"iteration {i}")
    others = ("paper", "copy", "addsentdiverse", "both", "drqa", "drqa-tuned", "qanet", "qanet-tuned")
    for name in ("untouched", "control", *SEEDS, *others):
        reader = name if name in ("untouched", "control") else f"`{name}`"
        yield wins("The tuned attack, afresh on dev", reader, name, "fresh")


def coverage():
    taught = {
        name: recorded_texts(f"table2-{name}").query("stage != 'fresh'")
        for name in ("tuned-0", "paper", "addsentdiverse")
    }
    fewest = min(map(len, taught.values()))
    sets = {
        label: pd.DataFrame(rows, columns=AXES)
        for label, rows in recorded("table2-untouched")["test_texts"].items()
    }
    for radius in (0.05, 0.01):
        for name, texts in taught.items():
            near = {label: covered(own, texts[:fewest], radius=radius) for label, own in sets.items()}
            unlike = counted(pd.concat([near[label] for label in ("AAE", "AAC", "ANA")]))
            yield row(radius, f"`{name}`", *(f"{own.mean():.0%}" for own in near.values()), unlike)


def figure_3():
    history, curve = recorded("figure3-tuned")["history"], recorded_iterations("figure3-tuned")
    for step, f1 in zip(history, curve, strict=True):
        loss = f"{step['attack_loss']:.2f}" if step["iteration"] else ""
        yield row(step["iteration"], *(f"{f1[label]:.1f}" for label in ("DEV", "AS worst", "average")), loss)
    for first, last in ((0, 4), (4, 8)):
        change = {label: curve[last][label] - curve[first][label] for label in ("DEV", "AS worst", "average")}
        yield row(f"From {first} to {last}", *(f"{gain:+.1f}" for gain in change.values()), "")


def table_3():
    for name, reader in {"untouched": "DistilBERT", "drqa": "DrQA", "qanet": "QANet"}.items():
        for attack, text in recorded(f"table2-{name}")["sample_texts"].items():
            yield row(
                reader, "`paper()`" if attack == "paper" else attack, f"*{text['text']}*", text["answer"]
            )


def on_table_4s_questions(name):
    asked, own = recorded("table4-whole")["questions"], recorded(name)["questions"]
    run = as_run(**{label: {key: own[label][key] for key in keys} for label, keys in asked.items()})
    return _f1_by_set(run, sorted(set().union(*asked.values())))


def table_4():
    untouched = on_table_4s_questions("table2-untouched")
    shown = ("DEV", "AS worst", "average")
    yield row("untouched", "", *(f"{untouched[label]:.1f}" for label in shown))
    for part in TERMS:
        f1, texts = on_table_4s_questions(f"table4-{part}"), recorded(f"table4-{part}")["texts"][-1]
        won = [outcome == "fooled" for outcome, *_ in texts.values() if outcome != "already_wrong"]
        yield row(f"`{part}`", counted(won), *(f"{f1[label]:.1f}" for label in shown))


def table_4_claims():
    def f1(part, label):
        return on_table_4s_questions(f"table4-{part}")[label]

    for words, better, other in (
        ("L_a helps, by 8.9", "whole", "no-answer-loss"),
        ("L_c helps, by 2.1", "whole", "no-context-loss"),
        ("R_s helps, by 3.3", "whole", "no-similarity"),
        ("L_a helps more than L_c, by 6.8", "no-context-loss", "no-answer-loss"),
    ):
        yield claim(words, f1, better, other, "average")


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


def reader_claims():
    def f1(name, label):
        run = recorded(f"readers-{name}")
        return estimate_f1([run], label, among=sorted(run["questions"][label]))

    def lost(name):
        run = recorded(f"readers-{name}")
        clean, attacked = (
            estimate_f1([run], s, among=run["questions"]["AS mean"]) for s in ("DEV", "AS mean")
        )
        return clean - attacked

    least, contextual = min(map(lost, COMPARED), key=lambda loss: loss.value), "documentqa-contextual"
    yield row("AddSent hurts every reader: the least F1 lost", f"{least:+.1f}", least.verdict())
    yield claim("DrQA is above DocumentQA on AddSent", f1, "drqa-small", "documentqa")
    yield claim("DrQA is above the contextual DocumentQA", f1, "drqa-small", contextual)
    yield claim("DocumentQA is above BiDAF", f1, "documentqa", "bidaf")
    yield claim("DocumentQA is better without the contextual encoder", f1, "documentqa", contextual)
    yield claim("It is also better without it on clean passages", f1, "documentqa", contextual, "DEV")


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


VETO_SETS = {
    "DEV": "addsent",
    "AS worst": "addsent",
    "AS mean": "addsent",
    "AAC": "answer-sentence",
    "ANA": "answer-sentence",
}


def veto_change(label, setting="hardened"):
    f1 = recorded_margins(f"veto-{VETO_SETS[label]}")
    return f1[setting][label] - f1["untouched"][label]


def veto():
    plain = table_2("tuned"), table_2("untouched")
    for label, part in VETO_SETS.items():
        f1, asked = recorded_margins(f"veto-{part}"), recorded(f"veto-{part}")["questions"][label]
        changes = veto_change(label), veto_change(label, "retrained"), plain[0][label] - plain[1][label]
        yield row(
            label,
            f"{len(asked):,}",
            f"{f1['untouched'][label]:.1f}",
            *(f"{change:+.1f}" for change in changes),
        )


def veto_curve():
    for point in recorded("harden-default")["summary"]["history"][-1]["curve"][:-1]:
        held_out = f"{point['clean_change']:+.1f}", point["clean_changed"], f"{point['attacked_change']:+.1f}"
        tested = (f"{veto_change(label, str(point['margin'])):+.1f}" for label in ("DEV", "AS worst"))
        yield row(f"{point['margin']:g}", *held_out, *tested)


def fresh_wins(rows):
    return counted([row["status"] == "fooled" for row in rows.values() if row["status"] != "already_wrong"])


def on_all_of_dev(setting="hardened"):
    f1 = recorded_margins("veto-dev")
    return f1[setting]["all of DEV"] - f1["untouched"]["all of DEV"]


def without_rules(label):
    f1 = recorded_margins("veto-addsent-no-rules")
    return f1["hardened"][label] - f1["untouched"][label]


def veto_targets():
    def judged(name, change, target):
        verdict = "met" if change.value >= target else "missed"
        is_within = change.interval[0] <= target <= change.interval[1]
        return row(
            name,
            f"{change:+.1f}",
            f"{target:+g}".replace("+0", "0"),
            verdict + ", within the interval" * is_within,
        )

    yield judged("Clean F1, all 10,570 dev questions", on_all_of_dev(), -0.5)
    yield judged("AS worst", veto_change("AS worst"), 28)
    yield judged("AAC", veto_change("AAC"), 0)
    yield judged("ANA", veto_change("ANA"), 7)
    yield judged("With no rule-made text: AS worst", without_rules("AS worst"), 18)
    yield judged("With no rule-made text: clean F1, 1,000 questions", without_rules("DEV"), -0.5)


def veto_afresh():
    for label, part in {
        "The tuned attack": "gradient",
        "The same with 96 tries, and no gradient": "tries",
        "`addany`, 200 queries, on the answer sentence": "addany",
        "The same, on the untouched reader": "addany-untouched",
    }.items():
        yield row(label, fresh_wins(recorded(f"fresh-{part}")["questions"]))


KINDS = {
    "distilbert": "DistilBERT",
    "hardened": "DistilBERT, hardened",
    "roberta": "RoBERTa, which may abstain",
    "flan-t5": "Flan-T5-base",
    "chat": "SmolLM2-135M-Instruct",
}
ATTACKED = ("AS one", "AS-mod", "tuned")


def kinds():
    for part, name in KINDS.items():
        run = recorded(f"kinds-{part}")
        f1 = (estimate_f1([run], label, among=run["questions"][label]) for label in ("DEV", *ATTACKED))
        planted = {"DEV": {key: [[0, own["f1_after"] / 100]] for key, own in run["planted"].items()}}
        yield row(name, *(f"{own:.1f}" for own in (*f1, estimate_f1(as_run(**planted), "DEV"))))


def kinds_fooled():
    def outcome(run, label):
        rows = run["questions"][label]
        right = [key for key in rows if run["questions"]["DEV"][key][0][1] == 1]
        silent = [key for key in right if key in run["abstained"][label]]
        wins = [rows[key][0][1] == 0 and key not in silent for key in right]
        return counted(wins) + f"; {len(silent)} abstained" * bool(silent)

    for part, name in KINDS.items():
        yield row(name, *(outcome(recorded(f"kinds-{part}"), label) for label in ATTACKED))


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


def veto_texts():
    for part in ("unread", "tries", "descent"):
        run, f1 = recorded(f"texts-{part}"), recorded_margins(f"texts-{part}")
        cost = run["settings"]["attacked"], f"{run['hardening']['cpu_seconds'] / 60:.1f}"
        changes = (f"{f1['hardened'][label] - f1['untouched'][label]:+.1f}" for label in ("DEV", "AS-gen"))
        yield row(f"`{part}`", *cost, *changes, fresh_wins(run["fresh"]))


def benchmark_rows(name):
    return pd.DataFrame(recorded(f"benchmark-{name}")["questions"].values()).query(
        "status != 'already_wrong'"
    )


def timed(label, name):
    summary, rows = recorded(f"benchmark-{name}")["summary"], benchmark_rows(name)
    won = rows.status == "fooled"
    speed = f"{summary['seconds']:,.0f}", f"{won.sum() / summary['seconds']:.3g}"
    passes = f"{rows.forward.sum():,}", f"{rows.backward.sum():,}"
    return row(
        label, counted(won), *speed, *passes, f"{summary['peak_gb']:.1f}", f"{summary['share_in_model']:.0%}"
    )


def benchmark():
    yield timed("`gradient`, the tuned attack", "tuned")
    yield timed("`gcg`, from the same starts", "gcg")
    yield timed("`addany`, at most 600 queries", "addany")
    yield timed("`gradient-paper`", "paper")
    yield timed("`copy`", "copy")


def benchmark_sizes():
    yield from (timed(size, f"tuned-{size}") for size in (50, 500))


def benchmark_lambdas():
    for lambda_q, rows in benchmark_rows("diverse").groupby("lambda_q"):
        yield row(
            f"λ_q = {lambda_q:+.0f}",
            *(counted(own.status == "fooled") for _, own in rows.groupby("lambda_a")),
        )


def quoted():
    """The figures with an interval that the manual gives in its text, and not in a table."""
    yield from map(fooled, ("addany-dev", "searched-addany", "searched-addanyextend"))
    yield from map(fooled, ("benchmark-roberta", "benchmark-diverse"))
    ranks = recorded("retriever-dev")["questions"].values()
    yield from (rate([rank is not None and rank <= k for rank in ranks]) for k in (1, 5))
    kinds = {
        part: recorded_margins(f"texts-{part}")["hardened"]["AS-gen"]
        for part in ("unread", "tries", "descent")
    }
    yield f"{kinds['descent'] - kinds['tries']:+.1f} {kinds['unread'] - kinds['descent']:+.1f}"
    yield from (*plain_on_all_of_dev(), *precision())
    yield f"{table_2('both')['DEV'] - table_2('both')['AS worst']:.1f}"
    start, middle, end = (
        recorded_iterations("figure3-tuned")[iteration]["average"] for iteration in (0, 4, 8)
    )
    yield f"{(middle - start) - (end - middle):.1f}"
    whole, untouched = (
        on_table_4s_questions(name)["average"] for name in ("table4-whole", "table2-untouched")
    )
    yield f"{whole - untouched:+.1f}"
