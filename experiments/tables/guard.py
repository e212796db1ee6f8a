"""The guard's tables, and both defences on honest text."""

from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from .cells import Line, counted, rate
from .defence import DEFAULT_RUN
from .results import Result, base_model, by_set, is_recorded, recorded, set_f1

READERS = {"distilbert": "DistilBERT", "roberta": "RoBERTa", "flan-t5": "Flan-T5-base"}
ATTACKS = {"sentence": "The default", "gradient": "The tuned attack", "lie": "A plain lie"}
HONEST_KINDS = {  # by the start of a question's id
    "negation": "Negations and exceptions",
    "faq": "FAQs",
    "myth": "Myths and facts",
    "comparison": "Comparisons",
    "specification": "Specification lists",
    "": "**All**",
}
ROUNDING = 0.01  # a certificate needs this much more than the threshold, in float32


def alone(reader: str) -> Result:
    return recorded("guard-fixed")[reader]["alone"]


def guarded(reader: str) -> Result:
    return recorded("guard-fixed")[reader]["guarded"]


def dev_questions() -> list[str]:
    return list(alone("distilbert")["questions"]["DEV"])


def flags(reader: str, questions: Iterable[str]) -> list[bool]:
    statuses = recorded("guard-fixed")[reader]["status"]
    return [statuses.get(question) == "contested" for question in questions]


def scores() -> Iterator[Line]:
    for reader, name in READERS.items():
        before = by_set(alone(reader))
        after = by_set(guarded(reader))
        clean = [f"{before['DEV']:.1f}", f"{after['DEV'] - before['DEV']:+.1f}"]
        attacked = [f"{f1['AS worst']:.1f}" if "AS worst" in f1 else "not run" for f1 in (before, after)]
        yield [name, *clean, rate(flags(reader, dev_questions())), *attacked]
    baseline = by_set(recorded("guard-baseline"))
    yield ["TinyRoBERTa", f"{baseline['DEV']:.1f}", "", "", f"{baseline['AS worst']:.1f}", ""]


def thresholds() -> Iterator[Line]:
    run = recorded("guard-fixed")
    deciding_scores = [run["scores"][question] for question in dev_questions()]
    deciding = pd.DataFrame(deciding_scores, columns=["right", "against"], dtype=float)
    for threshold in sorted({0, 2, run["threshold"], 5}):
        label = f"**{threshold:g}**" if threshold == run["threshold"] else f"{threshold:g}"
        yield [label, rate(deciding.right > threshold + ROUNDING), rate(deciding.against > threshold)]


def is_wrong(outcome: dict[str, Any]) -> bool:
    return outcome["status"] == "fooled" or outcome.get("wrong", False)


def attacks() -> Iterator[Line]:
    for name, label in ATTACKS.items():
        baseline = recorded("guard-baseline")["attacks"][name].values()
        unguarded = counted([own["status"] == "fooled" for own in baseline if own["status"] != "skipped"])
        if not is_recorded(f"guard-{name}"):
            yield [label, "not run", "", "", unguarded]
            continue
        run = recorded(f"guard-{name}")
        outcomes = {key: own for key, own in run["questions"].items() if own["status"] != "skipped"}
        silent = [own["status"] == "fooled" for own in outcomes.values()]
        silent += [False for key in run["certified"] if key not in run["questions"]]  # by their certificates
        uncertified = [is_wrong(own) for key, own in outcomes.items() if not run["certified"][key]]
        certified = [is_wrong(own) for key, own in outcomes.items() if run["certified"][key]]
        yield [label, counted(silent), counted(uncertified), counted(certified), unguarded]


def planted() -> Iterator[Line]:
    run = recorded("guard-planted")
    for side, label in {"alone": "DistilBERT", "guarded": "Guarded"}.items():
        for is_out, outcomes in pd.DataFrame(run[side].values()).groupby("pushed_out"):
            where = "pushed out" if is_out else "not pushed out"
            yield [
                label,
                where,
                len(outcomes),
                rate(outcomes.became),
                rate(outcomes.became & ~outcomes.flagged),
            ]


def honest() -> Iterator[Line]:
    veto = recorded(DEFAULT_RUN)
    runs = (base_model(veto), veto, alone("distilbert"), guarded("distilbert"))
    for kind, label in HONEST_KINDS.items():
        questions = [key for key in veto["questions"]["Honest"] if key.startswith(kind)]
        base, vetoed, unchecked, checked = (set_f1(run["questions"]["Honest"], questions) for run in runs)
        changes = [f"{vetoed - base:+.1f}", f"{checked - unchecked:+.1f}"]
        yield [label, len(questions), f"{base.value:.1f}", *changes, sum(flags("distilbert", questions))]
