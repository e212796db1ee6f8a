"""Liu et al.'s sets, method and claims."""

import numpy as np
import pandas as pd

from mrc_lab.analysis import AXES
from mrc_lab.analysis.distance import LOCATION
from mrc_lab.intervals import rate_interval

from ..runs.sets import FIVE
from .defence import READERS
from .estimates import UNTESTABLE, at_setting, by_set, estimate_f1, minus, recorded, unpaired
from .rows import NAMES, SETS, as_run, claim, counted, row

# Liu et al.'s Table 2 for BERT-base: F1 untouched, and its change by their retraining.
THEIR_F1 = dict(zip(SETS, (88.4, 49.9, 47.8, 52.8, 74.4, 69.9, 59.0), strict=True))
THEIR_GAIN = dict(zip(SETS, (-0.5, 7.3, 35.7, 17.9, 2.5, 7.0, 14.0), strict=True))


def harm(part="tuned-0"):
    """What each set costs an untouched reader, on the questions that it covers."""
    run = at_setting(recorded(f"table2-{part}"), "None")
    own = {label: list(run["questions"][label]) for label in FIVE}
    return {
        label: estimate_f1([run], label, among=asked) - estimate_f1([run], "DEV", among=asked)
        for label, asked in own.items()
    }


def test_sets():
    harms = list(map(harm, READERS))
    for label in FIVE:
        theirs = THEIR_F1[label] - THEIR_F1["DEV"]
        yield row(NAMES[label], *(f"{own[label]:+.1f}" for own in harms), f"{theirs:+.1f}")


def transfer():
    run = recorded("searched-addany-transfer")
    f1 = by_set(run)
    yield row(NAMES["AA"], len(run["texts"]), f"{f1['AA'] - f1['DEV']:+.1f}")


def answer_context():
    f1 = by_set(recorded("answer-context"))
    for label, reading in {
        "ours": "Ours: the whole sentence, at the end",
        "in front": "The same, at the start",
        "clause": "Cut at a semicolon and not tidied, as in their example",
        "clause, one gold": "That, scored against the first gold answer alone",
        "clean, one gold": "No text, scored against the first gold answer alone",
    }.items():
        yield row(reading, f"{f1[label] - f1['DEV']:+.1f}")


def retrained(part):
    """The change from the untouched reader."""
    after = by_set(recorded(part))
    return minus(after, by_set(recorded("table2-untouched"), among=after["DEV"].questions))


def their_method():
    paper, control, rival = (retrained(f"table2-{part}") for part in ("paper", "control", "addsentdiverse"))
    asked = recorded("table2-paper")["questions"]
    for label in SETS:
        changes = control[label], rival[label], paper[label], paper[label] - control[label]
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


THEIR_TERMS = {"no-answer-loss": ("L_a", 8.9), "no-context-loss": ("L_c", 2.1), "no-similarity": ("R_s", 3.3)}


def table_4():
    whole = retrained("table4-whole")["average"]
    labels = {"whole": "The whole loss"} | {
        part: f"Without {term}" for part, (term, _) in THEIR_TERMS.items()
    }
    for part, label in (labels | {"control": "Clean control"}).items():
        change, kept = retrained(f"table4-{part}"), recorded(f"table4-{part}")["history"][-1]["kept"]
        lost = "" if part == "whole" else f"{change['average'] - whole:+.1f}"
        theirs = f"{-THEIR_TERMS[part][1]:+.1f}" if part in THEIR_TERMS else ""
        yield row(label, kept, f"{change['DEV']:+.1f}", f"{change['average']:+.1f}", lost, theirs)


def papers_texts(part="paper"):
    rounds = enumerate(recorded(f"table2-{part}")["texts"])
    return pd.DataFrame(
        [(i, *own) for i, texts in rounds for own in texts.values()], columns=["round", *LOCATION]
    )


def spread(part):
    """Each text's distance from the middle of them all, in hundredths of Fig. 2's axes."""
    points = papers_texts(part)[AXES].to_numpy()
    return 100 * np.linalg.norm(points - points.mean(0), axis=1)


def dropped(iterations):
    """100 for each attack whose soft tokens did not win, and 0 for the others."""
    history = recorded("table2-paper")["history"]
    return [100 * (i >= history[n]["kept"]) for n in iterations for i in range(history[n]["attacked"])]


def liu_claims():
    for part in ("tuned-0", "bert-base-tuned"):
        for label, change in harm(part).items():
            yield claim(
                f"{READERS[part]} loses to: {NAMES[label]}", change / -1, THEIR_F1["DEV"] - THEIR_F1[label]
            )
    paper, control, rival = (retrained(f"table2-{part}") for part in ("paper", "control", "addsentdiverse"))

    def gain(run, label):
        return run[label] - control[label] if control[label].value > 0 else run[label]

    for label in SETS[1:]:
        yield claim(f"Their method gains on: {NAMES[label]}", gain(paper, label), THEIR_GAIN[label])
    low, high = paper["DEV"].interval
    verdict = "held" if low > -1 else "failed" if high < -1 else UNTESTABLE
    yield row("It costs little on clean passages: we allow 1 point", "-0.5", f"{paper['DEV']:+.1f}", verdict)
    yield claim("AddSentDiverse gains on AddSent", gain(rival, "AS worst"), 30.5)
    lead = minus(paper, rival)
    elsewhere = (lead["AAE"] + lead["AAC"] + lead["ANA"]) / 3
    yield claim("Their method beats it on the last three of the five sets", elsewhere, 4.3)
    yield claim(
        "Their texts spread more widely than its do, in Fig. 2",
        unpaired(spread("paper"), spread("addsentdiverse")),
    )
    start, middle, end = (iterations()[iteration]["average"] for iteration in (0, 4, 8))
    yield claim("The first four iterations gain more than the next four", (middle - start) - (end - middle))
    yield claim(
        "A larger share of the attacks fail in the next four",
        unpaired(dropped(range(5, 9)), dropped(range(1, 5))),
    )
    inside = papers_texts().query("outcome == 'fooled'").distance == 0
    low, high = rate_interval(inside.sum(), len(inside))
    verdict = "held" if low > 200 / 3 else "failed" if high < 200 / 3 else UNTESTABLE
    yield row("Most wrong answers lie in the text", "over 2/3", counted(inside), verdict)
    for part, (term, theirs) in THEIR_TERMS.items():
        whole, without = (retrained(f"table4-{own}")["average"] for own in ("whole", part))
        yield claim(f"{term} adds to the average", whole - without, theirs)
    for words, theirs in {
        "Their method adds to AddSentDiverse's gain": "+3.7",
        "It gains for QANet, BERT-large and ERNIE too": "+3.1, +9.1, +8.4",
        "QANet is more robust than BERT-base": "+5.9",
    }.items():
        yield row(words, theirs, "not run", UNTESTABLE)
