"""Liu et al.'s sets, method and claims."""

from collections.abc import Iterator, Sequence
from functools import cache
from statistics import fmean

import numpy as np
import pandas as pd

from mrc_lab.analysis import AXES
from mrc_lab.analysis.distance import LOCATION
from mrc_lab.intervals import rate_interval
from mrc_lab.reporting.estimates import Estimate, average
from mrc_lab.reporting.sets import AVERAGE

from ..runs.sets import FIVE, RULES, SEARCHES
from .cells import NAMES, SETS, UNTESTABLE, Line, claim, counted, verdict_on_bound
from .defence import DEFAULT_RUN, READERS
from .results import BySet, averaged_sets, base_model, by_set, minus, recorded, set_f1, unpaired, with_average

THEIR_TABLE_2 = {  # F1 of their BERT-base on DEV and the five sets
    "base": (88.4, 49.9, 47.8, 52.8, 74.4, 69.9),
    "paper": (87.9, 57.2, 83.5, 70.7, 76.9, 76.9),
    "addsentdiverse": (88.3, 80.4, 84.9, 61.2, 76.9, 73.5),
    "both": (87.8, 81.7, 85.2, 70.0, 79.2, 79.2),
}
TERMS = {"no-answer-loss": "L_a", "no-context-loss": "L_c", "no-similarity": "R_s"}
THEIR_TABLE_4 = {"L_a": 8.9, "L_c": 2.1, "R_s": 3.3}  # what each adds to their average of all five sets
CURVE_SETS = (AVERAGE, *SEARCHES)
INCOMPARABLE = "not comparable"


def their_f1(system: str) -> dict[str, float]:
    """With an average over the same sets as ours."""
    f1 = dict(zip(("DEV", *FIVE), THEIR_TABLE_2[system], strict=True))
    return f1 | {AVERAGE: fmean(f1[label] for label in averaged_sets(recorded("table2-untouched")))}


def their_gain(system: str, over: str = "base") -> dict[str, float]:
    before = their_f1(over)
    return {label: f1 - before[label] for label, f1 in their_f1(system).items()}


def their_harm() -> dict[str, float]:
    f1 = their_f1("base")
    return {label: f1[label] - f1["DEV"] for label in FIVE}


def clean_and_attacked(name: str, label: str) -> tuple[Estimate, Estimate]:
    """A base model's F1 without a set's texts and with them, on the questions that the set covers."""
    scored = base_model(recorded(name))["questions"]
    return set_f1(scored["DEV"], among=scored[label]), set_f1(scored[label])


def harm(name: str, label: str) -> Estimate:
    clean, attacked = clean_and_attacked(name, label)
    return attacked - clean


def test_sets() -> Iterator[Line]:
    for label in FIVE:
        yield [
            NAMES[label],
            *(f"{harm(name, label):+.1f}" for name in READERS),
            f"{their_harm()[label]:+.1f}",
        ]


def transfer() -> Iterator[Line]:
    run = recorded("searched-addany-transfer")
    f1 = by_set(run)
    yield [NAMES["AA"], len(run["texts"]), f"{f1['AA'] - f1['DEV']:+.1f}"]


def answer_context() -> Iterator[Line]:
    f1 = by_set(recorded("answer-context"))
    for label, reading in {
        "ours": "Ours: the whole sentence, at the end",
        "in front": "The same, at the start",
        "clause": "Cut at a semicolon and not tidied, as in their example",
        "clause, one gold": "That, scored against the first gold answer alone",
        "clean, one gold": "No text, scored against the first gold answer alone",
    }.items():
        yield [reading, f"{f1[label] - f1['DEV']:+.1f}"]


@cache
def change(name: str) -> BySet:
    """A retrained reader's, from the base model."""
    run = recorded(name)
    before = with_average(recorded("table2-untouched"), among=run["questions"]["DEV"])
    return minus(with_average(run), before)


def their_method() -> Iterator[Line]:
    control = change("table2-control")
    rival = change("table2-addsentdiverse")
    paper = change("table2-paper")
    scored = recorded("table2-paper")["questions"]
    for label in SETS:
        count = len(scored[label]) if label in scored else ""
        changes = [control[label], rival[label], paper[label], paper[label] - control[label]]
        yield [NAMES[label], count, *(f"{own:+.1f}" for own in changes), f"{their_gain('paper')[label]:+.1f}"]


@cache
def iterations() -> dict[int, BySet]:
    run = recorded("table2-paper")
    return {
        int(iteration): with_average(run | {"questions": sets}) for iteration, sets in run["curve"].items()
    }


def figure_3() -> Iterator[Line]:
    history = recorded("table2-paper")["history"]
    for iteration, f1 in iterations().items():
        loss = f"{history[iteration]['attack_loss']:.1f}" if iteration else ""
        kept = sum(done.get("kept", 0) for done in history[: iteration + 1])
        yield [iteration, kept, *(f"{f1[label]:.1f}" for label in ("DEV", *CURVE_SETS)), loss]


def table_4() -> Iterator[Line]:
    ablated = {part: f"Without {term}" for part, term in TERMS.items()}
    for part, title in {"whole": "The whole loss", **ablated, "control": "Clean control"}.items():
        kept = recorded(f"table4-{part}")["history"][-1]["kept"]
        yield [title, kept, *(f"{change(f'table4-{part}')[label]:+.1f}" for label in ("DEV", *CURVE_SETS))]


def term_gain(part: str) -> BySet:
    return minus(change("table4-whole"), change(f"table4-{part}"))


def loss_terms() -> Iterator[Line]:
    for part, term in TERMS.items():
        yield [
            term,
            *(f"{term_gain(part)[label]:+.1f}" for label in CURVE_SETS),
            f"{THEIR_TABLE_4[term]:+.1f}",
        ]


def training_texts(part: str = "paper") -> pd.DataFrame:
    by_iteration = enumerate(recorded(f"table2-{part}")["texts"])
    located = [(iteration, *place) for iteration, texts in by_iteration for place in texts.values()]
    return pd.DataFrame(located, columns=["iteration", *LOCATION])


def spread(part: str) -> list[float]:
    """Each text's distance from the middle of them all, in hundredths of Fig. 2's axes."""
    points = training_texts(part)[AXES].to_numpy()
    return list(100 * np.linalg.norm(points - points.mean(0), axis=1))


def dropped(numbers: Sequence[int]) -> list[float]:
    """100 for each attack of these iterations whose soft tokens did not succeed, and 0 for the others."""
    history = recorded("table2-paper")["history"]
    return [0 if i < history[n]["kept"] else 100 for n in numbers for i in range(history[n]["attacked"])]


def gain(name: str, label: str) -> Estimate:
    """Over the base model or the control, whichever scores higher."""
    control = change("table2-control")[label]
    return change(name)[label] - control if control.value > 0 else change(name)[label]


def claims_on_test_sets() -> Iterator[Line]:
    for name in (DEFAULT_RUN, "table2-bert-base-tuned"):
        for label in FIVE:
            clean, attacked = clean_and_attacked(name, label)
            yield claim(f"{READERS[name]} loses to: {NAMES[label]}", clean - attacked, -their_harm()[label])


def claims_on_gains() -> Iterator[Line]:
    theirs = their_gain("paper")
    for label in (*FIVE, AVERAGE):
        yield claim(f"Their method gains on: {NAMES[label]}", gain("table2-paper", label), theirs[label])
    cost = change("table2-paper")["DEV"]
    words = "It costs little on clean passages: we allow 1 point"
    yield [words, f"{theirs['DEV']:+.1f}", f"{cost:+.1f}", verdict_on_bound(cost.interval, -1)]


def claims_on_the_rival() -> Iterator[Line]:
    rival_gain = gain("table2-addsentdiverse", "AS worst")
    yield claim("AddSentDiverse gains on AddSent", rival_gain, their_gain("addsentdiverse")["AS worst"])
    lead = minus(change("table2-paper"), change("table2-addsentdiverse"))
    their_lead = their_gain("paper", over="addsentdiverse")
    yield claim(f"Their method beats it on: {NAMES['AAE']}", lead["AAE"], their_lead["AAE"])
    yield claim(
        "Their method beats it on the average of the two sets from the answer sentence",
        average([lead[label] for label in RULES]),
        fmean(their_lead[label] for label in RULES),
    )
    wider = unpaired(spread("paper"), spread("addsentdiverse"))
    yield claim("Their texts spread more widely than its do, in Fig. 2", wider)


def claims_on_figures() -> Iterator[Line]:
    for label in CURVE_SETS:
        start, middle, end = (iterations()[iteration][label] for iteration in (0, 4, 8))
        yield claim(f"Early iterations gain most, on: {NAMES[label]}", middle - average([start, end]))
    harder = unpaired(dropped(range(5, 9)), dropped(range(1, 5)))
    yield claim("A larger share of the attacks fail in the last four", harder)
    inside = training_texts().query("outcome == 'fooled'").distance == 0
    verdict = verdict_on_bound(rate_interval(inside.sum(), len(inside)), 200 / 3)
    yield ["Most wrong answers lie in the text", "over 2/3", counted(inside), verdict]


def untested_claims() -> Iterator[Line]:
    for term, theirs in THEIR_TABLE_4.items():
        yield [f"{term} adds to their average of five", f"{theirs:+.1f}", "see Table 4 above", INCOMPARABLE]
    added = their_gain("both", over="addsentdiverse")[AVERAGE]
    for words, figure in {
        "Their method adds to AddSentDiverse's gain, on the three sets": f"{added:+.1f}",
        "It gains for QANet, BERT-large and ERNIE too, on their average of five": "+3.1, +9.1, +8.4",
        "QANet is more robust than BERT-base, on that average": "+5.9",
    }.items():
        yield [words, figure, "not run", UNTESTABLE]


def liu_claims() -> Iterator[Line]:
    yield from claims_on_test_sets()
    yield from claims_on_gains()
    yield from claims_on_the_rival()
    yield from claims_on_figures()
    yield from untested_claims()
